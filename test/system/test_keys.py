# SPDX-License-Identifier: BSD-3-Clause
"""Encryption, on real nodes.

    node a (10.0.1.1) -- a relay that meddles (10.0.1.254, 10.0.2.254) -- node b (10.0.2.1)
"""

import hmac
import os
import random
import re
import signal
import socket
import struct
import subprocess
import threading
from pathlib import Path

import pytest

import test_fabric
import test_firewalls
import test_kernel
import test_paths
from exchanges import exchange_at_once, outcome
from harness import MIB, program, wait_until
from networks import ONE, TWO, TWO_ENGINES, far_node, keyed_pair, nft, routed, two_nodes, write_keys
from packets import NATIVE_PORT
from testpmd import link_end, random_frames

SECRET = b"the plans for the battle station"
PAGE = os.sysconf("SC_PAGE_SIZE")


def reload(node, text, mode=0o600):
    """Returns the line that the node logs."""
    def lines():
        return re.findall(".*(?:reloaded|keeping the old).*", node.process.stderr)

    before = len(lines())
    write_keys(node.lab, node.name, text, mode)
    node.process.signal(signal.SIGHUP)
    wait_until(lambda: len(lines()) > before, "the reload")
    return lines()[-1]


def test_keygen_makes_a_file_that_a_node_takes(lab):
    made = lab.run("sh", "-c", 'umask 022; "$0" keygen > key; "$0" keygen', program("umsg"),
                   cwd=lab.folder)
    key = (lab.folder / "key").read_text()
    assert re.fullmatch("[0-9a-f]{64}\n", key) and len(made.stdout) == 65 and made.stdout != key
    node = lab.node("a", lab.memif(), "10.0.0.1/24", "--key-file", lab.folder / "key")
    assert re.search(r"encrypted by \S+, with 1 key\n", node.umsg("stat").wait().stdout)
    assert outcome(node.open(), node.open().address) is None


@pytest.mark.parametrize("keyed", [False, True])
def test_a_capture_has_the_plain_text_only_without_a_key(lab, keyed, seed):
    if keyed:
        lab.encrypt()
    pcap = lab.folder / "wire.pcap"
    a, b, link = lab.faulty_nodes(loss=3, duplicate=3, reorder=3, corrupt=1, seed=seed, pcap=pcap)
    sender, receiver = a.open(), b.open()
    messages = [SECRET * count for count in [1, 1, 2, 30, 100, 10_000] * 5]
    for message in messages:
        sender.send(receiver.address, message)
    assert [receiver.recv().data for _ in messages] == messages
    link.end_capture()
    captured = pcap.read_bytes()
    assert len(captured) > sum(map(len, messages))
    assert any(SECRET[i:i + 8] in captured for i in range(len(SECRET) - 7)) != keyed


class Relay(threading.Thread):
    """Passes each datagram on, among others that it makes of it."""

    def __init__(self, host, ends, seed):
        super().__init__(daemon=True)
        self.socket = host.socket(socket.SOCK_DGRAM)
        self.socket.bind(("", NATIVE_PORT))
        self.ends = [(end, NATIVE_PORT) for end in ends]
        self.random = random.Random(seed)
        self.start()

    def run(self):
        seen = {end: [] for end in self.ends}
        while True:
            frame, source = self.socket.recvfrom(65535)
            if source not in seen:
                return
            onward = self.ends[source == self.ends[0]]
            seen[source].append(frame)
            if len(seen[source]) < 4 or self.random.random() < 0.2:
                altered = bytearray(frame)
                altered[self.random.randrange(len(frame))] ^= 1 << self.random.randrange(8)
                cut = frame[:self.random.randrange(8, len(frame))]
                for spoiled in altered, cut, cut[:6] + struct.pack("!H", len(cut)) + cut[8:]:
                    self.socket.sendto(spoiled, onward)
                self.socket.sendto(frame, source)
            self.socket.sendto(frame, onward)
            if self.random.random() < 0.2:
                self.socket.sendto(self.random.choice(seen[source]), onward)

    def stop(self):
        self.socket.sendto(b"", ("127.0.0.1", NATIVE_PORT))
        self.join()


