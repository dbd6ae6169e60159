# SPDX-License-Identifier: BSD-3-Clause
"""Faults of processes, most on both transports. docs/testing.md lists the scenarios.

Sleeps here are the faults themselves: how long something stays stopped, cut or unread.
"""

import contextlib
import ctypes
import errno
import random
import select
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from exchanges import assert_delivers
from harness import LIMIT, wait_until
from harness.endpoint import stat

KIB, MIB = 1 << 10, 1 << 20
SMALL = dict(max_message=64 * KIB, send_memory=MIB, recv_memory=MIB, queue_depth=64)


@pytest.fixture
def timeout_ms(size):
    """A peer timeout that the faults outlast. At full size it is the default."""
    return size(1000, 5000)


@pytest.fixture(params=["native", "tcp"])
def transport(request, lab):
    """The name of the transport on which the test's nodes open their endpoints."""
    lab.scheme = "tcp://:" if request.param == "tcp" else ""
    return request.param


def numbered(number, size=16 * KIB):
    return number.to_bytes(4, "big") * (size // 4)


def readable(endpoint, timeout):
    with select.epoll() as epoll:
        epoll.register(endpoint, select.EPOLLIN)
        return bool(epoll.poll(timeout))


def assert_nothing_arrives(endpoint, timeout=0.2):
    with pytest.raises(BlockingIOError):
        endpoint.recv(timeout)


def peer_is_full(sender, to):
    return any(peer["state"] == "peer full" or (peer["state"], peer["window"]) == ("established", 0)
               for peer in stat(sender.node)["peers"]
               if (peer["local_port"], peer["address"]) == (sender.port, to))


def fill(sender, to, size=16 * KIB):
    """Send numbered messages until the receiver pushes back, and return how many went."""
    count, full = 0, False
    while count < 100_000:
        try:
            sender.send(to, numbered(count, size), timeout=0.05)
            count += 1
        except BlockingIOError:
            if full:
                return count
            full = peer_is_full(sender, to)
    pytest.fail("nothing pushes back")


@contextlib.contextmanager
def bystanders(a, b):
    """Verified traffic from a to b, which must keep flowing during the block and after it."""
    sender, receiver = a.open(), b.open()
    running = True

    def flow():
        count = 0
        while running or count == 0:
            assert_delivers(sender, receiver, numbered(count, 4 << count % 15))
            count += 1
            time.sleep(0.001)

    with ThreadPoolExecutor(1) as thread, sender, receiver:
        flowing = thread.submit(flow)
        try:
            yield
        finally:
            running = False
        flowing.result()
        assert_delivers(sender, receiver)


@pytest.mark.parametrize("length", [0, 100, 16 * MIB])
def test_message_sent_just_before_exit_arrives(lab, transport, length):
    a, b = lab.memif_nodes()
    receiver = b.open("7000")
    for _ in range(3):
        a.spawn("one_shot", receiver.address, length).wait()
        assert receiver.recv().data == b"x" * length


def takes_a_stream_unchallenged(a, b, receiver):
    challenges = b.counter("native.challenges")
    with a.open() as sender:
        assert_delivers(sender, receiver)
    return b.counter("native.challenges") == challenges


def test_a_challenge_read_late_is_not_taken_for_a_restart(lab):
    a, b = lab.memif_nodes()
    receiver, sender = b.open("7000"), a.open()
    assert_delivers(a.open(), receiver)
    b.process.pause()
    frames = a.counter("native.frames_sent")
    sender.send(receiver.address, b"first contact")
    wait_until(lambda: a.counter("native.frames_sent") > frames, "the first frame")
    a.process.pause()
    b.process.resume()
    time.sleep(1.5)  # longer than b had been running when it answered
    a.process.resume()
    assert sender.flush() is None
    assert receiver.recv().data == b"first contact"


def test_slow_message_outlives_its_sender_by_more_than_the_timeout(lab):
    a, b = lab.memif_nodes()
    receiver = b.open("7000")
    wait_until(lambda: takes_a_stream_unchallenged(a, b, receiver), "b to be 2 s old")
    b.process.pause()
    a.spawn("one_shot", receiver.address, 16 * MIB, 2000).wait()
    # The daemons take turns, so a round trip takes 0.2 s and moves at most one grant of 1 MiB.
    for stopping, starting in [(a, b), (b, a)] * 13:
        stopping.process.pause()
        starting.process.resume()
        time.sleep(0.1)
    b.process.resume()
    assert receiver.recv().data == b"x" * 16 * MIB


def test_no_wakeup_is_lost(lab, transport, size, seed):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    players = a.spawn("wakeups", f"{lab.scheme}0", size(20_000, 1_000_000), seed)
    while players.status is None:
        passed = a.counter(f"{transport}.messages_delivered")
        time.sleep(0.2)
        wait_until(lambda: players.status is not None
                   or a.counter(f"{transport}.messages_delivered") > passed, f"wake-up {passed}")
    players.wait()


def test_endpoint_moves_between_threads(lab, transport):
    def on_new_thread(function, *args):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(function, *args).result()

    a, b = lab.memif_nodes()
    sender, receiver = on_new_thread(a.open), on_new_thread(b.open)
    for number in range(20):
        on_new_thread(sender.send, receiver.address, numbered(number))
        assert on_new_thread(receiver.recv).data == numbered(number)
    assert on_new_thread(sender.close) is None


@pytest.mark.parametrize("length", [32, 16 * KIB])
def test_reader_that_stops_holds_up_only_its_senders(lab, transport, timeout_ms, length):
    a, b = lab.memif_nodes()
    sender = a.open(timeout_ms=timeout_ms, **SMALL)
    stalled = b.open(timeout_ms=timeout_ms, **SMALL)
    count = fill(sender, stalled.address, length)
    other = b.open()
    sender.send(other.address, b"not held up")
    assert other.recv().data == b"not held up"

    before = [node.process.memory() for node in (a, b)]
    time.sleep(1.5 * timeout_ms / 1000)
    assert all(node.process.memory() - start < MIB for node, start in zip((a, b), before))
    assert sender.flush(timeout=0) == "EAGAIN"

    for number in range(count):
        assert stalled.recv().data == numbered(number, length)
    assert sender.flush() is None


def test_shorter_messages_do_not_starve_a_long_one_at_a_slow_reader(lab, transport):
    a, b = lab.memif_nodes()
    receiver = b.open(max_message=MIB, recv_memory=MIB)
    eager, patient = a.open(), a.open()
    for number in range(100):
        eager.send(receiver.address, numbered(number, 128 * KIB))
    receiver.recv()
    patient.send(receiver.address, bytes(MIB))
    for _ in range(50):
        time.sleep(0.05)
        if receiver.recv().data == bytes(MIB):
            return
    pytest.fail("the long message never got its turn")


def test_stopped_applications_carry_on(lab, transport, size, timeout_ms, seed):
    """One is stopped halfway through building a message, one sending, and one receiving."""
    a, b = lab.memif_nodes()
    receiver = b.open(timeout_ms=timeout_ms)
    builder = a.spawn("halfway", receiver.address, MIB, timeout_ms)
    wait_until(builder.stopped, "the builder to stop itself")

    flags = dict(max=64 * KIB, uniform=True, timeout_ms=timeout_ms, seed=seed)
    readers = [b.traffic(port, receive=300, **flags) for port in (7000, 7001)]
    for reader in readers:
        reader.pause()
    writers = [a.traffic(to=b.address(port), send=300, **flags) for port in (7000, 7001)]
    writers[0].pause()
    readers[0].resume()

    assert_delivers(a.open(), receiver)
    assert_nothing_arrives(receiver, size(2.5, 30))
    assert readers[0].status is None and writers[1].status is None
    for process in (builder, writers[0], readers[1]):
        process.resume()
    assert receiver.recv().data == b"a" * (MIB // 2) + b"b" * (MIB // 2)
    assert receiver.recv().data == b"after"
    for process in (builder, *writers, *readers):
        process.wait()


def test_stopped_builders_do_not_keep_the_receivers_memory(lab):
    a, b = lab.memif_nodes()
    receiver = b.open(timeout_ms=1000, max_message=MIB, recv_memory=2 * MIB)
    builders = [a.spawn("halfway", receiver.address, MIB, 1000) for _ in range(2)]
    wait_until(lambda: all(builder.stopped() for builder in builders), "the builders to stop")
    wait_until(lambda: b.counter("native.evictions") > 0, "a builder to give way")
    assert_delivers(a.open(), receiver, bytes(MIB))
    for builder in builders:
        builder.resume()
        assert receiver.recv().data == b"a" * (MIB // 2) + b"b" * (MIB // 2)
        assert receiver.recv().data == b"after"
        builder.wait()


def test_epoll_wakes_a_sender_when_there_is_space(lab, transport):
    a, b = lab.memif_nodes()
    sender, receiver = a.open(**SMALL), b.open(**SMALL)
    sender.fileno()
    count = fill(sender, receiver.address)
    assert not readable(sender, 0.2)

    with ThreadPoolExecutor(1) as thread:
        woken = thread.submit(readable, sender, LIMIT)
        for number in range(count):
            assert receiver.recv().data == numbered(number)
        assert woken.result()
    assert sender.flush() is None
    sender.send(receiver.address, b"more", timeout=0)


@pytest.mark.parametrize("victim", ["application", "node"])
def test_epoll_wakes_once_when_a_peer_dies(lab, transport, timeout_ms, victim):
    closed = "ECONNRESET" if transport == "tcp" else "ECONNREFUSED"
    a, b = lab.veth_nodes()
    reader = b.traffic(7000, hold=True, max=64 * KIB, memory=MIB, depth=64)
    sender = a.open(timeout_ms=timeout_ms)
    for number in range(200):
        sender.send(b.address(7000), numbered(number))
    wait_until(lambda: peer_is_full(sender, b.address(7000)), "the reader to push back")
    assert not readable(sender, 0.2)

    (b if victim == "node" else reader).kill()
    assert readable(sender, LIMIT)
    assert sender.flush() == ("ETIMEDOUT" if victim == "node" else closed)
    assert_nothing_arrives(sender, 0)
    assert not readable(sender, 0.5)


def test_link_cuts(lab, size):
    timeout_ms, short_cut = size((2000, 0.3), (5000, 2))
    a, b, link = lab.faulty_nodes()
    sender, receiver = a.open(timeout_ms=timeout_ms), b.open(timeout_ms=timeout_ms)
    assert_delivers(sender, receiver)

    link.cut()
    for number in range(100):
        sender.send(receiver.address, numbered(number))
    assert_nothing_arrives(receiver, short_cut)
    link.restore()
    assert [receiver.recv().data for _ in range(100)] == [numbered(n) for n in range(100)]
    assert sender.flush() is None

    link.cut()
    sender.send(receiver.address, b"never arrives")
    assert sender.flush() == "ETIMEDOUT"
    link.restore()
    assert_delivers(sender, receiver)


@pytest.mark.parametrize("network", ["memif_nodes", "veth_nodes"])
def test_peer_node_restarts_on_the_same_address(lab, network):
    a, b = getattr(lab, network)()
    sender = a.open(timeout_ms=LIMIT * 1000, **SMALL)
    fill(sender, b.open("7000", **SMALL).address)
    a.process.pause()  # so that the old messages meet the new endpoint
    b.kill()
    b.start()
    receiver = b.open("7000")
    a.process.resume()

    assert sender.flush() == "ECONNRESET"
    assert_nothing_arrives(receiver)
    assert_delivers(sender, receiver)
    assert_delivers(receiver, sender)


def test_peer_application_restarts_on_the_same_port(lab, transport):
    a, b = lab.memif_nodes()
    sender, old = a.open(**SMALL), b.open("7000", **SMALL)
    fill(sender, old.address)
    old.close()
    receiver = b.open("7000")
    assert sender.flush() in ("ECONNRESET", "ECONNREFUSED")
    assert_nothing_arrives(receiver)
    assert_delivers(sender, receiver)


def shared_mappings(pid):
    """The (start, end) of each piece of memory that a process shares by memfd with umsg."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return [[int(bound, 16) for bound in line.split()[0].split("-")]
            for line in lines if "memfd:umsg" in line]


def holdings(node):
    stat = node.stat()
    return dict(endpoints=len(stat["endpoints"]), mbufs=stat["port"]["mbufs_in_use"],
                descriptors=node.process.descriptors(),
                mappings=len(shared_mappings(node.process.pid)))


@pytest.mark.parametrize("abuse", ["kill", "scribble"])
def test_broken_applications_harm_nobody_and_leak_nothing(lab, transport, abuse, size, seed):
    a, b = lab.memif_nodes()
    b.umsg("echo", f"{lab.scheme}7000").expect("listening", "stderr")
    start = holdings(a)

    def abuse_node(rounds):
        with bystanders(a, b):
            a.spawn("vandal", abuse, b.address(7000), rounds, seed).wait(timeout=size(150, 900))
        wait_until(lambda: all(n <= start[name] for name, n in holdings(a).items()),
                   f"the node to hold no more than {start}")

    abuse_node(size(30, 100))  # touches the pools and tables
    memory = a.process.memory()
    abuse_node(size(70, 1000))
    assert a.process.memory() - memory < 8 * MIB
    assert (a.counter("engine.expulsions") > 0) == (abuse == "scribble")
    assert ("damaged its channel" in a.process.stderr) == (abuse == "scribble")


@pytest.mark.parametrize("hugepages", [False, pytest.param(True, marks=pytest.mark.alone)])
def test_memory_is_cleared_between_endpoints(lab, hugepages):
    def copies_of_the_secret():
        return sum(ctypes.string_at(start, end - start).count(secret)
                   for start, end in shared_mappings("self"))

    if hugepages:
        lab.reserve_hugepages(64)
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    secret = random.randbytes(16)
    with a.open("7000", **SMALL) as first:
        assert a.stat()["endpoints"][0]["hugepages"] or not hugepages
        for repeats in (1, 100, 4000):
            assert_delivers(first, first, secret * repeats)
        assert copies_of_the_secret() > 4000
    wait_until(lambda: not a.stat()["endpoints"], "the endpoint to be freed")
    for port in (7000, 7001, 7002):
        a.open(port, **SMALL)
    assert len(shared_mappings("self")) == 3 and copies_of_the_secret() == 0


def test_applications_outlive_their_daemon(lab, transport):
    a, b = lab.memif_nodes()
    waiting, polling, sending = a.open("7000"), a.open(), a.open(**SMALL)
    remote = b.open(**SMALL)
    fill(sending, remote.address)
    assert not readable(polling, 0)

    with ThreadPoolExecutor(2) as threads:
        calls = threads.submit(waiting.recv), threads.submit(sending.flush)
        a.kill()
        assert calls[0].exception().errno == errno.EPIPE
        assert calls[1].result() == "EPIPE"
    assert readable(polling, LIMIT)
    with pytest.raises(BrokenPipeError):
        polling.recv(0)
    with pytest.raises(BrokenPipeError):
        polling.send(remote.address, b"")
    with pytest.raises(FileNotFoundError):
        a.open()

    a.start()
    assert_delivers(a.open("7000"), b.open())


def test_reading_statistics_does_not_disturb_traffic(lab, transport, size, seed):
    a, b = lab.memif_nodes()
    count = size(200_000, 2_000_000)
    delivered = [0]

    def read_during_a_transfer():
        """A busy machine can keep this process from running until a transfer is over."""
        before = delivered[-1]
        receiver = b.traffic(7000, receive=count, seed=seed)
        sender = a.traffic(to=b.address(7000), send=count, seed=seed, hold=True)
        sender.tell("go")
        while sender.status is None:
            a.stat()
            delivered.append(b.counter(f"{transport}.messages_delivered"))
        sender.wait()
        receiver.wait()
        delivered.append(b.counter(f"{transport}.messages_delivered"))
        assert delivered[-1] == before + count
        return any(reading % count != 0 for reading in delivered)

    wait_until(read_during_a_transfer, "a reading in the middle of a transfer")
    assert delivered == sorted(delivered)
    assert [node.stat()["port"]["rx_missed"] for node in (a, b)] == [0, 0]
