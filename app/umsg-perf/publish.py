#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Rewrite the tables of docs/performance.md and docs/umsg-perf.md from `umsg-perf --json`."""

import argparse
import json
import os
import platform
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGES = ["performance.md", "umsg-perf.md"]
BLOCK = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
HEADINGS = ["measure", "set-up", "umsg", "against", "ratio", "near", "far", "target"]
UNITS = {"messages_per_s": (1e6, "M/s"), "gbit_per_s": (1, "Gb/s"), "load_gbit_per_s": (1, "Gb/s")}
RATIOS = {"p99_us": "p99_ratios", "load_gbit_per_s": "load_ratios", "max_us": "max_ratios",
          "mean_us": "mean_ratios"}
BASELINES = {
    "kernel": "kernel TCP", "kernel-nagle": "kernel TCP with Nagle", "ucx-tcp": "UCX over TCP",
    "libfabric-tcp": "libfabric's tcp", "libfabric-rxd": "libfabric's rxd",
    "tls": "TLS 1.3", "tls-gathered": "TLS 1.3, in long writes",
}
INLINE, DAEMON, VETH = "memif, inline", "memif, daemon", "veth, inline"
KERNEL = "kernel, inline"
BOTH = (INLINE, DAEMON)
KIB, MIB = 1 << 10, 1 << 20


class Row(NamedTuple):
    measure: str
    test: str
    size: int
    setups: tuple[str, ...]
    baseline: str
    least: float | None = None
    most: float | None = None
    against: str = ""  # if the baseline's name does not say it
    metric: str = ""  # if it is not the test's
    subject: int = 0


