/* SPDX-License-Identifier: BSD-3-Clause */
#include "check.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <net/if.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include <bsd/string.h>

#include "eal.h"
#include "port/af_xdp.h"
#include "port/pci.h"

#define DEVICE_PATH_MAX (sizeof(PCI_DEVICES) + DEVICE_NAME_MAX + 32)
/* How far bridges, bonds and VLANs are followed up from a NIC. */
#define STACK_DEPTH_MAX 8

enum severity {
	WARNING,
	PROBLEM
};

static unsigned int found[PROBLEM + 1];

__attribute__((format(printf, 2, 3))) static void
report(enum severity severity, const char *format, ...)
{
	va_list args;

	found[severity]++;
	fputs(severity == PROBLEM ? "problem: " : "warning: ", stdout);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

static void
check_memory(const struct settings *settings)
{
	unsigned int needed = eal_memory(settings), available = eal_free_hugepages();
	struct rlimit locked;

	if (available < needed)
		report(WARNING,
		       "%u MiB of hugepages are free and the node wants %u, so it would use "
		       "ordinary "
		       "pages: run `dpdk-hugepages.py -p 2M --reserve %uG`",
		       available, needed, needed / 1024 + 1);
	if (settings->device.needs_locked_memory && geteuid() != 0 &&
	    getrlimit(RLIMIT_MEMLOCK, &locked) == 0 && locked.rlim_cur >> 20 < needed)
		report(PROBLEM,
		       "the locked-memory limit is %lu MiB and the node locks %u: as root run "
		       "`prlimit --pid %d --memlock=unlimited`, or set LimitMEMLOCK in its unit",
		       (unsigned long)(locked.rlim_cur >> 20), needed, getppid());
}

static void
check_cpus(const struct options *options)
{
	struct fault fault;
	cpu_set_t seen;

	if (eal_check_cpus(options, &fault) < 0)
		report(PROBLEM, "%s", fault.text);
	CPU_ZERO(&seen);
	for (unsigned int i = 0; options->pinned && i < options->settings.engines; i++) {
		if (CPU_ISSET(options->cpus[i], &seen))
			report(WARNING, "two engines would share CPU %u: name it once in --lcores",
			       options->cpus[i]);
		CPU_SET(options->cpus[i], &seen);
	}
	if (options->settings.poll && options->settings.engines >= sysconf(_SC_NPROCESSORS_ONLN))
		report(WARNING, "polling engines would leave no CPU for applications: drop --poll, "
				"or name fewer in --lcores");
}

/* `device` is a folder in sysfs. */
static void
check_numa(const struct options *options, const char *device)
{
	long node = read_number(device, "numa_node", -1);
	char path[PATH_MAX];

	if (node < 0 || access("/sys/devices/system/node/node1", F_OK) < 0)
		return;
	for (unsigned int i = 0; i < options->settings.engines; i++) {
		snprintf(path, sizeof(path), "/sys/devices/system/node/node%ld/cpu%u", node,
			 options->cpus[i]);
		if (!options->pinned || access(path, F_OK) < 0) {
			report(WARNING,
			       "the NIC is on NUMA node %ld and an engine may not be: give "
			       "--lcores "
			       "from `cat %s/local_cpulist`",
			       node, device);
			return;
		}
	}
}

static bool
routes_by_default(const char *interface)
{
	FILE *routes = fopen("/proc/net/route", "re");
	char line[256], name[IF_NAMESIZE + 1], mask[9];
	bool routes_all = false;

	while (routes != NULL && !routes_all && fgets(line, sizeof(line), routes) != NULL)
		routes_all = sscanf(line, "%16s %*s %*s %*s %*s %*s %*s %8s", name, mask) == 2 &&
			     strcmp(name, interface) == 0 && strcmp(mask, "00000000") == 0;
	if (routes != NULL)
		fclose(routes);
	return routes_all;
}

/* Whether the default route leaves through this interface, or one stacked on it. */
static bool
carries_default_route(const char *interface, unsigned int depth)
{
	bool carries = routes_by_default(interface);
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

static void
check_route(const char *interface, const char *taking)
{
	if (carries_default_route(interface, 0))
		report(WARNING,
		       "%s carries the default route, so %s cuts this machine off: use another NIC",
		       interface, taking);
}

static void
check_pci_routes(const char *address)
{
	struct if_nameindex *interfaces = if_nameindex();

	for (const struct if_nameindex *each = interfaces; each != NULL && each->if_name != NULL;
	     each++) {
		char path[PATH_MAX], real[PATH_MAX];

		snprintf(path, sizeof(path), "/sys/class/net/%s", each->if_name);
		if (realpath(path, real) != NULL && strstr(real, address) != NULL)
			check_route(each->if_name, "unbinding it");
	}
	if (interfaces != NULL)
		if_freenameindex(interfaces);
}

/* VFIO takes a whole IOMMU group or none of it. */
static void
check_group(const char *address, const char *device)
{
	char path[PATH_MAX], driver[DEVICE_NAME_MAX];

	snprintf(path, sizeof(path), "%s/iommu_group/devices", device);

	DIR *group = opendir(path);

	if (group == NULL) {
		report(PROBLEM,
		       "%s is behind no IOMMU: enable VT-d or AMD-Vi in the firmware, and add "
		       "`intel_iommu=on iommu=pt` to the kernel's command line",
		       address);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(group)) != NULL;) {
		const char *other = entry->d_name;

		if (other[0] != '.' && strcmp(other, address) != 0 &&
		    pci_link(other, "driver", driver, sizeof(driver)) &&
		    strcmp(driver, "vfio-pci") != 0 && strcmp(driver, "pcieport") != 0 &&
		    strcmp(driver, "pci-stub") != 0)
			report(PROBLEM,
			       "%s shares its IOMMU group with %s, which %s drives: run "
			       "`dpdk-devbind.py --bind=vfio-pci %s`, or move the card",
			       address, other, driver, other);
	}
	closedir(group);
}

static void
check_pci(const struct options *options, const char *address)
{
	char device[DEVICE_PATH_MAX];
	struct fault fault;
	int error = pci_check(address, &fault);

	/* The warning comes before the command that would do the harm. */
	if (error == -EBUSY)
		check_pci_routes(address);
	if (error < 0)
		report(PROBLEM, "%s", fault.text);
	if (error == -ENODEV)
		return;
	snprintf(device, sizeof(device), PCI_DEVICES "/%s", address);
	check_group(address, device);
	check_numa(options, device);
}

static void
check_interface(const struct options *options, const char *name)
{
	char device[DEVICE_PATH_MAX];
	struct interface interface;
	struct fault fault;

	if (af_xdp_check(name, options->settings.engines, &interface, &fault) < 0)
		report(PROBLEM, "%s", fault.text);
	if (geteuid() != 0)
		report(WARNING, "AF_XDP needs root, or " AF_XDP_CAPABILITIES ": use `sudo`");
	check_route(name, "taking its traffic");
	snprintf(device, sizeof(device), "/sys/class/net/%s/device", name);
	check_numa(options, device);
}

bool
check_machine(const struct options *options)
{
	const struct device *device = &options->settings.device;

	check_memory(&options->settings);
	check_cpus(options);
	if (device->needs_pci)
		check_pci(options, device->name);
	else if (device->needs_interface)
		check_interface(options, device->name);
	printf("problems: %u, warnings: %u\n", found[PROBLEM], found[WARNING]);
	return found[PROBLEM] == 0;
}
