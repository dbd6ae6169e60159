# SPDX-License-Identifier: BSD-3-Clause
"""Each release's programs, library and nodes, together with this tree's.

    program -- library -- channel -- node ==== wire ==== node

Any of the three joints can have the release on its left and this tree on its right.
"""

import json
import random
import re

import pytest

import releases
from exchanges import exchange_at_once
from harness import BUILD, MIB, SOURCE, Link, program
from harness.build import DRIVER, LIBRARY, library
from packets import tshark
from releases import NEW_LIBRARY, tour
from testpmd import link_end, random_frames


def test_the_tour_calls_every_function(lab, release):
    def functions(path, which):
        return set(re.findall(r"rte_umsg_\w+", lab.run("nm", "--dynamic", which, path).stdout))

    exported = functions(library(release.build), "--defined-only")
    assert exported and functions(release.tour, "--undefined-only") == exported


@pytest.mark.parametrize("age", ["new", "old"], ids="{} library".format)
@releases.each
def test_old_programs_on_new_nodes(lab, release, age, seed):
    a, b = lab.memif_nodes()
    old = dict(build=release.build, env=NEW_LIBRARY if age == "new" else None)
    assert tour(a, b, **old) == str(LIBRARY if age == "new" else library(release.build))
    # Enough to take every ring round several times.
    exchange_at_once(a, b, 20_000, max=4 * MIB, seed=seed, **old)
    for scheme in ("tcp", "stream", "udp"):
        echo = b.umsg("echo", f"{scheme}://:7200", **old)
        echo.expect("listening", "stderr")
        a.umsg("ping", "--size=3000", f"{scheme}://{b.ip}:7200", **old).wait()
        echo.stop()
    assert a.ip in a.umsg("stat", **old).wait().stdout

    capture = a.umsg("capture", lab.folder / "a.pcap", **old)
    capture.expect("capturing", "stderr")
    a.umsg("ping", f"{b.ip}:7300", **old).wait(1)
    capture.stop()
    assert b.ip in lab.run(program("umsg-replay"), lab.folder / "a.pcap").stdout


@releases.each
def test_new_programs_on_old_nodes(lab, release, seed):
    a, b = lab.memif_nodes(builds=(release.build, BUILD))
    exchange_at_once(a, b, 20_000, max=MIB, seed=seed, build=BUILD)
    assert [endpoint["channel_version"] for endpoint in b.stat()["endpoints"]] == [2]
    if release.version == releases.OLDEST:
        # CVM would hang at a death that no peer event reports, so it does not start.
        cvm = a.spawn("cvm", "count", "--members=7100", "--rank=0", build=BUILD)
        assert "release 0.1.0" in cvm.wait(1).stderr


def test_stopped_peers_with_the_new_library_on_old_nodes(lab, release):
    a, b = lab.memif_nodes(builds=(release.build, release.build))
    sender, healthy = a.open(), b.open()
    stopped = [b.open(recv_memory=16 * MIB) for _ in range(2)]
    for each in stopped * 2:
        sender.send(each.address, bytes(16 * MIB))
    with pytest.raises(OSError, match="not supported"):
        sender.reset(stopped[0].address)
    data = random.Random(1).randbytes(16 * MIB)
    sender.send(healthy.address, data)
    assert healthy.recv().data == data


@releases.each
def test_old_inline_program_on_the_new_driver(lab, release):
    wire, ping = lab.memif(), program("inline_ping", release.build)
    assert str(DRIVER) in lab.run("ldd", ping, env=NEW_LIBRARY).stdout
    lab.node("b", wire, "10.0.0.2/24").umsg("echo", 7000).expect("listening", "stderr")
    assert "100 round trips" in lab.run(
        ping, "--no-huge", "-m", 512, "--no-pci", "--no-shconf", "--vdev",
        f"net_umsg0,dev={wire},ip=10.0.0.1/24,name=inline", "--", "inline", "10.0.0.2:7000",
        env=NEW_LIBRARY).stdout


