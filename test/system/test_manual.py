# SPDX-License-Identifier: BSD-3-Clause
"""The manual's commands and programs, run as they are written. pages.py says how they are found."""

import random
import re

from pages import Command, section, steps
from workstation import HOME, two_workstations

# These alone are not run here. CI builds and tests with two, and test_install.py runs the demo.
RUN_ELSEWHERE = ("devtools/build.sh", "devtools/demo.sh", "devtools/test.sh")


def to_follow(text):
    return [step for step in steps(text)
            if not (isinstance(step, Command) and step.line in RUN_ELSEWHERE)]


def follow(machines, step):
    """A step that names no host is alpha's."""
    return machines[getattr(step, "host", None) or "alpha"].shell.follow(step)


def test_the_readme(lab):
    machines = two_workstations(lab)
    data = random.randbytes(20 << 20)
    machines["alpha"].file(f"{HOME}/umsg/data.tar").write_bytes(data)
    build, *rest = to_follow(section("README.md"))
    for machine in machines.values():
        machine.shell.follow(build)
    printed = [follow(machines, step) for step in rest]
    assert printed[-1].endswith("hello\n")
    assert not re.search("umsgd:|net_umsg:|EAL:", "".join(printed))
    machines["beta"].shell.run("wait $!")
    assert (machines["beta"].file(f"{HOME}/umsg/copy.tar").read_bytes() == data) is True
    assert "nobody is on that port" in machines["alpha"].shell.run("kill $!; wait; ! ./hello")


def test_the_tutorial(lab):
    machines = two_workstations(lab)
    alpha, beta = machines.values()
    alpha.add_nic()
    # A test has no Internet and no sshd. Debian's packages are there, and serve pip too.
    for machine in alpha, beta:
        machine.stand_in("apt", 'test "$1" = install; shift; dpkg --status "$@" >/dev/null')
    alpha.shell.run("export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0 CFLAGS='-O0 -g0' "
                    "PYTHONPATH=/usr/lib/python3/dist-packages")
    courier = lab.folder / "courier"
    courier.mkdir()
    courier.chmod(0o777)
    alpha.stand_in("scp", f'test "$2" = beta:tutorial/; cp -p "$1" {courier}')

    for step in to_follow(section("docs/tutorial.md", "1. Build and install")):
        beta.shell.follow(step)
    for step in to_follow(section("docs/tutorial.md")):
        follow(machines, step)
        alpha.play_kernel()
        if any(courier.iterdir()):
            beta.shell.run(f"mv {courier}/* ~/tutorial")
    assert (alpha.nic.device / "driver").readlink().name == "vfio-pci"
    assert alpha.nic.state()["sent"] > 0


def test_the_examples_of_the_tools_page(lab):
    alpha = two_workstations(lab)["alpha"]
    alpha.shell.run("PATH=$PWD/build/bin:$PATH")
    for heading in ("wait", "send and recv", "echo and ping"):
        for step in steps(section("docs/tools.md", heading)):
            alpha.shell.follow(step)
    assert "1000 sent, 1000 answered" in alpha.shell.process.stdout
