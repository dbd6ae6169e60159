# SPDX-License-Identifier: BSD-3-Clause
"""The simple tier of librte_umsg, and events, through ctypes. A negative result raises OSError."""

import ctypes
import errno
import functools
import json
import os
from collections import namedtuple
from ctypes import byref, c_char_p, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

from .build import LIBRARY
from .process import LIMIT

MIB = 1 << 20
ADDR_STRLEN = 64
PEER_RESET = 2
PEER_EVENTS, PARTIAL, REATTACH, SHARE_PORT, HOST_DOWN = 1, 2, 32, 256, 512
EVENT_NAMES = [None, "message", "sent", "partial", "abandoned", "token ended", "opened", "closed",
               "reset", "all reset", "reply"]

Message = namedtuple("Message", "sender data")


class Addr(ctypes.Structure):
    _fields_ = [("ip", c_uint8 * 16), ("port", c_uint16), ("family", c_uint8),
                ("transport", c_uint8)]

    def __str__(self):
        text = ctypes.create_string_buffer(ADDR_STRLEN)
        call("addr_format", byref(self), text, c_size_t(ADDR_STRLEN))
        return text.value.decode()


class Conf(ctypes.Structure):
    _fields_ = [("flags", c_uint32), ("max_message", c_uint32), ("send_memory", c_uint64),
                ("recv_memory", c_uint64), ("queue_depth", c_uint32), ("timeout_ms", c_uint32),
                ("keepalive_ms", c_uint32), ("headers", c_uint32), ("step", c_void_p),
                ("step_arg", c_void_p), ("reserved", c_uint64 * 9)]


class Msg(ctypes.Structure):
    _fields_ = [("sender", Addr), ("reserved", c_uint32), ("data", c_void_p), ("len", c_size_t)]


class Event(ctypes.Structure):
    _fields_ = [("type", c_uint32), ("status", ctypes.c_int32), ("cookie", c_uint64),
                ("placed", c_size_t), ("msg", Msg)]


@functools.cache
def library():
    return ctypes.CDLL(str(LIBRARY))


def call(name, *args):
    """Call rte_umsg_NAME()."""
    result = getattr(library(), f"rte_umsg_{name}")(*args)
    if result < 0:
        raise OSError(-result, f"rte_umsg_{name}: {os.strerror(-result)}")
    return result


def parse(text):
    address = Addr()
    call("addr_parse", text.encode(), byref(address))
    return address


def stat(node):
    text = c_char_p()
    call("stat", node.encode(), byref(text))
    try:
        return json.loads(text.value)
    finally:
        ctypes.CDLL(None).free(text)


class Endpoint:
    """Timeouts are in seconds, and running out of one raises BlockingIOError."""

    def __init__(self, node, local="0", **conf):
        assert set(conf) <= set(dict(Conf._fields_)), f"unknown option in {conf}"
        self.node, self.handle = node, c_void_p()
        call("open", node.encode(), str(local).encode(), byref(Conf(**conf)), byref(self.handle))
        address = self.local()
        self.address, self.port = str(address), address.port

    def local(self):
        address = Addr()
        call("local", self.handle, byref(address))
        return address

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def send(self, to, data, timeout=LIMIT):
        call("send", self.handle, byref(parse(to)), bytes(data), c_size_t(len(data)),
             int(timeout * 1000))

    def recv(self, timeout=LIMIT):
        msg = Msg()
        call("recv", self.handle, byref(msg), int(timeout * 1000))
        message = Message(str(msg.sender), ctypes.string_at(msg.data, msg.len))
        library().rte_umsg_release(self.handle, byref(msg))
        return message

    def call(self, to, data, timeout=LIMIT):
        """The reply's bytes. A negative timeout is none."""
        msg = Msg()
        call("call", self.handle, byref(parse(to)), bytes(data), c_size_t(len(data)), byref(msg),
             max(int(timeout * 1000), -1))
        reply = ctypes.string_at(msg.data, msg.len)
        library().rte_umsg_release(self.handle, byref(msg))
        return reply

    def echo(self, timeout=LIMIT):
        """Reply to the next message with its own bytes, and return them."""
        msg = Msg()
        call("recv", self.handle, byref(msg), int(timeout * 1000))
        data = ctypes.string_at(msg.data, msg.len)
        call("reply", self.handle, byref(msg), data, c_size_t(len(data)), int(timeout * 1000))
        library().rte_umsg_release(self.handle, byref(msg))
        return data

    def event(self, timeout=LIMIT):
        """The next event: its name, the peer, and the error's name if it has one."""
        event = Event()
        call("poll", self.handle, byref(event), 1, int(timeout * 1000))
        if EVENT_NAMES[event.type] != "partial":
            library().rte_umsg_release(self.handle, byref(event.msg))
        error = errno.errorcode.get(-event.status, "")
        return f"{EVENT_NAMES[event.type]} {event.msg.sender} {error}".strip()

    def flush(self, timeout=LIMIT):
        """Return None if all is confirmed, else the error's name, such as "ETIMEDOUT"."""
        return errno.errorcode.get(-library().rte_umsg_flush(self.handle, int(timeout * 1000)))

    def reset(self, peer):
        call("peer", self.handle, byref(parse(peer)), PEER_RESET)

    def fileno(self):
        return call("fd", self.handle)

    def close(self):
        """Return what flush() would."""
        handle, self.handle = self.handle, None
        return errno.errorcode.get(-library().rte_umsg_close(handle)) if handle else None
