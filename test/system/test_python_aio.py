# SPDX-License-Identifier: BSD-3-Clause
"""umsg.aio.Endpoint."""

import asyncio
import contextlib
import errno
import functools
import random

import pytest

from harness import LIMIT
from python_package import SMALL, fails_with, node, umsg  # noqa: F401

pytestmark = pytest.mark.usefixtures("node")
Endpoint = umsg.aio.Endpoint


def in_loop(test):
    """Runs a coroutine as a test, which an exception in one of the loop's callbacks fails."""
    async def checked(**fixtures):
        problems = []
        asyncio.get_running_loop().set_exception_handler(lambda _, what: problems.append(what))
        await asyncio.wait_for(test(**fixtures), LIMIT)
        assert not problems

    return functools.wraps(test)(lambda **fixtures: asyncio.run(checked(**fixtures)))


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def flood(sender, to):
    while True:
        await sender.send(to, b"")


async def keep_flushing(sender):
    while True:
        await sender.flush()
        await turns(1)


async def start_every_wait(ep, deaf):
    waits = [asyncio.create_task(wait) for wait in (
        ep.call(deaf.address, b""), ep.recv(), flood(ep, deaf.address), flood(ep, deaf.address),
        keep_flushing(ep))]
    await asyncio.sleep(0.05)
    return waits


@in_loop
async def test_many_calls_are_answered_in_any_order_and_some_cancelled(seed):
    dice = random.Random(seed)

    async def answer(request):
        await turns(dice.randrange(20))
        await server.reply(request, request.data)

    async def serve():
        async with asyncio.TaskGroup() as group:
            while (request := await server.recv()).data != b"end":
                group.create_task(answer(request))

    async with Endpoint(**SMALL) as client, Endpoint(**SMALL) as server:
        serving = asyncio.create_task(serve())
        questions = [b"%d " % number * dice.choice((1, 100)) for number in range(1500)]
        calls = [asyncio.create_task(client.call(server.address, q)) for q in questions]
        for call in calls[::3]:
            await turns(1)
            call.cancel()
        for number, (question, call) in enumerate(zip(questions, calls)):
            await asyncio.wait([call])
            assert number % 3 == 0 and call.cancelled() or call.result().data == question
        await client.send(server.address, b"end")
        await serving
        with pytest.raises(TimeoutError):
            await client.recv(0)


@in_loop
async def test_timeouts_and_failures():
    async with Endpoint() as ep, Endpoint("7000") as deaf:
        for wait in (ep.recv(0), ep.recv(0.01), ep.call("localhost:7000", b"", 0.01)):
            with fails_with(errno.EAGAIN, "ran out of time") as caught:
                await wait
            assert caught.type is TimeoutError
        with fails_with(errno.ECONNREFUSED, "nobody"):
            await ep.call(":1", b"")
        call = asyncio.create_task(deaf.call(ep.address, b""))
        await ep.refuse(await ep.recv(), errno.EACCES)
        with fails_with(errno.EREMOTE, "refused the request"):
            await call
        await ep.send(":1", b"")
        with fails_with(errno.ECONNREFUSED, "nobody"):
            await ep.flush()
        assert list(await ep.failures()) == ["10.0.0.1:1"]
        await ep.send(deaf.address, b"there")
        await ep.flush(peer=deaf.address)
        while (await deaf.recv(0)).data != b"there":
            pass
        with pytest.raises(ValueError):
            await ep.recv(-1)


@in_loop
async def test_a_cancelled_recv_loses_nothing():
    async with Endpoint() as a, Endpoint() as b:
        for number in range(60):
            waiting = asyncio.create_task(b.recv())
            await turns(1)
            await a.send(b.address, b"%d" % number)
            if number % 2:
                await a.flush()
            await turns(number % 5)
            waiting.cancel()
            await asyncio.wait([waiting])
            msg = await b.recv(LIMIT) if waiting.cancelled() else waiting.result()
            assert msg.data == b"%d" % number


@in_loop
async def test_senders_wait_for_room_in_order_and_hold_up_no_other_peer():
    async with Endpoint(**SMALL) as a, Endpoint(**SMALL) as slow, Endpoint() as quick:
        sends = [asyncio.create_task(a.send(slow.address, b"%d" % n)) for n in range(400)]
        await turns(1)
        with fails_with(errno.EAGAIN):
            await a.send(slow.address, b"never", 0.05)
        await a.send(quick.address, b"past")
        assert (await quick.recv()).data == b"past"
        assert sends.pop(300).cancel()
        expected = [b"%d" % number for number in range(400) if number != 300]
        assert [(await slow.recv()).data for _ in expected] == expected
        await asyncio.gather(a.flush(), *sends)


@in_loop
async def test_a_cancelled_call_gives_up_its_place():
    async with Endpoint(**SMALL) as client, Endpoint() as server:
        requests = []
        for _ in range(3 * SMALL["queue_depth"]):
            call = asyncio.create_task(client.call(server.address, b""))
            requests.append(await server.recv())
            call.cancel()
        await server.reply(requests[0], b"late")
        await server.flush()
        call = asyncio.create_task(client.call(server.address, b""))
        await server.reply(await server.recv(5), b"own")
        assert (await call).data == b"own"


@in_loop
async def test_close_ends_every_wait():
    async with Endpoint(**SMALL) as ep, Endpoint(**SMALL) as deaf:
        waits = await start_every_wait(ep, deaf)
        closing = asyncio.create_task(ep.close())
        for wait in [*waits, ep.recv()]:
            with fails_with(errno.EBADF):
                await wait
        while not closing.done():
            with contextlib.suppress(TimeoutError):
                await deaf.recv(0.01)
        await closing


@in_loop
async def test_the_death_of_the_node_ends_every_wait(lab):
    mortal = lab.node("mortal", lab.memif(), "10.0.0.1/24")
    ep, deaf = Endpoint(node="mortal", **SMALL), Endpoint(node="mortal", **SMALL)
    waits = await start_every_wait(ep, deaf)
    mortal.kill()
    for wait in waits:
        with fails_with(errno.EPIPE):
            await wait
    await asyncio.gather(ep.close(), deaf.close(), return_exceptions=True)


@in_loop
async def test_calls_cross_a_bad_link(lab, seed):
    a, b, link = lab.faulty_nodes(loss=5, duplicate=2, reorder=5, seed=seed)
    b.umsg("echo", "7000")
    b.wait_for_port(7000)
    questions = [b"%d " % number * (number % 7 * 200 + 1) for number in range(500)]
    async with Endpoint(node="a") as ep:
        answers = await asyncio.gather(*(ep.call("10.0.0.2:7000", q) for q in questions))
    assert [answer.data for answer in answers] == questions
    assert link.counters()["loss"] > 0
