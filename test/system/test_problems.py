# SPDX-License-Identifier: BSD-3-Clause
"""A node that cannot do its job says so, in its log and its statistics, and mends what it can."""

import ctypes
import errno
import mmap
import os
import re
import resource
import shutil
import socket
import struct
import sys
import time

import pytest

from exchanges import exchange
from harness import program, wait_until
from networks import switched_hosts
from test_umsgd import failure

ETH_P_ARP = 0x0806
AF_XDP, SOL_XDP, XDP_UMEM_REG = 44, 283, 4
XDP_RINGS = (2, 5, 6)  # receive, fill and completion
MAC = "02:00:00:00:00:07"
WRITE_TO_FOUR_QUEUES = f"""
import fcntl, struct
TUNSETIFF, TAP_NO_PI_MULTI_QUEUE = 0x400454ca, 0x1102
queues = [open("/dev/net/tun", "r+b", 0) for _ in range(4)]
for queue in queues:
    fcntl.ioctl(queue, TUNSETIFF, struct.pack("16sH22x", b"lower", TAP_NO_PI_MULTI_QUEUE))
for queue in queues:
    queue.write(bytes.fromhex("{MAC.replace(':', '')} 020000000008 88b5") + bytes(46))
"""


def expect_problem(node, name, words):
    wait_until(lambda: words in node.problems().get(name, ""), f"{words!r} in the statistics")
    node.process.expect(re.escape(words), "stderr")
    assert words in node.umsg("stat").wait().stdout


def expect_link(node, times):
    wait_until(lambda: node.process.stderr.count("the link is up") == times, "the link's return")
    assert node.stat()["link_up"] and "link" not in node.problems()


def test_a_second_node_on_an_interface_changes_nothing(lab):
    a, b = lab.veth_nodes()
    before = a.host.ip("link show eth0")
    refusal = failure(lab, "--dev", "eth0", "--ip", "10.0.0.3/24", host=a.host)
    assert "xdp" in before and a.host.ip("link show eth0") == before
    assert "in use by another node" in refusal
    exchange(a, b, count=10)
    assert a.problems() == {} and "no counter" not in a.process.stderr


def test_an_interface_that_goes_down_or_loses_its_carrier(lab):
    a, b = lab.veth_nodes()
    sender, receiver = a.open(), b.open("7000")
    a.host.ip("link set eth0 down")
    wait_until(lambda: not a.stat()["link_up"] and not b.stat()["link_up"], "both links to fall")
    expect_problem(a, "link", "`ip link set eth0 up`")
    expect_problem(b, "link", "eth0 has no carrier")
    sender.send("10.0.0.2:7000", b"held")
    a.host.ip("link set eth0 up")
    assert receiver.recv().data == b"held"
    expect_link(a, 1)
    expect_link(b, 1)


def test_an_interface_that_is_made_again_is_taken(lab):
    start = time.monotonic()
    a, b = lab.veth_nodes()
    exchange(a, b, count=10)
    # More times than the pool could bear losing the mbufs in the rings.
    for times in range(1, 9):
        a.host.ip("link del eth0")
        wait_until(lambda: not a.stat()["link_up"] and not b.stat()["link_up"], "the links to fall")
        if times == 1:
            expect_problem(a, "link", "no such interface")
        a.host.connect(b.host)
        a.wait_for_link()
        b.wait_for_link()
    exchange(a, b, count=10)
    assert a.stat()["mac"].lower() in a.host.ip("link show eth0")
    assert a.stat()["port"]["mbufs_in_use"] < 3000
    # The log has a burst of 8 lines about a state, and then one every 10 s.
    assert a.process.stderr.count("the link is") <= 8 + (time.monotonic() - start) / 10


def test_a_new_mac_and_a_smaller_mtu_are_noticed(lab):
    a, b = lab.veth_nodes()
    a.host.ip("link set eth0 address 02:00:00:00:00:77 mtu 1400")
    expect_problem(a, "port", "`ip link set eth0 mtu 1500`")
    a.host.ip("link set eth0 mtu 1500")
    wait_until(lambda: not a.problems(), "the problem to end")
    assert a.stat()["mac"] == "02:00:00:00:00:77"
    exchange(a, b, count=10)


