# SPDX-License-Identifier: BSD-3-Clause
"""umsg-replay, on captures that are generated, recorded from live nodes, or public."""

import gzip
import itertools
import json
import os
import random
import re
import socket
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import LIMIT, SOURCE, Link, program
from packets import (ACK, FIN, MACS, NATIVE_PORT, PSH, RST, SYN, checksum, ethernet, fragments,
                     frame_2, ip_of, ipv4, native, native_data, nflog, pppoe, record, tcp, tshark,
                     udp, unsized, write_pcap)
from replays import HERE, HOST, THERE, capture, delivery, lines, play, replay

PUBLIC = Path(os.environ.get("UMSG_CAPTURES", SOURCE / "../shared/captures"))
DATA = random.Random(1).randbytes(65507)


LINKS = {
    "ethernet": (1, MACS + b"\x08\x00"),
    "two tags": (1, MACS + bytes.fromhex("88a80005 81000006 0800")),
    "cooked": (113, struct.pack("!HHH8sH", 0, 1, 6, MACS[6:], 0x800)),
    "cooked and tagged": (113, struct.pack("!HHH8sHHH", 0, 1, 6, MACS[6:], 0x8100, 5, 0x800)),
    "cooked v2": (276, struct.pack("!HHIHBB8s", 0x800, 0, 1, 1, 0, 6, MACS[6:])),
    "raw": (101, b""),
    "ipv4": (228, b""),
    "bsd loopback": (0, struct.pack("<I", 2)),
    "mpls": (1, MACS + bytes.fromhex("8847 00010040 00020140")),
    "snap": (1, MACS + bytes.fromhex("05dc aaaa03 000000 0800")),
    "ppp": (9, bytes.fromhex("ff03 0021")),
    "ppp, compressed": (9, b"\x21"),
    "ppp, serial": (50, bytes.fromhex("ff03 0021")),
    "cisco hdlc": (104, bytes.fromhex("0f00 0800")),
}


@pytest.mark.parametrize("name", LINKS)
def test_every_link_type_gives_the_same_datagrams(lab, name):
    link, header = LINKS[name]
    pieces = fragments(udp(THERE, HERE, DATA), 1480)
    random.Random(1).shuffle(pieces)
    packets = [udp(THERE, HERE, b""), udp(HERE, THERE, b"sent"), udp(THERE, "10.0.0.3:1", b"other"),
               pieces[0], *pieces, udp(THERE, HERE, DATA[::-1])]
    path = write_pcap(lab.folder / "in.pcap", [header + packet for packet in packets], link)
    assert play(lab, path) == ([delivery("udp", data) for data in (b"", DATA, DATA[::-1])], "")


def test_file_flavours_and_stdin(lab):
    expected = [delivery("udp", b"hello")], ""
    path = capture(lab, [udp(THERE, HERE, b"hello")], order=">")
    for flavour in ("pcapng", "nsecpcap", "modpcap"):
        lab.run("editcap", "-F", flavour, path, lab.folder / flavour)
        assert play(lab, lab.folder / flavour) == expected
    piped = lab.run("sh", "-c", f'cat "$1" | "$0" - --ip {HOST} --json',
                    program("umsg-replay"), path)
    assert (lines(piped), piped.stderr) == expected


def test_hosts_are_listed(lab):
    path = capture(lab, [udp("10.0.0.10:1", HERE, b""), udp(THERE, HERE, b"")])
    assert [line.split() for line in replay(lab, path).stdout.splitlines()] == [
        ["host", "sent", "received"], ["10.0.0.1", "1", "0"], [HOST, "0", "2"],
        ["10.0.0.10", "1", "0"]]
    assert lines(replay(lab, path, "--json"))[1] == dict(host=HOST, sent=0, received=2)
    records, said = play(lab, path, ip="10.9.9.9")
    assert records == [] and "10.9.9.9 is not in the capture" in said


