# SPDX-License-Identifier: BSD-3-Clause
"""The port tap:NAME, with the kernel that has the tap as the peer.

    node a (10.0.0.1) -- tap0 -- Linux (10.0.0.2)
    node a (10.0.0.1) -- tap0 -- a bridge -- a faulty Link -- Linux (10.0.0.2)
"""

import os
import signal
import socket
import struct

import pytest

from harness import CPUS, MIB, program, wait_until
from harness.network import Link
from linux_peer import accept, answers_ping, check_both_ways, connect, framed, listen, read
from networks import FOUR_ENGINES


def node_and_linux(lab, *args):
    linux = lab.host()
    a = lab.node("a", "tap:tap0", "10.0.0.1/24", *args, host=linux)
    linux.ip("addr add 10.0.0.2/24 dev tap0")
    return a, linux


def refusal(host, dev, *prefix):
    return host.run(*prefix, program("umsgd"), "--name", "refused", "--dev", dev, "--ip",
                    "10.0.0.9/24", "--", "--no-huge", status=None).stderr


def check(host, dev, *prefix):
    result = host.run(*prefix, program("umsgd"), "--check", "--dev", dev, status=None)
    return result.stdout + result.stderr


@pytest.mark.parametrize("role, args", [
    ("client", ()), ("server", FOUR_ENGINES), ("server", ("--mtu", 9000)),
    ("client", ("--tcp-offload", "Off"))], ids=["client", "engines", "jumbo", "plain"])
def test_streams_go_as_trains_and_come_coalesced(lab, role, args, size, seed):
    a, linux = node_and_linux(lab, *args)
    total = size(8, 1024) * MIB
    check_both_ways(lab, a, linux, role, total, seed)
    stat = a.stat()
    port, inet, tcp = stat["port"], stat["counters"]["inet"], stat["counters"]["tcp"]
    offloaded = "Off" not in args
    assert port["tcp_segmentation"] == port["tcp_coalescing"] == offloaded
    assert (inet["trains_offloaded"] > 0) == (inet["frames_coalesced"] > 0) == offloaded
    assert min(tcp["segments_sent"], tcp["segments_received"]) > total / stat["mtu"]
    assert port["queues"] == len(stat["engines"]) and port["tx_refused"] == 0


def test_messages_leave_in_place_and_arrive_from_chains(lab):
    a, linux = node_and_linux(lab)
    endpoint, client = a.open("tcp://:7000"), connect(linux)
    messages = [os.urandom(size) for size in (200000, 1, 2044, 0, 65000, 3000, 70000)]

    def in_place():
        client.sendall(b"".join(map(framed, messages)))
        for message in messages:
            sender, data = endpoint.recv()
            assert data == message
            endpoint.send(sender, data)
        assert all(read(client, len(message) + 4) == framed(message) for message in messages)
        return a.stat()["endpoints"][0]["zero_copy_bytes"] > 200000

    wait_until(in_place, "a train from pinned memory")


def test_streams_are_byte_exact_on_a_bad_link(lab, size, seed):
    host, linux = lab.host(), lab.host()
    link = Link(host, linux, seed=seed, loss=2, reorder=2, duplicate=2, mark=2)
    a = lab.node("a", "tap:tap0", "10.0.0.1/24", host=host)
    # The kernel cuts the node's trains for the link, and joins what comes from it.
    host.run("ethtool", "-K", "eth0", "gro", "on")
    host.run("sh", "-c", "echo 200000 >/sys/class/net/eth0/gro_flush_timeout")
    for command in ("add br0 up type bridge", "set eth0 master br0", "set tap0 master br0"):
        host.ip(f"link {command}")
    linux.ip("addr add 10.0.0.2/24 dev eth0")
    check_both_ways(lab, a, linux, "client", size(2, 32) * MIB, seed)
    assert link.counters()["loss"] > 0
    for name in ("tcp.repairs", "tcp.out_of_order", "tcp.ecn_marks", "tcp.ecn_reductions",
                 "inet.trains_offloaded", "inet.frames_coalesced"):
        assert a.counter(name) > 0, name


def test_fragments_that_claim_to_be_trains_do_not_stop_the_port(lab):
    """Each would keep one of the few buffers for long frames, while it waits to be reassembled."""
    a, linux = node_and_linux(lab)
    assert answers_ping(linux, a.ip, seconds=30)
    raw = linux.socket(socket.SOCK_RAW, family=socket.AF_PACKET)
    raw.setsockopt(263, 15, 1)  # SOL_PACKET, PACKET_VNET_HDR
    raw.bind(("tap0", 0))
    virtio = struct.pack("=BBHHHH", 1, 1, 54, 1000, 34, 16)
    ether = bytes.fromhex("02750a000001 020000000002 0800")
    tcp = struct.pack("!HHIIBBHHH", 1, 7000, 0, 0, 0x50, 0x10, 1, 0, 0) + bytes(7980)
    for number in range(20):
        words = [0x4500, 20 + len(tcp), number, 0x2000, 0x4006, 0, 0x0a00, 2, 0x0a00, 1]
        words[5] = 0xffff - sum(words) % 0xffff
        raw.send(virtio + ether + struct.pack("!10H", *words) + tcp)
    assert answers_ping(linux, a.ip, seconds=30)
    assert a.counter("inet.fragments_received") == 0


