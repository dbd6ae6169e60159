#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/test-debian13.sh [PYTEST-ARGUMENT...]
# Build on Debian 13's DPDK 24.11 in a chroot, and run the unit tests and the memif tests there.
set -euo pipefail

if [ "${1-}" != --inside ]; then
	exec "$(dirname "$0")/chroot.sh" trixie /checkout/devtools/test-debian13.sh --inside "$@"
fi
shift
[ $# -gt 0 ] || set -- test/system/test_{calls,cli,control,engines,ethdev,examples,keys}.py \
	test/system/test_{native,python,python_aio,systemd,takeover,takeover_faults,umsgd,workers}.py

apt-get -qq update
apt-get -qq -y --no-install-recommends install check dpdk-dev iproute2 libfabric-dev procps \
	python3-dev python3-pytest >/dev/null
useradd --create-home tester
cd ~tester
tar -c -C /checkout --anchored --exclude='./build*' --exclude=./.git . | tar -x
devtools/build.sh
echo "Testing on DPDK $(pkg-config --modversion libdpdk)"

# Without root, the tests that need a wire other than memif are skipped.
chown -R tester .
runuser -u tester -- meson test -C build --print-errorlogs --suite unit
runuser -u tester -- python3 -m pytest -q "$@"
