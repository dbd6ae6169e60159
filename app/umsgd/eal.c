/* SPDX-License-Identifier: BSD-3-Clause */
#include "eal.h"

#include <err.h>
#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ether.h>
#include <rte_log.h>

#include "nic.h"
#include "port/pci.h"
#include "port/pool.h"

#define HUGEPAGES "/sys/kernel/mm/hugepages/hugepages-"
#define EAL_OWN_MIB 24
#define KERNEL_TAP_MIB 12
#define FUNCTIONS_MAX 16
#define ALLOW_NO_DEVICE "--allow=ffff:ff:1f.7"
#define OWN_ARGS_MAX (16 + FUNCTIONS_MAX)

unsigned int
eal_memory(const struct settings *settings)
{
	/* A socket's MTU is not known yet, and ordinary pages cost nothing until they are used. */
	unsigned int usual = settings->device.is_socket ? PORT_MTU_MAX : RTE_ETHER_MTU;
	unsigned int mib = EAL_OWN_MIB + (settings->share ? KERNEL_TAP_MIB : 0);
	struct device device;

	for (unsigned int i = 0; device_member(&settings->device, i, &device); i++) {
		/* The buffers of a NIC that the kernel keeps are for the kernel's MTU. */
		unsigned int kept = device.needs_pci ? pci_interface_mtu(device.name) : 0;
		size_t pool =
			pool_memory(RTE_MAX(kept, settings->mtu != 0 ? settings->mtu : usual));

		mib += settings->engines * ((pool >> 20) + 2);
	}
	return mib;
}

unsigned int
eal_free_hugepages(void)
{
	unsigned long kib = 0;
	glob_t sizes;

	if (glob(HUGEPAGES "*kB", 0, NULL, &sizes) != 0)
		return 0;
	for (char **folder = sizes.gl_pathv; *folder != NULL; folder++)
		kib += strtoul(*folder + strlen(HUGEPAGES), NULL, 10) *
		       (read_number(*folder, "free_hugepages", 0) -
			read_number(*folder, "resv_hugepages", 0));
	globfree(&sizes);
	return kib >> 10;
}

int
eal_check_cpus(const struct options *options, struct fault *fault)
{
	cpu_set_t before, one;
	int error = 0;

	/* An isolated CPU is not among those that a process starts with, and is the best choice. */
	sched_getaffinity(0, sizeof(before), &before);
	for (unsigned int i = 0; options->pinned && i < options->settings.engines; i++) {
		CPU_ZERO(&one);
		CPU_SET(options->cpus[i], &one);
		if (sched_setaffinity(0, sizeof(one), &one) < 0)
			error = FAULT(fault, -EINVAL,
				      "CPU %u in --lcores is not available: `lscpu` lists the CPUs",
				      options->cpus[i]);
	}
	sched_setaffinity(0, sizeof(before), &before);
	return error;
}

static void
print_cpus(FILE *out, const cpu_set_t *set)
{
	char separator = '(';

	for (unsigned int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, set)) {
			fprintf(out, "%c%u", separator, cpu);
			separator = ',';
		}
	}
	fputc(')', out);
}

/* The main lcore only waits, and the control threads take after it. */
static char *
lcores_arg(const struct options *options)
{
	cpu_set_t all, others;
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	if (out == NULL || sched_getaffinity(0, sizeof(all), &all) < 0)
		err(EXIT_FAILURE, "cannot list the CPUs");
	others = all;
	for (unsigned int i = 0; options->pinned && i < options->settings.engines; i++)
		CPU_CLR(options->cpus[i], &others);
	fputs("--lcores=0@", out);
	print_cpus(out, CPU_COUNT(&others) > 0 ? &others : &all);
	for (unsigned int i = 0; i < options->settings.engines; i++) {
		fprintf(out, ",%u@", i + 1);
		if (options->pinned)
			fprintf(out, "%u", options->cpus[i]);
		else
			print_cpus(out, &all);
	}
	fclose(out);
	return text;
}

static bool
user_gave(const struct options *options, const char *prefix)
{
	for (char **arg = options->eal_args; *arg != NULL; arg++) {
		if (strncmp(*arg, prefix, strlen(prefix)) == 0)
			return true;
	}
	return false;
}

int
eal_check_plugin(const struct options *options, struct fault *fault)
{
	return user_gave(options, "-d") ? 0 : nic_check_plugin(&options->settings.device, fault);
}

int
eal_check_hugepages(const struct options *options, struct fault *fault)
{
	const struct device *device = &options->settings.device;
	unsigned int needed = eal_memory(&options->settings);

	if (!nic_needs_hugepages(device) || user_gave(options, "--iova-mode") ||
	    (!user_gave(options, "--no-huge") && eal_free_hugepages() >= needed))
		return 0;
	return FAULT(
		fault, -ENOMEM,
		"with no IOMMU %s takes physical addresses, so the node needs %u MiB of "
		"hugepages: run `dpdk-hugepages.py -p 2M --reserve %uG`, and give no --no-huge",
		device->name, needed, needed / 1024 + 1);
}

