# SPDX-License-Identifier: BSD-3-Clause
"""The kernel port: nodes on UDP sockets, run by users with no privilege.

    node a (10.0.0.1) -- veth, a faulty Link or a router -- node b (10.0.0.2), on any kind of port
"""

import errno
import random
import re
import socket
import time

import pytest

from exchanges import exchange_at_once, outcome
from harness import MIB, NOBODY, Link, program, wait_until
from harness.mpi import OVER_UMSG, mpirun
from networks import TWO_ENGINES, home_of, two_hosts, two_nodes
from packets import checksum, tshark, udp

# What a kernel before 6.18 lets a user have.
OLD_BUFFER = ("--socket-buffer", 208)


def add_address(host, address, interface="eth0"):
    if ":" in address:
        host.run("sysctl", "-w", f"net.ipv6.conf.{interface}.accept_dad=0",
                 f"net.ipv6.conf.{interface}.disable_ipv6=0")
    host.ip(f"addr add {address} dev {interface}")


def far_node(lab, kind, host, address):
    if kind == "kernel":
        add_address(host, address)
        return lab.kernel_node("b", host, *OLD_BUFFER)
    dev = {"af_xdp": "eth0", "tap": "tap:tap0"}.get(kind) or host.add_nic(kind)
    node = lab.node("b", dev, address, host=host)
    if kind == "tap":
        host.ip("link add br0 up type bridge")
        host.ip("link set eth0 master br0")
        host.ip("link set tap0 master br0")
    node.wait_for_link()
    node.ip = node.stat()["ip"] or f"[{node.stat()['ip6']}]"
    return node


@pytest.mark.parametrize("family", [4, 6])
@pytest.mark.parametrize("kind", ["kernel", "af_xdp", "tap", "ice"])
def test_messages_cross_a_bad_link_to_each_kind_of_port(lab, kind, family, size, seed):
    subnet = "10.0.0.%d/24" if family == 4 else "fd00::%d/64"
    near, far = lab.host(), lab.host()
    link = Link(near, far, seed=seed)
    add_address(near, subnet % 1)
    a, b = lab.kernel_node("a", near), far_node(lab, kind, far, subnet % 2)
    # The kernel would take a second to repeat a lost question for its neighbour.
    assert outcome(a.open(), b.open().address) is None
    link.set(loss=5, duplicate=2, reorder=5, corrupt=1)
    exchange_at_once(a, b, size(1000, 50_000), size(150, 1500), max=MIB, seed=seed)
    counters = link.counters()
    assert all(counters[fault] > 10 for fault in ("loss", "duplicate", "reorder", "corrupt"))
    assert a.counter("native.repairs") > 0 and b.counter("native.repairs") > 0


def test_bulk_goes_uncopied_in_trains_that_fit_a_small_buffer(lab):
    a, b = two_nodes(lab, *OLD_BUFFER)
    sender, receiver = a.open(), b.open()
    for data in [random.randbytes(4 * MIB) for _ in range(4)]:
        # The window has grown by the second time, and only the grant then holds the sender.
        b.process.pause()
        sender.send(receiver.address, data)
        b.process.resume()
        assert (receiver.recv().data == data) is True
    assert sender.flush() is None
    sent, got = a.stat(), b.stat()
    assert sent["endpoints"][0]["zero_copy_bytes"] > 12 * MIB
    assert got["counters"]["native"]["frames_received"] > 4 * got["port"]["rx_frames"]
    assert max(peer["window"] for peer in sent["peers"]) < 256 << 10
    assert got["port"]["rx_missed"] == 0 and not got["hugepages"]


def test_the_busiest_peer_gets_a_connected_socket_and_others_are_heard(lab):
    near, far = two_hosts(lab)
    for last in 3, 4:
        far.ip(f"addr add 10.0.0.{last}/24 dev eth0")
    a = lab.kernel_node("a", near)
    b, c = (lab.kernel_node(name, far, "--ip", f"10.0.0.{last}")
            for name, last in (("b", 3), ("c", 4)))
    here, peers = a.open(), [node.open() for node in (b, c)]

    def talk(peer, turns):
        for turn in range(turns):
            for source, sink in (here, peer), (peer, here):
                source.send(sink.address, b"%d" % turn)
                assert sink.recv() == (source.address, b"%d" % turn)
        return near.run("ss", "-Hun").stdout

    for node, busy, other in (b, *peers), (c, *reversed(peers)):
        wait_until(lambda node=node, busy=busy: f"{node.ip}:21837" in talk(busy, 100), "a line")
        talk(other, 3)
    assert here.flush() is None
    c.stop()
    assert outcome(here, peers[1].address) == "ECONNREFUSED"


