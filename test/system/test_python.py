# SPDX-License-Identifier: BSD-3-Clause
"""umsg.Endpoint, the Python package's blocking endpoint."""

import array
import contextlib
import errno
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import LIMIT, wait_until
from python_package import SMALL, fails_with, node, umsg  # noqa: F401

pytestmark = pytest.mark.usefixtures("node")


@pytest.fixture
def threads():
    with ThreadPoolExecutor(16) as pool:
        yield pool


@pytest.fixture
def endpoint(threads):
    """Opens endpoints, whose closing ends the threads' waits."""
    def close(opened):
        opened.__exit__(KeyboardInterrupt, None, None)

    def open_endpoint(*args, **options):
        opened = umsg.Endpoint(*args, **options)
        stack.callback(close, opened)
        return opened

    with contextlib.ExitStack() as stack:
        yield open_endpoint


def echo(server):
    while True:
        request = server.recv()
        server.reply(request, request.data)


def test_any_buffer_arrives_as_its_bytes(endpoint):
    a, b = endpoint(), endpoint(7000, node="default")
    assert b.address == "10.0.0.1:7000"
    for data in (b"", b"short", bytearray(os.urandom(49)), memoryview(b"strided")[::2],
                 array.array("d", [1.5, 2]), os.urandom(3 << 20)):
        a.send("localhost:7000", data)
        msg = b.recv(timeout=LIMIT)
        assert (msg.sender, msg.data, bytes(msg)) == (a.address, bytes(data), bytes(data))
        b.reply(msg, b"done")
        assert a.recv(LIMIT).data == b"done"
    assert "10.0.0.1:7000" in [e["address"] for e in umsg.stat()["endpoints"]]


def test_failures_have_the_librarys_errno_and_explanation(endpoint):
    ep = endpoint("7001", **SMALL)
    for number, text, action in [
            (errno.ENOENT, "start umsgd", lambda: umsg.Endpoint(node="absent")),
            (errno.EADDRINUSE, "another endpoint", lambda: umsg.Endpoint("7001")),
            (errno.EINVAL, "queue_depth is over", lambda: umsg.Endpoint(queue_depth=1 << 40)),
            (errno.EINVAL, "an address is", lambda: ep.send("10.0.0.1:99999", b"")),
            (errno.EMSGSIZE, "longer", lambda: ep.send(":1", bytes(2 << 20))),
            (errno.ECONNREFUSED, "nobody.*':1'", lambda: ep.call(":1", b"")),
            (errno.ECONNREFUSED, "nobody", lambda: (ep.send(":2", b""), ep.flush()))]:
        with fails_with(number, text):
            action()
    assert ep.failures()["10.0.0.1:2"].errno == errno.ECONNREFUSED
    for wait in (lambda: ep.recv(0), lambda: ep.recv(0.15), lambda: ep.call(":7001", b"", 0.01)):
        with fails_with(errno.EAGAIN, "ran out of time") as caught:
            wait()
        assert caught.type is TimeoutError
    with pytest.raises(ConnectionRefusedError), umsg.Endpoint() as other:
        other.send(":3", b"")
    with pytest.raises(KeyError), umsg.Endpoint() as other:
        other.send(":3", b"")
        raise KeyError


def test_wrong_arguments_are_refused(endpoint):
    ep, data = endpoint(), bytearray(b"x")
    for kind, action in [(TypeError, lambda: ep.send(("10.0.0.1", 1), data)),
                         (TypeError, lambda: ep.send(":1", "text")),
                         (TypeError, lambda: ep.reply(b"", data)),
                         (TypeError, umsg.Message),
                         (ValueError, lambda: ep.send(":1\0", data)),
                         (ValueError, lambda: ep.send(":1", data, -1)),
                         (ValueError, lambda: ep.recv(float("nan"))),
                         (ValueError, lambda: umsg.Endpoint(max_message=-1)),
                         (ValueError, lambda: umsg.Endpoint(keepalive=0))]:
        with pytest.raises(kind):
            action()
    data.clear()  # a BufferError, if a refusal had kept its view


