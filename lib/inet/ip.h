/* SPDX-License-Identifier: BSD-3-Clause */
/* Building and checking unfragmented UDP and TCP packets: the part of IP on the fast path. */
#ifndef UMSG_INET_IP_H
#define UMSG_INET_IP_H

#include <string.h>

#include <rte_tcp.h>
#include <rte_udp.h>

#include "base/checksum.h"
#include "inet/netif.h"
#include "proto/socket.h"

#define IP_ECN_CAPABLE 0x02
#define IP_DSCP_SHIFT 2
#define IP_HOPS 64
#define FRAME_PAD_MAX 16
#define FRAME_PADDED_MAX 512 /* under any MTU */
#define IPV6_VERSION_BITS (6u << 28)

static inline struct frame_queue *
ip_queue(struct netif *netif, const struct route *route)
{
	if (unlikely(route->unresolved))
		return &netif->unresolved;
	return route->local ? &netif->loop : &netif->wire;
}

/* Of two routes to one host. In both families the addresses end the header. */
static inline bool
route_same_addresses(const struct route *a, const struct route *b)
{
	const size_t len = 2 * (route_is_ipv6(a) ? IPV6_ADDRESS_LEN : sizeof(rte_be32_t));

	return memcmp(a->header + a->header_len - len, b->header + b->header_len - len, len) == 0;
}

/* Even with DF set: a tunnel may clear it, and fragments with one identification would mix. */
static inline rte_be16_t
ipv4_next_id(const struct netif *netif, const struct route *route)
{
	return rte_cpu_to_be_16(*route->packet_id += netif->packet_id_step);
}

/* For a frame whose headers were copied from one that ip_output() has finished. */
static inline void
ip_renumber(const struct netif *netif, const struct route *route, void *l4)
{
	if (unlikely(route_is_ipv6(route)))
		return;

	struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)l4 - 1;
	rte_be16_t id = ipv4_next_id(netif, route);

	if (!route->offload) /* RFC 1624, 3 */
		ip->hdr_checksum =
			~checksum_fold((uint16_t)~ip->hdr_checksum + (uint16_t)~ip->packet_id + id);
	ip->packet_id = id;
}

/* Starts a frame, or returns NULL while the queue is full or the pool empty. */
static inline struct rte_mbuf *
ip_frame(struct netif *netif, const struct route *route)
{
	if (unlikely(ip_queue(netif, route)->count == FRAME_QUEUE_SIZE))
		return NULL;

	struct rte_mbuf *frame = rte_pktmbuf_alloc(netif->conf.pool);

	if (likely(frame != NULL))
		memcpy(rte_pktmbuf_mtod(frame, void *), route->header, sizeof(route->header));
	return frame;
}

/* Where the transport header goes. */
static inline uint8_t *
ip_payload(struct rte_mbuf *frame, const struct route *route)
{
	return rte_pktmbuf_mtod_offset(frame, uint8_t *, route->header_len);
}

/*
 * Returns an mbuf for `least` to `most` ready bytes of a message, left where they are: as many as
 * lie in one piece. Returns NULL if they must be copied instead.
 */
struct rte_mbuf *send_lend(struct netif *netif, const struct send *send, uint32_t offset,
			   uint32_t least, uint32_t most);

/* Makes an mbuf from send_lend() the end of a frame, and returns its partial checksum. */
static inline uint32_t
ip_end_with(struct rte_mbuf *frame, struct rte_mbuf *tail)
{
	frame->next = tail;
	frame->nb_segs = 2;
	return checksum_add(rte_pktmbuf_mtod(tail, const void *), tail->data_len);
}

/* Whether a frame that is not yet freed may refer to a message's memory. */
bool send_is_lent(const struct send *send);

bool send_attach_piece(struct netif *netif, struct rte_mbuf *frame, const struct send *send,
		       uint32_t offset, uint32_t len, uint32_t *sum);

/*
 * Ends a frame with ready bytes of a message, left where they are, and gives their partial
 * checksum. Returns false if they must be copied instead.
 */
static inline bool
send_attach(struct netif *netif, const struct route *route, struct rte_mbuf *frame,
	    const struct send *send, uint32_t offset, uint32_t len, uint32_t *sum)
{
	return netif->conf.attach_min != 0 && len >= netif->conf.attach_min && !route->local &&
	       send_attach_piece(netif, frame, send, offset, len, sum);
}

/*
 * Whether a frame's transport checksum need not be computed. Attached bytes can be rewritten once
 * their send has failed, with the frame still queued, and a NIC would give them a good checksum.
 */
static inline bool
ip_offloaded(const struct route *route, const struct rte_mbuf *frame)
{
	return route->offload && frame->next == NULL;
}

/* Completes the IP header before `l4`, but for IPv4's checksum. Returns the flags for a port. */
static __rte_always_inline uint64_t
ip_finish_header(const struct netif *netif, const struct route *route, bool ipv6, void *l4,
		 uint8_t protocol, uint8_t tos, uint16_t l4_len)
{
	if (ipv6) {
		struct rte_ipv6_hdr *ip = (struct rte_ipv6_hdr *)l4 - 1;

		ip->vtc_flow = rte_cpu_to_be_32(IPV6_VERSION_BITS | tos << RTE_IPV6_HDR_TC_SHIFT);
		ip->payload_len = rte_cpu_to_be_16(l4_len);
		ip->proto = protocol;
		return RTE_MBUF_F_TX_IPV6;
	}

	struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)l4 - 1;

	ip->type_of_service = tos;
	ip->total_length = rte_cpu_to_be_16(sizeof(*ip) + l4_len);
	ip->packet_id = ipv4_next_id(netif, route);
	ip->next_proto_id = protocol;
	return RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
}

