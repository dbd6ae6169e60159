#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/package.sh
# Build the Debian packages into build/packages/. Only installing what is missing needs root.
set -euo pipefail
cd "$(dirname "$0")/.."

devtools/build.sh --prepare
if ! dpkg-checkbuilddeps 2>/dev/null; then
	as_root=()
	[ "$EUID" = 0 ] || as_root=(sudo)
	"${as_root[@]}" apt-get -qq update || true
	"${as_root[@]}" apt-get -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 build-dep .
fi
DPDK_SOURCE=$(realpath "${DPDK_SOURCE:-build/dpdk-source}")
export DPDK_SOURCE

# debhelper writes all over its tree, so it gets a copy.
rm -rf build/packages
mkdir -p build/packages/source
tar -c --anchored --exclude='./build*' --exclude=./.git . | tar -x -C build/packages/source
(cd build/packages/source && dpkg-buildpackage --build=binary --no-sign) >&2
rm -rf build/packages/source
ls build/packages/*.deb