def test_a_call_gets_its_own_reply_and_other_messages_wait(endpoint, threads):
    client, server = endpoint(), endpoint()
    with pytest.raises(TimeoutError):
        client.call(server.address, b"first", 0.01)
    answer = threads.submit(client.call, server.address, bytes(1000))
    late, request = server.recv(LIMIT), server.recv(LIMIT)
    with fails_with(errno.EINVAL, "another endpoint"):
        client.reply(request, b"")
    server.reply(late, b"late")
    server.send(client.address, b"plain")
    server.reply(request, b"own")
    assert answer.result(LIMIT).data == b"own"
    assert client.recv(0).data == b"plain"
    with fails_with(errno.EINVAL, "answered already"):
        server.reply(request, b"again")


def test_a_refused_call_raises_the_servers_errno(endpoint, threads):
    client, server = endpoint(), endpoint()
    answer = threads.submit(client.call, server.address, b"")
    request = server.recv(LIMIT)
    with pytest.raises(ValueError):
        server.refuse(request, -errno.EBUSY)
    server.refuse(request, errno.EBUSY)
    with fails_with(errno.EBUSY):
        answer.result(LIMIT)
    client.send(server.address, b"")
    plain = server.recv(LIMIT)
    assert request.is_request and not plain.is_request
    for msg, text in (request, "answered already"), (plain, "no call"):
        with fails_with(errno.EINVAL, text):
            server.refuse(msg, errno.EBUSY)


def test_threads_share_an_endpoint(endpoint, threads):
    client, server = endpoint(**SMALL), endpoint(**SMALL)
    for _ in range(3):
        threads.submit(echo, server)
    reader = threads.submit(client.recv)

    def ask(number):
        for size in range(0, 400_000, 10_000):
            data = bytes([number]) * (size + 1)
            assert client.call(server.address, data, LIMIT).data == data

    list(threads.map(ask, range(8)))
    server.send(client.address, b"end")
    assert reader.result(LIMIT).data == b"end"


def test_kept_messages_and_dropped_requests_hold_no_memory(endpoint):
    a, b = endpoint(**SMALL), endpoint(**SMALL)
    kept = []
    for number in range(12):
        a.send(b.address, bytes([number]) * (1 << 20))
        kept.append(b.recv(LIMIT))
        with pytest.raises(TimeoutError):
            a.call(b.address, bytes(1 << 20), 0.001)
        a.flush(LIMIT)
        b.recv(LIMIT)
    assert [set(msg.data[::999]) for msg in kept] == [{number} for number in range(12)]


def test_a_call_behind_too_many_unread_bytes_fails(endpoint):
    client, server = endpoint(**SMALL), endpoint()
    for _ in range(6):
        server.send(client.address, bytes(1 << 20))
    with fails_with(errno.ENOBUFS):
        client.call(server.address, b"")
    assert [len(client.recv(LIMIT).data) for _ in range(6)] == [1 << 20] * 6


def test_close_ends_every_wait_and_views_stay_whole(endpoint, threads):
    ep, peer, data = endpoint(), endpoint(), os.urandom(100_000)
    threads.submit(peer.call, ep.address, data)
    request = ep.recv(LIMIT)
    view = memoryview(request.data)
    waits = [threads.submit(ep.recv), threads.submit(ep.poll),
             threads.submit(ep.call, peer.address, b"")]
    peer.recv(LIMIT)
    ep.close()
    for action in [wait.result for wait in waits] + [lambda: ep.reply(request, b""), ep.flush]:
        with fails_with(errno.EBADF, "closed"):
            action()
    ep.close()
    assert ep.closed and view == data


def test_close_races_with_copies(endpoint, threads):
    data = os.urandom(1 << 20)

    def churn(ep, address):
        with fails_with(errno.EBADF):
            while True:
                ep.send(address, data)
                assert ep.recv().data == data
                busy.set()

    for _ in range(10):
        ep, busy = endpoint(**SMALL), threading.Event()
        workers = [threads.submit(churn, ep, ep.address) for _ in range(2)]
        assert busy.wait(LIMIT)
        ep.close()
        for worker in workers:
            worker.result(LIMIT)


def python(node, program):  # noqa: F811
    return node.lab.start(sys.executable, "-u", "-c", program)