def test_a_train_for_several_engines_is_shared_out(lab):
    near, far = two_hosts(lab)
    a, b = lab.kernel_node("a", near), lab.kernel_node("b", far, *TWO_ENGINES)
    sender, receivers = a.open(), [b.open(port) for port in range(7000, 7008)]
    for turn in range(3):
        # The node then finds them all in one step.
        a.process.pause()
        for receiver in receivers:
            sender.send(receiver.address, f"{turn} {receiver.port}".encode())
        a.process.resume()
        assert [each.recv().data for each in receivers] == [
            f"{turn} {each.port}".encode() for each in receivers]
        assert sender.flush() is None
    assert b.counter("engine.handed_over") > 0 and b.counter("native.drop_malformed") == 0


def test_a_question_in_version_1_is_not_joined_to_the_probe_before_it(lab):
    a, b = two_nodes(lab)
    sender, receiver = a.open(timeout_ms=60_000), b.open("7000")
    b.process.pause()
    sender.send(receiver.address, b"late")
    wait_until(lambda: a.counter("native.probes") > 2, "the sender to probe")
    b.process.resume()
    assert receiver.recv().data == b"late" and sender.flush() is None
    wait_until(lambda: b.counter("native.offers_ignored") + b.counter("native.drop_malformed"),
               "the question")
    assert b.counter("native.drop_malformed") == 0


def test_a_reply_leaves_from_the_address_that_was_asked(lab):
    near, far = two_hosts(lab)
    add_address(near, "fd00::1/64")
    for address in "10.0.0.3/24", "10.0.0.4/24", "fd00::2/64", "fd00::3/64":
        add_address(far, address)
    a, b = lab.kernel_node("a", near), lab.kernel_node("b", far)
    addresses = [f"{ip}:7000" for ip in ("10.0.0.2", "10.0.0.3", "10.0.0.4", "[fd00::2]",
                                         "[fd00::3]")]
    server, shared = b.open("7000"), a.open()
    for client, address in zip([a.open() for _ in addresses] + [shared] * 10, addresses * 3):
        client.send(address, b"question")
        assert outcome(server, server.recv().sender, b"answer") is None
        assert client.recv() == (address, b"answer")
    for number in range(300):
        shared.send(addresses[number % 5], b"%d" % number)
    assert sorted(int(server.recv().data) for _ in range(300)) == list(range(300))
    assert shared.flush() is None and b.counter("native.resets") == 0


def test_a_host_reaches_itself_at_each_address_and_can_lose_one(lab):
    near, far = two_hosts(lab)
    for address in "10.0.0.3/24", "fd00::2/64", "fd00::3/64":
        add_address(far, address)
    a, b = lab.kernel_node("a", near), lab.kernel_node("b", far)
    server, local, client = b.open("7000"), b.open(), a.open()
    for ip in "127.0.0.1", "10.0.0.2", "10.0.0.3", "[::1]", "[fd00::2]", "[fd00::3]":
        data = random.randbytes(200_000)
        assert outcome(local, f"{ip}:7000", data) is None, ip
        assert outcome(server, *server.recv()) is None, ip
        assert (local.recv().data == data) is True
    # More loopback addresses than there are doors.
    stranger = far.socket(socket.SOCK_DGRAM)
    for last in range(2, 70):
        stranger.sendto(b"", (f"127.0.0.{last}", 21837))
    assert outcome(client, "10.0.0.3:7000") is None
    assert server.recv().sender == client.address
    far.ip("addr del 10.0.0.3/24 dev eth0")
    assert outcome(server, client.address) == "EHOSTUNREACH"
    assert outcome(server, client.address, b"again") is None
    assert client.recv() == ("10.0.0.2:7000", b"again")


def test_a_peer_on_af_xdp_names_the_cure_for_unfinished_checksums(lab):
    near, far = lab.host(), lab.host()
    near.connect(far)
    near.run("ethtool", "-K", "eth0", "tx", "on")
    near.ip("addr add 10.0.0.1/24 dev eth0")
    a, b = lab.kernel_node("a", near), far_node(lab, "af_xdp", far, "10.0.0.2/24")
    sender, receiver = a.open(), b.open()
    sender.send(receiver.address, b"late")
    b.process.expect("ethtool -K DEV tx off", "stderr")
    near.run("ethtool", "-K", "eth0", "tx", "off")
    assert receiver.recv().data == b"late" and b.counter("native.drop_checksum") == 0


