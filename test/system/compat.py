# SPDX-License-Identifier: BSD-3-Clause
"""The records in test/compat: how they are made, and how a build is compared with them."""

import json
import os
import random
import re
import signal
import sys
import zlib

import releases
from harness import SOURCE, VERSION, Lab
from harness.build import LIBRARY

RECORDS = SOURCE / "test/compat"
HEADER = SOURCE / "lib/umsg/rte_umsg.h"
# Each release has a folder with these two files.
ABI, CONSTANTS = "librte_umsg.abi", "constants.txt"
ABI_FOLDERS = sorted(path.parent for path in RECORDS.glob(f"*/{ABI}"))
WIRE_VERSION = int(re.search(r"define WIRE_VERSION (\d+)",
                             (SOURCE / "lib/native/wire.h").read_text())[1])
# One for every version there has been. Beside each, in a .jsonl file, is what its programs sent,
# in the form that umsg-replay prints.
CAPTURES = [RECORDS / f"wire-v{version}.pcap" for version in range(1, WIRE_VERSION + 1)]
# The same with a key. Beside each is its key log too.
SEALED_CAPTURES = [RECORDS / f"sealed-v{version}.pcap" for version in range(2, WIRE_VERSION + 1)]


def describe_abi(lab, library, header):
    return lab.run("abidw", "--header-file", header.name, "--drop-private-types",
                   "--exported-interfaces-only", "--drop-undefined-syms", "--no-architecture",
                   "--no-corpus-path", "--no-comp-dir-path", "--no-elf-needed", "--no-show-locs",
                   "--short-locs", "--type-id-style", "hash", library, cwd=header.parent).stdout


def list_constants(lab, header):
    """Flags and enumerators, which programs compile in and abidiff does not see."""
    names = re.findall(r"^(?:\t|#define )(RTE_UMSG_\w+)[ ,]", header.read_text(), re.MULTILINE)
    prints = "".join(f'printf("{name} %lld\\n", (long long){name});' for name in sorted(names))
    source = lab.folder / "constants.c"
    source.write_text(f"#include <stdio.h>\nint main(void) {{ {prints} }}\n")
    lab.run("cc", "-include", header, source, "-o", source.with_suffix(""))
    return lab.run(source.with_suffix("")).stdout


def abi_breaks(lab, library, header):
    """Describe what would break a program that was built against any recorded library."""
    current = lab.folder / "current.abi"
    current.write_text(describe_abi(lab, library, header))
    assert "<function-decl" in current.read_text(), f"{library} has no debugging information"
    constants, breaks = list_constants(lab, header).splitlines(), []
    for folder in ABI_FOLDERS:
        breaks += [f"true in {folder.name}, and no longer: {line}"
                   for line in (folder / CONSTANTS).read_text().splitlines()
                   if line not in constants]
        diff = lab.run("abidiff", "--no-default-suppression", "--no-added-syms", folder / ABI,
                       current, status=None)
        if diff.status != 0:
            breaks.append(f"since {folder.name}: {diff.stdout}{diff.stderr}")
    return "\n".join(breaks)


def record_abi(lab):
    if VERSION in releases.COMMITS:
        sys.exit(f"{VERSION} has been released: raise the version in meson.build first")
    folder = RECORDS / VERSION
    folder.mkdir(exist_ok=True)
    (folder / ABI).write_text(describe_abi(lab, LIBRARY, HEADER))
    (folder / CONSTANTS).write_text(list_constants(lab, HEADER))


def change_key(lab):
    """Have the nodes replace their sessions."""
    lab.key_file.write_text(f"{os.urandom(32).hex()}\n{lab.key_file.read_text()}")
    for node in lab.nodes:
        node.process.signal(signal.SIGHUP)
        node.process.expect("reloaded", "stderr")


def record_traffic(lab, capture, *args):
    """Empty, packed and long messages both ways, over a faulty link. Any key changes midway."""
    if capture.exists():
        sys.exit(f"{capture.name} exists: remove it first, unless its version has been released")
    a, b, link = lab.faulty_nodes(*args, loss=10, duplicate=5, reorder=10,
                                  pcap=lab.folder / "wire.pcap")
    ends = a.open("7001"), b.open("7002")
    generator = random.Random(1)
    sent = []
    for step, burst in enumerate(([5], [0, 1, 48, 49], [20] * 12, [1400, 1500, 3], [24_000, 7])):
        if lab.key_file and step == 2:
            change_key(lab)
        for sender, receiver in (ends, ends[::-1]):
            for data in map(generator.randbytes, burst):
                sender.send(receiver.address, data)
                sent.append(dict(proto="umsg", src=sender.address, dst=receiver.address,
                                 len=len(data), crc32=f"{zlib.crc32(data):08x}"))
        assert [end.flush() for end in ends] == [None, None]
    assert link.end_capture()["loss"] > 0 and a.counter("native.repairs") > 0
    capture.write_bytes((lab.folder / "wire.pcap").read_bytes())
    capture.with_suffix(".jsonl").write_text("".join(json.dumps(each) + "\n" for each in sent))


def record_wire(lab):
    record_traffic(lab, CAPTURES[-1])


def record_sealed(lab):
    log = lab.folder / "key-log"
    lab.encrypt()
    record_traffic(lab, SEALED_CAPTURES[-1], "--key-log", log)
    lines = dict.fromkeys(log.read_text().splitlines(keepends=True))  # both nodes write each
    assert len(lines) >= 4
    SEALED_CAPTURES[-1].with_suffix(".keylog").write_text("".join(lines))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with Lab() as opened:
            {"abi": record_abi, "wire": record_wire, "sealed": record_sealed}[name](opened)
