# SPDX-License-Identifier: BSD-3-Clause
"""umsg-replay, on captures that are generated, recorded from live nodes, or public."""

import gzip
import json
import os
import random
import re
import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import LIMIT, SOURCE, Link, program
from packets import (MACS, NATIVE_PORT, checksum, ethernet, fragments, frame_2, ip_of, ipv4, native,
                     native_data, nflog, pppoe, record, tshark, udp, write_pcap)
from replays import (DATA, HERE, HOST, THERE, capture, connection, delivery, inward, lines, play,
                     replay, skips, streams)

PUBLIC = Path(os.environ.get("UMSG_CAPTURES", SOURCE / "../shared/captures"))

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


# A process's peak starts at its parent's, so the parent must be smaller than pytest.
PRINT_PEAK = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * 1024)
sys.exit(status != 0)
"""


def peak_memory(lab, *argv):
    """And how many lines the program printed."""
    *output, peak = lab.run(sys.executable, "-ISc", PRINT_PEAK, *argv).stdout.splitlines()
    return int(peak), len(output)


def test_memory_does_not_grow_with_the_file(lab):
    def packets(count):
        datagram, message = udp(THERE, HERE, DATA[:2000]), record(DATA[:2000])
        for index in range(count):
            yield from fragments(datagram, 1480, index)[:1 + index % 2]
            yield native_data(THERE, HERE, index * len(message), message[:1000])
            yield native_data(THERE, HERE, index * len(message) + 1000, message[1000:], False)

    argv = program("umsg-replay"), "--ip", HOST, "--json"
    whole = list(packets(24000))
    # The peak still creeps up during the first half, and is flat from there.
    small, _ = peak_memory(lab, *argv, capture(lab, whole[:len(whole) // 2]))
    large, records = peak_memory(lab, *argv, capture(lab, whole))
    assert small > peak_memory(lab, "true")[0] + (1 << 20), "the peak is not the replay's"
    assert records == 24000 * 3 // 2 and large - small < 2 << 20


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