def test_two_nodes_on_a_host_each_keep_to_their_address(lab):
    near, far = two_hosts(lab)
    for last in 3, 4:
        far.ip(f"addr add 10.0.0.{last}/24 dev eth0")
    a = lab.kernel_node("a", near)
    b, c = (lab.kernel_node(name, far, "--ip", ip)
            for name, ip in (("b", "10.0.0.3"), ("c", "10.0.0.4/24")))
    ends = [node.open("7000") for node in (a, b, c)]
    for source, sink in (1, 0), (0, 2), (2, 1):
        assert outcome(ends[source], ends[sink].address) is None
        assert ends[sink].recv().sender == f"10.0.0.{(1, 3, 4)[source]}:7000"
    assert outcome(ends[0], "10.0.0.2:7000") == "ECONNREFUSED"


def test_the_node_follows_the_hosts_address(lab):
    near, far = two_hosts(lab)
    near.ip("addr flush dev eth0")
    a, b = lab.kernel_node("a", near), lab.kernel_node("b", far)
    assert a.ip == "127.0.0.1" and outcome(a.open(), a.open().address) is None
    wait_until(lambda: "no address but loopback" in a.problem_text(), "the node to miss an address")
    server, early = b.open(), a.open()
    for ip in "10.0.0.8", "10.0.0.9":
        near.ip("addr flush dev eth0")
        near.ip(f"addr add {ip}/24 dev eth0")
        wait_until(lambda ip=ip: a.stat()["ip"] == ip, "the new address")
        client = a.open()
        assert outcome(client, server.address) is None
        assert server.recv().sender == client.address == f"{ip}:{client.port}"
        assert str(early.local()) == f"{ip}:{early.port}"


@pytest.mark.parametrize("ip, network, whole", [("10.%d.%d.%d", 24, "10.0.0.0/16"),
                                                ("fd00:%d:%d::%d", 64, "fd00::/32")],
                         ids=["ipv4", "ipv6"])
def test_errors_and_the_path_mtu_come_from_the_kernel(lab, ip, network, whole):
    near, router, far = lab.host(), lab.host(), lab.host()
    near.connect(router, other_name="near", mtu=9000)
    far.connect(router, other_name="far", mtu=1300)
    router.run("sysctl", "-w", "net.ipv4.ip_forward=1", "net.ipv6.conf.all.forwarding=1")
    for subnet, (host, name) in enumerate([(near, "near"), (far, "far")]):
        add_address(router, f"{ip % (0, subnet, 254)}/{network}", name)
        add_address(host, f"{ip % (0, subnet, 1)}/{network}")
        host.ip(f"route add {whole} via {ip % (0, subnet, 254)}")
    # One node is told by the router, and the other by its own kernel.
    a, b = lab.kernel_node("a", near), lab.kernel_node("b", far, "--mtu", 9000)
    assert a.stat()["mtu"] == 9000
    for source, sink in (a, b), (b, a):
        sender, receiver, data = source.open(), sink.open(), random.randbytes(300_000)
        sender.send(receiver.address, data)
        assert (receiver.recv().data == data) is True
        wait_until(lambda node=source: node.counter("inet.path_mtus_lowered") == 1, "the MTU")
        assert source.counter("inet.icmp_errors_received") > 0
    sender = a.open()
    for to, error in [((0, 0, 254), "ECONNREFUSED"), ((0, 1, 1), "ECONNREFUSED"),
                      ((0, 2, 1), "EHOSTUNREACH"), ((1, 0, 1), "EHOSTUNREACH")]:
        assert outcome(sender, (f"[{ip}]:7000" if ":" in ip else f"{ip}:7000") % to) == error, to
    assert outcome(sender, b.open().address) is None