TABLES = {
    "main": [
        Row("32 B round trip", "rtt", 32, (INLINE,), "floor", most=1.5),
        Row("", "rtt", 32, (DAEMON,), "floor", most=2),
        Row("", "rtt", 32, (VETH,), "kernel", most=1),
        Row("", "rtt", 32, (VETH,), "ucx-tcp", most=1),
        Row("", "rtt", 32, (KERNEL,), "kernel", most=1.15),
        Row("32 B stream, fast tier", "rate", 32, BOTH, "floor", least=2),
        Row("", "rate", 32, (VETH,), "kernel-nagle", least=1),
        Row("", "rate", 32, (VETH,), "ucx-tcp", least=30),
        Row("", "rate", 32, (KERNEL,), "kernel-nagle", least=10),
        Row("32 B stream, simple tier", "stream", 32, BOTH, "floor", least=1),
        Row("256 B stream, simple tier", "stream", 256, BOTH, "floor", least=1),
        Row("1 KiB stream, simple tier", "stream", KIB, BOTH, "floor", least=0.8),
        Row("32 B to 64 peers in turn", "fanout", 32, BOTH, "umsg", least=0.5, against="one peer"),
        Row("1 MiB stream, sent in place", "bandwidth", MIB, BOTH, "floor", least=0.9),
        Row("", "bandwidth", MIB, (VETH,), "kernel"),
        Row("", "bandwidth", MIB, (KERNEL,), "kernel", least=0.8),
        Row("64 KiB stream, sent in place", "bandwidth", 64 * KIB, (KERNEL,), "kernel", least=0.8),
        Row("1 MiB over `tcp://` to Linux", "to-linux", MIB, ("tap, inline",), "kernel", least=0.7),
        Row("the same from Linux", "from-linux", MIB, ("tap, inline",), "kernel", least=0.7),
        Row("32 B round trip beside a bulk stream", "load", 32, BOTH, "umsg", most=4,
            against="idle"),
        Row("its p99", "load", 32, BOTH, "umsg", most=10, against="idle", metric="p99_us"),
        Row("the bulk stream meanwhile", "load", 32, BOTH, "umsg-load-alone", least=0.8,
            against="alone", metric="load_gbit_per_s"),
        Row("first round trip after 100 ms of quiet", "quiet", 32, ("veth, daemon",), "kernel",
            most=1.5),
        Row("32 B round trip with a key", "key-rtt", 32, (INLINE,), "umsg", most=1.3,
            against="no key"),
        Row("32 B stream with a key", "key-rate", 32, (INLINE,), "umsg", least=0.8,
            against="no key"),
        Row("1 MiB stream with a key, sent in place", "key-bandwidth", MIB, (INLINE,),
            "umsg-in-place", least=0.6, against="no key"),
        Row("", "tls", MIB, (KERNEL,), "tls", least=1),
        Row("", "tls", MIB, (KERNEL,), "tls-gathered", least=1),
        Row("p99 while 10,000 peers open sessions", "storm", 32, (KERNEL,), "umsg-keyed", most=3,
            against="no storm"),
    ],
    "other": [
        Row("32 B round trip", "rtt", 32, (VETH,), "floor", most=1.15),
        Row("", "rtt", 32, (VETH,), "libfabric-tcp", most=1),
        Row("", "rtt", 32, (VETH,), "libfabric-rxd", most=1),
        Row("the same beside a bulk stream", "load", 32, (VETH,), "kernel-loaded",
            against="kernel TCP"),
        Row("the same with 1,000 idle endpoints", "idle", 32, BOTH, "umsg", most=1.2,
            against="none"),
        Row("32 B call", "call", 32, (INLINE,), "umsg", most=1.1, against="a round trip"),
        Row("the same, posted", "call", 32, (INLINE,), "umsg", most=1.1, against="a round trip",
            subject=1),
        Row("1 MiB stream, sent in place", "bandwidth", MIB, (f"{INLINE}, MTU 9000", VETH), "floor",
            least=0.8),
        Row("", "bandwidth", MIB, (VETH,), "kernel-no-tso", against="kernel TCP without TSO"),
        Row("1 MiB stream, simple tier", "bandwidth", MIB, (KERNEL,), "kernel", subject=1),
        Row("64 KiB one way", "pipelining", 64 * KIB, (DAEMON,), "umsg-unpipelined", most=0.75,
            against="no pipelining"),
        Row("64 KiB stream", "pipelining-bandwidth", 64 * KIB, (DAEMON,), "umsg-unpipelined",
            least=1, against="no pipelining"),
        Row("posting 1 MiB in place", "post", MIB, (DAEMON,), "umsg-in-place", most=0.02,
            against="its transfer", metric="post_us"),
        Row("32 B round trip over `tcp://`", "tcp", 32, (INLINE,), "floor", most=2.5),
        Row("", "tcp", 32, (VETH,), "kernel", most=1),
        Row("headers when idle", "headers", 32, (*BOTH, VETH), "umsg-tcp-at-once",
            against="at once"),
        Row("headers on request", "headers", 32, (*BOTH, VETH), "umsg-tcp-at-once",
            against="at once", subject=1),
        Row("waking dormant connections", "dormant", 32, (INLINE,), "umsg-tcp-active",
            against="active ones"),
        Row("1 MiB stream with a key, sent in place", "key-bandwidth", MIB, (VETH,),
            "umsg-in-place", against="no key"),
        Row("1 MiB stream with a key, simple tier", "tls", MIB, (KERNEL,), "tls", subject=1),
        Row("", "tls", MIB, (KERNEL,), "tls-gathered", subject=1),
        *(Row(measure, "storm", 32, (KERNEL,), "umsg-keyed", most=most, against="no storm",
              metric=metric, subject=subject)
          for measure, metric, subject, most in (
              ("mean round trip in a storm", "mean_us", 0, None),
              ("the longest", "max_us", 0, None),
              ("p99 in a storm, on the handshakes' core", "", 1, 3),
              ("the mean there", "mean_us", 1, None),
              ("the longest there", "max_us", 1, None))),
        *(Row(f"the model, {name} one way", "model", size, (DAEMON,), "umsg-unpipelined", 0.8, 1.2,
              against="measured")
          for name, size in (("256 B", 256), ("4 KiB", 4 * KIB), ("64 KiB", 64 * KIB),
                             ("1 MiB", MIB))),
    ],
}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def size_text(size: int) -> str:
    return next(f"{size // unit} {name}" for unit, name in ((MIB, "MiB"), (1024, "KiB"), (1, "B"))
                if size % unit == 0)


