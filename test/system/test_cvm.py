# SPDX-License-Identifier: BSD-3-Clause
"""examples/cvm. Most tests give orders to programs/cvm_member.c, on two nodes over memif."""

import json
import random
import signal
import struct
import subprocess
import time

from harness import program, wait_until
from networks import switched_hosts

PAGE = 8192
PAGES = 96
LARGEST = 256 << 20


class Member:
    def __init__(self, node):
        self.process = node.spawn("cvm_member", stdin=subprocess.PIPE)
        self.orders = 0

    def start(self, *words):
        self.orders += 1
        self.process.tell(" ".join(map(str, words)))
        return self

    def result(self):
        text = self.process.expect(f"^{self.orders} (.*)\n")[1]
        return int(text) if text.isdigit() else text

    def ask(self, *words):
        return self.start(*words).result()

    def do(self, *orders):
        for order in orders:
            assert self.ask(order) == 0, order


def addresses(nodes, count, port=7000):
    return ",".join(nodes[rank % len(nodes)].address(port + rank) for rank in range(count))


def together(members, *words):
    return [member.result() for member in [each.start(*words) for each in members]]


def group(nodes, count=3, port=7000, size=PAGES * PAGE, timeout_ms=0, members=None):
    """The members take turns on the nodes. Member r is home to the rth part of the pages."""
    members = members or [Member(nodes[rank % len(nodes)]) for rank in range(count)]
    for rank, member in enumerate(members):
        member.start("join", addresses(nodes, count, port), rank, size, 0, timeout_ms)
    assert [member.result() for member in members] == [0] * count
    return members


def assert_lost(result, rank, how="ECONNABORTED"):
    assert str(result).startswith(f"{how} lost member {rank} (10.0.0."), result


def relax(side, rounds):
    """What `cvm relax` must print, from one process with no CVM."""
    grid = [[(x * x + 7 * y) % 101 / 3 if 0 < y < side - 1 else 0.0 for x in range(side)]
            for y in range(side)]
    for sweep in range(2 * rounds):
        for y in range(1, side - 1):
            above, row, below = grid[y - 1:y + 2]
            for x in range(1 + (y + sweep) % 2, side - 1, 2):
                row[x] = (above[x] + below[x] + row[x - 1] + row[x + 1]) / 4
    digest = 0xcbf29ce484222325
    for byte in b"".join(struct.pack(f"{side}d", *row) for row in grid):
        digest = (digest ^ byte) * 0x100000001b3 % 2**64
    return f"{digest:016x}\n"


def demo(nodes, *args, port=7000):
    members = [node.spawn("cvm", *args, "--members", addresses(nodes, len(nodes), port),
                          "--rank", rank) for rank, node in enumerate(nodes)]
    return "".join(member.wait(timeout=600).stdout for member in members)


def test_four_nodes_under_loss_give_what_one_process_gives(lab, size, seed):
    switch, hosts = switched_hosts(lab, 4)
    nodes = [lab.node(f"n{number}", "eth0", f"10.0.0.{number}/24", host=host)
             for number, host in enumerate(hosts, 1)]
    switch.run("nft", "table bridge loss { chain forward { type filter hook forward priority 0; "
                      "ether type ip numgen random mod 100 < 3 counter drop; }; }")

    side, rounds = size(100, 500), size(20, 100)
    expected = relax(side, rounds)
    assert demo(nodes, "relax", "--side", side, "--rounds", rounds) == expected
    assert demo(nodes[:1], "relax", "--side", side, "--rounds", rounds, port=7100) == expected
    rounds = size(150, 5000)
    assert demo(nodes, "count", "--rounds", rounds, port=7200) == f"{4 * rounds}\n"

    steps = size(200, 5000)
    members = group(nodes, 4, port=7300, size=PAGE + 500 * steps)
    for rank, member in enumerate(members):
        member.start("gossip", 4 * seed + rank, steps)
    assert all(member.result() > steps for member in members)
    assert together(members, "leave") == [0] * 4

    rule = json.loads(switch.run("nft", "--json", "list ruleset").stdout)["nftables"][-1]["rule"]
    assert rule["expr"][-2]["counter"]["packets"] > 100

    # Members 1 and 2 lose each other. Once one of them notices, the others must hear of it.
    group(nodes, 4, port=7400, timeout_ms=1000, members=members)
    switch.run("nft", "add rule bridge loss forward ip saddr 10.0.0.2 ip daddr 10.0.0.3 drop")
    members[1].start("lock 2")
    for result in together([members[0], members[3]], "barrier"):
        assert result.startswith("ECONNABORTED lost member")