@pytest.mark.parametrize("args", [(), ("--ip", "10.0.0.1", *TWO_ENGINES)], ids=["all", "one"])
def test_neighbours_that_do_not_answer_hold_up_nobody_else(lab, args):
    near, far = two_hosts(lab)
    add_address(near, "fd00::1/64")
    add_address(far, "fd00::2/64")
    # The kernel keeps their datagrams, at the socket's expense, for as long as it asks for them.
    near.run("sysctl", "-w", "net.ipv4.neigh.eth0.retrans_time_ms=100000")
    a, b = lab.kernel_node("a", near, *OLD_BUFFER, *args), lab.kernel_node("b", far)
    unlucky, client, server = a.open(7000, timeout_ms=300_000), a.open(7002), b.open(7000)
    for last in range(100, 160):
        unlucky.send(f"10.0.0.{last}:7000", bytes(16_000))
    for ip in ["10.0.0.2"] if args else ["10.0.0.2", "[fd00::2]"]:
        data = random.randbytes(200_000)
        assert outcome(client, f"{ip}:7000", data) is None
        assert outcome(server, *server.recv()) is None
        assert (client.recv().data == data) is True
    assert outcome(client, "10.0.0.2:7001") == "ECONNREFUSED"
    b.stop()
    assert outcome(client, "10.0.0.2:7000") == "ECONNREFUSED"


def test_a_flood_of_errors_leaves_none_in_the_socket(lab):
    a, b = two_nodes(lab)
    router = b.host.socket(socket.SOCK_RAW, proto=socket.IPPROTO_ICMP)
    kind, rest = bytes([3, 3]), bytes(4) + udp(f"{a.ip}:21837", f"{b.ip}:21837", b"")
    port_unreachable = kind + checksum(kind + rest) + rest

    def unread():
        return int(a.host.run("ss", "-Huan", "sport = :21837").stdout.split()[1])

    assert outcome(b.open(), a.open().address) is None
    a.process.pause()
    for _ in range(200):
        router.sendto(port_unreachable, (a.ip, 0))
    wait_until(unread, "the errors")
    a.process.resume()
    wait_until(lambda: unread() == 0, "the node to read them")


def test_a_first_message_is_not_sent_again_from_another_address(lab):
    near, far = two_hosts(lab)
    near.run("sysctl", "-w", "net.ipv4.conf.eth0.promote_secondaries=1")
    near.ip("addr add 10.0.0.3/24 dev eth0")
    a, b = lab.kernel_node("a", near), lab.kernel_node("b", far)
    sender, receiver = a.open(timeout_ms=60_000), b.open()
    # An older node takes a first message with no challenge, so its sender hears nothing before.
    time.sleep(2.1)
    far.ip("neigh replace 10.0.0.1 lladdr 02:00:00:00:00:99 dev eth0 nud permanent")
    sender.send(receiver.address, b"once")
    assert receiver.recv().data == b"once"
    near.ip("addr del 10.0.0.1/24 dev eth0")
    assert sender.flush() in ("EHOSTUNREACH", "ECONNRESET")
    wait_until(lambda: a.stat()["ip"] == "10.0.0.3", "the new address")
    assert outcome(sender, receiver.address, b"next") is None
    assert receiver.recv().data == b"next"


def test_a_capture_shows_the_class_and_the_marks_both_ways(lab):
    hosts = lab.host(), lab.host()
    Link(*hosts, mark=100)
    for number, host in enumerate(hosts, 1):
        host.ip(f"addr add 10.0.0.{number}/24 dev eth0")
    a, b = (lab.kernel_node(name, host, "--dscp", 46) for name, host in zip("ab", hosts))
    sender, receiver, path = b.open(), a.open(), lab.folder / "b.pcap"
    capture = b.umsg("capture", path)
    capture.expect("capturing", "stderr")
    assert outcome(receiver, sender.address) is None
    assert outcome(sender, receiver.address, b"\xa5" * 100_000) is None
    b.stat()
    capture.stop()
    frames = tshark(lab, path, "udp", "ip.src", "ip.dsfield", "udp.checksum.status", "udp.payload")
    assert ("10.0.0.1", "0xbb") in {(source, tos) for source, tos, *_ in frames}
    assert {status for _, _, status, _ in frames} == {"1"}
    assert sum(payload.count("a5" * 100) for *_, payload in frames) > 900


def test_only_the_native_transport_opens_and_an_idle_node_sleeps(lab):
    a, b = two_nodes(lab)
    for scheme in "tcp", "stream", "udp":
        with pytest.raises(OSError) as raised:
            a.open(f"{scheme}://:7000")
        assert raised.value.errno == errno.EPROTONOSUPPORT
    assert "--dev kernel" in a.umsg("echo", "tcp://:7000").wait(1).stderr
    stranger = b.host.socket(socket.SOCK_DGRAM)
    for junk in b"", b"\2", random.randbytes(65507), b"\2" * 3000:
        stranger.sendto(junk, (a.ip, 21837))
    assert outcome(b.open(), a.open().address) is None
    wait_until(lambda: sleeps(a), "the node to rest")


