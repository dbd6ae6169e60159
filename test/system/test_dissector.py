# SPDX-License-Identifier: BSD-3-Clause
"""The Wireshark dissector, through tshark."""

import random
import struct

import pytest

import compat
from harness.build import program
from packets import (NATIVE_PORT, ethernet, frame_2, ipv4, native, native_data, record, tshark,
                     udp, write_pcap)

# Wireshark knows UDP port 4000 as another protocol's.
HERE, THERE = "10.0.0.2:7000", "10.0.0.1:4000"


def dissect(lab, packets, *fields, options=()):
    path = write_pcap(lab.folder / "in.pcap", map(ethernet, packets))
    return tshark(lab, path, "frame", *fields, options=options)


def test_every_field_is_decoded(lab):
    ack = {"ack.stream": "0x0000000000000001", "ack.delivered": str(2**63), "ack.echo": "3",
           "ack.delay": "4", "ack.grant": "5", "ack.marks": "6", "ack.ranges": "2",
           "range.start": "7,9", "range.end": "8,10", "data.stream": "0x000000000000000b",
           "data.seq": "12", "data.stamp": "13", "open.cookie": "0x000000000000000e",
           "open.age": "15", "record.len": "0,2", "record.placed": "1",
           "record.token": "0x0000000000000010", "record.bytes": "616263", "len": "23",
           "srcport": "4000", "dstport": "7000", "flags": "0x57"}
    notice = {"notice.stream": "0x0000000000000001", "notice.delivered": "2",
              "notice.cookie": "0x0000000000000003", "notice.echo": "4", "notice.memory": "5",
              "notice.endpoint_age": "6", "notice.reason": "3"}
    parts = struct.pack("!QQIHHBB IIII QQI QI", 1, 2**63, 3, 4, 5, 6, 2, *range(7, 16))
    records = record(b"") + struct.pack("!IIQ", 2**31 + 2, 1, 16) + b"abc"
    packets = [native(THERE, HERE, 0x57, parts + records),
               native(THERE, HERE, 0x08, struct.pack("!QQQIIIBB", *range(1, 7), 3, 0))]
    names = [f"umsg.{name}" for name in ack | notice]
    first, second = dissect(lab, packets, *names, "_ws.col.Info")
    assert dict(zip(ack, first)) == ack
    assert dict(zip(notice, second[len(ack):])) == notice
    assert second[-1] == "4000 > 7000 [NOTICE] REFUSED"


def test_the_records_of_calls_are_decoded(lab):
    stream = b"".join(struct.pack("!IIQ", 0x7fff0000 + part, len(data), 10 + part) + data
                      for part, data in ((1, b"ask"), (3, b""), (2, b"tell")))
    row, = dissect(lab, [native_data(THERE, HERE, 0, stream, True)],
                   *(f"umsg.record.{name}" for name in ("part", "len", "call", "bytes")))
    assert row == ["1,3,2", "3,0,4", ",".join(f"{call:#018x}" for call in (11, 13, 12)),
                   "61736b,74656c6c"]


def test_version_2_is_decoded_both_ways_and_coalesced(lab):
    frames = [frame_2(4000, 7000, 0x12, struct.pack("!QQI", 7, seq, 0) + record(b"hello"))
              for seq in (0, 9)]
    ack = frame_2(7000, 4000, 0x81, struct.pack("!QQIHHBB", 7, 18, 0, 0, 1, 0, 0))
    client, server = "10.0.0.1:4000", f"10.0.0.2:{NATIVE_PORT}"
    packets = [udp(client, server, b"".join(frames)), udp(server, client, ack),
               udp(client, server, frames[0][:-1])]
    rows = dissect(lab, packets, "umsg.version", "umsg.length", "umsg.origin", "umsg.short",
                   "_ws.col.Info")
    assert rows[:2] == [
        ["2,2", "41,41", "0x01020304,0x01020304", "", "4000 > 7000 [DATA, BOUNDARY] Seq=0 Len=9 | "
                                                      "4000 > 7000 [DATA, BOUNDARY] Seq=9 Len=9"],
        ["2", "38", "0x01020304", "", "7000 > 4000 [ACK, ASTRAY] Delivered=18 Grant=256"]]
    assert rows[2][3] == "1"


def test_a_coalesced_frame_that_is_cut_keeps_its_own_length(lab):
    frames = [frame_2(4000, 7000, 0x12, struct.pack("!QQI", 7, seq, 0) + record(bytes(96)))
              for seq in (0, 100, 200)]
    packets = [ethernet(udp(THERE, f"10.0.0.2:{NATIVE_PORT}", payload))
               for payload in (frames[0] + frames[1], frames[2])]
    path = write_pcap(lab.folder / "in.pcap", packets, snap=96)
    assert tshark(lab, path, "umsg", "umsg.len", "umsg.repair", "umsg.short") == [
        ["100", "", ""], ["100", "", ""]]


