/* SPDX-License-Identifier: BSD-3-Clause */
#include "sharing.h"

#include <rte_net.h>

bool
sharing_refuses(const struct worker *worker, const struct rte_mbuf *frame)
{
	const struct claims *claims = worker->node->claims;
	struct rte_net_hdr_lens lens = {0};
	uint32_t type = rte_net_get_ptype(
		frame, &lens, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);
	uint32_t l4 = type & RTE_PTYPE_L4_MASK;

	if ((l4 != RTE_PTYPE_L4_TCP && l4 != RTE_PTYPE_L4_UDP) ||
	    lens.l2_len + lens.l3_len + sizeof(struct rte_udp_hdr) > frame->data_len)
		return false;

	const struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, void *, lens.l2_len);
	const struct rte_udp_hdr *ports = RTE_PTR_ADD(ip, lens.l3_len);
	bool for_node =
		RTE_ETH_IS_IPV4_HDR(type)
			? ip->dst_addr == claims->addresses.v4.v4
			: ipv6_equal(RTE_PTR_ADD(ip, offsetof(struct rte_ipv6_hdr, dst_addr)),
				     claims->addresses.v6.bytes);

	return for_node &&
	       claims_have(claims, l4 == RTE_PTYPE_L4_TCP ? CLAIM_TCP : CLAIM_UDP, ports->dst_port);
}
