# SPDX-License-Identifier: BSD-3-Clause
"""umsgd on made-up sysfs trees: a bare server, and VMs on AWS, Azure and GCP."""

import os
import re
from pathlib import Path

import pytest

from harness import SOURCE, program

NIC, OTHER = "0000:01:00.0", "0000:02:00.0"
UUID, OTHER_UUID = "000d3a6e-4548-000d-3a6e-4548000d3a6e", "000d3a6e-1111-000d-3a6e-1111000d3a6e"
IDS = dict(i40e=(0x8086, 0x1572), mlx5=(0x15b3, 0x1018), ena=(0x1d0f, 0xec20),
           gve=(0x1ae0, 0x0042), bnxt=(0x14e4, 0x16d7))
UNSAFE_MODE = "module/vfio/parameters/enable_unsafe_noiommu_mode"


class Machine:
    """A host whose /sys is a folder, and whose default route is on eth0."""

    def __init__(self, lab):
        self.lab, self.host, self.sys = lab, lab.host(), lab.folder / "sys"
        self.hugepages(512)
        (self.sys / "module").mkdir()
        self.write("devices/system/cpu/online", Path("/sys/devices/system/cpu/online").read_text())
        for cpu in os.sched_getaffinity(0):
            self.write(f"devices/system/cpu/cpu{cpu}/topology/core_id", cpu)
        for command in ("link add eth0 up type veth peer eth1", "link set eth1 up",
                        "route add default dev eth0"):
            self.host.ip(command)
        self.host.run("mount", "--bind", self.sys, "/sys")

    def write(self, path, value):
        (self.sys / path).parent.mkdir(parents=True, exist_ok=True)
        (self.sys / path).write_text(f"{value}\n")

    def link(self, path, target):
        (self.sys / target).mkdir(parents=True, exist_ok=True)
        (self.sys / path).parent.mkdir(parents=True, exist_ok=True)
        (self.sys / path).unlink(missing_ok=True)
        (self.sys / path).symlink_to(os.path.relpath(self.sys / target, (self.sys / path).parent))

    def hugepages(self, count):
        self.write("kernel/mm/hugepages/hugepages-2048kB/free_hugepages", count)

    def add(self, bus, name, driver, interface=None):
        """Add a device, or bind it anew."""
        self.link(f"bus/{bus}/devices/{name}", f"devices/{name}")
        self.link(f"devices/{name}/driver", f"bus/{bus}/drivers/{driver}")
        if interface:
            self.link(f"class/net/{interface}", f"devices/{name}/net/{interface}")
            self.link(f"devices/{name}/net/{interface}/device", f"devices/{name}")

    def pci(self, address, kind, driver, interface=None, group=None):
        self.add("pci", address, driver, interface)
        files = ("vendor", "device", "subsystem_vendor", "subsystem_device", "class")
        for file, value in zip(files, (*IDS[kind], 0, 0, 0x20000)):
            self.write(f"devices/{address}/{file}", hex(value))
        self.write(f"devices/{address}/resource", "\n".join(["0x0 0x0 0x0"] * 7))
        if group is not None:
            self.link(f"devices/{address}/iommu_group", f"kernel/iommu_groups/{group}")
            self.link(f"kernel/iommu_groups/{group}/devices/{address}", f"devices/{address}")

    def accelerated(self, uuid, interface, address, function):
        self.add("vmbus", uuid, "hv_netvsc", interface)
        self.write(f"devices/{uuid}/class_id", "{f8615163-df3e-46c5-913f-f2d2f965ed0e}")
        self.pci(address, "mlx5", "mlx5_core", function)
        for link in ("master", f"upper_{interface}"):
            self.link(f"devices/{address}/net/{function}/{link}", f"devices/{uuid}/net/{interface}")

    def hide(self, folder, prefix):
        """Make some files of a folder vanish, for this host alone."""
        whole, part = self.lab.folder / "whole", self.lab.folder / "part"
        whole.mkdir()
        part.mkdir()
        for file in folder.iterdir():
            if not file.name.startswith(prefix):
                (part / file.name).symlink_to(whole / file.name)
        self.host.run("mount", "--bind", folder, whole)
        self.host.run("mount", "--bind", part, folder)

    def check(self, dev, *args, status):
        return self.host.run(program("umsgd"), "--check", "--dev", dev, *args, status=status).stdout

    def refusal(self, dev, *args):
        return self.host.run(program("umsgd"), "--dev", dev, "--ip", "10.0.0.1/24", *args,
                             status=1).stderr


