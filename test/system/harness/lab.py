# SPDX-License-Identifier: BSD-3-Clause
"""Everything that one test starts, and its removal."""

import contextlib
import fcntl
import functools
import itertools
import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from .build import BUILD, NIC_MODEL, driver, library
from .network import Host, Link
from .nic import Nic
from .node import Node
from .process import LIMIT, Process

HUGEPAGES = "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"
EXIT_LIMIT = 10


def require_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def add_hugepages(count):
    """Change the reservation, and return by how much the kernel did."""
    with open(HUGEPAGES) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = int(lock.read())
        Path(HUGEPAGES).write_text(str(max(before + count, 0)))
        return int(Path(HUGEPAGES).read_text()) - before


class Lab:
    """`folder` is for the test's files, and `cleanup` is an ExitStack for its own clean-up.

    In each ready-made network, node "a" is 10.0.0.1/24, its peer is 10.0.0.2/24, and further
    arguments go to umsgd. With `profile`, its nodes have such a Nic instead of memif or AF_XDP.
    """

    def __init__(self, profile=None, alone=False):
        self.profile, self.alone = profile, alone

    def __enter__(self):
        self.processes, self.nodes = [], []
        self.hugepages = 0
        self.key_file = None
        self.scheme = ""  # goes before the port of each endpoint that a Node opens
        self.numbers = itertools.count()
        self.cleanup = contextlib.ExitStack()
        # Short, because socket paths are limited, and open to the other users that tests run as.
        self.folder = self.temporary_folder("/tmp")
        self.folder.chmod(0o755)
        self.runtime = self.folder / "run"
        self.runtime.mkdir()
        (self.folder / "log").mkdir()
        # RUNTIME_DIRECTORY is where EAL keeps its files and telemetry sockets.
        self.cleanup.enter_context(mock.patch.dict(
            os.environ, UMSG_RUNTIME_DIR=str(self.runtime), RUNTIME_DIRECTORY=str(self.folder),
            PATH=os.environ["PATH"] + ":/usr/sbin:/sbin"))
        os.environ.pop("UMSG_NODE", None)
        return self

    def __exit__(self, *_):
        with self.cleanup:
            crashes = [f"{node.process}: {node.process.tail()}" for node in self.nodes
                       if node.process.status and not node.killed]
            if "UMSG_COVERAGE" in os.environ:
                self.let_exit()
            for process in reversed(self.processes):
                process.kill()
        assert not crashes, "\n".join(crashes)

    def let_exit(self):
        """Ask every process to exit, which is when it saves its coverage counts."""
        for process in reversed(self.processes):
            if process.popen.returncode is None:
                os.killpg(process.pid, signal.SIGTERM)
                os.killpg(process.pid, signal.SIGCONT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.popen.wait(EXIT_LIMIT)

    def temporary_folder(self, parent):
        folder = tempfile.TemporaryDirectory(prefix="umsg-test-", dir=parent)
        return Path(self.cleanup.enter_context(folder))

    def start(self, *argv, **options):
        """Start a Process."""
        self.processes.append(Process(argv, self.folder / f"log/{next(self.numbers)}", **options))
        return self.processes[-1]

    def run(self, *argv, status=0, timeout=LIMIT, **options):
        """Run a Process to its end, which must have this status unless it is None."""
        process = self.start(*argv, **options).wait(status, timeout)
        self.processes.remove(process)
        return process

    def host(self):
        require_root()
        return Host(self)

    def raise_descriptor_limit(self):
        """For this process until the test ends, and for those that it starts."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        self.cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))

    def encrypt(self):
        """Give later nodes a key, and the same one."""
        self.key_file = self.folder / "lab-key"
        self.key_file.touch(0o600)
        self.key_file.write_text(os.urandom(32).hex())

    def node(self, name, dev, address, *args, **options):
        if self.key_file:
            args = ("--key-file", self.key_file, *args)
        if self.profile and dev == "eth0":
            dev = options["host"].nic or options["host"].add_nic(self.profile)
        if isinstance(dev, Nic):
            args = (*args, *([] if "--" in args else ["--"]), "-d", self.nic_model)
            options |= {"host": dev.host, "env": dev.env | options.get("env", {})}
            dev = dev.address
        self.nodes.append(Node(self, name, dev, address, *args, **options))
        return self.nodes[-1]

    def kernel_node(self, name, host, *args, **options):
        """A node on a UDP socket. Its `ip` is the one that it chose, if this user can ask."""
        node = self.node(name, "kernel", None, *args, host=host, **options)
        if "user" not in options:
            node.ip = node.stat()["ip"] or f"[{node.stat()['ip6']}]"
        return node

    def memif(self):
        """A new value for --dev, to give to both ends."""
        return f"memif:{self.folder}/memif{next(self.numbers)}"

    def reserve_hugepages(self, count):
        """Add 2 MB pages to the machine's until the test ends. Later nodes run on them."""
        assert self.alone, "any node's endpoints take free hugepages: add @pytest.mark.alone"
        require_root()
        added = add_hugepages(count)
        self.cleanup.callback(add_hugepages, -added)
        self.hugepages += added
        assert added == count, f"the kernel gave {added} of {count} hugepages"

    @functools.cached_property
    def driver(self):
        return self.copy_driver(BUILD)

    def copy_driver(self, build):
        """A copy of a driver for EAL's -d, which refuses any below a world-writable folder."""
        folder = self.temporary_folder(Path.home())
        for file in library(build).parent.glob(f"{library(build).name}*"):
            if file.is_file():
                shutil.copy(file, folder)
        return Path(shutil.copy(driver(build), folder))

    @functools.cached_property
    def nic_model(self):
        """The same for the models of NICs."""
        return Path(shutil.copy(NIC_MODEL, self.temporary_folder(Path.home())))

    def testpmd(self, *args, build=BUILD, **options):
        """Start testpmd with the driver: EAL arguments, "--", then its own. It takes tell()."""
        copy = self.driver if build == BUILD else self.copy_driver(build)
        return self.start("stdbuf", "-oL", "dpdk-testpmd", "-d", copy, "--no-pci",
                          "--no-huge", "-m", 512, "--no-shconf",
                          f"--file-prefix=testpmd{next(self.numbers)}", *args,
                          env={"LD_LIBRARY_PATH": copy.parent}, stdin=subprocess.PIPE,
                          **options)

    def node_pair(self, dev, hosts, *args, builds=(BUILD, BUILD)):
        a = self.node("a", dev, "10.0.0.1/24", *args, host=hosts[0], build=builds[0])
        b = self.node("b", dev, "10.0.0.2/24", *args, host=hosts[1], build=builds[1])
        a.wait_for_link()
        b.wait_for_link()
        return a, b

    def memif_nodes(self, *args, builds=(BUILD, BUILD)):
        """a -- memif -- b. Returns (a, b), and needs no root."""
        if self.profile:
            mtu = int(args[args.index("--mtu") + 1]) if "--mtu" in args else 1500
            return self.veth_nodes(*args, mtu=mtu, builds=builds)
        return self.node_pair(self.memif(), (None, None), *args, builds=builds)

    def veth_nodes(self, *args, mtu=1500, builds=(BUILD, BUILD)):
        """a -- veth -- b, over AF_XDP. Returns (a, b)."""
        left, right = self.host(), self.host()
        left.connect(right, mtu=mtu)
        return self.node_pair("eth0", (left, right), *args, builds=builds)

    def faulty_nodes(self, *args, builds=(BUILD, BUILD), **link_options):
        """a -- Link -- b, over AF_XDP. Returns (a, b, link)."""
        hosts = self.host(), self.host()
        link = Link(*hosts, **link_options)
        return *self.node_pair("eth0", hosts, *args, builds=builds), link

    def facing_linux(self, host, linux, *args):
        linux.ip("addr add 10.0.0.2/24 dev eth0")
        a = self.node("a", "eth0", "10.0.0.1/24", *args, host=host)
        a.wait_for_link()
        return a, linux

    def node_and_linux(self, *args, mtu=1500):
        """a -- veth -- a Host whose kernel is the peer. Returns (a, host)."""
        host, linux = self.host(), self.host()
        host.connect(linux, mtu=mtu)
        return self.facing_linux(host, linux, *args)

    def faulty_node_and_linux(self, *args, **link_options):
        """a -- Link -- a Host whose kernel is the peer. Returns (a, host, link)."""
        hosts = self.host(), self.host()
        link = Link(*hosts, **link_options)
        return *self.facing_linux(*hosts, *args), link
