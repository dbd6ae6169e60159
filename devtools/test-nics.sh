#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/test-nics.sh [PROFILE...] [-- PYTEST-ARGUMENT...]
# Run the system tests that need only a wire over each model of a NIC, or over those named.
set -euo pipefail
cd "$(dirname "$0")/.."

profiles=()
while [ $# -gt 0 ] && [ "$1" != -- ]; do
	profiles+=("$1")
	shift
done
[ $# = 0 ] || shift
[ ${#profiles[@]} -gt 0 ] || read -ra profiles < <(
	cd test/system && /usr/bin/python3 -c 'import harness; print(*harness.PROFILES)')

devtools/build.sh --all
failed=()
for profile in "${profiles[@]}"; do
	echo "== $profile"
	/usr/bin/python3 -m pytest -q --nic "$profile" "$@" \
		test/system/test_{engines,faults,insight,ip,native,tcp,tcp_faults,zero_copy}.py ||
		failed+=("$profile")
done
if [ ${#failed[@]} -gt 0 ]; then
	echo "failed on: ${failed[*]}" >&2
	exit 1
fi
