# SPDX-License-Identifier: BSD-3-Clause
"""umsgd --takeover: node a is replaced under traffic with b, on each kind of port."""

import contextlib
import ctypes
import fcntl
import itertools
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import releases
from control_client import ATTACH, F_SEAL_FUTURE_WRITE, MAPPED, REGISTER, Client, request
from harness import BUILD, LIMIT, MIB, NOBODY, program, require_root, wait_until
from harness.endpoint import PEER_EVENTS
from harness.mpi import mpirun, on
from linux_peer import blocks, connect, echo, framed, read
from networks import TWO_ENGINES, bonded, two_nodes
from shared_nic import Session, Shared

TAKEOVER, HAND_OVER = 7, 8
SCHEMES = ["", "tcp://:", "stream://:", "udp://:"]
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


def on_taps(lab):
    host = lab.host()
    host.ip("link add br0 up type bridge")
    nodes = [lab.node(name, f"tap:{name}0", f"10.0.0.{number}/24", host=host)
             for number, name in enumerate("ab", 1)]
    host.run("sh", "-ec", "ip link set a0 master br0; ip link set b0 master br0")
    return nodes


def on_nic(lab):
    left, right = lab.host(), lab.host()
    left.connect(right)
    return (lab.node("a", left.add_nic("ice"), "10.0.0.1/24"),
            lab.node("b", "eth0", "10.0.0.2/24", host=right))


def on_ipv6(lab):
    wire = lab.memif()
    return [lab.node(name, wire, f"fd00::{number}/64") for number, name in enumerate("ab", 1)]


PORTS = {
    "memif": lambda lab: lab.memif_nodes(),
    "memif client": lambda lab: lab.memif_nodes()[::-1],
    "memif with IPv6": on_ipv6,
    "af_xdp": lambda lab: lab.veth_nodes(),
    "kernel": two_nodes,
    "kernel with two engines": lambda lab: two_nodes(lab, *TWO_ENGINES),
    "tap": on_taps,
    "nic": on_nic,
    "bond": lambda lab: bonded(lab)[:2],
    "bond with a NIC": lambda lab: bonded(lab, "ice")[:2],
}


def cases(names, quick):
    return [pytest.param(name, marks=[] if name in quick else pytest.mark.full) for name in names]


class Traffic:
    """programs/steady.c between two nodes, on every transport that they carry."""

    def __init__(self, a, b, schemes=SCHEMES):
        schemes = schemes[:1] if a.stat()["driver"] == "kernel" else schemes
        self.processes = [a.spawn("steady", a.name, b.name, f"{scheme}{7100 + number}",
                                  stdin=subprocess.PIPE) for number, scheme in enumerate(schemes)]
        self.questions = 0
        self.moves()

    def moves(self):
        self.questions += 1
        for process in self.processes:
            process.tell("")
        for process in self.processes:
            process.expect(f"^moving {self.questions}$")

    def finish(self):
        self.moves()
        for process in self.processes:
            process.popen.stdin.close()
        for process in self.processes:
            assert process.wait().stdout.endswith("done\n")


class Crowd:
    """programs/crowd.c."""

    def __init__(self, a, b, local, count):
        self.process = a.spawn("crowd", a.name, b.name, local, count, stdin=subprocess.PIPE)
        self.process.expect("^ready$")
        self.lines = itertools.count(1)

    def longest_round_trip(self):
        self.process.tell("")
        return int(self.process.expect(rf"^{next(self.lines)} (\d+)\n")[1]) / 1000

    def finish(self):
        self.process.popen.stdin.close()
        self.process.wait()


