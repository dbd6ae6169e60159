#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/coverage.sh
# Count the lines of lib/ and drivers/ that the unit, simulator and system tests run.
# It fails if a test does, or below 90%. The pages in build-coverage/report/ show each line.
set -euo pipefail
cd "$(dirname "$0")/.."

devtools/build.sh --all --prepare
# Plain counters lose updates between threads.
[ -e build-coverage/build.ninja ] ||
	meson setup build-coverage -Db_coverage=true -Doptimization=g \
		-Dc_args=-fprofile-update=atomic "-Ddpdk_source=${DPDK_SOURCE:-$PWD/build/dpdk-source}"
meson compile -C build-coverage
find build-coverage -name '*.gcda' -delete

# Programs that run as another user cannot save their counts, and must not complain on stderr.
export GCOV_ERROR_FILE=/dev/null
status=0
meson test -C build-coverage --print-errorlogs --timeout-multiplier 5 --no-suite sim-long ||
	status=1
UMSG_BUILD=build-coverage UMSG_COVERAGE=1 /usr/bin/python3 -m pytest -q test/system || status=1

mkdir -p build-coverage/report
gcovr build-coverage --filter lib/ --filter drivers/ --fail-under-line 90 --txt \
	--html-details build-coverage/report/index.html || status=1
exit $status
