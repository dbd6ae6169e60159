# SPDX-License-Identifier: BSD-3-Clause
"""Debian's libfabric and Open MPI, pointed at the provider that is built here."""

from .build import BUILD

PROVIDER = {"FI_PROVIDER_PATH": BUILD / "lib/fabric", "FI_PROVIDER": "umsg"}

OVER_UMSG = ["--mca", "pml", "cm", "--mca", "mtl", "ofi", "--mca", "mtl_ofi_provider_include",
             "umsg", "--mca", "btl", "self", "--mca", "oob_tcp_if_include", "lo"]


def mpirun(lab, ranks, *command, options=OVER_UMSG, host=None, **process_options):
    """Start `ranks`, each a pair: mpirun's options for it, and words to put before the command.

    By default they run on a new host with only a loopback interface, so only umsg leads out.
    """
    argv = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *options]
    for placement, prefix in ranks:
        argv += ["-n", 1, *placement, "setpriv", "--pdeathsig=KILL", *prefix, *command, ":"]
    env = PROVIDER | {"TMPDIR": lab.folder, "OPENBLAS_NUM_THREADS": 1}
    return (host or lab.host()).start(*argv[:-1], env=env, **process_options)


def on(*nodes):
    """A rank on each of these nodes."""
    return [([], ["env", f"UMSG_NODE={node.name}"]) for node in nodes]