def test_takeovers_in_a_row_lose_nothing_on_a_lossy_link(lab, size, seed):
    lab.encrypt()
    a, b, link = lab.faulty_nodes(loss=1, duplicate=0.5, reorder=1, seed=seed)
    idle = a.process.descriptors()
    traffic, rounds = Traffic(a, b), size(3, 200)
    held, memory, calls = set(), [], []
    for round in range(rounds):
        a.take_over()
        if round % 4 == 1:
            b.take_over()
        traffic.moves()
        held.add(a.process.descriptors())
        memory.append(a.process.memory("RssAnon"))
        calls.append(a.counter("native.sessions_opened"))
    traffic.finish()
    assert a.stat()["takeovers"] == rounds and a.stat()["pid"] == a.process.pid
    assert link.counters()["loss"] > 0
    # A slow machine can make a session look silent, and so have it replaced.
    assert 0 in calls and b.counter("native.drop_no_session") == 0
    assert len(held) == 1 and min(memory[-2:]) < max(memory[:2]) + 2 * MIB
    wait_until(lambda: a.process.descriptors() == idle, "the descriptors to be closed")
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


def sabotaged(node, step, number):
    """A successor that has got that far, and whether that was its last step."""
    successor = node.start_successor(env={
        "LD_PRELOAD": BUILD / "test/system/libsaboteur.so", "SABOTAGE": f"{step} {number}",
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        # EAL would wait for an answer from the telemetry sockets of those that are stopped.
        "RUNTIME_DIRECTORY": node.lab.temporary_folder(node.lab.folder)})
    return successor, successor.expect("sabotaged before (.*)\n", "stderr")[1] == "the baton"


@pytest.mark.parametrize("port", cases(["memif", "memif client", "af_xdp", "kernel", "tap", "nic"],
                                       quick=["memif"]))
def test_the_node_outlives_a_successor_that_is_killed_at_any_step(lab, port):
    a, b = PORTS[port](lab)
    traffic = Traffic(a, b, SCHEMES[:2])
    descriptors = a.process.descriptors()
    for step in itertools.count(1):
        successor, last = sabotaged(a, step, signal.SIGKILL)
        successor.wait(-signal.SIGKILL)
        traffic.moves()
        assert a.stat()["pid"] == a.process.pid
        if last:
            break
    assert step > 8 and "it ended" in a.problems()["takeover"]
    # The kernel port opens and closes sockets as traffic goes.
    if port != "kernel":
        wait_until(lambda: a.process.descriptors() == descriptors, "the descriptors to be closed")
    a.take_over()
    traffic.finish()


@pytest.mark.full
@pytest.mark.parametrize("port", ["af_xdp", "memif", "kernel"])
def test_the_node_outlives_a_successor_that_hangs_at_any_step(lab, port):
    a, b = PORTS[port](lab)
    traffic, stopped = Traffic(a, b, SCHEMES[:2]), []
    for step in itertools.count(1):
        successor, last = sabotaged(a, step, signal.SIGSTOP)
        traffic.moves()
        assert a.stat()["pid"] == a.process.pid
        stopped.append(successor)
        if last:
            break
    stopped[-1].wait(-signal.SIGKILL)
    assert last and "it hung" in a.problems()["takeover"]
    a.take_over()
    # One that had got an offer from the old node has missed its chance.
    late = stopped[5]
    late.signal(signal.SIGCONT)
    late.wait(1)
    traffic.finish()


def test_the_node_fails_if_its_successor_dies_with_the_baton(lab):
    """After status 0, systemd would leave the unit stopped."""
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    sabotaged(a, 0, signal.SIGKILL)
    assert "ended just as it took over" in a.process.wait(1).stderr
    a.start()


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


@pytest.mark.full
def test_an_mpi_job_runs_through_takeovers(lab):
    a, b = lab.memif_nodes()
    job = mpirun(lab, on(a, b), "NPopenmpi", "-i", "-n", 20, "-u", 8 << 20, "-o",
                 lab.folder / "np.out")
    wait_until(lambda: b.counter("native.messages_delivered") > 100, "the job's start")
    for node in itertools.cycle((a, b)):
        if job.status is not None:
            break
        node.take_over()
    output = job.wait().stdout + job.stderr
    assert output.count("Integrity check passed") >= 40 and "failed" not in output
    assert min(node.stat()["takeovers"] for node in (a, b)) >= 3