/* ip_output(), for a family that is a constant. */
static __rte_always_inline void
ip_output_as(bool ipv6, struct netif *netif, const struct route *route, struct rte_mbuf *frame,
	     uint8_t protocol, uint8_t tos, uint16_t l4_len, uint32_t l4_sum)
{
	const size_t ip_len = ipv6 ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr);
	uint8_t *l4 = ip_payload(frame, route);
	struct frame_queue *queue = ip_queue(netif, route);
	bool udp = protocol == IPPROTO_UDP;
	uint32_t shared = route->address_sum + rte_cpu_to_be_16(protocol);
	uint32_t pseudo = shared + rte_cpu_to_be_16(l4_len);
	uint64_t flags = ip_finish_header(netif, route, ipv6, l4, protocol, tos, l4_len);
	uint16_t checksum;

	if (ip_offloaded(route, frame) && !route->local) {
		frame->l2_len = route->header_len - ip_len;
		frame->l3_len = ip_len;
		frame->ol_flags |=
			flags | (udp ? RTE_MBUF_F_TX_UDP_CKSUM : RTE_MBUF_F_TX_TCP_CKSUM);
		checksum = checksum_fold(pseudo);
	} else {
		struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)l4 - 1;

		if (!ipv6)
			ip->hdr_checksum =
				~checksum_fold(shared + ip->total_length + rte_cpu_to_be_16(tos) +
					       RTE_BE16(RTE_IPV4_VHL_DEF << 8) + ip->packet_id +
					       ip->fragment_offset + RTE_BE16(IP_HOPS << 8));
		checksum = ~checksum_fold(pseudo + l4_sum);
		if (checksum == 0 && udp)
			checksum = UINT16_MAX;
		if (route->local) {
			frame->ol_flags |= RTE_MBUF_F_RX_L4_CKSUM_GOOD;
			frame->port = NETIF_LOOP_PORT;
		}
	}
	memcpy(l4 + (udp ? offsetof(struct rte_udp_hdr, dgram_cksum)
			 : offsetof(struct rte_tcp_hdr, cksum)),
	       &checksum, sizeof(checksum));
	frame->pkt_len = route->header_len + l4_len;
	frame->data_len = frame->pkt_len - (frame->next != NULL ? frame->next->data_len : 0);
	queue->frames[queue->count++] = frame;
}

void ipv6_output(struct netif *netif, const struct route *route, struct rte_mbuf *frame,
		 uint8_t protocol, uint8_t tos, uint16_t l4_len, uint32_t l4_sum);

/*
 * Finishes a frame from ip_frame() and queues it. `l4_sum` covers the `l4_len`
 * bytes with their checksum field zero; it is not used if ip_offloaded().
 */
static __rte_always_inline void
ip_output(struct netif *netif, const struct route *route, struct rte_mbuf *frame, uint8_t protocol,
	  uint8_t tos, uint16_t l4_len, uint32_t l4_sum)
{
	if (unlikely(route_is_ipv6(route)))
		ipv6_output(netif, route, frame, protocol, tos, l4_len, l4_sum);
	else
		ip_output_as(false, netif, route, frame, protocol, tos, l4_len, l4_sum);
}

/*
 * For a wire in shared memory. rte_memcpy() ends with a move of 16 bytes, which is slow between
 * cores if it straddles two cache lines. This pads a finished short frame so that it does not.
 */
static inline void
frame_pad(struct rte_mbuf *frame)
{
	const uint16_t in_last_line = frame->data_len % RTE_CACHE_LINE_SIZE;

	if (in_last_line == 0 || in_last_line >= FRAME_PAD_MAX || frame->next != NULL ||
	    frame->data_len > FRAME_PADDED_MAX)
		return;
	memset(rte_pktmbuf_mtod_offset(frame, void *, frame->data_len), 0, FRAME_PAD_MAX);
	frame->pkt_len = frame->data_len += FRAME_PAD_MAX - in_last_line;
}

/* For ip_packet.address_sum. */
static inline uint32_t
ipv4_address_sum(rte_be32_t src, rte_be32_t dst)
{
	return src + dst + (src + dst < src);
}

static inline uint32_t
ip_pseudo_sum(const struct ip_packet *packet)
{
	return (packet->address_sum >> 16) + (packet->address_sum & UINT16_MAX) +
	       rte_cpu_to_be_16(packet->protocol) + rte_cpu_to_be_16(packet->l4_len);
}

/* Whether a packet whose transport bytes add up to `l4_sum` is intact. */
static inline bool
ip_sum_good(const struct ip_packet *packet, uint32_t l4_sum)
{
	return checksum_fold(ip_pseudo_sum(packet) + l4_sum) == UINT16_MAX;
}

/* Whether a bad checksum is one that the sender left to a NIC, as Linux does on a veth. */
static inline bool
ip_sum_unfinished(const struct ip_packet *packet, uint16_t checksum)
{
	return checksum == checksum_fold(ip_pseudo_sum(packet));
}

static inline bool
ip_intact(const struct ip_packet *packet)
{
	return packet->verified || ip_sum_good(packet, checksum_add(packet->l4, packet->l4_len));
}

#endif
