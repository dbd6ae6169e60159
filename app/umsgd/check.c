/* SPDX-License-Identifier: BSD-3-Clause */
#include "check.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include <bsd/string.h>
#include <jansson.h>

#include "channel/control.h"
#include "eal.h"
#include "nic.h"
#include "node/key_file.h"
#include "port/af_xdp_check.h"
#include "port/kernel.h"
#include "port/pci.h"
#include "port/tun.h"
#include "route.h"

#define DEVICE_PATH_MAX (sizeof(PCI_DEVICES) + DEVICE_NAME_MAX + 32)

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
check_memory(const struct options *options)
{
	const struct settings *settings = &options->settings;
	unsigned int needed = eal_memory(settings), available = eal_free_hugepages();
	struct rlimit locked;
	struct fault fault;

	if (eal_check_hugepages(options, &fault) < 0)
		report(PROBLEM, "%s", fault.text);
	else if (available < needed && !settings->device.is_socket)
		report(WARNING,
		       "%u MiB of hugepages are free and the node wants %u, so it would use "
		       "ordinary pages: run `dpdk-hugepages.py -p 2M --reserve %uG`",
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
			       "--lcores from `cat %s/local_cpulist`",
			       node, device);
			return;
		}
	}
}

/* The firmware describes an IOMMU in one of these tables, and most VMs have neither. */
static void
report_no_iommu(const char *address)
{
	if (access("/sys/firmware/acpi/tables/DMAR", F_OK) == 0 ||
	    access("/sys/firmware/acpi/tables/IVRS", F_OK) == 0)
		report(PROBLEM,
		       "%s is behind no IOMMU, though the machine has one: add `intel_iommu=on "
		       "iommu=pt` to the kernel's command line",
		       address);
	else
		report(PROBLEM,
		       "%s is behind no IOMMU, and the firmware offers none: in a VM, run "
		       "`modprobe vfio && echo 1 >" VFIO_UNSAFE_MODE
		       "` before binding it, which lets the NIC and the node write to any memory; "
		       "on bare metal, enable VT-d or AMD-Vi",
		       address);
}

/* VFIO takes a whole IOMMU group or none of it. */
static void
check_group(const char *address, const char *device)
{
	char path[PATH_MAX], driver[DEVICE_NAME_MAX];

	snprintf(path, sizeof(path), "%s/iommu_group/devices", device);

	if (vfio_is_unsafe()) {
		report(WARNING,
		       "VFIO is in its no-IOMMU mode, so the NIC and the node can write to any "
		       "memory, and every send is copied: use an IOMMU if there is one");
		if (geteuid() != 0)
			report(PROBLEM, "only root can learn physical addresses: use `sudo`");
		return;
	}

	DIR *group = opendir(path);

	if (group == NULL) {
		report_no_iommu(address);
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

	if (error < 0)
		report(PROBLEM, "%s", fault.text);
	if (error == -ENODEV)
		return;
	snprintf(device, sizeof(device), PCI_DEVICES "/%s", address);
	if (!pci_stays_with_kernel(address))
		check_group(address, device);
	check_numa(options, device);
}

static void
check_interface(const struct options *options, const char *name)
{
	char device[DEVICE_PATH_MAX];
	struct interface interface = {0};
	struct fault fault;

	if (af_xdp_check(name, options->settings.engines, options->settings.mtu, &interface,
			 &fault) < 0)
		report(PROBLEM, "%s", fault.text);
	if (!options->settings.share && af_xdp_deprives_kernel(name, &fault))
		report(WARNING, "%s", fault.text);
	if (geteuid() != 0)
		report(WARNING, "AF_XDP needs root, or " AF_XDP_CAPABILITIES ": use `sudo`");
	if (options->settings.vlan != 0 && interface.strips_tags)
		report(WARNING,
		       "%s may take VLAN tags off before the node sees them: run `ethtool -K %s "
		       "rxvlan off`",
		       name, name);
	snprintf(device, sizeof(device), "/sys/class/net/%s/device", name);
	check_numa(options, device);
}

static bool
runs_on_socket(const char *name)
{
	char *text;

	if (control_stat(name, &text) < 0)
		return false;

	json_t *node = json_loads(text, 0, NULL);
	const char *driver = json_string_value(json_object_get(node, "driver"));
	const bool on_socket = driver != NULL && strcmp(driver, "kernel") == 0;

	json_decref(node);
	free(text);
	return on_socket;
}

static void
check_socket(const struct settings *settings)
{
	const struct port_conf conf = {
		.engines = settings->engines,
		.ip = settings->ip,
		.ip6 = settings->ip6.address,
		.socket_buffer = settings->socket_buffer,
	};
	struct fault fault, warning = {""};
	const int error = kernel_check(&conf, &fault, &warning);

	if (error == -EADDRINUSE && runs_on_socket(settings->name))
		report(WARNING,
		       "the node '%s' is running already, so its UDP port could not be tried: "
		       "replace it with --takeover, or see its own problems in `umsg stat`",
		       settings->name);
	else if (error < 0)
		report(PROBLEM, "%s", fault.text);
	if (warning.text[0] != '\0')
		report(WARNING, "%s", warning.text);
}

static void
check_device(const struct options *options)
{
	const struct device *device = &options->settings.device;
	unsigned int mtu = options->settings.mtu != 0 ? options->settings.mtu : RTE_ETHER_MTU;
	struct fault fault;

	/* The warning comes before any command that would do the harm. */
	if (route_at_risk(&options->settings, &fault))
		report(WARNING, "%s", fault.text);
	if (nic_check_hyperv(device, &fault) < 0)
		report(PROBLEM, "%s", fault.text);
	if (eal_check_plugin(options, &fault) < 0)
		report(PROBLEM, "%s", fault.text);
	if (device->needs_pci)
		check_pci(options, device->name);
	else if (device->is_socket)
		check_socket(&options->settings);
	else if (device->needs_interface && !nic_on_vmbus(device))
		check_interface(options, device->name);
	else if (device->needs_tap && tun_check(device->name, mtu, &fault) < 0)
		report(PROBLEM, "%s", fault.text);
}

static void
check_keys(const struct settings *settings)
{
	struct fault fault;

	if (settings->key_file[0] != '\0' && key_file_read(settings->key_file, NULL, &fault) < 0)
		report(PROBLEM, "%s", fault.text);
}

bool
check_machine(const struct options *options)
{
	struct options one;

	check_memory(options);
	check_cpus(options);
	for (unsigned int i = 0; options_member(options, i, &one); i++)
		check_device(&one);
	check_keys(&options->settings);
	printf("problems: %u, warnings: %u\n", found[PROBLEM], found[WARNING]);
	return found[PROBLEM] == 0;
}
