/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/icmp.h"

#include <errno.h>

#include "inet/doors.h"
#include "inet/fragment.h"
#include "inet/state.h"

#define ERROR_INTERVAL MILLISECOND
#define ERROR_BURST 50
#define QUOTE_MIN 8
#define IPV4_QUOTE_MAX 64 /* after the IP header */
#define IPV6_QUOTE_MAX (IPV6_MTU_MIN - IPV6_HEADER_LEN - (uint32_t)sizeof(struct icmphdr))

uint16_t
icmp_pseudo_sum(const struct route *route, uint16_t len)
{
	if (!route_is_ipv6(route))
		return 0;
	return checksum_fold(route->address_sum + RTE_BE16(IPPROTO_ICMPV6) + rte_cpu_to_be_16(len));
}

/* A port's verdict covers only UDP and TCP. */
bool
icmp_intact(const struct netif *netif, const struct rte_mbuf *frame, const struct ip_packet *packet)
{
	uint32_t offset = packet->l4 - rte_pktmbuf_mtod(frame, const uint8_t *);

	return netif->conf.skip_checksums ||
	       checksum_fold(chain_sum(frame, offset, NULL, packet->l4_len) +
			     (packet->ipv6 ? ip_pseudo_sum(packet) : 0)) == UINT16_MAX;
}

/* `icmp` is the start of the payload's head. */
static bool
send_back(struct netif *netif, const struct ip_packet *packet, struct icmphdr *icmp,
	  struct payload *payload)
{
	struct route route;

	route_back(netif, packet, &route);
	icmp->checksum = icmp_pseudo_sum(&route, payload->head_len + payload->len);
	payload->checksum_offset = offsetof(struct icmphdr, checksum);
	return ip_send(netif, &route, icmp_protocol(packet->ipv6), payload);
}

static enum netif_verdict
answer_echo(struct netif *netif, struct rte_mbuf *frame, const struct ip_packet *packet)
{
	struct icmphdr reply = {.type = packet->ipv6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY};
	struct payload payload = {
		.head = &reply,
		.head_len = sizeof(reply),
		.read = payload_read_mbuf,
		.source = frame,
		.source_offset = packet->l4 - rte_pktmbuf_mtod(frame, uint8_t *) + sizeof(reply),
		.len = packet->l4_len - sizeof(reply),
	};

	memcpy(&reply.un, packet->l4 + offsetof(struct icmphdr, un), sizeof(reply.un));
	if (!send_back(netif, packet, &reply, &payload))
		return netif_drop(frame, &netif->tables->count.drop_no_buffer);
	netif->tables->count.echoes_answered++;
	return netif_take(frame);
}

static int
ipv4_error_of(const struct icmphdr *icmp)
{
	if (icmp->type == ICMP_TIME_EXCEEDED)
		return icmp->code == ICMP_EXC_TTL ? -EHOSTUNREACH : 0;
	if (icmp->code == ICMP_FRAG_NEEDED)
		return -EMSGSIZE;
	return icmp->code == ICMP_PORT_UNREACH || icmp->code == ICMP_PROT_UNREACH ? -ECONNREFUSED
										  : -EHOSTUNREACH;
}

static int
ipv6_error_of(const struct icmphdr *icmp)
{
	switch (icmp->type) {
	case ICMP6_DST_UNREACH:
		return icmp->code == ICMP6_DST_UNREACH_NOPORT ? -ECONNREFUSED : -EHOSTUNREACH;
	case ICMP6_PACKET_TOO_BIG: /* RFC 8201, 4 */
		return rte_be_to_cpu_32(icmp->un.gateway) >= IPV6_MTU_MIN ? -EMSGSIZE : 0;
	case ICMP6_TIME_EXCEEDED:
		return icmp->code == ICMP6_TIME_EXCEED_TRANSIT ? -EHOSTUNREACH : 0;
	default:
		return icmp->code == ICMP6_PARAMPROB_NEXTHEADER ? -ECONNREFUSED : 0;
	}
}

/*
 * These describe the packet at quote->ip, of which `len` bytes are there, or return false. They
 * leave the error 0 unless it is one that counts, about the start of a packet from this node.
 */
