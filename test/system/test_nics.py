# SPDX-License-Identifier: BSD-3-Clause
"""Nodes on the models of real NICs in test/nic, which end a daemon that breaks their contract.

    a -- Nic -- veth -- Nic -- b        or, in place of b and its Nic, Linux
"""

import contextlib
import json
import os
import re
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from exchanges import exchange
from harness import CPUS, PROFILES, Nic, wait_until
from harness.endpoint import stat as stat_of
from linux_peer import answers_ping
from networks import FOUR_ENGINES
from test_problems import expect_problem

MESSAGES = dict(max=20000, uniform=True)
KERNEL_IP = "10.0.0.9"


def nodes(lab, profile, *args, mtu=1500):
    lab.profile = profile
    return lab.veth_nodes(*args, mtu=mtu)


def node_and_linux(lab, profile, *args, mtu=1500):
    lab.profile = profile
    return lab.node_and_linux(*args, mtu=mtu)


def wired_nic(lab, profile, mtu=1500, **options):
    """Returns a Nic, and the Host at the other end of its wire."""
    host, other = lab.host(), lab.host()
    host.connect(other, mtu=mtu)
    return host.add_nic(profile, **options), other


def refusal(lab, nic, *args):
    """What umsgd says when it does not start."""
    with pytest.raises(AssertionError, match="ended without"):
        lab.node("refused", nic, "10.0.0.1/24", *args)
    daemon = lab.processes[-1]
    assert daemon.status == 1
    return daemon.stderr


@pytest.mark.parametrize("profile", PROFILES)
def test_every_transport_works(lab, profile):
    a, b = nodes(lab, profile)
    for lab.scheme in ("", "tcp://:"):
        exchange(a, b, 150, **MESSAGES)
    for node in (a, b):
        state = node.host.nic.state()
        assert state["sent"] > 2000
        # These two sum no IP header, so they finish only the segments that they cut.
        assert (state["offloaded"] > state["sent"] * 0.9) == (profile not in ("gve", "virtio"))
        assert (state["segmented"] > 0) == (profile not in ("ice", "iavf", "gve"))
        assert (state["coalesced"] > 0) == (profile == "virtio")
        assert node.stat()["port"]["tx_refused"] == 0
        assert not [reason for reason in node.stat()["drops"] if "checksum" in reason]

    # Linux takes b's place, and judges the checksums and the fragments.
    lab.scheme = "udp://:"
    b.stop()
    b.host.ip("addr add 10.0.0.3/24 dev eth0")
    kernel, endpoint = b.host.socket(socket.SOCK_DGRAM), a.open(7000)
    for size in (0, 1, 1472, 1473, 30000):
        payload = os.urandom(size)
        kernel.sendto(payload, (a.ip, 7000))
        endpoint.send(*endpoint.recv())
        assert kernel.recv(65536) == payload


@pytest.mark.parametrize("profile", ["i40e", "iavf", "ice", "gve"])
def test_interrupts_are_used_only_where_they_delay_no_frame(lab, profile):
    a, linux = node_and_linux(lab, profile)
    # The second frame of each pair comes while the engine is polling.
    for _ in range(5):
        linux.run("ping", "-c2", "-A", "-W30", a.ip)
    state = a.host.nic.state()
    assert state["late"] == 0
    assert a.stat()["port"]["rx_interrupts"] == (state["interrupts"] > 0) == (profile == "ice")


def test_ena_is_told_of_df(lab):
    a, b = nodes(lab, "ena")
    exchange(a, b, 30, **MESSAGES)
    state = a.host.nic.state()
    assert state["offloaded"] > 0 and state["without_df"] == 0


@pytest.mark.parametrize("profile, network, mtu", [("ena", 9001, 9001), ("gve", 8896, 2000)])
def test_the_mtu_reaches_a_device_that_configure_does_not_tell(lab, profile, network, mtu):
    a, b = nodes(lab, profile, "--mtu", mtu, mtu=network)
    assert a.host.nic.state()["mtu"] == mtu
    exchange(a, b, 30, **MESSAGES)


def test_the_watchdog_of_ena_runs(lab):
    a, _ = node_and_linux(lab, "ena")
    wait_until(lambda: a.host.nic.state()["watchdog_runs"] >= 2, "the watchdog", timeout=20)


