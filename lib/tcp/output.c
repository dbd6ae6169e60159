/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/output.h"

#include <errno.h>

#include "inet/train.h"
#include "tcp/bare.h"
#include "tcp/close.h"
#include "tcp/headers.h"
#include "tcp/recovery.h"
#include "tcp/timeouts.h"

/* Frames that one connection sends before the next is served. */
#define BURST 32
/* A train that the port segments counts as this many. */
#define OFFLOADED_FRAMES 16

/* Sends the first segment of `range` again. */
static bool
resend(struct conn *conn, struct range range)
{
	const struct record *record = conn->record;
	const struct sendq *sendq = &conn->backlog->sendq;
	struct rte_mbuf *frame = conn_new_frame(conn);

	if (frame == NULL)
		return false;

	uint32_t data_end = conn->backlog->snd_nxt - record_fin_in_flight(record);
	uint32_t len = RTE_MIN(seq_min(range.end, data_end) - range.start, conn->mss);
	struct cursor cursor = tcp_sendq_seek(sendq, range.start - record->snd_una);
	struct segment segment = {.seq = range.start, .flags = ACK | PSH};
	uint32_t sum;

	segment.len =
		tcp_sendq_read(sendq, &cursor,
			       segment_payload(frame, &conn->route, record->timestamps), len, &sum);
	if (record_fin_in_flight(record) && range.start + len == data_end)
		segment.flags |= FIN;
	tcp_resent(conn, (struct range){range.start, segment_end(&segment)});
	tcp_emit(conn, frame, &segment, sum);
	return true;
}

static enum outcome
send_repairs(struct conn *conn)
{
	struct congestion *cc = &conn->cc;

	if (cc->forced.start != cc->forced.end) {
		cc->forced.start = seq_max(cc->forced.start, conn->record->snd_una);
		if (seq_before(cc->forced.start, cc->forced.end) && !resend(conn, cc->forced))
			return NO_FRAME;
		if (cc->short_due && conn_flight(conn) > SHORT_SEGMENT)
			resend(conn,
			       (struct range){cc->forced.start, cc->forced.start + SHORT_SEGMENT});
		cc->short_due = false;
		cc->forced.start = cc->forced.end;
	}
	for (unsigned int i = 0; cc->recovering && tcp_pipe(conn) < cc->window; i++) {
		const struct record *record = conn->record;
		uint32_t edge = record->snd_una + (record->snd_wnd << record->snd_scale);
		struct range gap = ranges_gap(&conn->sacked, (struct range){cc->resend, cc->lost});

		if (gap.start == gap.end || !seq_before(gap.start, edge))
			break;
		if (i == BURST)
			return MORE;
		if (!resend(conn, (struct range){gap.start, seq_min(gap.end, edge)}))
			return NO_FRAME;
	}
	return FINISHED;
}

static inline uint32_t
peer_window(const struct conn *conn)
{
	return RTE_MIN((uint32_t)conn->record->snd_wnd << conn->record->snd_scale, FLIGHT_MAX);
}

/* How many new bytes the next segment may carry. */
static uint32_t
allowance(const struct conn *conn)
{
	const struct congestion *cc = &conn->cc;
	const struct sendq *sendq = &conn->backlog->sendq;
	uint32_t window = peer_window(conn);
	uint32_t flight = conn_flight(conn);

	if (flight >= window ||
	    (unlikely(cc->recovering || flight >= cc->window) && tcp_pipe(conn) >= cc->window))
		return 0;

	uint32_t usable = window - flight;

	if (likely(usable >= conn->mss))
		return conn->mss;
	/* No silly windows: an ACK is on its way, and may make room for a full segment. */
	return flight == 0 || tcp_sendq_bytes(sendq, sendq->unsent, usable) <= usable ? usable : 0;
}

/* A failure that is withheld waits for the frames in its memory to go, so none is added. */
static inline bool
may_lend(const struct conn *conn, uint32_t len)
{
	uint32_t least = conn->tcp->netif->conf.attach_min;

	return least != 0 && len >= least && conn->tcp->withheld.first == NULL;
}

