#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/test-release.sh [packages|clone|tarball]...
# Try what a newcomer would, each in a clean Debian 12 chroot. The default is all three.
set -euo pipefail
cd "$(dirname "$0")/.."

apt_install() {
	apt-get -qq -y --no-install-recommends install "$@" >/dev/null
}

# wait_for FILE TEXT
wait_for() {
	timeout 60 sh -c "until grep -qs '$2' $1; do sleep 0.1; done"
}

prepare_packages() {
	devtools/package.sh
	command -v lintian >/dev/null || apt_install lintian
	lintian --fail-on error build/packages/*.changes
}

inside_packages() {
	local debs=/checkout/build/packages

	apt_install gcc libc6-dev pkgconf "$debs"/{librte-umsg1,librte-umsg-dev,python3-umsg,umsg}_*.deb
	if dpkg -l | grep -E 'dpdk|librte-eal'; then
		echo "an application's packages brought DPDK in" >&2
		exit 1
	fi
	awk '/^```/ && inside { exit } inside; /^```c$/ { inside = 1 }' /checkout/README.md >readme.c
	# shellcheck disable=SC2046 # one word for each flag
	cc -Wall -Werror readme.c -o /usr/local/bin/readme $(pkg-config --cflags --libs rte_umsg)

	apt_install "$debs"/{librte-net-umsg1,umsgd}_*.deb
	umsgd --group umsg --dev memif:/run/wire --ip 10.0.0.1/24 >a.log &
	umsgd --name b --dev memif:/run/wire --ip 10.0.0.2/24 >b.log &
	wait_for a.log ready
	wait_for b.log ready
	umsg --node b echo 7000 2>echo.log &
	wait_for echo.log listening
	timeout 60 setpriv --reuid nobody --regid nogroup --groups umsg /usr/local/bin/readme |
		grep hello
	timeout 60 python3 -c 'import umsg; print(umsg.Endpoint().call("10.0.0.2:7000", b"hi").data)' |
		grep hi

	apt_install dpdk-dev "$debs"/*.deb
	umsgd --name c --dev memif:/run/wire2 --ip 10.0.1.1/24 >c.log &
	wait_for c.log ready
	dpdk-testpmd --no-pci --no-huge -m 512 --lcores 0@0,1@0 \
		--vdev net_umsg0,dev=memif:/run/wire2,ip=10.0.1.2/24,name=testpmd \
		-- --total-num-mbufs 4096 --stats-period 1 >testpmd.log &
	wait_for testpmd.log 'NIC statistics'
	umsg --node testpmd echo 7000 2>echo2.log &
	wait_for echo2.log listening
	umsg --node c ping --quiet 10.0.1.2:7000

	apt-get -qq -y purge librte-umsg1 umsg-doc >/dev/null
}

prepare_clone() {
	rm -rf build/release.git
	git clone --quiet --bare . build/release.git
}

inside_clone() {
	apt_install git
	git clone --quiet file:///checkout/build/release.git umsg
	umsg/devtools/demo.sh
}

prepare_tarball() {
	devtools/build.sh umsg:executable
	rm -rf build/meson-dist
	meson dist -C build --no-tests --formats gztar
}

inside_tarball() {
	tar -xf /checkout/build/meson-dist/umsg-*.tar.gz
	cd umsg-*/
	devtools/demo.sh
}

if [ "${1-}" = --inside ]; then
	cd /root
	[ "$2" = tarball ] || apt-get -qq update
	"inside_$2"
	exit
fi
[ $# -gt 0 ] || set -- packages clone tarball
for way in "$@"; do
	if ! declare -F "prepare_$way" >/dev/null; then
		echo "usage: devtools/test-release.sh [packages|clone|tarball]..." >&2
		exit 2
	fi
	"prepare_$way"
	devtools/chroot.sh bookworm /checkout/devtools/test-release.sh --inside "$way"
	echo "== $way: passed"
done
