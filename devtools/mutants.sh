#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/mutants.sh
# Test the simulator: put five bugs into a copy of the native protocol, one at a time, and check
# that the quick set of random runs catches each.
set -euo pipefail
cd "$(dirname "$0")/.."

copy=build-mutants
status=0

quick_set() {
	ninja -C "$copy/build" test/sim/umsg-sim >/dev/null || exit 1
	"$copy/build/test/sim/umsg-sim" random >"$copy/output" 2>&1
}

# usage: mutate DESCRIPTION FILE TEXT REPLACEMENT
mutate() {
	local file=lib/native/$2 source

	source=$(<"$file")
	if [[ $source != *"$3"* ]]; then
		echo "mutants.sh: $file no longer has '$3'" >&2
		exit 1
	fi
	echo "${source/"$3"/"$4"}" >"$copy/$file"
	if quick_set; then
		echo "MISSED: $1"
		status=1
	else
		echo "caught: $1"
		head -n 2 "$copy/output" | sed 's/^ */    /'
	fi
	cp "$file" "$copy/$file"
}

rm -rf "$copy"
mkdir "$copy"
tar -c --anchored --exclude="./build*" --exclude=./.git . | tar -x -C "$copy"
meson setup "$copy/build" "$copy" -Doptimization=1 -Ddebug=false \
	"-Ddpdk_source=${DPDK_SOURCE:-$PWD/build/dpdk-source}" >/dev/null
if ! quick_set; then
	cat "$copy/output" >&2
	exit 1
fi

mutate "a restarted receiver takes an old first frame" admission.c \
	'memory_span(native);' 'NEVER;'
mutate "a refusal confirms all that was sent" restart.c \
	'uint64_t delivered = rte_be_to_cpu_64(notice->delivered)' 'uint64_t delivered = tx->highest'
mutate "bytes copied straight into a message go unchecked" input.c \
	'if (packet->verified)' 'if (true)'
mutate "a lost last frame is never probed for" flow.c \
	'tx->probe = true' 'tx->probe = false'
mutate "a stream that ends keeps its held frames" receiver.c \
	'held_drop_after(&rx->held, &pair->flow->held_share, NULL);' ''
exit $status
