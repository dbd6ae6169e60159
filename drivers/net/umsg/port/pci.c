/* SPDX-License-Identifier: BSD-3-Clause */
#include "pci.h"

#include <glob.h>
#include <unistd.h>

#include <bsd/string.h>
#include <rte_pci.h>
#include <rte_uuid.h>

#include "handover.h"
#include "keeper.h"
#include "nic_setup.h"

bool
pci_link(const char *address, const char *link, char *target, size_t size)
{
	char path[PATH_MAX], whole[PATH_MAX] = "";

	snprintf(path, sizeof(path), PCI_DEVICES "/%s/%s", address, link);
	if (readlink(path, whole, sizeof(whole) - 1) < 0)
		return false;
	strlcpy(target, basename(whole), size);
	return true;
}

bool
pci_stays_with_kernel(const char *address)
{
	char driver[DEVICE_NAME_MAX];

	return pci_link(address, "driver", driver, sizeof(driver)) &&
	       strncmp(driver, "mlx", 3) == 0;
}

unsigned int
pci_interface_mtu(const char *address)
{
	char pattern[PATH_MAX], text[16] = "";
	glob_t paths;

	snprintf(pattern, sizeof(pattern), PCI_DEVICES "/%s/net/*/mtu", address);
	if (glob(pattern, 0, NULL, &paths) != 0)
		return 0;

	FILE *file = fopen(paths.gl_pathv[0], "re");
	bool known = file != NULL && fgets(text, sizeof(text), file) != NULL;

	if (file != NULL)
		fclose(file);
	globfree(&paths);
	return known ? strtoul(text, NULL, 10) : 0;
}

int
pci_check(const char *address, struct fault *fault)
{
	char driver[DEVICE_NAME_MAX] = "no driver", group[DEVICE_NAME_MAX], path[128];

	snprintf(path, sizeof(path), PCI_DEVICES "/%s", address);
	if (access(path, F_OK) < 0)
		return FAULT(fault, -ENODEV,
			     "no PCI device at %s: `dpdk-devbind.py --status` lists the NICs",
			     address);
	if (pci_stays_with_kernel(address))
		return 0;
	pci_link(address, "driver", driver, sizeof(driver));
	if (strcmp(driver, "vfio-pci") != 0)
		return FAULT(fault, -EBUSY,
			     "%s is bound to %s, not vfio-pci: run `modprobe vfio-pci && "
			     "dpdk-devbind.py --bind=vfio-pci %s`",
			     address, driver, address);
	if (!pci_link(address, "iommu_group", group, sizeof(group)))
		return 0;
	snprintf(path, sizeof(path), "/dev/vfio/%s", group);
	if (access(path, R_OK | W_OK) < 0 && errno == EACCES)
		return FAULT(fault, -EACCES, "this user may not open %s: run `chown %u %s`", path,
			     geteuid(), path);
	return 0;
}

static int
pci_parse(struct device *device, struct fault *fault)
{
	struct rte_pci_addr address;
	rte_uuid_t uuid;

	if (eth_parse(device, fault) < 0)
		return -EINVAL;
	if (rte_uuid_parse(device->name, uuid) == 0)
		return 0;
	if (rte_pci_addr_parse(device->name, &address) != 0)
		return NOT_THIS_KIND;
	rte_pci_device_name(&address, device->name, sizeof(device->name));
	device->needs_pci = true;
	return 0;
}

static void
release(struct port *port)
{
	keeper_release(port->state);
}

static int
acquire(struct port *port, struct fault *fault __rte_unused)
{
	keeper_reclaim(port->state);
	return 0;
}

static const struct port_handover handover = {.release = release, .acquire = acquire};

static int
pci_open(struct port *port, const struct port_conf *conf, struct fault *fault)
{
	int error = nic_open(port, conf, fault);

	if (error < 0 && conf->device->needs_pci && !eth_find(port))
		pci_check(port->name, fault); /* which may know a better reason */
	/* Only the PCI bus can probe a device again. */
	if (error == 0 && conf->device->needs_pci && eth_on_pci(port))
		port->handover = &handover;
	port->exclusive = true;
	return error < 0 ? error : keeper_start(port->state, fault);
}

static void
pci_close(struct port *port, bool in_bus_scan)
{
	if (port->state == NULL)
		return;
	keeper_stop(port->state);
	nic_close(port, in_bus_scan);
}

const struct port_kind pci_kind = {pci_parse, pci_open, pci_close};
