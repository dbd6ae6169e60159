/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Drawing an answer from a node on which no program runs. A knock is an empty message to the
 * discard port, which every release refuses in one round trip, or confirms if it has a holder.
 */
#ifndef UMSG_APP_KNOCK_H
#define UMSG_APP_KNOCK_H

#include "cli.h"

struct knocker {
	struct rte_umsg_ep *ep;
	struct rte_umsg_addr to;
	char host[RTE_UMSG_ADDR_STRLEN];
	/* On a node of release 0.1.0, its count of ICMP errors; else -1. */
	long long icmp_errors;
};

/* Gives the address to knock at. Returns false if `text` is no host alone, as with a port. */
bool parse_host(const char *text, struct rte_umsg_addr *to);

/* The endpoint must have RTE_UMSG_F_HOST_DOWN. */
void knocker_init(struct knocker *knocker, struct rte_umsg_ep *ep, const struct rte_umsg_addr *to);

/* Returns the seconds until the node answered, or -1 after a signal. Exits if it does not. */
double knock(const struct knocker *knocker);

#endif