@pytest.mark.parametrize("engines", [1, 3])
def test_every_receive_queue_is_served(lab, engines):
    host, linux = lab.host(), lab.host()
    queues = "numrxqueues 4 numtxqueues 4"
    host.ip(f"link add eth0 up {queues} type veth peer eth0 {queues} netns {linux.pid}")
    linux.run("ethtool", "-K", "eth0", "tx", "off")
    linux.ip("link set eth0 up")
    cpus = ",".join([str(min(os.sched_getaffinity(0)))] * engines)
    a, _ = lab.facing_linux(host, linux, "--lcores", cpus)
    server = a.open("udp://:7000")
    for number, client in enumerate(linux.sockets(40, socket.SOCK_DGRAM)):
        client.sendto(b"%d" % number, ("10.0.0.1", 7000))
        message = server.recv()
        server.send(f"udp://10.0.0.2:{client.getsockname()[1]}", message.data)
        assert client.recv(10) == b"%d" % number
    counts = re.findall(r"rx_queue_\d_xdp_packets: (\d+)", host.run("ethtool", "-S", "eth0").stdout)
    assert sum(count != "0" for count in counts) > 1, "the frames were spread"


def test_tags_lost_to_an_offload_are_explained(lab):
    switch, (left, right) = switched_hosts(lab, 2)
    a, b = lab.node_pair("eth0", (left, right), "--vlan", 5)
    receiver = b.open("7001")
    a.open().send("10.0.0.2:7001", b"late")
    expect_problem(b, "inet.wrong_vlan", "`ethtool -K PEER txvlan off`")
    assert "rxvlan off" in right.run(program("umsgd"), "--check", "--dev", "eth0", "--vlan",
                                     5).stdout
    for name in ("to0", "to1"):
        switch.run("ethtool", "-K", name, "txvlan", "off")
    a.open().send("10.0.0.2:7001", b"late")
    assert receiver.recv().data == b"late"
    exchange(a, b, count=10)


def test_an_interface_with_no_native_xdp_works_in_generic_mode(lab):
    left, right = lab.host(), lab.host()
    left.connect(right, name="lower")
    left.ip("link add eth0 link lower up type macvlan")
    a, b = lab.node_pair("eth0", (left, right))
    exchange(a, b, count=50)
    assert "generic mode" in a.process.stderr and "generic" not in b.process.stderr


def test_a_node_notices_the_loss_of_its_sockets_and_leaves_its_successors(lab):
    wire = f"memif:{lab.runtime}/wire"
    old = lab.node("a", wire, "10.0.0.1/24")
    shutil.rmtree(lab.runtime)
    a = lab.node("a", wire, "10.0.0.1/24")
    old.stop()
    assert (lab.runtime / "a.sock").exists() and (lab.runtime / "wire").exists()
    b = lab.node("b", wire, "10.0.0.2/24")
    exchange(a, b, count=10)
    (lab.runtime / "wire").unlink()
    expect_problem(a, "port", "wire was removed or replaced")
    (lab.runtime / "a.sock").unlink()
    a.process.expect("a.sock was removed or replaced", "stderr")


def test_a_start_on_the_default_route_warns(lab):
    a, linux = lab.node_and_linux()
    assert "default route" not in a.process.stderr
    a.stop()
    a.host.ip("route add default dev eth0")
    a.start()
    assert "warning: eth0 carries the default route" in a.process.stderr


