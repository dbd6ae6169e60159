/* SPDX-License-Identifier: BSD-3-Clause */
#include "route.h"

#include <dirent.h>
#include <limits.h>
#include <net/if.h>
#include <stdlib.h>

#include "nic.h"
#include "port/interface.h"
#include "port/pci.h"

/* How far bridges, bonds and VLANs are followed up from a NIC. */
#define STACK_DEPTH_MAX 8

/* Whether the default route leaves through this interface, or one stacked on it. */
static bool
carries_default_route(const char *interface, unsigned int depth)
{
	bool carries = interface_routes_by_default(interface);
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/net/%s", interface);

	DIR *folder = depth < STACK_DEPTH_MAX ? opendir(path) : NULL;

	if (folder == NULL)
		return carries;
	for (const struct dirent *entry; !carries && (entry = readdir(folder)) != NULL;) {
		if (strncmp(entry->d_name, "upper_", strlen("upper_")) == 0)
			carries =
				carries_default_route(entry->d_name + strlen("upper_"), depth + 1);
	}
	closedir(folder);
	return carries;
}

static bool
cuts_off(const char *interface, const char *taking, struct fault *warning)
{
	return carries_default_route(interface, 0) &&
	       FAULT(warning, true,
		     "%s carries the default route, so %s cuts this machine off: use another NIC",
		     interface, taking);
}

static bool
shares(const char *interface, struct fault *warning)
{
	return carries_default_route(interface, 0) &&
	       FAULT(warning, true,
		     "%s carries the default route, and the node shares it with the kernel: give "
		     "--ip an address that the kernel does not have, or give --share",
		     interface);
}

bool
route_at_risk(const struct settings *settings, struct fault *warning)
{
	const struct device *device = &settings->device;
	char interface[IF_NAMESIZE];
	bool vmbus = nic_on_vmbus(device);

	if (device->needs_interface && !vmbus)
		return !settings->share &&
		       cuts_off(device->name, "taking its traffic without --share", warning);
	for (unsigned int i = 0;
	     (device->needs_pci || vmbus) && nic_interface(device, i, interface); i++) {
		if (!vmbus && pci_stays_with_kernel(device->name)
			    ? !settings->share && shares(interface, warning)
			    : cuts_off(interface, "unbinding it", warning))
			return true;
	}
	return false;
}
