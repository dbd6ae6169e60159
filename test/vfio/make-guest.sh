#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# usage: test/vfio/make-guest.sh FOLDER PROGRAM...
# Make FOLDER/vmlinuz and FOLDER/initrd: Debian's kernel, and a shell with these programs.
set -euo pipefail

folder=$(realpath -m "$1")
shift
kernel=$folder/kernel
root=$folder/root
modules=(irqbypass vfio vfio_iommu_type1 vfio_virqfd vfio-pci-core vfio-pci e1000e tun)
plugins=(bus_pci bus_vdev mempool_ring net_e1000 net_virtio)

# The package is unpacked and never installed, so the machine's own kernel is left alone.
fetch_kernel() {
	local package work=$kernel.download

	rm -rf "$work"
	mkdir -p "$work"
	package=$(apt-cache depends linux-image-amd64 | awk '/Depends:/ { print $2; exit }')
	(cd "$work" && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download "$package")
	dpkg-deb --fsys-tarfile "$work"/*.deb | tar -xC "$work" --wildcards './boot/vmlinuz-*' \
		'*/virt/lib' '*/drivers/vfio' '*/intel/e1000e' '*/net/tun.ko'
	rm "$work"/*.deb
	rm -rf "$kernel"
	mv "$work" "$kernel"
}

# Copy files to a folder of the guest, and the libraries that they load to /lib.
add() {
	mkdir -p "$root$1"
	cp -L "${@:2}" "$root$1"
	{ ldd "${@:2}" 2>/dev/null || true; } | awk '$3 ~ /^\// && !seen[$1]++ { print $3 }' |
		xargs -r cp -Lt "$root/lib"
}

compgen -G "$kernel/lib/modules/*/kernel/drivers/net/tun.ko" >/dev/null || fetch_kernel
rm -rf "$root"
mkdir -p "$root"/{dev,etc,lib,lib64,proc,run,sys,tmp,var}
cp -L /lib64/ld-linux-x86-64.so.2 "$root/lib64"
add /bin "$(command -v busybox)" "$@"
plugin_folder=$(echo "$(pkg-config --variable=libdir libdpdk)"/dpdk/pmds-*)
mkdir -p "$root$plugin_folder"
# Links, because a second copy of a bus's library would be loaded beside the first.
for plugin in "${plugins[@]}"; do
	library=$(echo "$plugin_folder/librte_$plugin".so.[0-9][0-9])
	add /lib "$library"
	ln -s "/lib/${library##*/}" "$root$plugin_folder/librte_$plugin.so"
done
for module in "${modules[@]}"; do
	find "$kernel" -name "$module.ko" -exec cp {} "$root/lib" \;
done
echo 'nobody:x:65534:65534::/:/bin/sh' >"$root/etc/passwd"
cat >"$root/init" <<END
#!/bin/busybox sh
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
ln -s /run /var/run
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in ${modules[*]}; do insmod /lib/\$module.ko; done
stty -echo -onlcr
echo booted
while read -r line; do eval "\$line"; done
END
chmod -R a+rX "$root"
chmod +x "$root/init"
cp "$kernel"/boot/vmlinuz-* "$folder/vmlinuz"
(cd "$root" && find . | busybox cpio -o -H newc 2>/dev/null) >"$folder/initrd"
rm -rf "$root"
