#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# The soak: two daemons and 32 applications, with takeovers, kills and link cuts. It lasts an hour,
# or $UMSG_SOAK_MINUTES. Needs root.
set -e
cd "$(dirname "$0")/.."
[ "$(id -u)" = 0 ] || { echo "soak.sh: needs root" >&2 && exit 1; }
devtools/build.sh --all
exec /usr/bin/python3 -m pytest --full --capture=no test/system/test_soak.py "$@"
