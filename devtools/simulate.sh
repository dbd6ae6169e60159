#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/simulate.sh [FIRST-SEED [COUNT]]
# The long run of the simulator: COUNT random seeds (100,000) over each transport and with keys,
# a hundredth as many with slow readers, and every figure.
set -euo pipefail
cd "$(dirname "$0")/.."

sim=build/test/sim/umsg-sim
first=${1-0}
count=${2-100000}
status=0

# usage: run NAME FAMILY COUNT [OPTION]
run() {
	"$sim" "${@:4}" "$2" "$first" "$3" | sed "s/^/$1, $2: /"
}

# usage: run_both NAME [OPTION]
run_both() {
	local failed=0

	run "$1" random "$count" "${@:2}" || failed=1
	run "$1" readers $(((count + 99) / 100)) "${@:2}" || failed=1
	return $failed
}

devtools/build.sh umsg-sim
run_both TCP --tcp &
run_both native || status=1
wait $! || status=1
run_both stream --stream &
run UDP random "$count" --udp || status=1
run native keyed "$count" || status=1
wait $! || status=1
"$sim" figures '' || status=1
exit $status
