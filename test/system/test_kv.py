# SPDX-License-Identifier: BSD-3-Clause
"""examples/kv. Three hosts share a bridge, and each has a node, a replica and clients."""

import errno
import itertools
import random
import re
import struct
import subprocess
import threading
import time
from collections import defaultdict, namedtuple

import pytest

from harness import LIMIT, program, wait_until
from networks import switched_hosts
from pages import Shell, section, steps

ADDRESSES = [f"10.0.0.{number}:7000" for number in (1, 2, 3)]
LOSS = "type filter hook input priority 0; numgen random mod 100 < 3 counter drop"
MERGE = 2
Operation = namedtuple("Operation", "verb key value start end")


class Cluster:
    def __init__(self, lab):
        _, hosts = switched_hosts(lab, 3)
        self.nodes, self.replicas = [], {}
        for number, host in enumerate(hosts, 1):
            host.ip(f"addr add 10.0.0.{number}/24 dev eth0")
            self.nodes.append(lab.kernel_node(f"n{number}", host))

    def spawn(self, index, role, **options):
        """Run kv on a host, with that host's replica named first."""
        return self.nodes[index].spawn("kv", role, *ADDRESSES[index:], *ADDRESSES[:index],
                                       **options)

    def serve(self, role, *indexes):
        for index in indexes:
            self.replicas[index] = self.spawn(index, role)
            self.replicas[index].expect("^ready$")

    def run(self, index, *commands, status=0):
        client = self.spawn(index, "client", stdin=subprocess.PIPE)
        client.tell("\n".join(commands))
        client.popen.stdin.close()
        client.wait(status, LIMIT + len(commands) / 100)
        return client.stderr if status else client.stdout.splitlines()