def test_the_account_tells_of_repairs_and_drops(lab):
    first, second, third = (record(word) for word in (b"one", b"two", b"three"))
    damaged = udp(THERE, HERE, b"data")[:-1] + b"!"
    path = capture(lab, [native_data(THERE, HERE, 0, first), native_data(THERE, HERE, 14, third),
                         native_data(THERE, HERE, 7, second), native_data(THERE, HERE, 7, second),
                         damaged, fragments(udp(THERE, HERE, DATA), 800)[3]])
    process = replay(lab, path, "--ip", HOST)
    account = [" ".join(line.split()) for line in process.stdout.splitlines()]
    for line in ("0.001000 frame 2 held data that came after a gap",
                 f"0.002000 frame 3 delivered umsg {THERE} > {HERE}, 5 B, crc32 46c5d8f5",
                 "0.002000 frame 3 repaired a gap",
                 "0.003000 frame 4 dropped 1: native.duplicate",
                 "0.004000 frame 5 dropped 1: udp.checksum",
                 "5.005000 dropped 1: inet.fragment_expired",
                 "3 native messages, 11 B"):
        assert line in account
    assert "--no-checksum" in process.stderr
    assert play(lab, path, "--no-checksum")[0][-1] == delivery("udp", b"dat!")


def test_what_a_capture_lacks_is_said(lab):
    opening = native_data(THERE, HERE, 0, record(b"one"))
    refusal = native(HERE, THERE, 0x08, bytes(36) + b"\3\0")
    coalesced = udp(f"{HOST}:{NATIVE_PORT}", "10.0.0.1:61440",
                    frame_2(7000, 5000, 0x01, bytes(26)) + frame_2(7000, 5000, 0x08, refusal[-38:]))
    for packet, cause in ((native_data(THERE, HERE, 7, record(DATA)[:100]), "lacks part of it"),
                          (native_data(THERE, HERE, 14, record(b"three")), "behind a gap"),
                          (refusal, "refused or reset"), (coalesced, "refused or reset"),
                          (udp(THERE, HERE, DATA), "1 of 2 frames are cut short")):
        records, said = play(lab, capture(lab, [opening, packet], snap=200), "--no-checksum")
        assert records == [delivery("umsg", b"one")] and cause in said


def connection(data, first=2**32 - 5000, size=1000, peer=THERE):
    """The packets of a handshake, and the segments that bring `data` to the host."""
    handshake = [tcp(peer, HERE, first - 1, 0, SYN), tcp(HERE, peer, 99, first, SYN | ACK),
                 tcp(peer, HERE, first, 100, ACK)]
    return handshake, [tcp(peer, HERE, first + at, 100, ACK | (FIN * (at + size >= len(data))),
                           data[at:at + size]) for at in range(0, len(data), size)]


@pytest.mark.parametrize("length", [1000, 65495])
def test_tcp_streams_are_put_in_order(lab, seed, length):
    data = DATA * 30
    handshake, segments = connection(data, size=length)
    segments += segments[::5]
    random.Random(seed).shuffle(segments)
    assert play(lab, capture(lab, handshake + segments)) == ([delivery("tcp", data)], "")


def test_tcp_streams_that_start_late_end_early_or_share_ports(lab):
    late = connection(DATA[:5000])[1][2:]
    again = sum(connection(DATA[:3000], first=77), [])[:-1] + [tcp(THERE, HERE, 2077, 0, RST)]
    handshake, holed = connection(DATA[:4000], first=10**6)
    packets = [*late, tcp(HERE, THERE, 100, 1, FIN | ACK), tcp(THERE, HERE, 1, 101, ACK), *again,
               *handshake, holed[0], *holed[2:]]
    records, said = play(lab, capture(lab, packets))
    assert records == [delivery("tcp", DATA[2000:5000]), delivery("tcp", DATA[:2000]),
                       dict(delivery("tcp", DATA[:1000]), missing=3000)]
    assert said.count("missing") == 1 and "1000 B: the stream goes on" in said


