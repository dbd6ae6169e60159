# SPDX-License-Identifier: BSD-3-Clause
"""An idle engine sleeps until a frame wakes it. These tests count its sleeps, and time nothing."""

import re
import time
from pathlib import Path

import pytest

from harness import wait_until
from testpmd import ANY_CPU


def sleeps(node):
    """How often the engine's thread has gone to sleep."""
    engine, = (task for task in Path(f"/proc/{node.process.pid}/task").iterdir()
               if re.search(r"worker-?\d", (task / "comm").read_text()))
    return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", (engine / "status").read_text(),
                         re.MULTILINE)[1])


def wait_for_deep_sleep(node):
    """An engine that polls wakes 50 times in a tenth of a second, and one that need not, once."""
    def seldom_wakes():
        before = sleeps(node)
        time.sleep(0.1)
        return 1 <= sleeps(node) - before <= 2

    wait_until(seldom_wakes, f"{node.name} to sleep deeply")


def assert_frames_wake(sleeper, other):
    """An engine that twice finds a frame only after a timer goes back to polling."""
    with other.open() as sender, sleeper.open() as receiver:
        for _ in range(2):
            wait_for_deep_sleep(sleeper)
            sender.send(receiver.address, b"wake up")
            assert receiver.recv().data == b"wake up"
        wait_for_deep_sleep(sleeper)


def test_a_frame_wakes_a_node_on_an_interface(lab):
    a, b = lab.veth_nodes()
    assert b.stat()["port"]["rx_interrupts"]
    assert_frames_wake(b, a)


@pytest.mark.parametrize("role", ["server", "client"])
def test_a_frame_wakes_a_node_on_memif_whoever_its_peer_is(lab, role, release):
    """The peer is first this tree's node and then a release's, which knows nothing of this."""
    wire = lab.memif()
    order = ["sleeper", "first"] if role == "server" else ["first", "sleeper"]
    nodes = {name: lab.node(name, wire, f"10.0.0.{1 + (name == 'first')}/24") for name in order}
    sleeper = nodes["sleeper"]
    assert sleeper.stat()["port"]["rx_interrupts"]
    assert_frames_wake(sleeper, nodes["first"])
    descriptors = sleeper.process.descriptors()

    nodes["first"].kill()
    wait_until(lambda: not sleeper.stat()["link_up"], "the link to go down")
    wait_for_deep_sleep(sleeper)
    second = lab.node("second", wire, "10.0.0.3/24", build=release.build)
    second.wait_for_link()
    assert_frames_wake(sleeper, second)
    wait_until(lambda: sleeper.process.descriptors() <= descriptors, "the old ring's to close")


def test_a_frame_from_testpmd_wakes_a_node_on_memif(lab):
    wire = lab.memif()
    node = lab.node("a", wire, "10.0.0.1/24")
    testpmd = lab.testpmd(f"--lcores=(0-1)@({ANY_CPU})", "--vdev",
                          f"net_memif0,socket={wire.removeprefix('memif:')},socket-abstract=no",
                          "--", "-i", "--total-num-mbufs=4096", "--forward-mode=rxonly")
    node.wait_for_link()
    for bursts in range(1, 4):
        wait_for_deep_sleep(node)
        testpmd.tell("start tx_first\nstop")
        testpmd.expect(rf"(?s)(Accumulated forward statistics.*){{{bursts}}}")
    wait_for_deep_sleep(node)
    # Only now, because asking wakes the engine.
    assert node.stat()["port"]["rx_frames"] >= 3
