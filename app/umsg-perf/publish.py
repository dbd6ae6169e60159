#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Rewrite the tables of docs/performance.md from the output of `umsg-perf --json`."""

import argparse
import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
BLOCK = re.compile(r"(<!-- (\w+)([\w -]*) -->\n).*?(<!-- end -->)", re.DOTALL)
HEADINGS = {
    "p50_us": "p50 µs", "p99_us": "p99 µs", "p999_us": "p99.9 µs", "mean_us": "mean µs",
    "one_way_us": "one-way µs", "post_us": "post µs", "messages_per_s": "M messages/s",
    "gbit_per_s": "Gb/s", "load_gbit_per_s": "load Gb/s", "application_cycles": "application",
    "rings_cycles": "rings", "engine_cycles": "engine", "wire_cycles": "wire",
    "overhead_us": "host µs", "gap_us": "gap µs",
}
MEMIF, JUMBO, DAEMON = "memif, inline", "memif, inline, MTU 9000", "memif, daemon"
VETH = "veth, inline"
MIB = 1 << 20

# Test, size, set-up, what the first contender is compared with, and the bounds of the ratio.
TARGETS: list[tuple[str, int, str, str, float | None, float | None]] = [
    ("rtt", 32, MEMIF, "floor", None, 1.4),
    ("rtt", 32, DAEMON, "floor", None, 3),
    ("rtt", 32, DAEMON, "p99 / p50", None, 2),
    ("rtt", 32, VETH, "floor", None, 1.15),
    *(("rtt", 32, VETH, peer, None, 1)
      for peer in ("kernel", "ucx-tcp", "libfabric-tcp", "libfabric-rxd")),
    ("rate", 32, MEMIF, "floor", 2, None),
    ("rate", 32, DAEMON, "floor", 2, None),
    ("rate", 32, VETH, "ucx-tcp", 30, None),
    ("rate", 32, VETH, "kernel-nagle", 1, None),
    *(("bandwidth", MIB, setup, "floor", 0.8, None) for setup in (MEMIF, JUMBO, VETH)),
    ("pipelining", 65536, DAEMON, "umsg-unpipelined", None, 0.75),
    ("pipelining-bandwidth", 65536, DAEMON, "umsg-unpipelined", 1, None),
    ("post", MIB, DAEMON, "umsg-in-place", None, 0.02),
    ("idle", 32, MEMIF, "umsg", None, 1.2),
    ("idle", 32, DAEMON, "umsg", None, 1.2),
    ("tcp", 32, MEMIF, "floor", None, 2.5),
    ("tcp", 32, VETH, "kernel", None, 1),
    *(("model", size, DAEMON, "umsg-unpipelined", 0.8, 1.2) for size in (256, 4096, 65536, MIB)),
]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def cell(result: Json, key: str) -> str:
    return number(result[key] / (1e6 if key == "messages_per_s" else 1)) if key in result else ""


def size_text(size: int) -> str:
    return next(f"{size // unit} {name}" for unit, name in ((MIB, "MiB"), (1024, "KiB"), (1, "B"))
                if size % unit == 0)


def setup_text(figure: Json) -> str:
    mtu = "" if figure["mtu"] == 1500 else f", MTU {figure['mtu']}"
    return f"{figure['wire']}, {figure['layout']}{mtu}"


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (headings, ["---"] * len(headings), *rows))


def ratios(figure: Json, baseline: str) -> str:
    return ", ".join(f"{number(result['ratios'][baseline])}x" for result in figure["results"]
                     if baseline in result.get("ratios", ()))


def rows_table(figures: list[Json], keys: list[str]) -> str:
    """A row for each contender."""
    def rows() -> Iterator[list[str]]:
        for figure in figures:
            label = f"{size_text(figure['size'])}, {setup_text(figure)}"
            for result in figure["results"]:
                yield [label, result["name"], *(cell(result, key) for key in keys),
                       result.get("skipped") or ratios(figure, result["name"])]
                label = ""
    return table(["set-up", "contender", *(HEADINGS[key] for key in keys), "ratio"], rows())


def grid_table(figures: list[Json]) -> str:
    """A row for each figure, and a column for each contender."""
    def row(figure: Json) -> list[str]:
        cells = {result["name"]: f"{cell(result, figure['metric'])} "
                 f"({ratios(figure, result['name'])})".removesuffix(" ()")
                 for result in figure["results"]}
        return [setup_text(figure), size_text(figure["size"]),
                *(cells.get(name, "") for name in names)]

    names = list({result["name"]: 0 for figure in figures for result in figure["results"]})
    return table(["set-up", "size", *names], map(row, figures))


def target_rows(figures: list[Json]) -> Iterator[list[str]]:
    found = {(figure["test"], figure["size"], setup_text(figure)): figure for figure in figures}
    for test, size, setup, baseline, low, high in TARGETS:
        figure = found.get((test, size, setup), {"results": [{}]})
        first = figure["results"][0]
        ratio = first.get("ratios", {}).get(baseline)
        if baseline == "p99 / p50" and "p50_us" in first:
            ratio = first["p99_us"] / first["p50_us"]
        goal = f"{low}x to {high}x" if low and high else f"≥ {low}x" if low else f"≤ {high}x"
        row = [f"`{test}`, {size_text(size)}", setup, baseline, goal]
        if ratio is None:
            yield [*row, "not run", "", ""]
        else:
            met = (low or 0) <= ratio <= (high or ratio)
            key = "post_us" if "post_us" in first else figure["metric"]
            yield [*row, f"{number(ratio)}x", "yes" if met else "**no**",
                   f"{cell(first, key)} {HEADINGS[key].split(' ', key.endswith('_us'))[-1]}"]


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
    parser.add_argument("runs", metavar="JSON", type=Path, nargs="+",
                        help="runs on this machine; a later figure replaces an earlier one")
    try:
        documents = [json.loads(path.read_text()) for path in parser.parse_args().runs]
    except (OSError, ValueError) as error:
        sys.exit(f"publish.py: {error}")
    figures = list({(figure["test"], figure["size"], setup_text(figure)): figure
                    for document in documents for figure in document["figures"]}.values())

    def rewrite(block: re.Match[str]) -> str:
        kind, words = block[2], block[3].split()
        chosen = [figure for figure in figures if figure["test"] in words]
        if kind == "machine":
            text = machine(documents[0], figures)
        elif kind == "targets":
            text = table(["test", "set-up", "against", "target", "measured", "met", "umsg"],
                         target_rows(figures))
        elif not chosen:
            sys.exit(f"publish.py: these runs lack the test {words[0]}")
        elif kind == "grid":
            text = grid_table(chosen)
        else:
            text = rows_table(chosen, [word for word in words if word in HEADINGS])
        return f"{block[1]}{text}\n{block[4]}"

    PAGE.write_text(BLOCK.sub(rewrite, PAGE.read_text()))


if __name__ == "__main__":
    main()
