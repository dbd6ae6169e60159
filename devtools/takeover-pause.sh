#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/takeover-pause.sh [PORT...] [--endpoints N] [--rounds N]
# Print the pauses of docs/upgrade.md. Run devtools/build.sh --all first; all but memif need root.
exec /usr/bin/python3 "$(dirname "$0")/../test/system/takeover_pause.py" "$@"