def refusal(node, *args, **options):
    successor = node.start_successor(*args, **options).wait(1)
    assert successor.stderr.count("\n") == 1 and "cannot take over" in successor.stderr
    return successor.stderr


def test_a_successor_that_does_not_fit_is_refused_with_the_cause(lab):
    a, b = lab.memif_nodes()
    traffic = Traffic(a, b, SCHEMES[:1])
    with a.open() as second:
        second.send("10.0.0.2:9", b"")
        second.flush()
    assert "--mtu is not given there and 9000 here" in refusal(a, "--mtu", 9000)
    assert "more peers than --peers allows" in refusal(a, "--peers", 1)
    older = Client(lab, a)
    older.call(request(TAKEOVER, size=0))
    text = os.pread(socket.recv_fds(older.socket, 4, 1)[1][0], 200, 0)
    assert b"it hands over in format 1, and this umsgd reads only up to 0" in text
    nobody = lab.run(program("umsgd"), "--takeover", "--name", "c", *a.argv[3:], status=1)
    assert "none of that name is running" in nobody.stderr
    a.take_over("--peers", 100)
    traffic.finish()


@pytest.mark.full
def test_nodes_that_cannot_be_handed_over_say_so(lab):
    a = lab.node("a", "[net_null0]", "10.0.0.1/24")
    assert "port net_null0 cannot be handed over" in refusal(a)
    wire = lab.memif()
    lab.testpmd("--vdev", f"net_umsg0,name=b,dev={wire},ip=10.0.0.2/24", "--", "-i",
                "--total-num-mbufs=2048").expect("testpmd>")
    inside = lab.run(program("umsgd"), "--takeover", "--name", "b", "--dev", wire, "--ip",
                     "10.0.0.2/24", "--", "--no-huge", status=1)
    assert "inside another program" in inside.stderr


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


def answers(node, **options):
    """What a process that checks nothing itself gets, when it asks for the offer and the state."""
    script = """if True:
        import os, socket, sys
        line = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        line.connect(sys.argv[1])
        line.send(bytes.fromhex(sys.argv[2]))
        line.recv(200)
        print(os.pread(socket.recv_fds(line, 4, 1)[1][0], 200, 0))
        try:
            line.send(bytes.fromhex(sys.argv[3]))
            print(line.recv(200) or "hung up")
        except ConnectionError:
            print("hung up")
    """
    return node.lab.run("/usr/bin/python3", "-c", script, node.lab.runtime / f"{node.name}.sock",
                        request(TAKEOVER, size=1).hex(), request(HAND_OVER).hex(), cwd="/",
                        **options).stdout


def test_only_the_nodes_user_may_take_over_and_not_from_a_container(lab):
    require_root()
    a = lab.node("a", lab.memif(), "10.0.0.1/24", "--group", NOBODY[1])
    for options, cause in (dict(user=NOBODY), "another user's"), (dict(host=lab.host()), "network"):
        text = answers(a, **options)
        assert cause in text and text.endswith("hung up\n")
    skipping = Client(lab, a)
    assert skipping.call(request(HAND_OVER)) < 0 and skipping.fds == []


def test_a_successor_takes_no_state_from_another_user(lab):
    require_root()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(lab.runtime / "a.sock"))
        os.seteuid(NOBODY[0])
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        successor = lab.run(program("umsgd"), "--takeover", "--name", "a", "--dev", lab.memif(),
                            "--ip", "10.0.0.1/24", "--", "--no-huge", status=1)
    assert "it is another user's" in successor.stderr