def test_writers_share_a_page_byte_by_byte(lab):
    members = group(lab.memif_nodes())
    for turn in (10, 20):
        for rank, member in enumerate(members):
            member.do(f"write {rank} {turn + rank} {PAGE} 3")
        assert together(members, "barrier") == [0] * 3
        for offset in (0, 1, 2, PAGE - 1, PAGE, 3 * PAGE - 1):
            assert together(members, "read", offset) == [turn + offset % 3] * 3
        assert together(members, "barrier") == [0] * 3

    # The longest diff there is; and a notice for a page that its receiver is writing.
    a, b, _ = members
    a.do("lock 0", f"write {9 * PAGE} 1 {PAGE // 2} 2", "unlock 0")
    b.do(f"write {9 * PAGE + 1} 2 {PAGE // 2} 2", "lock 0")
    assert [b.ask("read", 10 * PAGE - back) for back in (2, 1)] == [1, 2]


def test_writes_follow_chains_of_locks_and_go_no_further(lab):
    a, b, c, bystander = members = group(lab.memif_nodes(), 4)
    place = 50 * PAGE
    a.do(f"write {place} 7 1", "lock 1", "unlock 1")
    b.do("lock 1", "unlock 1", "lock 2", "unlock 2")  # and it never touches the page
    c.do("lock 2")
    assert c.ask("read", place) == 7
    # Lock 5 has the manager of lock 1, but no chain leads to it from the writer.
    bystander.do("lock 5", "unlock 5")
    assert bystander.ask("read", place) == 0

    # A lock may be held across a barrier.
    assert together(members, "barrier") == [0] * 4
    assert bystander.ask("read", place) == 7
    a.start("lock 2")
    c.do(f"write {place + 1} 8 1", "unlock 2")
    assert a.result() == 0 and a.ask("read", place + 1) == 8


