/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "kv.h"

static const char usage[] = "usage: kv create SELF OTHER OTHER         a replica of a new store\n"
			    "           kv join SELF OTHER OTHER           a replica that returns\n"
			    "           kv client REPLICA REPLICA REPLICA  commands from stdin";

struct rte_umsg_ep *
open_endpoint(const char *local, struct rte_umsg_conf conf)
{
	struct rte_umsg_ep *ep;

	conf.flags |= RTE_UMSG_F_REATTACH;

	int result = rte_umsg_open(NULL, local, &conf, &ep);

	if (result < 0)
		errx(1, "cannot open %s: %s", local ? local : "a port", rte_umsg_strerror(result));
	return ep;
}

int
main(int argc, char **argv)
{
	static struct replica replicas[REPLICAS];

	if (argc != 2 + REPLICAS)
		errx(2, "%s", usage);
	for (int i = 0; i < REPLICAS; i++) {
		int result = rte_umsg_addr_resolve(argv[2 + i], &replicas[i].addr);

		if (result < 0)
			errx(2, "%s: %s", argv[2 + i], rte_umsg_strerror(result));
		rte_umsg_addr_format(&replicas[i].addr, replicas[i].name, sizeof(replicas[i].name));
		/* A replica that was its own peer would make a majority alone. */
		for (int j = 0; j < i; j++)
			if (strcmp(replicas[i].name, replicas[j].name) == 0)
				errx(2, "%s is named twice", argv[2 + i]);
	}
	setlinebuf(stdout);
	if (strcmp(argv[1], "client") == 0)
		run_client(replicas);
	else if (strcmp(argv[1], "create") == 0 || strcmp(argv[1], "join") == 0)
		run_replica(replicas, strcmp(argv[1], "create") == 0);
	else
		errx(2, "%s", usage);
	return 0;
}
