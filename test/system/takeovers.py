# SPDX-License-Identifier: BSD-3-Clause
"""What the tests of umsgd --takeover share: each kind of port, and traffic across it."""

import itertools
import subprocess

import pytest

from networks import TWO_ENGINES, bonded, two_nodes

SCHEMES = ["", "tcp://:", "stream://:", "udp://:"]


def on_taps(lab):
    host = lab.host()
    host.ip("link add br0 up type bridge")
    nodes = [lab.node(name, f"tap:{name}0", f"10.0.0.{number}/24", host=host)
             for number, name in enumerate("ab", 1)]
    host.run("sh", "-ec", "ip link set a0 master br0; ip link set b0 master br0")
    return nodes


def on_nic(lab):
    left, right = lab.host(), lab.host()
    left.connect(right)
    return (lab.node("a", left.add_nic("ice"), "10.0.0.1/24"),
            lab.node("b", "eth0", "10.0.0.2/24", host=right))


def on_ipv6(lab):
    wire = lab.memif()
    return [lab.node(name, wire, f"fd00::{number}/64") for number, name in enumerate("ab", 1)]


PORTS = {
    "memif": lambda lab: lab.memif_nodes(),
    "memif client": lambda lab: lab.memif_nodes()[::-1],
    "memif with IPv6": on_ipv6,
    "af_xdp": lambda lab: lab.veth_nodes(),
    "kernel": two_nodes,
    "kernel with two engines": lambda lab: two_nodes(lab, *TWO_ENGINES),
    "tap": on_taps,
    "nic": on_nic,
    "bond": lambda lab: bonded(lab)[:2],
    "bond with a NIC": lambda lab: bonded(lab, "ice")[:2],
}


def cases(names, quick):
    return [pytest.param(name, marks=[] if name in quick else pytest.mark.full) for name in names]


class Traffic:
    """programs/steady.c between two nodes, on every transport that they carry."""

    def __init__(self, a, b, schemes=SCHEMES):
        schemes = schemes[:1] if a.stat()["driver"] == "kernel" else schemes
        self.processes = [a.spawn("steady", a.name, b.name, f"{scheme}{7100 + number}",
                                  stdin=subprocess.PIPE) for number, scheme in enumerate(schemes)]
        self.questions = 0
        self.moves()

    def moves(self):
        self.questions += 1
        for process in self.processes:
            process.tell("")
        for process in self.processes:
            process.expect(f"^moving {self.questions}$")

    def finish(self):
        self.moves()
        for process in self.processes:
            process.popen.stdin.close()
        for process in self.processes:
            assert process.wait().stdout.endswith("done\n")


class Crowd:
    """programs/crowd.c."""

    def __init__(self, a, b, local, count):
        self.process = a.spawn("crowd", a.name, b.name, local, count, stdin=subprocess.PIPE)
        self.process.expect("^ready$")
        self.lines = itertools.count(1)

    def longest_round_trip(self):
        self.process.tell("")
        return int(self.process.expect(rf"^{next(self.lines)} (\d+)\n")[1]) / 1000

    def finish(self):
        self.process.popen.stdin.close()
        self.process.wait()


def refusal(node, *args, **options):
    successor = node.start_successor(*args, **options).wait(1)
    assert successor.stderr.count("\n") == 1 and "cannot take over" in successor.stderr
    return successor.stderr