@pytest.fixture
def machine(lab):
    return Machine(lab)


def test_a_bare_server_is_led_to_its_iommu(machine):
    machine.write("firmware/acpi/tables/DMAR", "")
    machine.pci(NIC, "i40e", "i40e", "eth0")
    report = machine.check(NIC, status=1)
    assert report.index("eth0 carries the default route") < report.index("--bind=vfio-pci")
    assert "intel_iommu=on" in report and "noiommu" not in report
    machine.pci(OTHER, "i40e", "vfio-pci", group=7)
    assert machine.check(OTHER, status=0) == "problems: 0, warnings: 0\n"


def test_a_connectx_needs_no_iommu_and_is_shared_with_the_kernel(machine):
    machine.pci(NIC, "mlx5", "mlx5_core", "eth0")
    machine.pci(OTHER, "mlx5", "mlx5_core", "eth1")
    warning, summary = machine.check(NIC, status=0).splitlines()
    assert "eth0 carries the default route, and the node shares it" in warning
    assert machine.check(OTHER, status=0) == "problems: 0, warnings: 0\n"


@pytest.mark.parametrize("kind, args", [
    ("ena", ()), ("gve", ("--ip", "10.128.0.2/32", "--gateway", "10.128.0.1", "--mtu", 1460)),
], ids=["aws", "gcp"])
def test_a_vm_with_no_iommu_gets_advice_that_it_can_follow(machine, kind, args):
    machine.pci(NIC, kind, kind, "eth1")
    report = machine.check(NIC, *args, status=1)
    assert UNSAFE_MODE in report and "any memory" in report and "intel_iommu" not in report
    machine.write(UNSAFE_MODE, "Y")
    machine.pci(NIC, kind, "vfio-pci", group=0)
    assert "warning: VFIO is in its no-IOMMU mode" in machine.check(NIC, *args, status=0)
    machine.hugepages(0)
    assert "problem: with no IOMMU" in machine.check(NIC, *args, status=1)
    line, = machine.refusal(NIC).splitlines()
    assert "physical addresses" in line and "dpdk-hugepages.py" in line


def test_azure_is_led_to_its_adapter_and_keeps_the_accelerated_function(machine):
    machine.accelerated(OTHER_UUID, "eth0", OTHER, "enP2s1")
    machine.accelerated(UUID, "eth1", NIC, "enP1s1")
    report = machine.check(NIC, status=1)
    assert f"give `--dev {UUID}`" in report and "IOMMU" not in report
    assert "eth0 carries the default route" in machine.check(OTHER_UUID, status=1)
    assert f"set-override {UUID} uio_hv_generic" in machine.check(UUID, status=1)
    machine.add("vmbus", UUID, "uio_hv_generic")
    (machine.sys / f"devices/{NIC}/net/enP1s1/master").unlink()
    assert machine.check(UUID, status=0) == "problems: 0, warnings: 0\n"
    # The made-up function cannot be opened, but DPDK says which it has tried.
    log = machine.refusal(UUID, "--", "--log-level=lib.eal:debug", "--no-huge", "--iova-mode=va")
    probed = re.findall(r"Probe PCI driver: mlx5\S* .* device: (\S+)", log)
    assert set(probed) == {NIC}, log[-3000:]


@pytest.mark.parametrize("kind, package", [("ena", "ena"), ("gve", "gve"), ("bnxt", "bnxt"),
                                           ("mlx5", "mlx5-")])
def test_a_missing_driver_is_named_by_its_package(machine, kind, package):
    machine.pci(NIC, kind, "mlx5_core" if kind == "mlx5" else "vfio-pci", group=7)
    machine.check(NIC, status=0)
    plugins, = Path("/usr/lib").glob("*/dpdk/pmds-*")
    name = f"librte-net-{package}{plugins.name.removeprefix('pmds-').split('.')[0]}"
    machine.lab.run("dpkg-query", "--show", name)
    machine.hide(plugins, f"librte_net_{kind}.so")
    assert f"`apt install {name}`" in machine.check(NIC, status=1)
    assert f"`apt install {name}`" in machine.refusal(NIC)
    assert f"net-{package}" in (SOURCE / "debian/rules").read_text().split()