@pytest.mark.parametrize("args", [(), ("--mtu", 1460)], ids=["default", "given"])
def test_gve_runs_at_the_networks_mtu(lab, args):
    a, b = nodes(lab, "gve", *args, mtu=1460)
    assert a.stat()["mtu"] == 1460
    exchange(a, b, 30, **MESSAGES)


@pytest.mark.parametrize("profile, network, most", [("gve", 1460, 1460), ("netvsc", 9000, 1500),
                                                    ("mlx5", 4000, 4000)])
def test_an_mtu_that_the_nic_would_not_carry_is_refused(lab, profile, network, most):
    nic, _ = wired_nic(lab, profile, mtu=network)
    assert f"give {most} or less" in refusal(lab, nic, "--mtu", most + 1)


@pytest.mark.parametrize("dev", [Nic.address, Nic.synthetic], ids=["function", "synthetic"])
def test_on_azure_either_name_leads_to_the_synthetic_port(lab, dev):
    nic, linux = wired_nic(lab, "netvsc")
    a = lab.node("a", dev, "10.0.0.1/24", "--", "-d", lab.nic_model, "-a", nic.address,
                 host=nic.host, env=nic.env)
    linux.ip("addr add 10.0.0.2/24 dev eth0")
    wait_until(lambda: answers_ping(linux, a.ip), "an answer")
    a.stop()


@pytest.mark.parametrize("args, mtu", [((), 9000), (("--mtu", 1500), 1500)],
                         ids=["default", "lower"])
def test_the_kernel_keeps_its_mtu_on_mlx5(lab, args, mtu):
    a, b = nodes(lab, "mlx5", *args, mtu=9000)
    assert json.loads(a.host.ip(f"-json link show {a.host.nic.interface}"))[0]["mtu"] == 9000
    assert a.stat()["mtu"] == mtu
    exchange(a, b, 30, **MESSAGES)


def test_the_kernel_keeps_its_traffic_on_mlx5(lab):
    a, linux = node_and_linux(lab, "mlx5")
    a.host.ip(f"addr add {KERNEL_IP}/24 dev {a.host.nic.interface}")
    listener, client = a.host.socket(), linux.socket()
    listener.bind((KERNEL_IP, 22))
    listener.listen()
    client.settimeout(10)
    client.connect((KERNEL_IP, 22))
    with listener.accept()[0] as session:
        client.send(b"still there?")
        assert session.recv(100) == b"still there?"
    # Both answer ARP, and the node hears the answers to its own.
    for ip in (a.ip, KERNEL_IP):
        linux.ip("neigh flush all")
        wait_until(lambda: answers_ping(linux, ip), f"an answer from {ip}")
    linux.ip("addr add 10.0.0.3/24 dev eth0")
    kernel = linux.socket(socket.SOCK_DGRAM)
    kernel.bind(("10.0.0.3", 5000))
    a.open("udp://:0").send("udp://10.0.0.3:5000", b"found")
    assert kernel.recv(100) == b"found"


def test_the_kernels_own_address_is_refused_on_mlx5(lab):
    nic, _ = wired_nic(lab, "mlx5")
    nic.host.ip(f"addr add 10.0.0.1/24 dev {nic.interface}")
    assert f"the kernel has 10.0.0.1 on {nic.interface}" in refusal(lab, nic)


def send_in_place(node, sender, receiver):
    """Returns once the NIC has read from the sender's memory."""
    before = node.host.nic.state()["external"]

    def sent():
        sender.send(receiver.address, bytes(100000))
        assert receiver.recv().data == bytes(100000)
        return node.host.nic.state()["external"] > before

    wait_until(sent, "a frame from pinned memory")


def test_mlx5_unmaps_memory_while_no_burst_runs(lab):
    a, b = nodes(lab, "mlx5", "--mtu", 9000, mtu=9000)
    sender, other, receiver = a.open(), a.open(), b.open()
    send_in_place(a, sender, receiver)
    sender.close()

    def unmapped():
        # The NIC lets go of old frames only as it sends new ones.
        other.send(receiver.address, b"next")
        assert receiver.recv().data == b"next"
        a.stat()
        return a.host.nic.state()["unmaps"] == 1

    wait_until(unmapped, "the pin to go")


@pytest.mark.parametrize("profile, mtu, args, chains", [
    ("ice", 1500, (), False), ("ice", 9000, ("--pinned-memory", 0), False),
    ("gve", 8896, (), False), ("ice", 9000, (), True)],
    ids=["short-frames", "no-pinning", "driver-copies", "long-frames"])
