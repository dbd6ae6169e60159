#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/mpi-speed.sh latency | bandwidth | memif | overhead  [--rounds N] [--only TEXT]
# Print the MPI tables of docs/libfabric.md and docs/internals/libfabric.md.
# Run devtools/build.sh --all first.
exec /usr/bin/python3 "$(dirname "$0")/../test/system/mpi_speed.py" "$@"
