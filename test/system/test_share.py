# SPDX-License-Identifier: BSD-3-Clause
"""--share: a node and the kernel on one NIC, with one address. shared_nic.py has the network."""

import errno
import json
import os
import re
import socket
from socket import AF_INET6, SOCK_DGRAM, SOCK_STREAM

import pytest

from exchanges import exchange
from harness import NOBODY, program, wait_until
from packets import NATIVE_PORT
from shared_nic import LINUX, OURS, Session, Shared, bound

# Each way of sharing, by its port: an XDP program, flow rules, and a tap.
WAYS = pytest.mark.parametrize("way", ["xdp", "mlx5", "ice"])


def ways(quick):
    """One way, and under --full the others, for what they do with the same code."""
    return pytest.mark.parametrize("way", [
        pytest.param(way, marks=[] if way == quick else pytest.mark.full)
        for way in WAYS.args[1]])


def has_program(host):
    return "xdp" in json.loads(host.ip("-json link show eth0"))[0]


def test_a_session_lives_through_start_load_stop_and_kill_on_af_xdp(lab):
    net = Shared(lab, "xdp")
    session, b = Session(net), net.start_peer()
    a = net.start()
    assert has_program(net.host) and "warning" not in a.process.stderr
    session.assert_lives()
    exchange(a, b, 50, max=20000, uniform=True)
    session.assert_lives()
    a.stop()
    session.assert_lives()
    a.start()
    a.open("tcp://:7000")
    a.kill()
    wait_until(lambda: not has_program(net.host), "the program to go")
    session.assert_lives()
    bound(net.host, SOCK_STREAM, "", 7000)


@pytest.mark.parametrize("way", ["mlx5", "ice"])
def test_a_session_lives_through_load_stop_and_kill_on_a_nic(lab, way):
    """A model is in the node's process, so it carries nothing until the next node starts."""
    net = Shared(lab, way)
    a = net.start("--lcores", f"{min(os.sched_getaffinity(0))},{max(os.sched_getaffinity(0))}")
    session, b = Session(net), net.start_peer()
    exchange(a, b, 50, max=20000, uniform=True)
    for end in (a.stop, a.kill):
        session.assert_lives()
        end()
        (net.dev.folder / "control").unlink(missing_ok=True)
        a.start()
    session.assert_lives()


def test_a_session_outlasts_a_tap_that_has_yet_to_get_its_address(lab):
    net = Shared(lab, "ice")
    a = net.start(address=f"{OURS}/24")
    session = Session(net)
    net.host.ip("addr flush dev umsg-a")
    wait_until(lambda: net.linux.run("ping", "-c1", "-W0.1", OURS, status=None).status == 0 and
               a.counter("inet.echoes_answered"), "the node to answer for the address")
    session.client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    session.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 1)
    before = a.stat()["engines"][0]["rx_frames"]
    wait_until(lambda: a.stat()["engines"][0]["rx_frames"] > before, "a segment")
    net.host.ip(f"addr add {OURS}/24 dev umsg-a")
    session.assert_lives()


@pytest.mark.full
def test_a_port_that_is_claimed_while_mlx5_is_away_gets_its_rule(lab):
    net = Shared(lab, "mlx5")
    a = net.start()
    net.dev.remove()
    a.process.expect("was removed, and is not back yet", "stderr")
    endpoint = a.open("udp://:5000")
    net.dev.plug()
    wait_until(lambda: net.dev.state()["rules"] == 3, "its rule, and the native protocol's two")
    net.linux.socket(SOCK_DGRAM).sendto(b"claimed", (OURS, 5000))
    assert endpoint.recv().data == b"claimed"


def test_a_nic_with_no_room_for_a_rule_is_named(lab):
    lab.raise_descriptor_limit()
    a = Shared(lab, "mlx5").start("--user-endpoints", 2000)
    with pytest.raises(OSError) as refusal:
        for port in range(7000, 7000 + 1024):
            a.open(f"udp://:{port}", max_message=64, send_memory=4096, recv_memory=4096,
                   queue_depth=64)
    assert refusal.value.errno == errno.EMFILE
    assert "flow_rules" in a.problems() and "descriptors" not in a.problems()


