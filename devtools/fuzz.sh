#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
set -euo pipefail
cd "$(dirname "$0")/.."

usage() {
	cat <<'END'
usage: devtools/fuzz.sh [SECONDS [channel|frames|handover|parsers...]]

Build the fuzzers into build-fuzz/, with ASan and UBSan, and run each for SECONDS. The inputs that
they find are kept for the next run. Without SECONDS, make a short fixed run from the seeds alone.
An input that fails is saved in build-fuzz/; give it to the fuzzer as an argument to replay it.
END
}

# Each line of a seed file is one input, with printf's escapes, or a comment.
unpack_seeds() {
	local line count=0

	while IFS= read -r line; do
		count=$((count + 1))
		printf '%b' "$line" >"$2/seed-$count"
	done < <(grep -v '^# ' "test/fuzz/seeds/$1.txt")
}

case ${1-} in
-h | --help)
	usage
	exit
	;;
*[!0-9]*)
	usage >&2
	exit 2
	;;
esac

seconds=${1-}
names=("${@:2}")
[ ${#names[@]} -gt 0 ] || names=(channel frames handover parsers)
declare -A quick_runs=([channel]=2000 [frames]=2000 [handover]=400 [parsers]=20000)

[ -e build-fuzz/build.ninja ] ||
	CC=clang meson setup build-fuzz -Dfuzzers=true -Db_sanitize=address,undefined \
		-Db_lundef=false -Doptimization=1 -Ddebug=false -Dc_args=-g1 \
		"-Ddpdk_source=${DPDK_SOURCE:-$PWD/build/dpdk-source}" >/dev/null
ninja -C build-fuzz --quiet "${names[@]/#/test/fuzz/fuzz-}"

export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
for name in "${names[@]}"; do
	corpus=build-fuzz/corpus-$name
	limit=("-max_total_time=$seconds")
	if [ -z "$seconds" ]; then
		corpus=build-fuzz/quick-$name
		limit=(-seed=1 "-runs=${quick_runs[$name]}")
		rm -rf "$corpus"
	fi
	mkdir -p "$corpus"
	unpack_seeds "$name" "$corpus"
	log=build-fuzz/$name.log
	# With this many features, the entropic schedule costs more than the inputs that it picks.
	if ! "build-fuzz/test/fuzz/fuzz-$name" "${limit[@]}" -max_len=1200 -len_control=10 \
		-entropic=0 -timeout=120 "-artifact_prefix=build-fuzz/$name-" "$corpus" 2>"$log"; then
		tail -n 80 "$log" >&2
		exit 1
	fi
	echo "$name: $(grep -E '^#[0-9]+\s+DONE' "$log" | tr -s '\t ' ' ')"
done
