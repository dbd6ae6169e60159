# SPDX-License-Identifier: BSD-3-Clause
"""The systemd unit, the manual pages and the changelogs."""

import configparser
import re

import pytest

from harness import BUILD, SOURCE, VERSION, program

PAGES = sorted((SOURCE / "man").glob("*.[1-8]"))
HEADERS = {"rte_umsg": SOURCE / "lib/umsg/rte_umsg.h",
           "rte_pmd_umsg": SOURCE / "drivers/net/umsg/rte_pmd_umsg.h"}
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def manual(lab, name):
    page, = (page for page in PAGES if page.stem == name)
    text = lab.run("mandoc", "-Tascii", "-Owidth=1000", page).stdout
    return re.sub(".\b", "", text)


@pytest.fixture
def unit(lab):
    """The unit as it is installed, but naming the daemon in the build folder."""
    text = (BUILD / "service/umsgd@.service").read_text()
    path = lab.folder / "umsgd@.service"
    path.write_text(re.sub(r"(?<==)\S+/bin/umsgd", str(program("umsgd")), text))
    return path


def test_systemd_accepts_the_unit(lab, unit):
    # A misspelt setting is only a warning, so there must be no output at all.
    verify = lab.run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no",
                     unit.with_name("umsgd@default.service"))
    assert verify.stdout + verify.stderr == ""


def test_daemon_accepts_the_command_of_the_unit(lab, unit):
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(unit)
    service = settings["Service"]
    command = service["ExecStart"].replace("%i", "blue")
    daemon = lab.start("sh", "-c", f"GROUP=$(id -g); exec {command}",
                       env=dict(OPTIONS=f"--dev {lab.memif()} --ip 10.0.0.1/24"))
    daemon.expect("^ready$")
    assert (lab.runtime / "blue.sock").stat().st_mode & 0o777 == 0o660
    daemon.stop()

    # The options file as it comes names no device, and systemd must not keep trying it.
    lab.run("sh", "-c", f"GROUP=$(id -g); . {SOURCE}/service/default.conf; exec {command}",
            status=int(service["RestartPreventExitStatus"]))


def test_manual_pages_are_well_formed(lab):
    lab.run("mandoc", "-Tlint", "-Wwarning", *PAGES)


@pytest.mark.parametrize("name", ["umsgd", "umsg", "umsg-perf", "umsg-replay"])
def test_manual_page_has_exactly_the_options_of_the_help(lab, name):
    described = manual(lab, name).split("\nEXAMPLES\n")[0]
    offered = lab.run(program(name), "--help").stdout
    assert set(OPTION.findall(described)) == set(OPTION.findall(offered))


@pytest.mark.parametrize("name", HEADERS)
def test_manual_page_has_exactly_the_functions_of_the_header(lab, name):
    declared = re.findall(rf"^\w.*\b({name}_\w+)\(", HEADERS[name].read_text(), re.MULTILINE)
    assert set(re.findall(rf"({name}_\w+)\(", manual(lab, name))) == set(declared)


@pytest.mark.parametrize("name", HEADERS)
def test_manual_page_prototypes_agree_with_the_header(lab, name):
    synopsis = re.search(r"\nSYNOPSIS\n(.*?)\nDESCRIPTION\n", manual(lab, name), re.DOTALL)
    source = lab.folder / "synopsis.c"
    source.write_text(synopsis[1])
    lab.run("cc", "-fsyntax-only", "-Werror", *(f"-I{path.parent}" for path in HEADERS.values()),
            source)


def test_manual_page_has_exactly_the_parameters_of_the_provider(lab):
    code = "".join(path.read_text() for path in (SOURCE / "lib/fabric").glob("*.c"))
    defined = re.findall(r'fi_param_define\([^,]+,\s*"(\w+)"', code.upper(), re.IGNORECASE)
    assert defined and set(re.findall(r"FI_UMSG_(\w+)", manual(lab, "fi_umsg"))) == set(defined)


def test_changelogs_begin_with_the_version_of_the_project():
    assert (SOURCE / "debian/changelog").read_text().startswith(f"umsg ({VERSION}) ")
    assert re.search("^## (.*)", (SOURCE / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == VERSION
