# SPDX-License-Identifier: BSD-3-Clause
"""Faults whose result is particular to TCP. test_faults.py has those of both transports."""

import re
import select
import time

import pytest

from exchanges import assert_delivers
from harness import MIB, wait_until

LOCAL = "tcp://:7000"
SERVER = "tcp://10.0.0.2:7000"


def test_messages_of_all_sizes_cross_a_bad_link_both_ways(lab, size, seed):
    a, b, _ = lab.faulty_nodes(seed=seed, loss=5, reorder=5, duplicate=2, corrupt=1)
    count = size(2000, 100000)
    ends = [node.traffic(LOCAL, to=f"tcp://{other.ip}:7000", send=count, receive=count, seed=seed,
                         max=MIB // 2, hold=True) for node, other in ((a, b), (b, a))]
    for end in ends:
        end.tell("go")
    for end in ends:
        end.wait(timeout=size(60, 600))


def test_endpoints_on_one_node_reach_each_other(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    one, other = a.open("tcp://:0"), a.open("tcp://:0")
    assert_delivers(one, other, bytes(5 * MIB))
    assert_delivers(one, one)
    one.send("tcp://10.0.0.1:9", b"nobody")
    assert one.flush() == "ECONNREFUSED"


def test_a_stopped_reader_holds_up_only_its_senders(lab, seed):
    a, b = lab.memif_nodes()
    messages = dict(seed=seed, uniform=True, max=65536, memory=20 * MIB)
    reader = b.traffic(LOCAL, receive=2000, **messages)
    reader.pause()
    writer = a.traffic("tcp://:0", to=SERVER, send=2000, timeout_ms=2000, **messages)
    wait_until(lambda: b.counter("tcp.held_mbufs") > 0, "the reader's memory to fill")
    assert_delivers(a.open("tcp://:0"), b.open("tcp://:0"), bytes(4 * MIB))
    time.sleep(3)
    reader.resume()
    writer.wait()
    reader.wait()
    assert b.counter("tcp.held_mbufs") == b.counter("tcp.drop_no_room") == 0


def test_link_cuts(lab):
    a, b, link = lab.faulty_nodes()
    patient, hasty = a.open("tcp://:0", timeout_ms=20000), a.open("tcp://:0", timeout_ms=2000)
    receiver = b.open(LOCAL)
    for sender in (patient, hasty):
        assert_delivers(sender, receiver)
    link.cut()
    patient.send(SERVER, bytes(MIB))
    hasty.send(SERVER, b"lost")
    assert hasty.flush() == "ETIMEDOUT"
    link.restore()
    assert receiver.recv().data == bytes(MIB)
    assert patient.flush() is None
    assert_delivers(hasty, receiver)


@pytest.mark.parametrize("restarted", ["client", "server"])
def test_a_node_restarts_on_the_same_address(lab, restarted):
    a, b = lab.memif_nodes()
    sender, receiver = a.open("tcp://:6000"), b.open(LOCAL)
    assert_delivers(sender, receiver)
    node = a if restarted == "client" else b
    node.kill()
    node.start()
    a.wait_for_link()
    b.wait_for_link()
    if restarted == "client":
        sender = a.open("tcp://:6000")
    else:
        receiver = b.open(LOCAL)
        sender.send(SERVER, b"for the old one")
        assert select.select([sender], [], [], 60)[0]
        assert sender.flush() == "ECONNRESET"
    assert_delivers(sender, receiver)


def test_killed_applications_leave_nothing_behind(lab, size):
    a, b = lab.memif_nodes()
    for port in range(7000, 7000 + size(5, 200)):
        reader = b.traffic(f"tcp://:{port}", receive=10**6, max=MIB)
        writer = a.traffic("tcp://:0", to=f"tcp://10.0.0.2:{port}", send=10**6, max=MIB)
        wait_until(lambda: b.counter("tcp.opened") > port - 7000, "the connection")
        reader.kill()
        assert re.search("ECONNRESET|ECONNREFUSED", writer.wait(1).stderr)
    for node in (a, b):
        wait_until(lambda: {peer["state"] for peer in node.stat()["peers"]} <= {"time-wait"},
                   "the connections to end")
        assert node.counter("tcp.held_mbufs") == 0
