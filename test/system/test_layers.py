# SPDX-License-Identifier: BSD-3-Clause
"""The check of includes, on made-up trees; and the calls that a shared header hides from it."""

import subprocess
from graphlib import TopologicalSorter

import pytest

from harness.build import BUILD, SOURCE

DRIVER = "drivers/net/umsg/"
SOUND = {
    "lib/base/slab.h": "<rte_common.h> <stdint.h>",
    "lib/inet/route.h": '"base/slab.h"',
    "lib/tcp/input.c": '"tcp/input.h" "tcp/output.h" "inet/route.h"',
    "lib/tcp/input.h": "",
    "lib/tcp/output.c": '"output.h"',
    "lib/tcp/output.h": "",
    "lib/channel/channel.h": "<string.h>",
    "lib/umsg/rte_umsg.h": "",
    "lib/umsg/send.c": '"rte_umsg.h" "channel/channel.h"',
    "lib/fabric/send.c": "<rte_umsg.h> <rdma/fabric.h>",
    DRIVER + "log.h": "<rte_log.h>",
    DRIVER + "ethdev/ethdev.c": '"control/client.h" "observe/stats.h"',
    DRIVER + "port/port.h": '"log.h" <rte_ethdev.h>',
    DRIVER + "control/client.h": '"port/port.h"',
    DRIVER + "control/client.c": '"observe/stats.h"',
    DRIVER + "observe/stats.h": "",
}


def check(top, files):
    for name, includes in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("".join(f"#include {each}\n" for each in includes.split()))
    return subprocess.run([SOURCE / "devtools/check-includes.py", top], capture_output=True,
                          text=True)


def test_a_sound_tree_passes_and_an_empty_one_does_not(tmp_path):
    assert "no C files" in check(tmp_path, {}).stderr
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("file, include, reason", [
    ("lib/base/timers.c", '"inet/route.h"', "lib/base may not use lib/inet"),
    ("lib/native/flow.c", "<tcp/input.h>", "lib/native may not use lib/tcp"),
    ("lib/inet/arp.c", '"../tcp/input.h"', "lib/inet may not use lib/tcp"),
    ("lib/umsg/recv.c", "<rte_mbuf.h>", "lib/umsg may not use DPDK"),
    ("lib/channel/heap.c", '"rte_common.h"', "lib/channel may not use DPDK"),
    ("lib/fabric/av.c", "<ethdev_driver.h>", "lib/fabric may not use DPDK"),
    ("lib/fabric/av.c", '"channel/channel.h"', "lib/fabric may not use lib/channel"),
    ("lib/tcp/open.c", '"tcp/missing.h"', "no such file"),
    (DRIVER + "port/tap.c", '"observe/stats.h"', f"may not use {DRIVER}observe"),
    ("lib/tcp/output.c", '"tcp/input.h"', 'lib/tcp/input.c:2: #include "tcp/output.h"'),
    (DRIVER + "observe/capture.c", '"control/client.h"', f"may not use {DRIVER}control"),
    (DRIVER + "compat.h", '"port/port.h"', f"may not use {DRIVER}port"),
])
def test_a_wrong_include_is_named(tmp_path, file, include, reason):
    result = check(tmp_path, SOUND | {file: include})
    assert result.returncode == 1
    assert f"{file}:1: #include {include}" in result.stderr and reason in result.stderr


def test_a_folder_must_be_in_the_table(tmp_path):
    result = check(tmp_path, SOUND | {"lib/quic/quic.c": ""})
    assert result.returncode == 1 and "add lib/quic to the table" in result.stderr


def symbols(path, kind):
    return set(subprocess.check_output(["nm", "-gj", kind, path], text=True).split())


@pytest.mark.parametrize("folder", ["lib/umsg", "lib/fabric"])
def test_files_that_share_a_header_call_one_way(folder):
    objects = [path for path in (BUILD / folder).glob("*.p/*.c.o")
               if (SOURCE / folder / path.stem).exists()]
    assert objects, f"{folder} is not built"
    owners = {name: path.stem for path in objects for name in symbols(path, "--defined-only")}
    calls = {path.stem: {owners[name] for name in symbols(path, "-u") & owners.keys()}
             for path in objects}
    assert any(calls.values())
    TopologicalSorter(calls).prepare()
