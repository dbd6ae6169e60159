#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
set -euo pipefail

usage() {
	cat <<'END'
usage: devtools/chroot.sh SUITE COMMAND [ARG...]

Run a command as root in a clean, minimal Debian, such as bookworm or trixie, and discard it.
The checkout is at /checkout there, read-only. The first run bootstraps the suite from this
machine's Debian mirror, and keeps it in $UMSG_CHROOTS (/var/cache/umsg-chroots).
END
}

die() {
	echo "chroot.sh: $*" >&2
	exit 1
}

mirror_of() {
	# shellcheck disable=SC2016 # apt expands this field
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

bootstrap() {
	local mirror security

	command -v debootstrap >/dev/null || die "run: apt-get install debootstrap"
	mirror=$(mirror_of Debian)
	security=$(mirror_of Debian-Security)
	[ -n "$mirror" ] || die "apt knows no Debian mirror: run apt-get update"
	echo "Bootstrapping $suite" >&2
	rm -rf --one-file-system "$base.partial"
	unshare --mount debootstrap --variant=minbase "$suite" "$base.partial" "$mirror" \
		>"$base.log" 2>&1 || die "debootstrap failed: see $base.log"
	[ -z "$security" ] ||
		echo "deb $security $suite-security main" >>"$base.partial/etc/apt/sources.list"
	# A copy that will be discarded needs no fsync, and starts no services.
	echo force-unsafe-io >"$base.partial/etc/dpkg/dpkg.cfg.d/unsafe-io"
	printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$base.partial/usr/sbin/policy-rc.d"
	mv "$base.partial" "$base"
}

# This runs in new namespaces, so that no mount and no process outlives the command.
enter() {
	local root=$1 checkout=$2

	mkdir "$root/checkout"
	mount --bind "$root" "$root"
	mount --bind -o ro "$checkout" "$root/checkout"
	mount -t proc proc "$root/proc"
	mount -t sysfs -o ro sysfs "$root/sys"
	mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
	mount -t tmpfs tmpfs "$root/dev/shm"
	cp /etc/resolv.conf /etc/hosts "$root/etc/"
	env -i HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
		${http_proxy:+"http_proxy=$http_proxy"} chroot "$root" "${@:3}"
}

case ${1-} in
-h | --help)
	usage
	exit
	;;
esac
if [ $# -lt 2 ] || [[ ! $1 =~ ^[a-z]+$ ]]; then
	usage >&2
	exit 2
fi
[ "$EUID" = 0 ] || die "a chroot needs root"

suite=$1
chroots=${UMSG_CHROOTS:-/var/cache/umsg-chroots}
base=$chroots/$suite
mkdir -p "$chroots"
[ -d "$base" ] || bootstrap

root=$(mktemp -d "$base.XXXXXX")
trap 'rm -rf --one-file-system "$root"' EXIT
cp -aT "$base" "$root"
unshare --mount --pid --kill-child bash -euc "$(declare -f enter); enter \"\$@\"" chroot.sh \
	"$root" "$(realpath "$(dirname "$0")/..")" "${@:2}"
