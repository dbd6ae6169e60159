#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/mpi-suites.sh fabtests CHECKOUT | mpi4py CHECKOUT | hpcc PROGRAM  [OPTION...]
# Run other projects' tests over the libfabric provider. Run devtools/build.sh --all first.
exec /usr/bin/python3 "$(dirname "$0")/../test/system/mpi_suites.py" "$@"
