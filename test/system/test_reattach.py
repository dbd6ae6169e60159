# SPDX-License-Identifier: BSD-3-Clause
"""Endpoints with RTE_UMSG_F_REATTACH outlive their node."""

import ctypes
import errno
import os
import random
import select
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p, string_at
from pathlib import Path

import pytest

from harness import BUILD, LIMIT, MIB, program, wait_until
from harness.endpoint import (EVENT_NAMES, PARTIAL, PEER_EVENTS, REATTACH, Event, Msg, call,
                              library, parse)
from test_soak import Life, audit

IN_PLACE = 2


class Op(ctypes.Structure):
    _fields_ = [("to", c_void_p), ("iov", c_void_p), ("iovcnt", c_uint32), ("flags", c_uint32),
                ("cookie", c_uint64), ("token", c_uint64), ("placed", c_size_t),
                ("reserved", c_uint64 * 2)]


def submit(endpoint, function, to, data, size, **fields):
    """Call rte_umsg_post() or rte_umsg_begin() for one piece, in place."""
    address, piece = parse(to), (c_size_t * 2)(data, size)
    op = Op(ctypes.addressof(address), ctypes.addressof(piece), 1, IN_PLACE, **fields)
    return call(function, endpoint.handle, byref(op), 1)


def take(endpoint, function, content):
    """Memory from rte_umsg_alloc() or rte_umsg_mem_register(), with these bytes in it."""
    memory = c_void_p()
    call(function, endpoint.handle, c_size_t(len(content)), byref(memory), 0)
    ctypes.memmove(memory, content, len(content))
    return memory.value


def offer(endpoint, memory, size, cookie):
    token = c_uint64()
    call("token_post", endpoint.handle, c_void_p(memory), c_size_t(size), c_uint64(cookie),
         byref(token))
    return token.value


def next_event(endpoint):
    event = Event()
    call("poll", endpoint.handle, byref(event), 1, LIMIT * 1000)
    return EVENT_NAMES[event.type], event.cookie, -event.status


def serve_until_bound(node, endpoint):
    """An endpoint reattaches only within its calls."""
    def bound():
        library().rte_umsg_failures(endpoint.handle, (c_uint64 * 3)(), 1)
        return endpoint.address in [each["address"] for each in node.stat()["endpoints"]]
    wait_until(bound, "the endpoint to reattach")


def channels(pid="self"):
    return Path(f"/proc/{pid}/maps").read_text().count("/memfd:umsg")


@pytest.fixture
def node(lab):
    return lab.node("a", lab.memif(), "10.0.0.1/24")


