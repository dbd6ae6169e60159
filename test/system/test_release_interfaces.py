# SPDX-License-Identifier: BSD-3-Clause
"""What scripts rely on: options, devargs, JSON fields and the reading of captures.

Nothing here lists what a release offered. Its own programs are asked, and this tree's must offer
as much.
"""

import json
import os
import re
import socket
from xml.etree import ElementTree

import pytest

import compat
import releases
from harness import BUILD, LIMIT, SOURCE, program, wait_until
from harness.build import driver
from releases import tour
from testpmd import Pmd

PROGRAMS = ["umsgd", "umsg", "umsg-perf", "umsg-replay"]
OPTION = re.compile(r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-z]\b)")
CPU = min(os.sched_getaffinity(0))

# A value for each devarg of the oldest release but `dev`, and none is the default.
SETTINGS = dict(ip="10.0.0.1/24", name="a", group="users", gateway="10.0.0.254", mtu=2000, vlan=7,
                poll=1, pinned_memory=64, user_memory=200, user_endpoints=3, peers=100,
                active_peers=50, tcp_connections=100, tcp_active=50, engines=2, peer="10.0.0.2")


def fields(value, path=""):
    """Every field of a JSON value as "PATH", and as "PATH: TYPE" unless it is null."""
    found = {path} if value is None else {path, f"{path}: {type(value).__name__}"}
    if isinstance(value, dict):
        found.update(*(fields(inner, f"{path}.{key}") for key, inner in value.items()))
    elif isinstance(value, list):
        found.update(*(fields(inner, f"{path}[]") for inner in value))
    return found


def assert_keeps(old, new):
    assert old and not sorted(set(old) - set(new)), "this tree has lost these"


def offered(lab, name, build):
    """A program's --help as (subcommand or None, option or None)."""
    found, subcommand = set(), None
    for line in lab.run(program(name, build), "--help").stdout.splitlines():
        if name == "umsg" and not line.startswith("    "):
            subcommand = (re.findall(r"^  (\w+)", line) or [None])[0]
        found |= {(subcommand, option) for option in [None, *OPTION.findall(line)]}
    return found


def assert_all_used(lab, release, name, commands):
    """Keeps the commands in this file complete. Later releases' options are only recognised."""
    if release.version == releases.OLDEST:
        options = {option for _, option in offered(lab, name, release.build)}
        used = OPTION.findall(" ".join(map(str, commands)))
        assert not options - {None, "--help", "--version", *used}


def devargs(build):
    """The names in the driver's parameter string."""
    text = re.search(rb"dev=<[^\0]*", driver(build).read_bytes())[0]
    return set(re.findall(r"(\w+)=<", text.decode()))


@pytest.mark.parametrize("name", PROGRAMS)
@releases.each
def test_every_option_is_recognised(lab, release, name):
    def refuses(build, subcommand, option):
        # The first nonsense may be taken as a value, and the second stops the program.
        words = filter(None, [subcommand, option, "--nonsense", "--nonsense"])
        complaint = lab.run(program(name, build), *words, status=None, env=dict(LC_ALL="C")).stderr
        return re.search(r"invalid option|ambiguous|unrecognized option '(?!--nonsense)", complaint)

    old = offered(lab, name, release.build)
    assert_keeps(old, offered(lab, name, BUILD))
    for words in old | {(None, "-h")}:
        # A help can mention another program's option.
        assert not refuses(BUILD, *words) or refuses(release.build, *words), words


@releases.each
def test_umsgd_takes_the_same_numbers(lab, release):
    """The release names each range when it refuses a value."""
    ranges = {}
    for _, option in offered(lab, "umsgd", release.build) - {(None, None)}:
        refusal = lab.run(program("umsgd", release.build), "--check", f"{option}=x",
                          status=None).stderr
        ranges |= {option: ends for ends in re.findall(r"from (\d+) to (\d+)", refusal)}
    assert ranges["--mtu"]
    for option, ends in ranges.items():
        for value in ends:
            dev = ["--dev=kernel"] * (option == "--socket-buffer")
            check = lab.run(program("umsgd"), "--check", *dev, option, value, status=None)
            assert check.status in (0, 1), check.tail()


def assert_settings_hold(stat):
    assert (stat["name"], stat["ip"], stat["mtu"]) == ("a", "10.0.0.1", SETTINGS["mtu"])
    assert len(stat["engines"]) == SETTINGS["engines"]


@releases.each
def test_every_devarg_is_taken(lab, release):
    assert_keeps(devargs(release.build), devargs(BUILD))
    if release.version == releases.OLDEST:
        assert devargs(release.build) == {"dev", *SETTINGS}
    text = ",".join(f"{key}={value}" for key, value in SETTINGS.items() if key != "name")

    def xstats(build):
        pmd = Pmd(lab, "a", f"dev={lab.memif()},{text}", build=build)
        names = re.findall(r"^(\w+): \d+$", pmd.do("show port xstats 0"), re.MULTILINE)
        assert_settings_hold(json.loads(
            lab.run(program("umsg", build), "--node=a", "stat", "--json").stdout))
        pmd.quit()
        return names

    assert_keeps(xstats(release.build), xstats(BUILD))


