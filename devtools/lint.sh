#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/lint.sh [FILE|FOLDER...]
# Check the named files, or all of them. clang-tidy reads build/compile_commands.json.
set -uo pipefail
top=$(realpath "$(dirname "$0")/..")

paths=()
for path in "$@"; do
	paths+=("$(realpath -e --relative-to="$top" "$path")") || exit 2
done
cd "$top" || exit 1
[ $# -gt 0 ] || paths=(.ci app debian devtools drivers examples lib python setup.py test)

# Run a command on the files whose path matches a regular expression, if there are any.
check() {
	find "${paths[@]}" -type f | { grep -E "$1" || true; } | sort |
		xargs -r -d '\n' "${@:2}" || status=1
}

status=0
# shellcheck disable=SC2016 # awk's own $0
check '\.(c|h|cc|pyi?|sh|lua)$|meson\.build$' awk '
	FNR <= 2 && /SPDX-License-Identifier: BSD-3-Clause/ { nextfile }
	FNR == 2 { print FILENAME ": no SPDX line"; failed = 1; nextfile }
	END { exit failed }'
check '\.(c|h|cc)$' clang-format --dry-run --Werror
check '\.(sh|postinst|prerm)$|^\.ci/run$' shellcheck --external-sources
check '\.py$' /usr/bin/python3 -m flake8 --max-line-length 100
check '^(app|devtools|examples|python)/.*\.pyi?$' env MYPYPATH=python \
	/usr/bin/python3 -m mypy --strict --no-error-summary
/usr/bin/python3 devtools/check-includes.py || status=1
# At its default of 225,000 nodes a function, the analyzer takes four times as long.
check '\.c$' -n 1 -P "$(nproc)" clang-tidy -p build --quiet --extra-arg=-fno-caret-diagnostics \
	--extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=20000}
exit $status
