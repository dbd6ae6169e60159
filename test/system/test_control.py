# SPDX-License-Identifier: BSD-3-Clause
"""The control socket: who may attach, ports, limits, and clients that break its protocol."""

import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import random
import resource
import select
import socket
import struct
from types import SimpleNamespace

import pytest

from control_client import (ATTACH, MAPPED, MAP_HUGETLB, MESSAGE, REGISTER, STAT, UNREGISTER,
                            VERSION, Client, request)
from harness import LIMIT, MIB, NOBODY, endpoint, program, wait_until
from harness.lab import require_root

SMALL = dict(max_message=4096, queue_depth=64)
SO_PASSRIGHTS = 83


@pytest.fixture
def node(lab):
    return lab.node("a", lab.memif(), "10.0.0.1/24")


def refusal(node, *args, **conf):
    with pytest.raises(OSError) as raised:
        node.open(*args, **conf)
    return errno.errorcode[raised.value.errno]


@contextlib.contextmanager
def held_still(node):
    node.process.pause()
    yield
    node.process.resume()


def assert_serves(node):
    with node.open(**SMALL) as one:
        one.send(one.address, b"still here")
        assert one.recv().data == b"still here"


def test_only_the_owner_and_the_group_may_attach(lab):
    require_root()
    private = lab.node("a", lab.memif(), "10.0.0.1/24")
    shared = lab.node("b", lab.memif(), "10.0.0.2/24", "--group", 4242)
    connect = "import socket, sys; print(socket.socket(1, 5).connect_ex(sys.argv[1]))"

    def attempt(node, *groups):
        return int(lab.run("/usr/bin/python3", "-c", connect, lab.runtime / f"{node.name}.sock",
                           user=(*NOBODY, *groups), cwd="/").stdout)

    assert attempt(shared, 4242) == 0
    assert attempt(shared) == attempt(private, 4242) == errno.EACCES


def test_a_default_folder_that_is_someone_elses_is_not_trusted(lab):
    require_root()
    script = 'mount -t tmpfs none /run; install -do 65534 /run/umsg; exec "$@"'
    process = lab.run("unshare", "--mount", "sh", "-ec", script, "-", program("umsgd"), "--dev",
                      lab.memif(), "--ip", "10.0.0.1/24", env={"UMSG_RUNTIME_DIR": ""}, status=1)
    assert "/run/umsg is not this user's own folder" in process.stderr


def test_ports_are_three_spaces_and_free_at_once(node):
    for local in ("7000", "tcp://:7000", "udp://:7000"):
        node.open(local, **SMALL)
    for local in ("7000", "stream://:7000", "udp://:7000", "udp://:21837"):
        assert refusal(node, local) == "EADDRINUSE"
    assert refusal(node, "10.0.0.9:7001") == "EADDRNOTAVAIL"
    chosen = set()
    for _ in range(200):
        node.open(7001, **SMALL).close()
        with node.open(**SMALL) as any_port:
            chosen.add(any_port.port)
    assert len(chosen) == 200


def test_a_hang_up_is_seen_before_a_port_is_refused(lab, node):
    holder, successor = Client(lab, node), Client(lab, node)
    assert holder.call(request(ATTACH, port=7000)) == holder.call(request(MAPPED)) == 0
    node.stat()
    with held_still(node):
        successor.socket.send(request(ATTACH, port=7000))
        holder.socket.close()
    assert successor.reply() == 0


def test_a_thousand_idle_endpoints_attach_and_leave_nothing(lab, node):
    lab.raise_descriptor_limit()
    descriptors = node.process.descriptors()
    endpoints = [node.open() for _ in range(1000)]
    assert len(node.stat()["endpoints"]) == 1000
    endpoints[0].send(endpoints[-1].address, b"across")
    assert endpoints[-1].recv().data == b"across"

    # A crowd that asks for these long statistics shares a few copies, which none can change.
    crowd = [Client(lab, node) for _ in range(100)]
    node.stat()
    with held_still(node):
        for client in crowd:
            client.socket.send(request(STAT))
    assert {client.reply() for client in crowd} == {0}
    assert len({os.fstat(client.fds[0]).st_ino for client in crowd}) < len(crowd) / 2
    with pytest.raises(PermissionError):
        os.write(crowd[0].fds[0], b"x")
    for one in endpoints + [client.socket for client in crowd]:
        one.close()
    wait_until(lambda: node.process.descriptors() <= descriptors, "the descriptors to close")


