# SPDX-License-Identifier: BSD-3-Clause
"""net_umsg as a port of the stock testpmd.

    pcap -> testpmd -> net_umsg peer= -- wire -- net_umsg peer= -> testpmd -> pcap     (the link)
    pcap <-> testpmd <-> net_umsg -- veth -- Linux                            (the 64 KB port)
"""

import random
import socket
import struct

import pytest

from harness import Endpoint, Link, wait_until
from testpmd import ANY_CPU, Pmd, link_end, random_frames, read_pcap

PCAP_LONGEST = 16128  # of a chain, the pcap driver writes no more
SERVICE = pytest.mark.parametrize("service", [False, True], ids=["inline", "service"])


def test_the_link_repairs_a_lossy_wire(lab):
    hosts = lab.host(), lab.host()
    wire = Link(*hosts, loss=5)
    frames = random_frames(100000, 9000)
    receiver = link_end(lab, "b", "eth0", host=hosts[1])
    sender = link_end(lab, "a", "eth0", frames, host=hosts[0])
    receiver.do("start")
    sender.do("start")
    assert receiver.wait_for_output(len(frames)) == frames
    assert wire.counters()["loss"] > 500 and sender.count("native_repairs") > 0
    sender.quit()
    receiver.quit()
    assert len(read_pcap(receiver.output)) == len(frames)


@SERVICE
def test_the_link_waits_for_a_peer_that_is_late_and_then_slow(lab, service):
    wire = lab.memif()
    there, back = random_frames(5000, 65535), random_frames(5000, 65535, seed=2)
    early = link_end(lab, "a", wire, there, service)
    early.do("start")
    wait_until(lambda: early.count("ethdev_link_restarts") > 0, "the sender to find nobody")
    late = link_end(lab, "b", wire, back, service, more=",engines=2")
    # The peer's port is up and nobody reads it, so the link fills and pushes back.
    wait_until(lambda: late.count("native_messages_delivered") > 1000, "the link to fill")
    assert early.count("tx_good_packets") < len(there)
    late.do("stop", "port stop 0", "port start 0", "start")
    for pmd, frames in ((late, there), (early, back)):
        assert pmd.wait_for_output(len(frames)) == [frame[:PCAP_LONGEST] for frame in frames]
        assert pmd.count("rx_good_bytes") == sum(map(len, frames))

    with Endpoint("a") as near, Endpoint("b", 7000) as far:
        near.send("10.0.0.2:7000", b"beside the link")
        assert far.recv().data == b"beside the link"
    with pytest.raises(OSError, match="in use"):
        Endpoint("a", 1)
    early.quit()
    late.quit()


def test_the_link_outlasts_a_cut_that_fails_its_messages(lab):
    hosts = lab.host(), lab.host()
    wire = Link(*hosts)
    frames = random_frames(20000, 1514)
    receiver = link_end(lab, "b", "eth0", host=hosts[1], service=True)
    sender = link_end(lab, "a", "eth0", frames, host=hosts[0], service=True)
    sender.do("start")
    wait_until(lambda: receiver.count("native_messages_delivered") > 1000, "the link to fill")
    # From here frames arrive and their confirmations do not.
    wire.host.run("tc", "qdisc", "add", "dev", "left", "root", "pfifo", "limit", 0)
    restarts = sender.count("ethdev_link_restarts")
    receiver.do("start")
    wait_until(lambda: sender.count("ethdev_link_restarts") > restarts, "the messages to fail")
    wire.host.run("tc", "qdisc", "del", "dev", "left", "root")
    assert receiver.wait_for_output(len(frames)) == frames


def udp_frame(destination_mac, payload):
    """From the node to port 9000 on Linux, with no UDP checksum."""
    header = struct.pack("!BBHHHBB2x4s4s", 0x45, 0, 28 + len(payload), len(payload), 0, 64, 17,
                         socket.inet_aton("10.0.0.1"), socket.inet_aton("10.0.0.2"))
    checksum = 0xffff - sum(struct.unpack("!10H", header)) % 0xffff
    return (destination_mac + bytes.fromhex("020000000001 0800") + header[:10]
            + struct.pack("!H", checksum) + header[12:]
            + struct.pack("!HHHH", 9001, 9000, 8 + len(payload), 0) + payload)


