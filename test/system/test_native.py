# SPDX-License-Identifier: BSD-3-Clause
"""The native protocol between real daemons."""

import errno
import os
import re
import signal
import threading
import time

import pytest

from exchanges import exchange_at_once
from harness import MIB, wait_until


@pytest.mark.parametrize("network", ["memif_nodes", "veth_nodes"])
def test_messages_of_all_sizes_cross_both_ways(lab, network, seed):
    exchange_at_once(*getattr(lab, network)(), 5000, max=16 * MIB, seed=seed)


def test_messages_cross_a_bad_link_both_ways(lab, size, seed):
    a, b, link = lab.faulty_nodes(loss=5, duplicate=2, reorder=5, corrupt=1, seed=seed)
    exchange_at_once(a, b, size(5000, 100_000), size(150, 1500), max=16 * MIB, seed=seed)
    counters = link.counters()
    assert all(counters[fault] > 100 for fault in ("loss", "duplicate", "reorder", "corrupt"))
    assert a.counter("native.repairs") > 0 and b.counter("native.repairs") > 0


def test_endpoints_on_one_node_reach_each_other(lab):
    a, _ = lab.memif_nodes()
    receiver = a.traffic("7000", receive=3 * 2000, max=MIB)
    for sender in [a.traffic(to="10.0.0.1:7000", send=2000, max=MIB) for _ in range(3)]:
        sender.wait()
    receiver.wait()


def test_undeliverable_messages_fail_with_their_cause(lab):
    a, b = lab.memif_nodes()
    sender = a.open()
    b.open("7000", max_message=1000)
    for to, size, error in [("10.0.0.2:7001", 1, "ECONNREFUSED"),
                            ("10.0.0.2:7000", 1001, "EMSGSIZE"),
                            ("10.0.0.3:7000", 1, "EHOSTUNREACH"),
                            ("10.0.0.2:7000", 1000, None)]:
        sender.send(to, bytes(size))
        assert sender.flush() == error


@pytest.mark.alone
def test_blocking_programs_do_not_wait_out_time_slices(lab):
    """A time slice is about 3 ms, and a round trip passes through four processes on two cores."""
    cores = os.sched_getaffinity(0)
    lab.cleanup.callback(os.sched_setaffinity, 0, cores)
    os.sched_setaffinity(0, sorted(cores)[:2])
    a, b = lab.memif_nodes()
    b.umsg("echo", 7000).expect("listening", "stderr")

    def median_us():
        summary = a.umsg("ping", "-qc", 300, "10.0.0.2:7000").wait().stdout
        return float(re.search(r"= [\d.]+/([\d.]+)/", summary)[1])

    wait_until(lambda: median_us() < 750, "a median round trip well below a time slice")


@pytest.mark.parametrize("network", ["memif_nodes", "veth_nodes"])
@pytest.mark.alone
def test_idle_daemon_uses_under_5_percent_of_a_core(lab, network, size):
    a, b = getattr(lab, network)()
    exchange_at_once(a, b, 100)
    seconds = size(1.5, 10)
    before = a.process.cpu_seconds()
    time.sleep(seconds)
    assert (a.process.cpu_seconds() - before) / seconds < 0.05


def test_signals_do_not_prolong_an_open_on_a_stopped_node(lab):
    a, _ = lab.memif_nodes()
    caller, done = threading.get_ident(), threading.Event()
    lab.cleanup.callback(signal.signal, signal.SIGUSR1,
                         signal.signal(signal.SIGUSR1, lambda *_: None))

    def interrupt():
        """Then let the node answer, so that a call that never gives up fails the test."""
        for _ in range(200):
            if not done.wait(0.1):
                signal.pthread_kill(caller, signal.SIGUSR1)
        a.process.resume()

    a.process.pause()
    thread = threading.Thread(target=interrupt)
    thread.start()
    lab.cleanup.callback(thread.join)
    lab.cleanup.callback(done.set)
    with pytest.raises(OSError) as raised:
        a.open()
    assert raised.value.errno == errno.ETIMEDOUT
