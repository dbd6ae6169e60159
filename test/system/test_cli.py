# SPDX-License-Identifier: BSD-3-Clause
"""The umsg command."""

import os
import pty
import random
import re
import socket
import subprocess
import time

import pytest

from harness import MIB, program, wait_until

RELIABLE = ["umsg", "tcp", "stream"]
TRANSPORTS = [*RELIABLE, "udp"]


def serve(node, command, transport="umsg", **options):
    server = node.umsg(command, f"{transport}://:7000", **options)
    server.expect("listening on", "stderr")
    return server


def start_pipe(a, b, transport):
    """Return a sender that reads a pipe, and a receiver that has got its first line."""
    receiver = serve(b, "recv", transport)
    sender = a.umsg("send", f"{transport}://10.0.0.2:7000", stdin=subprocess.PIPE)
    sender.tell("first")
    receiver.expect("^first$")
    return sender, receiver


def random_file(lab, size):
    path = lab.folder / "file"
    path.write_bytes(random.Random(size).randbytes(size))
    return path


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_files_arrive(lab, transport):
    a, b = lab.memif_nodes()
    for size in (0, 1, 100_000 if transport == "udp" else 40 * MIB + 1):
        path = random_file(lab, size)
        receiver = serve(b, "recv", transport)
        sender = a.umsg("send", f"{transport}://10.0.0.2:7000", path).wait()
        assert receiver.wait().stdout_path.read_bytes() == path.read_bytes()
        assert sender.stdout == ""


def test_file_crosses_a_bad_link_to_a_slow_reader(lab, seed):
    a, b, _ = lab.faulty_nodes(loss=2, reorder=2, seed=seed)
    path = random_file(lab, 3 * MIB)
    receiver = serve(b, "recv", stdout=subprocess.PIPE)
    a.umsg("send", "10.0.0.2:7000", path).wait()
    assert receiver.popen.stdout.read() == path.read_bytes()
    receiver.wait()


def test_quiet_pipes_are_forwarded_as_data_comes(lab, size):
    a, b = lab.memif_nodes()
    receivers = [b.umsg("recv", f"{transport}://:{7000 + i}")
                 for i, transport in enumerate(RELIABLE)]
    senders = []
    for receiver in receivers:
        address = receiver.expect(r"listening on (\S+)\n", "stderr")[1]
        senders.append(a.umsg("send", address, "-", stdin=subprocess.PIPE))
        senders[-1].tell("first")
        receiver.expect("^first$")
    time.sleep(size(2.5, 15))  # several probes long
    for sender, receiver in zip(senders, receivers):
        sender.tell("second")
        sender.popen.stdin.close()
        sender.wait()
        assert receiver.wait().stdout == "first\nsecond\n"


@pytest.mark.parametrize("transport", RELIABLE)
@pytest.mark.parametrize("quiet_seconds", [0, 0.5])
def test_recv_fails_when_the_sender_dies(lab, transport, quiet_seconds):
    sender, receiver = start_pipe(*lab.memif_nodes(), transport)
    time.sleep(quiet_seconds)  # long enough for the nodes to put the peer to rest
    sender.kill()
    assert "cut off after 6 bytes" in receiver.wait(1).stderr


def test_recv_fails_when_the_senders_node_dies(lab, size):
    a, b = lab.memif_nodes()
    receivers = []
    for port, transport in enumerate(size(RELIABLE, TRANSPORTS), 7000):
        receivers.append(b.umsg("recv", f"{transport}://:{port}"))
        b.wait_for_port(port)
        sender = a.umsg("send", f"{transport}://10.0.0.2:{port}", stdin=subprocess.PIPE)
        sender.tell("first")
        receivers[-1].expect("^first$")
    a.kill()
    assert "the node is gone" in sender.wait(1).stderr
    for receiver in receivers:
        assert "cut off after 6 bytes" in receiver.wait(1).stderr


