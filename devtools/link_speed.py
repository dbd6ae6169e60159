#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Compare the lossless link of peer= with bare memif, in frames a second through testpmd.

One testpmd runs txonly and another rxonly, each on its own CPU with no service core. Both have a
bare memif port and a net_umsg port over memif, and short rounds alternate between the two.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DRIVER = Path(__file__).resolve().parents[1] / "build/drivers/net/umsg/librte_net_umsg.so"
BARE, LINK = 0, 1
SETTLE_SECONDS, ROUND_SECONDS = 0.05, 0.2


class Testpmd:
    def __init__(self, folder: str, side: int, cpu: int, mode: str, mtu: int) -> None:
        role = ("server", "client")[side]
        self.process = subprocess.Popen(
            ["stdbuf", "-oL", "dpdk-testpmd", "-d", f"{folder}/{DRIVER.name}", "--no-pci",
             "--no-huge", "-m", "512", "--no-shconf", "--no-telemetry", "--log-level=*:error",
             f"--lcores=(0,1)@{cpu}",
             "--vdev", f"net_memif0,role={role},socket={folder}/bare,socket-abstract=no",
             "--vdev", f"net_umsg0,name={mode},dev=memif:{folder}/link,mtu={mtu},"
                       f"ip=10.0.0.{1 + side}/24,peer=10.0.0.{2 - side}",
             "--", "-i", "--total-num-mbufs=16384", "--no-mlockall", "--no-flush-rx",
             "--disable-link-check", "--port-topology=loop", f"--forward-mode={mode}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            env=os.environ | {"UMSG_RUNTIME_DIR": folder, "RUNTIME_DIRECTORY": folder})
        self.do()

    def do(self, *commands: str) -> str:
        """Run commands and return what they printed. The last word is echoed when they end."""
        assert self.process.stdin and self.process.stdout
        print(*commands, "finished", sep="\n", file=self.process.stdin, flush=True)
        output = ""
        for line in self.process.stdout:
            if "testpmd> finished" in line:
                return output
            output += line
        sys.exit(f"testpmd ended:\n{output}")

    def quit(self) -> None:
        self.process.communicate("quit\n")


def frames_a_second(sender: Testpmd, receiver: Testpmd, port: int) -> int:
    for side in (receiver, sender):
        side.do(f"set portlist {port}", "start")
    for pause in (SETTLE_SECONDS, ROUND_SECONDS):
        time.sleep(pause)
        report = receiver.do(f"show port stats {port}")
    for side in (sender, receiver):
        side.do("stop")
    return int(re.findall(r"Rx-pps: *(\d+)", report)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[64, 1400], help="frame bytes")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--mtu", type=int, default=1500, help="of the link's wire")
    options = parser.parse_args()
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2 or not DRIVER.exists():
        sys.exit("link_speed.py needs two CPUs, and devtools/build.sh --all to have run")

    # EAL refuses a driver below a world-writable folder.
    with tempfile.TemporaryDirectory(dir=Path.home()) as folder:
        shutil.copy(DRIVER, folder)
        sender = Testpmd(folder, 0, cpus[0], "txonly", options.mtu)
        receiver = Testpmd(folder, 1, cpus[1], "rxonly", options.mtu)
        print(" bytes  bare M/s  link M/s  median ratio")
        for size in options.sizes:
            sender.do(f"set txpkts {size}")
            rounds = [[frames_a_second(sender, receiver, port) / 1e6 for port in (BARE, LINK)]
                      for _ in range(options.rounds)]
            bare, link = map(statistics.median, zip(*rounds))
            ratio = statistics.median(pair[LINK] / pair[BARE] for pair in rounds)
            print(f"{size:6} {bare:9.2f} {link:9.2f} {ratio:13.2f}", flush=True)
        sender.quit()
        receiver.quit()


if __name__ == "__main__":
    main()
