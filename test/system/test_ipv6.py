# SPDX-License-Identifier: BSD-3-Clause
"""IPv6 on every transport, with Linux as the peer, the router or the switch."""

import json
import random
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from socket import AF_INET6, SOCK_DGRAM

import pytest

from exchanges import exchange_at_once
from harness import Link, program, wait_until
from harness.endpoint import Endpoint
from linux_peer import framed, read
from networks import FOUR_ENGINES
from packets import tshark
from releases import NEW_LIBRARY
from shared_nic import LINUX, Shared
from testpmd import Pmd, random_frames

DATA = random.Random(1).randbytes(65507)
IPV4_ONLY = 1 << 4


def node(lab, name, dev, ip, *args, **options):
    """Its `ip` is in brackets, ready for a port."""
    if lab.profile == "mlx5":
        pytest.skip("a NIC that stays bound to the kernel has no IPv6 of its own")
    started = lab.node(name, dev, f"{ip}/64", *args, **options)
    started.ip = f"[{ip}]"
    return started


def pair(lab, dev, hosts, *args):
    """a has both families, and b only IPv6."""
    a = node(lab, "a", dev, "fd00::1", "--ip", "10.0.0.1/24", *args, host=hosts[0])
    b = node(lab, "b", dev, "fd00::2", *args, host=hosts[1])
    a.wait_for_link()
    b.wait_for_link()
    return a, b


def add_address(linux, ip, dev="eth0"):
    linux.run("sh", "-ec", f"""sysctl -qw net.ipv6.conf.{dev}.accept_dad=0
        sysctl -qw net.ipv6.conf.{dev}.disable_ipv6=0; ip addr add {ip}/64 dev {dev}""")


def claimed(a):
    wait_until(lambda: a.counter("inet.nd_advertisements_sent") >= 2, "the node's addresses")


def node_and_linux(lab, way="veth", *args):
    """`way` is "veth", "tap" or the model of a NIC."""
    linux = host = lab.host()
    dev = "tap:eth0"
    if way != "tap":
        host = lab.host()
        host.connect(linux)
        dev = "eth0" if way == "veth" else host.add_nic(way)
    a = node(lab, "a", dev, "fd00::1", *args, host=host)
    add_address(linux, "fd00::2")
    claimed(a)
    return a, linux


def udp_socket(linux):
    opened = linux.socket(SOCK_DGRAM, AF_INET6)
    opened.bind(("::", 5000))
    return opened


