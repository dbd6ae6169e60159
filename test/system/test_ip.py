# SPDX-License-Identifier: BSD-3-Clause
"""ARP, ICMP, UDP, fragments, VLANs and routers, with Linux as the peer or the router."""

import random
import socket

import pytest

from exchanges import exchange
from harness import Link, wait_until
from networks import far_node, routed
from packets import tshark

DATA = random.Random(1).randbytes(65507)
# Around an inline message, a whole frame, two fragments, 44 fragments and the limit.
BOUNDARY_SIZES = [0, 1, 17, 18, 19, 48, 49, 1471, 1472, 1473, 1480, 1481, 2951, 2952, 2953, 8192,
                  32767, 32768, 65111, 65112, 65113, 65506, 65507]
# AF_XDP takes frames of a page at most, and the tap and AF_PACKET ports 1,500 B.
JUMBO_DEV = "[net_pcap0,rx_iface_in=eth0,tx_iface=eth0]"


def udp_socket(linux, port=5000):
    opened = linux.socket(socket.SOCK_DGRAM)
    opened.bind(("", port))
    return opened


def test_pings_of_every_size_are_answered(lab):
    a, linux = lab.node_and_linux()
    for size in (0, 56, 1472, 1473, 65000, 65507):
        output = linux.run("ping", "-c1", "-W30", "-s", size, "-p", "a5c3e1", a.ip).stdout
        assert f"{size + 8} bytes from {a.ip}" in output
        assert "wrong" not in output and "BAD" not in output
    assert a.stat()["drops"] == {}


def test_udp_of_every_boundary_size_passes_both_ways(lab):
    a, linux = lab.node_and_linux()
    ours, theirs = a.open("udp://:7000"), udp_socket(linux)
    for size in BOUNDARY_SIZES:
        ours.send("udp://10.0.0.2:5000", DATA[:size])
        assert theirs.recvfrom(1 << 16) == (DATA[:size], (a.ip, 7000))
        theirs.sendto(DATA[:size][::-1], (a.ip, 7000))
        assert ours.recv() == ("udp://10.0.0.2:5000", DATA[:size][::-1])
    assert a.counter("udp.messages_delivered") == len(BOUNDARY_SIZES)
    with pytest.raises(OSError, match="too long"):
        ours.send("udp://10.0.0.2:5000", DATA + b"!")


def test_udp_survives_duplicated_and_reordered_fragments(lab, seed):
    a, linux, link = lab.faulty_node_and_linux(seed=seed)
    ours, theirs = a.open("udp://:7000"), udp_socket(linux)
    linux.run("ping", "-c1", "-W30", a.ip)
    link.set(duplicate=20, reorder=20)
    for size in range(65507, 30000, -1000):
        theirs.sendto(DATA[:size], (a.ip, 7000))
        assert ours.recv().data == DATA[:size]
    assert a.counter("inet.drop_fragment_duplicate") > 0


def test_udp_broadcast_refusal_and_unfinished_checksums(lab):
    a, linux = lab.node_and_linux()
    ours, theirs = a.open("udp://:7000"), udp_socket(linux)
    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    theirs.sendto(b"to all", ("10.0.0.255", 7000))
    assert ours.recv().data == b"to all"
    ours.send("udp://10.0.0.255:5000", b"from one")
    assert theirs.recv(100) == b"from one"

    theirs.connect((a.ip, 7001))
    theirs.send(b"nobody")
    with pytest.raises(ConnectionRefusedError):
        theirs.recv(100)

    linux.run("ethtool", "-K", "eth0", "tx", "on")
    theirs.sendto(b"unfinished", (a.ip, 7000))
    wait_until(lambda: a.counter("udp.drop_checksum_unfinished") == 1, "the drop")
    assert "ethtool -K" in a.umsg("stat").wait().stdout


