# SPDX-License-Identifier: BSD-3-Clause
"""Captures for umsg-replay, running it, and the records that it prints."""

import json
import random
import zlib

from harness import program
from packets import ACK, FIN, PSH, SYN, ethernet, tcp, write_pcap

HOST, HERE, THERE = "10.0.0.2", "10.0.0.2:7000", "10.0.0.1:5000"
DATA = random.Random(1).randbytes(65507)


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


def connection(data, first=2**32 - 5000, size=1000, peer=THERE):
    """The packets of a handshake, and the segments that bring `data` to the host."""
    handshake = [tcp(peer, HERE, first - 1, 0, SYN), tcp(HERE, peer, 99, first, SYN | ACK),
                 tcp(peer, HERE, first, 100, ACK)]
    return handshake, [tcp(peer, HERE, first + at, 100, ACK | (FIN * (at + size >= len(data))),
                           data[at:at + size]) for at in range(0, len(data), size)]


def streams(*contents):
    return [delivery("tcp", data) for data in contents]


def inward(seq, ack, flags=ACK | PSH, data=b""):
    return tcp(THERE, HERE, seq, ack, flags, data)


def outward(seq, ack, flags=ACK, data=b""):
    return tcp(HERE, THERE, seq, ack, flags, data)


def skips(lab, path):
    """The deliveries, and the count for each reason for skipping."""
    records, _ = play(lab, path, "--skipped")
    return ([each for each in records if "skipped" not in each],
            {each["skipped"]: each["count"] for each in records if "skipped" in each})
