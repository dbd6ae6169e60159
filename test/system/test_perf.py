# SPDX-License-Identifier: BSD-3-Clause
"""umsg-perf runs, and its output has the right shape. Nothing here depends on how fast it is."""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import SOURCE, program, require_root, wait_until

QUICK = ("--duration", "0.001")


def figures(lab, *args, **options):
    process = lab.run(program("umsg-perf"), *args, *QUICK, "--json", **options)
    document = json.loads(process.stdout)
    assert document["version"] == 1
    return document["figures"]


def results(figure):
    return {result["name"]: result for result in figure["results"]}


def test_round_trip_in_both_layouts(lab):
    inline, daemon = figures(lab, "RTT", "--wire", "memif")
    for figure, layout in (inline, "inline"), (daemon, "daemon"):
        assert figure.items() >= {"test": "rtt", "size": 32, "wire": "memif", "layout": layout,
                                  "mtu": 1500, "metric": "p50_us", "rounds": 3}.items()
        assert figure["page_size"] >= 4096 and figure["cores"] in (2, 4)
        umsg, floor = figure["results"]
        assert (umsg["name"], umsg["method"]) == ("umsg", "simple tier")
        assert list(umsg["ratios"]) == [floor["name"]] == ["floor"]
        for result in umsg, floor:
            assert 0 < result["p50_us"] <= result["p99_us"] <= result["p999_us"]


def test_the_manual_page_describes_every_test(lab):
    listed = lab.run(program("umsg-perf"), "--help").stdout.split("between hosts):\n")[1]
    page = (SOURCE / "man/umsg-perf.1").read_text()
    items = " , ".join(re.findall(r"^\.It Cm (.*)", page, re.MULTILINE))
    assert set(items.split(" , ")) == set(re.findall(r"^. (\S+)", listed, re.MULTILINE))


def test_calls_are_compared_with_a_round_trip(lab):
    figure, = figures(lab, "call")
    for name in "umsg-call", "umsg-call-posted":
        assert results(figure)[name]["ratios"]["umsg"] > 0


def test_bandwidth_and_its_plot(lab):
    svg = lab.folder / "plot.svg"
    found = figures(lab, "bandwidth", "--mtu", 9000, "--size", "20k,100", "--svg", svg)
    assert [figure["size"] for figure in found] == [100, 20480]
    for figure in found:
        assert list(results(figure)) == ["umsg-in-place", "umsg-copy", "floor"]
        for result in figure["results"]:
            bits = result["messages_per_s"] * figure["size"] * 8
            assert result["gbit_per_s"] == pytest.approx(bits / 1e9, rel=0.001)
    assert {"umsg-copy", "floor", "100 B", "20 KiB"} <= set(ElementTree.parse(svg).getroot()
                                                            .itertext())


def test_a_plot_has_a_row_for_each_wire(lab):
    require_root()
    svg = lab.folder / "plot.svg"
    wires = {figure["wire"] for figure in figures(lab, "bandwidth", "--size", "64k", "--svg", svg)}
    titles = [text for text in ElementTree.parse(svg).getroot().itertext() if "Gb/s" in text]
    assert len(titles) == len(wires) >= 3


def test_ratios_are_split_by_how_far_apart_the_cores_were(lab):
    figure, = figures(lab, "stream", "--layout", "inline", "--size", 256)
    umsg = results(figure)["umsg"]
    assert umsg["method"] == "simple tier" and figure["core_trip_ns"] > 0
    parts = [umsg[placement] for placement in ("near", "far") if placement in umsg]
    assert sum(part["rounds"] for part in parts) <= figure["rounds"]
    assert all(part["ratios"]["floor"] > 0 for part in (umsg, *parts))


def test_each_of_many_peers_gets_its_own_messages(lab):
    """The program itself fails if an endpoint gets another's message."""
    figure, = figures(lab, "fanout", "--layout", "daemon")
    assert results(figure)["umsg-64-peers"]["ratios"]["umsg"] > 0


