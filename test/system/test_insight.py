# SPDX-License-Identifier: BSD-3-Clause
"""Seeing inside a node: statistics, telemetry and live capture."""

import json
import os
import signal
import socket

from harness import LIMIT, wait_until


def test_statistics_describe_the_node(lab):
    a, b = lab.memif_nodes()
    sender, receiver = a.open(), b.open(7000)
    for _ in range(10):
        sender.send(receiver.address, bytes(1000))
    assert sender.flush() is None
    a.open("udp://:53").send("udp://10.0.0.2:9", b"for nobody")
    # On a busy machine, a frame that was sent twice may be dropped first.
    assert wait_until(lambda: b.stat()["drops"].get("engine.unclaimed"), "the drop") == 1

    stat = a.stat()
    assert (stat["version"], stat["name"], stat["ip"], stat["mtu"]) == (1, "a", a.ip, 1500)
    assert stat["counters"] == stat["engines"][0]["counters"]
    assert stat["counters"]["native"]["bytes_sent"] == 10000
    assert stat["port"]["tx_frames"] >= 8
    native, udp = stat["endpoints"]
    assert (native["address"], native["pid"], native["sent"]) == (sender.address, os.getpid(), 10)
    assert udp["address"] == "udp://10.0.0.1:53"
    peer, = stat["peers"]
    assert (peer["address"], peer["local_port"]) == (receiver.address, sender.port)


def test_telemetry_gives_the_same(lab):
    node = lab.node("a", lab.memif(), "10.0.0.1/24")
    endpoints = [node.open(port, max_message=4096) for port in range(7000, 7040)]
    endpoints[0].send(endpoints[1].address, b"counted")
    assert endpoints[0].flush() is None
    path, = lab.folder.glob("dpdk/umsg/dpdk_telemetry.v2")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as telemetry:
        telemetry.settimeout(LIMIT)
        telemetry.connect(str(path))
        telemetry.recv(1024)

        def ask(command):
            telemetry.send(command.encode())
            return json.loads(telemetry.recv(1 << 16))[command.split(",")[0]]

        stat = ask("/umsg/stat,a")
        assert (stat["ip"], stat["endpoints"]) == (node.ip, 40)
        assert stat["counters"]["native"].keys() == node.stat()["counters"]["native"].keys()
        assert stat["counters"]["native"]["messages_delivered"] == 1
        listed = ask("/umsg/endpoints,a") | ask("/umsg/endpoints,a,32")
        assert [each["address"] for each in listed.values()] == [e.address for e in endpoints]
        assert ask("/umsg/engines,a")["0"]["counters"]["native"]["messages_sent"] == 1
        assert ask("/umsg/peers,a")["0"]["address"].startswith(node.ip)
        assert ask("/umsg/stat,nosuch") is None


def test_a_capture_holds_every_frame(lab):
    cpu = min(os.sched_getaffinity(0))
    a, linux = lab.node_and_linux("--lcores", f"{cpu},{cpu}")
    kernel, endpoint = linux.socket(socket.SOCK_DGRAM), a.open("udp://:7001")
    payloads = [os.urandom(size) for size in range(1, 1400, 7)]
    for snaplen in (65535, 50):
        path = lab.folder / f"{snaplen}.pcap"
        capture = a.umsg("capture", path, "--snaplen", snaplen)
        capture.expect("capturing", "stderr")
        assert "already" in a.umsg("capture", lab.folder / "second").wait(1).stderr
        for payload in payloads:
            kernel.sendto(payload, (a.ip, 7001))
            endpoint.send(*endpoint.recv())
            assert kernel.recv(2000) == payload
        a.stat()
        capture.signal(signal.SIGINT)
        capture.wait()
        lab.run("reordercap", path, f"{path}.sorted")
        lines = lab.run("tshark", "-r", f"{path}.sorted", "-Y", "udp", "-Tfields", "-eip.src",
                        "-eudp.payload").stdout.splitlines()
        assert lines == [f"{source}\t{payload[:snaplen - 42].hex()}" for payload in payloads
                         for source in ("10.0.0.2", a.ip)]


def test_a_stopped_capture_holds_up_nothing_and_owns_up(lab):
    a, b = lab.memif_nodes()
    capture = a.umsg("capture", lab.folder / "slow.pcap")
    capture.expect("capturing", "stderr")
    capture.pause()
    sizes = dict(min=1 << 20, max=1 << 20)
    receiver = b.traffic(7000, receive=24, **sizes)
    a.traffic(to=f"{b.ip}:7000", send=24, **sizes).wait()
    receiver.wait()
    capture.resume()
    assert "are missing" in capture.stop().stderr
    lab.run("capinfos", "-c", lab.folder / "slow.pcap")

    ended = a.umsg("capture", lab.folder / "ended.pcap")
    ended.expect("capturing", "stderr")
    a.stop()
    ended.wait(1)


def test_a_capture_of_a_stopped_node_can_be_interrupted(lab):
    a, _ = lab.memif_nodes()
    capture = a.umsg("capture", lab.folder / "stopped.pcap")
    capture.expect("capturing", "stderr")
    a.process.pause()
    assert "does not answer: if it is stopped, send SIGCONT" in capture.stop(1).stderr
    a.process.resume()
