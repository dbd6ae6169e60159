# SPDX-License-Identifier: BSD-3-Clause
"""TCP segmentation and coalescing on the models of NICs, with Linux as the peer."""

import socket
import struct

import pytest

from harness import MIB, wait_until
from linux_peer import LINUX, accept, check_both_ways, listen, read
from test_nics import node_and_linux

SERVER = "stream://%s:%d" % LINUX


@pytest.mark.parametrize("profile, mtu", [("ice", 1500), ("ixgbe", 9000), ("mlx5", 1500),
                                          ("bnxt", 1500)])
def test_offloads_that_slow_other_frames_work_when_asked_for(lab, profile, mtu, size, seed):
    a, linux = node_and_linux(lab, profile, "--tcp-offload", "on", "--mtu", mtu, mtu=mtu)
    check_both_ways(lab, a, linux, "server", size(4, 64) * MIB, seed)
    state = a.host.nic.state()
    assert state["segmented"] == a.counter("inet.trains_offloaded") > 0
    for coalesced in (state["coalesced"], a.counter("inet.frames_coalesced")):
        assert (coalesced > 0) == (profile != "ice")
    assert not [reason for reason in a.stat()["drops"] if "checksum" in reason]


def test_offloads_can_be_turned_off(lab, seed):
    a, linux = node_and_linux(lab, "virtio", "--tcp-offload", "off")
    check_both_ways(lab, a, linux, "server", MIB, seed)
    state = a.host.nic.state()
    assert (state["segmented"], state["coalesced"], state["chains"]) == (0, 0, 0)


def lend_to_the_nic(lab, a, linux, **conf):
    """Returns an endpoint whose memory the NIC has read, and Linux's end of its connection."""
    server, sender = listen(linux), a.open("stream://:0", **conf)
    sender.send(SERVER, b"!")
    connection = accept(lab, server)
    assert read(connection, 1) == b"!"

    def lent():
        sender.send(SERVER, bytes(50000))
        assert read(connection, 50000) == bytes(50000) and sender.flush() is None
        return a.host.nic.state()["mappings_in_use"] == 1

    wait_until(lent, "a train from pinned memory")
    return sender, connection


# One frees when asked, one in batches, and one only as it sends more.
@pytest.mark.parametrize("profile", ["ena", "i40e", "virtio"])
def test_a_failure_is_reported_once_the_nic_has_let_go(lab, profile):
    a, linux = node_and_linux(lab, profile)
    sender, connection = lend_to_the_nic(lab, a, linux)
    sender.send(SERVER, bytes(15 * MIB))
    connection.recv(1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()
    assert sender.flush() == "ECONNRESET"
    assert a.host.nic.state()["mappings_in_use"] == 0
    assert a.counter("tcp.failures_withheld") == 1
    assert "port_restart" not in str(a.stat()["problems"])


def test_a_nic_that_cannot_send_is_restarted_to_let_go(lab):
    a, linux = node_and_linux(lab, "mlx5")
    sender, _ = lend_to_the_nic(lab, a, linux, timeout_ms=1000)
    a.host.nic.link_down()
    sender.send(SERVER, bytes(50000))
    assert sender.flush() == "ETIMEDOUT"
    assert a.host.nic.state()["mappings_in_use"] == 0
    a.process.expect("kept the frames of a failed send, and is back in service", "stderr")
    a.host.nic.link_up()
    a.wait_for_link()
    linux.run("ping", "-c1", "-w30", a.ip)
