# SPDX-License-Identifier: BSD-3-Clause
"""umsgd --takeover: node a is replaced under traffic with b, on each kind of port."""

import fcntl
import itertools
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import releases
from control_client import ATTACH, F_SEAL_FUTURE_WRITE, MAPPED, REGISTER, Client, request
from harness import BUILD, MIB, wait_until
from harness.endpoint import PEER_EVENTS
from harness.mpi import mpirun, on
from linux_peer import blocks, connect, echo, framed, read
from shared_nic import Session, Shared
from takeovers import PORTS, SCHEMES, Crowd, Traffic, cases, refusal


def test_takeovers_in_a_row_lose_nothing_on_a_lossy_link(lab, size, seed):
    lab.encrypt()
    a, b, link = lab.faulty_nodes(loss=1, duplicate=0.5, reorder=1, seed=seed)
    idle = a.process.descriptors()
    traffic, rounds = Traffic(a, b), size(3, 200)
    held, memory, calls = set(), [], []
    for round in range(rounds + 10):
        # A slow machine can make a session look silent, and so have it replaced.
        if round >= rounds and 0 in calls:
            break
        a.take_over()
        if round % 4 == 1:
            b.take_over()
        traffic.moves()
        held.add(a.process.descriptors())
        memory.append(a.process.memory("RssAnon"))
        calls.append(a.counter("native.sessions_opened"))
    traffic.finish()
    assert a.stat()["takeovers"] == len(calls) and a.stat()["pid"] == a.process.pid
    assert link.counters()["loss"] > 0
    assert 0 in calls, "no takeover kept its session"
    assert len(held) == 1 and min(memory[-2:]) < max(memory[:2]) + 2 * MIB
    wait_until(lambda: a.process.descriptors() <= idle, "the descriptors to be closed")
    a.stop()
    assert not (lab.runtime / "a.sock").exists()


@pytest.mark.parametrize("port", cases([port for port in PORTS if port != "af_xdp"],
                                       quick=["kernel"]))
def test_each_kind_of_port_is_taken_over(lab, port, size):
    a, b = PORTS[port](lab)
    traffic, mac = Traffic(a, b, size(SCHEMES[:2], SCHEMES)), a.stat()["mac"]
    for _ in range(size(2, 10)):
        a.take_over()
        traffic.moves()
    traffic.finish()
    assert a.stat()["mac"] == mac
    a.stop()


@pytest.mark.parametrize("way", cases(["xdp", "mlx5", "ice"], quick=["xdp"]))
def test_a_node_that_shares_keeps_its_ports_and_the_kernel_its_own(lab, way):
    net = Shared(lab, way)
    a = net.start()
    session = Session(net)
    echo(a, "tcp")
    client = connect(net.linux)
    for round in range(3):
        if round > 0:
            a.take_over()
        client.sendall(framed(bytes([round]) * 20000))
        assert read(client, 20004) == framed(bytes([round]) * 20000)
        with pytest.raises(OSError, match="in use"):
            net.host.socket().bind(("", 7000))
        rounds = session.rounds
        wait_until(lambda: session.rounds > rounds or session.failure, "the kernel's session")
    assert session.failure is None


@pytest.mark.alone
def test_what_is_half_done_is_finished_afterwards(lab):
    if os.geteuid() == 0:
        lab.reserve_hugepages(8)
    a, b = lab.memif_nodes("--", "--no-huge")
    midway = a.spawn("midway", "a", "b", stdin=subprocess.PIPE)
    midway.expect("^ready$")
    silent, attaching, registering = Client(lab, a), Client(lab, a), Client(lab, a)
    assert attaching.call(request(ATTACH)) == registering.call(request(ATTACH)) == 0
    # With this seal, no successor could map the memory.
    with pytest.raises(PermissionError):
        fcntl.fcntl(attaching.fds[0], fcntl.F_ADD_SEALS, F_SEAL_FUTURE_WRITE)
    assert registering.call(request(MAPPED)) == registering.call(request(REGISTER, MIB)) == 0
    # This sender dies with messages for which the reader has no room yet.
    reader = b.traffic("7001", receive=100, depth=64, hold=True)
    sender = a.traffic(to="10.0.0.2:7001", send=100, timeout_ms=60000)
    wait_until(lambda: any(each["sent"] + each["unconfirmed"] == 100
                           for each in a.stat()["endpoints"]), "the messages to be queued")
    sender.kill()
    wait_until(lambda: a.stat()["endpoints_closing"] == 1, "the sender to linger")
    killed = a.traffic("7002", linger=True)

    a.take_over()
    b.take_over()
    reader.tell("")
    reader.wait()
    assert silent.call(request(ATTACH)) == 0
    assert attaching.call(request(MAPPED)) == registering.call(request(MAPPED)) == 0
    with pytest.raises(OSError, match="in use"):
        a.open("7002")
    killed.kill()
    a.open("7002")
    midway.tell("")
    midway.wait()