def test_chained_mbufs_are_asked_for_only_where_they_pay(lab, profile, mtu, args, chains):
    a, b = nodes(lab, profile, "--mtu", mtu, *args, mtu=mtu)
    state = a.host.nic.state()
    assert state["chains"] == chains
    if profile == "ice":
        assert state["vector"] != chains
    if chains:
        send_in_place(a, a.open(), b.open())


@pytest.mark.parametrize("profile", ["iavf", "bnxt", "mlx5"])
def test_a_vlan_passes_the_nics_filter(lab, profile):
    a, b = nodes(lab, profile, "--vlan", 100)
    sender, receiver = a.open(), b.open()
    sender.send(receiver.address, b"tagged")
    assert sender.flush() is None and receiver.recv().data == b"tagged"


def loses_nothing(a, b, mishap):
    """Messages go both ways before, during and after a mishap, which is a generator."""
    ends = a.open(timeout_ms=60000), b.open(timeout_ms=60000)
    messages = []

    def send_some():
        for _ in range(40):
            messages.append(os.urandom(len(messages) * 997 % 60000))
            for source, sink in (ends, ends[::-1]):
                source.send(sink.address, messages[-1])

    send_some()
    for _ in mishap:
        send_some()
    send_some()
    for end in ends:
        assert [end.recv(30).data == message for message in messages] == [True] * len(messages)
        assert end.flush() is None


def test_a_link_that_takes_seconds_and_goes_down_loses_nothing(lab):
    nic, other = wired_nic(lab, "i40e", slow_link=True)
    a = lab.node("a", nic, "10.0.0.1/24")
    b = lab.node("b", other.add_nic("ena"), "10.0.0.2/24")
    a.wait_for_link()

    def flap():
        yield wait_until(lambda: nic.state()["received"] > 100, "the first messages")
        nic.link_down()
        yield wait_until(lambda: not a.stat()["link_up"], "the link to go down")
        yield nic.link_up()
        assert not nic.state()["link"]

    loses_nothing(a, b, flap())
    assert nic.state()["resets"] == 0


def interrupts_watched(node):
    """How many descriptors are in the epoll set that the engine's own set holds."""
    folder = Path(f"/proc/{node.process.pid}/fdinfo")
    sets = {}
    for file in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            sets[file.name] = re.findall(r"^tfd: *(\d+)", file.read_text(), re.MULTILINE)
    return sum(len(sets.get(member, ())) for members in sets.values() for member in members)


# What brings each back: a reset of the port, or a new probe.
@pytest.mark.parametrize("profile, mishap, words, resets, probes", [
    ("iavf", "reset", "was reset", 1, 1), ("iavf", "reassign", "was reset", 1, 1),
    ("iavf", "wreck", "was reset", 0, 2), ("ena", "reset", "was reset", 1, 1),
    ("bnxt", "reset", "had an error", 1, 1),
    ("bnxt", "wreck", "had an error that its driver could not mend", 0, 2),
    ("mlx5", "reset", "was removed", 0, 2), ("ice", "reset", "stopped sending", 1, 1)],
    ids=["iavf", "iavf-mac", "iavf-wreck", "ena", "bnxt", "bnxt-wreck", "mlx5", "ice-silent"])
def test_a_reset_loses_nothing_and_is_logged(lab, profile, mishap, words, resets, probes):
    a, b = nodes(lab, profile, "--vlan", 100, "--mtu", 9000, mtu=9000)
    nic = a.host.nic
    send_in_place(a, a.open(), b.open())

    def reset():
        yield getattr(nic, mishap)()

    loses_nothing(a, b, reset())
    expect_problem(a, "port_restart", f"{nic.address} {words}, and is back in service")
    state = nic.state()
    assert (state["resets"], state["probes"], state["mtu"]) == (resets, probes, 9000)
    assert (a.stat()["mac"].lower() == nic.wire()["address"]) == (mishap != "reassign")
    if a.stat()["port"]["rx_interrupts"]:
        assert interrupts_watched(a) == 1
    a.stop()