def test_a_brief_frame_shows_both_its_parts(lab):
    fields = {"kind": "1", "version": "2", "ack.stream": "0x0000000000000001",
              "data.stream": "0x0000000000000002", "ack.echo": "3", "ack.delay": "4",
              "ack.grant": "5", "data.stamp": "6", "ack.delivered": str(7 * 2**32 + 8),
              "data.seq": str(9 * 2**32 + 10), "record.len": "5", "short": ""}
    body = struct.pack("!QQIHHIBIBI", *range(1, 11)) + record(b"hello")
    packet = udp(THERE, f"10.0.0.2:{NATIVE_PORT}", frame_2(4000, 7000, 0x13, body, kind=1))
    row, = dissect(lab, [packet], *(f"umsg.{name}" for name in fields))
    assert dict(zip(fields, row)) == fields


def test_sealed_frames_and_each_greeting_are_decoded(lab):
    def hex64(number):
        return f"0x{number:016x}"

    key, party, tag, gate = bytes(range(32)), b"p" * 14, b"t" * 16, b"g" * 8
    ticket = struct.pack("!II", 1, 2)
    named, echo = "Ticket=0000000100000002", hex64(2**32 + 2)
    cases = [
        (2, 0x12, ticket + b"abc" + tag, "[DATA, BOUNDARY] Sealed Session=00000001 Number=2",
         {"seal.session": "0x00000001", "seal.number": "2", "encrypted": "616263",
          "tag": tag.hex()}),
        (3, 0x03, ticket + tag, "[ACK, DATA] Sealed Session=00000001 Number=2",
         {"seal.session": "0x00000001", "seal.number": "2", "tag": tag.hex()}),
        (4, 1, ticket + struct.pack("!QBBQ", 3, 4, 5, 6) + key + tag + gate, f"HELLO {named}",
         {"ticket": echo, "hello.random": "0x00000001", "hello.session": "0x00000002",
          "hello.instance": hex64(3), "hello.engines": "4", "hello.engine": "5",
          "hello.cookie": hex64(6), "hello.ephemeral": key.hex(), "hello.tag": tag.hex(),
          "gate": gate.hex()}),
        (4, 2, ticket + struct.pack("!Q", 3) + gate, f"COOKIE {named}",
         {"ticket": echo, "cookie.ticket": echo, "cookie.cookie": hex64(3), "gate": gate.hex()}),
        (4, 3, ticket + key + party + tag + gate, f"WELCOME {named}",
         {"ticket": echo, "welcome.ticket": echo, "welcome.ephemeral": key.hex(),
          "welcome.party": party.hex(), "welcome.tag": tag.hex(), "gate": gate.hex()}),
        (4, 4, ticket, f"WRONG_KEY {named}", {"ticket": echo, "wrong_key.ticket": echo}),
        (4, 5, ticket, f"NO_KEY {named}", {"ticket": echo, "no_key.ticket": echo}),
        (4, 6, ticket, "NEEDS_KEY", {"needs_key.stream": echo}),
        (4, 7, ticket, "NO_SESSION",
         {"no_session.session": "0x00000001", "no_session.number": "2"}),
        (4, 0, ticket, "unknown greeting", {}),
        (2, 0, ticket + tag[1:], "[] Sealed Session=00000001 Number=2",
         {"seal.session": "0x00000001", "seal.number": "2", "short": "1"}),
        (4, 2, ticket + gate, f"COOKIE {named}",
         {"ticket": echo, "cookie.ticket": echo, "cookie.cookie": f"0x{gate.hex()}", "short": "1"}),
    ]
    names = sorted({"kind", "greeting"}.union(*(case[-1] for case in cases)))
    frames = [frame_2(4000, 7000, flags, body, kind) for kind, flags, body, *_ in cases]
    packets = [udp(THERE, f"10.0.0.2:{NATIVE_PORT}", payload)
               for payload in (*frames, b"".join(frames[:3]))]
    *rows, joined = dissect(lab, packets, *(f"umsg.{name}" for name in names), "_ws.col.Info")
    for (kind, flags, _, info, fields), row in zip(cases, rows, strict=True):
        head = {"kind": str(kind)} | ({"greeting": str(flags)} if kind == 4 else {})
        assert {name: value for name, value in zip(names, row) if value} == head | fields
        assert row[-1] == f"4000 > 7000 {info}"
    assert joined[-1] == " | ".join(row[-1] for row in rows[:3])


