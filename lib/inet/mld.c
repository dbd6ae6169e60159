/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/mld.h"

#include "inet/fragment.h"
#include "inet/headers.h"
#include "inet/icmp.h"
#include "inet/state.h"

#define MLD_V2_REPORT 143
#define MODE_IS_EXCLUDE 2
#define CHANGE_TO_EXCLUDE 4
#define V1_LEN sizeof(struct mld_hdr)
#define V2_QUERY_MIN 28
#define V1_QUERIER_MEMORY (260 * SECOND) /* 9.12, with the default intervals */
#define ANSWER_WITHIN_MS 1000u

const uint8_t ipv6_all_nodes[IPV6_ADDRESS_LEN] = {0xff, 0x02, [15] = 0x01};
static const uint8_t all_v2_routers[IPV6_ADDRESS_LEN] = {0xff, 0x02, [15] = 0x16};

/* For one group. Version 1 has no record, so its group starts there. */
struct report {
	uint8_t hop_by_hop[8];
	struct icmp6_hdr icmp;
	union {
		uint8_t v1_group[IPV6_ADDRESS_LEN];
		struct {
			uint8_t type;
			uint8_t zeros[3];
			uint8_t group[IPV6_ADDRESS_LEN];
		} record;
	};
};

struct ip_address
mld_solicited_group(const uint8_t *address)
{
	return (struct ip_address){
		.bytes = {0xff, 0x02, [11] = 0x01, 0xff, address[13], address[14], address[15]},
		.family = 6};
}

bool
mld_is_member(const struct netif *netif, const uint8_t *group)
{
	for (unsigned int kind = CLAIM_IPV6; kind < CLAIMS; kind++) {
		const struct ip_address *address = &netif->tables->claims[kind].address;

		if (address->family == 6 &&
		    (ipv6_equal(group, ipv6_all_nodes) ||
		     ipv6_equal(group, mld_solicited_group(address->bytes).bytes)))
			return true;
	}
	return false;
}

static void
report_group(struct netif *netif, const uint8_t *group, uint8_t record_type)
{
	const struct claim *from = claim_towards(netif, group);
	const bool v1 = netif->now < netif->tables->mld_v1_until;
	const uint16_t len = v1 ? V1_LEN : sizeof(struct report) - offsetof(struct report, icmp);
	struct report report = {
		.hop_by_hop = {IPPROTO_ICMPV6, 0, IP6OPT_ROUTER_ALERT, 2, 0, 0, IP6OPT_PADN, 0},
		.icmp.icmp6_type = v1 ? MLD_LISTENER_REPORT : MLD_V2_REPORT,
	};
	const struct payload payload = {.head = &report,
					.head_len = sizeof(report.hop_by_hop) + len};
	struct route route;

	if (!v1) {
		report.icmp.icmp6_data16[1] = RTE_BE16(1);
		report.record.type = record_type;
	}
	memcpy(v1 ? report.v1_group : report.record.group, group, IPV6_ADDRESS_LEN);
	route_on_link(netif, NULL, from->held ? from->address.bytes : in6addr_any.s6_addr,
		      v1 ? group : all_v2_routers, 1, &route);
	report.icmp.icmp6_cksum = icmp_pseudo_sum(&route, len);
	report.icmp.icmp6_cksum =
		~checksum_add((const uint8_t *)&report + offsetof(struct report, icmp), len);
	netif->tables->count.mld_reports_sent += ip_send(netif, &route, IPPROTO_HOPOPTS, &payload);
}

static void
report_groups(struct netif *netif, uint8_t record_type)
{
	struct ip_address last = {0};

	for (unsigned int kind = CLAIM_IPV6; kind < CLAIMS; kind++) {
		const struct ip_address *address = &netif->tables->claims[kind].address;
		const struct ip_address group = mld_solicited_group(address->bytes);

		if (address->family == 6 && !ip_address_equal(&group, &last))
			report_group(netif, group.bytes, record_type);
		last = group;
	}
}

void
mld_join(struct netif *netif)
{
	report_groups(netif, CHANGE_TO_EXCLUDE);
}

void
mld_tick(struct netif *netif)
{
	if (netif->now >= netif->tables->mld_due) {
		netif->tables->mld_due = NEVER;
		report_groups(netif, MODE_IS_EXCLUDE);
	}
	netif_wake(netif, netif->tables->mld_due);
}

/* The node's ethdev may have groups of its own, so it sees every query too. */
enum netif_verdict
mld_input(struct netif *netif, struct rte_mbuf *frame, const struct ipv6_chain *chain,
	  const struct ip_packet *packet)
{
	const struct rte_ipv6_hdr *ip = packet->ip;
	struct netif_tables *tables = netif->tables;
	struct mld_hdr query;

	if (netif->conf.guest || ip->hop_limits != 1 || !chain->router_alert ||
	    !ipv6_is_link_local(ipv6_src(ip)) ||
	    (packet->l4_len != V1_LEN && packet->l4_len < V2_QUERY_MIN) ||
	    !icmp_intact(netif, frame, packet))
		return NETIF_FOREIGN;
	memcpy(&query, packet->l4, sizeof(query));
	if (packet->l4_len == V1_LEN)
		tables->mld_v1_until = netif->now + V1_QUERIER_MEMORY;
	if (ipv6_is_unspecified(query.mld_addr.s6_addr) ||
	    mld_is_member(netif, query.mld_addr.s6_addr)) {
		uint64_t within = RTE_MIN((unsigned int)rte_be_to_cpu_16(query.mld_maxdelay),
					  ANSWER_WITHIN_MS);
		uint64_t due = netif->now + netif_random(netif) % (within * MILLISECOND + 1);

		tables->mld_due = RTE_MIN(tables->mld_due, due);
		netif_wake(netif, due);
	}
	return NETIF_FOREIGN;
}