def test_what_a_relay_alters_cuts_replays_or_reflects_is_counted_and_dropped(lab, seed):
    lab.encrypt()
    hosts, middle = (lab.host(), lab.host()), lab.host()
    for number, host in enumerate(hosts, 1):
        host.connect(middle, other_name=f"to{number}")
        host.ip(f"addr add 10.0.{number}.1/24 dev eth0")
        middle.ip(f"addr add 10.0.{number}.254/24 dev to{number}")
    a, b = (lab.kernel_node(name, host) for name, host in zip("ab", hosts))
    lab.cleanup.callback(Relay(middle, (a.ip, b.ip), seed).stop)
    receiver = b.traffic("7000", receive=300, max=100_000, seed=seed, linger=True)
    a.traffic(to="10.0.1.254:7000", send=300, max=100_000, seed=seed).wait()
    receiver.expect("received")
    assert receiver.status is None
    for reason in "forged", "malformed", "replayed", "no_session":
        assert b.counter(f"native.drop_{reason}") > 0, reason
    assert a.counter("native.drop_reflected") > 0
    b.process.expect("failed authentication", "stderr")


@pytest.mark.parametrize("ours, theirs, cause", [
    (ONE, TWO, "a key that this node does not have"),
    (ONE, None, "this node has none"),
    (None, ONE, "a peer with no key"),
], ids=["wrong", "none there", "none here"])
def test_a_wrong_or_missing_key_is_named_at_both_ends(lab, ours, theirs, cause):
    a, b = keyed_pair(lab, ours, theirs)
    receiver = b.open("7000")
    assert outcome(a.open(timeout_ms=2000), receiver.address) == "EKEYREJECTED"
    sent = a.umsg("send", receiver.address, stdin=subprocess.DEVNULL).wait(1)
    assert "the key was rejected" in sent.stderr
    wait_until(lambda: cause in b.problem_text() and "refused this node's key" in a.problem_text(),
               "the causes")
    assert a.counter("native.timeouts") == b.counter("native.messages_delivered") == 0
    assert b.counter("native.sessions_begun") == 0 and b.stat()["peers"] == []


@pytest.mark.parametrize("text, mode, cause", [
    (ONE, 0o644, "mode 644, so others can read it: run chmod 600"),
    (ONE, 0o640, "others can read"),
    (f"# one\n{ONE}\n{TWO[1:]}\n", 0o600, "line 3 .* too short"),
    ("\n# none\n", 0o600, "has no key: make one with `umsg keygen`"),
    (f"{ONE}\n" + "#" * 70_000, 0o600, "over 64 KiB"),
    (None, 0, "No such file"),
    ("a pipe", 0o600, "not a regular file"),
], ids=lambda value: str(value)[:12])
def test_a_bad_key_file_is_refused_with_the_cause(lab, text, mode, cause):
    path = lab.folder / "key"
    if text == "a pipe":
        os.mkfifo(path, mode)
    elif text is not None:
        write_keys(lab, "key", text, mode)
    argv = program("umsgd"), "--dev", lab.memif(), "--ip", "10.0.0.1/24", "--key-file", path
    started = lab.run(*argv, "--", "--no-huge", status=1).stderr
    checked = lab.run(*argv, "--check", status=1).stdout
    for output in started, checked:
        assert re.search(cause, output) and ONE[:16] not in output and TWO[:16] not in output
    assert len(started.splitlines()) == 1


def test_keys_rotate_under_traffic_and_a_failed_reload_keeps_them(lab):
    a, b = keyed_pair(lab, f"\ufeff# saved elsewhere\r\n\r\n{ONE.upper()} \r\n", ONE)
    ends = [node.traffic("7000", to=f"{other.ip}:7000", send=10**9, receive=10**9, max=20_000,
                         hold=True) for node, other in ((a, b), (b, a))]

    def carry_on():
        counts = [node.counter("native.messages_delivered") for node in (a, b)]
        wait_until(lambda: all(node.counter("native.messages_delivered") > count + 1000
                               for node, count in zip((a, b), counts)), "more messages")

    for end in ends:
        end.tell("go")
    carry_on()
    assert "line 1" in reload(a, "nonsense")
    assert "others can read" in reload(a, TWO, 0o644) and "others can read" in a.problem_text()
    carry_on()
    for text in f"{ONE}\n{TWO}", f"{TWO}\n{ONE}", TWO:
        for node in a, b:
            assert reload(node, text).endswith(f"keys: {len(text.split())}")
            carry_on()
    assert [end.status for end in ends] == [None, None]
    for node in a, b:
        assert node.counter("native.messages_failed") == node.counter("native.key_refusals") == 0
        assert node.counter("native.sessions_opened") >= 2
        assert "key file" not in node.problem_text()