def sleeps(node):
    """Polling would take a step every 2 ms."""
    steps = node.stat()["engines"][0]["steps"]
    time.sleep(0.2)
    return node.stat()["engines"][0]["steps"] - steps < 30


def test_bad_input_gets_one_line_with_its_cure(lab):
    host, _ = two_hosts(lab)
    home = home_of(lab, NOBODY)

    def refused(*args, status=1):
        argv = program("umsgd"), "--dev", "Kernel", *args
        lines = host.run(*argv, status=status, **home).stderr.splitlines()
        assert len(lines) == 1, lines
        checked = host.run(*argv, "--check", status=status, **home)
        assert lines[0].split(": ", 2)[-1] in checked.stdout + checked.stderr
        return lines[0]

    def check(*args):
        return host.run(program("umsgd"), "--check", "--dev", "kernel", *args, **home).stdout

    assert "problems: 0" in check() and "hugepages" not in check()
    assert "only 182 KiB under way" in check(*OLD_BUFFER)
    assert re.search("no address 10.0.0.7 .* `ip address` lists", refused("--ip", "10.0.0.7"))
    assert "with dev kernel none" in refused("--ip", "127.0.0.1", status=2)
    assert "leave gateway out" in refused("--gateway", "10.0.0.254", status=2)
    host.run("sysctl", "-w", "net.ipv4.ip_local_port_range=40000 50000",
             "net.ipv4.ip_unprivileged_port_start=30000")
    assert re.search("no privilege to bind .* `sysctl ", refused())
    host.run("sysctl", "-w", "net.ipv4.ip_unprivileged_port_start=1024")
    lab.kernel_node("a", host, *TWO_ENGINES, **home_of(lab, NOBODY))
    assert re.search("UDP port 21837 is in use: stop .* --ip", refused(*TWO_ENGINES))
    other_user = host.socket(socket.SOCK_DGRAM)
    for option in socket.SO_REUSEADDR, socket.SO_REUSEPORT:
        other_user.setsockopt(socket.SOL_SOCKET, option, 1)
    with pytest.raises(OSError, match="in use"):
        other_user.bind(("10.0.0.1", 21837))


def test_a_check_knows_the_node_that_runs(lab):
    host, _ = two_hosts(lab)

    def check(name, status):
        return host.run(program("umsgd"), "--check", "--dev", "kernel", "--name", name,
                        status=status).stdout

    lab.kernel_node("a", host)
    lab.node("b", lab.memif(), "10.0.0.9/24", host=host)
    assert re.search("warning: the node 'a' is running .* --takeover", check("a", 0))
    for name in "b", "c":
        assert "problem: UDP port 21837 is in use" in check(name, 1)


def test_a_peer_of_the_first_release_is_named(lab, release):
    near, far = lab.host(), lab.host()
    near.connect(far)
    near.ip("addr add 10.0.0.1/24 dev eth0")
    a = lab.kernel_node("a", near)
    b = lab.node("b", "eth0", "10.0.0.2/24", host=far, build=release.build)
    b.wait_for_link()
    b.umsg("echo", 7000).expect("listening", "stderr")
    assert "release 0.1.0" in a.umsg("ping", "10.0.0.2:7000").wait(1).stderr
    a.process.expect("only version 1 .* upgrade", "stderr")


def test_mpirun_starts_ranks_on_two_hosts_with_one_interface(lab):
    a, b = two_nodes(lab)
    shell = lab.folder / "remote-shell"
    shell.write_text(f'#!/bin/sh\nshift\nexec {" ".join(b.host.prefix)} '
                     'unshare --uts sh -c "hostname beta; $*"\n')
    shell.chmod(0o755)
    options = [*OVER_UMSG[:OVER_UMSG.index("oob_tcp_if_include") - 1],
               "--mca", "plm_rsh_agent", shell, "--leave-session-attached"]
    ranks = [(["--host", node.ip], ["env", f"UMSG_NODE={node.name}"]) for node in (a, b)]
    job = mpirun(lab, ranks, "sh", "-c", f"ip -4 -o addr show eth0; exec {program('mpi_check')} "
                 "features", options=options, host=a.host).wait()
    assert job.stdout.count("passed") == 2
    assert sorted(re.findall(r"inet (\S+)/", job.stdout)) == [a.ip, b.ip]
    assert min(node.counter("native.bytes_delivered") for node in (a, b)) > 4 * MIB
