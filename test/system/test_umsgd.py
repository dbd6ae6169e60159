# SPDX-License-Identifier: BSD-3-Clause
"""umsgd: starting, failing to start, resting and stopping, and its memif and AF_XDP ports."""

import os
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

from exchanges import exchange
from harness import program, wait_until

ADDRESS = ("--ip", "10.0.0.1/24")


def failure(lab, *args, status=1, **options):
    """The one line with which umsgd refuses to start."""
    process = lab.run(program("umsgd"), *args, "--", "--no-huge", status=status, **options)
    assert process.stdout == ""
    line, = process.stderr.splitlines()
    return line


def test_memif_refuses_a_third_end_carries_messages_and_stops_cleanly(lab):
    a, b = lab.memif_nodes()
    assert "already has two ends" in failure(lab, "--dev", a.stat()["device"], *ADDRESS)
    exchange(a, b)
    a.stop()
    b.stop()
    assert not list(lab.runtime.iterdir()) and not list(lab.folder.glob("memif*"))


def test_af_xdp_carries_messages_and_restarts_after_a_kill(lab):
    a, b = lab.veth_nodes()
    assert a.stat()["mac"].lower() in a.host.ip("link show eth0")
    # More frames than the pool has mbufs, so that any which AF_XDP could not use would be lost.
    exchange(a, b, count=300, uniform=True)
    a.kill()
    a.start()
    exchange(a, b)
    a.stop()
    assert "xdp" not in a.host.ip("link show eth0")


@pytest.mark.parametrize("victim", ["listener", "caller"])
def test_memif_outlives_its_peer_under_load(lab, victim):
    a, b = lab.memif_nodes("--poll")
    victim, survivor = (a, b) if victim == "listener" else (b, a)
    for end in (victim.kill, victim.stop, victim.kill):
        sink = survivor.traffic("7001", receive=10**9, max=65536, uniform=True)
        frames = survivor.stat()["port"]["rx_frames"]
        source = victim.traffic(to=f"{survivor.ip}:7001", send=10**9, max=65536, uniform=True)
        wait_until(lambda: survivor.stat()["port"]["rx_frames"] > frames + 1000, "a load")
        end()
        wait_until(lambda: not survivor.stat()["link_up"], "the link to go down")
        source.kill()
        sink.kill()
        victim.start()
        survivor.wait_for_link()
    exchange(a, b)


def test_two_that_start_at_once_find_each_other(lab):
    wire = lab.memif()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stale:
        stale.bind(wire.removeprefix("memif:"))
    for process in [lab.start(program("umsgd"), "--dev", wire, "--name", name, "--ip", address,
                              "--", "--no-huge")
                    for name, address in (("a", "10.0.0.1/24"), ("b", "10.0.0.2/24"))]:
        process.expect("^ready$")
    echo = lab.start(program("umsg"), "--node", "b", "echo", "7")
    echo.expect(":7", "stderr")
    lab.run(program("umsg"), "--node", "a", "ping", "10.0.0.2:7")


@pytest.mark.parametrize("mtus", [(9000, 1500), (1500, 9000), (9216, 9216)])
def test_memif_ends_may_have_any_mtus(lab, mtus):
    wire = lab.memif()
    a = lab.node("a", wire, "10.0.0.1/24", "--mtu", mtus[0])
    b = lab.node("b", wire, "10.0.0.2/24", "--mtu", mtus[1])
    assert (a.stat()["mtu"], b.stat()["mtu"]) == mtus
    exchange(a, b, uniform=True)


@pytest.mark.alone
def test_an_idle_node_rests_and_a_polling_one_does_not(lab):
    wire = lab.memif()
    resting = lab.node("a", wire, "10.0.0.1/24")
    polling = lab.node("b", wire, "10.0.0.2/24", "--poll")
    for _ in range(20):
        resting.open()

    def steps(node):
        return node.stat()["engines"][0]["steps"]

    before = steps(resting), steps(polling), resting.process.cpu_seconds(), time.monotonic()
    time.sleep(1)
    cpu, elapsed = resting.process.cpu_seconds() - before[2], time.monotonic() - before[3]
    assert cpu < 0.05 * elapsed
    assert steps(polling) - before[1] > 20 * (steps(resting) - before[0])


