/* SPDX-License-Identifier: BSD-3-Clause */
/* A node in a program that knows nothing of DPDK. */
#include <sched.h>
#include <unistd.h>

#include <rte_bus_vdev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

#include "fault.h"
#include "node/settings.h"
#include "port/bond.h"
#include "port/pool.h"
#include "rte_pmd_umsg.h"

#define VDEV_NAME "net_umsg_embedded"
#define OTHER_MIB 64 /* for EAL and a tap */
#define ARGS_MAX (10 + BOND_MEMBERS)

static struct settings settings;
static pid_t owner;
static uint16_t port;

/* Ordinary pages do for every port but a NIC, and cost nothing until they are used. */
static int
start_eal(struct fault *fault)
{
	static char lcores[32], memory[32];
	static char allow[BOND_MEMBERS][sizeof("--allow=") + DEVICE_NAME_MAX + DEVICE_TEXT_MAX];
	static char *argv[ARGS_MAX] = {"umsg", lcores, "--no-telemetry", "--log-level=*:critical",
				       "--log-level=pmd.net.umsg:warning"};
	const int common = 5;
	struct device member;
	cpu_set_t cpus;
	int argc = common;

	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", sched_getcpu());
	snprintf(memory, sizeof(memory), "-m%zu",
		 OTHER_MIB + BOND_MEMBERS * (pool_memory(PORT_MTU_MAX) >> 20));
	for (unsigned int i = 0; device_member(&settings.device, i, &member); i++) {
		snprintf(allow[i], sizeof(allow[i]), "--allow=%s%s", member.name, member.args);
		if (member.needs_pci)
			argv[argc++] = allow[i];
	}

	const bool has_nic = argc > common;

	if (has_nic) {
		argv[argc++] = "--in-memory";
	} else {
		argv[argc++] = "--no-pci";
		argv[argc++] = "--no-huge";
		argv[argc++] = "--no-shconf";
		argv[argc++] = memory;
	}
	/* EAL pins its caller, which has its own ideas. */
	sched_getaffinity(0, sizeof(cpus), &cpus);

	const int error = rte_eal_init(argc, argv) < 0 ? rte_errno : 0;

	sched_setaffinity(0, sizeof(cpus), &cpus);
	if (error == 0 || error == EALREADY)
		return 0;
	return FAULT(fault, -ENODEV, "cannot start DPDK: %s%s", rte_strerror(error),
		     has_nic ? "; `umsgd --check` says what the NIC lacks" : "");
}

static int
prepare(const char *devargs, struct fault *fault)
{
	if (owner != 0)
		return FAULT(fault, -EALREADY, "this process has a node already");

	int error = settings_parse(&settings, devargs, fault);

	if (error == 0 && settings.engines > 1)
		return FAULT(fault, -EINVAL, "a node in a program's own thread has one engine");
	return error < 0 ? error : start_eal(fault);
}

__attribute__((visibility("default"))) int
rte_pmd_umsg_embed(const char *devargs, struct rte_umsg_conf *conf, const char **name)
{
	struct fault fault;
	int error = prepare(devargs, &fault);

	if (error < 0) {
		UMSG_LOG(ERR, "%s", fault.text);
		return error;
	}
	/* The probe logs its own failure. */
	if (rte_vdev_init(VDEV_NAME, devargs) != 0 ||
	    rte_eth_dev_get_port_by_name(VDEV_NAME, &port) < 0)
		return -ENODEV;
	owner = getpid();
	*name = settings.name;
	return rte_pmd_umsg_inline(port, conf);
}

/* After the program's own exit handlers, which may still send, and before DPDK's destructors. */
static __attribute__((destructor)) void
close_at_exit(void)
{
	if (owner == getpid() && rte_eth_dev_get_port_by_name(VDEV_NAME, &port) == 0)
		rte_eth_dev_close(port);
}
