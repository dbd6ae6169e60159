# SPDX-License-Identifier: BSD-3-Clause
"""TCP against Linux.

    node a (10.0.0.1) -- veth, or a faulty Link -- a kernel in another namespace (10.0.0.2)
"""

import random
import re
import socket
import struct
import time
from collections import Counter

import pytest

from harness import LIMIT, MIB, wait_until
from linux_peer import LINUX, NODE, accept, check_both_ways, connect, echo, framed, listen, read


@pytest.mark.parametrize("role", ["client", "server"])
def test_long_streams_are_byte_exact(lab, role, size, seed):
    check_both_ways(lab, *lab.node_and_linux(), role, size(32, 1024) * MIB, seed)


@pytest.mark.parametrize("role", ["client", "server"])
def test_streams_are_byte_exact_on_a_bad_link(lab, role, size, seed):
    a, linux, link = lab.faulty_node_and_linux(seed=seed, loss=5, reorder=5, duplicate=5)
    check_both_ways(lab, a, linux, role, size(1, 16) * MIB, seed)
    assert link.counters()["loss"] > 0
    assert a.counter("tcp.repairs") > 0 and a.counter("tcp.out_of_order") > 0


def test_a_peer_with_no_options_is_served_on_a_bad_link(lab, seed):
    a, linux, _ = lab.faulty_node_and_linux(seed=seed, loss=1, reorder=1)
    linux.run("sysctl", "-qw", *(f"net.ipv4.tcp_{option}=0"
                                 for option in ("sack", "timestamps", "window_scaling")))
    check_both_ways(lab, a, linux, "server", MIB, seed)


def test_messages_do_not_depend_on_segments(lab, seed):
    a, linux = lab.node_and_linux()
    server, client = a.open("tcp://:7000"), connect(linux)
    messages = [random.Random(seed).randbytes(length) for length in (0, 1, 5, 0, 49, 130, 3)]
    wire = b"".join(map(framed, messages))

    for count, byte in enumerate(wire, 1):
        client.sendall(bytes([byte]))
        wait_until(lambda: a.counter("tcp.headers_queued") >= count, "a segment of one byte")
    client.sendall(wire * 100)
    assert [server.recv().data for _ in range(101 * len(messages))] == messages * 101


def test_bad_frames_end_only_their_own_connection(lab):
    a, linux = lab.node_and_linux()
    server = a.open("tcp://:7000", max_message=1000)
    good, greedy, cut = connect(linux), connect(linux), connect(linux)
    greedy.sendall(struct.pack(">I", 1001))
    with pytest.raises(ConnectionResetError):
        greedy.recv(1)
    cut.sendall(framed(b"never whole")[:-1])
    cut.close()
    wait_until(lambda: a.counter("tcp.messages_cut_short") == 1, "the cut message")
    good.sendall(framed(b"fine"))
    assert server.recv().data == b"fine"


def test_curl_fetches_a_page_from_the_example(lab):
    a, linux = lab.node_and_linux()
    a.spawn("http_server", "stream://:80")
    a.wait_for_port(80)
    page = ["curl", "-sSf", "--noproxy", "*", "-H", "Padding: " + "x" * 5000]
    assert linux.run(*page, *["http://10.0.0.1/"] * 3).stdout == "Hello from umsg.\n" * 3