def test_closed_endpoints_give_their_private_memory_back(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    start = a.process.memory("RssAnon")
    for survivors in range(1, 4):
        for endpoint in [a.open() for _ in range(40)][:-1]:
            endpoint.close()
        wait_until(lambda: len(a.stat()["endpoints"]) == survivors, "the endpoints to be freed")
    wait_until(lambda: a.process.memory("RssAnon") - start < 3 << 20, "the memory to go back")


def test_opening_and_closing_endpoints_does_not_grow_the_daemon(lab, size):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")

    def memory_after(rounds):
        for local in rounds * ["0", "tcp://:0", "udp://:0", "stream://:0"]:
            a.open(local, max_message=64, send_memory=1 << 16, recv_memory=1 << 16).close()
            if local == "0":
                wait_until(lambda: a.stat()["endpoints_closing"] == 0, "the endpoints to be freed")
        return a.process.memory("RssAnon")

    start = memory_after(250)
    assert memory_after(size(1500, 25000)) - start <= 40 << 10


def test_only_lcores_pins_an_engine(lab):
    def affinities(node):
        threads = os.listdir(f"/proc/{node.process.pid}/task")
        return {frozenset(os.sched_getaffinity(int(thread))) for thread in threads}

    allowed = os.sched_getaffinity(0)
    assert affinities(lab.node("a", lab.memif(), "10.0.0.1/24")) == {frozenset(allowed)}
    pinned = lab.node("b", lab.memif(), "10.0.0.2/24", "--lcores", max(allowed))
    assert frozenset([max(allowed)]) in affinities(pinned)


@pytest.mark.parametrize("args, words", [
    ((), "--dev is missing"),
    (("--dev", "x"), "--ip is missing"),
    (("--dev", "x", "--ip", "10.0.0.1"), "no prefix length"),
    (("--dev", "x", "--ip", "10.0.0.256/24"), "not an IPv4 address"),
    (("--dev", "x", "--ip", "10.0.0.255/24"), "broadcast"),
    (("--dev", "x", "--ip", "10.0.0.1/33"), "too large"),
    (("--dev", "x", *ADDRESS, "--gateway", "10.0.1.1"), "on the subnet"),
    (("--dev", "x", *ADDRESS, "--route", "10.1.0.0/16,via=10.0.1.1"), "on the subnet"),
    (("--dev", "x", *ADDRESS, "--route", "10.1.0.1/16"), "past its prefix"),
    (("--dev", "x", *ADDRESS, "--route", "10.1.0.0/16,mtu=600"), "NET/LEN,via=IP"),
    (("--dev", "x", *ADDRESS, "--route", "10.1.0.0/16],mtu=[600"), "comma"),
    (("--dev", "x", *ADDRESS, *["--route", "10.1.0.0/16"] * 2), "twice"),
    (("--dev", "x", *ADDRESS, *(f"--route=10.1.{i // 9}.{i % 9}" for i in range(257))), "over 256"),
    (("--dev", "x", *ADDRESS, "--mtu", "100"), "576 to 9216"),
    (("--dev", "x", *ADDRESS, "--vlan", "4095"), "1 to 4094"),
    (("--dev", "x", *ADDRESS, "--dscp", "64"), "0 to 63"),
    (("--dev", "x", *ADDRESS, "--name", "../a"), "letters, digits"),
    (("--dev", "x", *ADDRESS, "--name", "a,peer=10.0.0.2"), "comma"),
    (("--dev", "x", *ADDRESS, "--lcores", "3-1"), "backwards"),
    (("--dev", "x", *ADDRESS, "--lcores", "0-99"), "more than 16"),
    (("--dev", "x", *ADDRESS, *ADDRESS), "twice"),
    (("--dev", "memif:", *ADDRESS), "names no socket"),
    (("--dev", "0000:00:5", *ADDRESS), "neither a PCI address"),
    (("--dev", "[net_null0", *ADDRESS), "open '['"),
    (("--dev", "x", *ADDRESS, "extra"), "after --"),
])
def test_wrong_usage_names_the_cause(lab, args, words):
    assert words in failure(lab, *args, status=2)


@pytest.mark.parametrize("args, cause, cure", [
    (("--dev", "ffff:ff:1f.7"), "no PCI device", "dpdk-devbind.py --status"),
    (("--dev", "nosuch0"), "no such interface", "ip link"),
    (("--dev", "[net_nosuch0]"), "made no port", "driver is installed"),
    (("--dev", "memif:/nosuch/wire"), "No such file", "folder of yours"),
    (("--dev", "[net_null0]", "--group", "nosuch-group"), "no such group", "groupadd"),
    (("--dev", "[net_null0]", "--lcores", "1000"), "CPU 1000", "lscpu"),
])
def test_a_failed_start_is_one_line_with_cause_and_cure(lab, args, cause, cure):
    line = failure(lab, *args, *ADDRESS)
    assert cause in line and cure in line
    assert not list(lab.runtime.iterdir())


def test_an_interface_that_cannot_serve_is_explained(lab):
    host = lab.host()
    host.ip("link add eth0 type veth peer eth1")
    assert "`ip link set eth0 up`" in failure(lab, "--dev", "eth0", *ADDRESS, host=host)
    host.ip("link set eth0 up")
    assert "`ip link set eth0 mtu 3000`" in failure(lab, "--dev", "eth0", *ADDRESS, "--mtu", 3000,
                                                    host=host)
    assert "3498 or less" in failure(lab, "--dev", "eth0", *ADDRESS, "--mtu", 9000, host=host)


def test_a_name_in_use_is_refused_and_a_file_is_not_replaced(lab):
    node = lab.node("a", lab.memif(), "10.0.0.1/24")
    assert "'a' is in use" in failure(lab, "--dev", lab.memif(), *ADDRESS, "--name", "a")
    node.open()
    precious = lab.folder / "precious"
    precious.write_text("kept")
    assert "not a socket" in failure(lab, "--dev", f"memif:{precious}", *ADDRESS)
    assert precious.read_text() == "kept"


def test_a_node_can_be_stopped_as_soon_as_it_is_ready(lab):
    for _ in range(10):
        daemon = lab.start(program("umsgd"), "--dev", lab.memif(), "--ip", "10.0.0.1/24", "--",
                           "--no-huge", stdout=subprocess.PIPE)
        assert daemon.popen.stdout.readline() == b"ready\n"
        daemon.stop()


def test_a_memif_listener_survives_the_clean_up_of_eal(lab):
    process = lab.start(program("late_exit"), f"--lcores=0@{min(os.sched_getaffinity(0))}",
                        "--no-pci", "--no-huge", "--no-shconf", "--no-telemetry", "-m100", "--vdev",
                        f"net_umsg0,dev={lab.memif()},ip=10.0.0.1/24", stdin=subprocess.PIPE)
    process.expect("^ready$")
    # Whatever wakes the interrupt thread, it now runs only once the main thread sleeps.
    thread, = (int(name.parent.name) for name in Path(f"/proc/{process.pid}/task").glob("*/comm")
               if "intr" in name.read_text())
    os.sched_setaffinity(thread, os.sched_getaffinity(process.pid))
    os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
    process.popen.stdin.close()
    process.wait()


def test_systemd_is_told_once_endpoints_can_attach(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(lab.folder / "notify"))
        systemd.settimeout(60)
        node = lab.node("a", lab.memif(), "10.0.0.1/24",
                        env={"NOTIFY_SOCKET": lab.folder / "notify"})
        assert systemd.recv(100) == b"READY=1"
        node.stop()
        assert systemd.recv(100) == b"STOPPING=1"


@pytest.mark.parametrize("hugepages", [0, pytest.param(100, marks=pytest.mark.alone)])
def test_an_endpoint_for_short_messages_takes_under_4_mib(lab, hugepages):
    def exchange_with(endpoint):
        for _ in range(3):
            for sender, receiver in (endpoint, first), (first, endpoint):
                for _ in range(2000):
                    sender.send(receiver.address, bytes(48))
                assert all(len(receiver.recv().data) == 48 for _ in range(2000))

    def in_use():
        """Shared pages count once, in the node. Its other mappings' hugepages do not change."""
        node_has, we_have = (dict(re.findall(r"(\w+):\s+(\d+) kB", Path(path).read_text()))
                             for path in (f"/proc/{node.process.pid}/status", "/proc/self/status"))
        return 1024 * (sum(int(node_has[name]) for name in ("RssAnon", "HugetlbPages")) +
                       sum(int(we_have[name]) for name in ("RssAnon", "RssShmem")))

    if hugepages:
        lab.reserve_hugepages(hugepages)
    node = lab.node("a", lab.memif(), "10.0.0.1/24")
    first = node.open()
    exchange_with(node.open())
    before, more = in_use(), [node.open() for _ in range(4)]
    for endpoint in more:
        exchange_with(endpoint)
    assert 0 < in_use() - before < len(more) * (4 << 20)
    assert all(each["hugepages"] for each in node.stat()["endpoints"]) or not hugepages
    first.send(more[0].address, bytes(16 << 20))
    assert more[0].recv().data == bytes(16 << 20)


@pytest.mark.alone
def test_hugepages_are_used_while_there_are_some(lab):
    lab.reserve_hugepages(100)
    node = lab.node("a", lab.memif(), "10.0.0.1/24")
    small = node.open(max_message=4096)
    large = node.open(max_message=1 << 30, send_memory=8 << 30)
    stat = node.stat()
    assert stat["hugepages"]
    assert [endpoint["hugepages"] for endpoint in stat["endpoints"]] == [True, False]
    assert "ordinary pages" in node.process.stderr
    large.send(small.address, b"across")
    assert small.recv().data == b"across"


def test_check_warns_of_the_default_route(lab):
    host = lab.host()
    for command in ("link add eth0 up type veth peer eth1", "link set eth1 up",
                    "link add br0 up type bridge", "link set eth0 master br0",
                    "addr add 10.0.0.2/24 dev br0", "route add default via 10.0.0.9"):
        host.ip(command)
    check = (program("umsgd"), "--check", "--dev")
    assert "eth0 carries the default route" in host.run(*check, "eth0").stdout
    assert "default route" not in host.run(*check, "eth1").stdout
    assert "problem: no such interface" in host.run(*check, "eth2", status=1).stdout


def test_a_second_copy_of_the_driver_is_harmless(lab):
    a, b = lab.memif_nodes("--", "-d", lab.driver)
    exchange(a, b, count=10)
    a.stop()


def test_several_nodes_start_where_dpdk_has_no_runtime_folder(lab):
    wire, env = lab.memif(), {"RUNTIME_DIRECTORY": "/dev/null"}
    lab.node("a", wire, "10.0.0.1/24", env=env)
    b = lab.node("b", wire, "10.0.0.2/24", env=env)
    b.wait_for_link()
    assert "telemetry is off" in b.process.stderr
