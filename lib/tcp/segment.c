/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/segment.h"

enum option_kind {
	OPTION_END,
	OPTION_NOP,
	OPTION_MSS,
	OPTION_SCALE,
	OPTION_SACK_PERMITTED,
	OPTION_SACK,
	OPTION_TIMESTAMPS = 8,
};

#define TWO_NOPS (OPTION_NOP << 24 | OPTION_NOP << 16)

/* An option of an unknown kind or a wrong length is passed over. */
static void
parse_option(struct segment *segment, uint8_t kind, const uint8_t *value, uint32_t len)
{
	if (kind == OPTION_MSS && len == 2) {
		segment->mss = value[0] << 8 | value[1];
	} else if (kind == OPTION_SCALE && len == 1) {
		segment->scaled = true;
		segment->scale = RTE_MIN(value[0], SCALE_MAX);
	} else if (kind == OPTION_SACK_PERMITTED && len == 0) {
		segment->sack_permitted = true;
	} else if (kind == OPTION_TIMESTAMPS && len == 8) {
		segment->timestamps = true;
		segment->ts_value = load_be32(value);
		segment->ts_echo = load_be32(value + 4);
	} else if (kind == OPTION_SACK && len % 8 == 0) {
		for (; len > 0 && segment->sacks < SACK_BLOCKS; len -= 8, value += 8)
			segment->sack[segment->sacks++] =
				(struct range){load_be32(value), load_be32(value + 4)};
	}
}

static bool
parse_options(struct segment *segment, const uint8_t *at, const uint8_t *end)
{
	while (at < end && at[0] != OPTION_END) {
		if (at[0] == OPTION_NOP) {
			at++;
			continue;
		}
		if (end - at < 2 || at[1] < 2 || at[1] > end - at)
			return false;
		parse_option(segment, at[0], at + 2, at[1] - 2);
		at += at[1];
	}
	return true;
}

bool
tcp_segment_parse(struct segment *segment, const struct ip_packet *packet)
{
	const struct rte_tcp_hdr *header = (const void *)packet->l4;

	if (unlikely(packet->l4_len < sizeof(*header)))
		return false;

	const uint8_t *options = packet->l4 + sizeof(*header);
	uint32_t header_len = (header->data_off >> 4) * 4;

	if (unlikely(header_len < sizeof(*header) || header_len > packet->l4_len))
		return false;
	memset(segment, 0, offsetof(struct segment, sack));
	segment->key = key_of((struct peer){packet->host, rte_be_to_cpu_16(header->src_port)},
			      rte_be_to_cpu_16(header->dst_port));
	segment->data = packet->l4 + header_len;
	segment->len = packet->l4_len - header_len;
	segment->seq = rte_be_to_cpu_32(header->sent_seq);
	segment->ack = rte_be_to_cpu_32(header->recv_ack);
	segment->window = rte_be_to_cpu_16(header->rx_win);
	segment->flags = header->tcp_flags & (FIN | SYN | RST | ACK);
	segment->ecn_flags = header->tcp_flags & (ECE | CWR);
	segment->marked = packet->congested;
	if (likely(header_len == sizeof(*header) + TIMESTAMPS_LEN &&
		   load_be32(options) == TIMESTAMPS_LEAD)) {
		parse_option(segment, OPTION_TIMESTAMPS, options + 4, 8);
		return true;
	}
	return parse_options(segment, options, segment->data);
}

static __rte_always_inline uint8_t *
write_options(const struct segment *segment, uint8_t *at)
{
	if (segment->timestamps) {
		at = store_be32(at, TIMESTAMPS_LEAD);
		at = store_be32(at, segment->ts_value);
		at = store_be32(at, segment->ts_echo);
	}
	if (unlikely(segment->flags & SYN)) {
		at = store_be32(at, OPTION_MSS << 24 | 4 << 16 | segment->mss);
		if (segment->scaled)
			at = store_be32(at, OPTION_NOP << 24 | OPTION_SCALE << 16 | 3 << 8 |
						    segment->scale);
		if (segment->sack_permitted)
			at = store_be32(at, TWO_NOPS | OPTION_SACK_PERMITTED << 8 | 2);
	} else if (unlikely(segment->sacks > 0)) {
		at = store_be32(at, TWO_NOPS | OPTION_SACK << 8 | (2 + 8 * segment->sacks));
		for (unsigned int i = 0; i < segment->sacks; i++) {
			at = store_be32(at, segment->sack[i].start);
			at = store_be32(at, segment->sack[i].end);
		}
	}
	return at;
}

/* Reading the usual header back in wide words would wait for its narrow stores to finish. */
static inline uint32_t
header_sum(const struct segment *segment, const uint8_t *header, uint32_t len)
{
	if (unlikely((segment->flags & SYN) != 0 || segment->sacks > 0))
		return checksum_add(header, len);

	uint64_t sum = (uint64_t)key_port(segment->key) + key_peer(segment->key).port +
		       segment->seq + segment->ack + (len / 4 << 12) +
		       (segment->flags | segment->ecn_flags) + segment->window;

	if (segment->timestamps)
		sum += (uint64_t)TIMESTAMPS_LEAD + segment->ts_value + segment->ts_echo;
	return rte_cpu_to_be_16(checksum_fold((sum >> 16) + (sum & UINT16_MAX)));
}

static __rte_always_inline uint32_t
write_header(const struct segment *segment, uint8_t *start)
{
	uint32_t header_len = write_options(segment, start + sizeof(struct rte_tcp_hdr)) - start;

	*(struct rte_tcp_hdr *)start = (struct rte_tcp_hdr){
		.src_port = rte_cpu_to_be_16(key_port(segment->key)),
		.dst_port = rte_cpu_to_be_16(key_peer(segment->key).port),
		.sent_seq = rte_cpu_to_be_32(segment->seq),
		.recv_ack = rte_cpu_to_be_32(segment->ack),
		.data_off = header_len / 4 << 4,
		.tcp_flags = segment->flags | segment->ecn_flags,
		.rx_win = rte_cpu_to_be_16(segment->window),
	};
	return header_len;
}

uint32_t
tcp_segment_write(const struct segment *segment, uint8_t *start)
{
	return write_header(segment, start);
}

void
tcp_segment_send(struct netif *netif, const struct route *route, struct rte_mbuf *frame,
		 const struct segment *segment, uint32_t sum)
{
	uint8_t *start = ip_payload(frame, route);
	uint32_t header_len = write_header(segment, start);

	if (!ip_offloaded(route, frame))
		sum += header_sum(segment, start, header_len);
	ip_output(netif, route, frame, IPPROTO_TCP, segment->markable ? IP_ECN_CAPABLE : 0,
		  header_len + segment->len, sum);
}