@pytest.mark.parametrize("sender", ["old", "new"], ids="{} sends".format)
@releases.each
def test_old_and_new_nodes_on_memif(lab, release, sender):
    builds = (release.build, BUILD) if sender == "old" else (BUILD, release.build)
    a, b = lab.memif_nodes("--mtu", 9000, builds=builds)
    tour(a, b)

    original = lab.folder / "original"
    original.write_bytes(random.Random(1).randbytes(MIB + 1))
    copy = b.umsg("recv", 7100)
    copy.expect("listening", "stderr")
    a.umsg("send", b.address(7100), original).wait()
    assert copy.wait().stdout_path.read_bytes() == original.read_bytes()

    b.spawn("umsg-perf", "--server", 7200, "--node", b.name).expect("serving", "stderr")
    a.spawn("umsg-perf", "--client", b.address(7200), "rate", "--duration", 0.001).wait()


@releases.each
def test_old_and_new_nodes_under_loss(lab, release, size, seed):
    faults = dict(loss=5, duplicate=2, reorder=5, corrupt=1)
    old, new, link = lab.faulty_nodes(builds=(release.build, BUILD), seed=seed, **faults)
    tour(old, new)
    tour(new, old)
    exchange_at_once(old, new, size(2000, 50_000), max=size(2, 16) * MIB, seed=seed)
    lab.scheme = "tcp://:"
    exchange_at_once(old, new, size(200, 5000), max=size(1, 16) * MIB // 4, seed=seed)
    assert all(link.counters()[fault] > 20 for fault in faults)
    assert old.counter("native.repairs") > 0 and new.counter("native.repairs") > 0


def test_a_node_is_upgraded_and_rolled_back_under_traffic(lab, release):
    path = lab.folder / "wire.pcap"
    a, b, link = lab.faulty_nodes(pcap=path)
    client, ages = a.open("7001", timeout_ms=60000), [release.build, BUILD] * 2
    for number, build in enumerate(ages):
        b.stop()
        client.send(b.address(7000), b"caught in the change")
        b = lab.node("b", "eth0", "10.0.0.2/24", host=b.host, build=build)
        assert client.flush() in ("ECONNRESET", "ECONNREFUSED")
        with b.open("7000") as server:
            for size in 50_000, 100 + number:
                client.send(server.address, bytes(size))
                server.send(*server.recv())
                assert client.recv().data == bytes(size) and server.flush() is None
    link.end_capture()
    rows = tshark(lab, path, "umsg.record.len in {100..103} && !icmp", "umsg.record.len",
                  "umsg.version")
    assert {tuple(row) for row in rows} == {("100", "1"), ("101", "2"), ("102", "1"), ("103", "2")}
    replay = lab.run(program("umsg-replay"), path, "--ip", a.ip, "--json").stdout
    assert [json.loads(line)["len"] for line in replay.splitlines()] == [
        size for number in range(len(ages)) for size in (50_000, 100 + number)]


@releases.each
def test_lossless_link_between_old_and_new(lab, release, seed):
    hosts = lab.host(), lab.host()
    wire = Link(*hosts, loss=5, seed=seed)
    there, back = random_frames(3000, 9000, seed), random_frames(3000, 9000, seed + 1)
    old = link_end(lab, "a", "eth0", there, True, host=hosts[0], build=release.build)
    new = link_end(lab, "b", "eth0", back, True, host=hosts[1])
    old.do("start")
    new.do("start")
    assert new.wait_for_output(len(there)) == there
    assert old.wait_for_output(len(back)) == back
    assert wire.counters()["loss"] > 20


def test_a_checkout_with_no_history_is_told_why(lab):
    tree, clone = lab.folder / "tree", lab.folder / "clone"
    tree.mkdir()
    assert "not a git checkout" in releases.why_no_history(tree)
    lab.run("git", "init", tree)
    for _ in range(2):
        lab.run("git", "-C", tree, "-c", "user.name=a", "-c", "user.email=a@example.org", "commit",
                "--allow-empty", "--message=empty")
    assert "history lacks commit" in releases.why_no_history(tree)
    lab.run("git", "clone", "--depth=1", f"file://{tree}", clone)
    assert "git fetch --unshallow" in releases.why_no_history(clone)
    assert "fetch-depth: 0" in (SOURCE / ".github/workflows/test.yml").read_text()
