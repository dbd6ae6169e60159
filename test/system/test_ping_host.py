# SPDX-License-Identifier: BSD-3-Clause
"""umsg ping HOST, where no program runs on the host's node."""

import re

import pytest

from harness import BUILD, program
from harness.endpoint import HOST_DOWN
from networks import ONE, TWO, nft, routed, two_hosts, write_keys


def ping(node, host):
    return node.umsg("ping", "-c3", host, build=BUILD)


def answerer(node, host):
    *lines, summary = ping(node, host).wait().stdout.splitlines()
    assert summary.startswith("3 sent, 3 answered; round trip") and len(lines) == 3
    return re.fullmatch(r"answer from the node at (\S+): seq=3 time=[\d.]+ us", lines[-1])[1]


def test_hosts_as_people_write_them(lab):
    wire = lab.memif()
    a, b = (lab.node(name, wire, f"10.0.0.{number}/24", "--ip", f"fd00::{number}/64")
            for number, name in enumerate("ab", 1))
    a.wait_for_link()
    for text, host in [("10.0.0.2", b.ip), (" umsg://10.0.0.2\n", b.ip), ("10.0.0.1", a.ip),
                       ("fd00::2", "fd00::2"), ("[FD00::2]", "fd00::2")]:
        assert answerer(a, text) == host
    assert "no gateway" in ping(a, "10.0.1.1").wait(1).stderr
    holder = b.open("9")
    assert answerer(a, b.ip) == b.ip and holder.recv().data == b""


@pytest.mark.parametrize("words, cause", [
    (["10.0.2"], "'10.0.2' is not an address"), (["[fd00::2"], "not an address"),
    (["tcp://10.0.0.2"], "needs a port"), (["-s9", "10.0.0.2"], "--size needs the port")])
def test_wrong_usage_is_named(lab, words, cause):
    assert cause in lab.run(program("umsg"), "ping", *words, status=2).stderr


def test_through_a_nat(lab):
    a, router, far = routed(lab, 1500, 1500)
    nft(router, "postrouting", "oifname far masquerade random", kind="nat")
    far.ip("addr add 10.0.1.1/24 dev eth0")
    assert "no node runs on that host" in ping(a, "10.0.1.1").wait(1).stderr
    lab.kernel_node("b", far)
    assert answerer(a, "10.0.1.1") == "10.0.1.1"


def test_only_an_endpoint_that_asks_is_told_that_a_host_has_no_node(lab):
    near, _ = two_hosts(lab)
    a = lab.node("a", "kernel", "10.0.0.1", host=near)
    plain, asking = a.open(), a.open(flags=HOST_DOWN)
    a.take_over()
    for ep, to, error in [(plain, "10.0.0.2:9", "ECONNREFUSED"),
                          (asking, "10.0.0.2:7000", "EHOSTDOWN"),
                          (asking, "10.0.0.1:7000", "ECONNREFUSED")]:
        ep.send(to, b"")
        assert ep.flush() == error


def test_with_keys(lab):
    near, far = two_hosts(lab)
    far.ip("addr add 10.0.0.4/24 dev eth0")
    far.ip("addr add 10.0.0.5/24 dev eth0")
    a, _, _ = (lab.node(name, "kernel", ip, "--key-file", write_keys(lab, name, key), host=host)
               for name, ip, key, host in [("a", "10.0.0.1", ONE, near),
                                           ("b", "10.0.0.2", ONE, far),
                                           ("c", "10.0.0.4", TWO, far)])
    wrong, absent = ping(a, "10.0.0.4"), ping(a, "10.0.0.5")
    assert answerer(a, "10.0.0.2") == "10.0.0.2"
    assert "10.0.0.4: the key was rejected" in wrong.wait(1).stderr
    assert "10.0.0.5: no node runs" in absent.wait(1).stderr


def test_to_and_from_an_old_node(lab, release):
    old, new = lab.veth_nodes(builds=(release.build, BUILD))
    assert answerer(new, old.ip) == old.ip and answerer(old, new.ip) == new.ip
    new.stop()
    new.host.ip("addr add 10.0.0.3/24 dev eth0")
    assert "no node runs on that host" in ping(old, "10.0.0.3").wait(1).stderr
