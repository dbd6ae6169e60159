# SPDX-License-Identifier: BSD-3-Clause
"""The libfabric provider, under its own conformance program and under Debian's programs.

    ranks 0 and 2 -- node a ==== node b -- ranks 1 and 3
"""

import os
import re
import signal
import subprocess

import pytest

from harness import program, wait_until
from harness.mpi import OVER_UMSG, PROVIDER, mpirun, on, run_hpcc


def using(node):
    return PROVIDER | {"UMSG_NODE": node.name}


def delivered(node):
    return node.counter("native.bytes_delivered")


def conform(lab, case, **env):
    run = lab.run(program("fabric_conformance"), env=PROVIDER | {"CK_RUN_CASE": case} | env,
                  timeout=150)
    assert re.search(r"^100%: Checks: [1-9]", run.stdout, re.MULTILINE)


@pytest.mark.parametrize("case", ["control", "transfer", "matching", "rma", "waiting", "failure",
                                  "parameters"])
def test_conformance(lab, case):
    wire = lab.memif()
    for number, name in enumerate("ab", 1):
        node = lab.node(name, wire, f"10.0.0.{number}/24", "--ip", f"fd00::{number}/64")
    node.wait_for_link()
    conform(lab, case)
    if case == "parameters":
        conform(lab, case, FI_UMSG_AUTO_PROGRESS=1, FI_UMSG_DEFER_INJECT_ERRORS=1)


@pytest.mark.parametrize("case", ["rma", "waiting"])
def test_conformance_with_the_node_in_the_process(lab, case):
    conform(lab, case, FI_UMSG_INLINE=f"dev={lab.memif()},ip=10.0.0.1/24", CK_FORK="no")


