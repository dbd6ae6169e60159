# SPDX-License-Identifier: BSD-3-Clause
"""NetPIPE over umsg and over TCP on cores 0 and 1, and what the provider adds to a trip.

devtools/mpi-speed.sh runs this. Each round runs every contender once, and a ratio is the median of
the rounds' ratios.
"""

import argparse
import contextlib
import json
import os
import signal
import statistics

from harness import Lab, program
from harness.mpi import OVER_UMSG, PROVIDER, mpirun

# The sizes to show, and how often NetPIPE repeats each.
SHORT = (8, 64, 256, 1024), 1000
LONG = (64 << 10, 256 << 10, 1 << 20, 4 << 20), 30
TCP = ["--mca", "pml", "ob1", "--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "eth0"]

# Open MPI's ssh: runs a command on the second host, which needs a name of its own.
AGENT = """#!/bin/sh
shift
exec {prefix} unshare --uts sh -c "hostname second; $*"
"""


class Pair:
    """Two hosts. Every contender has the veth pair eth0, with its offloads; mpirun has another."""

    def __init__(self, lab):
        self.lab, self.hosts = lab, (lab.host(), lab.host())
        for subnet, name in enumerate(("eth0", "eth1")):
            self.hosts[0].connect(self.hosts[1], name, name)
            for number, host in enumerate(self.hosts, 1):
                host.run("ethtool", "-K", name, "tx", "on")
                host.ip(f"addr add 10.0.{subnet}.{number}/24 dev {name}")
        self.agent = lab.folder / "agent"
        self.agent.write_text(AGENT.format(prefix=" ".join(self.hosts[1].prefix)))
        self.agent.chmod(0o755)

    def netpipe(self, series, options, variable=lambda core: "UMSG_NODE="):
        """One-way microseconds for each size."""
        (sizes, repeats), output = series, self.lab.folder / "np.out"
        ranks = [(["--host", f"10.0.1.{core + 1}"], ["taskset", "-c", core, "env", variable(core)])
                 for core in (0, 1)]
        mpirun(self.lab, ranks, "NPopenmpi", "-p", 0, "-n", repeats, "-l", sizes[0], "-u",
               sizes[-1], "-o", output, host=self.hosts[0],
               options=[*options, "--mca", "oob_tcp_if_include", "eth1",
                        "--mca", "plm_rsh_agent", self.agent]).wait()
        rows = [line.split() for line in output.read_text().splitlines()]
        times = {int(size): int(size) * 8e6 / (float(mibits) * 2**20) for size, mibits, _ in rows}
        return [times[size] for size in sizes]

    def inline(self, series, dev):
        def devargs(core):
            address = f"10.0.0.{core + 1}" + ("" if dev == "kernel" else "/24")
            return f"FI_UMSG_INLINE=dev={dev},ip={address},name=rank{core}"
        return self.netpipe(series, OVER_UMSG[:9], devargs)

    def with_daemons(self, series, dev):
        """Each umsgd shares its rank's core."""
        nodes = [self.lab.node(f"node{core}", dev, f"10.0.0.{core + 1}/24", "--lcores", core,
                               host=self.hosts[core]) for core in (0, 1)]
        times = self.netpipe(series, OVER_UMSG[:9], lambda core: f"UMSG_NODE=node{core}")
        for node in nodes:
            node.stop()
        return times

    def own_latency(self):
        run = self.lab.run(program("umsg-perf"), "rtt", "--wire", "memif", "--layout", "inline",
                           "--size", 8, "--duration", 0.5, "--only", "umsg", "--json")
        return [json.loads(run.stdout)["figures"][0]["results"][0]["mean_us"] / 2]


# For each table: its sizes, and its contenders with the baseline first.
TABLES = {
    "latency": (SHORT[0], {
        "TCP": lambda pair: pair.netpipe(SHORT, TCP),
        "AF_XDP, inline": lambda pair: pair.inline(SHORT, "eth0"),
        "kernel port, inline": lambda pair: pair.inline(SHORT, "kernel"),
        "AF_XDP, umsgd": lambda pair: pair.with_daemons(SHORT, "eth0")}),
    "bandwidth": (LONG[0], {
        "TCP": lambda pair: pair.netpipe(LONG, TCP),
        "kernel port, inline": lambda pair: pair.inline(LONG, "kernel"),
        "AF_XDP, inline": lambda pair: pair.inline(LONG, "eth0"),
        "kernel port, umsgd": lambda pair: pair.with_daemons(LONG, "kernel")}),
    "memif": ((8,), {
        "umsg-perf": Pair.own_latency,
        "Open MPI": lambda pair: pair.inline(((8,), 50000), pair.lab.memif())}),
}


@contextlib.contextmanager
def lab_with_hugepages():
    with Lab(alone=True) as lab:
        lab.reserve_hugepages(512)
        yield lab


def size_text(size):
    power = (size.bit_length() - 1) // 10
    return f"{size >> 10 * power} {('B', 'KiB', 'MiB')[power]}"


def print_table(table, rounds, only):
    sizes, contenders = TABLES[table]
    results = {name: [] for i, name in enumerate(contenders) if i == 0 or only in name}
    with lab_with_hugepages() as lab:
        pair = Pair(lab)
        for _ in range(rounds):
            for name, runs in results.items():
                runs.append(contenders[name](pair))
    print(f"| | {' | '.join(map(size_text, sizes))} |\n{'|---' * (len(sizes) + 1)}|")
    baselines = next(iter(results.values()))
    for name, runs in results.items():
        cells = []
        for i, size in enumerate(sizes):
            time = statistics.median(run[i] for run in runs)
            ratio = statistics.median(run[i] / base[i] for run, base in zip(runs, baselines))
            cell, ratio = ((f"{size * 8 / time / 1000:.1f} Gb/s", 1 / ratio)
                           if table == "bandwidth" else (f"{time:.3g} µs", ratio))
            cells.append(cell if runs is baselines else f"{cell} ({ratio:.2f}x)")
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
    parser.add_argument("part", choices=[*TABLES, "overhead"])
    parser.add_argument("--rounds", type=int, default=3, help="of NetPIPE (3)")
    parser.add_argument("--only", default="", metavar="TEXT",
                        help="beside the baseline, run only the contenders whose name has this")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up, as after Ctrl-C
    if os.geteuid() != 0:
        parser.error("it needs root, for network namespaces and hugepages")
    if arguments.part in TABLES:
        print_table(arguments.part, max(arguments.rounds, 1), arguments.only)
    else:
        compare_with_plain_api()


if __name__ == "__main__":
    main()