def test_a_capture_has_right_checksums(lab, seed):
    a, linux = node_and_linux(lab)
    path = lab.folder / "tap.pcap"
    capture = a.umsg("capture", path)
    capture.expect("capturing", "stderr")
    check_both_ways(lab, a, linux, "server", MIB, seed)
    capture.signal(signal.SIGINT)
    capture.wait()
    fields = lab.run("tshark", "-r", path, "-o", "tcp.check_checksum:TRUE", "-Y", "tcp", "-T",
                     "fields", "-e", "tcp.checksum.status", "-e", "ip.src", "-e", "tcp.len").stdout
    rows = [line.split() for line in fields.splitlines()]
    assert {status for status, _, _ in rows} == {"1"}
    assert {source for _, source, length in rows if int(length) > 1500} == {a.ip, "10.0.0.2"}


def test_the_ethdev_gets_frames_as_on_a_wire(lab):
    """Linux -- tap0 -- net_umsg0 -- testpmd -- veth -- a kernel that checks every sum"""
    linux, far = lab.host(), lab.host()
    linux.connect(far)
    testpmd = lab.testpmd("--lcores", f"(0,1)@{CPUS[0]}",
                          "--vdev", "net_umsg0,name=a,dev=tap:tap0,ip=10.0.0.1/24",
                          "--vdev", "net_af_packet0,iface=eth0", "--", "--total-num-mbufs=8192",
                          host=linux)
    testpmd.expect("Press enter")
    linux.run("sysctl", "-qw", "net.ipv4.conf.eth0.rp_filter=1")
    linux.ip("addr add 10.0.0.3/24 dev tap0")
    far.ip("addr add 10.0.0.2/24 dev eth0")
    server, client, data = listen(far), linux.socket(), os.urandom(50000)
    client.connect(server.getsockname())
    client.sendall(data)
    assert read(accept(lab, server), len(data)) == data
    receiver = far.socket(socket.SOCK_DGRAM)
    receiver.bind(("10.0.0.2", 9))
    linux.socket(socket.SOCK_DGRAM).sendto(b"summed", receiver.getsockname())
    assert receiver.recv(100) == b"summed"


def test_the_link_follows_the_tap(lab):
    a, linux = node_and_linux(lab)
    assert answers_ping(linux, a.ip, seconds=30)
    assert a.stat()["port"]["rx_interrupts"]
    linux.ip("link set tap0 down")
    a.process.expect("ip link set tap0 up", "stderr")
    other = lab.host()
    linux.ip(f"link set tap0 netns {other.pid}")
    other.ip("addr add 10.0.0.2/24 dev tap0")
    other.ip("link set tap0 up")
    a.wait_for_link()
    wait_until(lambda: answers_ping(other, a.ip), "an answer")
    other.ip("link del tap0")
    wait_until(lambda: not a.stat()["link_up"], "the link to go down")
    assert "was deleted" in str(a.stat()["problems"])
    a.stop()


def test_what_cannot_be_opened_is_explained(lab):
    host = lab.host()
    host.ip("tuntap add shared mode tap multi_queue")
    a = lab.node("a", "TAP:shared", "10.0.0.1/24", host=host)
    powerless = "setpriv", "--bounding-set=-net_admin"
    for dev, words, prefix in (("tap:shared", "is in use", ()), ("tap:lo", "is not a tap", ()),
                               ("tap:" + "x" * 16, "too long", ()), ("tap:", "too short", ()),
                               ("tap:t%d", "cannot name a tap", ()),
                               ("tap:new", "ip tuntap add new mode tap user", powerless)):
        assert words in refusal(host, dev, *prefix)
        assert words in check(host, dev, *prefix)
    assert "problems: 0" in check(host, "tap:new") and "new" not in host.run("ip", "link").stdout
    a.stop()
    # The cure works.
    host.ip("tuntap add new mode tap user 0")
    assert "ip link set new mtu 1500 up" in check(host, "tap:new", *powerless)
    host.ip("link set new up")
    assert "problems: 0" in check(host, "tap:new", *powerless)
    host.start(*powerless, program("umsgd"), "--dev", "tap:new", "--ip", "10.0.0.1/24", "--",
               "--no-huge").expect("^ready$")