def test_the_port_is_not_given_to_a_successor_that_could_not_be_killed(lab):
    require_root()
    argv = ["--name", "a", "--dev", lab.memif(), "--ip", "10.0.0.1/24", "--", "--no-huge"]
    hidden = lab.start("unshare", "--pid", "--kill-child", program("umsgd"), *argv)
    hidden.expect("^ready$")
    successor = lab.start(program("umsgd"), "--takeover", *argv)
    assert "PID namespace" in successor.expect("cannot take over.*", "stderr")[0]
    successor.wait(1)
    hidden.kill()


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


@contextlib.contextmanager
def systemd(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(lab.folder / "notify"))
        listener.settimeout(LIMIT)
        yield listener, {"NOTIFY_SOCKET": lab.folder / "notify"}


def test_a_reload_returns_with_the_successor_as_the_main_process(lab):
    with systemd(lab) as (notices, env):
        a = lab.node("a", lab.memif(), "10.0.0.1/24", env=env)
        assert notices.recv(100) == b"READY=1"
        assert "--vlan is not given there" in refusal(a, "--background", "--vlan", 5)
        a.start_successor("--background").wait()
        pid = a.stat()["pid"]
        lab.cleanup.callback(os.kill, pid, signal.SIGKILL)
        a.process.wait()
        assert [notices.recv(100) for _ in range(3)] == [
            f"MAINPID={pid}".encode(), b"READY=1", b"WATCHDOG=1"]


def test_a_successor_in_the_background_is_an_orphan_when_it_names_itself(lab):
    """Otherwise systemd does not wait for it at the next stop, and kills it."""
    with systemd(lab) as (notices, env), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as filler:
        a = lab.node("a", lab.memif(), "10.0.0.1/24", env=env)
        # A full queue holds the successor up at that notice.
        filler.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MIB)
        with pytest.raises(BlockingIOError):
            while True:
                filler.sendto(b"", socket.MSG_DONTWAIT, notices.getsockname())
        command = a.start_successor("--background")
        pid = wait_until(lambda: (now := a.stat()["pid"]) != a.process.pid and now, "the successor")
        lab.cleanup.callback(os.kill, pid, signal.SIGKILL)
        assert f"PPid:\t{command.pid}\n" not in Path(f"/proc/{pid}/status").read_text()
        while notices.recv(100) != f"MAINPID={pid}".encode():
            continue
        command.wait()
        a.process.wait()


@contextlib.contextmanager
def held(thread):
    """Stops one thread of a child."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.ptrace(PTRACE_SEIZE, thread, None, None) != 0:
        pytest.skip("needs ptrace")
    libc.ptrace(PTRACE_INTERRUPT, thread, None, None)
    os.waitpid(thread, 0x40000000)
    try:
        yield
    finally:
        libc.ptrace(PTRACE_DETACH, thread, None, None)


def test_a_stuck_engine_is_named_and_starves_the_watchdog(lab):
    def waiting():
        with contextlib.suppress(BlockingIOError):
            return notices.recv(100, socket.MSG_DONTWAIT)

    with systemd(lab) as (notices, env):
        a = lab.node("a", lab.memif(), "10.0.0.1/24", env=env | {"WATCHDOG_USEC": 800000})
        assert [notices.recv(100) for _ in range(3)] == [b"READY=1"] + [b"WATCHDOG=1"] * 2
        thread, = [task for task in Path(f"/proc/{a.process.pid}/task").iterdir()
                   if "worker" in (task / "comm").read_text()]
        notices.settimeout(0)
        for _ in range(5):
            with held(int(thread.name)):
                # Stopped between two steps, it leaves the engine to the control thread.
                with contextlib.suppress(AssertionError):
                    wait_until(lambda: "stuck_engine" in a.problems(), "word of it", timeout=10)
                while waiting():
                    pass
                text = a.problems().get("stuck_engine", "")
                if text and waiting() is None:
                    break
        assert "engine 0 has taken no step" in text
        wait_until(waiting, "a sign of life")
        wait_until(lambda: "stuck_engine" not in a.problems(), "the end of the problem")