@WAYS
def test_each_gets_its_own_traffic(lab, way):
    net = Shared(lab, way)
    a = net.start()
    kernel, node = bound(net.host, SOCK_DGRAM, "", 5000), a.open("udp://:5001")
    linux = bound(net.linux, SOCK_DGRAM, LINUX, 5002)
    # The node asks for the MAC, and must overhear the answer.
    node.send(f"udp://{LINUX}:5002", b"first")
    assert linux.recvfrom(100) == (b"first", (OURS, 5001))
    for length in (1, 1472, 1473, 65507):
        data = os.urandom(length)
        for port in (5000, 5001):
            linux.sendto(data, (OURS, port))
        assert kernel.recv(1 << 16) == node.recv().data == data
        kernel.sendto(data, (LINUX, 5002))
        assert linux.recv(1 << 16) == data
    assert a.counter("inet.packets_fragmented") == (2 if way == "ice" else 0)

    # The same number, on the other protocol. The header of the segments has options.
    server, client = a.open("stream://:5000"), net.linux.socket()
    client.setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, b"\1" * 8)
    client.connect((OURS, 5000))
    client.send(b"hello")
    assert server.recv().data == b"hello"
    server.close()
    assert client.recv(1) == b""
    client.shutdown(socket.SHUT_WR)
    wait_until(lambda: "LAST-ACK" not in net.linux.run("ss", "-tan").stdout, "the last ACK")
    assert client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0
    with pytest.raises(ConnectionRefusedError):
        net.linux.socket().connect((OURS, 5003))

    net.linux.ip("neigh flush all")
    net.linux.run("ping", "-c1", "-W30", OURS)
    assert a.counter("inet.echoes_answered") == a.counter("inet.arp_replies_sent") == 0
    assert a.counter("engine.drop_unclaimed") == 0 and a.stat()["problems"] == []


@ways(quick="xdp")
def test_the_node_hears_icmp_errors_and_refuses_native_ports(lab, way):
    net = Shared(lab, way)
    a = net.start()
    sender = a.open()
    sender.send(f"{LINUX}:7000", b"Linux has no node")
    assert sender.flush() == "ECONNREFUSED"
    sender = net.start_peer().open()
    sender.send(f"{OURS}:7000", b"nobody is there")
    assert sender.flush() == "ECONNREFUSED"


def test_a_rejection_is_the_nodes_problem_only_if_the_packet_was_its_own(lab):
    net = Shared(lab, "xdp")
    net.linux.run("sh", "-ec", "sysctl -qw net.ipv4.ip_forward=1; ip route add prohibit 10.7.0.1")
    net.host.ip(f"route add default via {LINUX}")
    a = net.start()
    net.host.socket(SOCK_DGRAM).sendto(b"the kernel's", ("10.7.0.1", 5000))
    wait_until(lambda: a.counter("inet.icmp_errors_received") == 1, "the kernel's rejection")
    a.open("udp://:5000").send("udp://10.7.0.1:5000", b"the node's")
    wait_until(lambda: a.counter("udp.icmp_errors") == 1, "the node's rejection")
    assert a.counter("inet.rejected_by_router") == 1


@pytest.mark.full
def test_flows_outlast_a_change_of_mtu(lab):
    net = Shared(lab, "xdp")
    a, b = net.start(), net.start_peer()
    pairs = [(a.open(local), b.open(local)) for local in ("7000", "tcp://:7000")]
    for mtu in (1500, 1000, 1500):
        net.linux.ip(f"link set near mtu {mtu}")
        net.host.ip(f"link set eth0 mtu {mtu}")
        data = os.urandom(200_000)
        for sender, receiver in pairs:
            sender.send(receiver.address, data)
        for sender, receiver in pairs:
            assert receiver.recv().data == data and sender.flush() is None
        wait_until(lambda: a.stat()["mtu"] == mtu, "the MTU")


