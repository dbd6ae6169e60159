/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/fragment.h"

#include <errno.h>

#include "inet/ipv4.h"
#include "inet/paths.h"
#include "inet/state.h"

#define TAGS_MAX 2
#define L2_MAX (RTE_ETHER_HDR_LEN + TAGS_MAX * RTE_VLAN_HLEN)

/* The Ethernet and IP headers from which each fragment's are made. */
struct headers {
	uint8_t bytes[L2_MAX + IPV4_HEADER_MAX] __rte_aligned(2);
	unsigned int l2_len;
	unsigned int ip_len; /* of IPv6, with the fragment header if there is to be one */
	bool ipv6;
};

static struct rte_ipv4_hdr *
ip_of(struct headers *headers)
{
	return (struct rte_ipv4_hdr *)(headers->bytes + headers->l2_len);
}

/* Blanks the options that belong in the first fragment only. */
static void
keep_copied_options(struct rte_ipv4_hdr *ip)
{
	uint8_t *option = (uint8_t *)(ip + 1);
	const uint8_t *end = (uint8_t *)ip + rte_ipv4_hdr_len(ip);

	while (end - option >= 2 && *option != IPOPT_EOL) {
		int len = *option == IPOPT_NOP ? 1 : option[1];

		if (len == 0 || len > end - option)
			return;
		if (!IPOPT_COPIED(*option))
			memset(option, IPOPT_NOP, len);
		option += len;
	}
}

static void
mark_ipv4(struct rte_ipv4_hdr *ip, uint32_t offset, uint32_t len, bool more)
{
	/* The packet may itself be a fragment. */
	uint16_t field = rte_be_to_cpu_16(ip->fragment_offset) + offset / RTE_IPV4_HDR_OFFSET_UNITS;

	ip->total_length = rte_cpu_to_be_16(rte_ipv4_hdr_len(ip) + len);
	ip->fragment_offset = rte_cpu_to_be_16(field | (more ? RTE_IPV4_HDR_MF_FLAG : 0));
	if (offset != 0)
		keep_copied_options(ip);
	ipv4_set_checksum(ip);
}

static void
mark_ipv6(struct rte_ipv6_hdr *ip, uint32_t offset, uint32_t len, bool more)
{
	if (ip->proto == IPPROTO_FRAGMENT) {
		rte_be16_t field = rte_cpu_to_be_16(offset) | (more ? IP6F_MORE_FRAG : 0);

		memcpy((uint8_t *)(ip + 1) + offsetof(struct ip6_frag, ip6f_offlg), &field,
		       sizeof(field));
		len += IPV6_FRAGMENT_LEN;
	}
	ip->payload_len = rte_cpu_to_be_16(len);
}

/* Starts the fragment that holds `len` bytes from `offset`, and returns where they go. */
static uint8_t *
start_fragment(struct rte_mbuf *frame, const struct headers *headers, uint32_t offset, uint32_t len,
	       bool more)
{
	void *ip = rte_pktmbuf_mtod_offset(frame, void *, headers->l2_len);

	memcpy(rte_pktmbuf_mtod(frame, void *), headers->bytes, headers->l2_len + headers->ip_len);
	if (headers->ipv6)
		mark_ipv6(ip, offset, len, more);
	else
		mark_ipv4(ip, offset, len, more);
	frame->data_len = headers->l2_len + headers->ip_len + len;
	frame->pkt_len = frame->data_len;
	return (uint8_t *)ip + headers->ip_len;
}