def dumped_memory(process, left_out=("dd", "io", "pf")):
    """What a core dump would have: the pages in use, of the mappings that do not opt out."""
    process.pause()  # or a mapping could go while it is read
    memory = b"".join(pages_in_use(process.pid, left_out))
    process.resume()
    return memory


def pages_in_use(pid, left_out):
    mappings = re.findall(r"^(\w+)-(\w+) r.*?^Rss: +(\d+).*?^VmFlags:(.*?)$",
                          Path(f"/proc/{pid}/smaps").read_text(), re.M | re.S)
    with open(f"/proc/{pid}/mem", "rb", 0) as memory, open(f"/proc/{pid}/pagemap", "rb") as pagemap:
        for start, end, resident, flags in mappings:
            if resident == "0" or set(left_out) & set(flags.split()):
                continue
            first, last = int(start, 16) // PAGE, int(end, 16) // PAGE
            entries = os.pread(pagemap.fileno(), 8 * (last - first), 8 * first)
            for used in re.finditer(b"[\x80-\xff]+", entries[7::8]):
                yield os.pread(memory.fileno(), len(used[0]) * PAGE, (first + used.start()) * PAGE)


def pre_shared(key):
    """What Noise is given, and so what a node keeps of a key."""
    return hmac.digest(hmac.digest(key, b"umsg cluster key", "sha256"), b"\1", "sha256")


def test_keys_are_in_no_log_statistic_capture_or_core_dump(lab):
    keys = [random.Random(number).randbytes(32) for number in range(2)]
    log, pcap = lab.folder / "key-log", lab.folder / "a.pcapng"
    a, b = keyed_pair(lab, keys[0].hex(), keys[0].hex(), "--key-log", log)
    capture = a.umsg("capture", pcap)
    capture.expect("apturing", "stderr")
    for text in keys[0].hex(), f"{keys[1].hex()}\n{keys[0].hex()}":
        reload(b, text)
        reload(a, text)
        exchange_at_once(a, b, 200, max=100_000)
        for process in lab.processes[-2:]:
            process.kill()
    capture.stop()
    sessions = {bytes.fromhex(key)
                for key in re.findall(r"^UMSG_SESSION \w{8} (\w{64})$", log.read_text(), re.M)}
    assert len(sessions) >= 4 and log.stat().st_mode & 0o777 == 0o600
    shown = b"".join([a.process.stderr.encode(), str(a.stat()).encode(), pcap.read_bytes(),
                      dumped_memory(a.process)])
    a.take_over()
    shown += dumped_memory(a.process)
    assert str(log).encode() in shown
    for key in (*keys, *map(pre_shared, keys), *sessions):
        assert not any(part in shown for part in (key[:16], key[16:], key[:16].hex().encode()))


def test_a_key_that_is_removed_is_erased_with_its_sessions(lab):
    key, log = random.randbytes(32), lab.folder / "key-log"
    a, b = keyed_pair(lab, key.hex(), key.hex(), "--key-log", log)
    assert outcome(a.open(), b.open().address) is None
    sessions = [bytes.fromhex(line.split()[2]) for line in log.read_text().splitlines()]
    assert len(sessions) >= 4
    for node in a, b:
        reload(node, TWO)
        wait_until(lambda: node.counter("native.sessions_ended") > 0, "the session's end")
        memory = dumped_memory(node.process, left_out=("io", "pf"))
        assert (pre_shared(bytes.fromhex(TWO)) in memory) is True
        assert [each for each in (key, pre_shared(key), *sessions)
                if each in memory or each.hex().encode() in memory] == []


@pytest.mark.parametrize("old", [False, True], ids=["no key", "0.1.0"])
def test_a_cluster_is_moved_over(lab, release, old):
    wire, key = lab.memif(), ("--key-file", write_keys(lab, "key", ONE))

    def start(name, *args, **options):
        return lab.node(name, wire, f"10.0.0.{'ab'.index(name) + 1}/24", *args, **options)

    def talk():
        for node in a, b:
            node.wait_for_link()
        client, server = a.open(), b.open()
        test_firewalls.ask(client, server, server.address, SECRET * 1000)
        test_firewalls.ask(server, client, client.address, SECRET)

    a = start("a", *key, "--allow-plain")
    b = start("b", **({"build": release.build} if old else {}))
    talk()
    assert a.counter("native.plain_packets") > 0 == a.counter("native.sessions_opened")
    b.stop()
    b = start("b", *key)
    talk()
    assert a.counter("native.sessions_opened") > 0


