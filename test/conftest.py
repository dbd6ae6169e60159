# SPDX-License-Identifier: BSD-3-Clause
"""Options and fixtures of the system tests. docs/testing.md describes them."""

import faulthandler
import os
import signal
from pathlib import Path

import pytest

# So that a failed assertion shows its values in the modules that tests share, too.
pytest.register_assert_rewrite(*(path.stem for path in Path(__file__).parent.glob("system/*.py")))

import releases  # noqa: E402
from harness import PROFILES, Lab  # noqa: E402
from harness.nic import UNFIT  # noqa: E402

QUICK_LIMIT = 180
FULL_LIMIT = 1800
GRACE = 30
TERMINAL = pytest.StashKey[int]()


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the long scenarios at full size")
    parser.addoption("--repeat", type=int, default=1, metavar="N", help="run each test N times")
    parser.addoption("--key", action="store_true", help="give the nodes a key")
    parser.addoption("--nic", choices=PROFILES, help="give the nodes this model of a NIC")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: runs only under --full")
    config.addinivalue_line("markers", "alone: never runs beside another test")
    config.stash[TERMINAL] = os.dup(2)  # before a test's output is captured
    # Clean up after SIGTERM as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_generate_tests(metafunc):
    if metafunc.config.option.repeat > 1:
        metafunc.parametrize("seed", range(1, metafunc.config.option.repeat + 1), indirect=True)


def pytest_collection_modifyitems(config, items):
    if not config.option.full:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]
    # The longest file would otherwise start last, and keep the other workers waiting.
    items.sort(key=lambda item: item.path.name != "test_vfio.py")


def pytest_runtest_setup(item):
    if item.get_closest_marker("alone") and hasattr(item.config, "workerinput"):
        pytest.skip("cannot run beside other tests: run pytest -m alone, without -n")
    for reason, (profiles, tests) in UNFIT.items():
        if item.config.option.nic in profiles and item.originalname in tests:
            pytest.skip(reason)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when == "call" and "lab" in item.funcargs:
        report.sections += [(str(p), p.tail()) for p in item.funcargs["lab"].processes[-40:]]


@pytest.fixture(autouse=True)
def seed(request):
    """1, or the number of the round under --repeat."""
    return getattr(request, "param", 1)


@pytest.fixture
def size(request):
    """size(QUICK, FULL) gives the second under --full, else the first."""
    return lambda quick, full: full if request.config.option.full else quick


@pytest.fixture(autouse=True)
def time_limit(pytestconfig, size):
    """time_limit(SECONDS) gives the test that long on top of the usual limit."""
    def allow(extra):
        seconds = size(QUICK_LIMIT, FULL_LIMIT) + extra
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {seconds} s"))
        signal.alarm(seconds)
        # That handler cannot run while a call into C hangs.
        faulthandler.dump_traceback_later(seconds + GRACE, exit=True,
                                          file=pytestconfig.stash[TERMINAL])

    allow(0)
    yield allow
    faulthandler.cancel_dump_traceback_later()
    signal.alarm(0)


@pytest.fixture
def lab(request):
    with Lab(request.config.option.nic, bool(request.node.get_closest_marker("alone"))) as opened:
        if request.config.option.key:
            opened.encrypt()
        yield opened


@pytest.fixture(scope="session")
def release(request):
    """The first release, or under @releases.each all in turn. It builds outside the time limit."""
    return releases.Release(getattr(request, "param", releases.OLDEST))
