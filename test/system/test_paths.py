# SPDX-License-Identifier: BSD-3-Clause
"""Long, narrow and meddling paths, and neighbours that mislead, with Linux as peer or router."""

import errno
import random
import socket
import struct
import time

import pytest

from exchanges import exchange
from harness import MIB, wait_until
from linux_peer import LINUX, NODE, accept, check_both_ways, framed, listen, read
from networks import far_node, routed
from packets import tshark

LINUX_URL = "tcp://%s:%d" % LINUX
OTHER_MAC = "02:00:00:00:00:77"


def pin_neighbour(host, node, interface="eth0"):
    """Linux would otherwise teach the node its MAC, by asking for the node's."""
    host.ip(f"neigh replace {node.ip} lladdr {node.stat()['mac']} dev {interface} nud permanent")


def assert_fails(node, address, error):
    endpoint = node.open(timeout_ms=1000)
    endpoint.send(address, b"x")
    assert endpoint.flush() == error


class LongPath:
    """A node that connects to Linux over `delay_ms` each way, and sends it `data`.

    A busy machine makes the path longer at times. Once an answer is half a round trip late, the
    node is right to send again, so `holdups` counts each such half.
    """

    def __init__(self, lab, delay_ms, data):
        self.node, linux, _ = lab.faulty_node_and_linux(delay=delay_ms)
        server, self.client = listen(linux), self.node.open("tcp://:0")
        self.delay, self.holdups = delay_ms / 1000, 0
        self.due = time.monotonic() + 5 * self.delay  # after ARP and the handshake
        self.client.send(LINUX_URL, data)
        self.connection = accept(lab, server)
        expected, received = framed(data), bytearray()
        while len(received) < len(expected) and (piece := self.connection.recv(MIB)):
            received += piece
            self.note_arrival()
        assert (received == expected) is True

    def note_arrival(self):
        """The next is due within a round trip."""
        now = time.monotonic()
        self.holdups += max(now - self.due, 0) // self.delay
        self.due = now + 2 * self.delay


def test_tcp_measures_a_long_path_and_repeats_nothing(lab, size):
    path = LongPath(lab, 60, b"first")

    def round_trip_us():
        path.client.send(LINUX_URL, b"again")
        path.connection.sendall(read(path.connection, 9))
        assert path.client.recv().data == b"again"
        measured = path.node.stat()["peers"][0]["round_trip_us"]
        path.note_arrival()
        return measured

    for _ in range(size(7, 39)):
        round_trip_us()
    # An engine that loses its CPU just after reading the clock takes a sample that is too short.
    wait_until(lambda: round_trip_us() >= 120_000, "the path to be measured")
    assert path.node.counter("tcp.repairs") <= 1 + path.holdups


def test_tcp_sends_bulk_over_a_satellite_path(lab, size):
    path = LongPath(lab, 300, random.randbytes(size(200_000, 3 * MIB)))
    assert path.node.counter("tcp.timeouts") == 0
    assert path.node.counter("tcp.repairs") <= 1 + path.holdups


