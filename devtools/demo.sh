#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Build, start two nodes joined by shared memory, send a file and time some round trips.
# It needs no NIC and no hugepages, and root only to install missing packages.
set -euo pipefail
cd "$(dirname "$0")/.."

devtools/build.sh umsgd:executable umsg:executable umsg-perf:executable
PATH=$PWD/build/bin:$PATH
work=$(mktemp -d /tmp/umsg-demo.XXXXXX)
export UMSG_RUNTIME_DIR=$work

clean_up() {
	# shellcheck disable=SC2046 # one word for each job
	kill $(jobs -p) 2>/dev/null || true
	wait
	rm -rf "$work"
}
trap clean_up EXIT

# start LOG TEXT COMMAND...: run a command in the background, and wait until it has logged TEXT.
start() {
	local log=$work/$1 text=$2

	shift 2
	echo "\$ $* &"
	: >"$log.err"
	"$@" >"$log" 2>"$log.err" &
	for _ in {1..600}; do
		! grep -qs "$text" "$log" "$log.err" || return 0
		kill -0 $! 2>/dev/null || break
		sleep 0.1
	done
	cat "$log.err" >&2
	echo "demo.sh: $1 did not start" >&2
	exit 1
}

run() {
	echo "\$ $*"
	"$@"
}

printf '\nStart two nodes.\n'
start a '^ready$' umsgd --name a --dev "memif:$work/wire" --ip 10.0.0.1/24
start b '^ready$' umsgd --name b --dev "memif:$work/wire" --ip 10.0.0.2/24

printf '\nSend 64 MiB from a to b.\n'
head -c 64M /dev/urandom >"$work/sent"
start received listening umsg --node b recv 7000
run umsg --node a send 10.0.0.2:7000 "$work/sent"
wait $!
run cmp "$work/sent" "$work/received"
echo "The file arrived intact."

printf '\nTime round trips. The four processes share %s cores here.\n' "$(nproc)"
start echo listening umsg --node b echo 7001
run umsg --node a ping --count 2000 --quiet 10.0.0.2:7001

if [ "$(nproc)" -ge 2 ]; then
	printf '\nTime them with a core for each side, beside bare frames on the same wire.\n'
	run umsg-perf rtt --wire memif --layout inline
fi
