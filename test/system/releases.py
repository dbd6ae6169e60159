# SPDX-License-Identifier: BSD-3-Clause
"""The releases in test/compat/releases.txt, built from their commits into build/releases/."""

import fcntl
import json
import re
import shutil
import subprocess

import pytest

from harness import BUILD, SOURCE, wait_until
from harness.build import DRIVER, LIBRARY, library

LIST = SOURCE / "test/compat/releases.txt"
COMMITS = dict(line.split() for line in LIST.read_text().splitlines()
               if line and not line.startswith("#"))
OLDEST = next(iter(COMMITS))
each = pytest.mark.parametrize("release", COMMITS, indirect=True)
# The environment in which a release's program loads this tree's library and driver.
NEW_LIBRARY = dict(LD_LIBRARY_PATH=f"{LIBRARY.parent}:{DRIVER.parent}")

TARGETS = ["app/umsgd/umsgd", "app/umsg/umsg", "app/umsg-perf/umsg-perf",
           "app/umsg-replay/umsg-replay", "examples/inline_ping", "test/system/traffic"]
# Quick to compile, since nothing here is timed.
OPTIONS = ["-Doptimization=1", "-Ddebug=false", "-Dfabric=disabled", "-Dnetmem=disabled",
           f"-Dc_args=-I{SOURCE}/devtools/include"]
BUILD_LIMIT = 900


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, timeout=BUILD_LIMIT, **options)
    output = (done.stdout[-3000:] + done.stderr[-3000:]).decode(errors="replace")
    assert done.returncode == 0, f"{argv}: {output}"
    return done.stdout


def why_no_history(checkout):
    """Say why the releases cannot be taken from a checkout, or return None if they can."""
    def git(*args):
        return subprocess.run(["git", "-C", checkout, *args], capture_output=True, text=True)

    if not (checkout / ".git").exists():
        return "this is not a git checkout: test in a clone"
    if shutil.which("git") is None:
        return "git is not installed"
    shallow = git("rev-parse", "--is-shallow-repository")
    if shallow.returncode != 0:
        return shallow.stderr.splitlines()[0]
    if git("cat-file", "-e", COMMITS[OLDEST]).returncode == 0:
        return None
    if shallow.stdout.strip() == "true":
        return "this clone is shallow: run git fetch --unshallow"
    return f"this repository's history lacks commit {COMMITS[OLDEST]}"


def dpdk_source():
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    value, = (option["value"] for option in options if option["name"] == "dpdk_source")
    return value


class Release:
    """`build` can stand wherever the harness takes a build folder."""

    def __init__(self, version):
        self.version, self.commit = version, COMMITS[version]
        self.source = BUILD / "releases" / version
        self.build = self.source / "build"
        self.tour = self.build / "test/system/tour"
        self.source.parent.mkdir(exist_ok=True)
        with open(f"{self.source}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.configure()
            run("ninja", "-C", self.build, *TARGETS)
            self.compile_tour()

    def configure(self):
        options = [*OPTIONS, f"-Ddpdk_source={dpdk_source()}"]
        # A package's files keep their old dates, so ninja would miss a new DPDK.
        dpdk = run("pkg-config", "--modversion", "libdpdk").decode()
        stamp = self.source / "configured"
        recipe = "\n".join([self.commit, str(self.source), *options, dpdk])
        if stamp.exists() and stamp.read_text() == recipe:
            return
        if cause := why_no_history(SOURCE):
            pytest.skip(f"cannot build release {self.version}: {cause}")
        shutil.rmtree(self.source, ignore_errors=True)
        self.source.mkdir()
        run("tar", "-xC", self.source, input=run("git", "-C", SOURCE, "archive", self.commit))
        run("meson", "setup", self.build, self.source, *options)
        stamp.write_text(recipe)

    def compile_tour(self):
        """Against the release's header and library. LD_LIBRARY_PATH can replace the latter."""
        source, folder = SOURCE / "test/system/programs/tour.c", library(self.build).parent
        if not self.tour.exists() or self.tour.stat().st_mtime < source.stat().st_mtime:
            run("cc", "-std=c11", "-D_GNU_SOURCE", "-O1", "-I", self.source / "lib/umsg", source,
                "-L", folder, "-lrte_umsg", "-lbsd", f"-Wl,--enable-new-dtags,-rpath,{folder}",
                "-o", self.tour)


def loaded(process):
    """The path of the librte_umsg that a running process uses."""
    with open(f"/proc/{process.pid}/maps") as maps:
        return re.search(r"(/\S+/librte_umsg\.so)", maps.read())[1]


def tour(sender, receiver, **options):
    """Run programs/tour.c. Returns the library that it used at the receiver."""
    receiving = receiver.spawn("tour", **options)
    receiving.expect("^ready$")
    used = loaded(receiving)
    sending = sender.spawn("tour", receiver.ip, **options)
    # The end that finds a fault leaves the other waiting.
    wait_until(lambda: sending.status is not None or receiving.status, "the end of the tour")
    for end in (receiving, sending) if receiving.status else (sending, receiving):
        end.wait()
    return used