static char **
add_memory_args(const struct options *options, char **arg)
{
	static char size[16];
	unsigned int needed = eal_memory(&options->settings);
	/* A socket gains nothing from hugepages, and its user may be refused the free ones. */
	bool declined = options->settings.device.is_socket || user_gave(options, "--no-huge");

	if (!declined && eal_free_hugepages() >= needed) {
		*arg++ = "--in-memory";
		*arg++ = "--single-file-segments";
		return arg;
	}
	if (!declined)
		warnx("too few hugepages are free, so running on ordinary pages: for full speed "
		      "run `dpdk-hugepages.py -p 2M --reserve 1G`");
	snprintf(size, sizeof(size), "-m%u", needed);
	*arg++ = "--no-huge";
	*arg++ = "--no-shconf";
	*arg++ = size;
	return arg;
}

/*
 * DPDK's netvsc finds its accelerated function by MAC among the ports, so allow each that the
 * kernel is not using. An address of no device keeps the bus open for one that comes later.
 */
static char **
add_accelerated_functions(char **arg)
{
	static char allow[FUNCTIONS_MAX][sizeof("--allow=") + DEVICE_NAME_MAX];
	char uuid[DEVICE_NAME_MAX];
	unsigned int count = 0;
	glob_t devices;

	*arg++ = ALLOW_NO_DEVICE;
	if (glob(PCI_DEVICES "/*", 0, NULL, &devices) != 0)
		return arg;
	for (char **path = devices.gl_pathv; *path != NULL && count < FUNCTIONS_MAX; path++) {
		const char *address = basename(*path);

		if (!pci_stays_with_kernel(address) || nic_accelerates(address, uuid))
			continue;
		snprintf(allow[count], sizeof(allow[count]), "--allow=%s", address);
		*arg++ = allow[count++];
	}
	globfree(&devices);
	return arg;
}

static char **
add_pci_args(const struct options *options, char **arg)
{
	static char allow[BOND_MEMBERS][sizeof("--allow=") + DEVICE_NAME_MAX + DEVICE_TEXT_MAX];
	const struct device *device = &options->settings.device;
	char **first = arg;
	struct device member;

	for (unsigned int i = 0; device_member(device, i, &member); i++) {
		snprintf(allow[i], sizeof(allow[i]), "--allow=%s%s", member.name, member.args);
		if (member.needs_pci)
			*arg++ = allow[i];
	}
	/* The running node has the NICs, so each is probed only when that has let go. */
	if (options->takeover && arg != first) {
		*first = ALLOW_NO_DEVICE;
		return first + 1;
	}
	if (arg == first && !user_gave(options, "-a") && !user_gave(options, "--allow")) {
		if (nic_on_vmbus(device))
			return add_accelerated_functions(arg);
		*arg++ = "--no-pci";
	}
	return arg;
}

/* Without the folder that EAL picks for its telemetry socket, it fails to start a second time. */
static bool
has_runtime_folder(void)
{
	const char *parent = getenv("RUNTIME_DIRECTORY");
	char path[PATH_MAX];

	if (parent == NULL)
		parent = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	snprintf(path, sizeof(path), "%s/dpdk", parent != NULL ? parent : "/tmp");
	if (mkdir(path, 0700) == 0 || access(path, W_OK | X_OK) == 0)
		return true;
	warnx("cannot write to %s, so DPDK's telemetry is off: set XDG_RUNTIME_DIR", path);
	return false;
}

void
eal_start(const struct options *options)
{
	struct options one;
	struct fault fault;
	size_t given = 0;

	for (unsigned int i = 0; options_member(options, i, &one); i++) {
		if (eal_check_cpus(&one, &fault) < 0 ||
		    nic_check_hyperv(&one.settings.device, &fault) < 0 ||
		    eal_check_plugin(&one, &fault) < 0 || eal_check_hugepages(&one, &fault) < 0)
			errx(EXIT_FAILURE, "%s", fault.text);
	}
	while (options->eal_args[given] != NULL)
		given++;

	char **argv = calloc(OWN_ARGS_MAX + given, sizeof(*argv)), **arg = argv;
	char *lcores = lcores_arg(options);

	if (argv == NULL)
		err(EXIT_FAILURE, "cannot start DPDK");
	*arg++ = "umsgd";
	*arg++ = lcores;
	*arg++ = "--file-prefix=umsg";
	if (!has_runtime_folder())
		*arg++ = "--no-telemetry";
	/* The driver says what went wrong in one line, which DPDK's own would bury. */
	if (!user_gave(options, "--log-level")) {
		*arg++ = "--log-level=*:critical";
		*arg++ = "--log-level=pmd.net.umsg:notice";
	}
	arg = add_pci_args(options, add_memory_args(options, arg));
	memcpy(arg, options->eal_args, given * sizeof(*arg));
	rte_openlog_stream(stderr);
	if (rte_eal_init(arg - argv + given, argv) < 0)
		errx(EXIT_FAILURE, "cannot start DPDK: %s; add `-- --log-level=info` to see why",
		     rte_strerror(rte_errno));
	free(lcores);
	free(argv);
}
