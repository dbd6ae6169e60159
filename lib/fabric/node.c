/* SPDX-License-Identifier: BSD-3-Clause */
/* The node that endpoints attach to. */
#include "fabric/provider.h"

int
node_attach(const struct rte_umsg_addr *local, struct rte_umsg_conf conf, struct rte_umsg_ep **umsg)
{
	struct rte_umsg_addr bound = *local;
	char text[RTE_UMSG_ADDR_STRLEN];

	if (address_is_loopback(&bound))
		memset(bound.ip, 0, sizeof(bound.ip));
	if (bound.family == 4)
		conf.flags |= RTE_UMSG_F_IPV4_ONLY;
	rte_umsg_addr_format(&bound, text, sizeof(text));
	return rte_umsg_open(NULL, text, &conf, umsg);
}
