# SPDX-License-Identifier: BSD-3-Clause
"""Takeovers that fail: the successor dies, hangs, does not fit or is not allowed."""

import itertools
import os
import signal
import socket

import pytest

from control_client import Client, request
from harness import BUILD, NOBODY, program, require_root, wait_until
from takeovers import PORTS, SCHEMES, Traffic, cases, refusal

TAKEOVER, HAND_OVER = 7, 8


def sabotaged(node, step, number):
    """A successor that has got that far, and whether that was its last step."""
    successor = node.start_successor(env={
        "LD_PRELOAD": BUILD / "test/system/libsaboteur.so", "SABOTAGE": f"{step} {number}",
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        # EAL would wait for an answer from the telemetry sockets of those that are stopped.
        "RUNTIME_DIRECTORY": node.lab.temporary_folder(node.lab.folder)})
    return successor, successor.expect("sabotaged before (.*)\n", "stderr")[1] == "the baton"


@pytest.mark.parametrize("port", cases(["memif", "memif client", "af_xdp", "kernel", "tap", "nic"],
                                       quick=["memif"]))
def test_the_node_outlives_a_successor_that_is_killed_at_any_step(lab, port):
    a, b = PORTS[port](lab)
    traffic = Traffic(a, b, SCHEMES[:2])
    descriptors = a.process.descriptors()
    for step in itertools.count(1):
        successor, last = sabotaged(a, step, signal.SIGKILL)
        successor.wait(-signal.SIGKILL)
        traffic.moves()
        assert a.stat()["pid"] == a.process.pid
        if last:
            break
    assert step > 8 and "it ended" in a.problems()["takeover"]
    # The kernel port opens and closes sockets as traffic goes.
    if port != "kernel":
        wait_until(lambda: a.process.descriptors() <= descriptors, "the descriptors to be closed")
    a.take_over()
    traffic.finish()


@pytest.mark.full
@pytest.mark.parametrize("port", ["af_xdp", "memif", "kernel"])
def test_the_node_outlives_a_successor_that_hangs_at_any_step(lab, port):
    a, b = PORTS[port](lab)
    traffic, stopped = Traffic(a, b, SCHEMES[:2]), []
    for step in itertools.count(1):
        successor, last = sabotaged(a, step, signal.SIGSTOP)
        traffic.moves()
        assert a.stat()["pid"] == a.process.pid
        stopped.append(successor)
        if last:
            break
    stopped[-1].wait(-signal.SIGKILL)
    assert last and "it hung" in a.problems()["takeover"]
    a.take_over()
    # One that had got an offer from the old node has missed its chance.
    late = stopped[5]
    late.resume()
    late.wait(1)
    traffic.finish()


def test_the_node_fails_if_its_successor_dies_with_the_baton(lab):
    """After status 0, systemd would leave the unit stopped."""
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    sabotaged(a, 0, signal.SIGKILL)
    assert "ended just as it took over" in a.process.wait(1).stderr
    a.start()


def test_a_successor_that_does_not_fit_is_refused_with_the_cause(lab):
    a, b = lab.memif_nodes()
    traffic = Traffic(a, b, SCHEMES[:1])
    with a.open() as second:
        second.send("10.0.0.2:9", b"")
        second.flush()
    assert "--mtu is not given there and 9000 here" in refusal(a, "--mtu", 9000)
    assert "more peers than --peers allows" in refusal(a, "--peers", 1)
    older = Client(lab, a)
    older.call(request(TAKEOVER, size=0))
    text = os.pread(socket.recv_fds(older.socket, 4, 1)[1][0], 200, 0)
    assert b"it hands over in format 1, and this umsgd reads only up to 0" in text
    nobody = lab.run(program("umsgd"), "--takeover", "--name", "c", *a.argv[3:], status=1)
    assert "none of that name is running" in nobody.stderr
    a.take_over("--peers", 100)
    traffic.finish()


@pytest.mark.full
def test_nodes_that_cannot_be_handed_over_say_so(lab):
    a = lab.node("a", "[net_null0]", "10.0.0.1/24")
    assert "port net_null0 cannot be handed over" in refusal(a)
    wire = lab.memif()
    lab.testpmd("--vdev", f"net_umsg0,name=b,dev={wire},ip=10.0.0.2/24", "--", "-i",
                "--total-num-mbufs=2048").expect("testpmd>")
    inside = lab.run(program("umsgd"), "--takeover", "--name", "b", "--dev", wire, "--ip",
                     "10.0.0.2/24", "--", "--no-huge", status=1)
    assert "inside another program" in inside.stderr


def answers(node, **options):
    """What a process that checks nothing itself gets, when it asks for the offer and the state."""
    script = """if True:
        import os, socket, sys
        line = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        line.connect(sys.argv[1])
        line.send(bytes.fromhex(sys.argv[2]))
        line.recv(200)
        print(os.pread(socket.recv_fds(line, 4, 1)[1][0], 200, 0))
        try:
            line.send(bytes.fromhex(sys.argv[3]))
            print(line.recv(200) or "hung up")
        except ConnectionError:
            print("hung up")
    """
    return node.lab.run("/usr/bin/python3", "-c", script, node.lab.runtime / f"{node.name}.sock",
                        request(TAKEOVER, size=1).hex(), request(HAND_OVER).hex(), cwd="/",
                        **options).stdout


def test_only_the_nodes_user_may_take_over_and_not_from_a_container(lab):
    require_root()
    a = lab.node("a", lab.memif(), "10.0.0.1/24", "--group", NOBODY[1])
    for options, cause in (dict(user=NOBODY), "another user's"), (dict(host=lab.host()), "network"):
        text = answers(a, **options)
        assert cause in text and text.endswith("hung up\n")
    skipping = Client(lab, a)
    assert skipping.call(request(HAND_OVER)) < 0 and skipping.fds == []


def test_a_successor_takes_no_state_from_another_user(lab):
    require_root()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(lab.runtime / "a.sock"))
        os.seteuid(NOBODY[0])
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        successor = lab.run(program("umsgd"), "--takeover", "--name", "a", "--dev", lab.memif(),
                            "--ip", "10.0.0.1/24", "--", "--no-huge", status=1)
    assert "it is another user's" in successor.stderr


def test_the_port_is_not_given_to_a_successor_that_could_not_be_killed(lab):
    require_root()
    argv = ["--name", "a", "--dev", lab.memif(), "--ip", "10.0.0.1/24", "--", "--no-huge"]
    hidden = lab.start("unshare", "--pid", "--kill-child", program("umsgd"), *argv)
    hidden.expect("^ready$")
    successor = lab.start(program("umsgd"), "--takeover", *argv)
    assert "PID namespace" in successor.expect("cannot take over.*", "stderr")[0]
    successor.wait(1)
    hidden.kill()
