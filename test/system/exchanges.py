# SPDX-License-Identifier: BSD-3-Clause
"""Checked traffic between two nodes, or between two endpoints."""

from harness import LIMIT


def exchange(a, b, count=200, max=200000, **messages):
    """Send `count` verified messages of mixed sizes from a to b, and then as many back."""
    for source, sink in ((a, b), (b, a)):
        receiver = sink.traffic("7000", receive=count, max=max, **messages)
        source.traffic(to=sink.address(7000), send=count, max=max, **messages).wait()
        receiver.wait()


def exchange_at_once(a, b, count, timeout=LIMIT, **messages):
    """The same in both directions at once. The programs then stay, and keep their port."""
    ends = [node.traffic("7000", to=other.address(7000), send=count, receive=count, linger=True,
                         hold=True, **messages) for node, other in ((a, b), (b, a))]
    for end in ends:
        end.tell("go")
    for end in ends:
        end.expect("received", timeout=timeout)
    assert [(end.status, end.json()["received"]) for end in ends] == [(None, count)] * 2


def assert_delivers(sender, receiver, data=b"still works"):
    sender.send(receiver.address, data)
    assert receiver.recv() == (sender.address, data)
    assert sender.flush() is None


def outcome(endpoint, address, data=b"x"):
    endpoint.send(address, data)
    return endpoint.flush()
