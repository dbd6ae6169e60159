/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/splinter.h"

#include "tcp/active.h"
#include "tcp/headers.h"
#include "tcp/input.h"
#include "tcp/receive.h"
#include "tcp/stream.h"
#include "tcp/table.h"

_Static_assert(sizeof(struct header) <= 48, "the splinter's budget in docs/internals/tcp.md");

/* Whether a segment is the next data of an undisturbed stream, and its header can wait. */
static bool
expected(const struct conn *conn, const struct segment *segment)
{
	const struct record *record = conn->record;
	const struct backlog *backlog = conn->backlog;

	return segment->flags == ACK && segment->len > 0 && segment->sacks == 0 &&
	       segment->ecn_flags == 0 && !segment->marked && segment->seq == record->rcv_nxt &&
	       segment->len <= record->rcv_edge - segment->seq &&
	       seq_within(segment->ack, conn->header.waiting ? conn->header.ack : record->snd_una,
			  backlog->snd_nxt) &&
	       !(segment->timestamps && seq_before(segment->ts_value, record->ts_recent)) &&
	       record->state == ESTABLISHED && conn->holder->bound && !backlog_blocked(backlog) &&
	       backlog->held.first == NULL && !conn->fin_seen;
}

/* Follows the feeding of an expected segment, of which the stream has `taken` so many bytes. */
static __rte_always_inline void
bypass(struct conn *conn, const struct segment *segment, uint32_t taken)
{
	struct record *record = conn->record;

	/* A reply may leave before the header is processed, and must echo this. */
	if (segment->timestamps && conn->last_ack == record->rcv_nxt)
		record->ts_recent = segment->ts_value;
	record->rcv_nxt += taken;
	conn->header.arrived = conn_now(conn);
	conn->header.seq = segment->seq;
	conn->header.ack = segment->ack;
	conn->header.ts_echo = segment->ts_echo;
	conn->header.window = segment->window;
	conn->header.waiting = true;
	tcp_header_queue(conn);
	if (unlikely(taken < segment->len || stream_stuck(conn)))
		tcp_receive_in_order(conn, segment->data + taken, segment->len - taken);
}

/* Returns how many of the `len` bytes from `offset` in a chain the stream has taken. */
static uint32_t
feed_chain(struct conn *conn, const struct rte_mbuf *mbuf, uint32_t offset, uint32_t len)
{
	uint32_t taken = 0;

	for (; taken < len; mbuf = mbuf->next, offset = 0) {
		uint32_t part = RTE_MIN(mbuf->data_len - offset, len - taken);
		uint32_t fed = tcp_stream_feed(
			conn, rte_pktmbuf_mtod_offset(mbuf, const uint8_t *, offset), part);

		taken += fed;
		if (fed < part || stream_stuck(conn))
			break;
	}
	return taken;
}

/* Where the port does not say how long the segments were, they are taken to have been full. */
static void
count_coalesced(struct tcp *tcp, const struct record *record, const struct ip_packet *packet,
		const struct segment *segment)
{
	const struct rte_mbuf *frame = packet->coalesced;
	uint32_t size = (frame->ol_flags & RTE_MBUF_F_RX_LRO) != 0 ? frame->tso_segsz : 0;

	if (size == 0)
		size = tcp->netif->conf.mtu - (segment->data - (const uint8_t *)packet->ip);

	uint32_t more = segment->len > 0 ? (segment->len - 1) / size : 0;

	tcp->count.segments_received += more;
	if (segment->marked && record != NULL && record->ecn)
		tcp->count.ecn_marks += more;
}

/* Takes an expected segment from its chain. Any other is made flat, and this returns false. */
static __rte_noinline bool
coalesced_input(struct tcp *tcp, struct record *record, const struct ip_packet *packet,
		struct segment *segment)
{
	const struct rte_mbuf *frame = packet->coalesced;
	uint32_t offset = segment->data - rte_pktmbuf_mtod(frame, const uint8_t *);
	struct conn *conn =
		record != NULL && record->state == ESTABLISHED ? tcp_activate(tcp, record) : NULL;
	bool in_place = conn != NULL && expected(conn, segment);
	uint32_t taken = in_place ? feed_chain(conn, frame, offset, segment->len) : 0;

	count_coalesced(tcp, record, packet, segment);
	if (offset + segment->len > frame->data_len) {
		if (taken < segment->len) {
			const void *rest = rte_pktmbuf_read(
				frame, offset + taken, segment->len - taken, tcp->gathered + taken);

			if (rest != tcp->gathered + taken)
				memcpy(tcp->gathered + taken, rest, segment->len - taken);
		}
		segment->data = tcp->gathered;
	}
	if (in_place)
		bypass(conn, segment, taken);
	return in_place;
}

bool
tcp_splinter_input(struct proto *proto, const struct ip_packet *packet)
{
	struct tcp *tcp = tcp_of(proto);
	struct segment segment;

	if (unlikely(!tcp_segment_parse(&segment, packet))) {
		tcp->count.drop_malformed++;
		return true;
	}

	struct record *record = table_on_wire(tcp, segment.key);

	if (unlikely(record == NULL && tcp_listener(tcp, segment.key) == NULL))
		return false;
	if (unlikely(!tcp_check_sum(tcp, packet)))
		return true;
	tcp->count.segments_received++;
	if (unlikely(packet->coalesced != NULL) && coalesced_input(tcp, record, packet, &segment))
		return true;
	if (unlikely(record == NULL)) {
		tcp_listen_input(tcp, &segment);
	} else if (unlikely(record->state == TIME_WAIT)) {
		tcp_time_wait_input(tcp, record, &segment);
	} else {
		struct conn *conn = tcp_activate(tcp, record);

		if (likely(expected(conn, &segment)))
			bypass(conn, &segment, tcp_stream_feed(conn, segment.data, segment.len));
		else
			tcp_input(conn, &segment);
	}
	return true;
}