static bool
read_ipv4_quote(const struct netif *netif, const struct icmphdr *icmp, size_t len,
		struct ip_packet *quote)
{
	const struct rte_ipv4_hdr *ip = quote->ip;

	if (len < sizeof(*ip) || rte_ipv4_hdr_len(ip) < sizeof(*ip) ||
	    len - QUOTE_MIN < rte_ipv4_hdr_len(ip))
		return false;
	quote->l4 = (const uint8_t *)ip + rte_ipv4_hdr_len(ip);
	quote->l4_len = len - rte_ipv4_hdr_len(ip);
	quote->protocol = ip->next_proto_id;
	quote->mtu = rte_be_to_cpu_16(icmp->un.frag.mtu);
	if (ip->src_addr == netif->conf.ip &&
	    (ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_OFFSET_MASK)) == 0)
		quote->error = ipv4_error_of(icmp);
	return true;
}

static bool
read_ipv6_quote(const struct netif *netif, const struct icmphdr *icmp, size_t len,
		struct ip_packet *quote)
{
	const struct rte_ipv6_hdr *ip = quote->ip;
	struct ipv6_chain chain;

	if (len < IPV6_HEADER_LEN + QUOTE_MIN)
		return false;
	if (ipv6_walk_first(ip, len, &chain) != WALK_DONE || len - chain.end < QUOTE_MIN)
		return true;
	quote->l4 = (const uint8_t *)ip + chain.end;
	quote->l4_len = len - chain.end;
	quote->protocol = chain.protocol;
	quote->mtu = RTE_MIN(rte_be_to_cpu_32(icmp->un.gateway), (uint32_t)UINT16_MAX);
	if (claim_of_ipv6(netif, ipv6_src(ip)) != NULL)
		quote->error = ipv6_error_of(icmp);
	return true;
}

/* Turns `packet` into the one that the error quotes. */
static enum netif_verdict
take_error(struct netif *netif, struct rte_mbuf *frame, const struct icmphdr *icmp,
	   struct ip_packet *packet)
{
	size_t in_place = rte_pktmbuf_mtod(frame, uint8_t *) + frame->data_len - packet->l4;
	size_t len = RTE_MIN(in_place, packet->l4_len) - sizeof(*icmp);
	struct ip_packet quote = {
		.ether = packet->ether, .ip = packet->l4 + sizeof(*icmp), .ipv6 = packet->ipv6};

	if (!(quote.ipv6 ? read_ipv6_quote : read_ipv4_quote)(netif, icmp, len, &quote))
		return netif_drop(frame, &netif->tables->count.drop_malformed);
	if (quote.error == 0 || (quote.protocol != IPPROTO_UDP && quote.protocol != IPPROTO_TCP))
		return NETIF_FOREIGN;
	if (quote.ipv6 ? !host_switch_ipv6(netif, &netif->last_host, ipv6_dst(quote.ip))
		       : !host_switch(netif, &netif->last_host,
				      ((const struct rte_ipv4_hdr *)quote.ip)->dst_addr))
		return netif_drop(frame, &netif->tables->count.drop_hosts_full);
	*packet = quote;
	packet->host = netif->last_host;
	if (netif->conf.datagrams && !door_enter(netif, packet))
		return netif_drop(frame, &netif->tables->count.drop_hosts_full);
	netif->tables->count.icmp_errors_received++;
	return NETIF_ICMP_ERROR;
}

enum netif_verdict
icmp_input(struct netif *netif, struct rte_mbuf *frame, struct ip_packet *packet)
{
	struct icmphdr icmp;

	if (packet->l4_len < sizeof(icmp))
		return netif_drop(frame, &netif->tables->count.drop_malformed);
	memcpy(&icmp, packet->l4, sizeof(icmp));

	bool echo = icmp.type == (packet->ipv6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO);

	if (echo ? netif->conf.guest : !icmp_is_error(packet->ipv6, icmp.type))
		return NETIF_FOREIGN;
	if (!icmp_intact(netif, frame, packet))
		return netif_drop(frame, &netif->tables->count.drop_icmp_checksum);
	return echo ? answer_echo(netif, frame, packet) : take_error(netif, frame, &icmp, packet);
}

