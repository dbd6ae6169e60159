# SPDX-License-Identifier: BSD-3-Clause
"""Running umsg-replay, and the records that it prints."""

import json
import zlib

from harness import program
from packets import ethernet, write_pcap

HOST, HERE, THERE = "10.0.0.2", "10.0.0.2:7000", "10.0.0.1:5000"


def replay(lab, *args, **options):
    return lab.run(program("umsg-replay"), *args, **options)


def lines(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


def play(lab, path, *args, ip=HOST, **options):
    """The records, and what was said on stderr."""
    process = replay(lab, path, "--ip", ip, "--json", *args, **options)
    return lines(process), process.stderr


def delivery(proto, data, src=THERE, dst=HERE):
    return dict(proto=proto, src=src, dst=dst, len=len(data), crc32=f"{zlib.crc32(data):08x}")


def capture(lab, packets, **options):
    return write_pcap(lab.folder / "in.pcap", map(ethernet, packets), **options)
