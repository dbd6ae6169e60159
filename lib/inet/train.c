/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/train.h"

#include "inet/state.h"

/* ixgbe's descriptors take a little less than 16 KiB, and its driver does not split a buffer. */
#define LENT_PIECE_MAX 15360u
/* Trains wait for the port in about this many mbufs at most, which spares the pool. */
#define QUEUED_MBUFS_MAX 256

static inline struct rte_mbuf *
lend(const struct train *train, uint32_t least, uint32_t most)
{
	struct train_source *source = train->source;

	return source->lend != NULL && most >= least ? source->lend(source, least, most) : NULL;
}

static inline struct rte_tcp_hdr *
start_segment(struct rte_mbuf *frame, const struct route *route, const struct train *train)
{
	return memcpy(ip_payload(frame, route), &train->header, sizeof(train->header));
}

static uint32_t
cut(struct netif *netif, const struct route *route, const struct train *train)
{
	struct train_source *source = train->source;
	const uint32_t first_seq = rte_be_to_cpu_32(train->header.tcp.sent_seq);
	/* Of all but the sequence number, which subtracting it leaves out. */
	const uint32_t header_sum = checksum_add(&train->header, train->header_len) +
				    checksum_fold(~train->header.tcp.sent_seq);
	const uint32_t lend_min = netif->conf.attach_min;
	const bool lends = lend_min != 0 && train->segment_size >= lend_min && !route->local;
	uint32_t done = 0;

	do {
		struct rte_mbuf *frame = ip_frame(netif, route);

		if (unlikely(frame == NULL))
			break;

		struct rte_tcp_hdr *tcp = start_segment(frame, route, train);
		uint32_t len = RTE_MIN(train->max_len - done, (uint32_t)train->segment_size);
		struct rte_mbuf *tail = lends && len >= lend_min ? lend(train, len, len) : NULL;
		rte_be32_t seq = rte_cpu_to_be_32(first_seq + done);
		uint32_t sum;

		if (tail != NULL)
			sum = ip_end_with(frame, tail);
		else
			len = source->copy(source, (uint8_t *)tcp + train->header_len, len, &sum);
		tcp->sent_seq = seq;
		if (source->ended) {
			tcp->tcp_flags |= RTE_TCP_PSH_FLAG;
			sum += RTE_BE16(RTE_TCP_PSH_FLAG);
		}
		ip_output(netif, route, frame, IPPROTO_TCP, train->tos, train->header_len + len,
			  sum + header_sum + checksum_fold(seq));
		done += len;
	} while (done < train->max_len && !source->ended);
	return done;
}

/* The queue is counted only when it may be full. */
static bool
has_room(struct netif *netif)
{
	const struct frame_queue *wire = &netif->wire;
	uint32_t *mbufs = &netif->tables->train_mbufs;

	if (*mbufs < QUEUED_MBUFS_MAX)
		return true;
	*mbufs = 0;
	for (unsigned int i = 0; i < wire->count; i++) {
		if ((wire->frames[i]->ol_flags & RTE_MBUF_F_TX_TCP_SEG) != 0)
			*mbufs += wire->frames[i]->nb_segs;
	}
	return *mbufs < QUEUED_MBUFS_MAX;
}

static uint32_t
fill(struct rte_mbuf *mbuf, const struct train *train, uint32_t max)
{
	uint32_t room = RTE_MIN((uint32_t)rte_pktmbuf_tailroom(mbuf), max), sum;
	uint32_t len = train->source->copy(train->source,
					   rte_pktmbuf_mtod_offset(mbuf, uint8_t *, mbuf->data_len),
					   room, &sum);

	mbuf->data_len += len;
	return len;
}

/*
 * Chains up to `max` bytes to a frame, and returns how many. With `spare`, that is more than a
 * segment. Every mbuf in the middle has about a segment or more, as NICs that gather one from a few
 * buffers need.
 */
static uint32_t
chain_payload(struct netif *netif, struct rte_mbuf *frame, struct rte_mbuf *spare,
	      const struct train *train, uint32_t max)
{
	const bool lends = netif->conf.attach_min != 0;
	const uint32_t lend_min = RTE_MAX(netif->conf.attach_min + 0u, train->segment_size + 1u);
	struct rte_mbuf *last = frame;
	uint32_t done = 0;

	do {
		struct rte_mbuf *next =
			lends ? lend(train, lend_min, RTE_MIN(max - done, LENT_PIECE_MAX)) : NULL;

		if (next != NULL) {
			done += next->data_len;
		} else if (done == 0) {
			done = fill(frame, train, max);
			continue;
		} else {
			next = spare != NULL ? spare : rte_pktmbuf_alloc(netif->conf.pool);
			spare = NULL;
			if (next == NULL)
				break;
			done += fill(next, train, max - done);
		}
		last = last->next = next;
		frame->nb_segs++;
	} while (done < max && !train->source->ended &&
		 frame->nb_segs < netif->conf.tcp_trains.mbufs);
	rte_pktmbuf_free(spare);
	return done;
}

/* The most payload that is sure to fit the port's limits, in whole segments. */
static uint32_t
offload_max(const struct netif *netif, const struct rte_mbuf *frame, uint32_t segment_size)
{
	const struct train_limits *limits = &netif->conf.tcp_trains;
	uint32_t len = (limits->mbufs - 1u) * (frame->buf_len - frame->data_off);

	len = RTE_MIN(len, (uint32_t)limits->len - frame->data_len);
	return len - len % segment_size;
}

static uint32_t
offload(struct netif *netif, const struct route *route, const struct train *train)
{
	struct rte_mbuf *frame = has_room(netif) ? ip_frame(netif, route) : NULL;
	struct rte_mbuf *spare = frame != NULL ? rte_pktmbuf_alloc(netif->conf.pool) : NULL;

	if (unlikely(spare == NULL)) {
		rte_pktmbuf_free(frame);
		return 0;
	}
	frame->data_len = route->header_len + train->header_len;

	struct rte_tcp_hdr *tcp = start_segment(frame, route, train);
	uint32_t max = offload_max(netif, frame, train->segment_size);
	uint32_t len = chain_payload(netif, frame, spare, train, RTE_MIN(max, train->max_len));
	struct frame_queue *queue = ip_queue(netif, route);
	uint64_t ip_flags = ip_finish_header(netif, route, route_is_ipv6(route), tcp, IPPROTO_TCP,
					     train->tos, train->header_len + len);

	if (!route_is_ipv6(route))
		*route->packet_id += (len - 1) / train->segment_size * netif->packet_id_step;
	tcp->tcp_flags |= train->source->ended ? RTE_TCP_PSH_FLAG : 0;
	/* The pseudo-header without its length, which differs between segments. */
	tcp->cksum = checksum_fold(route->address_sum + RTE_BE16(IPPROTO_TCP));
	frame->pkt_len = route->header_len + train->header_len + len;
	frame->tx_offload = rte_mbuf_tx_offload(route->header_len - route->ip_len, route->ip_len,
						train->header_len, train->segment_size, 0, 0, 0);
	frame->ol_flags |= ip_flags | RTE_MBUF_F_TX_TCP_CKSUM | RTE_MBUF_F_TX_TCP_SEG;
	queue->frames[queue->count++] = frame;
	netif->tables->train_mbufs += frame->nb_segs;
	netif->tables->count.trains_offloaded++;
	return len;
}

uint32_t
train_send(struct netif *netif, const struct route *route, const struct train *train)
{
	return train_is_offloaded(netif, route, train->segment_size) ? offload(netif, route, train)
								     : cut(netif, route, train);
}