@pytest.mark.parametrize("transport", RELIABLE)
def test_second_sender_is_refused(lab, transport):
    a, b = lab.memif_nodes()
    sender, receiver = start_pipe(a, b, transport)
    a.umsg("send", f"{transport}://10.0.0.2:7000", random_file(lab, 10)).wait(1)
    sender.popen.stdin.close()
    sender.wait()
    assert receiver.wait().stdout == "first\n"


@pytest.mark.parametrize("transport", RELIABLE)
def test_both_ends_fail_when_the_output_is_full(lab, transport):
    a, b = lab.memif_nodes()
    with open("/dev/full", "wb") as full:
        receiver = serve(b, "recv", transport, stdout=full)
    a.umsg("send", f"{transport}://10.0.0.2:7000", "/dev/zero").wait(1)
    assert "No space left" in receiver.wait(1).stderr


def test_send_and_recv_work_with_other_programs(lab):
    a, b = lab.memif_nodes()
    other = b.open()
    path = random_file(lab, 600_000)
    a.umsg("send", other.address, path).wait()
    assert b"".join(iter(lambda: other.recv().data, b"")) == path.read_bytes()

    receiver = serve(a, "recv")
    for chunk in (b"one ", b"two", b""):
        other.send("10.0.0.1:7000", chunk)
    assert receiver.wait().stdout == "one two"


@pytest.mark.parametrize("transport, data, status", [
    ("stream", b"hello", 0), ("tcp", b"\0\0\0\5hello", 0), ("tcp", b"\0\0\0\5hello\0\0\0\2x", 1)])
def test_recv_ends_when_a_kernel_client_closes(lab, transport, data, status):
    a, linux = lab.node_and_linux()
    receiver = serve(a, "recv", transport)
    with linux.socket() as client:
        client.connect(("10.0.0.1", 7000))
        client.sendall(data)
    assert receiver.wait(status).stdout == "hello"


def test_send_streams_to_a_kernel_server(lab):
    a, linux = lab.node_and_linux()
    listener = linux.socket()
    listener.bind(("", 7000))
    listener.listen()
    path = random_file(lab, 5 * MIB)
    sender = a.umsg("send", "stream://10.0.0.2:7000", path)
    with listener.accept()[0] as connection, connection.makefile("rb") as stream:
        assert stream.read() == path.read_bytes()
    sender.wait()


def test_progress_is_shown_only_on_a_terminal(lab):
    a, b = lab.memif_nodes()
    receiver = serve(b, "recv")
    screen, terminal = (lab.cleanup.enter_context(open(fd, "r+b", 0)) for fd in pty.openpty())
    a.umsg("send", "10.0.0.2:7000", random_file(lab, 2_000_000), stderr=terminal).wait()
    os.set_blocking(screen.fileno(), False)
    assert b"2.0 MB (100%)" in wait_until(screen.read, "the progress line")
    assert "MB" not in receiver.wait().stderr


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_ping_times_echo(lab, transport):
    a, b = lab.memif_nodes()
    echo = serve(b, "echo", transport)
    address = f"{transport}://10.0.0.2:7000"
    lines = a.umsg("ping", address).wait().stdout.splitlines()
    assert [re.search(r"^32 bytes .* seq=(\d) time=[\d.]+ us$", line)[1]
            for line in lines[:-1]] == list("12345")
    assert lines[-1].startswith("5 sent, 5 answered; round trip min/median/max")

    size = 65507 if transport == "udp" else 3 * MIB
    quiet = a.umsg("ping", address, "-q", "--count=2", "--size", size).wait().stdout
    assert quiet.startswith("2 sent, 2 answered")
    echo.stop()
    a.umsg("ping", "-c1", address).wait(1)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.1.1", "[::1]"])
def test_ping_knows_the_replies_from_a_loopback_address(lab, host):
    a = lab.node("a", lab.memif(), "10.0.0.1/24", "--ip", "fd00::1/64")
    serve(a, "echo")
    assert "5 sent, 5 answered" in a.umsg("ping", f"{host}:7000").wait().stdout