def test_tcp_data_overtaken_by_a_later_timestamp_is_kept(lab):
    """Linux bears one tick of that, so no retransmission follows."""
    packets = [tcp(THERE, HERE, 0, 0, SYN, stamp=10), tcp(HERE, THERE, 99, 1, SYN | ACK, stamp=1),
               tcp(THERE, HERE, 1, 100, ACK, b"one", 12), tcp(THERE, HERE, 4, 100, ACK, b"two", 11)]
    assert play(lab, capture(lab, packets)) == ([delivery("tcp", b"onetwo")], "")


def streams(*contents):
    return [delivery("tcp", data) for data in contents]


def inward(seq, ack, flags=ACK | PSH, data=b""):
    return tcp(THERE, HERE, seq, ack, flags, data)


def outward(seq, ack, flags=ACK, data=b""):
    return tcp(HERE, THERE, seq, ack, flags, data)


def skips(lab, path):
    """The deliveries, and the count for each reason for skipping."""
    records, _ = play(lab, path, "--skipped")
    return ([each for each in records if "skipped" not in each],
            {each["skipped"]: each["count"] for each in records if "skipped" in each})


def check_cases(lab, cases):
    """Each is the packets, the streams that the host received, and what is skipped of them."""
    for name, (packets, contents, skipped) in cases.items():
        records, said = play(lab, capture(lab, packets))
        assert records == streams(*contents), name
        warnings = re.findall(r"skipped: (\d+) \((\S+):", said)
        assert {reason: int(count) for count, reason in warnings} == skipped, name
        assert said.count("\n") == len(skipped), name


def test_data_on_a_syn_is_delivered_if_the_host_took_it(lab):
    syn, rest = inward(0, 0, SYN, b"early"), inward(6, 100, data=b" late")
    taken, declined = outward(99, 6, SYN | ACK), outward(99, 1, SYN | ACK)
    check_cases(lab, {
        "taken": ([syn, taken, inward(6, 100), rest], [b"early late"], {}),
        "the capture ends": ([syn, taken], [b"early"], {}),
        "one direction": ([syn, rest], [b"early late"], {}),
        "repeated": ([syn, inward(0, 0, SYN), taken, syn, taken, rest, syn], [b"early late"], {}),
        "sent again": ([syn, declined, inward(1, 100, data=b"other"), rest], [b"other late"], {}),
        "refused": ([syn, outward(0, 6, RST | ACK)], [], {"tcp_syn_data": 5}),
        "the host's own": ([outward(99, 0, SYN, b"ask"), inward(5, 103, SYN | ACK),
                            inward(6, 103, data=b"reply")], [b"reply"], {}),
        "on the answer": ([outward(99, 0, SYN), inward(0, 100, SYN | ACK, b"early"), rest],
                          [b"early late"], {}),
    })


@pytest.mark.parametrize("role", ["client", "server"])
def test_a_handshake_may_be_reordered_repeated_or_incomplete(lab, role):
    """Each way to capture up to three of its packets and the host's data, on ports of its own."""
    packets, expected = [], []
    orders = (order for size in range(4) for order in itertools.product(range(5), repeat=size))
    for port, order in enumerate(orders, 1):
        peer, client = f"10.0.0.1:{port}", role == "client"
        parts = [tcp(HERE, peer, 99, 1000 * (not client), SYN | ACK * (not client)),
                 tcp(peer, HERE, 999, 100 * client, SYN | ACK * client),
                 tcp(HERE, peer, 100, 1000, ACK, b"ask"), tcp(peer, HERE, 1000, 100, ACK),
                 tcp(peer, HERE, 1000, 103, ACK, b"one")]
        packets += [*(parts[index] for index in order), parts[4],
                    tcp(peer, HERE, 1003, 103, ACK | FIN, b"two")]
        expected.append(delivery("tcp", b"onetwo", peer))
    assert play(lab, capture(lab, packets)) == (expected, "")


