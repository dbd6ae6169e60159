#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""usage: check-includes.py [TOP]

Check that the includes of lib/ and drivers/ point one way: down the table below between folders,
and in no circle between modules (x.c with x.h).
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

DPDK = "DPDK"
DRIVER = "drivers/net/umsg"
PROTOCOL_NEEDS = {DPDK, "lib/base", "lib/proto", "lib/inet"}
ENGINE_NEEDS = PROTOCOL_NEEDS | {"lib/seal", "lib/native", "lib/tcp", "lib/channel"}
PORT_NEEDS = ENGINE_NEEDS | {"lib/engine", "lib/umsg", DRIVER}
# Each of the driver's folders may use those before it.
DRIVER_FOLDERS = [f"{DRIVER}/{part}" for part in ("port", "node", "observe", "control", "ethdev")]

MAY_USE: dict[str, set[str]] = {
    "lib/base": {DPDK},
    "lib/proto": {DPDK, "lib/base"},
    "lib/inet": {DPDK, "lib/base", "lib/proto"},
    "lib/seal": {"lib/base"},
    "lib/native": PROTOCOL_NEEDS | {"lib/seal"},
    "lib/tcp": PROTOCOL_NEEDS,
    "lib/engine": ENGINE_NEEDS,
    "lib/channel": set(),
    "lib/umsg": {"lib/channel"},
    "lib/fabric": {"lib/umsg"},
    DRIVER: {DPDK, "lib/umsg"},
    **{folder: PORT_NEEDS | set(DRIVER_FOLDERS[:i]) for i, folder in enumerate(DRIVER_FOLDERS)},
}

# As the meson files give them, after the including file's own folder.
SEARCH_PATH = ("lib", "lib/umsg", DRIVER)
INCLUDE = re.compile(r'\s*#\s*include\s*(?P<text>[<"](?P<name>[^>"]+)[>"])')
DPDK_HEADER = re.compile(r"(rte_\w+|ethdev_\w+|\w+_driver)\.h")


class Include(NamedTuple):
    file: Path
    line: int
    text: str
    target: Path | None  # None for a header from outside the tree

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: #include {self.text}"


def read_includes(top: Path, file: Path) -> Iterator[Include]:
    for number, line in enumerate((top / file).read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            places = (Path(os.path.normpath(Path(folder, match["name"])))
                      for folder in (str(file.parent), *SEARCH_PATH))
            target = next((place for place in places if (top / place).is_file()), None)
            yield Include(file, number, match["text"], target)


def against_table(include: Include) -> Iterator[str]:
    folder = str(include.file.parent)
    if include.target is not None:
        used = str(include.target.parent)
    elif DPDK_HEADER.fullmatch(Path(include.text[1:-1]).name):
        used = DPDK
    else:
        if include.text.startswith('"'):
            yield f"{include}: no such file in the tree"
        return
    if folder in MAY_USE and used != folder and used not in MAY_USE[folder]:
        yield f"{include}: {folder} may not use {used}"


def module(path: Path) -> Path:
    return path.with_suffix("")


def circles(includes: list[Include]) -> Iterator[str]:
    uses: dict[Path, dict[Path, Include]] = defaultdict(dict)
    for include in includes:
        if include.target is not None and module(include.target) != module(include.file):
            uses[module(include.file)].setdefault(module(include.target), include)
    while True:
        try:
            TopologicalSorter(uses).prepare()
            return
        except CycleError as error:
            steps = [uses[user].pop(used) for user, used in pairwise(reversed(error.args[1]))]
            yield "\n    ".join(["a circle of includes:", *map(str, steps)])


def problems(top: Path) -> Iterator[str]:
    files = sorted(path.relative_to(top) for root in ("lib", "drivers")
                   for path in (top / root).rglob("*.[ch]"))
    if not files:
        yield f"{top}: no C files in lib/ or drivers/"
    for file in files:
        if str(file.parent) not in MAY_USE:
            yield f"{file}: add {file.parent} to the table in devtools/check-includes.py"
    includes = [include for file in files for include in read_includes(top, file)]
    for include in includes:
        yield from against_table(include)
    yield from circles(includes)


def main() -> None:
    if len(sys.argv) > 2 or sys.argv[-1].startswith("-"):
        sys.exit(__doc__)
    top = Path(sys.argv[1]) if len(sys.argv) == 2 else Path(__file__).resolve().parents[1]
    sys.exit("\n".join(problems(top)) or 0)


if __name__ == "__main__":
    main()