def test_ping_sums_up_when_interrupted(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    serve(a, "echo")
    ping = a.umsg("ping", "--count=100", "--interval-ms=100", 7000)
    ping.expect("seq=2")
    assert re.search(r"^(\d\d?) sent, \1 answered", ping.stop().stdout, re.MULTILINE)


def test_ping_notices_a_wrong_reply(lab):
    a, b = lab.memif_nodes()
    server = b.open()
    ping = a.umsg("ping", server.address)
    server.send(server.recv().sender, bytes(32))
    assert "differs from the request" in ping.wait(1).stderr


def test_echo_outlives_clients_that_vanish(lab):
    a, b = lab.memif_nodes()
    serve(b, "echo")
    for _ in range(3):
        a.spawn("one_shot", "10.0.0.2:7000", MIB).wait()
    a.traffic(to="10.0.0.2:7000", send=2000, receive=2000, max=4 * MIB).wait()


def test_stat_shows_endpoints_and_peers(lab):
    a, b = lab.memif_nodes()
    serve(b, "echo")
    client = a.open("7001")
    for _ in range(3):
        client.send("10.0.0.2:7000", b"hello")
        client.recv()
    assert client.flush() is None

    text = lab.run(program("umsg"), "--node", "a", "stat").stdout
    assert re.search(r"^node a: 10\.0\.0\.1\S* on .*memif.*, link up$", text, re.MULTILINE)
    assert re.search(rf"^10\.0\.0\.1:7001 +{os.getpid()} +{os.getuid()} +0 +3 +0 +0 +3 ", text,
                     re.MULTILINE)
    assert re.search(r"^PEER .*\n10\.0\.0\.2:7000 +7001 ", text, re.MULTILINE)
    assert " -" not in text and "ethtool" not in text
    assert lab.run(program("umsg"), "stat", "--json", "--node=b").json()["name"] == "b"


def test_stat_names_the_cure_for_unfinished_checksums(lab):
    a, linux = lab.node_and_linux()
    linux.run("ethtool", "-K", "eth0", "tx", "on")
    a.open("udp://:7000")
    linux.socket(socket.SOCK_DGRAM).sendto(b"hello", ("10.0.0.1", 7000))
    wait_until(lambda: "ethtool -K DEV tx off" in a.umsg("stat").wait().stdout, "the advice")


@pytest.mark.parametrize("words, cause", [
    ([], "a command is missing"),
    (["fetch"], "unknown command 'fetch'"),
    (["send"], "an address is missing"),
    (["send", "10.0.0.2"], "not an address"),
    (["send", "10.0.0.2:0"], "port 0"),
    (["send", "sctp://10.0.0.2:1"], "unknown transport"),
    (["recv", "1", "2"], "unexpected argument '2'"),
    (["ping", "--count=0", "10.0.0.2:1"], "--count takes a whole number from 1"),
    (["ping", "-s0", "stream://10.0.0.2:1"], "no empty messages"),
    (["stat", "--yaml"], "--yaml"),
])
def test_wrong_usage_is_named(lab, words, cause):
    process = lab.run(program("umsg"), *words, status=2)
    assert cause in process.stderr and process.stdout == ""


def test_failures_are_named(lab):
    a, _ = lab.memif_nodes()
    a.open("7000")
    for words, cause in [(["--node=c", "stat"], "node c: no such node"),
                         (["send", "10.0.0.2:1", "/dev/null"], "nobody is on that port"),
                         (["send", "stream://10.0.0.2:1", "/dev/null"], "nobody is on that port"),
                         (["send", "10.0.0.2:1", "/absent"], "/absent: No such file"),
                         (["send", "10.0.0.2:1", "/"], "Is a directory"),
                         (["recv", "7000"], "port 7000: another endpoint has that port"),
                         (["echo", "10.0.0.9:1"], "not the node's IP")]:
        assert cause in a.umsg(*words).wait(1).stderr


def test_help_and_version(lab):
    assert "ping" in lab.run(program("umsg"), "--help").stdout
    assert "--count" in lab.run(program("umsg"), "ping", "-h").stdout
    assert re.fullmatch(r"umsg [\d.]+\n", lab.run(program("umsg"), "--version").stdout)