@pytest.mark.parametrize("profile", ["ixgbe", "mlx5"])
def test_a_nic_that_is_removed_is_let_go_and_taken_again(lab, profile):
    a, b = nodes(lab, profile, "--mtu", 9000, mtu=9000)
    nic, local = a.host.nic, a.open()
    send_in_place(a, local, b.open())

    def replace():
        yield nic.remove()
        wait_until(lambda: not nic.state()["open"], "the node to let go", timeout=20)
        expect_problem(a, "link", f"{nic.address} was removed")
        assert not a.stat()["link_up"]
        local.send(local.address, b"the node still works")
        assert local.recv().data == b"the node still works"
        yield nic.plug()

    loses_nothing(a, b, replace())
    send_in_place(a, local, b.open())
    nic.remove()
    a.stop()


def test_a_nic_that_dies_again_before_it_has_sent_is_found(lab):
    a, linux = node_and_linux(lab, "ice")
    nic = a.host.nic
    # Long enough for the node to see that this driver counts what it sends.
    linux.run("ping", "-c3", "-i0.3", "-W30", a.ip)
    nic.link_down()
    nic.remove()
    nic.plug()
    a.process.expect("is back in service", "stderr")
    nic.reset()
    nic.link_up()
    a.open(timeout_ms=60000).send("10.0.0.2:7000", b"anyone?")
    wait_until(lambda: nic.state()["resets"] == 1, "a reset", timeout=20)


def hand_overs(*pair):
    """Frames that the nodes have handed from engine to engine, and that they have received."""
    stats = [node.stat() for node in pair]
    return (sum(stat["counters"]["engine"]["handed_over"] for stat in stats),
            sum(stat["port"]["rx_frames"] for stat in stats))


def share_on_the_right_engine(a, b):
    """Of the frames that both get while eight endpoints of each node talk to all the other's."""
    callers, called = [a.open() for _ in range(8)], [b.open() for _ in range(8)]
    before = hand_overs(a, b)
    for callee in called:
        for caller in callers:
            caller.send(callee.address, bytes(10000))
        for _ in callers:
            callee.send(*callee.recv())
    for caller in callers:
        assert {caller.recv().sender for _ in called} == {callee.address for callee in called}
    handed, received = (after - before for before, after in zip(before, hand_overs(a, b)))
    for endpoint in callers + called:
        endpoint.close()
    return 1 - handed / received


@pytest.mark.parametrize("profile, args", [("i40e", ()), ("ice", ()), ("iavf", ("--vlan", 5)),
                                           ("ixgbe", ("--vlan", 5))],
                         ids=["i40e", "ice", "iavf-vlan", "ixgbe-vlan"])
def test_rules_steer_native_frames_to_the_engine_of_their_port(lab, profile, args):
    a, b = nodes(lab, profile, *FOUR_ENGINES, *args)
    assert share_on_the_right_engine(a, b) >= 0.95
    wait_until(lambda: b.host.nic.state()["rules"] == 0, "the rules to go with their endpoints")


def test_rules_are_made_again_after_a_reset(lab):
    a, b = nodes(lab, "iavf", *FOUR_ENGINES)
    sender, receiver = a.open(), b.open()
    b.host.nic.reset()
    b.process.expect("is back", "stderr")
    sender.send(receiver.address, bytes(100000))
    assert receiver.recv().data == bytes(100000)
    state = b.host.nic.state()
    assert state["rules"] == 1 and state["steered"] > 60


@pytest.mark.parametrize("profile", ["mlx5", "ena"])
def test_where_no_rule_can_steer_rss_spreads_frames_and_they_are_handed_over(lab, profile):
    a, b = nodes(lab, profile, *FOUR_ENGINES)
    share_on_the_right_engine(a, b)
    assert b.counter("engine.handed_over") > 0
    assert sum(engine["rx_frames"] > 20 for engine in b.stat()["engines"]) > 1


@pytest.mark.parametrize("profile", ["mlx5", "bnxt", "ena", "netvsc", "virtio"])
def test_where_no_rules_steer_a_busy_pair_finds_a_source_port_that_does(lab, profile):
    a, b = nodes(lab, profile, *FOUR_ENGINES)

    def goes_straight(caller, callee):
        before = hand_overs(a, b)[0]
        for _ in range(20):
            caller.send(callee.address, b"x")
            callee.send(*callee.recv())
            caller.recv()
        return hand_overs(a, b)[0] == before

    def moves(kind):
        return sum(node.counter(f"native.paths_{kind}") for node in (a, b))

    def finds_a_port(caller, callee):
        """A pair may give up: after 128 ports, or when a pause has made it leave its own."""
        changed, steered = moves("changed"), moves("steered")
        found = any(goes_straight(caller, callee) for _ in range(40))
        assert found or moves("changed") > changed or moves("steered") >= steered + 128
        return found

    for i in range(3):
        assert any(finds_a_port(a.open(first + i), b.open(first + 1 + 2 * i))
                   for first in range(7000, 7080, 8))
    assert a.counter("native.paths_steered") > 0