def test_the_first_release_has_no_key(lab, release):
    wire = lab.memif()
    a = lab.node("a", wire, "10.0.0.1/24", "--key-file", write_keys(lab, "key", ONE))
    b = lab.node("b", wire, "10.0.0.2/24", build=release.build)
    a.wait_for_link()
    assert outcome(a.open(), b.open().address) == "EKEYREJECTED"
    assert outcome(b.open(timeout_ms=300), a.open().address) == "ETIMEDOUT"
    wait_until(lambda: a.counter("native.drop_plain"), "the refusal")
    assert a.counter("native.messages_delivered") == 0


@pytest.mark.parametrize("option", [["--allow-plain"], ["--key-log", "log"]])
def test_options_for_a_key_need_one(lab, option):
    assert "is for a node with a key" in lab.run(program("umsgd"), "--dev", "kernel", *option,
                                                 status=2).stderr


def assert_sessions(lab, count, scenario):
    """The first node that scenario() starts opens just so many.

    A stall of 200 ms has a session replaced, so a run that opens more is made again.
    """
    def opened():
        first = len(lab.nodes)
        scenario()
        sessions = lab.nodes[first].counter("native.sessions_opened")
        assert sessions >= count
        for node in lab.nodes[first:]:
            node.kill()
        return sessions

    lab.encrypt()
    wait_until(lambda: opened() == count, f"a run with only {count} sessions")


def test_trains_of_sealed_frames_reach_every_engine(lab):
    def talk():
        a, b = two_nodes(lab, *TWO_ENGINES)
        clients, servers = ([node.open(port) for port in (7000, 7001)] for node in (a, b))
        for client in clients:
            for server in servers:
                test_firewalls.ask(client, server, server.address, random.randbytes(MIB))
        assert b.counter("native.drop_malformed") == b.counter("native.drop_forged") == 0

    assert_sessions(lab, 4, talk)


@pytest.mark.parametrize("kind, family", [("af_xdp", 6), ("ice", 4)])
def test_sealed_messages_cross_a_bad_link_to_other_ports(lab, kind, family, size, seed):
    lab.encrypt()
    test_kernel.test_messages_cross_a_bad_link_to_each_kind_of_port(lab, kind, family, size, seed)


def test_a_host_with_a_key_reaches_itself(lab):
    lab.encrypt()
    test_kernel.test_a_host_reaches_itself_at_each_address_and_can_lose_one(lab)


def test_clients_behind_a_nat_each_have_a_session(lab):
    behind_a_nat = test_firewalls.test_two_clients_of_one_nat_with_one_port_get_their_own_replies
    assert_sessions(lab, 2, lambda: behind_a_nat(lab, "masquerade"))


def test_a_client_behind_a_nat_reaches_a_server_that_has_been_replaced(lab):
    lab.encrypt()
    a, router, far = routed(lab, 1500, 1500)
    nft(router, "postrouting", "oifname far masquerade", kind="nat")
    b, client = far_node(lab, far), a.open()
    test_firewalls.ask(client, b.open("7000"), b.address(7000), SECRET)
    b.stop()
    far.ip("link set eth0 address 02:00:00:00:00:07")
    b.start()
    server = b.open("7000")
    # So young a node may not be able to tell whether it has had the message before.
    assert outcome(client, server.address) in (None, "ECONNRESET")
    assert outcome(client, server.address) is None


def test_a_gateway_that_seldom_says_why_it_rejects_is_named(lab):
    lab.encrypt()
    test_paths.test_a_gateway_that_rejects_is_named(lab)


def test_libfabric_takes_a_key(lab):
    lab.encrypt()
    test_fabric.test_conformance(lab, "rma")
    assert all(node.counter("native.sessions_opened") > 0 for node in lab.nodes)


def test_the_lossless_link_takes_a_key(lab):
    wire, more = lab.memif(), f",key_file={write_keys(lab, 'key', ONE)}"
    frames = random_frames(5000, 9000)
    receiver = link_end(lab, "b", wire, more=more)
    sender = link_end(lab, "a", wire, frames, more=more)
    receiver.do("start")
    sender.do("start")
    assert receiver.wait_for_output(len(frames)) == frames
    assert receiver.count("native_sessions_opened") > 0