@pytest.mark.parametrize("length", [3000, 65495, 65496, 80000, 200000])
def test_a_segment_with_no_ip_length_is_delivered_whole(lab, length):
    data = (DATA * 4)[:length]
    packets = [unsized(inward(2**32 - 70000, 100, ACK), data),
               unsized(inward(length - 70000, 100, ACK | FIN), data[::-1])]
    path = capture(lab, packets)
    assert play(lab, path) == (streams(data + data[::-1]), "")
    assert lines(replay(lab, path, "--json"))[1] == dict(host=HOST, sent=0, received=2)
    assert skips(lab, capture(lab, packets, snap=2000)) == ([], {"cut_short": 2})


@pytest.mark.parametrize("length, jumbo", [(65476, False), (80000, False), (80000, True)])
def test_an_ipv6_segment_with_no_length_is_delivered_unless_it_is_cut(lab, length, jumbo):
    data = (DATA * 4)[:length]
    protocol = socket.IPPROTO_HOPOPTS if jumbo else socket.IPPROTO_TCP
    header = struct.pack("!IHBB", 6 << 28, 0, protocol, 64) + b"".join(
        socket.inet_pton(socket.AF_INET6, ip) for ip in ("fd00::2", "fd00::1"))
    if jumbo:
        header += struct.pack("!4BI", socket.IPPROTO_TCP, 0, 0xc2, 4, 8 + 20 + length)
    frame = MACS + b"\x86\xdd" + header + inward(1, 100, ACK | FIN)[20:] + data
    path = write_pcap(lab.folder / "in.pcap", [frame])
    [record], _ = play(lab, path, ip="fd00::1")
    assert (record["len"], record["crc32"]) == (length, f"{zlib.crc32(data):08x}")
    write_pcap(path, [frame], snap=len(frame) - 1)
    [record], _ = play(lab, path, "--skipped", ip="fd00::1")
    assert (record["skipped"], record["count"]) == ("cut_short", 1)


def test_a_damaged_ip_length_is_not_taken_for_offload(lab):
    packet = inward(1, 100, data=b"data")
    path = capture(lab, [packet[:2] + bytes(2) + packet[4:-1]])
    assert skips(lab, path) == ([], {"inet.ip_checksum": 1})


