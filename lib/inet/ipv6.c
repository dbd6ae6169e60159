/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/ipv6.h"

#define EXTENSION_UNIT 8u

static enum ipv6_walk
problem(struct ipv6_chain *chain, uint8_t code, uint32_t pointer)
{
	chain->code = code;
	chain->pointer = pointer;
	return WALK_PROBLEM;
}

/* RFC 8200, 4.2: the top two bits of an option's type say what to do if it is unknown. */
static enum ipv6_walk
check_options(const uint8_t *bytes, uint32_t end, struct ipv6_chain *chain)
{
	for (uint32_t at = chain->end + sizeof(struct ip6_ext); at < end;) {
		uint8_t type = bytes[at];

		if (type == IP6OPT_PAD1) {
			at++;
			continue;
		}
		if (end - at < sizeof(struct ip6_opt) ||
		    end - at - sizeof(struct ip6_opt) < bytes[at + 1] ||
		    IP6OPT_TYPE(type) == IP6OPT_TYPE_DISCARD)
			return WALK_DISCARD;
		if (IP6OPT_TYPE(type) != IP6OPT_TYPE_SKIP)
			return problem(chain, ICMP6_PARAMPROB_OPTION, at);
		chain->router_alert |=
			type == IP6OPT_ROUTER_ALERT && chain->protocol == IPPROTO_HOPOPTS;
		at += sizeof(struct ip6_opt) + bytes[at + 1];
	}
	return WALK_DONE;
}

/* RFC 8200, 4.5 */
static enum ipv6_walk
check_fragment(const struct rte_ipv6_hdr *ip, struct ipv6_chain *chain)
{
	const struct ip6_frag header = ipv6_fragment_header(ip, chain);
	uint32_t len = ipv6_len(ip) - chain->end - IPV6_FRAGMENT_LEN;

	if (chain->fragmented)
		return WALK_DISCARD;
	if (ipv6_more_fragments(header) && len % EXTENSION_UNIT != 0)
		return problem(chain, ICMP6_PARAMPROB_HEADER,
			       offsetof(struct rte_ipv6_hdr, payload_len));
	if (chain->end - IPV6_HEADER_LEN + ipv6_fragment_offset(header) + len > UINT16_MAX)
		return problem(chain, ICMP6_PARAMPROB_HEADER,
			       chain->end + offsetof(struct ip6_frag, ip6f_offlg));
	chain->fragmented = true;
	return WALK_DONE;
}

static enum ipv6_walk
check_extension(const struct rte_ipv6_hdr *ip, uint32_t end, struct ipv6_chain *chain)
{
	const uint8_t *bytes = (const uint8_t *)ip;

	if (chain->protocol == IPPROTO_FRAGMENT)
		return check_fragment(ip, chain);
	/* The node is no router, so it knows no type of routing header. */
	if (chain->protocol == IPPROTO_ROUTING)
		return bytes[chain->end + offsetof(struct ip6_rthdr, ip6r_segleft)] == 0
			       ? WALK_DONE
			       : problem(chain, ICMP6_PARAMPROB_HEADER,
					 chain->end + offsetof(struct ip6_rthdr, ip6r_type));
	if (chain->protocol == IPPROTO_HOPOPTS && chain->end != IPV6_HEADER_LEN)
		return problem(chain, ICMP6_PARAMPROB_NEXTHEADER, chain->named_at);
	return check_options(bytes, end, chain);
}

static bool
is_extension(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_DSTOPTS;
}

static enum ipv6_walk
walk(const struct rte_ipv6_hdr *ip, uint32_t len, bool into_first, struct ipv6_chain *chain)
{
	const uint8_t *bytes = (const uint8_t *)ip;

	*chain = (struct ipv6_chain){.end = IPV6_HEADER_LEN,
				     .named_at = offsetof(struct rte_ipv6_hdr, proto),
				     .protocol = ip->proto};
	len = RTE_MIN(len, ipv6_len(ip));
	while (is_extension(chain->protocol)) {
		if (len - chain->end < EXTENSION_UNIT)
			return WALK_CUT;

		bool fragment = chain->protocol == IPPROTO_FRAGMENT;
		uint32_t end =
			chain->end + (fragment ? 1 : 1 + bytes[chain->end + 1]) * EXTENSION_UNIT;
		enum ipv6_walk result = end <= len ? check_extension(ip, end, chain) : WALK_CUT;

		if (result != WALK_DONE)
			return result;
		if (fragment) {
			const struct ip6_frag header = ipv6_fragment_header(ip, chain);

			/* One that is both first and last is a whole packet (RFC 6946). */
			if (ipv6_fragment_offset(header) != 0 ||
			    (ipv6_more_fragments(header) && !into_first))
				break;
		}
		chain->named_at = chain->end;
		chain->protocol = bytes[chain->end];
		chain->end = end;
	}
	return WALK_DONE;
}

enum ipv6_walk
ipv6_walk(const struct rte_ipv6_hdr *ip, uint32_t len, struct ipv6_chain *chain)
{
	return walk(ip, len, false, chain);
}

enum ipv6_walk
ipv6_walk_first(const struct rte_ipv6_hdr *ip, uint32_t len, struct ipv6_chain *chain)
{
	return walk(ip, len, true, chain);
}

void
ipv6_output(struct netif *netif, const struct route *route, struct rte_mbuf *frame,
	    uint8_t protocol, uint8_t tos, uint16_t l4_len, uint32_t l4_sum)
{
	ip_output_as(true, netif, route, frame, protocol, tos, l4_len, l4_sum);
}
