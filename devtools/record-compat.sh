#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/record-compat.sh abi|wire
# Record this tree's ABI, or a new wire version, in test/compat. CONTRIBUTING.md says when.
set -euo pipefail
cd "$(dirname "$0")/.."

case $* in
abi | wire) ;;
*)
	echo "usage: devtools/record-compat.sh abi|wire" >&2
	exit 2
	;;
esac
if [ "$1" = wire ] && [ "$EUID" != 0 ]; then
	echo "record-compat.sh: recording the wire needs root, for network namespaces" >&2
	exit 1
fi
devtools/build.sh --all umsgd:executable rte_umsg:shared_library bridge:executable
/usr/bin/python3 test/system/compat.py "$@"