@pytest.mark.parametrize("spare", [0, 2])
def test_memif_waits_for_descriptors(lab, spare):
    wire = lab.memif()
    a = lab.node("a", wire, "10.0.0.1/24")
    used = {int(fd) for fd in os.listdir(f"/proc/{a.process.pid}/fd")}
    free = sorted(set(range(len(used) + 3)) - used)
    limits = resource.prlimit(a.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(a.process.pid, resource.RLIMIT_NOFILE, (free[spare], limits[1]))
    b = lab.node("b", wire, "10.0.0.2/24")
    a.process.expect("out of descriptors", "stderr")
    a.process.wait_for_rest()
    resource.prlimit(a.process.pid, resource.RLIMIT_NOFILE, limits)
    a.wait_for_link()
    exchange(a, b, count=10)


def test_limits_and_expulsions_are_logged_at_a_bounded_rate(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24", "--user-endpoints", 2, "--user-memory", 400)
    with pytest.raises(OSError, match=os.strerror(errno.EDQUOT)):
        a.open(send_memory=1 << 30)
    expect_problem(a, "user_memory", "raise --user-memory")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.connect(str(lab.runtime / "a.sock"))
        client.send(b"?")
        expect_problem(a, "broken_client", f"process {os.getpid()} of user {os.getuid()}")
    a.open(), a.open()
    start = time.monotonic()
    for _ in range(20):
        with pytest.raises(OSError):
            a.open()
        time.sleep(0.02)
    expect_problem(a, "user_endpoints", "raise --user-endpoints")
    assert a.process.stderr.count("--user-endpoints") <= 1 + (time.monotonic() - start) / 10
    assert [each["count"] for each in a.stat()["problems"] if each["name"] == "user_endpoints"] \
        == [20]


def test_a_full_table_is_logged(lab):
    a, linux = lab.node_and_linux("--tcp-connections", 2)
    a.open("tcp://:7000")
    for client in linux.sockets(8):
        client.connect_ex(("10.0.0.1", 7000))
        client.setblocking(False)
    expect_problem(a, "tcp.refused", "raise --tcp-connections")


def test_a_node_announces_itself_at_each_link_up(lab):
    host, linux = lab.host(), lab.host()
    host.connect(linux)
    linux.ip("link set eth0 down")
    a = lab.node("a", "eth0", "10.0.0.1/24", host=host)
    for _ in range(2):
        # A new one, which holds no announcement from before.
        wire = linux.socket(socket.SOCK_RAW, socket.AF_PACKET, socket.htons(ETH_P_ARP))
        linux.ip("link set eth0 up")
        while (frame := wire.recv(100))[28:32] != socket.inet_aton(a.ip):
            pass
        assert frame[38:42] == socket.inet_aton(a.ip)
        linux.ip("link set eth0 down")
        wait_until(lambda: not a.stat()["link_up"], "the link to fall")


def test_sends_wait_for_a_slow_link_within_their_timeout(lab):
    host, other = lab.host(), lab.host()
    host.connect(other)
    b = lab.node("b", "eth0", "10.0.0.2/24", host=other)
    host.ip("link set eth0 down")
    schemes = ("", "tcp://", "udp://")
    locals_ = [f"{scheme}:" if scheme else "" for scheme in schemes]
    patient = [b.open(f"{local}0", timeout_ms=30000) for local in locals_]
    hasty = [b.open(f"{local}0", timeout_ms=500) for local in locals_]
    wait_until(lambda: not b.stat()["link_up"], "the link to fall")
    for scheme, endpoint in zip(2 * schemes, patient + hasty):
        endpoint.send(f"{scheme}10.0.0.1:7000", b"early")
    time.sleep(3.5)  # longer than ARP asks for
    assert [each["failed"] for each in b.stat()["endpoints"]] == [0, 0, 0, 1, 1, 1]
    host.ip("addr add 10.0.0.1/24 dev eth0")
    datagrams, listener = host.socket(socket.SOCK_DGRAM), host.socket()
    datagrams.bind(("", 7000))
    listener.bind(("", 7000))
    listener.listen()
    host.ip("link set eth0 up")
    assert datagrams.recv(10) == b"early"
    assert patient[1].flush() is None
    # The kernel has no native protocol, so its refusal shows that the message went out.
    assert patient[0].flush() == "ECONNREFUSED"


def test_nodes_with_32_bit_prefixes_talk_through_their_gateway(lab):
    router, nodes = lab.host(), []
    router.run("sysctl", "-qw", "net.ipv4.ip_forward=1")
    router.ip("addr add 10.128.0.1/32 dev lo")
    for name, ip in (("a", "10.128.0.2"), ("b", "10.128.0.3")):
        host = lab.host()
        host.connect(router, other_name=f"to-{name}", mtu=1460)
        router.ip(f"route add {ip} dev to-{name}")
        nodes.append(lab.node(name, "eth0", f"{ip}/32", "--gateway", "10.128.0.1", host=host))
    exchange(*nodes, count=20)
    lab.scheme = "tcp://:"
    receiver = nodes[1].traffic("7001", receive=20)
    nodes[0].traffic(to=nodes[1].address(7001), send=20).wait()
    receiver.wait()


def test_the_queues_of_a_driver_that_does_not_count_them_are_served(lab):
    """A macvlan keeps the number of the queue that a frame came by, here one of a tap's."""
    host = lab.host()
    host.ip("tuntap add lower mode tap multi_queue")
    host.ip("link set lower up")
    host.ip(f"link add eth0 link lower up address {MAC} numrxqueues 4 type macvlan")
    a = lab.node("a", "eth0", "10.0.0.1/24", host=host)
    host.run(sys.executable, "-c", WRITE_TO_FOUR_QUEUES)
    wait_until(lambda: a.stat()["port"]["rx_frames"] == 4, "a frame from each queue")


def test_generic_mode_declines_zero_copy(lab):
    """A NIC with jumbo frames refuses native XDP, yet grants zero-copy, and then sends nothing."""
    host, other = lab.host(), lab.host()
    host.connect(other, mtu=9000)
    trace = lab.folder / "binds"
    tracer = host.start("strace", "-fDo", trace, "-e", "trace=bind", "--seccomp-bpf",
                        program("umsgd"), "--dev", "eth0", "--ip", "10.0.0.1/24", "--",
                        "--no-huge")
    tracer.expect("generic mode", "stderr")
    binds = re.findall(r"AF_XDP, sxdp_flags=([^,]*)", trace.read_text())
    assert binds and all("XDP_COPY" in flags for flags in binds)


def test_a_queue_that_stays_busy_costs_no_memory(lab):
    a, b = lab.veth_nodes()

    def rings():
        with open(f"/proc/{a.process.pid}/maps") as maps:
            return sum("socket:" in line for line in maps)

    assert rings() > 0
    a.host.ip("link set eth0 down")
    wait_until(lambda: rings() == 0, "the node's sockets to close")
    squatter = a.host.socket(socket.SOCK_RAW, AF_XDP)
    page = mmap.mmap(-1, mmap.PAGESIZE)
    squatter.setsockopt(SOL_XDP, XDP_UMEM_REG, struct.pack(
        "QQII", ctypes.addressof(ctypes.c_char.from_buffer(page)), len(page), 2048, 0))
    for ring in XDP_RINGS:
        squatter.setsockopt(SOL_XDP, ring, 1)
    address = struct.pack("HHIII", AF_XDP, 0, int(a.host.ip("link show eth0").split(":")[0]), 0, 0)
    a.process.pause()
    a.host.ip("link set eth0 up")
    wait_until(lambda: ctypes.CDLL(None).bind(squatter.fileno(), address, len(address)) == 0,
               "the queue to be free")
    a.process.resume()
    expect_problem(a, "link", "in use by another")
    wait_until(lambda: rings() == 0, "the rings of the refused socket to go")
    squatter.close()
    a.wait_for_link()
    exchange(a, b, count=10)


@pytest.mark.parametrize("lacking, cure", [("ipc_lock", "`ulimit -l`"), ("net_raw", "CAP_NET_RAW")])
def test_root_in_a_container_is_told_what_it_lacks(lab, lacking, cure):
    host = lab.host()
    host.connect(lab.host())
    refusal = host.run("prlimit", "--memlock=65536", "setpriv",
                       f"--bounding-set=-sys_resource,-{lacking}", program("umsgd"), "--dev",
                       "eth0", "--ip", "10.0.0.1/24", "--", "--no-huge", status=1).stderr
    assert cure in refusal and "xdp" not in host.ip("link show eth0")


def test_frames_that_the_port_missed_are_a_problem(lab):
    a, linux = lab.node_and_linux()
    server, client = a.open("udp://:7000"), linux.socket(socket.SOCK_DGRAM)
    client.sendto(b"first", ("10.0.0.1", 7000))
    server.recv()
    assert a.problems() == {}
    a.process.pause()
    for _ in range(5000):
        client.sendto(b"", ("10.0.0.1", 7000))
    a.process.resume()
    expect_problem(a, "port_missed", "the port dropped arriving frames")


def test_a_port_that_takes_no_frames_is_a_problem(lab):
    a, b = lab.memif_nodes()
    sender, receiver = a.open("udp://:0"), b.open("udp://:7000")
    sender.send("udp://10.0.0.2:7000", b"first")
    receiver.recv()
    b.process.pause()
    for _ in range(5000):
        sender.send("udp://10.0.0.2:7000", b"x")
    expect_problem(a, "engine.drop_port_stuck", "took no frame")
    b.process.resume()


def test_a_port_with_no_link_is_not_blamed_for_taking_no_frames(lab):
    a, b = lab.veth_nodes()
    sender = a.open()
    sender.send("10.0.0.2:7000", b"first")
    sender.flush()
    a.host.ip("link set eth0 down")
    expect_problem(a, "link", "eth0 is down")
    sender.send("10.0.0.2:7000", b"held")
    wait_until(lambda: a.counter("engine.drop_port_stuck") > 0, "a frame to be dropped")
    time.sleep(0.3)  # three looks of the control thread
    assert list(a.problems()) == ["link"]
    a.host.ip("link set eth0 up")
    expect_link(a, 1)
    assert a.problems() == {}


def test_the_statistics_name_the_versions_and_the_driver(lab):
    version = lab.run(program("umsgd"), "--version").stdout.split()[1]
    for node, driver in ((lab.node("m", lab.memif(), "10.0.0.1/24"), "net_memif"),
                         (lab.node_and_linux()[0], "AF_XDP (native, copying)")):
        stat = node.stat()
        assert (stat["umsg"], stat["driver"]) == (version, driver)
        assert stat["dpdk"].startswith("DPDK ")
        text = node.umsg("stat").wait().stdout
        assert f"umsg {version}, {stat['dpdk']}, driver {driver}\n" in text
