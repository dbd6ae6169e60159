# SPDX-License-Identifier: BSD-3-Clause
"""Host names and routes. Names come from a Host's own /etc, and no query can leave it."""

from exchanges import exchange
from harness import program
from networks import name_service


def test_the_command_takes_host_names(lab):
    host = lab.host()
    name_service(lab, host, "files")
    a, b = lab.memif_nodes()
    (lab.folder / "file").write_text("by name")
    receiver = b.umsg("recv", "tcp://beta:7000", host=host)
    receiver.expect("listening on tcp://10.0.0.2:7000", "stderr")
    a.umsg("send", " TCP://Beta.Example:7000 ", lab.folder / "file", host=host).wait()
    assert receiver.wait().stdout == "by name"


def test_a_name_gives_ipv6_if_it_has_no_other_or_stands_in_brackets(lab):
    host = lab.host()
    name_service(lab, host, "files")
    node = lab.node("b", lab.memif(), "10.0.0.2/24", "--ip", "fd00::2/64")
    for name, address in ("six:1", "[fd00::2]:1"), ("[beta]:2", "[fd00::2]:2"), ("beta:3", ".2:3"):
        assert address in node.umsg("echo", name, host=host).expect("listening.*\n", "stderr")[0]


def test_each_failure_of_a_name_has_its_own_words(lab):
    host = lab.host()

    def failure(address, status):
        return host.run(program("umsg"), "ping", address, status=status).stderr

    name_service(lab, host, "files")
    assert "no host has that name" in failure("gamma:1", 1)
    for wrong in "10.0.2:1", "10.0.0.256:1", "0x0a000002:1", "be ta:1", "be ta", "beta:x":
        assert "not an address" in failure(wrong, 2)
    assert "not an address" in host.run(program("umsg"), "send", "beta", status=2).stderr
    assert "has no address" in failure("[four]:1", 1)
    name_service(lab, host, "dns")
    assert "name server failed" in failure("gamma:1", 1)


def test_the_longest_route_leads_through_a_router(lab):
    near, router, far = lab.host(), lab.host(), lab.host()
    near.connect(router, other_name="near")
    far.connect(router, other_name="far")
    router.ip("addr add 10.0.0.254/24 dev near")
    router.ip("addr add 10.0.1.254/24 dev far")
    router.run("sysctl", "-w", "net.ipv4.ip_forward=1")
    a = lab.node("a", "eth0", "10.0.0.1/24", "--gateway", "10.0.0.7", "--route",
                 "10.0.1.0/24,via=10.0.0.254", "--route", "10.0.0.0/8 VIA 10.0.0.8", host=near)
    b = lab.node("b", "eth0", "10.0.1.1/24", "--route", "default via 10.0.1.254", host=far)
    exchange(a, b, 30, uniform=True)