def test_many_connections_pass_through_few_slots(lab, size):
    count, rounds, batch = size(1000, 10000), 3, 200
    lab.raise_descriptor_limit()
    pcap = lab.folder / "wire.pcap"
    a, linux, link = lab.faulty_node_and_linux("--tcp-active", 64, pcap=pcap)
    echo(a, "tcp")

    clients = linux.sockets(count)
    for started, client in enumerate(clients, 1):
        client.setblocking(False)
        client.connect_ex(NODE)
        client.settimeout(LIMIT)
        if started % batch == 0:
            wait_until(lambda: a.counter("tcp.opened") == started, "a batch to open")
    for turn in range(rounds):
        for first in range(0, count, batch):
            talking = {client: framed(f"{turn} from {client.fileno()}".encode())
                       for client in clients[first:first + batch]}
            for client, message in talking.items():
                client.sendall(message)
            assert a.counter("tcp.active") <= 64
            for client, message in talking.items():
                assert read(client, len(message)) == message
        wait_until(lambda: a.counter("tcp.dormant") == count, "all to be dormant")
    assert a.counter("tcp.activations") >= count * rounds

    link.end_capture()
    shown = lab.run("tcpdump", "-ntr", pcap, "tcp[tcpflags] & (tcp-syn|tcp-fin|tcp-rst) != 0")
    # A segment that is sent again, as after a stall of the link, counts once.
    segments = set(re.findall(r"IP (.*): Flags \[(.*?)\], (seq \d+)?", shown.stdout))
    assert Counter(flags for _, flags, _ in segments) == {"S": count, "S.": count}


def test_past_the_limit_only_new_connections_are_refused(lab):
    a, linux = lab.node_and_linux("--tcp-connections", 4)
    echo(a, "tcp")
    clients = [connect(linux) for _ in range(4)]
    with pytest.raises(ConnectionRefusedError):
        connect(linux)
    for client in clients:
        client.sendall(framed(b"old"))
        assert read(client, 7) == framed(b"old")


def test_a_port_reconnects_whichever_side_closed_first(lab):
    a, linux = lab.node_and_linux()
    server = listen(linux)
    for turn in range(6):
        client = a.open("tcp://:7000")
        client.send("tcp://%s:%d" % LINUX, bytes([turn]))
        connection = accept(lab, server)
        assert read(connection, 5) == framed(bytes([turn]))
        if turn % 3 == 0:
            connection.shutdown(socket.SHUT_WR)
            assert connection.recv(1) == b""
        assert client.close() is None
        if turn % 3 == 1:
            assert connection.recv(1) == b""
            connection.close()


def test_a_linux_reader_that_stops_is_not_a_timeout(lab):
    a, linux = lab.node_and_linux()
    server, client = listen(linux), a.open("tcp://:0", timeout_ms=1000)
    data = random.randbytes(12 * MIB)
    client.send("tcp://%s:%d" % LINUX, data)
    connection = accept(lab, server)
    time.sleep(2.5)
    assert (read(connection, len(data) + 4) == framed(data)) is True
    assert client.flush() is None


def test_a_hop_that_drops_long_frames_silently_is_found(lab):
    a, linux, link = lab.faulty_node_and_linux("--mtu", 3000, mtu=3000)
    link.host.ip("link set right mtu 1500")
    server, client = listen(linux), a.open("tcp://:0")
    data = random.randbytes(MIB)
    client.send("tcp://%s:%d" % LINUX, data)
    assert (read(accept(lab, server), MIB + 4) == framed(data)) is True
    assert a.counter("tcp.mtu_reductions") >= 1


def test_a_router_with_a_smaller_mtu_is_heeded(lab):
    host, router, linux = lab.host(), lab.host(), lab.host()
    host.connect(router)
    router.connect(linux, name="eth1")
    router.ip("addr add 10.0.1.254/24 dev eth0")
    router.ip("addr add 10.0.0.254/24 dev eth1")
    router.ip("route replace 10.0.0.0/24 dev eth1 mtu lock 1000")
    router.run("sysctl", "-qw", "net.ipv4.ip_forward=1")
    linux.ip("addr add 10.0.0.2/24 dev eth0")
    linux.ip("route add default via 10.0.0.254")
    a = lab.node("a", "eth0", "10.0.1.1/24", "--gateway", "10.0.1.254", host=host)
    a.wait_for_link()

    server, client = listen(linux), a.open("tcp://:0")
    data = random.randbytes(MIB)
    client.send("tcp://%s:%d" % LINUX, data)
    assert (read(accept(lab, server), MIB + 4) == framed(data)) is True
    assert a.counter("tcp.mtu_reductions") == a.counter("inet.path_mtus_lowered") == 1
