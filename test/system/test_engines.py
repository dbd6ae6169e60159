# SPDX-License-Identifier: BSD-3-Clause
"""Several engines on one node, VLANs and checksum offloads."""

import os
import socket

from harness import CPUS, wait_until


def lcores(count):
    return "--lcores", ",".join(str(CPUS[i % len(CPUS)]) for i in range(count))


def converse(a, b, ports=range(7000, 7024)):
    """Every endpoint of `a` sends to every endpoint of `b`, and is answered."""
    callers, called = [a.open(port) for port in ports], [b.open(port) for port in ports]

    def text(caller, callee):
        return f"{caller.address}>{callee.address};".encode() * (1 + caller.port % 5 * 200)

    for callee in called:
        for caller in callers:
            caller.send(callee.address, text(caller, callee))
    for callee in called:
        messages = [callee.recv() for _ in callers]
        assert dict(messages) == {caller.address: text(caller, callee) for caller in callers}
        for sender, data in messages:
            callee.send(sender, data)
    for caller in callers:
        assert dict(caller.recv() for _ in called) == {
            callee.address: text(caller, callee) for callee in called}
    assert {endpoint.flush() for endpoint in callers + called} == {None}


def engine_counts(node, group, name):
    return [engine["counters"][group][name] for engine in node.stat()["engines"]]


def test_engines_share_a_single_queue(lab):
    wire = lab.memif()
    a = lab.node("a", wire, "10.0.0.1/24", *lcores(2))
    b = lab.node("b", wire, "10.0.0.2/24", *lcores(3))
    converse(a, b)
    assert [engine["rx_frames"] > 0 for engine in b.stat()["engines"]] == [True, False, False]
    assert engine_counts(b, "native", "messages_delivered") == [8 * 24] * 3
    assert b.counter("engine.handed_over") > 0

    left, right = b.open(), b.open()
    assert left.port % 3 != right.port % 3
    left.send(right.address, bytes(100000))
    assert right.recv() == (left.address, bytes(100000))


def test_frames_on_the_wrong_queue_are_handed_over(lab):
    # A memif queue leads to the same queue at the other end, whatever the frame's port.
    def end(role):
        return f"[net_memif0,role={role},socket={lab.folder}/wire,socket-abstract=no]"

    a = lab.node("a", end("server"), "10.0.0.1/24", *lcores(2))
    b = lab.node("b", end("client"), "10.0.0.2/24", *lcores(2))
    a.wait_for_link()
    converse(a, b)
    for node in (a, b):
        assert node.stat()["port"]["queues"] == 2
        assert min(engine_counts(node, "engine", "handed_over")) > 100
        assert engine_counts(node, "native", "messages_delivered") == [12 * 24] * 2
    # A bare memif port does not survive its peer's end, so neither may see the other's.
    for node in (a, b):
        node.process.pause()


def test_fragments_reach_the_engine_of_their_port(lab):
    a, linux = lab.node_and_linux(*lcores(2))
    kernel = linux.socket(socket.SOCK_DGRAM)
    for port in (7000, 7001):
        endpoint = a.open(f"udp://:{port}")
        for size in range(20000, 20008):
            payload = os.urandom(size)
            kernel.sendto(payload, (a.ip, port))
            message = endpoint.recv()
            endpoint.send(message.sender, message.data)
            assert kernel.recv(65536) == payload


def test_a_vlan_tags_every_frame_and_keeps_others_out(lab):
    a, b, link = lab.faulty_nodes("--vlan", 100, pcap=lab.folder / "wire.pcap")
    converse(a, b, range(7000, 7002))
    link.end_capture()
    tags = lab.run("tshark", "-r", lab.folder / "wire.pcap", "-Tfields", "-evlan.id").stdout
    assert set(tags.splitlines()) == {"100"}

    wire = lab.memif()
    tagged = lab.node("c", wire, "10.0.0.1/24", "--vlan", 100)
    other = lab.node("d", wire, "10.0.0.2/24", "--vlan", 200)
    endpoint = other.open(timeout_ms=300)
    endpoint.send(tagged.open().address, b"")
    assert endpoint.flush() in ("EHOSTUNREACH", "ETIMEDOUT")
    wait_until(lambda: tagged.stat()["port"]["rx_frames"] > 0, "a frame of the other VLAN")


def test_a_port_that_finishes_checksums_is_left_to(lab):
    linux = lab.host()
    a = lab.node("a", "[net_tap0,iface=tap0]", "10.0.0.1/24", host=linux)
    linux.ip("link set tap0 address 02:00:00:00:00:02")
    linux.ip("addr add 10.0.0.2/24 dev tap0")
    assert a.stat()["port"]["tx_checksum"]
    kernel, endpoint = linux.socket(socket.SOCK_DGRAM), a.open("udp://:7000")
    for size in (0, 1, 1472, 1473, 30000):
        payload = os.urandom(size)
        kernel.sendto(payload, (a.ip, 7000))
        message = endpoint.recv()
        endpoint.send(message.sender, message.data)
        assert kernel.recv(65536) == payload
