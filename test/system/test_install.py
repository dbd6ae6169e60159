# SPDX-License-Identifier: BSD-3-Clause
"""The product as a user gets it: the demo, and programs built against an installation."""

import grp
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, NOBODY, SOURCE, VERSION, require_root
from harness.build import LIBRARY

DECLARED = re.findall(r"^\w.*\b(rte_umsg_\w+)\(", (SOURCE / "lib/umsg/rte_umsg.h").read_text(),
                      re.MULTILINE)
KEPT_FOR_OLD_PROGRAMS = ["rte_umsg_addr_parse@UMSG_1", "rte_umsg_open@UMSG_1"]


class Installation:
    def __init__(self, lab):
        self.lab, self.root = lab, lab.folder / "root"
        lab.run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", self.root)
        libraries = next(self.root.rglob("librte_umsg.so")).parent
        self.env = dict(LD_LIBRARY_PATH=libraries, PKG_CONFIG_PATH=libraries / "pkgconfig")
        for file in self.root.rglob("*.pc"):
            file.write_text(file.read_text().replace("prefix=", f"prefix={self.root}", 1))

    def compile(self, source, *compiler, package="rte_umsg"):
        """Build a copy of a source file, with nothing but pkg-config's flags."""
        flags = self.lab.run("pkg-config", "--cflags", "--libs", package, env=self.env).stdout
        copy = Path(shutil.copy(SOURCE / source, self.lab.folder))
        self.lab.run(*compiler, "-Wall", "-Wextra", "-Werror", copy, "-o", copy.with_suffix(""),
                     *flags.split())
        return copy.with_suffix("")


@pytest.fixture
def installed(lab):
    return Installation(lab)


def test_installed_programs_run(lab, installed):
    for name in ("umsgd", "umsg", "umsg-perf", "umsg-replay"):
        path = next(installed.root.rglob(f"bin/{name}"))
        assert VERSION in lab.run(path, "--version", env=installed.env).stdout
    for name in ("librte_net_umsg.so", "rte_umsg.h", "rte_pmd_umsg.h"):
        assert any(installed.root.rglob(name)), name
    for page in (SOURCE / "man").glob("*.[1-8]"):
        assert f".Os umsg {VERSION}\n" in next(installed.root.rglob(page.name)).read_text()


def test_each_function_has_a_manual_page(installed):
    pages = {path.stem for path in installed.root.rglob("man3/rte_umsg_*")}
    assert pages == set(DECLARED)


def test_group_member_exchanges_messages_with_no_system_calls(lab, installed):
    require_root()
    outsider = installed.compile("test/system/programs/outsider.c", "gcc", "-std=c11", "-O2")
    group = grp.getgrnam("users")
    a = lab.node("default", lab.memif(), "10.0.0.1/24", "--group", group.gr_name, "--poll")
    a.umsg("echo", 7000).expect("listening", "stderr")

    stranger = lab.run(outsider, 7000, 1, user=NOBODY, env=installed.env, status=1)
    assert "group" in stranger.stderr

    messages = 50_000
    member = lab.run("strace", "-fc", "-U", "calls,name", outsider, 7000, messages,
                     user=(*NOBODY, group.gr_gid), env=installed.env)
    # What remains is starting up, and a look at the node's health ten times a second.
    assert int(re.search(r"(\d+) total", member.stderr)[1]) < messages / 50


def test_header_serves_cplusplus(lab, installed):
    outsider = installed.compile("test/system/programs/outsider.c", "g++", "-std=c++11",
                                 "-pedantic")
    lab.node("default", lab.memif(), "10.0.0.1/24").umsg("echo", 7000).expect("listen", "stderr")
    lab.run(outsider, 7000, 100, env=installed.env)


def test_dpdk_program_builds_against_the_installed_driver(lab, installed):
    ping = installed.compile("examples/inline_ping.c", "gcc", package="rte_net_umsg")
    assert str(installed.root) in lab.run("ldd", ping, env=installed.env).stdout


def test_library_exports_exactly_its_header_and_needs_no_dpdk(lab):
    symbols = lab.run("nm", "--dynamic", "--defined-only", LIBRARY).stdout
    exported = [name for _, kind, name in map(str.split, symbols.splitlines()) if kind != "A"]
    assert sorted(name.split("@@")[0] for name in exported if "@@" in name) == sorted(DECLARED)
    assert sorted(name for name in exported if "@@" not in name) == KEPT_FOR_OLD_PROGRAMS
    assert "librte_" not in lab.run("ldd", LIBRARY).stdout


def test_demo(lab, size):
    """At full size it runs from a fresh clone under /tmp, and not as root."""
    tree, user = SOURCE, None
    if size(False, True):
        tree = lab.folder / "clone"
        lab.run("git", "clone", SOURCE, tree)
        if os.geteuid() == 0:
            user = NOBODY
            lab.run("chown", "-R", NOBODY[0], tree)
    demo = lab.run(tree / "devtools/demo.sh", user=user, timeout=size(170, 1500), cwd=lab.folder,
                   env=dict(HOME=tree) if user else None)
    assert "The file arrived intact." in demo.stdout
    assert "2000 sent, 2000 answered; round trip" in demo.stdout
    assert re.search(r"floor +bare frames .* umsg: [\d.]+x", demo.stdout)
    assert not Path(re.search(r"memif:(\S+)/wire", demo.stdout)[1]).exists()
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)
