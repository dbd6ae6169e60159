/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A DPDK program that runs the engine in its own thread, with no daemon, and times round trips.
 * With `umsg echo 7000` running on 10.0.0.2:
 *
 *   cc inline_ping.c -o inline_ping $(pkg-config --cflags --libs rte_net_umsg)
 *   ./inline_ping --vdev net_umsg0,dev=eth0,ip=10.0.0.1/24,name=inline -- inline 10.0.0.2:7000
 */
#include <stdio.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_pmd_umsg.h>

#define ROUNDS 100
#define REPLY_TIMEOUT_MS 5000
#define MBUFS 1023

static int
check(int result, const char *what)
{
	if (result < 0)
		rte_exit(EXIT_FAILURE, "%s: %s\n", what, rte_umsg_strerror(result));
	return result;
}

/* As for any port. Its queues carry the frames that no endpoint claims. */
static void
start_port(uint16_t port)
{
	const struct rte_eth_conf conf = {0};
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"unclaimed", MBUFS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	check(pool == NULL ? -rte_errno : 0, "mbuf pool");
	check(rte_eth_dev_configure(port, 1, 1, &conf), "configure");
	check(rte_eth_rx_queue_setup(port, 0, 0, SOCKET_ID_ANY, NULL, pool), "receive queue");
	check(rte_eth_tx_queue_setup(port, 0, 0, SOCKET_ID_ANY, NULL), "transmit queue");
	check(rte_eth_dev_start(port), "start");
}

/* Each call steps the engine, and keeps stepping it while it waits. */
static void
round_trip(struct rte_umsg_ep *ep, const struct rte_umsg_addr *server)
{
	struct rte_umsg_msg reply;

	check(rte_umsg_send(ep, server, "ping", 4, -1), "send");

	int result = rte_umsg_recv(ep, &reply, REPLY_TIMEOUT_MS);

	if (result < 0)
		check(rte_umsg_flush(ep, -1), "send");
	check(result, "receive");
	rte_umsg_release(ep, &reply);
}

int
main(int argc, char **argv)
{
	struct rte_umsg_conf conf = {0};
	struct rte_umsg_addr server;
	struct rte_umsg_ep *ep;
	uint16_t port;
	int used = rte_eal_init(argc, argv);

	if (used < 0 || argc - used != 3)
		rte_exit(2, "usage: inline_ping EAL-ARGS -- NODE A.B.C.D:PORT\n");
	check(rte_umsg_addr_parse(argv[used + 2], &server), "address");
	check(rte_eth_dev_get_port_by_name("net_umsg0", &port), "net_umsg0");
	start_port(port);
	check(rte_pmd_umsg_inline(port, &conf), "inline engine");
	check(rte_umsg_open(argv[used + 1], NULL, &conf, &ep), "open");

	round_trip(ep, &server); /* this one waits for the link and for ARP */

	uint64_t start = rte_get_timer_cycles();

	for (int i = 0; i < ROUNDS; i++)
		round_trip(ep, &server);
	printf("%d round trips, %.2f us each\n", ROUNDS,
	       1e6 * (rte_get_timer_cycles() - start) / rte_get_timer_hz() / ROUNDS);

	check(rte_umsg_close(ep), "close");
	check(rte_eth_dev_stop(port), "stop");
	rte_eth_dev_close(port);
	rte_eal_cleanup();
	return 0;
}
