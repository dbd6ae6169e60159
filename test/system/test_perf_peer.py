# SPDX-License-Identifier: BSD-3-Clause
"""umsg-perf --peer between two hosts. Nothing here depends on how fast it is.

    host a   node 10.0.0.1 on eth0 ==== Link ==== node 10.0.0.2 on eth0   host b
           kernel 10.1.0.1 on eth1 ---- veth ---- kernel 10.1.0.2 on eth1
"""

import json
import os
import re
import signal
import socket

import pytest

from harness import program, wait_until

SERVER = "10.0.0.2:7100"
QUICK = ("--duration", 0.001)
ENDLESS = ("rtt", "--duration", 600)


def perf(node, *args):
    return node.spawn("umsg-perf", "--peer", *args, host=node.host)


def serve(node, *args):
    server = perf(node, *args)
    server.expect("on the other host, run: umsg-perf --peer 10.0.0.2:", "stderr")
    return server


def join_kernels(a, b, subnets=(0, 0), name="eth1"):
    a.host.connect(b.host, name, name)
    for number, (node, subnet) in enumerate(zip((a, b), subnets), 1):
        node.host.ip(f"addr add 10.1.{subnet}.{number}/24 dev {name}")


def report(client, status=0):
    return json.loads(client.wait(status).stdout)


def results(figure):
    return {result["name"]: result for result in figure["results"]}


def under_way(client, node):
    wait_until(lambda: node.counter("native.messages_delivered") > 30 or client.status, "rounds")
    assert client.status is None, client.tail()
    return client


def test_umsg_and_the_kernel_over_a_lossy_wire(lab):
    a, b, _ = lab.faulty_nodes(loss=2, corrupt=1)
    join_kernels(a, b)
    server = serve(b)
    document = report(perf(a, b.ip, "rtt", "bandwidth", "--size=100k", *QUICK, "--json"))
    trip, stream = map(results, document["figures"])
    assert list(trip) == ["umsg", "kernel", "kernel-nagle"]
    assert list(stream) == ["umsg-in-place", "umsg-copy", "kernel"]
    assert all(result["p50_us"] > 0 for result in trip.values())
    assert all(result["gbit_per_s"] > 0 for result in stream.values())
    assert trip["umsg"]["ratios"]["kernel"] > 0 and stream["umsg-copy"]["ratios"]["kernel"] > 0

    peer = document["peer"]
    assert peer["errors"] == [] and peer["checked_bytes"] == 102400 * peer["checked_messages"] > 0
    for side, node, ip in (("client", a, "10.1.0.1"), ("server", b, "10.1.0.2")):
        assert peer[side].items() >= dict(umsg=document["umsg"], linux=os.uname().release,
                                          ip=node.ip, mtu=1500, engines=1, device="eth0").items()
        assert [peer[side][key] for key in ("node_umsg", "node_dpdk", "driver")] \
            == [node.stat()[key] for key in ("umsg", "dpdk", "driver")]
        assert peer[side]["cpu"] and peer[side]["nic"].startswith("eth0, driver veth")
        assert peer["kernel_tcp"][side]["ip"] == ip
        assert peer["kernel_tcp"][side]["nic"].startswith("eth1, driver veth, MTU 1500")
        assert 0 < peer[side]["counts"]["native.repairs"] <= node.counter("native.repairs")
        assert any(".drop_" in name for name in peer[side]["counts"])

    text = perf(a, b.ip, "rate", *QUICK).wait().stdout
    for line in (r"  nic +eth0, driver veth", r"  kernel +busy-polled .* umsg: \S+x$",
                 r"  server +10.1.0.2 on eth1", r"  native.repairs +\d+ +\d+$",
                 r"passed: every message arrived"):
        assert re.search(f"^{line}", text, re.MULTILINE), text
    server.expect("finished\n.*\n.*finished", "stderr")
    server.stop()


