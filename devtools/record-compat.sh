#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/record-compat.sh abi|wire|sealed
# Record this version's ABI, or a new wire version, plain or encrypted, in test/compat.
# CONTRIBUTING.md says when.
set -euo pipefail
cd "$(dirname "$0")/.."

case $* in
abi | wire | sealed) ;;
*)
	echo "usage: devtools/record-compat.sh abi|wire|sealed" >&2
	exit 2
	;;
esac
if [ "$1" != abi ] && [ "$EUID" != 0 ]; then
	echo "record-compat.sh: recording the wire needs root, for network namespaces" >&2
	exit 1
fi
devtools/build.sh --all umsgd:executable rte_umsg:shared_library bridge:executable
/usr/bin/python3 test/system/compat.py "$@"
