# SPDX-License-Identifier: BSD-3-Clause
"""Linux's TCP sockets as the peer of a node at 10.0.0.1."""

import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

from harness import MIB

NODE = ("10.0.0.1", 7000)
LINUX = ("10.0.0.2", 8000)


def framed(data):
    return struct.pack(">I", len(data)) + data


def read(connection, length):
    data = bytearray()
    while len(data) < length and (piece := connection.recv(length - len(data))):
        data += piece
    return bytes(data)


def connect(linux):
    client = linux.socket()
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.connect(NODE)
    return client


def listen(linux):
    server = linux.socket()
    server.bind(LINUX)
    server.listen()
    return server


def accept(lab, server):
    connection = lab.cleanup.enter_context(server.accept()[0])
    connection.settimeout(server.gettimeout())
    return connection


def echo(a, transport):
    a.umsg("echo", f"{transport}://:7000").expect("listening", "stderr")


def blocks(total, seed):
    """Megabytes that all differ."""
    noise = random.Random(seed).randbytes(2 * MIB)
    for index in range(total // MIB):
        yield noise[index * 997 % MIB:][:MIB]


def check_both_ways(lab, a, linux, role, total, seed):
    """Linux sends a stream, the node returns it, and Linux compares."""
    if role == "server":
        echo(a, "stream")
        connection = connect(linux)
    else:
        server = listen(linux)
        a.spawn("tcp_caller", "stream://%s:%d" % LINUX)
        connection = accept(lab, server)

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(lambda: [connection.sendall(b) for b in blocks(total, seed)])
        for index, block in enumerate(blocks(total, seed)):
            assert (read(connection, MIB) == block) is True, f"megabyte {index} differs"
        sending.result()
    connection.shutdown(socket.SHUT_WR)
    assert connection.recv(1) == b""
    assert a.counter("tcp.opened") == 1 and a.counter("tcp.failed") == 0


def answers_ping(linux, ip, seconds=1):
    return linux.run("ping", "-c1", f"-W{seconds}", ip, status=None).status == 0