def test_notices_for_every_page_of_the_largest_region(lab, size):
    pages = size(2048, LARGEST // PAGE)
    a, b = members = group(lab.memif_nodes(), 2, size=pages * PAGE)
    a.do("lock 1", f"write 0 1 {pages // 2} {2 * PAGE}", "unlock 1")
    b.do("lock 1", f"write {PAGE} 2 {pages // 2} {2 * PAGE}", "unlock 1")
    assert together(members, "barrier") == [0, 0]
    assert together(members, "read", (pages - 2) * PAGE) == [1, 1]
    assert together(members, "read", (pages - 1) * PAGE) == [2, 2]


def test_the_death_of_a_holder_a_home_or_a_latecomer_is_an_error(lab):
    nodes = lab.memif_nodes()

    # The holder is not the lock's manager, and nobody has anything to send it.
    a, b, holder = group(nodes)
    holder.do("lock 0")
    a.start("lock 0")
    b.start("lock 0")
    a.process.wait_for_rest()
    holder.process.kill()
    for member in (a, b):
        assert_lost(member.result(), 2)
        assert "it has ended" in member.ask("barrier")
        assert_lost(member.ask("leave"), 2)

    # The survivors can start again. One of them has no on_failed_access.
    b.do("bare")
    a, b, home = members = group(nodes, members=[a, b, Member(nodes[0])])
    home.do(f"write {90 * PAGE} 1 1")
    assert together(members, "barrier") == [0] * 3
    home.process.kill()
    assert_lost(a.ask("read", 90 * PAGE), 2, "fault")
    assert "lost member 2" in b.start("read", 90 * PAGE).process.wait(1).stderr

    for awaited in (0, 1):  # member 0 also manages the barrier
        members = group(nodes, port=7100 + 10 * awaited)
        victim = members.pop(awaited)
        for member in members:
            member.start("barrier")
        victim.process.kill()
        for member in members:
            assert_lost(member.result(), awaited)


def test_a_member_that_is_restarted_at_once_is_still_missed(lab):
    nodes = lab.memif_nodes()
    a, b = group(nodes, 2)
    successor = Member(nodes[1])
    a.start("barrier")
    b.process.kill()
    wait_until(lambda: not nodes[1].stat()["endpoints"], "the port to be free")
    successor.start("join", addresses(nodes, 2), 1, PAGES * PAGE, 600000)
    assert_lost(a.result(), 1)
    assert_lost(a.ask("leave"), 1)
    assert a.ask("join", addresses(nodes, 2), 0, PAGES * PAGE) == successor.result() == 0


def test_a_death_at_any_moment_hangs_nobody(lab, size, seed):
    nodes, dice = lab.memif_nodes(), random.Random(seed)
    for trial in range(size(4, 200)):
        members = [Member(nodes[rank % 2]) for rank in range(3)]
        for member in members:
            member.do("bare")
        for rank, member in enumerate(members):
            member.start("join", addresses(nodes, 3, 7000 + 3 * trial), rank, PAGES * PAGE, 1000)
            member.start("gossip", rank, 100).start("leave")
        time.sleep(dice.uniform(0, 0.12))
        members.pop(dice.randrange(3)).process.kill()
        for member in members:
            member.process.popen.stdin.close()
            ended = member.process.wait(None)
            assert (ended.status, ended.stderr) == (0, "") or "lost member" in ended.stderr
            assert ended.stdout.endswith("4 0\n") or "lost member" in ended.stdout + ended.stderr


def test_the_death_of_a_node_is_an_error_on_both_sides(lab):
    nodes = lab.memif_nodes()
    a, b, c = group(nodes, timeout_ms=1000)
    a.do("lock 0")
    b.start("lock 0")
    c.start("barrier")
    nodes[1].kill()
    assert "the node is gone" in b.result()
    assert_lost(c.result(), 1)
    assert_lost(a.ask("barrier"), 1)
    for member in (a, b, c):
        assert_lost(member.ask("leave"), 1)


def test_mistakes_are_refused_by_name(lab):
    nodes = lab.memif_nodes()
    a, b = map(Member, nodes)
    pair = addresses(nodes, 2)
    for order, answer in {
        "barrier": "ENOTCONN this process is in no group",
        "leave": "ENOTCONN",
        "join": "EINVAL members is NULL",
        f"join {pair} 2 1": "EINVAL rank is 2: give 0 to 1",
        f"join {pair} 0 0": "EINVAL size is 0",
        f"join {pair} 0 {LARGEST + 1}": "EINVAL size is 268435457: give 1 B to 256 MiB",
        f"join {pair}, 0 1": 'EINVAL members: "" is not an address',
        "join 10.0.0.1 0 1": 'EINVAL members: "10.0.0.1" is not an address',
        "join tcp://10.0.0.1:7000 0 1": 'EINVAL members: "tcp://10.0.0.1:7000" is not',
        "join 10.0.0.1:7000,127.0.0.1:7000 0 1": "EINVAL members: 0 and 1 have one address",
        f"join {addresses(nodes, 65)} 0 1": "EINVAL members has over 64 addresses",
        f"join {pair} 1 1": "EADDRNOTAVAIL members: cannot take the address of rank 1",
    }.items():
        assert a.ask(order).startswith(answer)
    assert "1 (10.0.0.2:7001): it did not join in time" in a.ask(f"join {pair} 0 1 500")

    # Whichever hears first says so; the other may go on waiting for a member that fits.
    odd = [Member(node).start("join", addresses(nodes, 2, 7100), rank, 1 + rank)
           for rank, node in enumerate(nodes)]
    wait_until(lambda: any("another size or list" in each.process.stdout for each in odd),
               "the mismatch")

    group(nodes, 2, members=[a, b])
    assert a.ask(f"join {pair} 0 1").startswith("EISCONN")
    assert a.ask("lock 256") == "EINVAL lock is 256: give 0 to 255"
    assert a.ask("unlock 3") == "ENOLCK this member does not hold lock 3"
    a.do("lock 3")
    assert a.ask("lock 3") == a.ask("leave") == "EDEADLK this member still holds lock 3"
    assert a.ask("thread").startswith("EPERM only the thread that joined")
    a.do("unlock 3")
    a.start("barrier")
    assert b.ask("leave") == a.result()
    assert a.result().endswith("1 (10.0.0.2:7001): it left while others wait at a barrier")

    # A wild pointer is still a crash.
    b.do("join 7500 0 1")
    b.start("write", 1 << 62, 1, 1).process.wait(-signal.SIGSEGV)

    for words, complaint in {"count --rank 0": "--members is missing",
                             "count --members 7000": "--rank is missing",
                             "relax --side 2": "--side is too small",
                             "sort --members 7000 --rank 0": '"sort" is not'}.items():
        assert complaint in lab.run(program("cvm"), *words.split(), status=2).stderr
    assert "page fault" in demo(nodes, "faults", "--rounds", 2, port=7600)
