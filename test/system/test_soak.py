# SPDX-License-Identifier: BSD-3-Clause
"""32 applications on two daemons, with takeovers, kills and link cuts. See devtools/soak.sh."""

import errno
import os
import random
import signal
import time
from collections import Counter, defaultdict
from statistics import mean

from harness import wait_until

APPLICATIONS = 32
MIB = 1 << 20


class Life:
    """One run of programs/soaker.c, and then what it logged."""

    def __init__(self, number, node, port, *args):
        self.number, self.node, self.port = number, node, port
        self.address = f"{node.ip}:{port}"
        self.born, self.killed = time.monotonic_ns(), None
        self.process = node.spawn("soaker", number, port, *args)
        self.process.expect("^sent")

    def kill(self):
        assert self.process.status is None, self.process.tail()
        self.process.kill()
        wait_until(lambda: self.address not in bound_addresses(self.node), "the port to be free")
        self.killed = time.monotonic_ns()

    def read_log(self):
        self.sent, self.ended, self.received = {}, {}, defaultdict(list)
        # A line that crosses a page of the file can be read, or killed, half written.
        for kind, *words in map(str.split, self.process.stdout.split("\n")[:-1]):
            if kind == "sent":
                self.sent[int(words[0])] = words[1], int(words[2])
            elif kind == "ended":
                assert int(words[0]) not in self.ended, "a message ended twice"
                self.ended[int(words[0])] = int(words[1]), int(words[2])
            elif kind == "received":
                self.received[int(words[0])].append(int(words[1]))


def bound_addresses(node):
    return [endpoint["address"] for endpoint in node.stat()["endpoints"]]


def audit(lives):
    """Check the promise for each message, and count what became of them."""
    holders, arrived, fates = defaultdict(list), defaultdict(list), Counter()
    for life in lives:
        life.read_log()
        holders[life.address].append(life)
        for sender, numbers in life.received.items():
            arrived[sender, life.address] += numbers

    for (sender, address), numbers in arrived.items():
        assert numbers == sorted(set(numbers)), f"from {sender} to {address}: twice or out of order"
        assert {lives[sender].sent[number][0] for number in numbers} == {address}

    for life in lives:
        received = {number for address in holders for number in arrived[life.number, address]}
        assert life.killed or len(life.ended) == max(life.ended) + 1 >= len(life.sent) - 1
        for number, (error, ended) in life.ended.items():
            address, sent = life.sent[number]
            if error:
                fates[errno.errorcode[error]] += 1
            elif number in received:
                fates["received"] += 1
            else:
                assert any(holder.killed and holder.born < ended and sent < holder.killed
                           and max(holder.received[life.number], default=-1) < number
                           for holder in holders[address]), f"{life.number} lost message {number}"
                fates["unread when the receiver was killed"] += 1
    return fates


def test_soak(lab, size, seed, monkeypatch, time_limit):
    full_seconds = 60 * int(os.environ.get("UMSG_SOAK_MINUTES", "60"))
    seconds, timeout_ms, pause_ms = size((6, 500, 50), (full_seconds, 5000, 100))
    time_limit(seconds)
    monkeypatch.setenv("SOAKER_REATTACH", "1")
    dice = random.Random(seed)
    a, b, link = lab.faulty_nodes(loss=0.5, seed=seed)
    nodes = a, b
    descriptors = [node.process.descriptors() for node in nodes]
    places = [(nodes[i % 2], 7000 + i) for i in range(APPLICATIONS)]
    peers = [f"{node.ip}:{port}" for node, port in places]
    lives = []

    def start(node, port):
        lives.append(Life(len(lives), node, port, pause_ms, timeout_ms, *peers))
        return lives[-1]

    def churn(until):
        while time.monotonic() < until:
            victim = running.pop(dice.randrange(APPLICATIONS))
            victim.kill()
            time.sleep(dice.uniform(0, 0.1) * timeout_ms / 1000)
            running.append(start(victim.node, victim.port))
            if time.monotonic() >= takeovers[-1] + size(2, 5):
                dice.choice(nodes).take_over()
                takeovers.append(time.monotonic())
            # Only a, so that whatever b leaks from one successor to the next adds up.
            if time.monotonic() >= crashes[-1] + size(4, 11):
                a.kill()
                a.start()
                crashes.append(time.monotonic())

    running = [start(*place) for place in places]
    began, memory, rounds = time.monotonic(), [], size(2, seconds // 30)
    takeovers, crashes = [began], [began]
    for round in range(rounds):
        link.cut()  # for longer than the timeout in every second round
        churn(time.monotonic() + timeout_ms / 1000 * (0.3 if round % 2 else 1.5))
        link.restore()
        churn(began + seconds * (round + 1) / rounds)
        memory.append([node.process.memory("RssAnon") for node in nodes])

    for life in running:
        life.process.signal(signal.SIGUSR1)
    for life in running:
        life.process.expect("^settled$")
    for life in running:
        life.process.stop()
    wait_until(lambda: not any(map(bound_addresses, nodes)), "the endpoints to be freed")
    wait_until(lambda: [node.process.descriptors() for node in nodes] == descriptors,
               "the descriptors to be closed")

    fates = audit(lives)
    print(f"\n{len(lives) - APPLICATIONS} applications and {len(crashes) - 1} daemons killed, "
          f"{rounds} cuts, {len(takeovers) - 1} takeovers, messages: {dict(fates)}")
    for node, series in zip(nodes, zip(*memory)):
        print(f"private memory of {node.name}, MiB:", *(f"{n / MIB:.1f}" for n in series))
        # Endpoints that linger after a kill make single readings wobble.
        late, early = series[rounds * 3 // 4:], series[rounds // 4:rounds // 2]
        assert mean(late) - mean(early) < size(16, 2) * MIB
    assert len(takeovers) > 1 and len(crashes) > 1
    assert fates["received"] > sum(fates.values()) / 2
    assert fates["ETIMEDOUT"] > 0 and fates["ECONNREFUSED"] > 0
