# SPDX-License-Identifier: BSD-3-Clause
"""umsg-replay on encrypted captures: the recorded one, changed in many ways, and live ones."""

import json
import random
import re
import struct

import pytest

import compat
import test_ipv6
from harness import Link
from packets import NATIVE_PORT, ethernet, fragments, frame_2, udp, write_pcap
from replays import HOST, capture, delivery, lines, play, replay

RECORDED = compat.SEALED_CAPTURES[0]
LOG = RECORDED.with_suffix(".keylog")
KEYS = LOG.read_text().splitlines()
EXPECTED = [message for message in map(json.loads, RECORDED.with_suffix(".jsonl").open())
            if message["dst"].startswith(f"{HOST}:")]
GREETING = 0x42


def datagrams(path=RECORDED):
    """Each native one of an IPv4 capture, as (source, destination, payload)."""
    data, at = path.read_bytes(), 24
    while at < len(data):
        size, = struct.unpack_from("<I", data, at + 8)
        frame, at = data[at + 16:at + 16 + size], at + 16 + size
        if frame[12:14] == b"\x08\x00" and frame[23] == 17:
            *ports, length = struct.unpack_from("!HHH", frame, 34)
            ips = (".".join(map(str, frame[start:start + 4])) for start in (26, 30))
            yield *(f"{ip}:{port}" for ip, port in zip(ips, ports)), frame[42:34 + length]


def received(kinds):
    return [each for each in datagrams() if each[1].startswith(HOST) and each[2][0] in kinds]


SEALED, GREETINGS = received((0x22, 0x32)), received((GREETING,))


def write_log(lab, text, name="keys"):
    (lab.folder / name).write_bytes(text.encode())
    return lab.folder / name


def skipped(lab, path, *args):
    """The messages, the count of each reason, and stderr."""
    records, said = play(lab, path, "--skipped", *args)
    return ([each for each in records if "proto" in each],
            {each["skipped"]: each["count"] for each in records if "skipped" in each}, said)


def test_without_a_key_frames_are_counted_and_the_cure_is_named(lab):
    messages, reasons, _ = skipped(lab, RECORDED)
    assert not messages
    assert (reasons["sealed"], reasons["greetings"]) == (len(SEALED), len(GREETINGS))
    for mode in ["--json"], []:
        run = replay(lab, RECORDED, "--ip", HOST, *mode)
        assert re.search(rf"{len(SEALED)} \(sealed: .*umsgd with --key-log", run.stderr)
        assert re.search(rf"{len(GREETINGS)} \(greetings: .*--key-log", run.stderr)
    assert run.stdout.count("a sealed frame, with no key") == len(SEALED)
    assert run.stdout.count("received a greeting: ") == len(GREETINGS)


def test_a_log_that_lacks_sessions_gives_the_rest_and_says_so(lab):
    first = SEALED[0][2][12:16].hex()
    log = write_log(lab, "\n".join(line for line in KEYS if first in line))
    messages, reasons, said = skipped(lab, RECORDED, "--key-log", log)
    assert 0 < len(messages) < len(EXPECTED) and messages == EXPECTED[:len(messages)]
    assert reasons["sealed"] == sum(each[2][12:16].hex() != first for each in SEALED)
    assert "the key log lacks" in said and "greetings" not in said


@pytest.mark.parametrize("encoding, end", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"),
                                           ("utf-8", "\r")])
def test_logs_may_be_joined_and_saved_in_any_way_and_ids_may_collide(lab, encoding, end):
    others = [f"{line[:-64]}{number:064x}" for line in KEYS for number in range(2)]
    untidy = [" " + line.upper().replace(" ", " \t") + " # b" for line in KEYS]
    parts = [end.join(part + [""]).encode(encoding)
             for part in (["# née a", ""] + others[::2], untidy, others[1::2])]
    (lab.folder / "keys").write_bytes(b"".join(parts))
    assert play(lab, RECORDED, "--key-log", lab.folder / "keys")[0] == EXPECTED


def test_several_logs_add_up(lab):
    options = [word for number, line in enumerate(KEYS)
               for word in ("--key-log", write_log(lab, line, f"log{number}"))]
    assert play(lab, RECORDED, *options)[0] == EXPECTED


@pytest.mark.parametrize("line, cause", [
    (KEYS[0][:-1], "no key of 64"),
    (KEYS[0][:-1] + "g", "no key of 64"),
    (KEYS[0][:13] + KEYS[0][14:], "no id of 8"),
    (KEYS[0][13:], "does not begin with UMSG_SESSION"),
    (KEYS[0][-64:], "a cluster's key"),
    (KEYS[0] + KEYS[1], "no line end"),
    (KEYS[0] + " 1", "goes on after its key"),
    (KEYS[0] + "\0", "not text"),
    (KEYS[0] * 9, "too long"),
], ids=range(9))
def test_a_malformed_line_is_named_and_not_quoted(lab, line, cause):
    log = write_log(lab, f"{KEYS[1]}\r\n\r\n{line}\r\n")
    run = replay(lab, RECORDED, "--ip", HOST, "--key-log", log, status=1)
    assert f"line 3 of the key log {log} " in run.stderr and cause in run.stderr
    assert not run.stdout and not re.search("[0-9a-f]{8}", run.stderr.replace(str(log), ""))


