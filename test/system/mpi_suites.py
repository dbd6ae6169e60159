# SPDX-License-Identifier: BSD-3-Clause
"""Other projects' tests, unmodified, over the libfabric provider between two nodes on memif.

devtools/mpi-suites.sh runs this. It prints a line for each run, and exits with 1 if any failed.
"""

import argparse
import collections
import functools
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import Lab
from harness.fabtests import UNFIT, Fabtests
from harness.mpi import OPEN_MPI, OVER_UMSG, mpirun, on, run_hpcc

MPI4PY_FILES = ["test_p2p_*.py", "test_cco_*.py", "test_rma*.py", "test_win.py", "test_msgzero.py"]


class Mpi:
    """The MPI under a prefix, set to use umsg for everything, even between ranks on one host."""

    def __init__(self, prefix):
        self.python, self.test_options = prefix / "bin/python3", []
        launcher = prefix / "bin/mpiexec"
        version = subprocess.run([launcher, "--version"], capture_output=True, text=True).stdout
        self.how = {"launcher": [launcher, *OPEN_MPI[1:]], "options": OVER_UMSG}
        if "HYDRA" in version:
            self.name = "MPICH"
            self.how = {"launcher": [launcher], "options": ["-launcher", "fork"],
                        "env": {"MPIR_CVAR_CH4_NETMOD": "ofi", "MPIR_CVAR_NOLOCAL": 1}}
        elif re.search(r"\) 4\.", version):
            self.name = "Open MPI 4"
            self.how["env"] = {"OMPI_MCA_osc": "pt2pt"}
            self.test_options = ["--no-threads"]  # with them, it has no windows
        else:
            self.name = "Open MPI 5"
            self.how["options"] = [*OVER_UMSG[:9], "--mca", "btl", "self,ofi", "--mca", "osc",
                                   "rdma", "--mca", "opal_common_ofi_provider_include", "umsg"]
            self.how["env"] = {"LD_LIBRARY_PATH": prefix / "lib"}


def fabtests(arguments):
    suite = Fabtests(arguments.path, arguments.prefix and arguments.prefix / "lib")
    for command, paired in suite.commands().items():
        unfit = next((why for pattern, why in UNFIT.items() if re.search(pattern, command)), None)
        yield command, unfit or functools.partial(suite.run, command=command, paired=paired)


def mpi4py(arguments):
    mpi = Mpi(arguments.prefix or Path("/usr"))
    tests = arguments.path.resolve() / "test"

    def run(lab, timeout, name):
        a, b = lab.memif_nodes()
        # mpi4py 3, which Debian 12 has, starts its tests in another way.
        command = ([tests / "main.py", name] if (tests / "main.py").exists() else
                   [tests / "runtests.py", "--no-builddir", "-i", f"^{name}$"])
        job = mpirun(lab, on(*[(a, b)[rank % 2] for rank in range(arguments.ranks)]), mpi.python,
                     "-B", *command, "-v", *mpi.test_options, cwd=lab.folder,
                     **mpi.how).wait(timeout=timeout)
        output = job.stdout + job.stderr
        ran, = {int(count) for count in re.findall(r"Ran (\d+) tests?", output)}
        skipped = max(map(int, re.findall(r"skipped=(\d+)", output)), default=0)
        assert b.counter("native.messages_delivered") > 0 or ran == skipped, "umsg was not used"
        return f"{ran - skipped} tests" + (f", and {skipped} that it skips" if skipped else "")

    for file in sorted(file for pattern in MPI4PY_FILES for file in tests.glob(pattern)):
        yield file.stem, functools.partial(run, name=file.stem)


def hpcc(arguments):
    mpi = Mpi(arguments.prefix or Path("/usr"))

    def run(lab, timeout):
        a, b = lab.memif_nodes()
        run_hpcc(lab, on(a, b, a, b), 200, timeout, arguments.path.resolve(), **mpi.how)
        assert b.counter("native.bytes_delivered") > 100 << 20, "umsg was not used"

    yield f"hpcc on {mpi.name}", run


def attempt(run, timeout):
    """Returns the verdict, and what else there is to say."""
    if isinstance(run, str):
        return "unfit", f"needs {run}"
    with Lab() as lab:
        try:
            return "passed", run(lab, timeout=timeout) or ""
        except AssertionError as error:
            tails = [f"{process}: {process.tail()}" for process in lab.processes
                     if process.stdout + process.stderr and not process.stdout.startswith("ready")]
            return "FAILED", "\n".join([str(error).splitlines()[0], *tails])


def main():
    suites = {suite.__name__: suite for suite in (fabtests, mpi4py, hpcc)}
    parser = argparse.ArgumentParser(prog="devtools/mpi-suites.sh", description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("path", type=Path, help="a checkout of libfabric or mpi4py, or hpcc itself")
    parser.add_argument("--prefix", type=lambda text: Path(text).resolve(strict=False),
                        help="where libfabric, MPI and mpi4py are installed (/usr)")
    parser.add_argument("-k", metavar="REGEX", type=re.compile, default="",
                        help="run only what matches")
    parser.add_argument("--ranks", type=int, default=2, help="of mpi4py (2)")
    parser.add_argument("--timeout", type=int, default=120, help="seconds for each run (120)")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up, as after Ctrl-C
    if os.geteuid() != 0:
        parser.error("it needs root, for network namespaces")
    try:
        runs = [run for run in suites[arguments.suite](arguments) if arguments.k.search(run[0])]
    except OSError as error:
        parser.error(str(error))
    if not runs:
        parser.error(f"{arguments.path} has no test to run")
    verdicts = collections.Counter()
    for name, run in runs:
        start = time.monotonic()
        verdict, remark = attempt(run, arguments.timeout)
        verdicts[verdict] += 1
        print(f"{verdict:6} {time.monotonic() - start:5.1f} s  {name}  {remark}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    sys.exit(verdicts["FAILED"] > 0)


if __name__ == "__main__":
    main()
