#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/simulate.sh [FIRST-SEED [COUNT]]
# The long run of the simulator: COUNT seeds (100,000) over each protocol, and every figure.
set -euo pipefail
cd "$(dirname "$0")/.."

sim=build/test/sim/umsg-sim
first=${1-0}
count=${2-100000}
status=0

devtools/build.sh umsg-sim
"$sim" --tcp random "$first" "$count" | sed 's/^/TCP: /' &
"$sim" random "$first" "$count" | sed 's/^/native: /' || status=1
wait $! || status=1
"$sim" figures '' || status=1
exit $status