def test_load_is_compared_with_idle_and_with_the_stream_alone(lab):
    figure, = figures(lab, "load", "--wire", "memif", "--layout", "inline")
    loaded = results(figure)["umsg-loaded"]
    assert list(loaded["ratios"]) == list(loaded["p99_ratios"]) == ["umsg"]
    assert list(loaded["load_ratios"]) == ["umsg-load-alone"]


def test_publishing_fills_in_what_was_run_and_marks_a_miss(lab):
    run = lab.run(program("umsg-perf"), "fanout", "--layout", "inline", *QUICK, "--json")
    document = json.loads(run.stdout)
    document["figures"][0]["results"][0].update(
        messages_per_s=7e6, ratios={"umsg": 0.5}, near={"ratios": {"umsg": 0.25}}, far={})
    (lab.folder / "run.json").write_text(json.dumps(document))
    for page in "performance.md", "umsg-perf.md":
        shutil.copy(SOURCE / "docs" / page, lab.folder)
    lab.run(SOURCE / "app/umsg-perf/publish.py", "--docs", lab.folder, lab.folder / "run.json")
    assert ("| memif, inline | 7 M/s | one peer | 0.5x | **0.25x** |  | ≥ 0.5x |\n"
            "|  | memif, daemon | not run |") in (lab.folder / "performance.md").read_text()


def test_first_trip_after_quiet(lab):
    require_root()
    figure, = figures(lab, "quiet")
    assert (figure["wire"], figure["layout"]) == ("veth", "daemon")
    assert {result["method"] for result in figure["results"]} == {"blocking calls"}
    assert results(figure)["umsg"]["ratios"]["kernel"] > 0


def test_streams_to_and_from_linux(lab):
    require_root()
    for figure in figures(lab, "to-linux", "from-linux"):
        subject = results(figure)[f"umsg-{figure['test']}"]
        assert figure["wire"] == "tap" and subject["ratios"]["kernel"] > 0


def test_peers_on_veth(lab):
    require_root()
    figure, = figures(lab, "rate", "--wire", "veth")
    found = results(figure)
    assert ("skipped" in found["ucx-tcp"]) == (shutil.which("ucx_perftest") is None)
    ran = [name for name in found if "skipped" not in found[name]]
    assert ran[:5] == ["umsg", "floor", "kernel", "kernel-nagle", "kernel-nagle-no-tso"]
    assert list(found["umsg"]["ratios"]) == ran[1:]
    assert all(found[name]["messages_per_s"] > 0 for name in ran)


def test_nodes_on_sockets_share_the_kernels_veth(lab):
    require_root()
    figure, = figures(lab, "bandwidth", "--wire", "Kernel", "--size", "64k", "--socket-buffer", 208)
    assert figure["wire"] == "kernel"
    assert list(results(figure)) == ["umsg-in-place", "umsg-copy", "kernel"]
    assert results(figure)["umsg-in-place"]["ratios"]["kernel"] > 0
    assert "does not run with" in lab.run(program("umsg-perf"), "tcp", "--wire", "kernel",
                                          status=2).stderr


def test_a_key_is_compared_with_none(lab):
    """The program itself fails unless the nodes with a key have opened a session."""
    found = figures(lab, "key-rtt", "key-rate", "key-bandwidth", "--wire", "memif")
    assert [list(results(figure)["umsg-keyed"]["ratios"]) for figure in found] == [
        ["umsg"], ["umsg"], ["umsg-in-place"]]


def test_a_key_is_compared_with_tls(lab):
    require_root()
    figure, = figures(lab, "tls", "--size", "100k")
    assert list(results(figure)["umsg-keyed"]["ratios"]) == ["tls", "tls-gathered"]


def test_each_peer_of_a_storm_opens_a_session(lab):
    """The program itself fails unless each gets a sealed answer to its own question."""
    require_root()
    figure, = figures(lab, "storm", "--storm", 100)
    *storms, calm = figure["results"]
    assert len(storms) == 2 and "storm_s" not in calm
    for storm in storms:
        assert storm["storm_peers"] == 100 and storm["storm_s"] > 0
        assert storm["p99_us"] <= storm["max_us"]
        assert list(storm["ratios"]) == list(storm["max_ratios"]) == [calm["name"]]


