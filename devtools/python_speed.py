#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Compare a 32 B round trip between two Python programs on umsg and on loopback TCP.

Short rounds of the two alternate, and each ratio is the median of the rounds' ratios. Run
devtools/build.sh --all first, and this with PYTHONPATH=build/python.
"""

import argparse
import asyncio
import contextlib
import multiprocessing
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

import umsg.aio

PROGRAMS = Path(__file__).resolve().parents[1] / "build/bin"
PAYLOAD = bytes(32)
TRIPS = 1000
SERVER = "10.0.0.2:7000"
Round = Callable[[], None]


@contextlib.contextmanager
def node(name: str, ip: str, wire: str, cpu: int) -> Iterator[int]:
    argv = [f"{PROGRAMS}/umsgd", "--name", name, "--dev", f"memif:{wire}", "--ip", f"{ip}/24",
            "--lcores", str(cpu), "--", "--no-huge"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as daemon:
        try:
            if daemon.stdout is None or b"ready\n" not in daemon.stdout:
                raise SystemExit(f"this did not start: {' '.join(argv)}")
            yield daemon.pid
        finally:
            daemon.terminate()


@contextlib.contextmanager
def child(work: Callable[[], None]) -> Iterator[int]:
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    try:
        yield process.pid or 0
    finally:
        process.terminate()
        process.join()


def serve_umsg() -> None:
    with umsg.Endpoint("7000", node="b") as ep:
        while True:
            request = ep.recv()
            ep.reply(request, request.data)


def serve_tcp(connection: socket.socket) -> None:
    while data := connection.recv(len(PAYLOAD)):
        connection.send(data)


def tcp_pair() -> tuple[socket.socket, socket.socket]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ends = socket.create_connection(listener.getsockname()), listener.accept()[0]
    for end in ends:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return ends


def calls(ep: umsg.Endpoint) -> Round:
    def trips() -> None:
        for _ in range(TRIPS):
            assert ep.call(SERVER, PAYLOAD).data == PAYLOAD
    return trips


def tcp_exchanges(connection: socket.socket) -> Round:
    def trips() -> None:
        for _ in range(TRIPS):
            connection.send(PAYLOAD)
            assert connection.recv(len(PAYLOAD)) == PAYLOAD
    return trips


def awaited(runner: asyncio.Runner, trip: Callable[[], Awaitable[bytes]]) -> Round:
    async def trips() -> None:
        for _ in range(TRIPS):
            assert await trip() == PAYLOAD
    return lambda: runner.run(trips())


def async_calls(runner: asyncio.Runner, ep: umsg.aio.Endpoint) -> Round:
    async def trip() -> bytes:
        return (await ep.call(SERVER, PAYLOAD)).data
    return awaited(runner, trip)


def async_tcp_exchanges(runner: asyncio.Runner, connection: socket.socket) -> Round:
    reader, writer = runner.run(asyncio.open_connection(sock=connection))

    async def trip() -> bytes:
        writer.write(PAYLOAD)
        return await reader.readexactly(len(PAYLOAD))
    return awaited(runner, trip)


def microseconds(trips: Round) -> float:
    began = time.perf_counter()
    trips()
    return (time.perf_counter() - began) / TRIPS * 1e6


def compare(name: str, ours: Round, theirs: Round, rounds: int) -> None:
    pairs = [(microseconds(ours), microseconds(theirs)) for _ in range(rounds)]
    print(f"| {name} | {statistics.median(a for a, _ in pairs):.1f} µs "
          f"| {statistics.median(b for _, b in pairs):.1f} µs "
          f"| {statistics.median(a / b for a, b in pairs):.2f} |", flush=True)


def pin(pids: list[int], cpus: set[int]) -> None:
    for pid in pids:
        for thread in os.listdir(f"/proc/{pid}/task"):
            os.sched_setaffinity(int(thread), cpus)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()
    near, far = sorted(os.sched_getaffinity(0))[:2]
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.update(UMSG_RUNTIME_DIR=folder, RUNTIME_DIRECTORY=folder)
        nodes = [stack.enter_context(node(name, ip, f"{folder}/wire", far))
                 for name, ip in (("a", "10.0.0.1"), ("b", "10.0.0.2"))]
        os.sched_setaffinity(0, {near})
        umsg_server = stack.enter_context(child(serve_umsg))
        subprocess.run([PROGRAMS / "umsg", "--node", "b", "wait", "7000"], check=True)
        (plain, plain_end), (streamed, streamed_end) = tcp_pair(), tcp_pair()
        tcp_server = stack.enter_context(child(lambda: serve_tcp(plain_end)))
        stack.enter_context(child(lambda: serve_tcp(streamed_end)))
        runner = stack.enter_context(asyncio.Runner())
        local, remote = (calls(stack.enter_context(umsg.Endpoint(node=name))) for name in "ba")
        async_ep = umsg.aio.Endpoint(node="a")
        stack.callback(lambda: runner.run(async_ep.close()))
        tcp = tcp_exchanges(plain)

        print("| layout | umsg | TCP | ratio |\n|---|---|---|---|")
        compare("one node", local, tcp, args.rounds)
        compare("two nodes", remote, tcp, args.rounds)
        compare("two nodes, and asyncio in the client", async_calls(runner, async_ep),
                async_tcp_exchanges(runner, streamed), args.rounds)
        pin([tcp_server], {far})
        compare("two nodes; TCP's server has the second core", remote, tcp, args.rounds)
        pin([*nodes, umsg_server, tcp_server, os.getpid()], {near, far})
        compare("two nodes, and nothing is pinned", remote, tcp, args.rounds)


if __name__ == "__main__":
    main()