@SERVICE
def test_the_default_face_fragments_and_reassembles(lab, service):
    host, linux = lab.host(), lab.host()
    host.connect(linux)
    linux.ip("addr add 10.0.0.2/24 dev eth0")
    linux.ip("link set eth0 address 02:00:00:00:00:02")
    kernel = linux.socket(socket.SOCK_DGRAM)
    kernel.setsockopt(socket.SOL_SOCKET, 33, 1 << 22)  # SO_RCVBUFFORCE
    kernel.bind(("10.0.0.2", 9000))
    payloads = [random.Random(size).randbytes(size) for size in (18, 1472, 1473, 9000, 65493)]
    frames = [udp_frame(bytes.fromhex("020000000002"), payload) for payload in payloads]
    pmd = Pmd(lab, "a", "dev=eth0,ip=10.0.0.1/24", frames, service, host=host)
    assert "MTU: 65535" in pmd.do("show port info 0", "start")
    assert [kernel.recv(65536) for _ in payloads] == payloads

    with Endpoint("a", "udp://:7000") as claimed:
        # Linux lets later datagrams overtake those that it has queued for ARP.
        kernel.sendto(b"once resolved", ("10.0.0.1", 7000))
        assert claimed.recv().data == b"once resolved"
        kernel.sendto(b"for the endpoint", ("10.0.0.1", 7000))
        for payload in payloads:
            kernel.sendto(payload, ("10.0.0.1", 9001))
        assert claimed.recv().data == b"for the endpoint"
    assert [frame[42:] for frame in pmd.wait_for_output(len(payloads))] == [
        payload[:PCAP_LONGEST - 42] for payload in payloads]
    assert pmd.count("rx_good_bytes") == sum(map(len, frames))
    linux.run("ping", "-c1", "-s65000", "10.0.0.1")

    pmd.do("stop", "port stop 0", "port config mtu 0 1500", "port start 0", "start")
    kernel.sendto(bytes(1477), ("10.0.0.1", 9001))
    wait_until(lambda: pmd.count("rx_errors") == 1, "the packet over the MTU")
    pmd.quit()


@SERVICE
def test_the_port_is_managed_like_any_other(lab, service):
    wire = lab.memif()
    stranger = bytes.fromhex("020000000099 020000000001 88b5") + bytes(46)
    broadcast = b"\xff" * 6 + stranger[6:]
    pmd = Pmd(lab, "a", f"dev={wire},ip=10.0.0.1/24", service=service)
    assert "Number of available ports: 2" in pmd.do("show port summary all")
    assert "Link status: down" in pmd.do("show port info 0")

    def offer_frames():
        def arrived():
            return [frame for frame in read_pcap(pmd.output) if frame in (stranger, broadcast)]

        before = len(arrived())
        other = Pmd(lab, "b", f"dev={wire},ip=10.0.0.2/24", [stranger, broadcast])
        other.do("start")
        wait_until(lambda: broadcast in arrived()[before:], "the broadcast")
        assert "Link status: up" in pmd.do("show port info 0")
        other.quit()
        return arrived()[before:]

    pmd.do("start")
    assert offer_frames() == [stranger, broadcast]
    assert pmd.count("rx_good_bytes") == sum(map(len, read_pcap(pmd.output)))
    pmd.do("stop", "clear port xstats 0")
    assert pmd.count("rx_good_bytes") == 0
    pmd.do("port stop 0", "port config 0 rx_offload scatter on",
           "port start 0", "set promisc 0 off", "mac_addr set 0 02:00:00:00:00:77", "start")
    assert pmd.stat()["mac"] == "02:00:00:00:00:77"
    assert offer_frames() == [broadcast]

    for _ in range(2):
        pmd.do("stop", "port stop 0", "port close 0", "device detach net_umsg0")
        assert not list(lab.runtime.iterdir())
        pmd.do(f"port attach net_umsg0,name=a,dev={wire},ip=10.0.0.1/24", "port start 0")
        with Endpoint("a") as alone:
            alone.send(alone.address, b"again")
            assert alone.recv().data == b"again"
    pmd.quit()


def test_an_interface_is_promiscuous_only_while_the_application_wants_it(lab):
    def promiscuous():
        return "promiscuity 0" not in host.run("ip", "-details", "link", "show", "eth0").stdout

    host = lab.host()
    host.connect(lab.host())
    pmd = Pmd(lab, "a", "dev=eth0,ip=10.0.0.1/24", host=host)
    for state in "off", "on":
        pmd.do(f"set promisc 0 {state}")
        assert promiscuous() == (state == "on")
    pmd.quit()
    assert not promiscuous()


def test_a_probed_port_is_adopted_and_hidden(lab):
    process = lab.testpmd(f"--lcores=(0-1)@({ANY_CPU})", "--vdev", "net_null0,no-rx=1", "--vdev",
                          "net_umsg0,dev=net_null0,ip=10.0.0.1/24", "--", "-i",
                          "--total-num-mbufs=4096", "--no-mlockall")
    process.tell("show port summary all")
    process.expect("Number of available ports: 1")
    process.expect(r"^1 .*net_umsg0")
    process.tell("quit")
    process.wait()


@pytest.mark.parametrize("devargs, words", [
    ("dev=x,ip=10.0.0.1/24,mtu", "mtu needs a value"),
    ("dev=net_pcap0,rx_pcap=x,ip=10.0.0.1/24", "write dev=[NAME,ARGS]"),
])
def test_wrong_devargs_name_the_cause(lab, devargs, words):
    assert words in lab.testpmd("--vdev", f"net_umsg0,{devargs}").expect(
        "net_umsg: .*", "stderr")[0]
