# SPDX-License-Identifier: BSD-3-Clause
"""The TCP streams that umsg-replay finds in captures with gaps, repeats and strays."""

import itertools
import random
import re
import socket
import struct
import zlib

import pytest

from packets import ACK, FIN, MACS, PSH, RST, SYN, ip_of, tcp, unsized, write_pcap
from replays import (DATA, HERE, HOST, THERE, capture, connection, delivery, inward, lines, outward,
                     play, replay, skips, streams)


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