def test_a_log_that_cannot_be_used_is_refused(lab):
    log, huge = write_log(lab, KEYS[0]), lab.folder / "huge"
    with huge.open("wb") as file:
        file.truncate(65 << 20)
    for args, status, cause in [([lab.folder / "none"], 1, "No such file"),
                                ([lab.folder], 1, "Is a directory"), ([huge], 1, "over 64 MiB"),
                                ([log, "--write", log], 2, "would overwrite the key log")]:
        assert cause in replay(lab, RECORDED, "--ip", HOST, "--key-log", *args,
                               status=status).stderr
    assert log.read_text() == KEYS[0]


def test_coalesced_and_fragmented_frames_are_opened(lab):
    payloads = [payload for _, _, payload in GREETINGS + SEALED]
    packets = [udp(*SEALED[0][:2], b"".join(payloads[at:at + 7]))
               for at in range(0, len(payloads), 7)]
    packets[-2:-1] = fragments(packets[-2], 200)
    assert play(lab, capture(lab, packets), "--key-log", LOG) == (EXPECTED, "")


def test_coalesced_frames_may_be_for_different_ports(lab):
    body = struct.pack("!QQI12xI", 7, 0, 0, 2) + b"hi"
    packet = udp("10.0.0.1:61440", f"{HOST}:{NATIVE_PORT}",
                 b"".join(frame_2(5000, port, 0x16, body) for port in (7000, 7001)))
    assert play(lab, capture(lab, [packet]))[0] == [
        delivery("umsg", b"hi", dst=f"{HOST}:{port}") for port in (7000, 7001)]


def test_what_a_node_drops_is_not_delivered(lab):
    """After each frame come a copy from another host or its reflection, and spoilt ones."""
    packets = []
    for src, dst, payload in datagrams():
        packets.append(udp(src, dst, payload))
        if (src, dst, payload) in SEALED:
            packets += [udp(src.replace("10.0.0.1", "10.0.0.9"), dst, payload),
                        udp(src, dst, payload[:-1]),
                        udp(src, dst, payload[:-1] + bytes([payload[-1] ^ 1])),
                        udp(src, dst, payload[:6] + b"\0\x14" + payload[8:20]),
                        udp(src, dst, payload)[:-1] + bytes([payload[-1] ^ 1])]
        elif payload[0] in (0x22, 0x32):
            packets.append(udp(dst, src, payload))
    messages, reasons, said = skipped(lab, capture(lab, packets), "--key-log", LOG)
    assert messages == EXPECTED and "sealed_forged" in said
    assert reasons["sealed_forged"] == 2 * len(SEALED)
    assert reasons["native.malformed"] == reasons["native.checksum"] == len(SEALED)


def test_a_good_tag_needs_no_checksum(lab):
    frames = [ethernet(packet[:26] + b"\x12\x34" + packet[28:])
              for packet in (udp(*each) for each in SEALED)]
    assert play(lab, write_pcap(lab.folder / "in.pcap", frames), "--key-log", LOG) == (EXPECTED, "")


def test_either_ends_log_reads_both_ways_on_ipv6_through_a_new_key(lab):
    lab.encrypt()
    hosts, path = (lab.host(), lab.host()), lab.folder / "run.pcap"
    link = Link(*hosts, pcap=path)
    ips = "fd00::1", "fd00::2"
    nodes = [test_ipv6.node(lab, name, "eth0", ip, "--key-log", lab.folder / f"{name}.keylog",
                            host=host) for name, ip, host in zip("ab", ips, hosts)]
    for node in nodes:
        node.wait_for_link()
    ends = [node.open("[::]:7000") for node in nodes]
    sent = {end.address: [] for end in ends}
    for step, size in enumerate([0, 5000, 1, 40_000, 3, 20_000]):
        if step == 2:
            compat.change_key(lab)
        for sender, receiver in ends, ends[::-1]:
            data = random.Random(step).randbytes(size)
            sender.send(receiver.address, data)
            assert receiver.recv().data == data
            sent[receiver.address].append(delivery("umsg", data, sender.address, receiver.address))
    # The host refuses this in a sealed frame.
    ends[0].send(f"[{ips[1]}]:7001", b"")
    assert ends[0].flush() == "ECONNREFUSED"
    link.end_capture()
    for log in lab.folder / "a.keylog", lab.folder / "b.keylog":
        for ip, end in zip(ips, ends):
            run = replay(lab, path, "--ip", ip, "--json", "--key-log", log)
            assert [each for each in lines(run) if each["dst"] == end.address] == sent[end.address]
            assert ("refused or reset" in run.stderr) == (ip == ips[1])
            assert "sealed" not in run.stderr
