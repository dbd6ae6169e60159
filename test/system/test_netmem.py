# SPDX-License-Identifier: BSD-3-Clause
"""examples/netmem under fio and nbdcopy. Four nodes share a kernel bridge:

    client: nbdkit      directory      left: holders 0 and 2      right: holder 1
"""

import filecmp
import random

import pytest

from harness import BUILD, MIB, program, wait_until
from networks import switched_hosts

PLUGIN = BUILD / "examples/netmem/nbdkit-netmem-plugin.so"
NODES = ["client", "directory", "left", "right"]
DIRECTORY = "10.0.0.2:7000"
PATIENCE = 600  # seconds, for a whole disk at full size on a loaded machine
VERIFY = ["--verify=crc32c", "--verify_fatal=1"]


class Disk:
    def __init__(self, lab, size, mirror):
        self.lab, self.size = lab, size
        _, hosts = switched_hosts(lab, 4)
        self.nodes = {}
        for number, (name, host) in enumerate(zip(NODES, hosts), 1):
            self.nodes[name] = lab.node(name, "eth0", f"10.0.0.{number}/24", host=host)
        self.directory = self.serve("directory", "directory", 7000, "--holders=3",
                                    *["--mirror"] * mirror)
        lent = size * (1 + mirror) // 3 + MIB
        self.holders = [self.serve(node, "holder", DIRECTORY, f"--size={lent}")
                        for node in ("left", "right", "left")]
        socket, pid_file = lab.folder / "nbd", lab.folder / "nbd.pid"
        self.nbdkit = lab.start("nbdkit", "-f", "-U", socket, "-P", pid_file, PLUGIN,
                                f"directory={DIRECTORY}", env={"UMSG_NODE": "client"})
        wait_until(lambda: pid_file.exists() or self.nbdkit.status, "nbdkit")
        self.uri = f"nbd+unix:///?socket={socket}"

    def serve(self, node, *args):
        process = self.nodes[node].spawn("netmem", *args)
        process.expect("^ready$")
        return process

    def bytes(self, node, direction):
        return self.nodes[node].counter(f"native.bytes_{direction}")

    def under_way(self, start, direction):
        """Start a job, and return it once it has moved a tenth of the disk."""
        goal = self.bytes("client", direction) + self.size // 10
        job = start()
        wait_until(lambda: self.bytes("client", direction) > goal, "traffic")
        return job

    def fill(self):
        original = self.lab.folder / "original"
        source = random.Random(1)
        with open(original, "wb") as file:
            file.writelines(source.randbytes(MIB) for _ in range(self.size // MIB))
        return self.lab.start("nbdcopy", "--flush", original, self.uri)

    def fetch(self):
        return self.lab.start("nbdcopy", self.uri, self.lab.folder / "copy")

    def assert_copy_is_faithful(self):
        with open(self.lab.folder / "copy", "r+b") as copy:
            copy.truncate(self.size)
        assert filecmp.cmp(self.lab.folder / "original", self.lab.folder / "copy", shallow=False)

    def fio(self, *job):
        return self.lab.start("fio", "--name=netmem", "--ioengine=nbd", f"--uri={self.uri}", *job,
                              cwd=self.lab.folder)

    def scribble(self):
        """Reads and writes of odd sizes at random places, then all writes are read back."""
        return self.fio(f"--size={self.size}", "--rw=randrw", "--bsrange=512-300k", "--iodepth=8",
                        *VERIFY)


def test_copies_and_fio_verify_and_no_block_crosses_the_directory(lab, size):
    disk = Disk(lab, size(32, 256) * MIB, mirror=False)
    disk.fill().wait(timeout=PATIENCE)
    disk.fetch().wait(timeout=PATIENCE)
    disk.assert_copy_is_faithful()
    assert disk.bytes("left", "sent") > 0.6 * disk.size
    assert disk.bytes("right", "sent") > 0.3 * disk.size
    assert "err= 0" in disk.scribble().wait(timeout=PATIENCE).stdout
    directory = disk.nodes["directory"]
    for direction in ("delivered", "sent"):
        messages = directory.counter(f"native.messages_{direction}")
        assert messages > 0 and disk.bytes("directory", direction) == 120 * messages

    disk.holders[1].kill()
    assert disk.fetch().wait(None).status != 0
    disk.nbdkit.expect("no live holder has the block", "stderr")


@pytest.mark.parametrize("during", ["write", "read", "fio"])
def test_a_mirrored_disk_outlives_a_holder(lab, size, during):
    disk = Disk(lab, size(32, 256) * MIB, mirror=True)
    if during == "read":
        disk.fill().wait(timeout=PATIENCE)
    start = {"write": disk.fill, "read": disk.fetch, "fio": disk.scribble}[during]
    job = disk.under_way(start, "delivered" if during == "read" else "sent")
    disk.holders[0].kill()
    job.wait(timeout=PATIENCE)
    if during == "read":
        disk.assert_copy_is_faithful()
    disk.fetch().wait(timeout=PATIENCE)
    if during != "fio":
        disk.assert_copy_is_faithful()
    disk.directory.expect("lost the holder at 10.0.0.3", "stderr")


def test_read_ahead_fetches_early_and_never_hides_a_write(lab):
    disk = Disk(lab, 4 * MIB, mirror=False)
    disk.fio("--size=8k", "--rw=read").wait()
    wait_until(lambda: disk.bytes("client", "delivered") > MIB, "16 blocks of read-ahead")
    disk.fio("--size=2m", "--rw=write", "--verify_backlog=4", *VERIFY).wait()

    disk.directory.kill()
    assert disk.fetch().wait(None).status != 0
    disk.nbdkit.expect("nobody is on that port|the peer restarted", "stderr")


def test_mistakes_are_explained(lab):
    a, b = lab.memif_nodes()

    def nbdkit():
        return lab.run("nbdkit", "-f", "-U", lab.folder / "nbd", PLUGIN, DIRECTORY,
                       env={"UMSG_NODE": "a"}, status=1).stderr

    assert "VOLATILE" in lab.run(program("netmem"), "--help").stdout
    for args in (["holder", DIRECTORY], ["directory", 7000, "--holders=1", "--mirror"],
                 ["holder", "nowhere", "--size=1M"], ["holder", DIRECTORY, "--size=-1"]):
        lab.run(program("netmem"), *args, status=2)
    assert "nobody is on that port" in nbdkit()
    b.spawn("netmem", "directory", 7000, "--holders=1").expect("^ready$")
    assert "yet to join" in nbdkit()
    a.spawn("netmem", "holder", DIRECTORY, "--size=1M").expect("^ready$")
    assert "all its holders" in a.spawn("netmem", "holder", DIRECTORY, "--size=1M").wait(1).stderr