def test_tcp_repairs_quickly_when_sack_blocks_are_stripped(lab, seed):
    a, linux, link = lab.faulty_node_and_linux(loss=1, strip_sack=100, seed=seed)
    server, client = listen(linux), a.open("tcp://:0")
    connection = None
    # One at a time, or a busy machine can fit dozens of losses into one window and one recovery.
    for _ in range(32):
        data = random.randbytes(MIB // 4)
        client.send(LINUX_URL, data)
        connection = connection or accept(lab, server)
        assert (read(connection, len(data) + 4) == framed(data)) is True
    assert link.counters()["strip_sack"] > 0
    assert a.counter("tcp.recoveries") > 10 + 2 * a.counter("tcp.timeouts")


@pytest.mark.parametrize("role", ["server", "client"])
def test_tcp_and_linux_answer_each_others_marks(lab, role, seed):
    a, linux, link = lab.faulty_node_and_linux(mark=2, seed=seed)
    linux.run("sysctl", "-w", "net.ipv4.tcp_ecn=1")
    check_both_ways(lab, a, linux, role, 4 * MIB, seed)
    assert a.counter("tcp.ecn_marks") > 0
    assert 0 < a.counter("tcp.ecn_reductions") <= link.counters()["mark"]
    assert linux.run("nstat", "-as", "TcpExtTCPDeliveredCE").stdout.count("DeliveredCE") == 1


def test_a_first_syn_to_a_closed_port_is_reset(lab):
    a, linux = lab.node_and_linux()
    pin_neighbour(linux, a)
    assert linux.socket().connect_ex(NODE) == errno.ECONNREFUSED
    assert a.counter("tcp.drop_no_connection") == 1


def test_packets_to_a_host_have_different_ids(lab):
    path = lab.folder / "run.pcap"
    a, b, link = lab.faulty_nodes(pcap=path)
    for scheme, length in (("", MIB), ("tcp://:", MIB), ("udp://:", 1000), ("udp://:", 1000)):
        lab.scheme = scheme
        sender, receiver = a.open(), b.open()
        sender.send(receiver.address, bytes(length))
        assert len(receiver.recv().data) == length
    link.end_capture()
    ids = [frame[0] for frame in tshark(lab, path, f"ip.src == {a.ip}", "ip.id")]
    assert len(set(ids)) == len(ids) > 1400
    assert b.counter("inet.drop_ip_checksum") == 0


@pytest.mark.parametrize("mtu", [552, 300])
@pytest.mark.parametrize("scheme", ["", "tcp://:"])
def test_a_narrow_hop_is_passed(lab, scheme, mtu):
    lab.scheme = scheme
    a, router, far = routed(lab, 1500, 1500)
    router.ip(f"route replace 10.0.1.0/24 dev far mtu lock {mtu}")
    b = far_node(lab, far)
    sender, receiver = a.open(), b.open()
    data = random.randbytes(100_000)
    sender.send(receiver.address, data)
    assert (receiver.recv().data == data) is True
    assert (b.counter("inet.fragments_received") > 0) == (mtu < 552)


def test_a_neighbour_with_a_multicast_mac_is_reached(lab):
    a, linux = lab.node_and_linux()
    wire = linux.socket(socket.SOCK_RAW, socket.AF_PACKET, socket.htons(3))
    wire.bind(("eth0", 3))
    cluster, ip = bytes.fromhex("03bf0a000009"), socket.inet_aton("10.0.0.9")
    sender = a.open("udp://:0")
    sender.send("udp://10.0.0.9:5000", b"to the cluster")
    while not (frame := wire.recv(2000)).endswith(b"to the cluster"):
        if frame[12:14] == b"\x08\x06" and frame[38:42] == ip:
            wire.send(frame[6:12] + wire.getsockname()[4] + frame[12:20] + struct.pack(">H", 2)
                      + cluster + ip + frame[22:32])
    assert frame[:6] == cluster


def test_a_node_that_only_receives_follows_its_gateways_mac(lab):
    a, router, far = routed(lab, 1500, 1500)
    sender, receiver = far_node(lab, far).open(), a.open()
    for data in (b"before", b"after"):
        sender.send(receiver.address, data)
        assert sender.flush() is None
        assert receiver.recv().data == data
        router.ip(f"link set near address {OTHER_MAC}")
        pin_neighbour(router, a, "near")
    assert a.counter("inet.mac_changes") == 1


def test_a_netmask_that_is_too_narrow_is_named(lab):
    hosts = lab.host(), lab.host()
    hosts[0].connect(hosts[1])
    a = lab.node("a", "eth0", "10.0.0.1/30", host=hosts[0])
    b = lab.node("b", "eth0", "10.0.0.9/24", host=hosts[1])
    receiver = a.open()
    assert_fails(b, receiver.address, "ETIMEDOUT")
    assert [peer["state"] for peer in b.stat()["peers"]] == ["silent"]
    wait_until(lambda: "outside the node's subnet" in a.problem_text(), "the cause")
    a.process.expect("outside the node's subnet", "stderr")


def test_a_gateway_that_rejects_is_named(lab):
    a, router, _ = routed(lab, 1500, 1500)
    router.ip("route add prohibit 10.0.2.0/24")
    assert_fails(a, "10.0.2.1:7000", "EHOSTUNREACH")
    assert [peer["state"] for peer in a.stat()["peers"]] == ["unreachable"]
    wait_until(lambda: "router or firewall" in a.problem_text(), "the cause")
    assert "ARP" not in a.problem_text()


def test_unfinished_tcp_checksums_are_named_with_their_cure(lab):
    a, linux = lab.node_and_linux()
    linux.run("ethtool", "-K", "eth0", "tx", "on")
    a.open("tcp://:7000")
    client = linux.socket()
    client.setblocking(False)
    client.connect_ex(NODE)
    wait_until(lambda: "ethtool -K" in a.umsg("stat").wait().stdout, "the cure")


def test_a_node_does_not_take_an_address_that_is_in_use(lab):
    host, linux = lab.host(), lab.host()
    host.connect(linux)
    linux.ip("addr add 10.0.0.1/24 dev eth0")
    a = lab.node("a", "eth0", "10.0.0.1/24", host=host)
    a.process.expect("another host has this node's address", "stderr")
    assert "another host has" in a.problem_text()
    assert a.counter("inet.arp_replies_sent") == 0
    linux.ip("addr flush dev eth0")
    linux.ip("addr add 10.0.0.2/24 dev eth0")
    linux.run("ping", "-c1", "-w30", a.ip)


def test_a_node_defends_its_address_against_a_second_one(lab):
    a, b = lab.veth_nodes()
    exchange(a, b, 30, uniform=True)
    b.stop()
    wire = b.host.socket(socket.SOCK_RAW, socket.AF_PACKET, socket.htons(0x0806))
    wire.bind(("eth0", 0x0806))
    mac, ip = bytes.fromhex(OTHER_MAC.replace(":", "")), socket.inet_aton(a.ip)
    wire.send(b"\xff" * 6 + mac + bytes.fromhex("08060001080006040001") + mac + ip + bytes(6) + ip)
    while not (defence := wire.recv(100))[28:32] == defence[38:42] == ip:
        pass
    assert defence[22:28].hex(":") == a.stat()["mac"].lower()
    a.process.expect("another host has this node's address", "stderr")

    # Last, since a late answer to this one's probes would use up the node's one defence in 10 s.
    late = lab.node("late", "eth0", "10.0.0.1/24", host=b.host)
    late.process.expect("another host has this node's address", "stderr")
