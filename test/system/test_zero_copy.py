# SPDX-License-Identifier: BSD-3-Clause
"""Sending from an application's memory as external mbufs, and the cache of pinned regions."""

import random

import pytest

from harness import wait_until

MESSAGE = random.Random(1).randbytes(300_001)
SMALL = {"max_message": 1 << 20, "send_memory": 2 << 20, "recv_memory": 2 << 20}


def endpoint_stat(node, endpoint):
    return next(each for each in node.stat()["endpoints"] if each["address"] == endpoint.address)


def transfer(sender, receiver):
    sender.send(receiver.address, MESSAGE)
    assert receiver.recv().data == MESSAGE
    assert sender.flush() is None


def send_until_in_place(node, sender, receiver):
    before = endpoint_stat(node, sender)["zero_copy_bytes"]

    def mostly_in_place():
        transfer(sender, receiver)
        return endpoint_stat(node, sender)["zero_copy_bytes"] > before + len(MESSAGE)

    wait_until(mostly_in_place, "a send from pinned memory")


@pytest.mark.parametrize("local", ["0", "tcp://:0"])
def test_long_messages_leave_in_place_and_the_pin_goes_with_its_endpoint(lab, local):
    a, b = lab.memif_nodes("--mtu", 9000)
    sender, receiver = a.open(local), b.open(local)
    send_until_in_place(a, sender, receiver)
    stat = endpoint_stat(a, sender)
    assert stat["library_copied_bytes"] == stat["sent_bytes"]
    assert stat["engine_copied_bytes"] + stat["zero_copy_bytes"] >= stat["sent_bytes"]
    assert a.stat()["pinned"]["regions"] == 1
    sender.close()
    wait_until(lambda: a.stat()["pinned"]["bytes"] == 0, "the pin to go")


def test_a_full_cache_evicts_the_idle_and_maps_again_on_demand(lab):
    a, b = lab.memif_nodes("--mtu", 9000, "--pinned-memory", 12)
    senders, receiver = [a.open(**SMALL) for _ in range(3)], b.open()
    for sender in senders * 2:
        send_until_in_place(a, sender, receiver)
        assert a.stat()["pinned"]["bytes"] <= 12 << 20
    assert a.stat()["pinned"]["evictions"] >= 2


@pytest.mark.parametrize("mebibytes", [0, 2])
def test_memory_that_cannot_be_pinned_is_copied(lab, mebibytes):
    a, b = lab.memif_nodes("--mtu", 9000, "--pinned-memory", mebibytes)
    sender, receiver = a.open(), b.open()
    for _ in range(5):
        transfer(sender, receiver)
    assert endpoint_stat(a, sender)["zero_copy_bytes"] == 0
    assert a.stat()["pinned"]["maps"] == 0
