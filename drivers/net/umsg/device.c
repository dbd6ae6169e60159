/* SPDX-License-Identifier: BSD-3-Clause */
#include "device.h"

#include <errno.h>
#include <limits.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bsd/string.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>

#include <rte_pci.h>

#define MEMIF_PREFIX "memif:"

static int
parse_memif(struct device *device, const char *path, struct fault *fault)
{
	device->kind = DEVICE_MEMIF;
	strlcpy(device->args, path, sizeof(device->args));
	if (*path == '\0' || path[strlen(path) - 1] == '/')
		return FAULT(fault, -EINVAL, "dev '%.200s' names no socket: write memif:/run/wire",
			     device->text);
	return 0;
}

int
device_parse(struct device *device, const char *text, struct fault *fault)
{
	size_t len = strlen(text);
	size_t name_len = len;
	struct rte_pci_addr pci;

	*device = (struct device){.kind = DEVICE_NAMED};
	if (strlcpy(device->text, text, sizeof(device->text)) >= sizeof(device->text))
		return FAULT(fault, -EINVAL, "dev '%.64s...' is too long", text);
	if (strncasecmp(text, MEMIF_PREFIX, strlen(MEMIF_PREFIX)) == 0)
		return parse_memif(device, text + strlen(MEMIF_PREFIX), fault);
	if (text[0] == '[') {
		if (text[len - 1] != ']')
			return FAULT(fault, -EINVAL, "dev '%.200s' does not end with ']'", text);
		device->kind = DEVICE_DEVARGS;
		text++;
		len -= 2;
		name_len = strcspn(text, ",]");
		memcpy(device->args, text + name_len, len - name_len);
	}
	if (name_len == 0 || name_len >= sizeof(device->name))
		return FAULT(fault, -EINVAL, "dev '%.200s' needs a name of 1 to %d characters",
			     device->text, DEVICE_NAME_MAX - 1);
	memcpy(device->name, text, name_len);
	if (rte_pci_addr_parse(device->name, &pci) == 0) {
		device->kind = DEVICE_PCI;
		rte_pci_device_name(&pci, device->name, sizeof(device->name));
	} else if (device->kind == DEVICE_NAMED && strchr(text, ':') != NULL) {
		return FAULT(
			fault, -EINVAL,
			"dev '%s' is neither a PCI address such as 0000:00:05.0 nor memif:PATH",
			text);
	}
	return 0;
}

static int
ask_interface(int fd, const char *name, struct interface *interface, struct fault *fault)
{
	struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
	struct ifreq request = {0};

	if (strlcpy(request.ifr_name, name, IFNAMSIZ) >= IFNAMSIZ ||
	    ioctl(fd, SIOCGIFMTU, &request) < 0)
		return FAULT(fault, -ENODEV,
			     "no such interface or port as '%s': `ip link` lists the interfaces",
			     name);
	interface->mtu = request.ifr_mtu;
	if (ioctl(fd, SIOCGIFFLAGS, &request) < 0 || !(request.ifr_flags & IFF_UP))
		return FAULT(fault, -ENETDOWN, "interface %s is down: run `ip link set %s up`",
			     name, name);
	request.ifr_data = (void *)&channels;
	interface->queues = 1;
	if (ioctl(fd, SIOCETHTOOL, &request) == 0 && channels.combined_count > 0)
		interface->queues = channels.combined_count;
	return 0;
}

int
device_check_interface(const char *name, unsigned int engines, struct interface *interface,
		       struct fault *fault)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return FAULT(fault, -EIO, "cannot ask about interface %s: %m", name);

	int error = ask_interface(fd, name, interface, fault);

	close(fd);
	if (error == 0 && interface->queues > engines)
		return FAULT(fault, -EINVAL,
			     "interface %s has %u queues, and frames on those with no engine would "
			     "be lost: run `ethtool -L %s combined %u`",
			     name, interface->queues, name, engines);
	return error;
}

bool
device_pci_link(const char *address, const char *link, char *target, size_t size)
{
	char path[PATH_MAX], whole[PATH_MAX] = "";

	snprintf(path, sizeof(path), PCI_DEVICES "/%s/%s", address, link);
	if (readlink(path, whole, sizeof(whole) - 1) < 0)
		return false;
	strlcpy(target, basename(whole), size);
	return true;
}

int
device_check_pci(const char *address, struct fault *fault)
{
	char driver[DEVICE_NAME_MAX] = "no driver", group[DEVICE_NAME_MAX], path[128];

	snprintf(path, sizeof(path), PCI_DEVICES "/%s", address);
	if (access(path, F_OK) < 0)
		return FAULT(fault, -ENODEV,
			     "no PCI device at %s: `dpdk-devbind.py --status` lists the NICs",
			     address);
	device_pci_link(address, "driver", driver, sizeof(driver));
	/* These NICs serve DPDK through their kernel driver. */
	if (strncmp(driver, "mlx", 3) == 0)
		return 0;
	if (strcmp(driver, "vfio-pci") != 0)
		return FAULT(fault, -EBUSY,
			     "%s is bound to %s, not vfio-pci: run `modprobe vfio-pci && "
			     "dpdk-devbind.py --bind=vfio-pci %s`",
			     address, driver, address);
	if (!device_pci_link(address, "iommu_group", group, sizeof(group)))
		return 0;
	snprintf(path, sizeof(path), "/dev/vfio/%s", group);
	if (access(path, R_OK | W_OK) < 0 && errno == EACCES)
		return FAULT(fault, -EACCES, "this user may not open %s: run `chown %u %s`", path,
			     geteuid(), path);
	return 0;
}
