# SPDX-License-Identifier: BSD-3-Clause
"""Workers on one port, with peers on another node. test/unit/core/test_workers.c has the rules."""

import select

from harness import LIMIT
from harness.endpoint import PEER_EVENTS, SHARE_PORT

PEERS = 32
SMALL = dict(max_message=1 << 16, queue_depth=64)


def worker_of(client, workers, data):
    client.send(workers[0].address, data)
    assert client.flush() is None
    worker, = select.select(workers, [], [], LIMIT)[0]
    assert worker.recv() == (client.address, data)
    return worker


def test_each_peer_keeps_its_worker_and_sees_only_that_one_go(lab):
    a, b = lab.memif_nodes()
    workers = [b.open("7000", flags=SHARE_PORT, **SMALL) for _ in range(2)]
    clients = [a.open(flags=PEER_EVENTS, **SMALL) for _ in range(PEERS)]
    owners = [worker_of(client, workers, b"first") for client in clients]
    assert set(owners) == set(workers)
    workers.append(b.open("7000", flags=SHARE_PORT, **SMALL))
    b.take_over()
    address = workers[0].address
    for client, owner in zip(clients, owners):
        workers[2].send(client.address, b"from another worker")
        assert [client.event(), client.event()] == [f"opened {address}", f"message {address}"]
        assert worker_of(client, workers, bytes(50000)) is owner
    gone = workers.pop(0)
    gone.close()
    for client, owner in zip(clients, owners):
        if owner is gone:
            assert client.event() == f"reset {address} ECONNRESET"
        assert owner in (gone, worker_of(client, workers, b"last"))
