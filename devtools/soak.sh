#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# The ten-minute soak: two daemons, 32 applications, random kills and link cuts. Needs root.
set -e
cd "$(dirname "$0")/.."
[ "$(id -u)" = 0 ] || { echo "soak.sh: needs root" >&2 && exit 1; }
devtools/build.sh --all
exec /usr/bin/python3 -m pytest --full --capture=no test/system/test_soak.py "$@"