def test_every_message_arrives_once_or_fails_through_kills(lab, size, seed, monkeypatch):
    monkeypatch.setenv("SOAKER_REATTACH", "1")
    dice = random.Random(seed)
    a, b = lab.memif_nodes()
    places = [(a, 7000), (a, 7001), (b, 7002)]
    peers = [node.address(port) for node, port in places]
    lives = [Life(i, node, port, 2, 5000, *peers) for i, (node, port) in enumerate(places)]

    def await_traffic():
        """Until each has received a message that was sent from now on, from across the wire."""
        for life in lives:
            life.read_log()
        for receiver, sender in (lives[0], lives[2]), (lives[2], lives[1]):
            def arrived(latest=max(sender.sent)):
                receiver.read_log()
                return max(receiver.received[sender.number], default=-1) > latest
            wait_until(arrived, "messages to flow again")

    await_traffic()
    descriptors = [life.process.descriptors() for life in lives]
    mappings = [channels(life.process.pid) for life in lives]
    for kill in range(size(4, 100)):
        # One has confirmed messages unread when its node dies.
        lives[0].process.pause()
        time.sleep(dice.uniform(0, 0.05))
        a.kill()
        lives[0].process.resume()
        a.start()
        if kill % 4 == 1:  # perhaps while they reattach
            time.sleep(dice.uniform(0, 0.05))
        else:
            await_traffic()
    await_traffic()
    wait_until(lambda: [life.process.descriptors() for life in lives] == descriptors and
               [channels(life.process.pid) for life in lives] == mappings, "the old channels to go")

    for life in lives:
        life.process.signal(signal.SIGUSR1)
    for life in lives:
        life.process.expect("^settled$")
    for life in lives:
        life.process.stop()
    fates = audit(lives)
    print(f"\nmessages: {dict(fates)}")
    assert fates["received"] > 0 and fates["ECONNRESET"] > 0


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_unread_messages_stay_and_unconfirmed_ones_fail(node, end):
    mappings = channels()
    endpoint, peer = node.open(flags=REATTACH | PEER_EVENTS), node.open(queue_depth=64)
    messages = [bytes([i]) * length for i, length in enumerate([5000, 0, 48, 49, 70000] * 20)]
    for message in messages:
        peer.send(endpoint.address, message)
    assert peer.flush() is None
    held = Msg()
    call("recv", endpoint.handle, byref(held), 0)
    for _ in range(100):  # more than the peer has room for
        endpoint.send(peer.address, b"unread")
    assert endpoint.flush(0.05) == "EAGAIN"

    getattr(node, end)()
    assert endpoint.flush() == "ECONNRESET"
    peer.close()
    for _ in range(2):
        node.start()
        serve_until_bound(node, endpoint)
        with node.open() as later:
            later.send(endpoint.address, b"\xff" * 70000)
        node.kill()
    assert [endpoint.recv(0).data for _ in messages[1:]] == messages[1:]
    assert next_event(endpoint) == ("all reset", 0, errno.ECONNRESET)
    assert [endpoint.recv().data for _ in range(2)] == [b"\xff" * 70000] * 2
    while next_event(endpoint)[0] != "all reset":
        pass
    assert string_at(held.data, held.len) == messages[0]
    assert channels() == mappings + 1
    library().rte_umsg_release(endpoint.handle, byref(held))
    assert channels() == mappings


def test_what_is_sent_between_nodes_waits_and_the_descriptor_stays_true(lab):
    a, b = lab.memif_nodes()
    endpoint, peer = a.open(flags=REATTACH), b.open()
    port, poller = endpoint.port, select.epoll()
    poller.register(endpoint.fileno(), select.EPOLLIN | select.EPOLLET)
    a.kill()
    assert poller.poll(LIMIT)
    with pytest.raises(BlockingIOError):
        endpoint.recv(0)
    messages = [bytes([i]) * n for i, n in enumerate([7] * 50 + [MIB] + [900] * 50 + [7] * 9)]
    for message in messages:
        endpoint.send(peer.address, message, timeout=0)
    assert endpoint.flush(0.1) == "EAGAIN"

    count = len(messages)

    def echo():
        assert [peer.recv().data for _ in range(count + 1)] == messages
        peer.send(endpoint.address, b"all there")

    with ThreadPoolExecutor() as pool:
        echoing = pool.submit(echo)
        a.start()
        serve_until_bound(a, endpoint)
        messages.append(b"more")  # for the run that is open
        endpoint.send(peer.address, messages[-1])
        reply = None
        while reply is None:
            assert poller.poll(LIMIT)
            try:
                reply = endpoint.recv(0).data
            except BlockingIOError:
                pass
        echoing.result()
    assert (reply, endpoint.flush(), endpoint.local().port) == (b"all there", None, port)
    a.kill()
    with pytest.raises(BlockingIOError):
        endpoint.recv(0.05)