void
netif_note_error(struct netif *netif, const struct ip_packet *quoted)
{
	netif->tables->count.rejected_by_router += quoted->error == -EHOSTUNREACH;
}

static bool
take_error_credit(struct netif *netif)
{
	uint64_t *spent_until = &netif->tables->icmp_spent_until;

	if (*spent_until >= netif->now + ERROR_BURST * ERROR_INTERVAL)
		return false;
	*spent_until = RTE_MAX(*spent_until, netif->now) + ERROR_INTERVAL;
	return true;
}

static uint32_t
read_bytes(const struct payload *payload, uint32_t offset, uint8_t *to, uint32_t len)
{
	return checksum_copy(to, (const uint8_t *)payload->source + offset, len);
}

/* Quotes `ip_len` bytes of IP's headers, and then what is at packet->l4, up to `max` in all. */
static void
complain(struct netif *netif, const struct ip_packet *packet, struct icmphdr icmp, uint32_t ip_len,
	 uint32_t max)
{
	/* RFC 1122, 3.2.2: many hosts must not answer one packet. */
	if (rte_is_multicast_ether_addr(&packet->ether->dst_addr) ||
	    (packet->ipv6 && ipv6_is_multicast(ipv6_dst(packet->ip))))
		return;
	if (!take_error_credit(netif)) {
		netif->tables->count.icmp_errors_withheld++;
		return;
	}
	ip_len = RTE_MIN(ip_len, max);

	struct {
		struct icmphdr icmp;
		uint8_t ip[IPV6_QUOTE_MAX];
	} head;
	struct payload payload = {
		.head = &head,
		.head_len = sizeof(icmp) + ip_len,
		.read = read_bytes,
		.source = packet->l4,
		.len = RTE_MIN(packet->l4_len, max - ip_len),
	};

	head.icmp = icmp;
	memcpy(head.ip, packet->ip, ip_len);
	if (send_back(netif, packet, &head.icmp, &payload))
		netif->tables->count.icmp_errors_sent++;
	else
		netif->tables->count.icmp_errors_withheld++;
}

void
netif_refuse(struct netif *netif, const struct ip_packet *packet)
{
	const struct rte_ipv4_hdr *ip = packet->ip;
	struct ipv6_chain chain;

	if (packet->ipv6) {
		ipv6_walk(packet->ip, ipv6_len(packet->ip), &chain);
		complain(netif, packet,
			 (struct icmphdr){.type = ICMP6_DST_UNREACH,
					  .code = ICMP6_DST_UNREACH_NOPORT},
			 chain.end, IPV6_QUOTE_MAX);
	} else if (ip->dst_addr == netif->conf.ip && ip->src_addr != 0) {
		complain(netif, packet,
			 (struct icmphdr){.type = ICMP_DEST_UNREACH, .code = ICMP_PORT_UNREACH},
			 rte_ipv4_hdr_len(ip), rte_ipv4_hdr_len(ip) + IPV4_QUOTE_MAX);
	}
}

void
icmp_complain_ipv6(struct netif *netif, const struct rte_mbuf *frame, const struct rte_ipv6_hdr *ip,
		   uint8_t type, uint8_t code, uint32_t pointer)
{
	const struct claim *to = claim_of_ipv6(netif, ipv6_dst(ip));

	if (to == NULL || !to->held || netif->conf.guest || ipv6_is_martian(ipv6_src(ip)))
		return;

	uint32_t in_place = frame->data_len - RTE_PTR_DIFF(ip, rte_pktmbuf_mtod(frame, void *));
	const struct ip_packet packet = {
		.ether = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *),
		.ip = ip,
		.l4 = (const uint8_t *)(ip + 1),
		.l4_len = RTE_MIN(in_place, ipv6_len(ip)) - IPV6_HEADER_LEN,
		.host = host_get_ipv6(netif, ipv6_src(ip)),
		.ipv6 = true,
	};
	const struct icmphdr icmp = {
		.type = type, .code = code, .un.gateway = rte_cpu_to_be_32(pointer)};

	if (packet.host != 0)
		complain(netif, &packet, icmp, IPV6_HEADER_LEN, IPV6_QUOTE_MAX);
	host_release(netif, packet.host);
}