/* Returns how many frames were queued: all that are needed, or none. */
static unsigned int
queue_fragments(struct netif *netif, struct frame_queue *queue, const struct headers *headers,
		uint8_t protocol, unsigned int mtu, const struct payload *payload)
{
	unsigned int ip_len = headers->ip_len;
	uint32_t total = payload->head_len + payload->len;
	uint32_t room = mtu - ip_len;
	uint32_t step = total <= room ? room : RTE_ALIGN_FLOOR(room, RTE_IPV4_HDR_OFFSET_UNITS);
	unsigned int count = total <= room ? 1 : (total + step - 1) / step;
	struct rte_mbuf **frames = queue->frames + queue->count;
	uint32_t sum = checksum_add(payload->head, payload->head_len);

	if (count > FRAME_QUEUE_SIZE - queue->count ||
	    rte_pktmbuf_alloc_bulk(netif->conf.pool, frames, count) != 0)
		return 0;
	for (uint32_t i = 0, offset = 0; i < count; i++, offset += step) {
		uint32_t len = RTE_MIN(step, total - offset);
		uint8_t *to = start_fragment(frames[i], headers, offset, len, i + 1 < count);
		uint32_t head_len = i == 0 ? payload->head_len : 0;

		if (head_len != 0)
			memcpy(to, payload->head, head_len);
		if (len > head_len)
			sum += payload->read(payload, offset + head_len - payload->head_len,
					     to + head_len, len - head_len);
		if (queue == &netif->loop)
			frames[i]->port = NETIF_LOOP_PORT;
	}
	if (payload->checksum_offset != 0) {
		uint16_t checksum = ~checksum_fold(sum);

		if (checksum == 0 && protocol == IPPROTO_UDP)
			checksum = UINT16_MAX;
		*rte_pktmbuf_mtod_offset(frames[0], unaligned_uint16_t *,
					 headers->l2_len + ip_len + payload->checksum_offset) =
			checksum;
	}
	queue->count += count;
	if (count > 1) {
		netif->tables->count.packets_fragmented++;
		netif->tables->count.fragments_sent += count;
	}
	return count;
}

/* A random identification tells nobody about other traffic, and takes no state (RFC 7739). */
static void
add_fragment_header(struct netif *netif, struct headers *headers)
{
	struct rte_ipv6_hdr *ip = (struct rte_ipv6_hdr *)ip_of(headers);
	const struct ip6_frag header = {.ip6f_nxt = ip->proto, .ip6f_ident = netif_random(netif)};

	memcpy(ip + 1, &header, sizeof(header));
	ip->proto = IPPROTO_FRAGMENT;
	headers->ip_len += sizeof(header);
}

bool
ip_send(struct netif *netif, const struct route *route, uint8_t protocol,
	const struct payload *payload)
{
	struct headers headers = {.l2_len = route->header_len - route->ip_len,
				  .ip_len = route->ip_len,
				  .ipv6 = route_is_ipv6(route)};

	memcpy(headers.bytes, route->header, route->header_len);
	ip_finish_header(netif, route, headers.ipv6, headers.bytes + route->header_len, protocol, 0,
			 0);
	if (!headers.ipv6)
		ip_of(&headers)->fragment_offset = 0;
	else if (payload->head_len + payload->len > route_room(route))
		add_fragment_header(netif, &headers);
	return queue_fragments(netif, ip_queue(netif, route), &headers, protocol, route->mtu,
			       payload) != 0;
}

uint32_t
chain_sum(const struct rte_mbuf *segment, uint32_t offset, uint8_t *copy, uint32_t len)
{
	uint32_t sum = 0;

	for (uint32_t done = 0; done < len; segment = segment->next) {
		if (offset >= segment->data_len) {
			offset -= segment->data_len;
			continue;
		}

		uint32_t part = RTE_MIN(segment->data_len - offset, len - done);
		const void *from = rte_pktmbuf_mtod_offset(segment, const void *, offset);

		sum += checksum_at(copy == NULL ? checksum_add(from, part)
						: checksum_copy(copy + done, from, part),
				   done);
		done += part;
		offset = 0;
	}
	return checksum_fold(sum);
}

uint32_t
payload_read_mbuf(const struct payload *payload, uint32_t offset, uint8_t *to, uint32_t len)
{
	return chain_sum(payload->source, payload->source_offset + offset, to, len);
}

