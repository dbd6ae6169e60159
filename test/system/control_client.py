# SPDX-License-Identifier: BSD-3-Clause
"""A client of a node's control socket that does without the library."""

import contextlib
import os
import socket
import struct

from harness import LIMIT, MIB

MAGIC, VERSION = 0x67736d75, 1
ATTACH, MAPPED, REGISTER, UNREGISTER, STAT, CAPTURE = range(1, 7)
MESSAGE = struct.Struct("=IIIiQIHH QQIIIIHHBBH")
MAP_HUGETLB, F_SEAL_FUTURE_WRITE = 0x40000, 0x10


def request(kind, size=0, region=0, port=0, version=VERSION):
    return MESSAGE.pack(MAGIC, version, kind, 0, size, 0, region, 0,
                        MIB, MIB, 64, 4096, 5000, 0, 0, port, 0, 0, 0)


class Client:
    """Speaks the control protocol without the library."""

    def __init__(self, lab, node):
        self.lab = lab
        self.socket = lab.cleanup.enter_context(socket.socket(socket.AF_UNIX,
                                                              socket.SOCK_SEQPACKET))
        self.socket.connect(str(lab.runtime / f"{node.name}.sock"))
        self.socket.settimeout(LIMIT)

    def call(self, message):
        """Return the reply's status, and keep its descriptors in `fds`."""
        self.socket.send(message)
        return self.reply()

    def reply(self):
        data, self.fds, _, _ = socket.recv_fds(self.socket, MESSAGE.size, 3)
        for fd in self.fds:
            self.lab.cleanup.callback(os.close, fd)
        return MESSAGE.unpack(data)[3]

    def wait_for_hang_up(self):
        with contextlib.suppress(ConnectionResetError):
            while self.socket.recv(MESSAGE.size):
                pass
