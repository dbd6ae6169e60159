/* SPDX-License-Identifier: BSD-3-Clause */
/* A DPDK program that closes port 0 when its input ends, and lives on after EAL's clean-up. */
#include <stdio.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_pmd_umsg.h>

#define AFTERLIFE_US 30000

int
main(int argc, char **argv)
{
	if (rte_eal_init(argc, argv) < 0 || rte_pmd_umsg_step(0) < 0)
		return 1;
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	if (rte_eth_dev_close(0) < 0 || rte_eal_cleanup() < 0)
		return 1;
	usleep(AFTERLIFE_US);
	return 0;
}
