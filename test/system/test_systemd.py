# SPDX-License-Identifier: BSD-3-Clause
"""What a node tells systemd at a reload, and through its watchdog."""

import contextlib
import ctypes
import os
import signal
import socket
import time
from pathlib import Path

import pytest

from harness import LIMIT, MIB, wait_until
from takeovers import refusal

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


@contextlib.contextmanager
def systemd(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(lab.folder / "notify"))
        listener.settimeout(LIMIT)
        yield listener, {"NOTIFY_SOCKET": lab.folder / "notify"}


def test_a_reload_returns_with_the_successor_as_the_main_process(lab):
    with systemd(lab) as (notices, env):
        a = lab.node("a", lab.memif(), "10.0.0.1/24", env=env)
        assert notices.recv(100) == b"READY=1"
        assert "--vlan is not given there" in refusal(a, "--background", "--vlan", 5)
        a.start_successor("--background").wait()
        pid = a.stat()["pid"]
        lab.cleanup.callback(os.kill, pid, signal.SIGKILL)
        a.process.wait()
        assert [notices.recv(100) for _ in range(3)] == [
            f"MAINPID={pid}".encode(), b"READY=1", b"WATCHDOG=1"]


def test_a_successor_in_the_background_is_an_orphan_when_it_names_itself(lab):
    """Otherwise systemd does not wait for it at the next stop, and kills it."""
    with systemd(lab) as (notices, env), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as filler:
        a = lab.node("a", lab.memif(), "10.0.0.1/24", env=env)
        # A full queue holds the successor up at that notice.
        filler.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MIB)
        with pytest.raises(BlockingIOError):
            while True:
                filler.sendto(b"", socket.MSG_DONTWAIT, notices.getsockname())
        command = a.start_successor("--background")
        pid = wait_until(lambda: (now := a.stat()["pid"]) != a.process.pid and now, "the successor")
        lab.cleanup.callback(os.kill, pid, signal.SIGKILL)
        assert f"PPid:\t{command.pid}\n" not in Path(f"/proc/{pid}/status").read_text()
        while notices.recv(100) != f"MAINPID={pid}".encode():
            continue
        command.wait()
        a.process.wait()


@contextlib.contextmanager
def held(thread):
    """Stops one thread of a child."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.ptrace(PTRACE_SEIZE, thread, None, None) != 0:
        pytest.skip("needs ptrace")
    libc.ptrace(PTRACE_INTERRUPT, thread, None, None)
    os.waitpid(thread, 0x40000000)
    try:
        yield
    finally:
        libc.ptrace(PTRACE_DETACH, thread, None, None)


def test_a_stuck_engine_is_named_and_starves_the_watchdog(lab):
    def waiting():
        with contextlib.suppress(BlockingIOError):
            return notices.recv(100, socket.MSG_DONTWAIT)

    with systemd(lab) as (notices, env):
        a = lab.node("a", lab.memif(), "10.0.0.1/24", env=env | {"WATCHDOG_USEC": 800000})
        assert [notices.recv(100) for _ in range(3)] == [b"READY=1"] + [b"WATCHDOG=1"] * 2
        thread, = [task for task in Path(f"/proc/{a.process.pid}/task").iterdir()
                   if "worker" in (task / "comm").read_text()]
        notices.settimeout(0)
        for _ in range(5):
            with held(int(thread.name)):
                # Stopped between two steps, it leaves the engine to the control thread.
                with contextlib.suppress(AssertionError):
                    wait_until(lambda: "stuck_engine" in a.problems(), "word of it", timeout=10)
                while waiting():
                    pass
                if text := a.problems().get("stuck_engine", ""):
                    time.sleep(0.5)  # over two of the node's intervals
                    assert waiting() is None
                    break
        assert "engine 0 has taken no step" in text
        wait_until(waiting, "a sign of life")
        wait_until(lambda: "stuck_engine" not in a.problems(), "the end of the problem")