def start_testpmd(lab, nic, *args, eal=()):
    return nic.host.start("stdbuf", "-oL", "dpdk-testpmd", "-d", lab.nic_model, "--no-huge", "-m",
                          512, "--no-shconf", "--lcores", f"(0,1)@{CPUS[0]}", *eal, "--",
                          "--total-num-mbufs=8192", *args, stdin=subprocess.PIPE,
                          env=nic.env | {"LD_LIBRARY_PATH": lab.driver.parent})


def test_a_nic_under_testpmd_is_watched_and_reset(lab):
    nic, linux = wired_nic(lab, "ena")
    linux.ip("addr add 10.0.0.2/24 dev eth0")
    # The node is probed while EAL starts, when no thread can yet become an lcore.
    testpmd = start_testpmd(lab, nic, "-i", eal=(
        "-d", lab.driver, "--vdev", f"net_umsg0,name=a,dev={nic.address},ip=10.0.0.1/24"))
    testpmd.expect("^Done")
    wait_until(lambda: nic.state()["watchdog_runs"] > 0, "the watchdog")
    nic.reset()
    testpmd.expect("is back in service", "stderr")
    wait_until(lambda: answers_ping(linux, "10.0.0.1"), "an answer")
    testpmd.tell("quit")
    testpmd.wait()


def test_a_frame_that_the_driver_refuses_holds_up_no_other(lab):
    nic, linux = wired_nic(lab, "ice")
    linux.ip("addr add 10.0.0.2/24 dev eth0")
    (lab.folder / "runt.pcap").write_bytes(
        struct.pack("=IHHiIII4I", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1, 0, 0, 16, 16) + bytes(16))
    testpmd = start_testpmd(lab, nic, "--no-flush-rx", eal=(
        "-d", lab.driver, "--vdev", f"net_umsg0,name=a,dev={nic.address},ip=10.0.0.1/24",
        "--vdev", f"net_pcap0,rx_pcap={lab.folder}/runt.pcap"))
    testpmd.expect("Press enter")
    wait_until(lambda: stat_of("a")["port"]["tx_refused"] == 1, "the refusal")
    wait_until(lambda: "port_refused" in [each["name"] for each in stat_of("a")["problems"]],
               "the problem", timeout=10)
    testpmd.expect("driver refused frames", "stderr")
    wait_until(lambda: answers_ping(linux, "10.0.0.1"), "an answer")


def test_the_model_hashes_as_the_specification_of_rss_does(lab):
    nic, linux = wired_nic(lab, "ena")
    testpmd = start_testpmd(lab, nic, "-i", "--rxq=4", "--txq=4", "--rss-udp", "--rx-offloads",
                            f"{1 << 19:#x}", "--forward-mode=rxonly")
    key = "6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c6a42b73bbeac01fa"
    for line in (f"port config 0 rss-hash-key ipv4-udp {key}", "port config 0 rss reta (120,3)",
                 "set verbose 1", "start"):
        testpmd.tell(line)
    testpmd.expect("packet forwarding packets")
    linux.ip("addr add 66.9.149.187/32 dev eth0")
    linux.ip("route add default dev eth0")
    linux.ip(f"neigh add 161.142.100.80 lladdr {nic.wire()['address']} dev eth0")
    sender = linux.socket(socket.SOCK_DGRAM)
    sender.bind(("66.9.149.187", 2794))
    sender.sendto(b"", ("161.142.100.80", 1766))
    # The first of Microsoft's examples, whose hash selects entry 120 of 128.
    testpmd.expect("RSS hash=0x51ccc178 - RSS queue=0x3")


def test_the_model_ends_a_program_that_breaks_the_contract(lab):
    nic, _ = wired_nic(lab, "ice")
    testpmd = start_testpmd(lab, nic, "--forward-mode=txonly", "--txpkts=64,64")
    assert "a chained mbuf without MULTI_SEGS" in testpmd.wait(os.EX_SOFTWARE).stderr