def test_a_user_is_limited_and_gets_back_what_it_gives_up(lab):
    node = lab.node("a", lab.memif(), "10.0.0.1/24", "--user-memory", 100, "--user-endpoints", 3)
    for _ in range(50):
        with node.open():
            assert refusal(node) == "EDQUOT"
    held = [node.open(**SMALL) for _ in range(3)]
    assert refusal(node, **SMALL) == "EMFILE"

    memory = ctypes.c_void_p()
    for _ in range(50):
        endpoint.call("mem_register", held[0].handle, ctypes.c_size_t(60 * MIB),
                      ctypes.byref(memory))
        with pytest.raises(OSError, match="quota"):
            endpoint.call("mem_register", held[1].handle, ctypes.c_size_t(60 * MIB),
                          ctypes.byref(ctypes.c_void_p()))
        endpoint.call("mem_unregister", held[0].handle, memory)


def test_endless_connections_are_turned_away(lab):
    node = lab.node("a", lab.memif(), "10.0.0.1/24", "--user-endpoints", 4)
    served, descriptors = node.open(**SMALL), node.process.descriptors()
    clients = [Client(lab, node) for _ in range(300)]
    assert clients[-1].reply() == -errno.EMFILE
    with held_still(node):
        clients += [Client(lab, node), Client(lab, node)]
        clients[-2].socket.send(request(ATTACH))
    # By the time of the second refusal, the node has hung up on the one that had already asked.
    assert clients[-1].reply() == clients[-2].reply() == -errno.EMFILE
    assert node.process.descriptors() <= descriptors + 70
    served.send(served.address, b"unharmed")
    assert served.recv().data == b"unharmed"
    for client in clients:
        client.socket.close()
    wait_until(lambda: node.process.descriptors() <= descriptors, "the descriptors to close")
    assert_serves(node)


def test_a_connection_counts_until_its_replies_are_read(lab):
    node = lab.node("a", lab.memif(), "10.0.0.1/24", "--user-endpoints", 4)
    deaf = [Client(lab, node) for _ in range(4 + 64)]
    for client in deaf:
        client.socket.send(request(STAT))
        client.socket.recv(1, socket.MSG_PEEK)
        client.socket.shutdown(socket.SHUT_WR)
        hang_up = select.poll()
        hang_up.register(client.socket, select.POLLHUP)
        assert hang_up.poll(LIMIT * 1000)
    assert refusal(node, **SMALL) == "EMFILE"

    def admitted():
        with contextlib.suppress(OSError):
            return node.open(**SMALL)

    deaf[0].wait_for_hang_up()
    wait_until(admitted, "the connection that was read to go")
    deaf[1].socket.close()
    wait_until(admitted, "the connection that was closed to go")


def test_a_node_out_of_descriptors_refuses_and_recovers(lab, node):
    limits = resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE,
                     (node.process.descriptors() + 20, limits[1]))
    clients = [Client(lab, node) for _ in range(40)]
    wait_until(lambda: clients[0].call(request(STAT)) == -errno.EMFILE, "the descriptors to go")
    assert clients[0].call(request(ATTACH)) == -errno.EMFILE
    for client in clients[:-1]:
        client.socket.close()
    wait_until(lambda: clients[-1].call(request(STAT)) == 0, "the last client's turn")


@pytest.mark.parametrize("hugepages", [0, pytest.param(4, marks=pytest.mark.alone)])
def test_shared_memory_cannot_be_taken_from_under_the_engine(lab, node, hugepages):
    def mappings():
        with open(f"/proc/{node.process.pid}/maps") as maps:
            return maps.read().count("memfd:umsg")

    if hugepages:
        lab.reserve_hugepages(hugepages)
    client, sender = Client(lab, node), node.open(**SMALL)
    assert client.call(request(ATTACH, port=7000)) == 0
    memory = client.fds[0]
    with pytest.raises(PermissionError):
        os.ftruncate(memory, 0)
    with mmap.mmap(memory, 0) as mapping, contextlib.ExitStack() as hoard:
        assert client.call(request(MAPPED)) == 0
        mapping[:] = bytes(len(mapping))
        before = mappings()
        # umsgd keeps it writable for a successor, so it must bear a hole that no page can fill.
        with held_still(node):
            mapping.madvise(mmap.MADV_REMOVE)
            with contextlib.suppress(OSError):
                while hugepages:
                    hoard.enter_context(mmap.mmap(-1, 2 * MIB, mmap.MAP_SHARED | MAP_HUGETLB))
        sender.send("10.0.0.1:7000", bytes(1000))
        assert sender.flush() is None
        assert before - mappings() == (hugepages > 0)
    assert_serves(node)