def test_one_engine_serves_64_queues(lab):
    net = Shared(lab, "xdp", queues=64)
    a = net.start()
    endpoint, senders = a.open("udp://:5000"), net.linux.sockets(300, SOCK_DGRAM)
    for number, sender in enumerate(senders):
        sender.sendto(b"%d" % number, (OURS, 5000))
        assert endpoint.recv().data == b"%d" % number
    counts = net.host.run("ethtool", "-S", "eth0").stdout
    assert len(re.findall(r"rx_queue_\d+_xdp_redirect: [1-9]", counts)) > 48
    a.process.expect("over 16 receive queues", "stderr")


def test_a_port_is_the_kernels_or_the_nodes(lab):
    net = Shared(lab, "xdp")
    # As the kernel port's sockets are, with several engines.
    squatter = net.host.socket(SOCK_DGRAM)
    squatter.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    squatter.bind(("", NATIVE_PORT))
    refusal = net.host.run(program("umsgd"), "--dev", "eth0", "--share", "--", "--no-huge",
                           status=1)
    assert f"a program has UDP port {NATIVE_PORT}" in refusal.stderr
    squatter.close()
    a = net.start("--group", NOBODY[1])
    lab.node("other", lab.memif(), None, "--share", host=net.host).stop()
    for scheme, kind in (("tcp", SOCK_STREAM), ("udp", SOCK_DGRAM)):
        bound(net.host, kind, OURS, 6000)
        with pytest.raises(OSError) as failure:
            a.open(f"{scheme}://:6000")
        assert failure.value.errno == errno.EADDRINUSE
        a.open(f"{scheme}://:6001").close()
        a.open(f"{scheme}://:6001")
        with pytest.raises(OSError, match="in use"):
            bound(net.host, kind, OURS, 6001)

    # The kernel has two ephemeral ports, and the node takes one.
    net.host.run("sysctl", "-qw", "net.ipv4.ip_local_port_range=40000 40001")
    bound(net.linux, SOCK_STREAM, "", 80)
    a.open("tcp://:40000")
    client = net.host.socket()
    client.connect((LINUX, 80))
    assert client.getsockname()[1] == 40001
    with pytest.raises(OSError, match="assign"):
        net.host.socket().connect((LINUX, 80))
    assert a.open("tcp://:0").port > 60999

    a.open("udp://:6002").close()
    wait_until(lambda: ":6002" not in net.host.run("ss", "-uan").stdout, "the port to return")
    kernel = bound(net.host, SOCK_DGRAM, "", 6002)
    net.linux.socket(SOCK_DGRAM).sendto(b"back", (OURS, 6002))
    assert kernel.recv(100) == b"back"

    assert "below 1024" in a.umsg("echo", "tcp://:443", user=NOBODY).wait(1).stderr
    a.open("tcp://:443")


