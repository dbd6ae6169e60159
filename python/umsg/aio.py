# SPDX-License-Identifier: BSD-3-Clause
"""umsg for asyncio.

    async with umsg.aio.Endpoint() as ep:
        answer = await ep.call("10.0.0.2:7000", b"question", timeout=1.0)
"""

from __future__ import annotations

import asyncio
import contextlib
import errno
import weakref
from collections.abc import Callable, Coroutine
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

from . import _umsg
from ._umsg import Message, PeerEvent

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

__all__ = ["Endpoint"]

_T = TypeVar("_T")
_Sleepers = set[asyncio.Future[OSError | None]]
# Seconds between a writer's tries while the inbox cannot be read, and so the descriptor is no use.
_BLIND_PAUSE = 0.01


def _deadline(timeout: float | None) -> float | None:
    if timeout is None:
        return None
    if not timeout >= 0:
        raise ValueError("timeout must be 0 or more seconds, or None for no limit")
    return asyncio.get_running_loop().time() + timeout


def _time_left(deadline: float | None) -> float | None:
    return None if deadline is None else max(deadline - asyncio.get_running_loop().time(), 0)


async def _before(deadline: float | None, work: Coroutine[Any, Any, _T]) -> _T:
    if deadline is None:
        return await work
    try:
        async with asyncio.timeout_at(deadline):
            return await work
    except TimeoutError as error:
        if error.errno is not None:
            raise
    raise _umsg.make_error(errno.EAGAIN)


async def _resolve(address: str, deadline: float | None) -> str:
    if _umsg.is_numeric(address):
        return address
    return await _before(deadline, asyncio.to_thread(_umsg.resolve, address))


def _wake(sleepers: _Sleepers, error: OSError | None = None) -> None:
    for sleeper in sleepers:
        if not sleeper.done():
            sleeper.set_result(error)


def _fresh(error: OSError) -> OSError:
    """Each task raises its own copy, so that their tracebacks do not mix."""
    return type(error)(*error.args)