class Client(threading.Thread):
    """Random commands on a few keys, each value put only once."""
    values = itertools.count()

    def __init__(self, cluster, index, seed):
        super().__init__(daemon=True)
        self.process = cluster.spawn(index, "client", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.random, self.history, self.stopping = random.Random(seed), [], False
        self.start()

    def run(self):
        while not self.stopping:
            verb, key = self.random.choice(["get", "put"]), self.random.choice("abc")
            value = f"value {next(self.values)}" if verb == "put" else ""
            start = time.monotonic_ns()
            self.process.tell(f"{verb} {key} {value.removeprefix('value ')}")
            answer = self.process.popen.stdout.readline().decode().strip()
            if not answer:
                return
            self.history.append(Operation(verb, key, value or answer, start, time.monotonic_ns()))

    def finish(self):
        self.stopping = True
        wait_until(lambda: not self.is_alive(), "a client's last command")
        self.process.popen.stdin.close()
        self.process.wait()
        return self.history


def progress(clients, commands=20):
    for client, goal in [(client, len(client.history) + commands) for client in clients]:
        wait_until(lambda: len(client.history) >= goal or not client.is_alive(), "answers")
        assert client.is_alive(), client.process.tail()


def assert_linearizable(history):
    """A value must be current from the first end of its operations to their last start. If those
    are the other way round, one instant between them will do. No two values may need one time."""
    for key in {operation.key for operation in history}:
        uses = defaultdict(list, none=[Operation("put", key, "none", -1, -1)])
        for operation in history:
            if operation.key == key:
                uses[operation.value].append(operation)
        spans, instants = [], []
        for value, operations in uses.items():
            end, start = min(o.end for o in operations), max(o.start for o in operations)
            assert any(o.verb == "put" and o.start <= end for o in operations), f"early {value}"
            (spans if end < start else instants).append((min(end, start), max(end, start), value))
        for before, after in itertools.pairwise(sorted(spans)):
            assert before[1] <= after[0], f"stale {before} or {after}"
        for instant, span in itertools.product(instants, spans):
            assert not span[0] < instant[0] <= instant[1] < span[1], f"{span} hides {instant}"


@pytest.mark.parametrize("steps", [
    [("put", "1", 0, 1), ("get", "none", 2, 3)],
    [("put", "1", 0, 1), ("put", "2", 2, 3), ("get", "1", 4, 5)],
    [("put", "1", 0, 1), ("put", "2", 2, 9), ("get", "2", 3, 4), ("get", "1", 5, 6)],
    [("get", "1", 0, 1), ("put", "1", 2, 3)]])
def test_the_checker_finds_a_wrong_read(steps):
    with pytest.raises(AssertionError):
        assert_linearizable([Operation(verb, "a", *rest) for verb, *rest in steps])


def test_replicas_and_a_node_are_killed_under_loss(lab, seed, size):
    cluster = Cluster(lab)
    cluster.serve("create", 0, 1, 2)
    # Nothing touches these again, so only the copies can carry them through the kills.
    assert cluster.run(0, *(f"put old{i} {i}" for i in range(100))) == ["ok"] * 100
    for node in cluster.nodes:
        node.host.run("nft", f"add table ip kv {{ chain in {{ {LOSS}; }}; }}")
    history, seeds = [], itertools.count(seed * 1000)
    for victim in [0, 1, 2] * size(1, 20) + ["node"]:
        # New clients, since the old ones have all left the last victim.
        clients = [Client(cluster, index, next(seeds)) for index in (0, 1, 2, 2)]
        progress(clients)
        if victim == "node":
            cluster.nodes[0].kill()
            progress(clients[1:])
            cluster.nodes[0].start()
            progress(clients)
            cluster.replicas[1].kill()  # so that the replica which lost its node is needed
        else:
            cluster.replicas[victim].kill()
            progress(clients)
            cluster.serve("join", victim)
        progress(clients)
        for client in clients:
            history += client.finish()
    assert_linearizable(history)
    for node in cluster.nodes:
        assert re.search("packets [1-9]", node.host.run("nft", "list table ip kv").stdout)
        node.host.run("nft", "delete table ip kv")
    assert cluster.run(0, *(f"get old{i}" for i in range(100))) == [
        f"value {i}" for i in range(100)]
    cluster.replicas[2].expect(f"(?s){ADDRESSES[0]} is down.*{ADDRESSES[0]} is up", "stderr")


def test_a_replica_returns_with_what_either_other_holds_or_not_at_all(lab):
    cluster = Cluster(lab)
    endpoint = cluster.nodes[0].open()
    # The late replica misses the records, and in each round it is another.
    for holder, late in (1, 2), (2, 1):
        cluster.serve("create", 0, holder)
        assert cluster.run(0, "get key", "put key two words\r") == ["none", "ok"]
        # A put that reached only replica 0 must last, once a get has returned it.
        request = struct.pack(">B7x56sQ192s", MERGE, b"half", 1, b"put")
        assert endpoint.call(ADDRESSES[0], request) == request[8:]
        with pytest.raises(OSError) as refusal:
            endpoint.call(ADDRESSES[0], request[:-1])
        assert refusal.value.errno == errno.EBADRQC
        assert cluster.run(holder, "get half") == ["value put"]
        cluster.serve("create", late)
        cluster.replicas[0].kill()
        cluster.serve("join", 0)
        cluster.replicas[holder].kill()
        assert cluster.run(late, "get key", "get half") == ["value two words", "value put"]
        cluster.replicas[0].kill()
        if late == 2:
            cluster.replicas[late].kill()
    assert f"{ADDRESSES[1]}: no second replica" in cluster.run(1, "get key", status=1)
    joiner = cluster.spawn(0, "join")
    joiner.expect(f"waiting for {ADDRESSES[2]}", "stderr")
    assert joiner.stdout == ""
    for command, complaint in [("get", "a command is"), ("put key", "a command is"),
                               (f"get {'k' * 56}", "at most 55"),
                               (f"put key {'v' * 192}", "at most 191")]:
        assert complaint in cluster.run(1, command, status=2)
    assert "named twice" in lab.run(program("kv"), "join", *[ADDRESSES[0]] * 3, status=2).stderr


@pytest.mark.full
def test_the_store_fills_while_a_replica_hangs_and_is_copied_whole(lab):
    cluster, keys = Cluster(lab), range(16384)
    cluster.serve("create", 0, 1, 2)
    cluster.replicas[2].pause()
    assert cluster.run(0, *(f"put {key} {key}" for key in keys)) == ["ok"] * len(keys)
    cluster.replicas[2].kill()
    cluster.serve("join", 2)
    assert "the store is full" in cluster.run(0, "put another key", status=1)
    for index in 0, 1:
        cluster.replicas[index].kill()
        cluster.serve("join", index)
    assert cluster.run(0, *(f"get {key}" for key in keys)) == [f"value {key}" for key in keys]


def test_the_manuals_commands_work(lab):
    path = f"{program('kv').parent}:{program('umsg').parent}:/usr/bin:/bin"
    shells = {node.ip: Shell(lab, env={"PATH": path, "UMSG_NODE": node.name})
              for node in Cluster(lab).nodes}
    for step in steps(section("docs/kv.md")):
        shells[step.host].follow(step)
    shells["10.0.0.3"].process.expect("^ok$")
    shells["10.0.0.1"].process.expect("(?s)^value blue$.*^ready$")