def test_the_recorded_sessions_are_those_of_their_key_log(lab):
    path = compat.SEALED_CAPTURES[0]
    greetings, sessions, faults, errors = map(set, zip(*tshark(
        lab, path, "umsg", "umsg.greeting", "umsg.seal.session", "umsg.short", "_ws.lua.error")))
    logged = {f"0x{line.split()[1]}" for line in path.with_suffix(".keylog").open()}
    assert greetings >= {"1", "2", "3"} and faults == errors == {""}
    assert len(sessions - {""}) >= 4 and sessions - {""} <= logged


@pytest.mark.parametrize("options", [(), ("-2",)], ids=["one pass", "two passes"])
def test_records_are_followed_across_frames(lab, options):
    stream = record(bytes(150)) + record(b"next")
    packets = [native_data(THERE, HERE, start, stream[start:end], start == 0)
               for start, end in ((0, 50), (100, None), (50, 100))]
    assert dissect(lab, packets, "umsg.record.len", "_ws.col.Info", options=options) == [
        ["150", "4000 > 7000 [DATA, OPEN, BOUNDARY] Seq=0 Len=50"],
        ["4", "4000 > 7000 [DATA] Seq=100 Len=62"],
        ["", "4000 > 7000 [DATA] Seq=50 Len=50 [repair]"]]


def test_bad_frames_are_marked_and_raise_no_error(lab, seed):
    chance = random.Random(seed)
    good = native_data(THERE, HERE, 0, record(b"hello"))
    packets = [native(THERE, HERE, 0x02, bytes(19)), native(THERE, HERE, 0, b"", version=3),
               ipv4(HERE, THERE, 1, b"\3\3" + bytes(6) + good[:40]), good,
               udp(f"10.0.0.1:{NATIVE_PORT}", "10.0.0.2:50000", b"\1\0\0\0")]
    packets += [native(THERE, HERE, chance.randrange(256),
                       bytes(chance.choice((0, 0, 1, 255)) for _ in range(chance.randrange(120))),
                       version=chance.choice((1, 2, 0x12, 0x22, 0x32, 0x42)))
                for _ in range(2000)]
    rows = dissect(lab, packets, "umsg.version", "umsg.short", "umsg.unknown_version",
                   "_ws.lua.error")
    assert [row[:3] for row in rows[:5]] == [["1", "1", ""], ["3", "", "1"], ["1", "", ""],
                                             ["1", "", ""], ["", "", ""]]
    assert len(rows) == len(packets) and not any(row[3] for row in rows)


def test_live_traffic_is_decoded(lab):
    path = lab.folder / "run.pcap"
    a, b, link = lab.faulty_nodes(pcap=path)
    sender, receiver = a.open("7001"), b.open("7000")
    sizes = [0, 1, 1400, 50000, 7, 3000]
    for size in sizes:
        sender.send(receiver.address, bytes(size))
    assert sender.flush() is None
    link.end_capture()
    rows = tshark(lab, path, f"udp.port == {NATIVE_PORT}", "umsg.dstport", "umsg.record.len",
                  "umsg.ack.delivered", "umsg.short", "_ws.lua.error")
    assert {row[0] for row in rows} == {"7000", "7001"}
    assert {int(size) for row in rows if row[1] for size in row[1].split(",")} == set(sizes)
    assert max(int(row[2] or 0) for row in rows) == sum(sizes) + 4 * len(sizes)
    assert not any(row[3] or row[4] for row in rows)


@pytest.mark.parametrize("options, short", [((), "18"), (("--dscp", 46), "46"),
                                            (("--dscp", "Off"), "0")])
def test_short_messages_and_acknowledgements_have_their_class(lab, options, short):
    path = lab.folder / "run.pcap"
    a, b, link = lab.faulty_nodes(*options, pcap=path)
    sender, receiver = a.open("7001"), b.open("7000")
    for size in 32, 50000, 32:
        sender.send(receiver.address, bytes(size))
        assert sender.flush() is None
    link.end_capture()
    rows = tshark(lab, path, "umsg.record.len || umsg.ack.stream", "umsg.record.len",
                  "ip.dsfield.dscp", "ip.dsfield.ecn", "ip.checksum.status")
    assert {tuple(row) for row in rows} == {("32", short, "2", "1"), ("50000", "0", "2", "1"),
                                            ("", short, "0", "1")}


def test_a_simulated_run_can_be_read(lab):
    path = lab.folder / "run.pcap"
    run = lab.run(program("umsg-sim"), "--pcap", path, "exhaustive", 0)
    rows = tshark(lab, path, "umsg", "umsg.record.len", "umsg.short", "_ws.lua.error")
    assert "1 runs, 0 failed" in run.stdout
    assert any(row[0] for row in rows) and not any(row[1] or row[2] for row in rows)