class Endpoint:
    """One port on a node, for any number of tasks of one event loop.

    The arguments and the methods are those of umsg.Endpoint. A task that is cancelled in recv()
    has taken no message, and one that is cancelled in send() or reply() has queued none.
    """

    def __init__(self, local: str | int | None = None, node: str | None = None, *,
                 reattach: bool = False, share_port: bool = False, peer_events: bool = False,
                 max_message: int = 0, send_memory: int = 0, recv_memory: int = 0,
                 queue_depth: int = 0, peer_timeout: float | None = None,
                 keepalive: float | None = None) -> None:
        self._endpoint = _umsg.Endpoint(
            local, node, reattach=reattach, share_port=share_port, peer_events=peer_events,
            max_message=max_message, send_memory=send_memory, recv_memory=recv_memory,
            queue_depth=queue_depth, peer_timeout=peer_timeout, keepalive=keepalive)
        self._fd = self._endpoint._fd()
        self._watcher: asyncio.AbstractEventLoop | None = None
        self._closed = False
        self._readers: _Sleepers = set()
        self._writers: _Sleepers = set()
        self._calls: dict[int, asyncio.Future[Message | OSError]] = {}
        # Writers that found no room for a peer wait in line: they keep their order, and only the
        # first is woken. A line ends with its last writer.
        self._lines: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    @property
    def address(self) -> str:
        """Where peers reach this endpoint."""
        return self._endpoint.address

    @property
    def closed(self) -> bool:
        """Whether close() has begun."""
        return self._closed

    async def send(self, to: str, data: ReadableBuffer, timeout: float | None = None) -> None:
        """Queue a copy of a message. flush() says whether it arrived."""
        deadline = _deadline(timeout)
        to = await _resolve(to, deadline)
        await self._write(to, lambda: self._endpoint.send(to, data, 0), deadline)

    async def reply(self, msg: Message, data: ReadableBuffer, timeout: float | None = None) -> None:
        """Answer a call. If msg was no call, send to its sender."""
        await self._write(msg.sender, lambda: self._endpoint.reply(msg, data, 0),
                          _deadline(timeout))

    async def refuse(self, msg: Message, errno: int, timeout: float | None = None) -> None:
        """Fail a call with EBUSY, ENOSPC or EBADRQC, or for any other errno with EREMOTE."""
        await self._write(msg.sender, lambda: self._endpoint.refuse(msg, errno, 0),
                          _deadline(timeout))

    async def flush(self, timeout: float | None = None, *, peer: str | None = None) -> None:
        """Wait until all that was sent, or sent to one peer, is confirmed. Raise a failure."""
        deadline = _deadline(timeout)
        if peer is not None:
            peer = await _resolve(peer, deadline)
        await self._write(f"flush {peer}", lambda: self._endpoint.flush(0, peer=peer), deadline)

    async def failures(self) -> dict[str, OSError]:
        """Take the peers to which a message has failed, with the errors."""
        self._check_open()
        return self._endpoint.failures()

    async def recv(self, timeout: float | None = None) -> Message:
        """Return the next Message."""
        message = await self._read(False, timeout)
        assert isinstance(message, Message)
        return message

    async def poll(self, timeout: float | None = None) -> Message | PeerEvent:
        """Return the next Message or PeerEvent."""
        return await self._read(True, timeout)

    async def call(self, to: str, data: ReadableBuffer, timeout: float | None = None) -> Message:
        """Send a request, and return the Message that answers it."""
        deadline = _deadline(timeout)
        to = await _resolve(to, deadline)
        cookie = await self._write(
            to, lambda: self._endpoint._post_call(to, data, _time_left(deadline)), deadline)
        # The library ends the call at its deadline.
        ended = self._calls[cookie] = self._watch().create_future()
        try:
            outcome: Message | OSError = await ended
        finally:
            if self._calls.pop(cookie, None) is not None:
                self._endpoint._abandon(cookie)
        if isinstance(outcome, OSError):
            raise outcome
        return outcome

    async def close(self) -> None:
        """End every wait, flush for a bounded time, and free the port."""
        await self.__aexit__(None, None, None)

    async def __aenter__(self) -> Endpoint:
        self._check_open()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, value: BaseException | None,
                        traceback: TracebackType | None) -> None:
        if self._closed:
            return
        self._closed = True
        self._unwatch()
        self._fail_calls(self._closed_error())
        _wake(self._readers)
        _wake(self._writers)
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(
            None, self._endpoint.__exit__, kind, value, traceback))

    def __repr__(self) -> str:
        return repr(self._endpoint).replace("umsg.", "umsg.aio.")

    @staticmethod
    def _closed_error() -> OSError:
        return OSError(errno.EBADF, "the endpoint is closed")

    def _check_open(self) -> None:
        if self._closed:
            raise self._closed_error()

    async def _read(self, with_events: bool, timeout: float | None) -> Message | PeerEvent:
        deadline = _deadline(timeout)
        self._check_open()
        if (item := self._endpoint._take(with_events)) is not None:
            return item
        if timeout != 0:
            # By way of the loop, so that a flood of messages does not starve other tasks.
            with contextlib.suppress(TimeoutError):
                return await _before(deadline, self._await_item(with_events))
        # A message that has arrived counts, however late the loop is.
        self._check_open()
        error = self._pump()
        if (item := self._endpoint._take(with_events)) is None:
            raise _fresh(error) if error else _umsg.make_error(errno.EAGAIN)
        return item

    async def _await_item(self, with_events: bool) -> Message | PeerEvent:
        while True:
            error = await self._sleep(self._readers)
            if (item := self._endpoint._take(with_events)) is not None:
                return item
            if error is not None:
                raise _fresh(error)

    async def _write(self, line: str, attempt: Callable[[], _T], deadline: float | None) -> _T:
        self._check_open()
        if line not in self._lines:
            try:
                return self._try(attempt)
            except TimeoutError as error:
                if error.errno != errno.EAGAIN:
                    raise
        return await _before(deadline, self._write_in_turn(line, attempt))

    async def _write_in_turn(self, line: str, attempt: Callable[[], _T]) -> _T:
        async with self._lines.setdefault(line, asyncio.Lock()):
            self._check_open()
            while True:
                try:
                    return self._try(attempt)
                except TimeoutError as error:
                    if error.errno != errno.EAGAIN:
                        raise
                trouble = await self._sleep(self._writers)
                if trouble is not None:
                    await asyncio.sleep(_BLIND_PAUSE)
                    self._check_open()

    def _try(self, attempt: Callable[[], _T]) -> _T:
        """An attempt that ends may have used up the notice that another writer is waiting for."""
        try:
            result = attempt()
        except OSError as error:
            if error.errno != errno.EAGAIN:
                _wake(self._writers)
            raise
        _wake(self._writers)
        return result

    async def _sleep(self, sleepers: _Sleepers) -> OSError | None:
        """Wait for the next pump, and return what stopped it."""
        sleeper: asyncio.Future[OSError | None] = self._watch().create_future()
        sleepers.add(sleeper)
        try:
            error = await sleeper
        finally:
            sleepers.remove(sleeper)
        self._check_open()
        return error

    def _watch(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.get_running_loop()
        if self._watcher is not loop:
            self._unwatch()
            loop.add_reader(self._fd, self._on_readable)
            self._watcher = loop
        return loop

    def _unwatch(self) -> None:
        if self._watcher is not None:
            self._watcher.remove_reader(self._fd)
            self._watcher = None

    def _on_readable(self) -> None:
        if self._readers or self._writers or self._calls:
            self._pump()
        else:
            # What nobody waits for stays in the node's queue, which holds its senders back.
            self._unwatch()

    def _pump(self) -> OSError | None:
        """Hand out what has arrived. Return the error that stopped it, if any."""
        error = None
        try:
            self._endpoint._pump()
        except OSError as failure:
            error = failure
        while (reply := self._endpoint._take_reply()) is not None:
            ended = self._calls.pop(reply[0])
            if not ended.done():
                ended.set_result(reply[1])
        if error is not None:
            self._fail_calls(error)
        _wake(self._readers, error)
        _wake(self._writers, error)
        return error

    def _fail_calls(self, error: OSError) -> None:
        for cookie, ended in self._calls.items():
            self._endpoint._abandon(cookie)
            if not ended.done():
                ended.set_result(_fresh(error))
        self._calls.clear()