@pytest.mark.alone
def test_a_hole_in_memory_that_was_never_mapped_does_not_spoil_a_stop(lab, node):
    lab.reserve_hugepages(2)
    client = Client(lab, node)
    assert client.call(request(ATTACH)) == 0
    with mmap.mmap(client.fds[0], 0) as mapping, contextlib.ExitStack() as hoard:
        mapping[:] = bytes(len(mapping))
        mapping.madvise(mmap.MADV_REMOVE)
        with contextlib.suppress(OSError):
            while True:
                hoard.enter_context(mmap.mmap(-1, 2 * MIB, mmap.MAP_SHARED | MAP_HUGETLB))
        node.stop()


@pytest.mark.parametrize("program", ["testpmd", "umsgd"])
def test_a_node_that_cannot_be_taken_over_seals_its_memory_against_holes(lab, program):
    if program == "testpmd":
        lab.testpmd("--vdev", f"net_umsg0,name=a,dev={lab.memif()},ip=10.0.0.1/24", "--", "-i",
                    "--total-num-mbufs=2048").expect("testpmd>")
    else:
        node = lab.node("a", lab.memif(), "10.0.0.1/24", "--seal-memory")
        assert "runs with --seal-memory" in node.start_successor().wait(1).stderr
    client = Client(lab, SimpleNamespace(name="a"))
    assert client.call(request(ATTACH)) == 0
    with mmap.mmap(client.fds[0], 0) as mapping:
        assert client.call(request(MAPPED)) == 0
        with pytest.raises(PermissionError):
            mapping.madvise(mmap.MADV_REMOVE)
    sealer = Client(lab, SimpleNamespace(name="a"))
    assert sealer.call(request(ATTACH)) == 0
    fcntl.fcntl(sealer.fds[0], fcntl.F_ADD_SEALS, fcntl.F_SEAL_SEAL)
    assert sealer.call(request(MAPPED)) == -errno.EBADMSG


def kernel_can_refuse_descriptors(unix_socket):
    with contextlib.suppress(OSError):
        return unix_socket.getsockopt(socket.SOL_SOCKET, SO_PASSRIGHTS)


def test_nonsense_costs_only_its_own_connection(lab, node):
    served, descriptors = node.open(**SMALL), node.process.descriptors()
    for message, status in ((b"x", errno.EBADMSG), (request(ATTACH) + b"x", errno.EBADMSG),
                            (request(99), errno.EBADMSG), (request(MAPPED), errno.EBADMSG),
                            (request(REGISTER, MIB), errno.EBADMSG),
                            (request(STAT, version=VERSION + 1), errno.EPROTO)):
        client = Client(lab, node)
        assert client.call(message) == -status
        client.wait_for_hang_up()

    client = Client(lab, node)
    with client.socket:
        if kernel_can_refuse_descriptors(client.socket):
            with pytest.raises(PermissionError):
                socket.send_fds(client.socket, [request(STAT)], [0, 1, 2])
        else:
            socket.send_fds(client.socket, [request(STAT)], [0, 1, 2])
            assert client.reply() == -errno.EBADMSG

    deaf = Client(lab, node)
    with pytest.raises((BrokenPipeError, ConnectionResetError)):
        for _ in range(100000):
            deaf.socket.send(request(STAT))
    deaf.socket.close()

    generator = random.Random(1)
    for _ in range(200):
        client = Client(lab, node)
        kinds = [ATTACH, MAPPED] + generator.choices([REGISTER, MAPPED, UNREGISTER, STAT], k=6)
        with client.socket, contextlib.suppress(ConnectionError, struct.error):
            for kind in kinds:
                message = bytearray(request(kind, MIB, generator.randrange(3)))
                if generator.random() < 0.3:
                    message[generator.randrange(8, len(message))] = generator.randrange(256)
                client.socket.send(message)
                MESSAGE.unpack(client.socket.recv(MESSAGE.size))

    served.send(served.address, b"unharmed")
    assert served.recv().data == b"unharmed"
    wait_until(lambda: node.process.descriptors() <= descriptors, "the descriptors to close")
