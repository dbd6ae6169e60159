#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: devtools/test-release.sh [packages|upgrade|clone|tarball]...
# Try what a user would, each in a clean Debian 12 chroot. The default is all four.
# The clone and the tarball are of the last commit.
set -euo pipefail
cd "$(dirname "$0")/.."

# The newest release before this one, whose packages are upgraded.
read -r previous previous_commit < <(
	awk -v this="$(sed -n '1s/.*(\(.*\)).*/\1/p' debian/changelog)" \
		'!/^#/ && $1 != this { last = $0 } END { print last }' test/compat/releases.txt)
previous_tree=build/releases/$previous-packaged
debs=/checkout/build/packages

apt_install() {
	apt-get -qq -y --no-install-recommends install "$@" >/dev/null
}

# compile SOURCE PROGRAM
compile() {
	# shellcheck disable=SC2046 # one word for each flag
	cc -Wall -Werror "$1" -o "/usr/local/bin/$2" $(pkg-config --cflags --libs rte_umsg)
}

# start LOG TEXT COMMAND...: run a command in the background, and wait until it has logged TEXT.
start() {
	"${@:3}" >"$1" 2>&1 &
	timeout 60 sh -c "until grep -qs '$2' $1; do sleep 0.1; done" && return
	cat "$1" >&2
	exit 1
}

node=(umsgd --group users --dev memif:/run/wire --ip 10.0.0.1/24)

# The node "default", whose process is $node_pid, and a peer that echoes at 10.0.0.2:7000.
start_nodes() {
	start a.log ready "${node[@]}"
	node_pid=$!
	start b.log ready umsgd --name b --dev memif:/run/wire --ip 10.0.0.2/24
	start echo.log listening umsg --node b echo 7000
}

as_user() {
	timeout 60 setpriv --reuid nobody --regid nogroup --groups users "$@"
}

say_hello() {
	as_user "/usr/local/bin/$1" 10.0.0.2:7000 | grep -x hello
}

call_from_python() {
	as_user "$1" -I - <<'END'
import asyncio
import umsg.aio

async def call(data):
    async with umsg.aio.Endpoint() as ep:
        return await ep.call("10.0.0.2:7000", data)

with umsg.Endpoint() as ep:
    assert ep.call("10.0.0.2:7000", b"blocking").data == b"blocking"
assert asyncio.run(call(b"asyncio")).data == b"asyncio"
print("umsg", umsg.__version__, "in", umsg.__file__, "makes calls")
END
}

build_packages() {
	[ -n "${packages_built-}" ] || devtools/package.sh
	packages_built=1
}

prepare_packages() {
	build_packages
	command -v lintian >/dev/null || apt_install lintian
	lintian --fail-on error,warning build/packages/*.changes
}

inside_packages() {
	local doc=/usr/share/doc/umsg

	apt_install gcc libc6-dev pkgconf libfabric-bin \
		"$debs"/{librte-umsg1,librte-umsg-dev,libfabric-umsg,python3-umsg,umsg,umsg-doc}_*.deb
	if dpkg -l | grep -E 'dpdk|librte-eal'; then
		echo "an application's packages brought DPDK in" >&2
		exit 1
	fi
	diff -r /checkout/docs $doc/docs
	diff -r -x meson.build /checkout/examples $doc/examples
	cmp /checkout/CHANGELOG.md $doc/CHANGELOG.md
	compile $doc/examples/hello.c hello

	apt_install "$debs"/{librte-net-umsg1,umsgd}_*.deb
	getent group umsg
	start_nodes
	say_hello hello
	call_from_python python3
	as_user fi_info -p umsg | grep 'provider: umsg'

	apt_install dpdk-dev "$debs"/*.deb
	start c.log ready umsgd --name c --dev memif:/run/wire2 --ip 10.0.1.1/24
	start testpmd.log 'NIC statistics' dpdk-testpmd --no-pci --no-huge -m 512 --lcores 0@0,1@0 \
		--vdev net_umsg0,dev=memif:/run/wire2,ip=10.0.1.2/24,name=testpmd \
		-- --total-num-mbufs 4096 --stats-period 1
	start echo2.log listening umsg --node testpmd echo 7000
	umsg --node c ping --quiet 10.0.1.2:7000

	apt-get -qq -y purge librte-umsg1 librte-net-umsg1 umsg-doc >/dev/null
	[ ! -e /etc/umsg ]
	[ ! -e $doc ]
}

prepare_upgrade() {
	build_packages
	! compgen -G "$previous_tree/build/packages/*.changes" >/dev/null || return 0
	rm -rf "$previous_tree"
	mkdir -p "$previous_tree"
	git archive "$previous_commit" | tar -x -C "$previous_tree"
	DPDK_SOURCE=$(realpath "${DPDK_SOURCE:-build/dpdk-source}") \
		DEB_CPPFLAGS_APPEND=-I$PWD/devtools/include "$previous_tree/devtools/package.sh"
}

# All but the driver's development files, which would bring in the whole of DPDK.
install_most_of() {
	local packages

	mapfile -t packages < <(find "$1" -name '*.deb' ! -name 'librte-net-umsg-dev_*')
	apt_install gcc libc6-dev pkgconf "${packages[@]}"
}

inside_upgrade() {
	install_most_of "/checkout/$previous_tree/build/packages"
	compile /usr/share/doc/umsg/examples/hello.c old-hello
	echo 'GROUP=users' | tee -a /etc/umsg/default.conf
	start_nodes

	install_most_of "$debs"
	grep -x 'GROUP=users' /etc/umsg/default.conf
	compile /usr/share/doc/umsg/examples/hello.c hello
	echo "Both nodes are still of $previous:"
	say_hello old-hello
	say_hello hello

	kill "$node_pid"
	wait "$node_pid"
	start a2.log ready "${node[@]}"
	"${node[@]}" --takeover --background
	echo "One is now $(umsgd --version), and has been taken over:"
	say_hello old-hello
	say_hello hello
}

prepare_clone() {
	rm -rf build/release.git
	git clone --quiet --bare . build/release.git
}

inside_clone() {
	local url=file:///checkout/build/release.git

	# First, so that pip has no more than docs/python.md asks for. Debian's setuptools and wheel
	# stand in for those of an index, which the machine may not reach.
	apt_install gcc git libbsd-dev python3-dev python3-venv python3-wheel
	python3 -m venv --system-site-packages /opt/venv
	/opt/venv/bin/pip install --quiet --no-index --no-build-isolation "git+$url"

	git clone --quiet $url umsg
	umsg/devtools/build.sh
	meson install --quiet -C umsg/build
	ldconfig
	mv umsg/examples/hello.c .
	rm -rf umsg

	PATH=/usr/local/bin:$PATH
	compile hello.c hello
	start_nodes
	say_hello hello
	call_from_python /opt/venv/bin/python3
	call_from_python python3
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
	cd /srv
	[ "$2" = tarball ] || apt-get -qq update
	"inside_$2"
	exit
fi
[ $# -gt 0 ] || set -- packages upgrade clone tarball
for way in "$@"; do
	if ! declare -F "prepare_$way" >/dev/null; then
		echo "usage: devtools/test-release.sh [packages|upgrade|clone|tarball]..." >&2
		exit 2
	fi
done
for way in "$@"; do
	"prepare_$way"
	devtools/chroot.sh bookworm /checkout/devtools/test-release.sh --inside "$way"
	echo "== $way: passed"
done