def echo_through(endpoint, connection, data):
    """Has Linux send a framed message, and the endpoint send it back."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(connection.sendall, framed(data))
        sender, received = endpoint.recv()
    assert received == data
    endpoint.send(sender, data)
    assert read(connection, len(data) + 4) == framed(data)
    return sender


def test_linux_pings_each_address_and_the_group(lab):
    a, linux = node_and_linux(lab)
    stat = a.stat()
    assert (stat["ip"], stat["ip6"]) == (None, "fd00::1")
    assert "fd00::1 on " in a.umsg("stat").wait().stdout
    for to, size, source in [*(("fd00::1", size, "fd00::1") for size in (0, 1452, 1453, 65000)),
                             (f"{stat['link_local']}%eth0", 56, stat["link_local"]),
                             ("ff02::1%eth0", 56, stat["link_local"])]:
        output = linux.run("ping", "-L", "-c1", "-W30", "-s", size, "-p", "a5c3e1", to).stdout
        assert f"{size + 8} bytes from {source}" in output and "wrong" not in output
    assert a.stat()["drops"] == {}


@pytest.mark.parametrize("way, args", [
    ("veth", ()), ("tap", FOUR_ENGINES), ("i40e", FOUR_ENGINES), ("ena", ())],
    ids=["veth", "tap", "i40e", "ena"])
def test_udp_and_tcp_with_linux(lab, way, args):
    a, linux = node_and_linux(lab, way, *args)
    ours, theirs = a.open("udp://:7001"), udp_socket(linux)
    for size in (0, 1, 48, 49, 1451, 1452, 1453, 2888, 2889, 32768, 65507):
        ours.send("udp://[fd00::2]:5000", DATA[:size])
        assert theirs.recvfrom(1 << 16) == (DATA[:size], ("fd00::1", 7001, 0, 0))
        theirs.sendto(DATA[:size][::-1], ("fd00::1", 7001))
        assert ours.recv() == ("udp://[fd00::2]:5000", DATA[:size][::-1])
    theirs.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_DSTOPTS, bytes([0, 0, 1, 4, 0, 0, 0, 0]))
    theirs.sendto(DATA[:5000], ("fd00::1", 7001))
    assert ours.recv().data == DATA[:5000]
    theirs.connect(("fd00::1", 7002))
    theirs.send(b"nobody")
    with pytest.raises(ConnectionRefusedError):
        theirs.recv(100)

    server, (client, listener) = a.open("tcp://:7003"), linux.sockets(2, family=AF_INET6)
    client.connect(("fd00::1", 7003))
    sender = echo_through(server, client, DATA * 40)
    assert sender == f"tcp://[fd00::2]:{client.getsockname()[1]}"
    assert client.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG) == 1500 - 40 - 20 - 12
    listener.bind(("::", 5000))
    listener.listen()
    a.open("stream://:0").send("stream://[fd00::2]:5000", DATA)
    with listener.accept()[0] as accepted:
        assert read(accepted, len(DATA)) == DATA
    stat = a.stat()
    inet = stat["counters"]["inet"]
    if not lab.profile:
        assert (inet["trains_offloaded"] > 0) == (way in ("tap", "i40e"))
    assert (inet["frames_coalesced"] > 0) == (way == "tap")
    assert sender in [peer["address"] for peer in stat["peers"]]


def test_a_shared_ena_spreads_ipv6_and_still_offloads_ipv4(lab):
    net = Shared(lab, "ena")
    a = net.start(*FOUR_ENGINES)
    add_address(net.linux, "fd00::2", "br0")
    add_address(net.host, "fd00::1", net.interface)
    wait_until(lambda: a.stat()["ip6"] == "fd00::1", "the kernel's address")
    receiver = a.open("udp://:7000")
    for sender in net.linux.sockets(32, SOCK_DGRAM, AF_INET6):
        for _ in range(4):
            sender.sendto(b"spread", ("fd00::1", 7000))
            assert receiver.recv().data == b"spread"
    assert sum(engine["rx_frames"] >= 12 for engine in a.stat()["engines"]) > 1

    listener = net.linux.socket(family=AF_INET6)
    listener.bind(("::", 5000))
    listener.listen()
    for host, offloaded in ("[fd00::2]", False), (LINUX, True):
        a.open("stream://:0").send(f"stream://{host}:5000", DATA)
        with listener.accept()[0] as accepted:
            assert read(accepted, len(DATA)) == DATA
        assert (net.dev.state()["segmented"] > 0) == offloaded


def test_messages_cross_a_bad_link_both_ways(lab, size, seed):
    hosts = lab.host(), lab.host()
    link = Link(*hosts, loss=5, duplicate=2, reorder=5, corrupt=1, seed=seed)
    a, b = pair(lab, "eth0", hosts)
    exchange_at_once(a, b, size(2000, 100_000), size(150, 1500), max=1 << 20, seed=seed)
    assert all(link.counters()[fault] > 20 for fault in ("loss", "duplicate", "reorder", "corrupt"))
    assert a.counter("native.drop_checksum") > 0 and b.counter("native.repairs") > 0


def test_a_router_narrows_the_path(lab):
    near, router, far = lab.host(), lab.host(), lab.host()
    near.connect(router, other_name="near")
    far.connect(router, other_name="far", mtu=1300)
    add_address(router, "fe80::9", "near")
    add_address(router, "fd00::9", "near")
    add_address(router, "fd01::9", "far")
    router.run("sysctl", "-qw", "net.ipv6.conf.all.forwarding=1")
    a = node(lab, "a", "eth0", "fd00::1", "--gateway", "fe80::9", host=near)
    b = node(lab, "b", "eth0", "fd01::1", "--route", "fd00::/16 via fd01::9", host=far)
    claimed(b)
    exchange_at_once(a, b, 30, max=200000, uniform=True)
    assert a.counter("inet.icmp_errors_received") > 0 and a.counter("inet.path_mtus_lowered") == 1
    sender, receiver = a.open("udp://:0"), b.open("udp://:0")
    sender.send(receiver.address, DATA)
    assert receiver.recv() == (sender.address, DATA)
    lost = a.open()
    lost.send("[fd02::1]:7000", b"no route")
    assert lost.flush() == "EHOSTUNREACH"


def test_a_switch_learns_the_groups_and_an_address_is_not_taken_twice(lab):
    host, linux = lab.host(), lab.host()
    host.connect(linux)
    linux.run("sh", "-ec", """ip link add br0 up type bridge mcast_snooping 1
        ip link set eth0 master br0""")
    add_address(linux, "fd00::77", "br0")
    linux.run("sysctl", "-qw", "net.ipv6.conf.br0.accept_dad=1")
    a = node(lab, "a", "eth0", "fd00::77", host=host)
    wait_until(lambda: a.counter("inet.address_conflicts") > 0, "the conflict")
    assert "port eth0 grp ff02::1:ff00:77" in linux.run("bridge", "mdb").stdout
    linux.ip("addr del fd00::77/64 dev br0")
    claimed(a)
    linux.ip("addr add fd00::77/64 dev br0")
    wait_until(lambda: "dadfailed" in linux.ip("addr show dev br0"), "Linux to give way")


def test_one_endpoint_serves_both_families_and_its_own_node(lab):
    a, b = pair(lab, lab.memif(), (None, None))
    server, near, far = a.open("7000"), a.open("[::]:7001"), b.open("7002")
    assert (server.address, near.address, far.address) == (
        "10.0.0.1:7000", "[fd00::1]:7001", "[fd00::2]:7002")
    a_link, b_link = a.stat()["link_local"], b.stat()["link_local"]
    for client, to, seen in [(near, "10.0.0.1:7000", "10.0.0.1:7001"),
                             (near, "[::1]:7000", "[fd00::1]:7001"),
                             (far, "[fd00::1]:7000", "[fd00::2]:7002"),
                             (far, f"[{a_link}%eth0]:7000", f"[{b_link}]:7002")]:
        for size in (1, 3000):
            client.send(to, DATA[:size])
            assert server.recv() == (seen, DATA[:size])
            server.send(seen, b"back")
            assert client.recv().data == b"back"
    far.send("7002", b"no host")
    assert far.recv() == (far.address, b"no host")
    for to in "10.0.0.1:7000", "[2001:db8::1]:7000":
        far.send(to, b"lost")
        assert far.flush() == "EHOSTUNREACH"
    wait_until(lambda: "family" in str(b.stat()["problems"]), "the cause")
    a.umsg("echo", 7003).expect("listening", "stderr")
    b.umsg("ping", "[fd00::1]:7003").wait()
    with pytest.raises(OSError, match="Cannot assign"):
        Endpoint("a", "[fd00::2]:0")
    with pytest.raises(OSError, match="family not supported"):
        Endpoint("b", flags=IPV4_ONLY)
    with pytest.raises(OSError, match="family not supported"):
        a.open(flags=IPV4_ONLY).send(far.address, b"")


def test_the_lossless_link(lab):
    wire, frames = lab.memif(), random_frames(500, 9000)
    receiver = Pmd(lab, "b", f"dev={wire},ip=fd00::2/64,peer=fd00::1")
    sender = Pmd(lab, "a", f"dev={wire},ip=fd00::1/64,peer=fd00::2", frames)
    receiver.do("start")
    sender.do("start")
    assert receiver.wait_for_output(len(frames)) == frames


@pytest.mark.parametrize("age", ["new", "old"], ids="{} library".format)
def test_an_old_program_is_a_closed_port_to_ipv6(lab, release, age):
    a, b = pair(lab, lab.memif(), (None, None))
    old = dict(build=release.build, env=NEW_LIBRARY if age == "new" else None)
    for scheme in ("umsg", "tcp", "udp"):
        a.umsg("echo", f"{scheme}://:7000", **old).expect("listening", "stderr")
        client = b.open(f"{scheme}://:0")
        client.send(f"{scheme}://[fd00::1]:7000", b"hello")
        assert client.flush() == (None if scheme == "udp" else "ECONNREFUSED")
        a.umsg("ping", f"{scheme}://10.0.0.1:7000").wait()
    wait_until(lambda: a.counter("udp.drop_no_port") == 1, "the datagram's refusal")
    assert "IPv4" in a.umsg("ping", "[fd00::2]:7000", **old).wait(2).stderr
    assert "IPv4" in b.umsg("echo", 7000, **old).wait(1).stderr


def test_a_capture_is_replayed_and_dissected(lab):
    a, b = pair(lab, lab.memif(), (None, None))
    path = lab.folder / "b.pcap"
    capture = b.umsg("capture", path)
    capture.expect("capturing", "stderr")
    for scheme in ("umsg", "udp", "stream"):
        sender, receiver = a.open(f"{scheme}://:5000"), b.open(f"{scheme}://:7000")
        sender.send(f"{scheme}://[fd00::2]:7000", DATA[:5000])
        assert receiver.recv().data and sender.flush() is None
    capture.stop()
    assert "fd00::1" in lab.run(program("umsg-replay"), path).stdout
    played = lab.run(program("umsg-replay"), path, "--ip", "FD00::2", "--json").stdout
    assert [json.loads(line) for line in played.splitlines()] == [
        dict(proto=proto, src="[fd00::1]:5000", dst="[fd00::2]:7000", len=5000,
             crc32=f"{zlib.crc32(DATA[:5000]):08x}") for proto in ("umsg", "udp", "tcp")]
    assert ["fd00::2", "7000", "5000"] in map(list, tshark(
        lab, path, "umsg.record.len", "ipv6.dst", "umsg.dstport", "umsg.record.len"))
    assert not tshark(lab, path, "_ws.malformed || icmpv6.checksum.status == 0", "frame.number")


@pytest.mark.parametrize("options, words", [
    ("--ip fd00::1", "write it as fd00::1/64"),
    ("--ip fd00::g/64", "not an IPv6 address"),
    ("--ip fd00::1/129", "give 1 to 128"),
    ("--ip ff02::1/64", "not the address of a host"),
    ("--ip fd00::/64", "subnet's own address"),
    ("--ip fd00::1/64 --ip fd00::2/64", "one of each family"),
    ("--ip fd00::1/64 --gateway fd01::1", "another host on the subnet"),
    ("--ip fd00::1/64 --gateway 10.0.0.9", "gateway is IPv4"),
    ("--ip 10.0.0.1/24 --route fd01::/64", "route is IPv6"),
    ("--ip fd00::1/64 --route fd01::1/64", "bits set past"),
    ("--ip fd00::1/64 --route fd01::/64,via=10.0.0.9", "same family"),
    ("--ip fd00::1/64 --gateway fe80::9 --route default,via=fd00::9", "drop one"),
    ("--ip fd00::1/64 --mtu 1279 -- --no-huge", "1280 or more"),
])
def test_a_wrong_address_is_refused_with_its_cure(lab, options, words):
    result = lab.run(program("umsgd"), "--dev", lab.memif(), *options.split(), status=None)
    assert result.status != 0 and words in result.stderr
