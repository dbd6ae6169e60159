# SPDX-License-Identifier: BSD-3-Clause
"""The Python package as it is built, and what its tests share."""

import contextlib
import importlib
import os
import sys

import pytest

from harness import BUILD, Lab

PACKAGES = BUILD / "python"
sys.path.insert(0, str(PACKAGES))
umsg = importlib.import_module("umsg")
SMALL = dict(max_message=1 << 20, queue_depth=64)


@pytest.fixture(scope="module")
def node():
    """One node for a whole file, which is the default one."""
    with Lab() as lab:
        os.environ["PYTHONPATH"] = str(PACKAGES)
        yield lab.node("default", lab.memif(), "10.0.0.1/24")


@contextlib.contextmanager
def fails_with(number, text=None):
    with pytest.raises(OSError, match=text) as caught:
        yield caught
    assert caught.value.errno == number, caught.value
