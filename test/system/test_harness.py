# SPDX-License-Identifier: BSD-3-Clause
"""The harness itself: a fault that is not injected would make other tests pass for nothing."""

import contextlib
import os
import socket
from collections import Counter

from harness import Lab, Link, wait_until

PACKET_TYPE = 0x0800
FRAMES = 2000
SO_RCVBUFFORCE = 33


def frame(number):
    return b"\2" * 12 + PACKET_TYPE.to_bytes(2, "big") + number.to_bytes(4, "big") * 16


def cross(lab, prepare=lambda link: None, **options):
    """Return the link's counters, and what came out of it when FRAMES went in."""
    hosts = lab.host(), lab.host()
    link = Link(*hosts, **options)
    prepare(link)
    sender, receiver = (host.socket(socket.SOCK_RAW, socket.AF_PACKET) for host in hosts)
    sender.bind(("eth0", 0))
    receiver.bind(("eth0", PACKET_TYPE))
    receiver.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20)
    for number in range(FRAMES):
        sender.send(frame(number))

    def settled():
        n = link.counters()
        return n["passed"] + n["loss"] + n["cut"] - n["duplicate"] == FRAMES and n

    wait_until(settled, "the link to pass its frames")
    counters = link.end_capture()
    return counters, [receiver.recv(100) for _ in range(counters["passed"])]


def test_link_injects_each_fault_at_its_rate(lab):
    pcap = lab.folder / "link.pcap"
    faults = dict(loss=5, duplicate=4, reorder=6, corrupt=3)
    counters, frames = cross(lab, pcap=pcap, **faults)
    for fault, percent in faults.items():
        assert 0.6 < counters[fault] / (FRAMES * percent / 100) < 1.4

    numbers = {frame(number): number for number in range(FRAMES)}
    intact = [numbers[data] for data in frames if data in numbers]
    assert len(set(frames) - set(numbers)) == counters["corrupt"]
    assert len(set(intact)) == FRAMES - counters["loss"] - counters["corrupt"]
    assert list(Counter(frames).values()).count(2) == counters["duplicate"]
    assert sum(a > b for a, b in zip(intact, intact[1:])) > counters["reorder"] / 2
    assert pcap.stat().st_size == 24 + sum(16 + len(data) for data in frames)


def test_link_is_cut_and_restored(lab):
    assert cross(lab, Link.cut)[1] == []
    frames = cross(lab, lambda link: (link.cut(), link.restore()))[1]
    assert frames == [frame(number) for number in range(FRAMES)]


def test_lab_leaves_nothing_after_a_failure():
    with contextlib.suppress(ZeroDivisionError), Lab() as lab:
        child = lab.start("sh", "-c", "sleep 1000 & echo $!; wait").expect(r"\d+\n")[0].strip()
        raise ZeroDivisionError
    assert not lab.folder.exists()
    wait_until(lambda: not os.path.exists(f"/proc/{child}/cwd"), "the grandchild to end")
