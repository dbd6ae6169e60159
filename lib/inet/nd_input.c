/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/nd_input.h"

#include "inet/claim.h"
#include "inet/icmp.h"
#include "inet/mld.h"
#include "inet/nd.h"
#include "inet/neighbours.h"

#define OPTION_UNIT 8u

/* A message that has been checked. */
struct heard {
	const uint8_t *src;
	const uint8_t *target;
	const struct rte_ether_addr *sender; /* of the frame */
	struct rte_ether_addr mac;           /* from its option, else the sender's */
	bool has_mac;
	bool asks;
	bool solicited;
	bool overrides;
};

static bool
read_options(const struct ip_packet *packet, struct heard *heard)
{
	const uint8_t wanted = heard->asks ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR;

	for (uint32_t at = ND_FIXED_LEN, len; at < packet->l4_len; at += len) {
		const uint8_t *option = packet->l4 + at;

		len = packet->l4_len - at >= OPTION_UNIT ? option[1] * OPTION_UNIT : 0;
		if (len == 0 || len > packet->l4_len - at)
			return false;
		if (option[0] == wanted && len == OPTION_UNIT) {
			memcpy(&heard->mac, option + sizeof(struct nd_opt_hdr), sizeof(heard->mac));
			heard->has_mac = true;
		}
	}
	return true;
}

/* RFC 4861, 7.1 */
static bool
parse(const struct ip_packet *packet, struct heard *heard)
{
	const struct rte_ipv6_hdr *ip = packet->ip;
	struct icmp6_hdr icmp;

	if (ip->hop_limits != ND_HOPS || packet->l4_len < ND_FIXED_LEN)
		return false;
	memcpy(&icmp, packet->l4, sizeof(icmp));
	*heard = (struct heard){
		.src = ipv6_src(ip),
		.target = packet->l4 + sizeof(icmp),
		.sender = &packet->ether->src_addr,
		.mac = packet->ether->src_addr,
		.asks = icmp.icmp6_type == ND_NEIGHBOR_SOLICIT,
		.solicited = (icmp.icmp6_data32[0] & ND_NA_FLAG_SOLICITED) != 0,
		.overrides = (icmp.icmp6_data32[0] & ND_NA_FLAG_OVERRIDE) != 0,
	};
	if (icmp.icmp6_code != 0 || ipv6_is_multicast(heard->target) ||
	    !read_options(packet, heard) || rte_is_broadcast_ether_addr(&heard->mac))
		return false;
	if (heard->asks && ipv6_is_unspecified(heard->src))
		return !heard->has_mac &&
		       ipv6_equal(ipv6_dst(ip), mld_solicited_group(heard->target).bytes);
	return !ipv6_is_martian(heard->src) &&
	       (heard->asks || !heard->solicited || !ipv6_is_multicast(ipv6_dst(ip)));
}

/* This and the next return whether the message was this node's business alone. RFC 4861, 7.2.3 */
static bool
take_solicitation(struct netif *netif, const struct heard *heard)
{
	struct claim *claim = claim_of_ipv6(netif, heard->target);
	bool probes = ipv6_is_unspecified(heard->src);

	if (claim == NULL)
		return false;
	if (!claim->held) { /* RFC 4862, 5.4.3 */
		if (probes)
			claim_contested(netif, claim);
		return true;
	}
	if (heard->has_mac) {
		host_id host = host_get_ipv6(netif, heard->src);

		neighbour_told(netif, host, &heard->mac, true);
		host_release(netif, host);
	}
	if (netif->conf.guest)
		return false;
	if (netif->conf.index == 0 && probes)
		nd_announce(netif, heard->target);
	else if (netif->conf.index == 0)
		nd_advertise(netif, heard->target, &heard->mac, heard->src);
	return true;
}

/* RFC 4861, 7.2.5 */
static bool
take_advertisement(struct netif *netif, const struct heard *heard)
{
	host_id host = host_get_ipv6(netif, heard->target);
	const struct rte_ether_addr *known = neighbour_mac(netif, host);
	bool differs =
		heard->has_mac && (known == NULL || !rte_is_same_ether_addr(known, &heard->mac));
	bool awaited = false;

	if (differs && known != NULL && !heard->overrides)
		neighbour_doubt(netif, host);
	else if (differs || (known != NULL && heard->solicited))
		awaited = neighbour_told(netif, host, differs ? &heard->mac : known, false);
	host_release(netif, host);
	return awaited && heard->solicited && !netif->conf.guest;
}

static bool
take_message(struct netif *netif, const struct heard *heard)
{
	struct claim *taken = claim_of_ipv6(netif, heard->asks ? heard->src : heard->target);
	bool reflected = rte_is_same_ether_addr(heard->sender, &netif->conf.mac);

	if (taken == NULL && !reflected)
		return heard->asks ? take_solicitation(netif, heard)
				   : take_advertisement(netif, heard);
	if (taken == NULL || netif->conf.guest)
		return false;
	if (!reflected)
		claim_contested(netif, taken);
	netif->tables->count.drop_own_address += netif->conf.index == 0;
	return true;
}

enum netif_verdict
nd_input(struct netif *netif, struct rte_mbuf *frame, const struct ipv6_chain *chain,
	 const struct ip_packet *packet)
{
	uint32_t offset = packet->l4 - rte_pktmbuf_mtod(frame, const uint8_t *);
	struct heard heard;

	if (!icmp_intact(netif, frame, packet)) {
		netif->tables->count.drop_icmp_checksum += netif->conf.index == 0;
		return netif_take(frame);
	}
	/* Fragments would get a message past a switch's filters (RFC 6980). */
	if (chain->fragmented || offset + packet->l4_len > frame->data_len ||
	    !parse(packet, &heard)) {
		netif->tables->count.drop_malformed += netif->conf.index == 0;
		return netif_take(frame);
	}
	return neighbour_verdict(netif, frame, take_message(netif, &heard));
}
