#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/test.sh [PYTEST-OPTION...]
# Build, lint and run every test. The last line counts the results.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1

reports=build/reports
stages=()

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

sanitized_test() {
	[ -e build-sanitize/build.ninja ] ||
		meson setup build-sanitize -Db_sanitize=address,undefined -Doptimization=1 \
			-Dwerror=true "-Ddpdk_source=${DPDK_SOURCE:-$PWD/build/dpdk-source}" >/dev/null ||
		return
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
		meson_test sanitizers build-sanitize --suite unit --suite sim
}

race_test() {
	[ -e build-races/build.ninja ] ||
		CC=clang meson setup build-races -Db_sanitize=thread -Db_lundef=false -Doptimization=1 \
			"-Ddpdk_source=${DPDK_SOURCE:-$PWD/build/dpdk-source}" >/dev/null ||
		return
	meson_test races build-races --suite rings
}

finish_lint() {
	local status=0

	wait "$1" || status=$?
	cat "$reports/lint.log"
	return $status
}

rm -rf "$reports"
mkdir -p "$reports"
if stage build devtools/build.sh --all; then
	stage meson meson_test meson build
	stage sanitizers sanitized_test
	stage races race_test
	stage fuzz devtools/fuzz.sh
	# The system tests mostly wait, which leaves time for the linters.
	nice -n 19 devtools/lint.sh >"$reports/lint.log" 2>&1 &
	stage system /usr/bin/python3 -m pytest "--junitxml=$reports/system.xml" "$@"
	stage lint finish_lint $!
fi
/usr/bin/python3 devtools/tally.py "$reports" "${stages[@]}"
