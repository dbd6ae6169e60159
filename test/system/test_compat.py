# SPDX-License-Identifier: BSD-3-Clause
"""What is released keeps working: the library's ABI, the wire, and the channel's version."""

import json
import re
import shutil

import pytest

import compat
import releases
from harness import SOURCE, program
from harness.build import LIBRARY


def edited_library(lab, *edits):
    """Build librte_umsg after each (file, old, new), and return it and its header."""
    tree = lab.folder / "lib"
    for folder in ("channel", "umsg"):
        shutil.copytree(SOURCE / "lib" / folder, tree / folder)
    for name, old, new in edits:
        text = (tree / name).read_text()
        assert old in text, name
        (tree / name).write_text(text.replace(old, new, 1))
    library = tree / LIBRARY.readlink().name
    lab.run("cc", "-std=c11", "-D_GNU_SOURCE", "-g", "-fPIC", "-shared", "-I", tree,
            *tree.glob("*/*.c"), "-lbsd", f"-Wl,-soname,{library.name}",
            f"-Wl,--version-script={tree}/umsg/version.map", "-o", library)
    return library, tree / "umsg/rte_umsg.h"


def test_abi_is_compatible_with_the_record_of_each_release(lab):
    assert {folder.name for folder in compat.ABI_FOLDERS} >= set(releases.COMMITS)
    breaks = compat.abi_breaks(lab, LIBRARY, compat.HEADER)
    assert not breaks, f"{breaks}\nSee Compatibility in CONTRIBUTING.md."


def test_guard_allows_additions_and_private_changes(lab):
    reserved = re.search(r"uint64_t reserved\[\d+\];", compat.HEADER.read_text())[0]
    assert not compat.abi_breaks(lab, *edited_library(
        lab,
        ("umsg/rte_umsg.h", reserved, f"union {{ {reserved} uint32_t option; }};"),
        ("umsg/rte_umsg.h", "/* Endpoints */", "#define RTE_UMSG_F_NEW (1u << 31)"),
        ("umsg/error.c", "static const", "int rte_umsg_new(void) { return 0; }\nstatic const"),
        ("umsg/version.map", "};", "};\nUMSG_NEW { global: rte_umsg_new; } UMSG_1;"),
        ("umsg/ep.h", "struct rte_umsg_ep {", "struct rte_umsg_ep { long private;")))


def test_guard_names_each_break(lab):
    breaks = compat.abi_breaks(lab, *edited_library(
        lab,
        ("umsg/rte_umsg.h", "struct rte_umsg_event {", "struct rte_umsg_event { long first;"),
        ("umsg/rte_umsg.h", "RTE_UMSG_EV_MESSAGE = 1", "RTE_UMSG_EV_MESSAGE = 2"),
        ("umsg/version.map", "rte_umsg_flush;", "")))
    for name in ("struct rte_umsg_event", "RTE_UMSG_EV_SENT 2", "[D] 'function int rte_umsg_flush"):
        assert name in breaks


@pytest.mark.parametrize("ip", ["10.0.0.1", "10.0.0.2"])
@pytest.mark.parametrize("capture", compat.CAPTURES + compat.SEALED_CAPTURES,
                         ids=lambda path: path.stem)
def test_recorded_capture_replays(lab, capture, ip):
    sent = map(json.loads, capture.with_suffix(".jsonl").read_text().splitlines())
    expected = [message for message in sent if message["dst"].startswith(f"{ip}:")]
    keys = ["--key-log", capture.with_suffix(".keylog")] * (capture in compat.SEALED_CAPTURES)
    replay = lab.run(program("umsg-replay"), capture, "--ip", ip, "--json", *keys)
    assert expected and list(map(json.loads, replay.stdout.splitlines())) == expected


def test_every_wire_version_has_its_capture():
    assert set(compat.RECORDS.glob("*.pcap")) == {*compat.CAPTURES, *compat.SEALED_CAPTURES}


def test_different_channel_versions_are_named(lab):
    library, _ = edited_library(
        lab, ("channel/control.h", "#define CONTROL_VERSION ", "#define CONTROL_VERSION 1 + "))
    node = lab.node("a", lab.memif(), "10.0.0.1/24")
    for command in (["stat"], ["echo", "7000"]):
        other = node.umsg(*command, env=dict(LD_LIBRARY_PATH=library.parent)).wait(1)
        assert "the library and the node have different channel versions" in other.stderr
    node.umsg("stat").wait()