def test_unreachable_hosts_are_reported(lab):
    a, linux = lab.node_and_linux()
    ours, theirs = a.open("udp://:7000"), udp_socket(linux)
    for address in ("udp://10.1.0.1:5000", "udp://10.0.0.3:5000"):
        ours.send(address, b"lost")
        assert ours.flush() == "EHOSTUNREACH"
    assert a.counter("inet.arp_failures") == 1
    linux.ip("addr add 10.0.0.3/24 dev eth0")
    linux.run("ping", "-c1", "-W30", "-I", "10.0.0.3", a.ip)
    ours.send("udp://10.0.0.3:5000", b"found")
    assert theirs.recv(100) == b"found"


def test_nodes_talk_on_a_vlan(lab):
    path = lab.folder / "run.pcap"
    a, b, link = lab.faulty_nodes("--vlan", 5, pcap=path)
    exchange(a, b, 30, uniform=True)
    sender, receiver = a.open("udp://:0"), b.open("udp://:7000")
    sender.send(receiver.address, DATA)
    assert receiver.recv().data == DATA
    link.end_capture()
    frames = tshark(lab, path, "frame", "vlan.id", "frame.len", "udp.checksum.status")
    assert {frame[0] for frame in frames} == {"5"}
    assert max(int(frame[1]) for frame in frames) == 1518
    assert {frame[2] for frame in frames} == {"", "1"}


def test_peer_behind_a_router_whose_mac_changes(lab):
    a, router, far = routed(lab, 1500, 1500)
    b = far_node(lab, far)
    exchange(a, b, 30, uniform=True)
    # Linux would give itself away by asking for the node.
    router.ip("link set near address 02:00:00:00:00:77")
    router.ip(f"neigh replace {a.ip} lladdr {a.stat()['mac']} dev near nud permanent")
    exchange(a, b, 30, uniform=True)
    assert a.counter("inet.mac_changes") == 1


def test_peer_that_restarts_with_another_mac(lab):
    a, b = lab.veth_nodes()
    exchange(a, b, 30, uniform=True)
    b.stop()
    b.host.ip("link set eth0 address 02:00:00:00:00:77")
    b.start()
    exchange(a, b, 30, uniform=True)
    assert a.counter("inet.mac_changes") == 1


def test_mtu_9000_against_1500_at_a_hop(lab):
    a, _, far = routed(lab, 9000, 1500, "--mtu", 9000, dev=JUMBO_DEV)
    exchange(a, far_node(lab, far), 30, uniform=True)
    assert a.counter("inet.path_mtus_lowered") == 1


def test_mtu_9000_against_1500_directly(lab):
    hosts = lab.host(), lab.host()
    link = Link(*hosts, mtu=9000)
    hosts[1].ip("link set eth0 mtu 1500")
    link.host.ip("link set right mtu 1500")
    a = lab.node("a", JUMBO_DEV, "10.0.0.1/24", "--mtu", 9000, host=hosts[0])
    exchange(a, lab.node("b", "eth0", "10.0.0.2/24", host=hosts[1]), 30, uniform=True)
    assert a.counter("native.mtu_lowered") > 0
    wait_until(lambda: "--mtu" in a.problems().get("native.mtu_guessed", ""), "the problem")


def test_udp_learns_the_mtu_of_a_hop(lab):
    a, _, linux = routed(lab, 1500, 1000)
    linux.ip("addr add 10.0.1.1/24 dev eth0")
    linux.ip("route add default via 10.0.1.254")
    ours, theirs = a.open("udp://:7000"), udp_socket(linux)
    # Fragments may be cut again on the way; a whole datagram has DF set, and teaches.
    for size in (65507, 1400):
        ours.send("udp://10.0.1.1:5000", DATA[:size])
    wait_until(lambda: a.counter("inet.path_mtus_lowered") == 1, "the router's complaint")
    ours.send("udp://10.0.1.1:5000", DATA[:1401])
    assert [theirs.recv(1 << 16) for _ in range(2)] == [DATA, DATA[:1401]]
