# SPDX-License-Identifier: BSD-3-Clause
"""A reader's machine: an ordinary user who may use sudo, a checkout, and nothing installed.

It has its own network, processes, /tmp, /run, /usr/local and /etc, and what it writes to the
checkout stays in memory. So the manual's commands run unchanged, and leave nothing behind.
"""

import shlex
import shutil
from pathlib import Path

import pytest

from harness import BUILD, SOURCE
from harness.build import NIC_MODEL
from pages import Shell

USER = 61001
HOME = "/home/reader"

SETUP = f"""
overlay() {{
    mkdir -p "/run/upper$1" "/run/work$1"
    mount -t overlay -o "lowerdir=$1,upperdir=/run/upper$1,workdir=/run/work$1" overlay "$1"
}}
mount -t tmpfs -o mode=755 tmpfs /run
overlay /etc
overlay "$PLUGINS"
overlay "$SOURCE"
chown {USER} "$SOURCE" "$SOURCE/python"

mkdir -m 1777 /run/tmp
mkdir /run/checkout
mount --bind "$SOURCE" /run/checkout
for kept in "$SOURCE" "$LAB"; do
    case $kept in /tmp/*) mkdir -p "/run$kept" && mount --rbind "$kept" "/run$kept"; esac
done
mount --rbind /run/tmp /tmp
for folder in /usr/local /var/cache /var/log /home; do
    mount -t tmpfs -o mode=755 tmpfs $folder
done
mkdir -p {HOME}/umsg /usr/local/sbin "$SOURCE"
mount --bind /run/checkout {HOME}/umsg
mount --bind /run/checkout "$SOURCE"

groupadd --gid {USER} reader
useradd --uid {USER} --gid {USER} --no-create-home --no-log-init reader
chown {USER} {HOME}
printf 'reader ALL=NOPASSWD: ALL\\nDefaults env_keep += "NIC_*"\\n' >/etc/sudoers.d/reader
printf '127.0.0.1 localhost\\n10.0.0.1 alpha\\n10.0.0.2 beta\\n' >/run/hosts
mount --bind /run/hosts /etc/hosts
hostname "$NAME"
ldconfig
echo ready
sleep infinity & wait
"""


class Workstation:
    """`shell` is the user's terminal, which starts in the checkout."""

    def __init__(self, lab, host, name):
        self.lab, self.host = lab, host
        libraries = lab.run("pkg-config", "--variable=libdir", "libdpdk").stdout.strip()
        self.plugins = next(Path(libraries).glob("dpdk/pmds-*"))
        init = host.start("unshare", "--uts", "--pid", "--kill-child", "--mount-proc", "bash",
                          "-ec", SETUP, cwd="/",
                          env=dict(SOURCE=SOURCE, LAB=lab.folder, PLUGINS=self.plugins, NAME=name))
        init.expect("^ready$")
        self.root = Path(f"/proc/{init.pid}/root")
        host.prefix = ["nsenter", f"--target={init.pid}", "--net", "--mount", "--uts",
                       f"--pid=/proc/{init.pid}/ns/pid_for_children"]
        self.shell = Shell(lab, host=host, user=(USER, USER), env=dict(
            HOME=HOME, PATH="/usr/local/bin:/usr/bin:/bin:/usr/local/sbin"))
        self.shell.run("unset UMSG_RUNTIME_DIR RUNTIME_DIRECTORY XDG_RUNTIME_DIR; cd ~/umsg")

    def file(self, path):
        return self.root / str(path).lstrip("/")

    def stand_in(self, name, script):
        """Put a script in the place of a program, for the user and for sudo."""
        for folder in ("bin", "sbin"):
            path = self.file(f"/usr/local/{folder}/{name}")
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"#!/bin/sh -e\n{script}\n")
            path.chmod(0o755)

    def add_nic(self):
        """A modelled NIC on eth0's wire, bound to the kernel's driver, in a made-up sysfs."""
        self.nic = self.host.add_nic("ice")
        shutil.copy(NIC_MODEL, self.file(self.plugins))
        self.shell.run(shlex.join(["export", *(f"{k}={v}" for k, v in self.nic.env.items())]))

        self.sys = self.nic.folder
        for folder in ("module", f"kernel/iommu_groups/7/devices/{self.nic.address}"):
            (self.sys / folder).mkdir(parents=True)
        for driver in ("ice", "vfio-pci"):
            (self.sys / "bus/pci/drivers" / driver).mkdir(parents=True)
        pages = self.sys / "kernel/mm/hugepages"
        (pages / "hugepages-2048kB").mkdir(parents=True)
        (self.nic.device / "config").write_bytes(bytes(64))
        (self.nic.device / "irq").write_text("0\n")
        self.bind("ice")
        for folder in ("module", "kernel"):
            self.host.run("mount", "--bind", self.sys / folder, f"/sys/{folder}")
        for folder in Path("/sys/devices/system/node").glob("node*/hugepages"):
            self.host.run("mount", "--bind", pages, folder)
        self.stand_in("modprobe", 'mkdir "/sys/module/$(echo "$1" | tr - _)"')

    def bind(self, driver):
        (self.nic.device / "driver").unlink()
        (self.nic.device / "driver").symlink_to(f"../../drivers/{driver}")

    def play_kernel(self):
        """Do what has been asked of the made-up sysfs."""
        for request in self.sys.glob("bus/pci/drivers/*/bind"):
            assert request.read_text() == self.nic.address
            self.bind(request.parent.name)
            request.unlink()


def two_workstations(lab):
    """alpha is 10.0.0.1 and beta is 10.0.0.2."""
    if BUILD != (SOURCE / "build").resolve():
        pytest.skip("the manual's commands use build/")
    hosts = dict(alpha=lab.host(), beta=lab.host())
    hosts["alpha"].connect(hosts["beta"])
    for number, host in enumerate(hosts.values(), 1):
        host.ip(f"addr add 10.0.0.{number}/24 dev eth0")
    return {name: Workstation(lab, host, name) for name, host in hosts.items()}