WRAPPINGS = {
    "pppoe": (1, "<", lambda packet: MACS + bytes.fromhex("81000005 8864") + pppoe(packet)),
    "pppoe alone": (51, "<", pppoe),
    "nflog": (239, "<", nflog),
    "nflog, big-endian": (239, ">", lambda packet: nflog(packet, ">")),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_pppoe_and_nflog_are_read(lab, name):
    link, order, wrap = WRAPPINGS[name]
    frames = [*map(wrap, sum(connection(DATA[:2501]), []))]
    path = write_pcap(lab.folder / "in.pcap", frames, link, order)
    assert play(lab, path) == (streams(DATA[:2501]), "")
    stumps = [frames[3][:size] for size in range(100)]
    records, counts = skips(lab, write_pcap(path, stumps, link, order))
    assert records == [] and sum(counts.values()) == len(stumps)


def opening(first, own, client=False):
    """A handshake after which the peer's data starts at `first`, and the host's at `own`."""
    if client:
        return [outward(own - 1, 0, SYN), inward(first - 1, own, SYN | ACK), outward(own, first)]
    return [inward(first - 1, 0, SYN), outward(own - 1, first, SYN | ACK), inward(first, own, ACK)]


@pytest.mark.parametrize("client", [False, True])
def test_ports_used_again_with_no_close_give_two_streams(lab, client):
    packets, expected = [], []
    ends = ([], [outward(5000, 1003, ACK | FIN)], [inward(1003, 5000, ACK | FIN)],
            [outward(5000, 1003, ACK | FIN), inward(1003, 5001, ACK | FIN)])
    cases = itertools.product(ends, (500, 1000, 1003, 9000, 2**31), ((0, 1, 2), (1, 0), (0,), (1,)))
    for port, (end, first, captured) in enumerate(cases, 1):
        handshake = opening(first, 10**8, client)
        flow = [*opening(1000, 5000, client), inward(1000, 5000, data=b"old"), *end,
                *(handshake[index] for index in captured), inward(first, 10**8, data=b"new"),
                inward(1000, 5000, data=b"old"), inward(first + 3, 10**8, ACK | FIN, b"er")]
        # Each case gets a port of its own, which leaves its checksums wrong.
        number = struct.pack("!H", port)
        packets += [packet[:at] + number + packet[at + 2:] for packet in flow
                    for at in [20 if packet[12:16] == ip_of(THERE) else 22]]
        expected += [delivery("tcp", data, f"10.0.0.1:{port}") for data in (b"old", b"newer")]
    assert play(lab, capture(lab, packets), "--no-checksum") == (expected, "")


def test_a_syn_that_the_host_refuses_ends_no_stream(lab):
    packets = [*opening(1000, 5000), inward(1000, 5000, data=b"one"), inward(1005, 0, SYN),
               outward(5000, 1003), inward(1003, 5000, data=b"two"), inward(1006, 5000, data=b"3!")]
    assert play(lab, capture(lab, packets)) == (streams(b"onetwo3!"), "")


def test_stray_segments_end_no_stream(lab):
    one, two = inward(1000, 5000, data=b"one"), inward(1003, 5000, data=b"two")
    kinds = itertools.product((inward, outward), (SYN | ACK, RST | ACK, ACK, ACK | FIN))
    strays = [make(n * 10**8, n * 10**8, flags) for n, (make, flags) in enumerate(kinds, 1)]
    check_cases(lab, {"each": ([*opening(1000, 5000), one, *strays, two], [b"onetwo"], {})})


def test_a_keepalives_garbage_byte_is_not_data(lab):
    probe, answer = inward(999, 100, ACK, b"\0"), outward(100, 1000)
    pushed, data = inward(999, 100, data=b"?"), inward(1000, 100, data=b"data")
    once = {"tcp_keepalive": 1}
    check_cases(lab, {
        "first": ([probe, answer, data], [b"data"], once),
        "alone": ([probe, answer, probe, answer], [], {"tcp_keepalive": 2}),
        "pushed, but acknowledged before": ([answer, pushed, data], [b"data"], once),
        "after a handshake": ([*opening(1000, 100), probe, data], [b"data"], {}),
        "after data": ([data, inward(1003, 100, ACK, b"\0")], [b"data"], {}),
        "a keystroke": ([pushed, answer, data], [b"?data"], {}),
        "a byte that was awaited": ([outward(100, 999), probe, data], [b"\0data"], {}),
        "a window probe": ([probe, outward(100, 999), inward(999, 100, data=b"\0more")],
                           [b"\0more"], once),
    })


def test_the_bytes_that_a_stream_lacks_are_counted(lab):
    start, one = opening(1000, 100), inward(1000, 100, data=b"one")
    for rest, contents, missing in (
            ([one, inward(1010, 100, ACK | FIN)], [b"one"], 7),
            ([one, outward(100, 1011)], [b"one"], 7),
            ([inward(1003, 100, data=b"two"), outward(100, 0, RST)], [], 6)):
        path = capture(lab, start + rest)
        assert skips(lab, path) == ([dict(each, missing=missing) for each in streams(*contents)],
                                    {"tcp_gap": missing})
        assert "the stream goes on" in play(lab, path)[1]
    two = inward(1003, 100, data=b"two")
    check_cases(lab, {
        "before the start": ([two, one, one], [b"two"], {"tcp_before_start": 3}),
        "overtaken, with no SYN": ([start[1], two, one], [b"onetwo"], {}),
        "overtaken, with no answer": ([*opening(1000, 100, True)[::2], two, one], [b"onetwo"], {}),
        "stray": ([one, inward(2**31, 100, data=b"lost")], [b"one"], {"tcp_stray": 4}),
        "only a FIN is missed": ([*start, one, outward(100, 1004)], [b"one"], {}),
    })


def test_whatever_is_skipped_is_counted_and_named(lab):
    packets = [udp(THERE, HERE, b"kept"), udp(THERE, "10.0.0.3:1", b""),
               ipv4(THERE, HERE, 47, b"gre"), udp(THERE, HERE, DATA[:300]),
               udp(THERE, HERE, b"data")[:-1] + b"!", fragments(udp(THERE, HERE, DATA), 80)[3]]
    frames = [*map(ethernet, packets), *[MACS + b"\x86\xdd\x60" + bytes(39)] * 2, MACS,
              MACS + b"\x88\xb5data", MACS + b"\x88\x64" + pppoe(b"echo", b"\xc0\x21")]
    path = write_pcap(lab.folder / "in.pcap", frames, snap=200)
    warned = {"ipv6": 2, "ethertype_0x88b5": 1, "ppp": 1, "short_header": 1, "ip_protocol_47": 1,
              "inet.fragment_expired": 1}
    records, said = play(lab, path)
    assert records == [delivery("udp", b"kept")]
    assert all(f"frames skipped: {count} ({name}: " in said for name, count in warned.items())
    counts = {**warned, "other_hosts": 1, "cut_short": 1, "udp.checksum": 1}
    assert skips(lab, path) == (records, counts)
    totals = re.findall(r"(?m)^ +(\d+) (?:frames skipped|dropped): (\S+)$",
                        replay(lab, path, "--ip", HOST).stdout)
    assert sorted(totals) == sorted((str(count), name) for name, count in counts.items())


def test_the_clock_is_the_captures(lab):
    early, late = (fragments(udp(THERE, HERE, DATA[:size]), 8, size) for size in (1, 2))
    year = 365 * 86400 * 10**6
    times = [year, 0, year + 10**6, 60 * year]
    path = capture(lab, [early[0], late[0], early[1], late[1]], times=times)
    assert play(lab, path)[0] == [delivery("udp", DATA[:1])]


def test_answers_are_written_the_same_every_time(lab):
    tag = bytes.fromhex("81000005")
    echo = b"\0\1\0\2" + DATA[:3000]
    ping = ipv4(THERE, HERE, 1, b"\x08\0" + checksum(b"\x08\0" + echo) + echo)
    arp = bytes.fromhex("0806 0001 0800 0604 0001")
    arp += MACS[6:] + ip_of(THERE) + bytes(6) + ip_of(HOST)
    packets = [*fragments(ping, 1480), native_data(THERE, HERE, 0, record(b"one"))]
    path = write_pcap(lab.folder / "in.pcap",
                      [MACS + tag + arp, *(ethernet(packet, tag) for packet in packets)])
    outputs = [lab.folder / f"out{run}.pcap" for run in range(2)]
    accounts = [replay(lab, path, "--ip", HOST, "--write", output).stdout for output in outputs]
    assert accounts[0] == accounts[1] and outputs[0].read_bytes() == outputs[1].read_bytes()
    addressed = f"vlan.id == 5 && eth.src == {MACS[:6].hex(':')} && eth.dst == {MACS[6:].hex(':')}"
    assert tshark(lab, outputs[0], f"{addressed} && (arp || icmp || umsg)", "frame.time_epoch",
                  "arp.opcode", "icmp.checksum.status", "umsg.ack.delivered") == [
        ["1000000000.000000000", "2", "", ""], ["1000000000.003000000", "", "1", ""],
        ["1000000000.004000000", "", "", "7"]]


def test_bad_files_get_one_clear_line(lab):
    good = capture(lab, [udp(THERE, HERE, b"one"), udp(THERE, HERE, b"two")]).read_bytes()
    path = lab.folder / "bad"
    for content, cause, count in ((b"", "empty", 0), (b"some text\n" * 9, "not a readable", 0),
                                  (gzip.compress(good), "uncompressed", 0),
                                  (good[:10], "truncated", 0),
                                  (good[:20] + struct.pack("<I", 105), "802.11", 0),
                                  (good[:-1], "cannot read past frame 1: truncated", 1)):
        path.write_bytes(content)
        records, said = play(lab, path, status=1)
        assert len(records) == count and cause in said and said.count("\n") == 1
    assert "No such file" in play(lab, lab.folder / "absent", status=1)[1]
    assert "Is a directory" in play(lab, lab.folder, status=1)[1]
    path.write_bytes(good[:24])
    assert "no packets" in play(lab, path)[1]
    assert "No space" in play(lab, path, "--write", "/dev/full", status=1)[1]


def test_wrong_usage_changes_nothing(lab):
    path = capture(lab, [udp(THERE, HERE, b"one")])
    before = path.read_bytes()
    for args in ([], [path, path], [path, "--ip", "::"], [path, "--write", lab.folder / "out"],
                 [path, "--ip", HOST, "--write", path], [path, "--fast"]):
        process = replay(lab, *args, status=2)
        assert process.stdout == "" and process.stderr
    assert path.read_bytes() == before


def peak_memory(lab, path):
    process = lab.start(program("umsg-replay"), path, "--ip", HOST, "--json")
    _, status, usage = os.wait4(process.pid, 0)
    process.popen.returncode = status
    assert status == 0
    return usage.ru_maxrss * 1024, process.stdout.count("\n")


def test_memory_does_not_grow_with_the_file(lab):
    def packets(count):
        datagram, message = udp(THERE, HERE, DATA[:2000]), record(DATA[:2000])
        for index in range(count):
            yield from fragments(datagram, 1480, index)[:1 + index % 2]
            yield native_data(THERE, HERE, index * len(message), message[:1000])
            yield native_data(THERE, HERE, index * len(message) + 1000, message[1000:], False)

    small, _ = peak_memory(lab, capture(lab, packets(4000)))
    large, records = peak_memory(lab, capture(lab, packets(16000)))
    assert records == 16000 * 3 // 2 and large - small < 2 << 20


def test_mangled_captures_end_in_an_orderly_way(lab, seed):
    chance = random.Random(seed)
    sound = [*sum(connection(DATA[:90], size=30), []),
             *fragments(udp(THERE, HERE, DATA[:99]), 48), udp(HERE, THERE, b"out"),
             native_data(THERE, HERE, 0, record(b"one")), native_data(THERE, HERE, 7, DATA[:40])]
    frames = [bytearray(ethernet(chance.choice(sound))) for _ in range(20000)]
    for frame in frames:
        for _ in range(chance.randrange(4)):
            frame[chance.randrange(len(frame))] = chance.randrange(256)
        del frame[chance.randrange(8 * len(frame)):]
    assert play(lab, write_pcap(lab.folder / "in.pcap", frames), "--no-checksum")[0]


def test_tcp_segments_in_any_order_end_in_an_orderly_way(lab, seed):
    chance = random.Random(seed)

    def segment():
        ends = chance.sample([f"10.0.0.1:{chance.randrange(1, 9)}", HERE], 2)
        seq, ack = (chance.choice((0, 0, 0, 10**8)) + chance.randrange(5) for _ in range(2))
        flags = chance.choice((SYN, SYN | ACK, ACK, ACK, ACK | PSH, ACK | FIN, ACK | FIN, RST,
                               chance.randrange(32)))
        return tcp(*ends, seq, ack, flags, bytes(chance.choice((0, 0, 1, 2))))

    count = 30000
    times = [*itertools.accumulate(chance.choice((0, 10**3, 10**6)) for _ in range(count))]
    assert play(lab, capture(lab, [segment() for _ in range(count)], times=times))[0]


def test_a_lossy_native_run_replays_to_the_messages_delivered(lab, seed):
    path = lab.folder / "run.pcap"
    a, b, link = lab.faulty_nodes(pcap=path, seed=seed, loss=5, duplicate=2, reorder=3, corrupt=1)
    chance = random.Random(seed)
    ends = {a.ip: a.open("7000"), b.ip: b.open("7001")}
    delivered = {ip: [] for ip in ends}
    for _ in range(10):
        for source, sink in ((a.ip, b.ip), (b.ip, a.ip)):
            for _ in range(30):
                size = chance.randrange(chance.choice((2, 100, 3000, 100000)))
                ends[source].send(ends[sink].address, chance.randbytes(size))
        for ip, end in ends.items():
            for _ in range(30):
                message = end.recv()
                delivered[ip].append(delivery("umsg", message.data, message.sender, end.address))
    assert link.end_capture()["loss"] > 100 and a.counter("native.repairs") > 0
    for ip in ends:
        assert play(lab, path, ip=ip)[0] == delivered[ip]


def test_a_lossy_run_of_linux_tcp_replays_to_the_bytes_delivered(lab, seed):
    path, hosts = lab.folder / "run.pcap", (lab.host(), lab.host())
    link = Link(*hosts, pcap=path, seed=seed, loss=2, duplicate=2, reorder=3)
    for number, host in enumerate(hosts, 1):
        host.ip(f"addr add 10.0.0.{number}/24 dev eth0")
    client, listener = (host.socket() for host in hosts)
    listener.bind((HOST, 7000))
    listener.listen()
    client.bind(("", 5000))
    client.connect((HOST, 7000))
    with listener.accept()[0] as server, ThreadPoolExecutor() as threads:
        for source, sink in ((client, server), (server, client)):
            sink.settimeout(LIMIT)
            received = threads.submit(sink.makefile("rb").read)
            source.sendall(DATA * 8)
            source.shutdown(socket.SHUT_WR)
            assert received.result() == DATA * 8
    assert link.end_capture()["loss"] > 0
    assert play(lab, path) == ([delivery("tcp", DATA * 8)], "")
    assert play(lab, path, ip="10.0.0.1") == ([delivery("tcp", DATA * 8, HERE, THERE)], "")
    assert "repaired a gap" in replay(lab, path, "--ip", HOST).stdout


# The exit status for a public file, and what must be said about it.
PUBLIC_MESSAGES = {
    "pcpp-microsecs_big_endian.pcap": (1, "netlink"),
    "pcpp-many_interfaces-1.pcapng": (1, "different from the type of the first interface"),
    "tcpdump-empty.pcapng": (0, "no packets"),
    "tcpdump-print-flags.pcap": (0, "--no-checksum"),
    "zeek-retransmit-fast009.pcap": (0, "cut short by the snap length"),
}


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="no public captures: set UMSG_CAPTURES")
@pytest.mark.parametrize("folder", [".", "harder"])
def test_public_captures_agree_with_tshark(lab, folder):
    expected = json.loads((PUBLIC / folder / "expected.json").read_text())
    paths = sorted((PUBLIC / folder).glob("*.pcap*"))
    assert set(expected) <= {path.name for path in paths}
    assert all((PUBLIC / name).is_file() for name in PUBLIC_MESSAGES)
    for path in paths:
        status, message = PUBLIC_MESSAGES.get(path.name, (0, None))
        hosts = [host["host"] for host in lines(replay(lab, path, "--json", status=status))]
        if message:
            assert message in play(lab, path, ip=(hosts + [HOST])[0], status=status)[1]
        if status == 0:
            found = {ip: play(lab, path, "--no-checksum", ip=ip)[0] for ip in hosts}
            assert {ip: found[ip] for ip in hosts if found[ip]} == expected[path.name], path.name