@ways(quick="xdp")
def test_the_node_follows_the_kernel(lab, way):
    net = Shared(lab, way, address=None, lasting_tap=False)
    a, dev = net.start(), net.interface
    assert [f"{dev} has no address" in each["text"] for each in a.stat()["problems"]] == [True]
    endpoint, linux = a.open("udp://:5000"), bound(net.linux, SOCK_DGRAM, "", 5000)
    net.linux.ip("addr add 10.7.0.1/32 dev lo")
    net.linux.run("sysctl", "-qw", "net.ipv4.conf.all.arp_ignore=1")

    def reaches(ip):
        endpoint.send(f"udp://{ip}:5000", b"there")
        return endpoint.flush() is None

    assert not reaches(LINUX)
    for ip in (OURS, "10.0.0.9"):
        net.host.run("sh", "-ec", f"ip addr flush dev {dev}; ip addr add {ip}/24 dev {dev}")
        wait_until(lambda: a.stat()["ip"] == ip and reaches(LINUX), "the address")
        assert linux.recvfrom(100) == (b"there", (ip, 5000))
        assert str(endpoint.local()) == f"udp://{ip}:5000"
        linux.sendto(b"back", (ip, 5000))
        assert endpoint.recv().data == b"back"
    assert not reaches("10.7.0.1")
    net.host.run("sh", "-ec", f"""ip route add 10.7.0.0/16 nexthop via {LINUX} nexthop via 10.0.0.8
                 ip route add 10.7.0.0/16 via 10.0.0.8 metric 9
                 ip route add 10.7.0.0/24 via 10.0.0.8 table 5""")
    wait_until(lambda: reaches("10.7.0.1"), "the route")
    assert linux.recv(100) == b"there"
    net.host.ip("route flush 10.7.0.0/16")
    wait_until(lambda: not reaches("10.7.0.1"), "the route to go")
    if way != "ice":
        for mtu in (1000, 3000 if way == "xdp" else 1500):
            net.host.ip(f"link set {dev} mtu {mtu}")
            wait_until(lambda: a.stat()["mtu"] == mtu, "the MTU")


@ways(quick="ice")
def test_the_kernels_ipv6_keeps_flowing(lab, way):
    net = Shared(lab, way)
    net.start()
    for host, dev, ip in ((net.host, net.interface, "fd00::1"), (net.linux, "br0", "fd00::2")):
        host.run("sh", "-ec", f"""sysctl -qw net.ipv6.conf.{dev}.disable_ipv6=0
                 ip addr add {ip}/64 dev {dev} nodad""")
    mtu = f"/proc/sys/net/ipv6/conf/{net.interface}/mtu"
    wait_until(lambda: net.host.run("cat", mtu).stdout == "1500\n", "the wire's MTU")
    kernel, linux = net.host.socket(SOCK_DGRAM, AF_INET6), net.linux.socket(SOCK_DGRAM, AF_INET6)
    kernel.bind(("fd00::1", 5000))
    data = os.urandom(20000)
    linux.sendto(data, ("fd00::1", 5000))
    kernel.sendto(*kernel.recvfrom(1 << 16))
    assert linux.recv(1 << 16) == data


@pytest.mark.parametrize("way", ["xdp", "virtio"])
def test_the_node_takes_the_kernels_ipv6_too(lab, way):
    net = Shared(lab, way)
    a, dev = net.start(), net.interface
    endpoint = a.open("udp://:5000")
    net.linux.run("sh", "-ec", """sysctl -qw net.ipv6.conf.br0.disable_ipv6=0
                  ip addr add fe80::2/64 dev br0 nodad; ip addr add fd07::2/64 dev lo nodad
                  ip route add fd00::/64 dev br0""")
    net.host.run("sh", "-ec", f"""sysctl -qw net.ipv6.conf.{dev}.disable_ipv6=0
                 ip addr add fd00::1/64 dev {dev} nodad
                 ip route add fd07::/64 via fe80::2 dev {dev}""")
    kernel, linux = net.host.socket(SOCK_DGRAM, AF_INET6), net.linux.socket(SOCK_DGRAM, AF_INET6)
    kernel.bind(("fd00::1", 5001))
    linux.bind(("fd07::2", 5000))
    with pytest.raises(OSError, match="in use"):
        net.host.socket(SOCK_DGRAM, AF_INET6).bind(("fd00::1", 5000))
    wait_until(lambda: endpoint.send("udp://[fd07::2]:5000", b"six") or not endpoint.flush(),
               "the address and the route")
    assert linux.recvfrom(100)[1][:2] == ("fd00::1", 5000)
    for length in (1, 20000):
        data = os.urandom(length)
        for port in (5000, 5001):
            linux.sendto(data, ("fd00::1", port))
        assert kernel.recv(1 << 16) == endpoint.recv().data == data
    assert str(endpoint.local()) == f"udp://{OURS}:5000"
    server, client = a.open("stream://:5000"), net.linux.socket(SOCK_STREAM, AF_INET6)
    client.connect(("fd00::1", 5000))
    client.send(b"hello")
    assert server.recv().data == b"hello"
    with pytest.raises(ConnectionRefusedError):
        net.linux.socket(SOCK_STREAM, AF_INET6).connect(("fd00::1", 5003))
    assert a.counter("inet.nd_advertisements_sent") == a.counter("engine.drop_unclaimed") == 0
    net.host.ip(f"-4 addr flush dev {dev}")
    wait_until(lambda: str(endpoint.local()) == "udp://[fd00::1]:5000", "the only address")


