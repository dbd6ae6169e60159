# SPDX-License-Identifier: BSD-3-Clause
"""Real nodes, hosts and links for system tests. Start at Lab, which is the `lab` fixture.

    def test_example(lab):
        a, b = lab.memif_nodes()
        sender, receiver = a.open(), b.open("7000")
        sender.send("10.0.0.2:7000", b"hello")
        assert receiver.recv().data == b"hello"
"""

from .build import BUILD, SOURCE, VERSION, program
from .endpoint import MIB, Endpoint
from .lab import Lab, require_root
from .network import Host, Link
from .nic import PROFILES, Nic
from .node import Node
from .process import CPUS, LIMIT, NOBODY, Process, wait_until

__all__ = ["BUILD", "CPUS", "LIMIT", "MIB", "NOBODY", "PROFILES", "SOURCE", "VERSION", "Endpoint",
           "Host", "Lab", "Link", "Nic", "Node", "Process", "program", "require_root", "wait_until"]
