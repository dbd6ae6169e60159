# SPDX-License-Identifier: BSD-3-Clause
"""Packets and capture files, built without the code under test. Addresses are "IP:PORT"."""

import socket
import struct

from harness import SOURCE

DISSECTOR = SOURCE / "app/wireshark/umsg.lua"
NATIVE_PORT = 21837
ETHERNET = 1
MACS = bytes.fromhex("02000000000a" "02000000000b")
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16


def checksum(data):
    return (0xffff - int.from_bytes(data + bytes(len(data) % 2), "big") % 0xffff).to_bytes(2, "big")


def ip_of(address):
    return socket.inet_aton(address.split(":")[0])


def port_of(address):
    return int(address.split(":")[1])


def ipv4(src, dst, protocol, payload, ident=0, fragment=0):
    head = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(payload), ident, fragment, 64, protocol)
    addresses = ip_of(src) + ip_of(dst)
    return head + checksum(head + addresses) + addresses + payload


def transport(src, dst, protocol, before_checksum, after_checksum):
    head = struct.pack("!HH", port_of(src), port_of(dst)) + before_checksum
    length = len(head) + 2 + len(after_checksum)
    pseudo = ip_of(src) + ip_of(dst) + struct.pack("!HH", protocol, length)
    return ipv4(src, dst, protocol,
                head + checksum(pseudo + head + after_checksum) + after_checksum)


def udp(src, dst, data):
    return transport(src, dst, socket.IPPROTO_UDP, struct.pack("!H", 8 + len(data)), data)


def tcp(src, dst, seq, ack, flags, data=b"", stamp=None):
    options = struct.pack("!4BII", 1, 1, 8, 10, stamp, 0) if stamp else b""
    fields = struct.pack("!IIBBH", seq % 2**32, ack % 2**32, 4 * (20 + len(options)), flags, 0xffff)
    return transport(src, dst, socket.IPPROTO_TCP, fields, bytes(2) + options + data)


def unsized(segment, data):
    """An empty TCP segment with `data` added and an IP length of 0, as offloads leave it."""
    head = segment[:2] + bytes(2) + segment[4:10]
    return head + checksum(head + segment[12:20]) + segment[12:] + data


def native(src, dst, flags, body, version=1):
    header = struct.pack("!BBH", version, flags, port_of(dst))
    return udp(src, f"{dst.split(':')[0]}:{NATIVE_PORT}", header + body)


def frame_2(src_port, dst_port, flags, body, kind=0):
    """A frame of version 2, without its UDP header."""
    return struct.pack("!BBHHHI", kind << 4 | 2, flags, dst_port, src_port, 12 + len(body),
                       0x01020304) + body


def native_data(src, dst, seq, data, boundary=True, stream=7):
    """Stream bytes. Those at offset 0 open the stream."""
    flags = 0x02 | (0x04 if seq == 0 else 0) | (0x10 if boundary else 0)
    opening = bytes(12) if seq == 0 else b""
    return native(src, dst, flags, struct.pack("!QQI", stream, seq, 0) + opening + data)


def record(message):
    return struct.pack("!I", len(message)) + message


def fragments(packet, size, ident=1):
    src, dst = socket.inet_ntoa(packet[12:16]), socket.inet_ntoa(packet[16:20])
    payload = packet[20:]
    return [ipv4(src, dst, packet[9], payload[at:at + size], ident,
                 at // 8 | (0x2000 if at + size < len(payload) else 0))
            for at in range(0, len(payload), size)]


def ethernet(packet, tags=b""):
    return MACS + tags + b"\x08\x00" + packet


def pppoe(packet, protocol=b"\x00\x21"):
    return struct.pack("!BBHH", 0x11, 0, 7, len(protocol + packet)) + protocol + packet


def nflog(packet, order="<"):
    """With an attribute that needs padding before the packet, and another after it."""
    def attribute(kind, value):
        return struct.pack(order + "HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)

    return b"\2\0\0\0" + attribute(10, b"in\0") + attribute(9, packet) + attribute(11, bytes(4))


def write_pcap(path, frames, link=ETHERNET, order="<", snap=262144, times=None):
    """Frames are a millisecond apart, unless `times` gives each one's microseconds."""
    with open(path, "wb") as file:
        file.write(struct.pack(order + "IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, snap, link))
        for index, frame in enumerate(frames):
            time = divmod(times[index] if times else 10**15 + 1000 * index, 10**6)
            file.write(struct.pack(order + "IIII", *time, len(frame[:snap]), len(frame)))
            file.write(frame[:snap])
    return path


def tshark(lab, path, display_filter, *fields, options=()):
    """A list of `fields` for each matching frame, read with the dissector and checksums on."""
    process = lab.run("tshark", "-n", "-r", path, "-X", f"lua_script:{DISSECTOR}", *options,
                      "-o", "ip.check_checksum:TRUE", "-o", "udp.check_checksum:TRUE",
                      "-Y", display_filter, "-T", "fields", *(f"-e{field}" for field in fields))
    assert "Lua" not in process.stderr
    return [line.split("\t") for line in process.stdout.splitlines()]
