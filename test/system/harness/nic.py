# SPDX-License-Identifier: BSD-3-Clause
"""The models of NICs in test/nic, on a made-up PCI bus."""

import json
import socket
from pathlib import Path

from .process import LIMIT

# In the order of test/nic/profiles.c, since a profile's place there is its PCI device id.
PROFILES = ["i40e", "ice", "iavf", "ixgbe", "mlx5", "bnxt", "ena", "gve", "netvsc", "virtio"]
VENDOR = 0xfffe
ETHERNET_CLASS = 0x020000
QUICK_LINK_MS = 20

# What --nic skips: for each reason, the profiles that it holds for and the tests.
UNFIT = {
    "a NIC keeps sent mbufs until it sends more": (PROFILES, [
        "test_broken_applications_harm_nobody_and_leak_nothing",
        "test_long_messages_leave_in_place_and_the_pin_goes_with_its_endpoint"]),
    "this NIC is given no external mbufs": (["gve", "netvsc"], [
        "test_a_full_cache_evicts_the_idle_and_maps_again_on_demand"]),
    "netvsc's MTU is 1500": (["netvsc"], [
        "test_a_hop_that_drops_long_frames_silently_is_found",
        "test_memory_that_cannot_be_pinned_is_copied"]),
    "the kernel gets the broadcasts": (["mlx5"], [
        "test_udp_broadcast_refusal_and_unfinished_checksums"]),
}


class Nic:
    """A NIC in a Host, whose eth0 becomes its wire. Give it to lab.node() as the device.

    The network's MTU is eth0's. With `slow_link`, a link takes as long as the profile says. The
    kernel keeps an interface on an mlx5, named `interface`, which works while a node has the NIC.
    """

    address = "0000:3b:00.0"
    interface = "mlx0"
    synthetic = "000d3a00-0001-4000-8000-000000000001"  # netvsc's port, as in test/nic/pci.c

    def __init__(self, host, profile, slow_link=False):
        self.host, self.profile = host, profile
        self.folder = host.lab.folder / f"nic{next(host.lab.numbers)}"
        self.mtu = self.wire()["mtu"]
        self.device = self.folder / "bus/pci/devices" / self.address
        self.make_device()
        host.run("mount", "--bind", self.folder / "bus", "/sys/bus")
        self.env = {"NIC_WIRE": "eth0", "NIC_KERNEL": self.interface, "NIC_MTU": self.mtu,
                    "NIC_CONTROL": self.folder / "control"}
        if not slow_link:
            self.env["NIC_LINK_MS"] = QUICK_LINK_MS
        if profile == "mlx5":
            self.make_interface()

    def wire(self):
        return json.loads(self.host.ip("-json link show eth0"))[0]

    def make_device(self):
        self.device.mkdir(parents=True)
        files = {"vendor": VENDOR, "device": PROFILES.index(self.profile), "subsystem_vendor": 0,
                 "subsystem_device": 0, "class": ETHERNET_CLASS, "numa_node": 0}
        for name, number in files.items():
            (self.device / name).write_text(f"{number:#x}\n")
        (self.device / "resource").write_text("0x0 0x0 0x0\n" * 6)
        driver = {"mlx5": "mlx5_core", "netvsc": "mana"}.get(self.profile, "vfio-pci")
        (self.device / "driver").symlink_to(Path("../../drivers") / driver)
        (self.device / "iommu_group").symlink_to("../../../../kernel/iommu_groups/7")

    def make_interface(self):
        (self.device / "net").mkdir()
        (self.device / "net" / self.interface).symlink_to(f"/sys/class/net/{self.interface}")
        self.host.ip(f"tuntap add {self.interface} mode tap multi_queue")
        self.host.ip(f"link set {self.interface} address {self.wire()['address']} "
                     f"mtu {self.mtu} up")
        # The kernel is to see only what the model gives it, and not the wire itself.
        self.host.run("sysctl", "-qw", "net.ipv4.conf.eth0.rp_filter=1")

    def command(self, word):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as control:
            control.settimeout(LIMIT)
            control.bind(str(self.folder / f"reply{next(self.host.lab.numbers)}"))
            control.sendto(word.encode(), str(self.folder / "control"))
            return json.loads(control.recv(4096))

    def state(self):
        """The counters in test/nic/nic.h, and how the port is set up."""
        return self.command("state")

    def link_down(self):
        self.command("down")

    def link_up(self):
        self.command("up")

    def reset(self):
        """The device loses its state, and says so if its driver can."""
        self.command("reset")

    def wreck(self):
        """As reset(), but only a new probe brings it back."""
        self.command("wreck")

    def reassign(self):
        """As reset(), and a VF's host gives it another MAC."""
        self.command("reassign")

    def remove(self):
        self.device.rename(self.folder / "removed")
        self.command("remove")

    def plug(self):
        self.command("plug")
        (self.folder / "removed").rename(self.device)
