# SPDX-License-Identifier: BSD-3-Clause
"""The stock testpmd, with net_umsg as a port."""

import itertools
import random
import re
import struct

from harness import CPUS, endpoint, wait_until
from packets import write_pcap

ANY_CPU = ",".join(map(str, CPUS))
PCAP_PORT = 2  # after the lower port, which is hidden


def read_pcap(path):
    data, offset, frames = path.read_bytes(), 24, []
    while offset + 16 <= len(data):
        length, = struct.unpack_from("=I", data, offset + 8)
        frames.append(data[offset + 16:offset + 16 + length])
        offset += 16 + length
    return frames


class Pmd:
    """An interactive testpmd whose port 0 is net_umsg, and whose other is two pcap files."""

    def __init__(self, lab, name, devargs, frames=(), service=False, **options):
        self.name, self.marks = name, itertools.count()
        self.output = lab.folder / f"{name}-out.pcap"
        source = write_pcap(lab.folder / f"{name}-in.pcap", frames)
        self.process = lab.testpmd(
            f"--lcores=(0-{1 + service})@({ANY_CPU})", *(["-S", 2] if service else []),
            "--vdev", f"net_umsg0,name={name},{devargs}",
            "--vdev", f"net_pcap0,rx_pcap={source},tx_pcap={self.output}",
            "--", "-i", "--no-flush-rx", "--total-num-mbufs=16384", "--disable-link-check",
            "--no-mlockall", **options)
        # Without retries testpmd throws away what a port pushes back.
        self.do("set fwd io retry", "set burst tx delay 100 retry 100000000")

    def do(self, *commands):
        """Run commands, and return what they printed."""
        start = len(self.process.stdout)
        mark = f"mark{next(self.marks)}"  # echoed only once all before it have run
        for command in (*commands, mark):
            self.process.tell(command)
        self.process.expect(mark)
        return self.process.stdout[start:]

    def count(self, name, port=0):
        return int(re.search(rf"{name}: *(\d+)", self.do(f"show port xstats {port}"))[1])

    def wait_for_output(self, count):
        wait_until(lambda: self.count("tx_good_packets", PCAP_PORT) >= count, f"{count} frames")
        return read_pcap(self.output)

    def stat(self):
        return endpoint.stat(self.name)

    def quit(self):
        self.process.tell("quit")
        self.process.wait()


def random_frames(count, longest, seed=1):
    generator = random.Random(seed)
    sizes = [14, 60, 1400, 1514, longest]
    sizes += [generator.randint(14, longest if i % 500 == 0 else 300 if i % 4 else 1514)
              for i in range(count - len(sizes))]
    return [generator.randbytes(size) for size in sizes]


def link_end(lab, name, dev, *args, more="", **options):
    own, other = (1, 2) if name == "a" else (2, 1)
    return Pmd(lab, name, f"dev={dev},ip=10.0.0.{own}/24,peer=10.0.0.{other}{more}", *args,
               **options)
