#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
set -euo pipefail
cd "$(dirname "$0")/.."

usage() {
	cat <<'END'
usage: devtools/build.sh [--all] [--prepare] [TARGET...]

Install the Debian packages that are missing, and build into build/.
The programs are linked into build/bin/. Only installing packages needs root.

  --all      also install what lint, the tests and the optional parts need
  --prepare  install packages and fetch DPDK's driver headers, but build nothing
  TARGET     build only these meson targets
END
}

die() {
	echo "build.sh: $*" >&2
	exit 1
}

install_packages() {
	local package missing=() as_root=()

	while read -r package; do
		[ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
			missing+=("$package")
	done < <(grep -hv '^\(#\|$\)' "$@")
	[ ${#missing[@]} -gt 0 ] || return 0

	if [ "$EUID" != 0 ]; then
		command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
		as_root=(sudo)
	fi
	echo "Installing ${missing[*]}" >&2
	# One unreachable third-party source must not stop the installation.
	"${as_root[@]}" apt-get -qq update || true
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends \
		-o DPkg::Lock::Timeout=300 install "${missing[@]}" >&2
	# Meson looks for optional libraries only when it configures.
	rm -f build/build.ninja
}

# Debian ships no driver SDK, so take the headers from the source of the installed DPDK.
# A private source list leaves the system's apt set-up alone, and needs no root.
unpack_dpdk_headers() {
	local tree=$1 work=$1.download version codename
	version=$(dpkg-query -Wf '${source:Version}' libdpdk-dev)
	[ "$(cat "$tree/debian-version" 2>/dev/null)" != "$version" ] || return 0

	echo "Fetching the driver headers of DPDK $version" >&2
	rm -rf "$tree" "$work"
	mkdir -p "$tree" "$work"/{lists/partial,cache,parts}
	codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	# shellcheck disable=SC2016 # apt expands these fields
	apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
		'Created-By: Packages' | grep " ${codename}[a-z-]* main$" | sort -u >"$work/sources.list"

	local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list"
		-o "Dir::Etc::SourceParts=$work/parts" -o "Dir::State::Lists=$work/lists"
		-o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
	"${apt[@]}" update || true
	(cd "$work" && "${apt[@]}" source --download-only "dpdk=$version" >/dev/null) ||
		die "cannot fetch the source of dpdk $version: upgrade libdpdk-dev," \
			"or name a source tree in DPDK_SOURCE"
	tar -xf "$work"/dpdk_*.orig.tar.xz -C "$tree" --strip-components=1 --no-same-owner \
		--wildcards '*/VERSION' '*/lib/*.h' '*/drivers/bus/*.h'
	rm -rf "$work"
	echo "$version" >"$tree/debian-version"
}

configure() {
	local options=(-Dwerror=true "-Ddpdk_source=$1")

	[ ! -e build/build.ninja ] || return 0
	[ ! -e build/meson-private/coredata.dat ] || options+=(--reconfigure)
	meson setup build "${options[@]}" >&2
}

link_programs() {
	local program

	mkdir -p build/bin
	for program in build/app/*/*; do
		if [ -f "$program" ] && [ -x "$program" ]; then
			ln -sfr "$program" build/bin/
		fi
	done
}

lists=(devtools/packages-build.txt)
prepare=false
while [[ ${1-} == -* ]]; do
	case $1 in
	--all) lists+=(devtools/packages-test.txt) ;;
	--prepare) prepare=true ;;
	-h | --help)
		usage
		exit
		;;
	*)
		usage >&2
		exit 2
		;;
	esac
	shift
done

install_packages "${lists[@]}"
if [ -z "${DPDK_SOURCE-}" ]; then
	DPDK_SOURCE=$PWD/build/dpdk-source
	unpack_dpdk_headers "$DPDK_SOURCE"
fi
! $prepare || exit 0
configure "$DPDK_SOURCE"
meson compile -C build "$@" >&2
link_programs