@releases.each
def test_every_option_of_umsgd_and_umsg_works(lab, release):
    """The new node has the release's as its peer, on the VLAN."""
    wire = lab.memif()
    options = [f"--{key.replace('_', '-')}={value}" for key, value in SETTINGS.items()
               if key not in ("name", "ip", "poll", "engines", "peer")]
    a = lab.node("a", wire, SETTINGS["ip"], *options, "--poll", f"--lcores={CPU},{CPU}")
    b = lab.node("b", wire, "10.0.0.254/24", "--vlan=7", "--mtu=2000", build=release.build)
    assert_all_used(lab, release, "umsgd", [*a.argv, "--check"])
    assert_settings_hold(a.stat())
    assert (lab.runtime / "a.sock").group() == "users"
    with pytest.raises(OSError, match="quota"):
        a.open(send_memory=200 << 20)
    few = [a.open(max_message=4096) for _ in range(SETTINGS["user_endpoints"])]
    with pytest.raises(OSError, match="Too many"):
        a.open(max_message=4096)
    for each in few:
        each.close()
    wait_until(lambda: not a.stat()["endpoints"], "the endpoints to go")

    a.wait_for_link()
    b.umsg("echo", 7000).expect("listening", "stderr")
    path, to = lab.folder / "a.pcap", b.address(7000)
    capture = a.umsg("capture", path, "--snaplen", 60)
    capture.expect("capturing", "stderr")
    runs = [a.umsg(*words).wait() for words in (
        ["ping", "--count", 2, "--size", 5000, "--interval-ms", 1, to],
        ["ping", "-c", 3, "-s", 0, "-q", to], ["ping", "--quiet", to],
        ["--node", "a", "stat", "--json"])]
    assert runs[0].stdout.count("5000 bytes from") == 2
    assert runs[1].stdout.startswith("3 sent") and runs[2].stdout.startswith("5 sent")
    assert runs[3].json()["name"] == "a"
    assert_all_used(lab, release, "umsg", [capture.stop(), *runs])
    assert 24 < path.stat().st_size < 10_000


def telemetry(lab):
    """The answer to each of the driver's commands, from the first node that started."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.settimeout(LIMIT)
        connection.connect(str(lab.folder / "dpdk/umsg/dpdk_telemetry.v2"))
        connection.recv(1024)

        def ask(command):
            connection.send(command.encode())
            return json.loads(connection.recv(1 << 16))[command.split(",")[0]]

        return {command: ask(f"{command},a") for command in ask("/") if "/umsg/" in command}


@releases.each
def test_statistics_and_telemetry_keep_their_fields(lab, release):
    def observe(build):
        a, b = lab.memif_nodes(builds=(build, build))
        echoes = []
        for scheme in ("umsg", "tcp"):
            echoes.append(a.umsg("echo", f"{scheme}://:7000"))
            echoes[-1].expect("listening", "stderr")
            b.spawn("traffic", f"--local={scheme}://:7000", f"--to={scheme}://{a.ip}:7000",
                    "--send=10", "--receive=10", "--linger").expect("received")
        b.umsg("send", f"udp://{a.ip}:9").wait()
        wait_until(lambda: "engine.unclaimed" in a.stat()["drops"], "a drop")
        stat = json.loads(a.umsg("stat", "--json").wait().stdout)
        seen = dict(stat=stat, telemetry=telemetry(lab))
        # Which other drops happen is chance, and each has its counter.
        for each in (stat, seen["telemetry"]["/umsg/stat"]):
            each["drops"] = {key: n for key, n in each["drops"].items() if "unclaimed" in key}
        for echo in echoes:
            echo.kill()  # or it would attach to the next node of that name
        a.stop()
        b.stop()
        return seen

    def facts(stat):
        native = stat["counters"]["native"]
        return ([stat[key] for key in ("version", "name", "ip", "mtu", "link_up", "drops")],
                [native[key] for key in ("messages_delivered", "bytes_delivered")],
                [[each[key] for key in ("address", "uid", "received", "received_bytes")]
                 for each in stat["endpoints"]],
                sorted((each["address"], each["local_port"]) for each in stat["peers"]))

    old, new = observe(release.build), observe(BUILD)
    assert {".stat.peers[].state: str", ".telemetry./umsg/peers.0.address"} < fields(old)
    assert_keeps(fields(old), fields(new))
    assert facts(new["stat"]) == facts(old["stat"])


def perf_fields(lab, build, args, prefix=()):
    """Scripts find a result by its test and its name, so those are part of a field's path."""
    run = lab.run(*prefix, program("umsg-perf", build), *args, timeout=600)
    document = json.loads(run.stdout)
    for figure in document.pop("figures"):
        figure["results"] = {result["name"]: result for result in figure["results"]}
        # Which of these a run has depends on where the host has put its cores.
        for result in figure["results"].values():
            result.pop("near", None)
            result.pop("far", None)
        key = "/".join(str(figure[part]) for part in ("test", "wire", "layout", "size", "metric"))
        document[key] = figure
    return fields(document) | {f"version {document['version']}"}


