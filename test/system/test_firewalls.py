# SPDX-License-Identifier: BSD-3-Clause
"""The native protocol through Linux's NAT and filters, and on two links."""

import json

import pytest

from harness import program, wait_until
from networks import bonded, far_node, nft, routed, switched_hosts


def dropped(host):
    """By each rule that counts."""
    items = json.loads(host.run("nft", "--json", "list ruleset").stdout)["nftables"]
    return [part["counter"]["packets"] for item in items if "rule" in item
            for part in item["rule"]["expr"] if "counter" in part]


def ask(client, server, address, data):
    """Returns whom the server took the client for."""
    client.send(address, data)
    request = server.recv()
    server.send(*request)
    assert tuple(client.recv()) == (address, data)
    assert server.flush() is None
    return request.sender


@pytest.mark.parametrize("how", ["masquerade", "masquerade fully-random"])
def test_two_clients_of_one_nat_with_one_port_get_their_own_replies(lab, how):
    (router, hosts), far = switched_hosts(lab, 2), lab.host()
    far.connect(router, other_name="far")
    router.ip("addr add 10.0.0.254/24 dev br0")
    router.ip("addr add 10.0.1.254/24 dev far")
    router.run("sysctl", "-w", "net.ipv4.ip_forward=1")
    nft(router, "postrouting", f"oifname far {how}", kind="nat")
    server = lab.node("b", "eth0", "10.0.1.1/24", host=far).open("7000")
    clients = [lab.node(f"a{i}", "eth0", f"10.0.0.{i + 1}/24", "--gateway", "10.0.0.254",
                        host=host).open("7001") for i, host in enumerate(hosts)]
    names = [ask(client, server, "10.0.1.1:7000", b"hello") for client in clients]
    assert names[0] == "10.0.1.254:7001" != names[1] and names[1].startswith("10.0.1.254:")
    for size in 1, 100_000:
        for index, client in enumerate(clients):
            client.send("10.0.1.1:7000", bytes([index]) * size)
        requests = [server.recv() for _ in clients]
        assert {(each.sender, each.data[0]) for each in requests} == set(zip(names, (0, 1)))
        for request in reversed(requests):
            server.send(*request)
        assert [client.recv().data for client in clients] == [b"\0" * size, b"\1" * size]


@pytest.mark.parametrize("rules", [
    ["ct state established accept", "iifname near udp dport 21837 accept", "reject"],
    ["udp dport 21837 accept", "drop"]], ids=["stateful", "by destination"])
def test_replies_pass_a_firewall(lab, rules):
    a, router, far = routed(lab, 1500, 1500)
    nft(router, "forward", *rules)
    client, server = a.open(), far_node(lab, far).open()
    for size in 0, 100_000, 32:
        assert ask(client, server, server.address, bytes(size)) == client.address


def test_no_message_fails_with_a_quarter_of_all_port_pairs_black_holed(lab):
    a, router, far = routed(lab, 1500, 1500)
    b = far_node(lab, far)
    nft(router, "forward", *(f"iifname {side} jhash udp sport . udp dport mod 4 seed 1 == 0 "
                             "counter drop" for side in ("near", "far")))
    server = b.open()
    while not all(dropped(router)):
        for _ in range(8):
            with a.open() as client:
                ask(client, server, server.address, bytes(5000))
        assert b.counter("native.messages_sent") < 200
    assert a.counter("native.paths_changed") > 0
    assert a.counter("native.messages_failed") == b.counter("native.messages_failed") == 0


@pytest.mark.parametrize("profile", [None, "ice", "mlx5"],
                         ids=["interfaces", "a NIC and an interface", "a NIC of the kernel's"])
def test_a_bond_carries_on_when_either_link_is_cut(lab, profile):
    a, b, middle, nic = bonded(lab, profile)
    client, server = a.open(), b.open()
    macs = set()
    for link in 0, 1, 0:
        ask(client, server, server.address, b"before")
        if nic and link == 0:
            nic.link_down()
        else:
            middle.ip(f"link set to{link} down")
        server.send(client.address, bytes(100_000))
        client.send(server.address, bytes(100_000))
        assert client.recv().data == server.recv().data == bytes(100_000)
        assert client.flush() is None and server.flush() is None
        wait_until(lambda: "no spare" in a.problem_text(), "word of the cut")
        macs.add(a.stat()["mac"])
        if nic and link == 0:
            nic.link_up()
        else:
            middle.ip(f"link set to{link} up")
        wait_until(lambda: "no spare" not in a.problem_text(), "the link's return")
    assert len(macs) == 2 and a.counter("inet.address_conflicts") == 0
    a.stop()


@pytest.mark.parametrize("dev, args, cause", [
    ("bond:eth0", (), "must name two devices"), ("bond:a+b+c", (), "must name two devices"),
    ("bond:eth0+eth0", (), "names one device twice"), ("bond:eth0+eth7", (), "eth7"),
    ("bond:eth0+eth1", ("--share",), "cannot be shared"),
    ("bond:eth0+kernel", (), "cannot have a kernel socket")])
def test_a_bad_bond_is_refused_with_the_cause(lab, dev, args, cause):
    host = lab.host()
    host.connect(host, other_name="eth1")
    refusal = host.run(program("umsgd"), "--dev", dev, "--ip", "10.0.0.1/24", *args, "--",
                       "--no-huge", status=None)
    assert refusal.status != 0 and cause in refusal.stderr
