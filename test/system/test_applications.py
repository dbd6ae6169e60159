# SPDX-License-Identifier: BSD-3-Clause
"""What applications do to one another and to their node, short of breaking a channel."""

import contextlib
import ctypes
import errno
import os
import select
import signal
import subprocess
import threading

import pytest

from harness import wait_until

SMALL = dict(queue_depth=64, max_message=1 << 18, recv_memory=1 << 18, send_memory=1 << 18)


def fill(sender, to, data):
    with contextlib.suppress(BlockingIOError):
        while True:
            sender.send(to, data, timeout=0)


@pytest.mark.parametrize("scheme", ["", "tcp://:"])
def test_a_healthy_peer_is_served_while_hundreds_are_stopped(lab, scheme):
    lab.scheme = scheme
    a, b = lab.memif_nodes()
    sender, healthy = a.open(), b.open()
    stopped = [b.open(**SMALL) for _ in range(200)]
    for _ in range(3):
        for number, each in enumerate(stopped):
            fill(sender, each.address, bytes(32 if number % 2 else 1 << 18))
    for size in (32, 1000, 1 << 20, 3 << 20, 16 << 20):
        data = os.urandom(size)
        sender.send(healthy.address, data, timeout=10)
        assert healthy.recv().data == data
    for each in stopped:
        each.close()


@pytest.mark.parametrize("waits_in", ["send", "poll"])
def test_send_memory_grows_and_shrinks_across_a_stop_of_the_node(lab, waits_in):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    sender, healthy = a.open(max_message=1 << 20), a.open()
    data = os.urandom(1 << 20)
    stopped = [a.open(max_message=1 << 20, recv_memory=1 << 20) for _ in range(4)]
    for each in stopped:
        sender.send(each.address, data)
        wait_until(lambda: select.select([each], [], [], 0)[0], "a full receiver")
    sender.flush()
    for each in stopped:
        sender.send(each.address, data)

    def memory():
        return sum(endpoint["memory"] for endpoint in a.stat()["endpoints"])

    def read_nothing(timeout):
        with pytest.raises(BlockingIOError):
            sender.recv(timeout)

    before = memory()
    a.process.pause()
    with pytest.raises(BlockingIOError):
        sender.send(healthy.address, data, timeout=0)
    threading.Timer(0.3, a.process.resume).start()
    while waits_in == "poll":
        assert select.select([sender], [], [], 20)[0]
        with contextlib.suppress(BlockingIOError):
            sender.send(healthy.address, data, timeout=0)
            break
    else:
        sender.send(healthy.address, data, timeout=-1)
    assert healthy.recv().data == data
    assert memory() > before

    a.process.pause()
    for _ in range(7):
        read_nothing(0.2)
    a.process.resume()
    wait_until(lambda: read_nothing(0) or memory() == before, "the memory to go back")
    sender.send(healthy.address, b"after")
    assert healthy.recv().data == b"after"
    for each in stopped:
        each.close()


def test_a_stalled_peer_is_dropped_across_a_wire(lab):
    a, b = lab.memif_nodes()
    sender, stalled = a.open(), b.open(**SMALL)
    for number in range(100):
        sender.send(stalled.address, bytes([number]) * 10000)
    wait_until(lambda: any(peer["state"] == "peer full" for peer in a.stat()["peers"]), "a stall")
    sender.reset(stalled.address)
    assert sender.flush() == "ECANCELED"
    sender.send(stalled.address, b"new")
    before = [data[0] for data in iter(lambda: stalled.recv().data, b"new")]
    assert before == list(range(len(before))) and 0 < len(before) < 100
    assert sender.flush() is None


@pytest.mark.parametrize("how", ["fork", "_Fork"])
def test_an_endpoint_ends_with_the_process_that_opened_it(lab, how):
    a, b = lab.memif_nodes()
    client = a.open()
    descriptors = b.process.descriptors()
    server = b.spawn("forker", how, 7000, stdin=subprocess.PIPE)
    worker = int(server.expect(r"^worker (\d+)$")[1])
    client.send(b.address(7000), b"to the living")
    assert client.flush() is None
    server.signal(signal.SIGKILL)
    wait_until(lambda: not b.stat()["endpoints"], "the endpoint's end", timeout=10)
    client.send(b.address(7000), b"to the dead")
    assert client.flush() == "ECONNREFUSED"
    b.open(7000).close()
    wait_until(lambda: b.process.descriptors() <= descriptors, "the descriptors to close")
    os.kill(worker, 0)


def test_inline_is_refused_from_another_process(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    step = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int)(lambda *_: None)
    with pytest.raises(OSError) as refusal:
        a.open(7000, step=ctypes.cast(step, ctypes.c_void_p))
    assert refusal.value.errno == errno.EXDEV
    a.open(7000)


def test_wait_gives_up_and_says_what_is_missing(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    a.open(7000)
    a.umsg("wait", 7000).wait()
    for words, reason in ((["tcp://:7000"], "no program has opened tcp://:7000"),
                          (["--node", "absent"], "no such node"),
                          (["--node", "a/b"], "is not a name")):
        assert reason in a.umsg("wait", "--seconds", 0, *words).wait(1).stderr