static inline void
note_news(struct conn *conn, uint32_t len)
{
	conn_time_segment(conn);
	conn->replies |= conn_now(conn) - conn->header.arrived < REPLY_WAIT;
	conn->tcp->count.bytes_sent += len;
}

static bool
send_segment(struct conn *conn, uint32_t max)
{
	struct backlog *backlog = conn->backlog;
	struct sendq *sendq = &backlog->sendq;
	struct rte_mbuf *frame = conn_new_frame(conn);
	struct segment segment = {.seq = backlog->snd_nxt, .flags = ACK};
	uint32_t sum;

	if (unlikely(frame == NULL))
		return false;

	struct rte_mbuf *tail = may_lend(conn, max) && !conn->route.local
					? tcp_sendq_lend(sendq, conn->tcp->netif, max, max)
					: NULL;

	if (tail != NULL) {
		sum = ip_end_with(frame, tail);
		segment.len = max;
	} else {
		segment.len = tcp_sendq_read(
			sendq, &sendq->unsent,
			segment_payload(frame, &conn->route, conn->record->timestamps), max, &sum);
	}
	backlog->snd_nxt += segment.len;
	if (!sendq_ready(sendq))
		segment.flags |= PSH;
	if (unlikely(conn_closing(conn)) && sendq->unsent.send == NULL) {
		segment.flags |= FIN;
		tcp_fin_sent(conn);
	}
	/* Only new data may be marked (RFC 3168, 6.1.5). */
	if (conn->record->ecn && segment.len > 0) {
		segment.markable = true;
		segment.ecn_flags = conn->record->cwr_due ? CWR : 0;
		conn->record->cwr_due = false;
	}
	note_news(conn, segment.len);
	tcp_emit(conn, frame, &segment, sum);
	return true;
}

struct unsent {
	struct train_source source;
	struct sendq *sendq;
	struct netif *netif;
};

static uint32_t
copy_unsent(struct train_source *source, uint8_t *to, uint32_t max, uint32_t *sum)
{
	struct sendq *sendq = container_of(source, struct unsent, source)->sendq;
	uint32_t len = tcp_sendq_read(sendq, &sendq->unsent, to, max, sum);

	source->ended = !sendq_ready(sendq);
	return len;
}

static struct rte_mbuf *
lend_unsent(struct train_source *source, uint32_t least, uint32_t most)
{
	const struct unsent *unsent = container_of(source, struct unsent, source);
	struct rte_mbuf *mbuf = tcp_sendq_lend(unsent->sendq, unsent->netif, least, most);

	source->ended = !sendq_ready(unsent->sendq);
	return mbuf;
}

/* How many segments a train may have, where allowance() has let a full one go. */
static uint32_t
train_allowance(const struct conn *conn)
{
	const struct sendq *sendq = &conn->backlog->sendq;
	uint32_t len = peer_window(conn) - conn_flight(conn);

	/* Not every port gives CWR to the first segment alone. */
	if (unlikely(conn->record->cwr_due) && conn->record->ecn)
		return 1;
	len = RTE_MIN(len, conn->cc.window - tcp_pipe(conn) + conn->mss - 1);
	/* The last segment is left to carry the FIN. */
	if (unlikely(conn_closing(conn)))
		len = RTE_MIN((uint64_t)len, tcp_sendq_bytes(sendq, sendq->unsent, len) - 1);
	return len / conn->mss;
}

