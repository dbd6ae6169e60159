#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/test.sh [PYTEST-OPTION...]
# Build, lint and run every test. The last line counts the results.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1

options=("$@")
reports=build/reports
stages=()
declare -A started
# A sanitizer's report needs only line numbers, which are quicker to compile.
checking=(-Ddebug=false -Dc_args=-g1 "-Ddpdk_source=${DPDK_SOURCE:-$PWD/build/dpdk-source}")

# Run a stage, which may leave a report in $reports for tally.py, and note how it ended.
stage() {
	local name=$1 start=$SECONDS status=0

	echo "== $name"
	"${@:2}" || status=$?
	echo "== $name: exit status $status after $((SECONDS - start)) s"
	stages+=("$name=$status")
	return $status
}

meson_test() {
	local name=$1 folder=$2 status=0

	rm -f "$folder/meson-logs/testlog.json"
	meson test -C "$folder" --print-errorlogs "${@:3}" || status=$?
	cp "$folder/meson-logs/testlog.json" "$reports/$name.json"
	return $status
}

# Build what meson_test would run, and run none of it.
meson_build() {
	meson test --wrapper true -C "$@"
}

sanitized() {
	[ -e build-sanitize/build.ninja ] ||
		meson setup build-sanitize -Db_sanitize=address,undefined -Doptimization=1 \
			-Dwerror=true "${checking[@]}" >/dev/null || return
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
		"$@" build-sanitize --suite unit --suite sim
}

racing() {
	[ -e build-races/build.ninja ] ||
		CC=clang meson setup build-races -Db_sanitize=thread -Db_lundef=false -Doptimization=1 \
			"${checking[@]}" >/dev/null || return
	"$@" build-races --suite rings
}

system_tests() {
	/usr/bin/python3 -m pytest "--junitxml=$reports/$1.xml" "${@:2}" "${options[@]}" && return
	# Status 5 is for no tests, which is no failure if the caller has picked some.
	[ $? = 5 ] && [ ${#options[@]} -gt 0 ]
}

# The system tests mostly wait, which leaves time for work that no clock limits.
beside() {
	set -m # a process group for each, so that all of it can be ended
	{
		renice -n 19 -p $BASHPID >/dev/null
		"${@:2}"
	} </dev/null >"$reports/$1.log" 2>&1 &
	started[$1]=$!
	set +m
}

finish() {
	local status=0

	wait "${started[$1]}" || status=$?
	cat "$reports/$1.log"
	return $status
}

trap 'jobs -pr | xargs -r -I{} kill -- -{}' EXIT
rm -rf "$reports"
mkdir -p "$reports"
if stage build devtools/build.sh --all; then
	stage meson meson_test meson build
	beside sanitizers sanitized meson_build
	beside races racing meson_build
	beside fuzz devtools/fuzz.sh
	beside lint devtools/lint.sh
	# A new worker would only run again the test that ended the last.
	stage system system_tests system -m "not alone" -n $(($(nproc) + 1)) --dist loadfile \
		--max-worker-restart 0
	stage fuzz finish fuzz
	stage lint finish lint
	wait
	stage sanitizers sanitized meson_test sanitizers
	stage races racing meson_test races
	stage alone system_tests alone -m alone
fi
/usr/bin/python3 devtools/tally.py "$reports" "${stages[@]}"
