/* SPDX-License-Identifier: BSD-3-Clause */
#include "mbufs.h"

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ether.h>

void
test_eal_start(void)
{
	static bool started;
	char lcores[32];
	char *argv[] = {"test", "--no-huge", "--no-pci",          "--no-shconf", "--no-telemetry",
			"-m",   "1024",      "--log-level=error", "--lcores",    lcores};
	cpu_set_t allowed;

	if (started)
		return;
	started = true;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	snprintf(lcores, sizeof(lcores), "0@%d", sched_getcpu());
	if (rte_eal_init(RTE_DIM(argv), argv) < 0)
		rte_exit(EXIT_FAILURE, "cannot start EAL: %s\n", rte_strerror(rte_errno));
	/* EAL pinned this thread, which would crowd tests that run side by side. */
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

struct rte_mempool *
test_pool_create(unsigned int count, unsigned int mtu)
{
	static unsigned int serial;
	unsigned int room = RTE_PKTMBUF_HEADROOM + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + mtu;
	char name[RTE_MEMPOOL_NAMESIZE];

	test_eal_start();
	snprintf(name, sizeof(name), "test%u", serial++);

	struct rte_mempool *pool = rte_pktmbuf_pool_create(name, count, 0, 0, room, SOCKET_ID_ANY);

	if (pool == NULL)
		rte_exit(EXIT_FAILURE, "cannot make a pool: %s\n", rte_strerror(rte_errno));
	return pool;
}