@pytest.mark.parametrize("hugepages", [0, pytest.param(8, marks=pytest.mark.alone)])
def test_buffers_and_regions_stay_shared_and_tokens_end(lab, node, hugepages):
    endpoint = node.open(flags=REATTACH | PARTIAL)
    contents = [os.urandom(100_000) for _ in range(4)]
    gap = take(endpoint, "mem_register", b"gap")
    memories = [take(endpoint, "alloc", contents[0]), take(endpoint, "mem_register", contents[1])]
    offer(endpoint, memories[1], 10, cookie=1)
    ticket = submit(endpoint, "begin", endpoint.address, memories[0], 100_000, cookie=2)
    call("advance", endpoint.handle, ticket, c_size_t(5000))
    assert next_event(endpoint)[0] == "partial"

    node.kill()
    memories += [take(endpoint, "mem_register", contents[2]), take(endpoint, "alloc", contents[3])]
    call("mem_unregister", endpoint.handle, c_void_p(gap))
    events = {next_event(endpoint) for _ in range(3)}
    assert events == {("token ended", 1, errno.ECONNRESET), ("sent", 2, errno.ECONNRESET),
                      ("abandoned", 0, 0)}
    token = offer(endpoint, memories[2], 4, cookie=3)
    submit(endpoint, "post", endpoint.address, memories[1], 4, cookie=4, token=token, placed=4)
    if hugepages:
        lab.reserve_hugepages(hugepages)
    node.start()
    assert {next_event(endpoint) for _ in range(2)} == {("message", 3, 0), ("sent", 4, 0)}
    contents[2] = contents[1][:4] + contents[2][4:]

    peer = node.open()
    for memory, content in zip(memories, contents):
        ctypes.memmove(memory + 50, b"since", 5)
        submit(endpoint, "post", peer.address, memory, len(content))
        assert peer.recv().data == content[:50] + b"since" + content[55:]
    stats, = (e for e in node.stat()["endpoints"] if e["address"] == endpoint.address)
    assert stats["library_copied_bytes"] == 0
    assert endpoint.flush() == "ECONNRESET"
    call("mem_unregister", endpoint.handle, c_void_p(memories[1]))


def test_open_waits_for_a_node_and_a_lasting_refusal_ends_the_endpoint(node):
    node.kill()
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(node.open, "7000", flags=REATTACH, timeout_ms=100)
        time.sleep(0.2)
        node.start()
        endpoint = opening.result()
    node.kill()
    node.start()
    node.open("7000")
    with pytest.raises(BrokenPipeError):
        endpoint.recv()


def test_an_inline_endpoint_cannot_reattach(node):
    with pytest.raises(OSError) as refusal:
        node.open(flags=REATTACH, step=1)
    assert refusal.value.errno == errno.EINVAL


def test_closing_with_no_node_says_that_messages_are_lost(node):
    endpoint = node.open(flags=REATTACH, timeout_ms=1)
    node.kill()
    with pytest.raises(BlockingIOError):
        endpoint.recv(0.05)
    endpoint.send(":7000", b"lost")
    assert endpoint.close() == "EPIPE"


def test_a_node_of_an_earlier_release_is_replaced_and_comes_back(lab, release):
    node = lab.node("a", lab.memif(), "10.0.0.1/24", build=release.build)
    endpoint = node.open(flags=REATTACH)
    region = take(endpoint, "mem_register", b"kept" * 100)
    for build in BUILD, release.build:
        node.stop()
        node.argv[0] = program("umsgd", build)
        with pytest.raises(BlockingIOError):
            endpoint.recv(0.05)
        for _ in range(10):
            endpoint.send(endpoint.address, b"in the other layout")
        node.start()
        assert endpoint.flush() == "ECONNRESET"
        submit(endpoint, "post", endpoint.address, region, 400)
        assert endpoint.recv().data == b"kept" * 100
        assert endpoint.flush() is None


@pytest.mark.parametrize("scheme", ["umsg", "tcp"])
def test_umsg_echo_outlives_its_node(node, scheme):
    echo = node.umsg("echo", f"{scheme}://:7000")
    echo.expect("listening", "stderr")
    node.kill()
    node.start()
    node.wait_for_port(7000)
    node.umsg("ping", "-c1", f"{scheme}://:7000").wait()
    node.kill()
    echo.stop()
