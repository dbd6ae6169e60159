# SPDX-License-Identifier: BSD-3-Clause
"""Calls between nodes. test/unit/core/test_calls.c has the API."""

import errno
import itertools
import random
import select
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from exchanges import assert_delivers
from harness import BUILD, LIMIT, wait_until
from harness.endpoint import REATTACH
from packets import native_data
from releases import NEW_LIBRARY
from replays import HERE, THERE, capture, delivery, play


def failure(client, to):
    """The errno of a call that has no timeout."""
    with pytest.raises(OSError) as raised:
        client.call(to, b"anybody?", timeout=-1)
    return raised.value.errno


def test_no_call_hangs_or_gets_anothers_reply_under_loss_and_restarts(lab, size, seed):
    a, b, link = lab.faulty_nodes()
    numbers = itertools.count(1)
    servers = [b.spawn("caller", 7000)]
    clients = [a.spawn("caller", 7001, b.address(7000), next(numbers))]

    def expect_answers():
        """The client waits for each of its calls, so one that hung would stop it."""
        def answers():
            assert clients[-1].status is None, clients[-1].tail()
            return clients[-1].stdout.count("answered")

        wanted = answers() + 40
        wait_until(lambda: answers() >= wanted, "answers")

    def restart_server():
        servers[-1].kill()
        servers.append(b.spawn("caller", 7000))

    def restart_client():
        clients[-1].kill()
        clients.append(a.spawn("caller", 7001, b.address(7000), next(numbers)))

    def restart(node):
        node.kill()
        node.start()

    expect_answers()
    link.set(loss=5)
    faults = [restart_server, restart_client] * 2 + [lambda: restart(a), lambda: restart(b)]
    faults *= size(1, 10)
    random.Random(seed).shuffle(faults)
    for fault in faults:
        fault()
        expect_answers()
    assert link.counters()["loss"] > 0
    assert not any(process.stderr for process in servers + clients)
    for error in "EAGAIN", "EBUSY":
        assert any(error in client.stdout for client in clients)
    delivered = [line for server in servers for line in server.stdout.split("\n")[:-1]]
    assert len(set(delivered)) == len(delivered) > 0


def test_calls_go_on_through_takeovers_of_either_node(lab):
    a, b = lab.memif_nodes()
    server, client = b.open("7000", queue_depth=64), a.open(timeout_ms=20000)
    requests = b"waits for its reply", b"waits for room", bytes(range(256)) * 400
    for data in requests:
        for _ in range(0 if data is requests[0] else 64):
            client.send(server.address, b"filler")
        with ThreadPoolExecutor() as pool:
            reply = pool.submit(client.call, server.address, data)
            if data is requests[0]:
                assert select.select([server], [], [], LIMIT)[0]
                time.sleep(0.01)  # for the acknowledgement
            (b if data is requests[2] else a).take_over()
            time.sleep(0.06)  # for a probe
            while server.echo() != data:
                pass
            assert reply.result(LIMIT) == data


def test_a_call_ends_with_either_node(lab):
    a, b = lab.memif_nodes()
    client, server = a.open(timeout_ms=1000, flags=REATTACH), b.open("7000")
    with ThreadPoolExecutor() as pool:
        for victim, error in (a, errno.ECONNRESET), (b, errno.ETIMEDOUT):
            # First contact, with its ARP, must not count against the client's short timeout.
            assert_delivers(a.open(), server)
            result = pool.submit(failure, client, server.address)
            server.recv()
            victim.kill()
            assert result.result(LIMIT) == error
            if victim is a:
                a.start()
                a.wait_for_link()


@pytest.mark.parametrize("key", [False, True], ids=["plain", "with a key"])
def test_echo_answers_calls(lab, key):
    if key:
        lab.encrypt()
    a, b = lab.memif_nodes()
    b.umsg("echo", 7000).expect("listening", "stderr")
    client = a.open()
    for data in b"short", bytes(range(250)) * 20:
        assert client.call(b.address(7000), data) == data
    assert failure(client, b.address(7002)) == errno.ECONNREFUSED
    assert client.close() is None


def test_a_call_with_a_key_ends_with_its_server(lab):
    lab.encrypt()
    a, b = lab.memif_nodes()
    client, server = a.open(), b.open("7000")
    with ThreadPoolExecutor() as pool:
        result = pool.submit(failure, client, server.address)
        server.recv()
        server.close()
        assert result.result(LIMIT) == errno.ECONNREFUSED


def test_replay_delivers_requests_and_replies_but_no_probe(lab):
    parts = (1, b"ask"), (3, b""), (2, bytes(range(200)))
    stream = b"".join(struct.pack("!IIQ", 0x7fff0000 + part, len(data), 9) + data
                      for part, data in parts)
    packets = [native_data(THERE, HERE, 0, stream[:100], True),
               native_data(THERE, HERE, 100, stream[100:], False)]
    records, _ = play(lab, capture(lab, packets))
    assert records == [delivery("umsg", data) for _, data in parts if data]


def test_the_first_release_refuses_calls(lab, release):
    """As the server's node, as its library, as its program, and as the caller's node."""
    new, old = lab.memif_nodes(builds=(BUILD, release.build))
    client, on_old_node = new.open(), old.open("7000")
    for port, env in (7002, None), (7004, NEW_LIBRARY):
        new.umsg("echo", port, build=release.build, env=env).expect("listening", "stderr")
        assert failure(client, new.address(port)) == errno.EOPNOTSUPP
    assert failure(client, on_old_node.address) == errno.EOPNOTSUPP
    assert failure(on_old_node, client.address) == errno.EOPNOTSUPP
    client.send(on_old_node.address, b"plain")
    assert on_old_node.recv().data == b"plain"