@pytest.mark.full
@pytest.mark.parametrize("ours, guest", [("fd00::1", True), ("fd00::9", False)])
def test_a_given_ipv6_address_carries_native_messages(lab, ours, guest):
    net = Shared(lab, "xdp")
    net.host.run("sh", "-ec", """sysctl -qw net.ipv6.conf.eth0.disable_ipv6=0
                 ip addr add fd00::1/64 dev eth0 nodad""")
    a, b = net.start(address=f"{ours}/64"), net.start_peer("--ip", "fd00::3/64")
    here, there = a.open("7000"), b.open("7000")
    there.send(f"[{ours}]:7000", b"question")
    here.send(here.recv().sender, b"answer")
    assert there.recv().data == b"answer" and here.flush() is None
    assert (a.counter("inet.nd_advertisements_sent") == 0) == guest


def test_the_tap_carries_dhcp_before_there_is_an_address(lab):
    net = Shared(lab, "ice", address=None, lasting_tap=False)
    a = net.start()
    tap = json.loads(net.host.ip("-json link show umsg-a"))[0]
    assert (tap["mtu"], tap["address"]) == (65521, a.stat()["mac"].lower())
    client, server = bound(net.host, SOCK_DGRAM, "", 68), bound(net.linux, SOCK_DGRAM, "", 67)
    for end, dev in ((client, b"umsg-a"), (server, b"br0")):
        end.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, dev)
    client.sendto(b"discover", ("255.255.255.255", 67))
    assert server.recvfrom(100) == (b"discover", ("0.0.0.0", 68))
    server.sendto(b"offer", ("255.255.255.255", 68))
    assert client.recv(100) == b"offer"
    net.host.ip("link set umsg-a address 02:00:00:00:00:99")
    wait_until(lambda: tap["address"] in net.host.ip("link show umsg-a"), "the NIC's MAC")
    net.host.ip("link del umsg-a")
    a.process.expect("the tap umsg-a is gone", "stderr")
    a.stop()
    refusal = lab.run(program("umsgd"), "--dev", lab.memif(), "--share", "--name", "elevenchars",
                      "--", "--no-huge", host=net.host, status=1)
    assert "up to 10 characters" in refusal.stderr


@pytest.mark.full
def test_a_node_with_an_address_of_its_own_answers_for_it_on_a_vlan(lab):
    net = Shared(lab, "xdp")
    session, b = Session(net), net.start_peer()
    b.stop()
    b.host.run("ethtool", "-K", "eth0", "txvlan", "off")
    b = lab.node("b", "eth0", "10.0.5.3/24", "--vlan", 5, host=b.host)
    net.linux.run("ethtool", "-K", "far", "txvlan", "off")
    a = net.start("--vlan", 5, address="10.0.5.1/24")
    exchange(b, a, 10, max=20000, uniform=True)
    assert a.counter("inet.arp_replies_sent") > 0
    session.assert_lives()


def test_taking_an_interface_that_the_kernel_uses_is_announced(lab):
    net = Shared(lab, "xdp")
    words = f"the kernel has {OURS} on eth0, and gets none of its traffic"
    check = (program("umsgd"), "--check", "--dev", "eth0")
    assert words in net.host.run(*check, status=None).stdout
    assert words not in net.host.run(*check, "--share", status=None).stdout
    assert words in lab.node("a", "eth0", "10.0.0.5/24", host=net.host).process.stderr
