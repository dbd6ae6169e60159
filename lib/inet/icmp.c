/* SPDX-License-Identifier: BSD-3-Clause */
/* ICMP (RFC 792): echo, errors about our packets, and "port unreachable". */
#include <errno.h>

#include "inet/internal.h"

#define ERROR_INTERVAL MILLISECOND
#define ERROR_BURST 50
#define QUOTE_MIN 8
#define QUOTE_MAX 64

static enum netif_verdict
answer_echo(struct netif *netif, struct rte_mbuf *frame, const struct ipv4_packet *packet)
{
	struct icmphdr reply = {.type = ICMP_ECHOREPLY};
	struct payload payload = {
		.head = &reply,
		.head_len = sizeof(reply),
		.read = payload_read_mbuf,
		.source = frame,
		.source_offset = packet->l4 - rte_pktmbuf_mtod(frame, uint8_t *) + sizeof(reply),
		.len = packet->l4_len - sizeof(reply),
		.checksum_offset = offsetof(struct icmphdr, checksum),
	};
	struct route route;

	memcpy(&reply.un, packet->l4 + offsetof(struct icmphdr, un), sizeof(reply.un));
	route_back(netif, packet, &route);
	if (!ipv4_send(netif, &route, IPPROTO_ICMP, &payload))
		return netif_drop(frame, &netif->tables->count.drop_no_buffer);
	netif->tables->count.echoes_answered++;
	return netif_take(frame);
}

static int
error_of(const struct icmphdr *icmp)
{
	if (icmp->type == ICMP_TIME_EXCEEDED)
		return icmp->code == ICMP_EXC_TTL ? -EHOSTUNREACH : 0;
	if (icmp->code == ICMP_FRAG_NEEDED)
		return -EMSGSIZE;
	return icmp->code == ICMP_PORT_UNREACH || icmp->code == ICMP_PROT_UNREACH ? -ECONNREFUSED
										  : -EHOSTUNREACH;
}

/* Turns `packet` into the one that the error quotes. */
static enum netif_verdict
take_error(struct netif *netif, struct rte_mbuf *frame, const struct icmphdr *icmp,
	   struct ipv4_packet *packet)
{
	const struct rte_ipv4_hdr *ip = (const void *)(packet->l4 + sizeof(*icmp));
	size_t in_place = rte_pktmbuf_mtod(frame, uint8_t *) + frame->data_len - packet->l4;
	size_t quoted = RTE_MIN(in_place, packet->l4_len) - sizeof(*icmp);

	if (quoted < sizeof(*ip) || rte_ipv4_hdr_len(ip) < sizeof(*ip) ||
	    quoted - QUOTE_MIN < rte_ipv4_hdr_len(ip))
		return netif_drop(frame, &netif->tables->count.drop_malformed);
	if (error_of(icmp) == 0 || ip->src_addr != netif->conf.ip ||
	    (ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_OFFSET_MASK)) != 0 ||
	    (ip->next_proto_id != IPPROTO_UDP && ip->next_proto_id != IPPROTO_TCP))
		return NETIF_FOREIGN;
	*packet = (struct ipv4_packet){
		.ether = packet->ether,
		.ip = ip,
		.l4 = (const uint8_t *)ip + rte_ipv4_hdr_len(ip),
		.l4_len = quoted - rte_ipv4_hdr_len(ip),
		.src = ip->src_addr,
		.dst = ip->dst_addr,
		.protocol = ip->next_proto_id,
		.error = error_of(icmp),
		.mtu = rte_be_to_cpu_16(icmp->un.frag.mtu),
	};
	if (!host_switch(netif, &netif->last_host, packet->dst))
		return netif_drop(frame, &netif->tables->count.drop_hosts_full);
	packet->host = netif->last_host;
	netif->tables->count.icmp_errors_received++;
	netif->tables->count.rejected_by_router += packet->error == -EHOSTUNREACH;
	return NETIF_ICMP_ERROR;
}

enum netif_verdict
icmp_input(struct netif *netif, struct rte_mbuf *frame, struct ipv4_packet *packet)
{
	uint32_t offset = packet->l4 - rte_pktmbuf_mtod(frame, uint8_t *);
	struct icmphdr icmp;

	if (packet->l4_len < sizeof(icmp))
		return netif_drop(frame, &netif->tables->count.drop_malformed);
	memcpy(&icmp, packet->l4, sizeof(icmp));
	if (icmp.type == ICMP_ECHO ? netif->conf.guest : !icmp_is_error(icmp.type))
		return NETIF_FOREIGN;
	/* A port's verdict covers only UDP and TCP. */
	if (!netif->conf.skip_checksums &&
	    chain_sum(frame, offset, NULL, packet->l4_len) != UINT16_MAX)
		return netif_drop(frame, &netif->tables->count.drop_icmp_checksum);
	return icmp.type == ICMP_ECHO ? answer_echo(netif, frame, packet)
				      : take_error(netif, frame, &icmp, packet);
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

void
netif_refuse(struct netif *netif, const struct ipv4_packet *packet)
{
	/* RFC 1122, 3.2.2: many hosts must not answer one packet. */
	if (packet->dst != netif->conf.ip || packet->src == 0 ||
	    rte_is_multicast_ether_addr(&packet->ether->dst_addr))
		return;

	struct {
		struct icmphdr icmp;
		uint8_t ip[IPV4_HEADER_MAX];
	} head = {.icmp = {.type = ICMP_DEST_UNREACH, .code = ICMP_PORT_UNREACH}};
	struct payload payload = {
		.head = &head,
		.head_len = sizeof(head.icmp) + rte_ipv4_hdr_len(packet->ip),
		.read = read_bytes,
		.source = packet->l4,
		.len = RTE_MIN(packet->l4_len, (uint32_t)QUOTE_MAX),
		.checksum_offset = offsetof(struct icmphdr, checksum),
	};
	struct route route;

	memcpy(head.ip, packet->ip, rte_ipv4_hdr_len(packet->ip));
	route_back(netif, packet, &route);
	if (take_error_credit(netif) && ipv4_send(netif, &route, IPPROTO_ICMP, &payload))
		netif->tables->count.icmp_errors_sent++;
	else
		netif->tables->count.icmp_errors_withheld++;
}