@releases.each
def test_umsg_perf_keeps_its_tests_and_fields(lab, release, size):
    def tests(build):
        listing = lab.run(program("umsg-perf", build), "--help").stdout.split("\nTests")[1]
        return re.findall(r"^[* ] (\S+)", listing, re.MULTILINE)

    assert_keeps(tests(release.build), tests(BUILD))
    # Between them, these three have every kind of value.
    chosen = size(["load", "post", "model"], tests(release.build))
    common = ["--size=4k", "--duration=0.001", "--json"]
    args = [*chosen, *common, "--wire=memif", "--layout=daemon", "--mtu=1500", "--link=10",
            "--clock=3"]
    stream = ["bandwidth", *common, "--layout=inline", "--wire=memif", "--mtu=9000",
              "--only=umsg-copy", f"--svg={lab.folder}/plot.svg"]
    for each in args, stream:
        assert_keeps(perf_fields(lab, release.build, each), perf_fields(lab, BUILD, each))
    assert "umsg-copy" in (lab.folder / "plot.svg").read_text()
    # With no right to make namespaces, it names every contender and runs none.
    drop = ["setpriv", "--bounding-set=-sys_admin"] if os.geteuid() == 0 else []
    own_wire = {"to-linux", "from-linux", "storm"}
    skipped = [*(test for test in tests(release.build) if test not in own_wire), "--wire=veth",
               "--json"]
    assert_keeps(*(perf_fields(lab, build, skipped, drop) for build in (release.build, BUILD)))
    # test_release.py runs the last three.
    assert_all_used(lab, release, "umsg-perf", [*args, *stream, "--client --server --node"])


@pytest.fixture(params=["recorded", "live"])
def capture(request, lab, release, seed):
    """A file of the release's frames. A live one has tokens, refusals, TCP and fragments."""
    if request.param == "recorded":
        return compat.CAPTURES[0]
    path = lab.folder / "release.pcap"
    a, b, link = lab.faulty_nodes(builds=(release.build,) * 2, pcap=path, seed=seed)
    b.umsg("echo", "udp://:7000").expect("listening", "stderr")
    a.umsg("ping", "--size=5000", f"udp://{b.ip}:7000").wait()
    link.set(loss=3, duplicate=2, reorder=3)
    tour(a, b)
    assert link.end_capture()["loss"] > 0
    a.stop()
    b.stop()
    return path


def assert_says_as_much(old, new):
    """Two lists of dictionaries, of which the new ones may have more keys."""
    assert old and len(new) == len(old)
    assert [{key: now.get(key) for key in then} for then, now in zip(old, new)] == old


def dissect(lab, source, path):
    """The dissector's fields in each frame."""
    run = lab.run("tshark", "-n", "-r", path, "-X", f"lua_script:{source}/app/wireshark/umsg.lua",
                  "-Y", "umsg", "-T", "pdml", "-J", "umsg _ws.lua")
    assert "Lua" not in run.stderr and "_ws.lua.error" not in run.stdout
    frames = []
    for packet in ElementTree.fromstring(run.stdout):
        frames.append({})
        for field in packet.iter("field"):
            if field.get("name").startswith("umsg."):
                frames[-1].setdefault(field.get("name"), []).append(field.get("show"))
    return frames


@releases.each
def test_a_capture_reads_as_it_did(lab, release, capture):
    answers = lab.folder / "answers.pcap"
    commands = [["--json"], ["--json", "--ip=10.0.0.1", "--no-checksum"],
                ["--json", "--ip=10.0.0.2", f"--write={answers}"]]
    assert_all_used(lab, release, "umsg-replay", commands)
    for args in commands:
        old, new = (lab.run(program("umsg-replay", build), capture, *args).stdout.splitlines()
                    for build in (release.build, BUILD))
        assert_says_as_much([*map(json.loads, old)], [*map(json.loads, new)])
    assert answers.stat().st_size > 24

    old = dissect(lab, release.source, capture)
    assert any("umsg.range.start" in frame for frame in old)
    assert_says_as_much(old, dissect(lab, SOURCE, capture))


@releases.each
def test_the_dissector_keeps_its_fields(lab, release):
    def names(source):
        script = f"lua_script:{source}/app/wireshark/umsg.lua"
        listing = lab.run("tshark", "-G", "fields", "-X", script).stdout
        return re.findall(r"\t(umsg\.\S+\t\w+)", listing)

    assert_keeps(names(release.source), names(SOURCE))
