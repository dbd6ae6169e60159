# SPDX-License-Identifier: BSD-3-Clause
"""NetPIPE over umsg and over TCP on cores 0 and 1, and what the provider adds to a trip.

devtools/mpi-speed.sh runs this. Each round runs every contender once, and a ratio is the median of
the rounds' ratios to TCP.
"""

import argparse
import contextlib
import os
import statistics

from harness import Lab, program
from harness.mpi import PROVIDER, mpirun

SMALL, MIDDLE, LARGE = 8, 32 << 10, 4 << 20
TCP = "TCP, veth"

# Open MPI's ssh: runs a command on the second host, which needs a name of its own.
AGENT = """#!/bin/sh
shift
exec {prefix} unshare --uts sh -c "hostname second; $*"
"""


def netpipe(lab, ranks, **options):
    """One-way microseconds for each size."""
    output, times = lab.folder / "np.out", {}
    mpirun(lab, ranks, "NPopenmpi", "-p", 0, "-n", 30, "-u", LARGE, "-l", LARGE, "-o", output,
           **options).wait()
    lines = output.read_text().splitlines()
    mpirun(lab, ranks, "NPopenmpi", "-p", 0, "-n", 500, "-u", MIDDLE, "-o", output,
           **options).wait()
    for line in lines + output.read_text().splitlines():
        size, _, seconds = line.split()
        times[int(size)] = float(seconds) * 1e6
    return times


def over_tcp(lab):
    """The veth pair keeps its checksum and segmentation offloads, which TCP gains much from."""
    first, second = lab.host(), lab.host()
    first.connect(second)
    for number, host in enumerate((first, second), 1):
        host.run("ethtool", "-K", "eth0", "tx", "on")
        host.ip(f"addr add 10.0.0.{number}/24 dev eth0")
    agent = lab.folder / "agent"
    agent.write_text(AGENT.format(prefix=" ".join(second.prefix)))
    agent.chmod(0o755)
    ranks = [["--host", f"10.0.0.{core + 1}"] for core in (0, 1)]
    return netpipe(lab, [(host, ["taskset", "-c", core]) for core, host in enumerate(ranks)],
                   host=first, options=["--mca", "pml", "ob1", "--mca", "btl", "tcp,self",
                                        "--mca", "plm_rsh_agent", agent])


def over_umsg(wire, rank_cores, engine_cores):
    def measure(lab):
        dev, hosts = lab.memif(), (None, None)
        if wire == "veth":
            dev, hosts = "eth0", (lab.host(), lab.host())
            hosts[0].connect(hosts[1])
        nodes = [lab.node(name, dev, f"10.0.0.{i + 1}/24", "--lcores", engine_cores[i],
                          host=hosts[i]) for i, name in enumerate("ab")]
        nodes[0].wait_for_link()
        return netpipe(lab, [([], ["taskset", "-c", core, "env", f"UMSG_NODE={node.name}"])
                             for core, node in zip(rank_cores, nodes)])
    return measure


CONTENDERS = {
    TCP: over_tcp,
    "umsg, veth, a node to a core": over_umsg("veth", (0, 1), (0, 1)),
    "umsg, veth, engines share a core": over_umsg("veth", (0, 0), (1, 1)),
    "umsg, memif, a node to a core": over_umsg("memif", (0, 1), (0, 1)),
}


@contextlib.contextmanager
def lab_with_hugepages():
    with Lab(alone=True) as lab:
        lab.reserve_hugepages(512)
        yield lab


def compare_with_tcp(rounds):
    results = {name: [] for name in CONTENDERS}
    for _ in range(rounds):
        for name, measure in CONTENDERS.items():
            with lab_with_hugepages() as lab:
                results[name].append(measure(lab))
    print(f"| Open MPI over | {SMALL} B one way | {MIDDLE >> 10} KiB | {LARGE >> 20} MiB |")
    print("|---|---|---|---|")
    for name, runs in results.items():
        cells = []
        for size in (SMALL, MIDDLE, LARGE):
            time = statistics.median(run[size] for run in runs)
            ratio = statistics.median(run[size] / tcp[size] for run, tcp in zip(runs, results[TCP]))
            cells.append(f"{time:.1f} us ({ratio:.2f}x)" if size == SMALL else
                         f"{size * 8 / time / 1000:.1f} Gbit/s ({1 / ratio:.2f}x)")
        print(f"| {name} | {' | '.join(cells)} |")


def compare_with_plain_api():
    print("| message | plain API | provider | added |\n|---|---|---|---|")
    with lab_with_hugepages() as lab:
        lab.node("a", lab.memif(), "10.0.0.1/24", "--lcores", 1, "--poll")
        for size in (8, 32, 48, 64, 1024, 8192):
            times = lab.run("taskset", "-c", 0, program("fabric_overhead"), size,
                            env=PROVIDER | {"UMSG_NODE": "a"}).json()
            print(f"| {size} B | {' | '.join(f'{time:.2f} us' for time in times.values())} |")


def main():
    parser = argparse.ArgumentParser(prog="devtools/mpi-speed.sh", description=__doc__)
    parser.add_argument("part", choices=["netpipe", "overhead"])
    parser.add_argument("--rounds", type=int, default=3, help="of netpipe (3)")
    arguments = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("it needs root, for network namespaces and hugepages")
    if arguments.part == "netpipe":
        compare_with_tcp(max(arguments.rounds, 1))
    else:
        compare_with_plain_api()


if __name__ == "__main__":
    main()
