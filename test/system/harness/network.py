# SPDX-License-Identifier: BSD-3-Clause
"""Hosts and the links between them."""

import ctypes
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from socket import AF_INET, SOCK_STREAM

from .build import program
from .nic import Nic
from .process import LIMIT

CLONE_NEWNET = 0x40000000

HOST_SETUP = """
mount -t sysfs sysfs /sys
sysctl -qew net.ipv6.conf.default.disable_ipv6=1
ip link set lo up
echo ready
exec sleep infinity
"""


class Host:
    """A network namespace. It has no name, and ends with the last process in it."""

    def __init__(self, lab):
        self.lab = lab
        self.nic = None
        holder = lab.start("unshare", "--net", "--mount", "sh", "-ec", HOST_SETUP)
        holder.expect("^ready$")
        self.pid = holder.pid
        self.prefix = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--wd=."]

    def start(self, *argv, **options):
        return self.lab.start(*argv, host=self, **options)

    def run(self, *argv, **options):
        return self.lab.run(*argv, host=self, **options)

    def ip(self, command):
        """Run ip(8): host.ip("addr add 10.0.0.2/24 dev eth0")."""
        return self.run("ip", *command.split()).stdout

    def add_nic(self, profile, **options):
        """Put a Nic on eth0."""
        self.nic = Nic(self, profile, **options)
        return self.nic

    def connect(self, other, name="eth0", other_name="eth0", mtu=1500):
        """Join two hosts with a veth pair whose ends finish their checksums."""
        self.ip(f"link add {name} mtu {mtu} type veth peer {other_name} mtu {mtu} "
                f"netns {other.pid}")
        for host, interface in ((self, name), (other, other_name)):
            host.run("ethtool", "-K", interface, "tx", "off")
            host.ip(f"link set {interface} up")

    def socket(self, kind=socket.SOCK_STREAM, family=socket.AF_INET, proto=0):
        """A kernel socket on this host, with a timeout, closed with the lab."""
        return self.sockets(1, kind, family, proto)[0]

    def sockets(self, count, kind=SOCK_STREAM, family=AF_INET, proto=0):
        def create():
            with open(f"/proc/{self.pid}/ns/net") as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            return [socket.socket(family, kind, proto) for _ in range(count)]

        with ThreadPoolExecutor(1) as thread:
            created = thread.submit(create).result()
        for each in created:
            self.lab.cleanup.enter_context(each).settimeout(LIMIT)
        return created


class Link:
    """A faulty cable between eth0 of two hosts: programs/bridge.c on a host of its own.

    The faults are loss, duplicate, reorder, corrupt, strip_sack and mark (ECN's), each a percentage
    in each direction, and delay, in milliseconds each way.
    With `pcap`, the frames that come out are written to that file.
    """

    def __init__(self, left, right, mtu=1500, seed=1, pcap=None, **faults):
        self.host = left.lab.host()
        left.connect(self.host, other_name="left", mtu=mtu)
        right.connect(self.host, other_name="right", mtu=mtu)
        self.process = self.host.start(program("bridge"), "left", "right", mtu, seed,
                                       *([pcap] if pcap else []), stdin=subprocess.PIPE)
        self.commands = 0
        self.counters()
        self.set(**faults)

    def command(self, line):
        self.commands += 1
        self.process.tell(line)
        return json.loads(self.process.expect(f"^{self.commands} (.*)\n")[1])

    def set(self, **faults):
        for fault, percent in faults.items():
            self.command(f"{fault} {percent}")

    def cut(self):
        self.command("cut 100")

    def restore(self):
        self.command("cut 0")

    def counters(self):
        """Frames `passed`, and frames hit by each fault or `cut`."""
        return self.command("counters")

    def end_capture(self):
        """Complete the pcap, so that it can be read. Returns the counters."""
        return self.command("end-capture")
