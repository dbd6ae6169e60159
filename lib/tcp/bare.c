/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/bare.h"

enum outcome
tcp_send_syn(struct conn *conn)
{
	const struct record *record = conn->record;
	struct rte_mbuf *frame = conn_new_frame(conn);
	struct segment segment = {
		.seq = record->snd_una,
		.flags = record->state == SYN_SENT ? SYN : SYN | ACK,
		.mss = tcp_own_mss(conn->tcp, record->entry.key),
		.scaled = record->scaled,
		.scale = WINDOW_SCALE,
		.sack_permitted = record->sack,
	};

	if (frame == NULL)
		return NO_FRAME;
	/* Some firewalls drop a SYN that asks for ECN, so only the first one does. */
	if (record->state == SYN_SENT && conn->backlog->attempts == 0)
		segment.ecn_flags = ECE | CWR;
	else if (record->state == SYN_RECEIVED && record->ecn)
		segment.ecn_flags = ECE;
	conn->backlog->syn_due = false;
	conn_time_segment(conn);
	conn->cc.resent_at = conn_now(conn);
	tcp_emit(conn, frame, &segment, 0);
	return FINISHED;
}

/* A duplicate goes first, then the latest arrival, then the rest from the top (RFC 2018, 4). */
static void
add_sacks(struct conn *conn, struct segment *segment)
{
	unsigned int max = SACK_BLOCKS - conn->record->timestamps;
	bool latest = conn->latest.start != conn->latest.end &&
		      seq_before(conn->record->rcv_nxt, conn->latest.start);

	if (conn->duplicate.start != conn->duplicate.end)
		segment->sack[segment->sacks++] = conn->duplicate;
	if (latest)
		segment->sack[segment->sacks++] = conn->latest;
	for (unsigned int i = conn->received.count; i-- > 0 && segment->sacks < max;) {
		if (!latest || conn->received.at[i].start != conn->latest.start)
			segment->sack[segment->sacks++] = conn->received.at[i];
	}
	conn->duplicate.end = conn->duplicate.start;
	conn->latest.end = conn->latest.start;
}

/*
 * A peer that has shrunk its window may ignore an ACK from beyond it. This one is sent as well,
 * not instead: if the peer has taken that data after all, it is this one that it ignores.
 */
static void
ack_inside_window(struct conn *conn, struct segment *ack)
{
	const struct record *record = conn->record;
	uint32_t window = record->snd_wnd << record->snd_scale;

	/* Less than one unit of the scale is only rounding. */
	if (likely(conn_flight(conn) < window + (1u << record->snd_scale)))
		return;

	struct rte_mbuf *frame = conn_new_frame(conn);

	if (frame == NULL)
		return;
	ack->seq = record->snd_una + window;
	conn->tcp->count.acks_sent++;
	tcp_emit(conn, frame, ack, 0);
}

enum outcome
tcp_send_bare(struct conn *conn, bool probe)
{
	struct rte_mbuf *frame = conn_new_frame(conn);
	struct segment segment = {
		.seq = probe ? conn->record->snd_una - 1 : conn->backlog->snd_nxt,
		.flags = ACK,
	};

	if (frame == NULL)
		return NO_FRAME;
	if (unlikely(conn_has_sacks(conn)))
		add_sacks(conn, &segment);
	if (probe) {
		conn->probe_due = false;
		conn->tcp->count.probes++;
	} else {
		conn->tcp->count.acks_sent++;
	}
	tcp_emit(conn, frame, &segment, 0);
	if (!probe)
		ack_inside_window(conn, &segment);
	return FINISHED;
}

void
tcp_send_ack(struct conn *conn)
{
	if (conn_find_route(conn) == 0)
		tcp_send_bare(conn, false);
}
