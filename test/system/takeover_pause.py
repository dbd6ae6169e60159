# SPDX-License-Identifier: BSD-3-Clause
"""Print the table of pauses in docs/upgrade.md. devtools/takeover-pause.sh runs it."""

import argparse
import statistics
import time

from harness import Lab
from takeovers import PORTS, Crowd

SETTLE_SECONDS = 0.3


def measure(port, local, count, rounds):
    """The longest round trips in ms: during each takeover, and during as long with none."""
    with Lab() as lab:
        a, b = PORTS[port](lab)
        crowd, pauses, baselines = Crowd(a, b, local, count), [], []
        for _ in range(rounds):
            time.sleep(SETTLE_SECONDS)
            crowd.longest_round_trip()
            began = time.monotonic()
            a.take_over()
            time.sleep(SETTLE_SECONDS)
            pauses.append(crowd.longest_round_trip())
            time.sleep(time.monotonic() - began)
            baselines.append(crowd.longest_round_trip())
        crowd.finish()
    return pauses, baselines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ports", nargs="*", default=["memif", "af_xdp", "kernel"],
                        help=", ".join(PORTS))
    parser.add_argument("--endpoints", type=int, default=100, help="peers are its square")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    print("| port | peers | median pause | longest | with no takeover |\n|---|---|---|---|---|")
    for port in args.ports:
        for name, local in [("native", "0")] + [("TCP", "tcp://:0")] * (port != "kernel"):
            pauses, baselines = measure(port, local, args.endpoints, args.rounds)
            print(f"| {port} | {name} | {statistics.median(pauses):.0f} ms | {max(pauses):.0f} ms "
                  f"| {statistics.median(baselines):.1f} ms |", flush=True)


if __name__ == "__main__":
    main()
