# SPDX-License-Identifier: BSD-3-Clause
"""libfabric and MPI, pointed at the provider that is built here."""

import re

from .build import BUILD

PROVIDER = {"FI_PROVIDER_PATH": BUILD / "lib/fabric", "FI_PROVIDER": "umsg"}

OVER_UMSG = ["--mca", "pml", "cm", "--mca", "mtl", "ofi", "--mca", "mtl_ofi_provider_include",
             "umsg", "--mca", "btl", "self", "--mca", "oob_tcp_if_include", "lo"]

# HPL's input: one problem of order N in blocks of 80, on a grid of 2 by 2 ranks.
HPCC_INPUT = ["", "", "HPL.out", 8, 1, "{order}", 1, 80, 0, 1, 2, 2, 16.0, 1, 2, 1, 4, 1, 2, 1, 1,
              1, 1, 1, 1, 2, 64, 0, 0, 1, 8, "", 0, 1200, 0, 40]
OPEN_MPI = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]


def mpirun(lab, ranks, *command, launcher=OPEN_MPI, options=OVER_UMSG, host=None, env=None,
           **process_options):
    """Start `ranks`, each a pair: mpirun's options for it, and words to put before the command.

    By default they run on a new host with only a loopback interface, so only umsg leads out.
    """
    argv = [*launcher, *options]
    for placement, prefix in ranks:
        argv += ["-n", 1, *placement, "setpriv", "--pdeathsig=KILL", *prefix, *command, ":"]
    env = PROVIDER | {"TMPDIR": lab.folder, "OPENBLAS_NUM_THREADS": 1} | (env or {})
    return (host or lab.host()).start(*argv[:-1], env=env, **process_options)


def on(*nodes):
    """A rank on each of these nodes."""
    return [([], ["env", f"UMSG_NODE={node.name}"]) for node in nodes]


def run_hpcc(lab, ranks, order, timeout, program="hpcc", **options):
    """Run it on four ranks, and check its report. `options` go to mpirun()."""
    folder = lab.temporary_folder(lab.folder)
    lines = "".join(f"{value} .\n" for value in HPCC_INPUT)
    (folder / "hpccinf.txt").write_text(lines.format(order=order))
    mpirun(lab, ranks, program, cwd=folder, **options).wait(timeout=timeout)
    report = (folder / "hpccoutf.txt").read_text()
    summary = dict(re.findall(r"^(\w+)=(.*)$", report, re.MULTILINE))
    assert summary["Success"] == "1" and summary["CommWorldProcs"] == "4"
    assert summary["MPIRandomAccess_Errors"] == summary["MPIRandomAccess_LCG_Errors"] == "0"
    assert float(summary["MPIFFT_maxErr"]) < 1e-12
    assert "PASSED" in report and "FAILED" not in report
    assert set(re.findall(r"Node\(s\) with error (\d+)", report)) == {"0"}
