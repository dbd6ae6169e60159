/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/nd.h"

#include "inet/fragment.h"
#include "inet/headers.h"
#include "inet/icmp.h"
#include "inet/mld.h"
#include "inet/state.h"

/* `mac` is NULL if `dst` is a group. A message from the unspecified address names no MAC. */
static bool
send_message(struct netif *netif, const struct rte_ether_addr *mac, const uint8_t *src,
	     const uint8_t *dst, struct icmp6_hdr icmp, const uint8_t *target)
{
	bool asks = icmp.icmp6_type == ND_NEIGHBOR_SOLICIT;
	struct nd_message message = {
		.icmp = icmp,
		.option = {asks ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR, 1},
		.mac = netif->conf.mac,
	};
	const struct payload payload = {
		.head = &message,
		.head_len = ipv6_is_unspecified(src) ? ND_FIXED_LEN : sizeof(message),
		.checksum_offset = offsetof(struct icmp6_hdr, icmp6_cksum),
	};
	struct route route;

	memcpy(message.target, target, IPV6_ADDRESS_LEN);
	route_on_link(netif, mac, src, dst, ND_HOPS, &route);
	message.icmp.icmp6_cksum = icmp_pseudo_sum(&route, payload.head_len);
	return ip_send(netif, &route, IPPROTO_ICMPV6, &payload);
}

bool
nd_ask(struct netif *netif, const uint8_t *from, const struct rte_ether_addr *mac,
       const uint8_t *target)
{
	const struct ip_address group = mld_solicited_group(target);

	return send_message(netif, mac, from != NULL ? from : in6addr_any.s6_addr,
			    mac != NULL ? target : group.bytes,
			    (struct icmp6_hdr){.icmp6_type = ND_NEIGHBOR_SOLICIT}, target);
}

void
nd_advertise(struct netif *netif, const uint8_t *address, const struct rte_ether_addr *mac,
	     const uint8_t *dst)
{
	struct icmp6_hdr icmp = {.icmp6_type = ND_NEIGHBOR_ADVERT};

	icmp.icmp6_data32[0] = ND_NA_FLAG_OVERRIDE | (mac != NULL ? ND_NA_FLAG_SOLICITED : 0);
	if (send_message(netif, mac, address, dst, icmp, address))
		netif->tables->count.nd_advertisements_sent++;
	else
		netif->tables->count.drop_no_buffer++;
}

void
nd_announce(struct netif *netif, const uint8_t *address)
{
	nd_advertise(netif, address, NULL, ipv6_all_nodes);
}