def test_kernel_tcp_finds_its_way_or_says_why_not(lab):
    a, b = lab.veth_nodes()
    serve(b, 7000)

    def kernel(*args):
        document = report(perf(a, "10.0.0.2:7000", "rtt", "--only=kernel", *QUICK, "--json", *args))
        found = document["peer"]["kernel_tcp"]
        assert ("skipped" in found) == ("skipped" in document["figures"][0]["results"][0])
        return found.get("skipped") or found["server"]["ip"]

    join_kernels(a, b, subnets=(1, 2))
    assert "share no subnet" in kernel()
    assert kernel("--kernel=10.1.2.2") == "10.1.2.2: Network is unreachable"
    for node in a, b:
        node.host.ip("route add 10.1.0.0/16 dev eth1")
    assert kernel("--kernel=10.1.2.2") == "10.1.2.2"

    # The nodes take all of eth0's frames, so the kernels' addresses there lead nowhere.
    for node in a, b:
        node.host.ip(f"addr add {node.ip}/24 dev eth0")
    join_kernels(a, b, name="eth2")
    assert kernel() == "10.1.0.2"
    assert kernel("--kernel=none") == "--kernel: none"

    stranger = a.host.socket()
    stranger.bind(("10.1.0.1", 7000))
    stranger.listen()
    assert "other than the server" in kernel("--kernel=10.1.0.1")
    squatter = b.host.socket()
    squatter.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    squatter.bind(("0.0.0.0", 7000))
    squatter.listen()
    assert "cannot listen: Address already in use" in kernel()


def test_a_plot_leaves_out_a_contender_that_was_skipped(lab):
    a, b = lab.memif_nodes()
    serve(b)
    svg = lab.folder / "plot.svg"
    perf(a, b.ip, "latency", "--size=32", "--kernel=none", "--svg", svg, *QUICK).wait()
    plot = svg.read_text()
    assert ">umsg<" in plot and ">kernel<" not in plot and "nan" not in plot


def test_an_absent_server_is_named(lab):
    a, b = lab.veth_nodes()
    lab.node("alone", lab.memif(), "10.0.0.1/24")
    b.open("7001")
    b.umsg("echo", 7002).expect("listening", "stderr")
    causes = {(b.ip,): "umsg-perf --peer is not running on that port",
              ("10.0.0.3",): "10.0.0.3:7100: the host does not answer ARP",
              ("10.0.0.2:7001", "--timeout=1"): "it does not answer",
              ("10.0.0.2:7002",): "what it says is not from umsg-perf --peer",
              (b.ip, "--node=alone", "--timeout=1"): "the link of this host's node is down",
              (b.ip, "--node=nobody"): "cannot use this host's node"}
    for client, cause in [(perf(a, *args), cause) for args, cause in causes.items()]:
        assert cause in client.wait(1).stderr and client.stdout == ""


CAUSES = {
    "killed": "the server is lost: .* is not running on that port",
    "stopped": "the server is lost: it does not answer",
    "cut": "the server is lost: (the peer is silent|the host does not answer ARP)",
    "kernel cut": "on the (server|client): kernel.* moved no message for 2 s",
    "own node": "the client's node is lost",
}


@pytest.mark.parametrize("fault", CAUSES)
def test_a_run_that_cannot_go_on_ends_with_the_cause(lab, fault):
    a, b, link = lab.faulty_nodes()
    join_kernels(a, b)
    server = serve(b)
    client = under_way(perf(a, b.ip, *ENDLESS, "--timeout=1", "--json"), b)
    {"killed": server.kill, "stopped": lambda: os.killpg(server.pid, signal.SIGSTOP),
     "cut": link.cut, "kernel cut": lambda: b.host.ip("link set eth1 down"),
     "own node": a.kill}[fault]()
    peer = report(client, 1)["peer"]
    assert any(re.match(CAUSES[fault], error) for error in peer["errors"]), peer["errors"]
    assert all(error in client.stderr for error in peer["errors"])
    assert peer["server"]["ip"] == b.ip