def test_the_driver_is_loaded_only_when_asked_for(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    traced = using(a) | {"LD_DEBUG": "files"}
    assert "librte_eal" not in lab.run("fi_info", env=traced).stderr
    inline = lab.run("fi_info", "-v",
                     env=traced | {"FI_UMSG_INLINE": f"dev={lab.memif()},ip=10.0.0.7/24"})
    assert "librte_eal" in inline.stderr and "fi_sockaddr_in://10.0.0.7:0" in inline.stdout
    assert not list(lab.runtime.glob("default*"))


def test_all_of_dpdk_has_one_copy_of_its_per_thread_variables(lab):
    env = {"FI_UMSG_INLINE": f"dev={lab.memif()},ip=10.0.0.1/24", "LD_DEBUG": "bindings"}
    log = lab.run("fi_info", env=PROVIDER | env).stderr
    bound = re.findall(r"file (\S+) .* to (\S+) .*`per_lcore__(?:lcore_id|rte_errno)'", log)
    assert any("librte_net_memif" in user for user, _ in bound)
    assert len({holder for _, holder in bound}) == 1


@pytest.mark.parametrize("devargs, cause", [("dev=kernel,ip=10.0.0.256", "10.0.0.256"),
                                            ("dev=kernel,engines=2", "one engine"),
                                            ("dev=kernel,name=a", "in use")])
def test_an_inline_node_that_cannot_start_says_why(lab, devargs, cause):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    env = using(a) | {"FI_UMSG_INLINE": devargs, "FI_LOG_LEVEL": "warn"}
    run = lab.run("fi_info", env=env, status=None)
    assert run.status > 0 and cause in run.stderr


def test_ranks_run_their_own_nodes(lab):
    wire = lab.memif()
    ranks = [([], ["env", f"FI_UMSG_INLINE=dev={wire},ip=10.0.0.{number}/24,name=rank{number}"])
             for number in (1, 2)]
    job = mpirun(lab, ranks, program("mpi_check"), "features").wait()
    assert job.stdout.count("passed") == 2


def test_a_node_with_only_ipv6_is_offered(lab):
    a = lab.node("a", lab.memif(), "fd00::1/64")
    assert "fi_sockaddr_in6://[fd00::1]:0" in lab.run("fi_info", "-v", env=using(a)).stdout


def test_endpoints_outlive_their_node_if_asked(lab):
    _, b = lab.memif_nodes()
    run = lab.start(program("fabric_conformance"), stdin=subprocess.PIPE,
                    env=PROVIDER | {"CK_RUN_CASE": "reattach", "FI_UMSG_REATTACH": 1})
    run.expect("^restart b$")
    b.kill()
    b.start()
    run.tell("done")
    assert "100%: Checks: 1," in run.wait().stdout


def test_ranks_on_one_host_need_few_frames(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    job = mpirun(lab, on(a, a), program("mpi_check"), "features").wait()
    assert job.stdout.count("passed") == 2
    assert a.counter("native.shortcuts") > a.counter("native.messages_delivered") / 4


def test_fi_info_lists_the_provider_while_its_node_runs(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    listing = lab.run("fi_info", "-p", "umsg", "-v", env=using(a)).stdout
    for fact in ("prov_name: umsg", "FI_EP_RDM", "FI_TAGGED", "FI_RMA", "FI_ATOMIC",
                 "fi_sockaddr_in://10.0.0.1:0"):
        assert fact in listing
    a.stop()
    absent = lab.run("fi_info", "-p", "umsg", env=using(a) | {"FI_LOG_LEVEL": "warn"}, status=None)
    assert absent.status != 0 and "no such node; start umsgd" in absent.stderr


@pytest.mark.parametrize("mode", ["msg", "tagged"])
def test_fi_pingpong(lab, size, mode):
    a, b = lab.memif_nodes()
    host = lab.host()
    command = ["fi_pingpong", "-p", "umsg", "-e", "rdm", "-m", mode, "-c", "-S", "all",
               "-I", size(2, 10)]
    server = host.start(*command, env=using(a))
    wait_until(lambda: host.run("ss", "-Hltn").stdout, "fi_pingpong to listen")
    client = host.run(*command, "127.0.0.1", env=using(b), timeout=600)
    server.wait()
    assert re.search(r"^0 .*^6m ", client.stdout, re.MULTILINE | re.DOTALL)
    assert delivered(a) > 6 << 20


def test_mpi_features(lab):
    a, b = lab.memif_nodes()
    job = mpirun(lab, on(a, b, a, b), program("mpi_check"), "features").wait()
    assert job.stdout.count("passed") == 4
    assert min(delivered(node) for node in (a, b)) > 16 << 20


@pytest.mark.alone  # ranks yield in a loop, and crawl beside any busy process
def test_hpcc(lab, size, seed):
    a, b, link = lab.faulty_nodes(seed=seed)
    for loss in size([1], [0, 1]):
        link.set(loss=loss)
        a_before, b_before, frames_before = delivered(a), delivered(b), link.counters()["passed"]
        run_hpcc(lab, on(a, b, a, b), order=size(200, 1000), timeout=size(170, 850))
        frames = link.counters()
        assert frames["passed"] > frames_before + 100000 and (frames["loss"] > 0) == (loss > 0)
        assert min(delivered(a) - a_before, delivered(b) - b_before) > 100 << 20


def test_netpipe_integrity(lab, size):
    a, b = lab.memif_nodes()
    job = mpirun(lab, on(a, b), "NPopenmpi", "-i", *size(["-n", 5], []), "-u", 8 << 20,
                 "-o", lab.folder / "np.out").wait(timeout=600)
    output = job.stdout + job.stderr
    assert output.count("Integrity check passed") >= 40 and "failed" not in output
    assert delivered(b) > 8 << 20


def waiting_job(lab, *nodes):
    """Left to itself, mpirun would end the job before the survivors could notice anything."""
    job = mpirun(lab, on(*nodes), program("mpi_check"), "survive",
                 options=[*OVER_UMSG, "--enable-recovery"])
    for rank in range(len(nodes) - 1):
        job.expect(f"^rank {rank} waits")
    return job, int(job.expect(r"^victim (\d+)\n")[1])


def test_a_killed_rank_fails_its_peers_operations(lab):
    a, b = lab.memif_nodes()
    job, victim = waiting_job(lab, a, b, a, b)
    os.kill(victim, signal.SIGKILL)
    for rank in range(3):
        job.expect(f"^rank {rank}: 3 failed")
    job.stop(status=None)


def test_a_killed_node_fails_operations_on_it_and_towards_it(lab, size):
    a, b = lab.memif_nodes()
    job, _ = waiting_job(lab, a, b, b)
    b.kill()
    for rank in range(2):
        job.expect(f"^rank {rank}: {size(2, 3)} failed")
    job.stop(status=None)
