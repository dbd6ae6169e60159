# SPDX-License-Identifier: BSD-3-Clause
"""A node and the kernel on one NIC, with one address.

    a and its kernel, 10.0.0.1 -- AF_XDP, or a model of a NIC -- a bridge -- Linux, 10.0.0.2
                                                                    `------- node b, 10.0.0.3
"""

import os
import threading
from socket import SOCK_STREAM

from harness import wait_until
from linux_peer import read

OURS, LINUX = "10.0.0.1", "10.0.0.2"


class Shared:
    """The network above. The kernel's address is on `interface`, unless `address` is None."""

    def __init__(self, lab, way, address=f"{OURS}/24", lasting_tap=True, queues=4):
        self.lab, self.host, self.linux = lab, lab.host(), lab.host()
        counts = f"numrxqueues {queues} numtxqueues {queues}"
        self.host.ip(f"link add eth0 {counts} type veth peer near {counts} netns {self.linux.pid}")
        self.linux.run("sh", "-ec", f"""ip link add br0 up type bridge mcast_snooping 0
                       ip link set near up master br0; ip addr add {LINUX}/24 dev br0
                       ethtool -K near tx off txvlan off""")
        self.host.run("sh", "-ec", "ethtool -K eth0 tx off; ip link set eth0 up")
        self.dev, self.interface = "eth0", "eth0"
        if way != "xdp":
            self.dev = self.host.add_nic(way)
            self.interface = self.dev.interface if way == "mlx5" else "umsg-a"
            # The model's wire is not the kernel's.
            self.host.run("sysctl", "-qw", "net.ipv4.conf.eth0.rp_filter=1")
        if self.interface == "umsg-a" and lasting_tap:
            self.host.ip("tuntap add umsg-a mode tap")
        if address:
            self.host.ip(f"addr add {address} dev {self.interface}")

    def start(self, *args, address=None):
        self.a = self.lab.node("a", self.dev, address, "--share", *args, host=self.host)
        self.a.ip = self.a.stat()["ip"]
        wait_until(lambda: (now := self.a.stat())["link_up"] and
                   all(each["name"] != "link" for each in now["problems"]), "the link")
        return self.a

    def start_peer(self, *args):
        far = self.lab.host()
        far.connect(self.linux, other_name="far")
        self.linux.ip("link set far master br0")
        return self.lab.node("b", "eth0", "10.0.0.3/24", *args, host=far)


def bound(host, kind, ip, port):
    made = host.socket(kind)
    made.bind((ip, port))
    if kind == SOCK_STREAM:
        made.listen()
    return made


class Session:
    """A TCP connection between the kernels, which echoes keystrokes and screens without a rest."""

    def __init__(self, net):
        listener, self.client = bound(net.host, SOCK_STREAM, "", 22), net.linux.socket()
        self.client.connect((OURS, 22))
        self.server = net.lab.cleanup.enter_context(listener.accept()[0])
        self.server.settimeout(self.client.gettimeout())
        self.rounds, self.failure, self.ending = 0, None, threading.Event()
        self.thread = threading.Thread(target=self.talk, daemon=True)
        self.thread.start()
        net.lab.cleanup.callback(self.ending.set)

    def talk(self):
        try:
            while not self.ending.wait(0.002):
                for source, sink, length in ((self.client, self.server, 36),
                                             (self.server, self.client, 9000)):
                    data = os.urandom(length)
                    source.sendall(data)
                    assert read(sink, length) == data
                self.rounds += 1
        except (OSError, AssertionError) as failure:
            self.failure = failure

    def assert_lives(self):
        before = self.rounds
        wait_until(lambda: self.failure or self.rounds > before + 2, "the session")
        assert self.failure is None
