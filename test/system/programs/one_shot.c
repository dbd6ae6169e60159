/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: one_shot ADDR SIZE [TIMEOUT-MS]
 *
 * Sends one message of SIZE 'x' bytes and exits, with no flush and no close.
 */
#include <unistd.h>

#include <rte_umsg.h>

#include "common.h"

int
main(int argc, char **argv)
{
	static char data[16 << 20];
	struct rte_umsg_conf conf = {.timeout_ms = argc > 3 ? number(argv[3]) : 0};
	struct rte_umsg_addr to;
	struct rte_umsg_ep *ep;

	if (argc < 3 || number(argv[2]) > sizeof(data))
		errx(2, "usage: one_shot ADDR SIZE [TIMEOUT-MS]");
	memset(data, 'x', number(argv[2]));
	MUST(rte_umsg_addr_parse(argv[1], &to));
	MUST(rte_umsg_open(NULL, local_for(argv[1]), &conf, &ep));
	MUST(rte_umsg_send(ep, &to, data, number(argv[2]), -1));
	_exit(0);
}
