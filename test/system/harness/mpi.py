# SPDX-License-Identifier: BSD-3-Clause
"""Debian's libfabric and Open MPI, pointed at the provider that is built here."""

from .build import BUILD

PROVIDER = {"FI_PROVIDER_PATH": BUILD / "lib/fabric", "FI_PROVIDER": "umsg"}

OVER_UMSG = ["--mca", "pml", "cm", "--mca", "mtl", "ofi", "--mca", "mtl_ofi_provider_include",
             "umsg", "--mca", "btl", "self"]


def mpirun(lab, ranks, *command, options=OVER_UMSG, host=None, **process_options):
    """Start one rank for each list of words in `ranks`, which goes before the command.

    They run on a host with nothing but a loopback interface, so only umsg joins them to anything.
    """
    argv = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
            "--mca", "oob_tcp_if_include", "lo", *options]
    for prefix in ranks:
        argv += ["-n", 1, "setpriv", "--pdeathsig=KILL", *prefix, *command, ":"]
    env = PROVIDER | {"TMPDIR": lab.folder, "OPENBLAS_NUM_THREADS": 1}
    return (host or lab.host()).start(*argv[:-1], env=env, **process_options)


def on(*nodes):
    """A rank on each of these nodes."""
    return [["env", f"UMSG_NODE={node.name}"] for node in nodes]
