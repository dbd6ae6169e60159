# SPDX-License-Identifier: BSD-3-Clause
"""A native server learns that its clients have gone. test/unit/native has the details."""

import pytest

from harness import BUILD
from harness.endpoint import PEER_EVENTS
from networks import ONE, keyed_pair
from releases import NEW_LIBRARY

CLIENT = "10.0.0.1:7001"


def greet(node, server):
    client = node.traffic("7001", to=server.address, send=1, linger=True)
    assert [server.event(), server.event()] == [f"opened {CLIENT}", f"message {CLIENT}"]
    return client


@pytest.mark.parametrize("key", [None, ONE], ids=["plain", "sealed"])
def test_a_client_that_is_killed_or_closes_needs_no_keepalive(lab, key):
    a, b = keyed_pair(lab, key, key)
    server = b.open("7000", flags=PEER_EVENTS)
    greet(a, server).kill()
    assert server.event() == f"closed {CLIENT}"
    with a.open("7001") as client:
        client.send(server.address, b"last words")
    assert [server.event() for _ in range(3)] == [
        f"{name} {CLIENT}" for name in ("opened", "message", "closed")]
    assert a.counter("native.questions") == 0


@pytest.mark.parametrize("age", ["new", "old"], ids="{} node".format)
def test_the_keepalive_finds_what_became_of_a_client(lab, release, age):
    a, b = lab.memif_nodes(builds=(release.build if age == "old" else BUILD, BUILD))
    server = b.open("7000", flags=PEER_EVENTS, keepalive_ms=50, timeout_ms=1000)
    client = greet(a, server)
    with pytest.raises(BlockingIOError):
        server.event(timeout=1.3)
    client.kill()
    assert server.event() == f"closed {CLIENT}"
    greet(a, server)
    a.kill()
    assert server.event() == f"reset {CLIENT} ETIMEDOUT"


def test_a_restart_of_the_clients_node_comes_before_its_next_message(lab):
    a, b = lab.memif_nodes()
    server = b.open("7000", flags=PEER_EVENTS, timeout_ms=60000)
    greet(a, server)
    a.kill()
    a.start()
    a.wait_for_link()
    a.open("7001").send(server.address, b"back")
    # A question that was under way can find the port free.
    assert server.event() in (f"reset {CLIENT} ECONNRESET", f"closed {CLIENT}")
    assert [server.event(), server.event()] == [f"opened {CLIENT}", f"message {CLIENT}"]


def test_peer_events_need_no_plain_frame(lab, release):
    lab.encrypt()
    test_the_keepalive_finds_what_became_of_a_client(lab, release, "new")


def test_the_keepalive_finds_a_restart_that_has_ended_the_session(lab):
    a, b = keyed_pair(lab, ONE, ONE)
    server = b.open("7000", flags=PEER_EVENTS, keepalive_ms=50, timeout_ms=10000)
    greet(a, server)
    a.kill()
    a.start()
    assert server.event() == f"closed {CLIENT}"


def test_programs_of_the_first_release_get_no_native_events(lab, release):
    """Its `umsg recv` asks for them, and would take a sender's death for the end of the data."""
    a, b = lab.memif_nodes()
    for port, env in (7000, None), (7002, NEW_LIBRARY):
        receiver = b.umsg("recv", port, build=release.build, env=env)
        receiver.expect("listening", "stderr")
        with a.open() as client:
            client.send(b.address(port), b"half")
        assert "cut off" in receiver.wait(1).stderr
