# SPDX-License-Identifier: BSD-3-Clause
"""umsg stat --prometheus, judged by promtool."""

import fcntl
import getpass
import re
import shutil
import subprocess
import tempfile

import pytest

from exchanges import outcome
from harness import BUILD, program, wait_until
from pages import section

UNPACK = """apt-get -qq -o "APT::Sandbox::User=$1" download prometheus
    dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool
    mv usr/bin/promtool .."""


@pytest.fixture(scope="session")
def promtool():
    """Debian's package is unpacked and not installed, since that would start a server."""
    if installed := shutil.which("promtool"):
        return installed
    with open(BUILD / "promtool.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (BUILD / "promtool").exists():
            with tempfile.TemporaryDirectory(dir=BUILD) as work:
                subprocess.run(["sh", "-ec", UNPACK, "-", getpass.getuser()], cwd=work, check=True)
    return BUILD / "promtool"


def checked(promtool, text):
    """The samples, by series without the prefix and the node's label."""
    verdict = subprocess.run([promtool, "check", "metrics"], input=text, text=True,
                             capture_output=True)
    assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")
    samples = re.findall(r'^umsg_(\w+)\{node="\w+",?(.*)\} (\S+)$', text, re.M)
    found = {f"{name} {labels}".strip(): float(value) for name, labels, value in samples}
    assert len(found) == len(re.findall("^[^#]", text, re.M))
    return found


def scrape(promtool, node):
    return checked(promtool, node.umsg("stat", "--prometheus", build=BUILD).wait().stdout)


def test_metrics_follow_traffic_and_never_go_back(lab, promtool, seed):
    a, b, _ = lab.faulty_nodes(loss=5, seed=seed)
    idle = scrape(promtool, a)
    for lab.scheme in "", "tcp://:":
        receiver = b.traffic("7000", receive=200, max=3000, uniform=True)
        a.traffic(to=b.address(7000), send=200, max=3000, uniform=True).wait()
        receiver.wait()
    lab.scheme = ""
    endpoint, stray = a.open(), b.open("udp://:53")
    unclaimed = 'dropped_frames_total layer="engine",reason="unclaimed"'
    wait_until(lambda: a.stat()["endpoints_closing"] == 0, "the senders' end")
    wait_until(lambda: stray.send("udp://10.0.0.1:53", b"for nobody") or
               a.counter("engine.drop_unclaimed"), "a drop")
    before, busy, after = a.stat(), scrape(promtool, a), a.stat()

    assert busy["native_messages_sent_total"] == 200 and busy[unclaimed] > idle[unclaimed]
    assert busy["native_repairs_total"] == after["counters"]["native"]["repairs"] > 0
    assert busy['endpoints transport="native"'] == 1 == busy["up"] == busy["link_up"]
    assert busy['endpoint_memory_bytes transport="native"'] == after["endpoints"][0]["memory"]
    assert busy["mbufs"] > busy["mbufs_in_use"] and busy["resident_memory_bytes"] > 1 << 20
    for protocol in "native", "tcp":
        label = f'protocol="{protocol}"'
        buckets = [(float(series.split('"')[-2]), count) for series, count in busy.items()
                   if series.startswith(f"round_trip_seconds_bucket {label}")]
        bounds, totals = map(list, zip(*buckets))
        assert bounds == [2 ** power / 1e9 for power in range(10, 30)] + [float("inf")]
        assert totals == sorted(totals) and totals[-1] == busy[f"round_trip_seconds_count {label}"]
        least, most = (sum(each["round_trips"][protocol]["counts"]) for each in (before, after))
        assert 0 < least <= totals[-1] <= most
        counts = [total - lower for total, lower in zip(totals, [0, *totals])]
        least, most = (sum(bound * count for bound, count in zip(edges, counts) if count)
                       for edges in ([0, *bounds], bounds))
        assert least - 1e-6 <= busy[f"round_trip_seconds_sum {label}"] <= most

    endpoint.close()
    later = scrape(promtool, a)
    assert {series for series in idle.keys() ^ later.keys() if "problem" not in series} == set()
    assert [series for series in busy if re.search(r"_(total|bucket|sum|count)\b", series) and
            not idle[series] <= busy[series] <= later[series]] == []


def test_problems_keys_and_odd_text(lab, promtool):
    lab.encrypt()
    a = lab.node("a", f'memif:{lab.folder}/"é\\n\n}}', "10.0.0.1/24")
    wait_until(lambda: a.stat()["problems"], "the link's problem")
    found = scrape(promtool, a)
    info, = (series for series in found if series.startswith("node_info"))
    assert rf'device="memif:{lab.folder}/\"é\\n\n}}"' in info
    assert (found["problems"], found['problem problem="link"'], found["link_up"]) == (1, 1, 0)
    assert (found["encryption_enabled"], found["encryption_keys"]) == (1, 1)
    assert found["encryption_plain_allowed"] == 0 == found["encryption_sessions"]


def test_an_old_node_gives_what_it_has(lab, promtool, release):
    a = lab.node("a", lab.memif(), "10.0.0.1/24", build=release.build)
    assert outcome(a.open(), a.open().address) is None
    found = scrape(promtool, a)
    assert found["native_messages_sent_total"] == 1 and found['endpoints transport="native"'] == 2
    assert not [series for series in found if "round_trip" in series]


def test_the_textfile_recipe_shows_a_node_that_is_down(lab, promtool):
    line = re.search(r"^    \* \* \* \* \* root (.*)", section("docs/monitoring.md"), re.M)
    script = line[1].replace("/var/lib/prometheus/node-exporter", str(lab.folder))
    node = lab.node("default", lab.memif(), "10.0.0.1/24")

    def collect():
        lab.run("sh", "-c", f"PATH={program('umsg').parent}:$PATH; {script}")
        return checked(promtool, (lab.folder / "umsg.prom").read_text())

    assert collect()["up"] == 1
    node.stop()
    assert collect() == {"up": 0}
    assert "no such node" in node.umsg("stat", "--prometheus").wait(1).stderr