def test_veth_is_skipped_aloud_without_privilege(lab):
    drop = ["setpriv", "--bounding-set=-sys_admin"] if os.geteuid() == 0 else []
    process = lab.run(*drop, program("umsg-perf"), "rtt", "--wire", "veth", "--json")
    assert "needs root" in process.stderr
    figure, = json.loads(process.stdout)["figures"]
    assert {result["skipped"] for result in figure["results"]} == {"needs root"}


def test_model_labels_its_prediction(lab):
    figure, = figures(lab, "model", "--size", "64k", "--link", 0.01, "--clock", 3)
    model, measured, prediction = figure["results"]
    assert list(model["ratios"]) == [measured["name"]]
    assert model["engine_cycles"] > 0 and model["wire_cycles"] > 0
    assert (prediction["method"], prediction["clock_ghz"]) == ("not measured", 3)
    # 46 frames, each with 60 B of headers and 38 B of Ethernet's.
    assert prediction["wire_cycles"] / 3e9 == pytest.approx((65536 + 46 * 98) * 8 / 0.01e9, 1e-4)


def test_dormant_connections_are_woken(lab):
    """The program itself fails unless the nodes counted a wake-up for each round trip."""
    figure, = figures(lab, "dormant")
    assert list(results(figure)["umsg-tcp-dormant"]["ratios"]) == ["umsg-tcp-active"]


@pytest.mark.parametrize("transport", ["umsg", "tcp"])
def test_client_and_server_on_running_nodes(lab, transport):
    address = f"{transport}://10.0.0.2:7000"
    a, b = lab.memif_nodes()
    server = b.spawn("umsg-perf", "--server", address)
    server.expect("serving on", "stderr")
    trip, rate = figures(lab, "--client", address, "--node", a.name, "rtt", "rate")
    assert trip["wire"] == "remote" and results(trip)["umsg"]["p50_us"] > 0
    assert results(rate)["umsg"]["messages_per_s"] > 0
    server.stop()
    refused = a.spawn("umsg-perf", "--client", address, "rtt").wait(1)
    assert "cannot reach the server" in refused.stderr


def test_changed_data_is_noticed(lab):
    a, b = lab.memif_nodes()
    server = b.open("7000")
    client = a.spawn("umsg-perf", "--client", "10.0.0.2:7000", "rtt")
    assert server.recv().data == b""
    message = server.recv()
    server.send(message.sender, message.data[:-1] + bytes([message.data[-1] ^ 1]))
    assert "arrived changed" in client.wait(1).stderr


def test_a_signal_leaves_nothing_behind(lab):
    process = lab.start(program("umsg-perf"), "rtt", "--duration", 600)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    child = int(wait_until(children.read_text, "the process of the test"))
    sockets = Path(f"/proc/{child}/net/unix")

    def own_folder():
        mine = set()
        for fd in Path(f"/proc/{child}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                mine.add(os.readlink(fd)[8:-1])
        found = re.findall(r"(\d+) (/tmp/umsg-perf-\w+)/", sockets.read_text())
        return next((Path(folder) for inode, folder in found if inode in mine), None)

    folder = wait_until(own_folder, "a socket")
    process.stop(-15)
    assert not folder.exists() and not Path(f"/proc/{child}").exists()


@pytest.mark.parametrize("args, cause", [
    ("speed", "no test is called 'speed'"),
    ("--wire copper", "--wire is memif, veth or kernel"),
    ("--size 0", "--size is from"),
    ("--size 32,17m", "not '17m'"),
    ("--mtu 65000", "--mtu is from"),
    ("--storm 10001", "--storm is from"),
    ("storm --wire memif", "storm runs on sockets"),
    ("--duration nan", "--duration is a number"),
    ("--client nowhere", "not an address"),
    ("--client 10.0.0.2:7000 model", "does not run with --client"),
    ("rtt --only nobody", "nothing to measure"),
])
def test_wrong_usage(lab, args, cause):
    process = lab.run(program("umsg-perf"), *args.split(), status=2)
    assert cause in process.stderr and process.stdout == ""
