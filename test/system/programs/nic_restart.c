/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: nic_restart ADDRESS
 *
 * A NIC's own restart, with nothing of umsg: closes it, probes it again, starts it and waits for
 * its link. Prints the milliseconds of each of three rounds.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "common.h"

#define ROUNDS 3
#define DESCRIPTORS 1024
#define LINK_RETRY_US 1000

static uint16_t
start(struct rte_mempool *pool)
{
	const uint16_t port = rte_eth_find_next(0);
	uint16_t rx = DESCRIPTORS, tx = DESCRIPTORS;
	struct rte_eth_link link;

	MUST(rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}));
	MUST(rte_eth_dev_adjust_nb_rx_tx_desc(port, &rx, &tx));
	MUST(rte_eth_rx_queue_setup(port, 0, rx, SOCKET_ID_ANY, NULL, pool));
	MUST(rte_eth_tx_queue_setup(port, 0, tx, SOCKET_ID_ANY, NULL));
	MUST(rte_eth_dev_start(port));
	while (MUST(rte_eth_link_get_nowait(port, &link)) == 0 && !link.link_status)
		usleep(LINK_RETRY_US);
	return port;
}

static void
unplug(uint16_t port)
{
	struct rte_eth_dev_info info;

	MUST(rte_eth_dev_info_get(port, &info));
	MUST(rte_eth_dev_stop(port));
	MUST(rte_eth_dev_close(port));
	MUST(rte_dev_remove(info.device));
}

int
main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: nic_restart ADDRESS");

	char *args[] = {argv[0], "-l0", "--no-huge", "--no-shconf",        "--no-telemetry",
			"-m64",  "-a",  argv[1],     "--log-level=*:error"};

	if (rte_eal_init(RTE_DIM(args), args) < 0)
		errx(1, "cannot start DPDK");

	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"frames", 4 * DESCRIPTORS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	uint16_t port = start(pool);

	for (int i = 0; i < ROUNDS; i++) {
		const uint64_t began = now_ns();

		unplug(port);
		MUST(rte_dev_probe(argv[1]));
		port = start(pool);
		printf("%" PRIu64 "\n", (now_ns() - began) / 1000000);
	}
	unplug(port);
	return 0;
}