def test_a_forked_child_keeps_its_messages_and_harms_nothing(node):  # noqa: F811
    python(node, """if True:
        import os, threading, umsg
        ep, peer = umsg.Endpoint(), umsg.Endpoint()
        caller = threading.Thread(target=lambda: print(peer.call(ep.address, b"a" * 999).data))
        caller.start()
        request = ep.recv()
        view, address, (reused, tell) = memoryview(request.data), ep.address, os.pipe()
        if os.fork() == 0:
            os.read(reused, 1)
            assert view == b"a" * 999
            for refused in (peer.recv, lambda: ep.reply(request, b"child")):
                try:
                    refused()
                except ChildProcessError:
                    print("refused")
            del request
            ep.close(), peer.close()
            with umsg.Endpoint() as own:
                own.send(address, b"own")
            os._exit(0)
        ep.reply(request, b"parent")
        caller.join()
        peer.send(address, b"b" * 999), ep.recv()
        os.write(tell, b"!")
        assert os.wait()[1] == 0
        print(ep.recv().data)
        threading.Thread(target=ep.recv, daemon=True).start()
    """).wait().expect("b'parent'\nrefused\nrefused\nb'own'\n")


def test_ctrl_c_ends_every_kind_of_wait(node):  # noqa: F811
    process = python(node, """if True:
        import signal, umsg
        signal.signal(signal.SIGINT, signal.default_int_handler)
        ep, deaf = umsg.Endpoint(queue_depth=64, peer_timeout=600), umsg.Endpoint(queue_depth=64)
        def flood():
            while True:
                ep.send(deaf.address, b"")
        for number, wait in enumerate([
                ep.recv, lambda: ep.call(deaf.address, b""), flood, ep.flush, ep.close,
                lambda: umsg.Endpoint(node="absent", reattach=True, peer_timeout=600)]):
            try:
                print("waiting", number)
                wait()
            except KeyboardInterrupt:
                print("stopped", number)
    """)
    for number in range(6):
        process.expect(f"^waiting {number}$")
        if number == 2:  # or the flush and the close would have nothing to wait for
            wait_until(lambda: any(peer["state"] == "peer full" for peer in node.stat()["peers"]),
                       "the flood to be pushed back")
        time.sleep(0.05)
        process.signal(signal.SIGINT)
        process.expect(f"^stopped {number}$")
    process.wait()


def test_a_call_goes_on_after_a_handler_that_uses_the_endpoint(endpoint, threads):
    client, server = endpoint(), endpoint()
    inner = []

    def serve():
        outer = server.recv()
        os.kill(os.getpid(), signal.SIGUSR1)
        server.reply(server.recv(), b"inner")
        server.reply(outer, b"outer")

    before = signal.signal(signal.SIGUSR1,
                           lambda *_: inner.append(client.call(server.address, b"", LIMIT).data))
    try:
        threads.submit(serve)
        assert (client.call(server.address, b"", LIMIT).data, inner) == (b"outer", [b"inner"])
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_workers_share_a_port_and_peers_are_reported(endpoint):
    endpoint("7002", share_port=True), endpoint("7002", share_port=True)
    server = endpoint(peer_events=True)
    with umsg.Endpoint() as client:
        address = client.address
        client.send(server.address, b"hello")
    assert server.poll(LIMIT) == ("opened", address, 0)
    assert server.poll(LIMIT).data == b"hello"
    assert server.poll(LIMIT).kind == "closed"


def test_a_dropped_endpoint_frees_its_port(node):  # noqa: F811
    address = umsg.Endpoint().address
    wait_until(lambda: address not in [e["address"] for e in node.stat()["endpoints"]], "the port")


def test_the_death_of_the_node_ends_a_wait_unless_it_reattaches(lab, endpoint, threads):
    mortal = lab.node("mortal", lab.memif(), "10.0.0.1/24")
    plain, lasting = endpoint(node="mortal"), endpoint("7000", node="mortal", reattach=True)
    waiting = threads.submit(plain.recv)
    threads.submit(echo, lasting)
    mortal.kill()
    with fails_with(errno.EPIPE, "the node is gone"):
        waiting.result(LIMIT)
    mortal.start()
    mortal.wait_for_port(7000)
    assert endpoint(node="mortal").call(":7000", b"back", LIMIT).data == b"back"
