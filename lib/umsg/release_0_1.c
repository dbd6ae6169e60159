/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a program gets that was linked against release 0.1.0. It may keep only four bytes of an
 * address, so it never meets an IPv6 one. It has peer events and a keepalive only on TCP. It
 * cannot answer calls.
 */
#include <errno.h>

#include "rte_umsg.h"

__asm__(".symver addr_parse_0_1, rte_umsg_addr_parse@UMSG_1");
__asm__(".symver open_0_1, rte_umsg_open@UMSG_1");

__typeof__(rte_umsg_addr_parse) addr_parse_0_1;
__typeof__(rte_umsg_open) open_0_1;

int
addr_parse_0_1(const char *text, struct rte_umsg_addr *addr)
{
	struct rte_umsg_addr parsed;
	int error = addr != NULL ? rte_umsg_addr_parse(text, &parsed) : -EINVAL;

	if (error < 0)
		return error;
	if (parsed.family != 4)
		return -EAFNOSUPPORT;
	*addr = parsed;
	return 0;
}

int
open_0_1(const char *node, const char *local, const struct rte_umsg_conf *conf,
	 struct rte_umsg_ep **ep)
{
	struct rte_umsg_conf ipv4_conf = conf != NULL ? *conf : (struct rte_umsg_conf){0};
	struct rte_umsg_addr addr;

	ipv4_conf.flags |= RTE_UMSG_F_IPV4_ONLY | RTE_UMSG_F_NO_CALLS;
	if (local == NULL ||
	    (rte_umsg_addr_parse(local, &addr) == 0 && addr.transport == RTE_UMSG_NATIVE)) {
		ipv4_conf.flags &= ~RTE_UMSG_F_PEER_EVENTS;
		ipv4_conf.keepalive_ms = 0;
	}
	return rte_umsg_open(node, local, &ipv4_conf, ep);
}