def setup_text(figure: Json) -> str:
    mtu = "" if figure["mtu"] == 1500 else f", MTU {figure['mtu']}"
    return f"{figure['wire']}, {figure['layout']}{mtu}"


def target_text(row: Row) -> str:
    if row.least and row.most:
        return f"{row.least}x to {row.most}x"
    return f"≥ {row.least}x" if row.least else f"≤ {row.most}x" if row.most else ""


def ratio_text(row: Row, rounds: Json) -> str:
    ratio = rounds.get(RATIOS.get(row.metric, "ratios"), {}).get(row.baseline)
    if ratio is None:
        return ""
    text = f"{number(ratio)}x"
    return text if (row.least or 0) <= ratio <= (row.most or ratio) else f"**{text}**"


def cells(row: Row, figure: Json | None) -> list[str]:
    """From umsg's own value to the last ratio."""
    against = row.against or BASELINES.get(row.baseline, row.baseline)
    result = figure["results"][row.subject] if figure else {}
    if figure is None or not ratio_text(row, result):
        return ["not run", against, "", "", ""]
    metric = row.metric or figure["metric"]
    divisor, unit = UNITS.get(metric, (1, "µs"))
    return [f"{number(result[metric] / divisor)} {unit}", against,
            *(ratio_text(row, rounds)
              for rounds in (result, result.get("near", {}), result.get("far", {})))]


def table(rows: list[Row], figures: dict[tuple[str, int, str], Json]) -> str:
    lines = [HEADINGS, ["---"] * len(HEADINGS)]
    for row in rows:
        lines += ([row.measure if setup == row.setups[0] else "", setup,
                   *cells(row, figures.get((row.test, row.size, setup))), target_text(row)]
                  for setup in row.setups)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def latest_figures(documents: list[Json]) -> dict[tuple[str, int, str], Json]:
    """A run may see the cores only near or only far. An earlier run then supplies the other."""
    figures: dict[tuple[str, int, str], Json] = {}
    for figure in (figure for document in documents for figure in document["figures"]):
        key = figure["test"], figure["size"], setup_text(figure)
        earlier = {result["name"]: result for result in figures.get(key, {}).get("results", [])}
        for result in figure["results"]:
            for placing in {"near", "far"} & earlier.get(result["name"], {}).keys():
                result.setdefault(placing, earlier[result["name"]][placing])
        figures[key] = figure
    return figures


def machine(document: Json, figures: list[Json]) -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpuinfo)
    pages = sorted({figure[key] for figure in figures
                    for key in ("page_size", "channel_page_size") if figure[key]})
    return (f"Measured on {os.cpu_count()} {'virtual ' if 'hypervisor' in cpuinfo else ''}cores "
            f"({model[1] if model else platform.machine()}, {document['clock_ghz']:.2f} GHz) with "
            f"Linux {platform.release().split('-')[0]}, {document['dpdk']}\nand "
            f"{' and '.join(map(size_text, pages))} pages.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docs", type=Path, default=DOCS, help="the folder of the pages")
    parser.add_argument("runs", metavar="JSON", type=Path, nargs="+",
                        help="runs on this machine; a later figure replaces an earlier one")
    args = parser.parse_args()
    try:
        documents = [json.loads(path.read_text()) for path in args.runs]
    except (OSError, ValueError) as error:
        sys.exit(f"publish.py: {error}")
    figures = latest_figures(documents)

    def rewrite(block: re.Match[str]) -> str:
        text = (machine(documents[0], list(figures.values())) if block[2] == "machine"
                else table(TABLES[block[2]], figures))
        return f"{block[1]}{text}\n{block[3]}"

    for page in (args.docs / name for name in PAGES):
        page.write_text(BLOCK.sub(rewrite, page.read_text()))


if __name__ == "__main__":
    main()
