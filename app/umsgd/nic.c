/* SPDX-License-Identifier: BSD-3-Clause */
#include "nic.h"

#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include <bsd/string.h>
#include <rte_version.h>

#include "port/pci.h"

#define VMBUS_DEVICES "/sys/bus/vmbus/devices"
/* It goes up with each November's release, and ends the names of Debian's packages. */
#define DPDK_ABI (RTE_VER_YEAR + (RTE_VER_MONTH == 11))

/* DPDK's drivers for the commonest NICs, by PCI vendor and range of devices. */
static const struct {
	uint16_t vendor, first, last;
	const char *driver;
} plugins[] = {
	{0x14e4, 0x16c0, 0x16dc, "bnxt"},   {0x14e4, 0x1750, 0x1752, "bnxt"},
	{0x14e4, 0x1800, 0x1809, "bnxt"},   {0x15ad, 0x07b0, 0x07b0, "vmxnet3"},
	{0x15b3, 0x1003, 0x1007, "mlx4"},   {0x15b3, 0x1013, 0x1021, "mlx5"},
	{0x1ae0, 0x0042, 0x0042, "gve"},    {0x1af4, 0x1000, 0x1000, "virtio"},
	{0x1af4, 0x1041, 0x1041, "virtio"}, {0x1d0f, 0xec20, 0xec21, "ena"},
	{0x8086, 0x10ed, 0x10ed, "ixgbe"},  {0x8086, 0x10fb, 0x10fb, "ixgbe"},
	{0x8086, 0x1528, 0x1528, "ixgbe"},  {0x8086, 0x1563, 0x1565, "ixgbe"},
	{0x8086, 0x154c, 0x154c, "iavf"},   {0x8086, 0x1889, 0x1889, "iavf"},
	{0x8086, 0x1572, 0x1572, "i40e"},   {0x8086, 0x1580, 0x158b, "i40e"},
	{0x8086, 0x1591, 0x1593, "ice"},    {0x8086, 0x1599, 0x159b, "ice"},
};

long
read_number(const char *folder, const char *file, long otherwise)
{
	char path[PATH_MAX], text[32], *end = text;
	long number = 0;

	snprintf(path, sizeof(path), "%s/%s", folder, file);

	FILE *stream = fopen(path, "re");

	if (stream == NULL)
		return otherwise;
	if (fgets(text, sizeof(text), stream) != NULL)
		number = strtol(text, &end, 0);
	fclose(stream);
	return end != text ? number : otherwise;
}

/* Gives the last part of the real path of a pattern's `index`th match. */
static bool
find_name(const char *pattern, unsigned int index, char *name, size_t size)
{
	char real[PATH_MAX];
	glob_t found;

	if (glob(pattern, 0, NULL, &found) != 0)
		return false;

	bool exists = index < found.gl_pathc && realpath(found.gl_pathv[index], real) != NULL;

	if (exists)
		strlcpy(name, basename(real), size);
	globfree(&found);
	return exists;
}

bool
nic_on_vmbus(const struct device *device)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), VMBUS_DEVICES "/%s/class_id", device->name);
	return !device->needs_pci && access(path, F_OK) == 0;
}

bool
nic_accelerates(const char *address, char uuid[DEVICE_NAME_MAX])
{
	char pattern[PATH_MAX], driver[DEVICE_NAME_MAX];

	snprintf(pattern, sizeof(pattern), PCI_DEVICES "/%s/net/*/master/device/driver", address);
	if (!find_name(pattern, 0, driver, sizeof(driver)) || strcmp(driver, "hv_netvsc") != 0)
		return false;
	*strrchr(pattern, '/') = '\0';
	return find_name(pattern, 0, uuid, DEVICE_NAME_MAX);
}

bool
nic_interface(const struct device *device, unsigned int index, char name[IF_NAMESIZE])
{
	const char *bus = device->needs_pci ? PCI_DEVICES : VMBUS_DEVICES;
	char pattern[PATH_MAX];

	snprintf(pattern, sizeof(pattern), "%s/%s/net/*", bus, device->name);
	if (find_name(pattern, index, name, IF_NAMESIZE))
		return true;
	snprintf(pattern, sizeof(pattern), "%s/%s/virtio*/net/*", bus, device->name);
	return find_name(pattern, index, name, IF_NAMESIZE);
}

bool
vfio_is_unsafe(void)
{
	FILE *mode = fopen(VFIO_UNSAFE_MODE, "re");
	bool unsafe = mode != NULL && fgetc(mode) == 'Y';

	if (mode != NULL)
		fclose(mode);
	return unsafe;
}

bool
nic_needs_hugepages(const struct device *device)
{
	char driver[DEVICE_NAME_MAX];

	if (!device->needs_pci)
		return nic_on_vmbus(device);
	if (!pci_link(device->name, "driver", driver, sizeof(driver)))
		return false;
	return strstr(driver, "uio") != NULL ||
	       (strcmp(driver, "vfio-pci") == 0 && vfio_is_unsafe());
}

int
nic_check_hyperv(const struct device *device, struct fault *fault)
{
	char path[PATH_MAX], name[DEVICE_NAME_MAX] = "no driver";

	if (device->needs_pci && nic_accelerates(device->name, name))
		return FAULT(fault, -EINVAL,
			     "%s only accelerates a Hyper-V adapter, and gets part of its traffic: "
			     "give `--dev %s`",
			     device->name, name);
	if (!nic_on_vmbus(device))
		return 0;
	snprintf(path, sizeof(path), VMBUS_DEVICES "/%s/driver", device->name);
	if (find_name(path, 0, name, sizeof(name)) && strcmp(name, "uio_hv_generic") == 0)
		return 0;
	return FAULT(
		fault, -EBUSY,
		"%s is bound to %s, not uio_hv_generic: run `driverctl -b vmbus set-override %s "
		"uio_hv_generic`",
		device->name, name, device->name);
}

static const char *
plugin_for(const struct device *device)
{
	char folder[sizeof(PCI_DEVICES) + DEVICE_NAME_MAX];

	if (!device->needs_pci)
		return nic_on_vmbus(device) ? "netvsc" : NULL;
	snprintf(folder, sizeof(folder), PCI_DEVICES "/%s", device->name);

	long vendor = read_number(folder, "vendor", 0), id = read_number(folder, "device", 0);

	for (size_t i = 0; i < RTE_DIM(plugins); i++) {
		if (plugins[i].vendor == vendor && id >= plugins[i].first && id <= plugins[i].last)
			return plugins[i].driver;
	}
	return NULL;
}

int
nic_check_plugin(const struct device *device, struct fault *fault)
{
	const char *driver = plugin_for(device);
	char pattern[PATH_MAX], name[DEVICE_NAME_MAX];

	if (driver == NULL)
		return 0;
	snprintf(pattern, sizeof(pattern), RTE_EAL_PMD_PATH "/librte_net_%s.so*", driver);
	if (find_name(pattern, 0, name, sizeof(name)))
		return 0;
	return FAULT(
		fault, -ENOENT,
		"%s needs DPDK's %s driver, which is not installed: on Debian, run `apt install "
		"librte-net-%s%s%d`",
		device->name, driver, driver,
		isdigit((unsigned char)driver[strlen(driver) - 1]) ? "-" : "", DPDK_ABI);
}
