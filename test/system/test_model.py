# SPDX-License-Identifier: BSD-3-Clause
"""spin checks lib/native/streams.pml exhaustively, and finds a bug without each of its rules."""

import re
import subprocess

import pytest

from harness import SOURCE

MODEL = SOURCE / "lib/native/streams.pml"
RULES = dict(re.findall(r"^#define RULE_(\w+) (\d+)$", MODEL.read_text(), re.MULTILINE))


def build(folder, *bounds):
    subprocess.run(["spin", "-a", *bounds, MODEL], cwd=folder, check=True)
    subprocess.run(["cc", "-O1", "-w", "-DSAFETY", "-DNOREDUCE", "-o", "pan", "pan.c"],
                   cwd=folder, check=True)
    return folder


def search(folder, table_bits=21, **env):
    return subprocess.run(["./pan", f"-w{table_bits}", "-n"], cwd=folder, env=env, check=True,
                          capture_output=True, text=True).stdout


def assert_exhausted(report):
    assert "errors: 0" in report, report
    assert not re.search("too small|not completed|out of memory", report, re.IGNORECASE), report
    assert int(re.search(r"(\d+) states, stored", report)[1]) > 100_000


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    return build(tmp_path_factory.mktemp("model"))


def test_the_promise_holds(checker):
    assert_exhausted(search(checker))


@pytest.mark.parametrize("rule", RULES, ids=str.lower)
def test_the_promise_breaks_without(checker, rule):
    assert re.search(r"assertion violated .*arrived", search(checker, WITHOUT=RULES[rule]))


@pytest.mark.full
@pytest.mark.parametrize("bound", ["MESSAGES=3", "FAULTS=3", "TICKS=2"])
def test_the_promise_holds_within_wider_bounds(tmp_path, bound):
    assert_exhausted(search(build(tmp_path, f"-D{bound}"), table_bits=24))
