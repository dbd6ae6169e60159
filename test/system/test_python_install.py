# SPDX-License-Identifier: BSD-3-Clause
"""The Python package as a user gets it: from pip, with its types, and with its page's programs."""

import json
import shutil
import site
import sys
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, Lab, program
from pages import Shell, section, steps


@pytest.fixture(scope="module")
def home():
    """A folder with a venv that has the package from a git URL."""
    with Lab() as lab:
        repository = lab.folder / "repository"
        for folder in ("docs", "lib", "python"):
            shutil.copytree(SOURCE / folder, repository / folder)
        for file in ("LICENSE", "meson.build", "pyproject.toml", "setup.py"):
            shutil.copy(SOURCE / file, repository)
        for command in ("init", "add .", "-c user.name=test -c user.email=test commit -m test"):
            lab.run("git", *command.split(), cwd=repository)
        lab.run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages",
                lab.folder / "venv")
        lab.run(lab.folder / "venv/bin/python3", "-m", "pip", "install", "--no-build-isolation",
                "--no-index", "--no-cache-dir", f"git+file://{repository}",
                env={"CFLAGS": "-O0 -g0"}, timeout=150)
        shutil.rmtree(repository)
        yield lab.folder


def test_the_programs_of_the_page_run_as_written(home, lab):
    lab.memif_nodes()
    shell = Shell(lab, cwd=home)
    shell.run(f"PATH={home}/venv/bin:{program('umsg').parent}:$PATH")
    opening = section("docs/python.md", "Python")
    printed = [shell.follow(step) for step in steps(opening + section("docs/python.md", "asyncio"))]
    assert "10.0.0.2:7000 b'HELLO'\n" in printed
    assert shell.run("UMSG_NODE=a python3 many.py") == "[b'ONE', b'TWO']\n"


def test_pip_installs_the_types_and_needs_no_library_of_ours(home, lab):
    package = next(home.glob("venv/lib/*/site-packages/umsg"))
    assert "rte_" not in lab.run("ldd", *package.glob("*.so")).stdout
    assert (package / "py.typed").exists() and (package / "_umsg.pyi").exists()


def test_meson_installs_the_package_where_python_looks():
    plan = json.loads((BUILD / "meson-info/intro-installed.json").read_text())
    folders = {Path(to).parents[1] for to in plan.values() if "-packages/umsg/" in to}
    assert len(folders) == 1 and str(folders.pop()) in site.getsitepackages()


def test_the_stubs_agree_with_the_module(lab):
    allowed = lab.folder / "allowed"
    allowed.write_text("umsg._umsg.PeerEvent.n_.*\n")
    lab.run(sys.executable, "-m", "mypy.stubtest", "--allowlist", allowed,
            "--ignore-unused-allowlist", "umsg._umsg", cwd=lab.folder,
            env={"PYTHONPATH": BUILD / "python", "MYPYPATH": SOURCE / "python"})