def test_the_server_takes_one_client_at_a_time_and_outlives_it(lab):
    a, b = lab.veth_nodes()
    server = serve(b)
    first = under_way(perf(a, b.ip, *ENDLESS), b)
    assert "FAILED: on the client: the server refuses: it is busy" in perf(a, b.ip).wait(1).stdout
    first.kill()
    server.expect("lost the client", "stderr")
    assert report(perf(a, b.ip, "rtt", *QUICK, "--json"))["peer"]["errors"] == []
    wait_until(lambda: len(b.stat()["endpoints"]) == 1, "the client's endpoints to go")
    b.kill()
    assert "cannot receive" in server.wait(1).stderr


class Script:
    """One end of app/umsg-perf/talk.h, played by the test."""

    def __init__(self, node, local="0", peer=SERVER):
        self.endpoint, self.peer = node.open(local), peer

    def say(self, **message):
        self.endpoint.send(self.peer, json.dumps(message).encode())

    def hear(self):
        while not (message := self.endpoint.recv()).data:
            pass
        self.peer = message.sender
        return json.loads(message.data)

    def ask(self, name, talk=1, **request):
        self.say(talk=talk, ask=name, **request)
        return self.hear()


def test_the_server_checks_the_data_and_the_requests(lab):
    a, b = lab.veth_nodes()
    serve(b)

    def started():
        script = Script(a)
        assert script.ask("start", timeout_ms=25000)["ok"]
        return script

    def failure():
        return wait_until(lambda: Script(a).ask("describe", after=True)["failure"], "a failure")

    assert "run that on both hosts" in Script(a).ask("describe", talk=0)["refused"]
    a.open().send(SERVER, b"\xff not JSON")
    good = dict(slot=0, test="bandwidth", contender="umsg-copy", size=100, port=7000)
    for wrong, cause in ((dict(size=1 << 40), "size is not from"), (dict(slot=-1), "slot is not"),
                         (dict(contender="floor"), "does not have")):
        started().say(ask="open", **good | wrong)
        assert cause in failure()

    script = started()
    port = script.ask("open", **good)["port"]
    script.ask("begin", slot=0, checking=True)
    a.open("7000").send(b.address(port), bytes(100))
    assert failure() == "message 0 of 100 bytes arrived changed"


def test_the_client_checks_the_data_and_tames_the_servers_words(lab):
    a, b = lab.veth_nodes()
    script, data = Script(b, "7100"), b.open("7000")
    client = perf(a, b.ip, "rtt", "--timeout=25")
    host = dict(facts={"cpu": "\x1b[2Jfast"})
    for name, reply in (("describe", dict(host=host)), ("start", {}), ("open", dict(port=7000)),
                        ("begin", {})):
        assert script.hear()["ask"] == name
        script.say(ok=True, **reply)
    message = data.recv()
    data.send(message.sender, message.data[:-1] + bytes([message.data[-1] ^ 1]))
    assert script.hear()["ask"] == "describe"
    script.say(ok=True, host=host, failure="\x1b[2Jall is\nwell")
    text = client.wait(1).stdout
    assert "FAILED: on the client: message 0 of 32 bytes arrived changed" in text
    assert "?[2Jall is?well" in text and "\x1b" not in text + client.stderr


@pytest.mark.parametrize("args, cause", [
    ("--peer nowhere", "--peer takes a port"),
    ("--peer tcp://10.0.0.2:7000", "--peer takes a port"),
    ("--peer 7000 rtt", "takes no test"),
    ("--peer 10.0.0.2 model", "does not run with --peer"),
    ("--peer 10.0.0.2 --mtu 9000", "have their own"),
    ("--peer --client 10.0.0.2:7000", "takes the place of"),
    ("--peer 10.0.0.2 --kernel eth0", "--kernel is an IPv4 address"),
    ("--peer 10.0.0.2 --timeout 0", "--timeout is a number"),
    ("rtt --kernel none", "go with --peer IP"),
])
def test_wrong_usage(lab, args, cause):
    process = lab.run(program("umsg-perf"), *args.split(), status=2)
    assert cause in process.stderr and process.stdout == ""