@pytest.mark.full
@pytest.mark.parametrize("local", ["0", "tcp://:0"], ids=["native", "tcp"])
def test_idle_peers_carry_on_where_they_were(lab, local, size):
    a, b = lab.memif_nodes()
    count = size(20, 100)
    crowd = Crowd(a, b, local, count)
    if local != "0":
        wait_until(lambda: a.counter("tcp.dormant") >= count ** 2 - 1, "dormant connections")
    a.take_over()
    b.take_over()
    crowd.finish()
    assert b.counter("native.challenges") == b.counter("native.resets") == 0
    assert a.counter("inet.arp_requests_sent") == a.counter("tcp.opened") == 0


def test_peer_events_and_keepalives_see_nothing_of_it(lab):
    a, b = lab.memif_nodes()
    server = a.open("7000", flags=PEER_EVENTS, keepalive_ms=20)
    client = b.open()
    client.send(server.address, b"hello")
    assert [server.event(), server.event()] == [f"{kind} {client.address}"
                                                for kind in ("opened", "message")]
    a.take_over()
    b.take_over()
    wait_until(lambda: a.counter("native.questions") > 2, "keepalives")
    client.send(server.address, b"again")
    client.close()
    assert [server.event(), server.event()] == [f"{kind} {client.address}"
                                                for kind in ("message", "closed")]


def test_a_transfer_with_linux_runs_through_takeovers(lab, size, seed):
    a, linux, _ = lab.faulty_node_and_linux(loss=0.2, seed=seed)
    echo(a, "stream")
    connection, dormant, rounds = connect(linux), connect(linux), size(3, 20)
    with ThreadPoolExecutor(1) as threads:
        for round in range(rounds):
            successor = a.start_successor()
            for block in itertools.cycle(blocks(4 * MIB, seed + round)):
                sending = threads.submit(connection.sendall, block)
                assert (read(connection, len(block)) == block) is True
                sending.result()
                if "ready" in successor.stdout or successor.status is not None:
                    break
            a.yield_to(successor)
    dormant.sendall(b"still there")
    assert read(dormant, 11) == b"still there"
    assert a.stat()["takeovers"] == rounds


def test_messages_within_a_node_keep_their_order_and_their_short_way(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    sender, receiver = a.open(), a.open("7000")
    messages = [bytes([number]) * 50 * number for number in range(40)]
    for _ in range(2):
        successor = a.start_successor()
        for message in messages:
            sender.send(a.address(7000), message)
            sender.flush()
        a.yield_to(successor)
        before = a.counter("native.shortcuts")
        for message in messages:
            sender.send(a.address(7000), message)
            sender.flush()
        assert a.counter("native.shortcuts") > before
        assert [receiver.recv()[1] for _ in 2 * messages] == 2 * messages


def takeovers_during_an_mpi_job(lab, a, b, repeats):
    delivered = b.counter("native.messages_delivered")
    job = mpirun(lab, on(a, b), "NPopenmpi", "-i", "-n", repeats, "-u", 8 << 20, "-o",
                 lab.folder / "np.out")
    wait_until(lambda: b.counter("native.messages_delivered") > delivered + 100, "the job's start")
    for takeovers, node in enumerate(itertools.cycle((a, b))):
        if job.status is not None:
            break
        node.take_over()
    output = job.wait().stdout + job.stderr
    assert output.count("Integrity check passed") >= 40 and "failed" not in output
    return takeovers


@pytest.mark.full
def test_an_mpi_job_runs_through_takeovers(lab):
    a, b = lab.memif_nodes()
    # A job can be over before a busy machine has started three successors for each node.
    assert any(takeovers_during_an_mpi_job(lab, a, b, repeats) >= 6 for repeats in (20, 80, 320))
    assert min(node.stat()["takeovers"] for node in (a, b)) >= 3


@pytest.mark.full
def test_a_takeover_turns_encryption_on_and_never_off_by_mistake(lab):
    a, b = lab.memif_nodes()
    traffic = Traffic(a, b, SCHEMES[:1])
    lab.encrypt()
    for node, *plain in (a, "--allow-plain"), (b,), (a,):
        node.take_over("--key-file", lab.key_file, *plain)
        traffic.moves()
    assert "it has a key" in refusal(a)
    traffic.finish()
    assert a.counter("native.plain_packets") == 0


@pytest.mark.parametrize("release", [releases.OLDEST], indirect=True)
def test_an_old_node_is_left_running_and_an_old_library_carried_over(lab, release):
    a, b = lab.memif_nodes(builds=(BUILD, release.build))
    assert "release 0.1.0, which cannot hand over" in refusal(b)
    ends = [node.traffic("7100", to=other.address(7100), send=2000, receive=2000, hold=True,
                         max=100000, linger=True, build=release.build)
            for node, other in ((a, b), (b, a))]
    assert [each["channel_version"] for each in a.stat()["endpoints"]] == [1]
    # Its messages fill the inbox, so the takeover finds a stream that is under way.
    ends[1].tell("go")
    wait_until(lambda: a.counter("native.messages_delivered") > 0, "the first messages")
    a.take_over()
    ends[0].tell("go")
    for end in ends:
        end.expect("received")
    assert "expelled" not in b.process.stderr