/* Reads the headers of a frame from the node's ethdev. Returns whether it holds an IPv4 packet. */
static bool
read_headers(const struct rte_mbuf *frame, struct headers *headers)
{
	const rte_be16_t *type = (rte_be16_t *)(headers->bytes + 2 * RTE_ETHER_ADDR_LEN);

	chain_sum(frame, 0, headers->bytes, sizeof(headers->bytes));
	headers->l2_len = RTE_ETHER_HDR_LEN;
	while (headers->l2_len < L2_MAX &&
	       (*type == RTE_BE16(RTE_ETHER_TYPE_VLAN) || *type == RTE_BE16(RTE_ETHER_TYPE_QINQ))) {
		headers->l2_len += RTE_VLAN_HLEN;
		type += RTE_VLAN_HLEN / sizeof(*type);
	}

	const struct rte_ipv4_hdr *ip = ip_of(headers);
	unsigned int total = rte_be_to_cpu_16(ip->total_length);
	unsigned int offset = (rte_be_to_cpu_16(ip->fragment_offset) & RTE_IPV4_HDR_OFFSET_MASK) *
			      RTE_IPV4_HDR_OFFSET_UNITS;

	headers->ip_len = rte_ipv4_hdr_len(ip);
	headers->ipv6 = false;
	return *type == RTE_BE16(RTE_ETHER_TYPE_IPV4) && ipv4_lengths_valid(ip) &&
	       headers->l2_len + total <= frame->pkt_len && offset + total <= UINT16_MAX;
}

/* The port cannot finish a checksum that spans fragments. */
static uint16_t
unfinished_checksum_offset(const struct rte_mbuf *frame)
{
	switch (frame->ol_flags & RTE_MBUF_F_TX_L4_MASK) {
	case RTE_MBUF_F_TX_UDP_CKSUM:
		return offsetof(struct rte_udp_hdr, dgram_cksum);
	case RTE_MBUF_F_TX_TCP_CKSUM:
		return offsetof(struct rte_tcp_hdr, cksum);
	default:
		return 0;
	}
}

static int
forward_whole(struct netif *netif, struct rte_mbuf *frame)
{
	if (netif->wire.count == FRAME_QUEUE_SIZE)
		return -EAGAIN;
	netif->wire.frames[netif->wire.count++] = frame;
	return 0;
}

int
netif_forward(struct netif *netif, struct rte_mbuf *frame)
{
	struct netif_tables *tables = netif->tables;
	bool lowered = netif->now < tables->paths_until;
	unsigned int mtu = lowered ? NETIF_MTU_MIN : netif->conf.mtu;
	uint64_t expires = NEVER;
	struct headers headers;

	if (likely(frame->pkt_len <= RTE_ETHER_HDR_LEN + mtu))
		return forward_whole(netif, frame);

	bool ipv4 = read_headers(frame, &headers);
	const struct rte_ipv4_hdr *ip = ip_of(&headers);
	bool may_split = ipv4 && (ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_DF_FLAG)) == 0;
	/* A frame has room for one tag beyond the MTU. */
	unsigned int excess = headers.l2_len == L2_MAX ? RTE_VLAN_HLEN : 0;

	mtu = path_mtu(netif, may_split ? table_find(&netif->hosts, ip->dst_addr) : NULL,
		       &expires) -
	      excess;
	if (frame->pkt_len <= headers.l2_len + mtu)
		return forward_whole(netif, frame);
	if (!may_split) {
		netif_drop(frame, &tables->count.drop_too_big);
		return -EMSGSIZE;
	}

	struct payload payload = {
		.read = payload_read_mbuf,
		.source = frame,
		.source_offset = headers.l2_len + rte_ipv4_hdr_len(ip),
		.len = rte_be_to_cpu_16(ip->total_length) - rte_ipv4_hdr_len(ip),
		.checksum_offset = unfinished_checksum_offset(frame),
	};

	if (queue_fragments(netif, &netif->wire, &headers, ip->next_proto_id, mtu, &payload) == 0)
		return -EAGAIN;
	rte_pktmbuf_free(frame);
	return 0;
}