/* Returns what it has used of the `frames` that it may send, or 0 if they have run out. */
static __rte_noinline unsigned int
send_train(struct conn *conn, unsigned int frames)
{
	struct netif *netif = conn->tcp->netif;
	struct backlog *backlog = conn->backlog;
	bool offloaded = train_is_offloaded(netif, &conn->route, conn->mss);
	uint32_t segments = train_allowance(conn);

	if (!offloaded)
		segments = RTE_MIN(segments, frames);
	if (segments < 2)
		return send_segment(conn, conn->mss);

	struct segment segment = {.seq = backlog->snd_nxt, .flags = ACK};
	struct unsent unsent = {
		.source.copy = copy_unsent, .sendq = &backlog->sendq, .netif = netif};
	struct train train = {
		.tos = conn->record->ecn ? IP_ECN_CAPABLE : 0,
		.segment_size = conn->mss,
		.max_len = segments * conn->mss,
		.source = &unsent.source,
	};

	if (may_lend(conn, train.max_len))
		unsent.source.lend = lend_unsent;
	conn_describe(conn, &segment);
	train.header_len = tcp_segment_write(&segment, train.header.bytes);

	uint32_t len = train_send(netif, &conn->route, &train);

	if (unlikely(len == 0))
		return 0;
	segments = (len + conn->mss - 1) / conn->mss;
	/* It is the first segment that is timed. */
	backlog->snd_nxt += conn->mss;
	note_news(conn, len);
	backlog->snd_nxt = segment.seq + len;
	conn_note_sent(conn, segments);
	return offloaded ? OFFLOADED_FRAMES : segments;
}

static bool
has_news(const struct conn *conn)
{
	const struct sendq *sendq = &conn->backlog->sendq;

	return record_sending(conn->record) &&
	       (sendq_ready(sendq) || (conn_closing(conn) && sendq->unsent.send == NULL));
}

static enum outcome
send_news(struct conn *conn)
{
	for (unsigned int frames = 0, used; has_news(conn); frames += used) {
		uint32_t max = allowance(conn);

		if (unlikely(max == 0 && conn->header.waiting)) {
			tcp_header_apply(conn);
			max = allowance(conn);
		}
		if (max == 0 && sendq_ready(&conn->backlog->sendq))
			break;
		if (frames >= BURST)
			return MORE;
		if (max == conn->mss && sendq_ready_beyond(&conn->backlog->sendq, max))
			used = send_train(conn, BURST - frames);
		else
			used = send_segment(conn, max);
		if (used == 0)
			return NO_FRAME;
	}
	return FINISHED;
}

static enum outcome
send_due(struct conn *conn)
{
	const struct congestion *cc = &conn->cc;
	enum outcome outcome = FINISHED;

	if (unlikely(!record_synchronized(conn->record)))
		return conn->backlog->syn_due ? tcp_send_syn(conn) : FINISHED;
	/* Segments with data have no room for SACK blocks. */
	if (unlikely(conn_has_sacks(conn)) && conn->backlog->ack_at == 0)
		tcp_send_bare(conn, false);
	if (unlikely(cc->recovering || cc->forced.start != cc->forced.end))
		outcome = send_repairs(conn);
	if (outcome == FINISHED)
		outcome = send_news(conn);
	if (outcome == FINISHED && unlikely(conn->probe_due))
		outcome = tcp_send_bare(conn, true);
	if (outcome == FINISHED && conn->backlog->ack_at <= conn_now(conn))
		outcome = tcp_send_bare(conn, false);
	return outcome;
}

bool
tcp_transmit(struct conn *conn)
{
	const struct record *record = conn->record;
	enum outcome outcome = FINISHED;

	if (unlikely(record->state < SYN_SENT)) {
		work_move(&conn->work, NULL);
		return true;
	}

	int error = conn_find_route(conn);

	if (unlikely(error == -EHOSTUNREACH) && !record_synchronized(record)) {
		tcp_end(conn, error);
		return true;
	}
	if (likely(error == 0)) {
		if (unlikely(conn->ack_unrouted))
			conn->backlog->ack_at = 0;
		conn->ack_unrouted = false;
		outcome = send_due(conn);
	} else {
		conn->ack_unrouted |= conn->backlog->ack_at != NEVER;
		conn->backlog->ack_at = NEVER;
	}
	work_move(&conn->work, NULL);
	if (unlikely(error == -EAGAIN))
		work_move(&conn->work, &conn->tcp->proto.unrouted);
	else if (outcome != FINISHED)
		conn_want_output(conn);
	if (conn_flight(conn) > 0 || has_news(conn))
		timeout_start(conn);
	return outcome != NO_FRAME;
}
