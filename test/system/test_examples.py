# SPDX-License-Identifier: BSD-3-Clause
"""The programs in examples/."""

from harness import program


def test_hello_prints_the_reply_or_the_failure(lab):
    a, b = lab.memif_nodes()
    assert "nobody is on that port" in a.spawn("hello", "10.0.0.2:7000").wait(1).stderr

    server = b.open("7000")
    hello = a.spawn("hello", server.address)
    request = server.recv()
    server.send(request.sender, request.data + b" to you")
    assert hello.wait().stdout == "hello to you\n"


def test_epoll_echo_serves_several_clients_and_stops_on_a_signal(lab):
    a, b = lab.memif_nodes()
    server = b.spawn("epoll_echo", 7000)
    b.wait_for_port(7000)
    for client in [a.traffic(to="10.0.0.2:7000", send=3000, receive=3000, max=1 << 20, seed=seed)
                   for seed in range(3)]:
        client.wait()
    assert server.stop().stderr == ""


def test_inline_ping_needs_no_daemon_of_its_own(lab):
    wire = lab.memif()
    b = lab.node("b", wire, "10.0.0.2/24")
    b.umsg("echo", 7000).expect("listening", "stderr")
    ping = lab.run(program("inline_ping"), "--no-huge", "-m", 512, "--no-pci", "--no-shconf",
                   "--vdev", f"net_umsg0,dev={wire},ip=10.0.0.1/24,name=inline",
                   "--", "inline", "10.0.0.2:7000")
    assert "100 round trips" in ping.stdout
    assert b.counter("native.messages_delivered") == 101
