/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/recovery.h"

#include "base/rtt.h"
#include "tcp/timeouts.h"

#define INITIAL_SEGMENTS 10u /* RFC 6928 */
#define INITIAL_BYTES 14600u
#define DUPLICATE_THRESHOLD 3u
#define REORDERING_MAX 5
#define REORDER_WAIT_MIN (50 * MICROSECOND)
#define BOUNDED_SAMPLE_MAX SECOND

void
tcp_set_mss(struct conn *conn)
{
	uint32_t mtu = conn->route.mtu != 0 ? conn->route.mtu : conn->tcp->netif->conf.mtu;

	conn->mss = RTE_MIN(conn->record->mss,
			    mtu - tcp_headers_len(conn->tcp, conn->record->entry.key)) -
		    (conn->record->timestamps ? TIMESTAMPS_LEN : 0);
}

void
tcp_congestion_init(struct conn *conn)
{
	conn->cc = (struct congestion){
		.window = RTE_MIN(INITIAL_SEGMENTS * conn->mss,
				  RTE_MAX(2 * conn->mss, INITIAL_BYTES)),
		.threshold = FLIGHT_MAX,
		.rttvar = conn->record->srtt / 2,
		.timed_at = NEVER,
	};
}

/*
 * After a retransmission nobody knows which copy is answered (Karn). Ignoring such answers would
 * leave a path that is longer than the timer unmeasured for ever, so they give a lower bound, which
 * an echoed timestamp makes tight. Returns 0 if that is no news.
 */
static uint64_t
bounded_sample(const struct conn *conn, const struct segment *ack, uint64_t arrived)
{
	const struct record *record = conn->record;
	uint64_t most = arrived - conn->cc.timed_at;
	uint64_t least = arrived - RTE_MIN(conn->cc.resent_at, arrived);
	int32_t ticks = (uint32_t)(arrived >> TICK_SHIFT) + conn->ts_offset - ack->ts_echo - 1;

	if (record->timestamps && ticks > 0 && (uint64_t)ticks << TICK_SHIFT <= most)
		least = RTE_MAX(least, (uint64_t)ticks << TICK_SHIFT);
	else if (!record->timestamps && record->srtt == 0)
		least = most;
	return least > record->srtt ? RTE_MIN(least, BOUNDED_SAMPLE_MAX) : 0;
}

void
tcp_measure(struct conn *conn, const struct segment *ack, uint64_t arrived)
{
	struct record *record = conn->record;
	struct congestion *cc = &conn->cc;

	if (cc->timed_at > arrived || seq_before(record->snd_una, cc->timed_seq))
		return;

	uint64_t sample = likely(cc->resent_at == cc->timed_at)
				  ? arrived - cc->timed_at + 1
				  : bounded_sample(conn, ack, arrived);

	if (sample != 0) {
		sample = RTE_MIN(sample, UINT32_MAX);
		rtt_update(&record->srtt, &cc->rttvar, sample);
		histogram_add(&conn->tcp->proto.round_trips, sample);
	}
	cc->timed_at = NEVER;
}

static bool
hears_sacks(const struct conn *conn)
{
	return conn->record->sack && !conn->cc.sacks_missing;
}

static uint32_t
unsacked(const struct conn *conn, uint32_t start, uint32_t end)
{
	return ranges_missing(&conn->sacked, (struct range){start, end});
}

uint32_t
tcp_pipe(const struct conn *conn)
{
	const struct congestion *cc = &conn->cc;
	uint32_t snd_una = conn->record->snd_una;
	uint32_t snd_nxt = conn->backlog->snd_nxt;
	uint32_t pipe = cc->recovering ? unsacked(conn, snd_una, cc->resend) +
						 unsacked(conn, cc->lost, snd_nxt)
				       : unsacked(conn, snd_una, snd_nxt);

	/* Without SACK, each duplicate stands for a segment that has left the network. */
	return pipe - RTE_MIN(pipe, cc->dupacks * conn->mss);
}

void
tcp_resent(struct conn *conn, struct range range)
{
	struct congestion *cc = &conn->cc;

	conn->tcp->count.repairs++;
	cc->repairs++;
	cc->resent_at = conn_now(conn);
	cc->undo_bytes += range.end - range.start;
	cc->resent_at_nxt = conn->backlog->snd_nxt;
	if (cc->recovering) {
		cc->resend = seq_max(cc->resend, range.end);
		cc->lost = seq_max(cc->lost, cc->resend);
	}
}

/* Takes everything before `lost` as lost, and has the first segment of it sent at once. */
static void
resend_until(struct conn *conn, uint32_t lost)
{
	struct congestion *cc = &conn->cc;
	uint32_t snd_una = conn->record->snd_una;

	if (!cc->recovering) {
		cc->recovering = true;
		cc->recover = conn->backlog->snd_nxt;
		cc->lost = snd_una;
	}
	cc->lost = seq_max(cc->lost, seq_min(lost, conn->backlog->snd_nxt));
	cc->resend = snd_una;
	cc->resent_at_nxt = conn->backlog->snd_nxt;
	cc->forced = ranges_gap(&conn->sacked, (struct range){snd_una, cc->lost});
	conn_want_output(conn);
}

/* Once for all the losses and marks in one window of data. */
static void
reduce_threshold(struct conn *conn, uint32_t used)
{
	struct congestion *cc = &conn->cc;

	if (cc->recovering || cc->marked)
		return;
	cc->undo_window = cc->window;
	cc->undo_bytes = 0;
	cc->threshold = cubic_shrink(&cc->cubic, RTE_MIN(used, cc->window));
	cc->threshold = RTE_MAX(cc->threshold, 2 * conn->mss);
	conn->record->cwr_due = true;
}

static void
answer_mark(struct conn *conn)
{
	struct congestion *cc = &conn->cc;

	if (cc->marked)
		return;
	if (!cc->recovering) {
		conn->tcp->count.ecn_reductions++;
		/* A mark holds no ACK back, so the flight may have drained since. */
		reduce_threshold(conn, cc->window);
		cc->window = RTE_MIN(cc->window, cc->threshold);
	}
	cc->undo_window = 0;
	cc->marked = true;
	cc->marked_until = cc->recovering ? cc->recover : conn->backlog->snd_nxt;
}

static uint32_t
highest_gap_end(const struct conn *conn)
{
	const struct ranges *sacked = &conn->sacked;

	return sacked->count > 0 ? sacked->at[sacked->count - 1].start
				 : conn->record->snd_una + conn->mss;
}

void
tcp_recover(struct conn *conn)
{
	conn->tcp->count.recoveries++;
	reduce_threshold(conn, conn_flight(conn));
	conn->cc.window = conn->cc.threshold;
	resend_until(conn, highest_gap_end(conn));
	tcp_timeout_restart(conn);
}

void
tcp_probe_loss(struct conn *conn)
{
	struct record *record = conn->record;
	struct congestion *cc = &conn->cc;
	uint32_t flight = conn_flight(conn);
	uint32_t snd_nxt = conn->backlog->snd_nxt;

	conn->tcp->count.probes++;
	if (cc->recovering) {
		resend_until(conn, record->snd_una + conn->mss);
	} else if (hears_sacks(conn) && flight > conn->mss) {
		cc->forced = (struct range){snd_nxt - conn->mss, snd_nxt};
	} else {
		cc->forced = (struct range){record->snd_una, snd_nxt};
		cc->probed_alone = true;
		record->slow_acks = !record->sack;
	}
}

static uint32_t
next_plateau(uint32_t mtu)
{
	return mtu > 1500 ? 1500 : mtu > 1280 ? 1280 : mtu > 576 ? 576 : NETIF_MTU_MIN;
}

static uint32_t
overhead(const struct conn *conn)
{
	return tcp_headers_len(conn->tcp, conn->record->entry.key) +
	       (conn->record->timestamps ? TIMESTAMPS_LEN : 0);
}

static void
lower_mtu(struct conn *conn, uint16_t mtu)
{
	struct netif *netif = conn->tcp->netif;
	host_id host = key_peer(conn->record->entry.key).host;

	conn->tcp->count.mtu_reductions++;
	netif_lower_mtu(netif, host, mtu, PATH_MTU_KEPT);
	conn->mss = RTE_MIN(conn->mss, RTE_MAX(mtu, host_mtu_min(netif, host)) - overhead(conn));
	conn->cc.undo_window = 0;
	resend_until(conn, conn->backlog->snd_nxt);
}

/*
 * A path may drop long frames and say nothing. So a timeout sends a short segment. If that gets
 * through, the link may just have come back, so the next timeout sends a long one and a short one
 * together. Only if the short one alone arrives is the MTU at fault.
 */
static void
test_for_black_hole(struct conn *conn)
{
	struct congestion *cc = &conn->cc;
	uint32_t len = RTE_MIN(cc->forced.end - cc->forced.start, conn->mss);

	if (len <= SHORT_SEGMENT)
		return;
	cc->suspect_len = len;
	cc->short_due = conn->record->black_hole;
	if (!cc->short_due)
		cc->forced.end = cc->forced.start + SHORT_SEGMENT;
	cc->window = SHORT_SEGMENT;
}

static void
judge_black_hole(struct conn *conn, uint32_t acked)
{
	bool only_short = acked == SHORT_SEGMENT;

	if (only_short && conn->record->black_hole)
		lower_mtu(conn, next_plateau(conn->cc.suspect_len + overhead(conn)));
	conn->record->black_hole = only_short && !conn->record->black_hole;
	conn->cc.suspect_len = 0;
}

void
tcp_collapse(struct conn *conn)
{
	struct congestion *cc = &conn->cc;

	conn->tcp->count.timeouts++;
	reduce_threshold(conn, conn_flight(conn));
	cc->cubic.plateau = 0; /* RFC 9438, 4.8 */
	cc->window = conn->mss;
	cc->dupacks = 0;
	cc->recover = conn->backlog->snd_nxt;
	conn->sacked.count = 0; /* the peer may have dropped what it reported (RFC 2018, 8) */
	resend_until(conn, conn->backlog->snd_nxt);
	test_for_black_hole(conn);
}

void
tcp_too_big(struct conn *conn, uint16_t mtu)
{
	uint32_t longest = RTE_MIN(conn->mss, conn_flight(conn)) + overhead(conn);

	/* Routers from before RFC 1191 give no figure. */
	mtu = mtu == 0 ? next_plateau(longest) : mtu;
	if (mtu < longest)
		lower_mtu(conn, mtu);
}

/* If the peer had all that was sent again, nothing was lost (RFC 3708). */
static void
note_duplicate(struct conn *conn, struct range range)
{
	struct congestion *cc = &conn->cc;

	conn->record->slow_acks |= cc->probed_alone;
	cc->probed_alone = false;
	cc->undo_bytes -= RTE_MIN(cc->undo_bytes, range.end - range.start);
	if (cc->undo_window == 0 || cc->undo_bytes > 0)
		return;
	conn->tcp->count.spurious_recoveries++;
	cc->window = RTE_MAX(cc->window, cc->undo_window);
	cc->threshold = RTE_MAX(cc->threshold, cc->undo_window);
	cc->cubic = (struct cubic){0};
	cc->undo_window = 0;
	cc->reordering = RTE_MIN(cc->reordering + 1, REORDERING_MAX);
}

/* Returns whether the blocks said anything new. */
static bool
note_sacks(struct conn *conn, const struct segment *segment)
{
	const struct range *sack = segment->sack;
	uint32_t snd_una = conn->record->snd_una;
	uint32_t snd_nxt = conn->backlog->snd_nxt;
	bool news = false;

	if (!seq_before(segment->ack, sack[0].end) ||
	    (segment->sacks > 1 && seq_within(sack[0].start, sack[1].start, sack[1].end - 1)))
		note_duplicate(conn, sack[0]);
	for (unsigned int i = 0; i < segment->sacks; i++) {
		if (sack[i].start == snd_una || sack[i].start == sack[i].end ||
		    !seq_within(sack[i].start, snd_una, snd_nxt) ||
		    !seq_within(sack[i].end, sack[i].start, snd_nxt))
			continue;
		news |= ranges_missing(&conn->sacked, sack[i]) > 0;
		ranges_add(&conn->sacked, sack[i]);
	}
	return news;
}

static void
find_losses(struct conn *conn, bool advanced)
{
	const struct record *record = conn->record;
	const struct ranges *sacked = &conn->sacked;
	struct congestion *cc = &conn->cc;
	uint32_t snd_nxt = conn->backlog->snd_nxt;
	uint32_t patience = (DUPLICATE_THRESHOLD << cc->reordering) * conn->mss;

	if (!cc->recovering) {
		if (conn_flight(conn) - tcp_pipe(conn) >= patience ||
		    cc->dupacks >= DUPLICATE_THRESHOLD)
			tcp_recover(conn);
		else if (sacked->count > 0)
			tcp_timeout_hasten(conn, RTE_MAX(record->srtt / 4, REORDER_WAIT_MIN)
							 << cc->reordering);
	} else if (sacked->count > 0) {
		cc->lost = seq_max(cc->lost, highest_gap_end(conn));
		/* What left after the last retransmission has arrived, so that was lost too. */
		if (seq_before(cc->resent_at_nxt + conn->mss, sacked->at[sacked->count - 1].end) &&
		    cc->resend != record->snd_una)
			resend_until(conn, cc->lost);
	} else if (advanced && !hears_sacks(conn) && cc->resend == record->snd_una) {
		resend_until(conn, seq_min(record->snd_una + conn->mss, snd_nxt));
	}
}

static void
grow_window(struct conn *conn, uint32_t acked)
{
	struct congestion *cc = &conn->cc;

	/* A window that was not being used has not been shown to be safe. */
	if (conn_flight(conn) + acked < cc->window / 2)
		return;
	if (cc->window < cc->threshold) {
		cc->window = RTE_MIN(cc->window + acked, cc->threshold);
	} else if (!cc->recovering && !cc->marked && cc->window < FLIGHT_MAX) {
		cc->window = cubic_grow(&cc->cubic, cc->window, acked, conn->mss,
					conn->record->srtt, conn_now(conn));
		cc->window = RTE_MIN(cc->window, FLIGHT_MAX);
	}
}

static void
advance(struct conn *conn, const struct segment *segment, uint64_t arrived)
{
	uint32_t ack = segment->ack;
	struct record *record = conn->record;
	struct congestion *cc = &conn->cc;
	uint32_t acked = ack - record->snd_una;

	record->snd_una = ack;
	tcp_sendq_acknowledge(&conn->backlog->sendq, acked);
	tcp_measure(conn, segment, arrived);
	grow_window(conn, acked);
	cc->dupacks = 0;
	if (unlikely(conn->sacked.count > 0))
		ranges_trim(&conn->sacked, ack);
	if (unlikely(cc->recovering)) {
		cc->resend = seq_max(cc->resend, ack);
		cc->lost = seq_max(cc->lost, ack);
		cc->recovering = seq_before(ack, cc->recover);
		if (cc->suspect_len != 0)
			judge_black_hole(conn, acked);
	} else if (acked > SHORT_SEGMENT) {
		record->black_hole = false;
	}
}

/* Returns whether it changed. Equal bare ACKs may be out of order, so they only widen it. */
static bool
update_window(struct conn *conn, const struct segment *segment, bool advanced)
{
	struct record *record = conn->record;
	uint16_t before = record->snd_wnd;

	/* A peer whose window was withdrawn may number its ACKs from before what was dropped. */
	if (unlikely(conn->backlog->overrun))
		conn->snd_wl1 = seq_min(conn->snd_wl1, record->rcv_nxt);
	if (advanced || seq_before(conn->snd_wl1, segment->seq) ||
	    (segment->seq == conn->snd_wl1 &&
	     (segment->len > 0 || segment->window > before || segment->window == 0))) {
		record->snd_wnd = segment->window;
		conn->snd_wl1 = segment->seq;
	}
	return record->snd_wnd != before;
}

void
tcp_acknowledged(struct conn *conn, const struct segment *segment, uint64_t arrived)
{
	struct record *record = conn->record;
	struct congestion *cc = &conn->cc;

	if (unlikely(seq_before(segment->ack, record->snd_una)))
		return;

	bool advanced = segment->ack != record->snd_una;
	bool was_shut = record->snd_wnd == 0;
	bool resized = update_window(conn, segment, advanced);
	bool progress = advanced || (was_shut && resized);

	/* The peer echoes until it has the CWR, which comes with the data after marked_until. */
	cc->marked &= !seq_before(cc->marked_until, segment->ack);
	if (unlikely((segment->ecn_flags & ECE) != 0) && record->ecn && conn_flight(conn) > 0)
		answer_mark(conn);
	if (advanced)
		advance(conn, segment, arrived);
	if (unlikely(segment->sacks > 0) && record->sack)
		progress |= note_sacks(conn, segment);
	if (progress)
		tcp_timeout_progress(conn);
	else if (record->snd_wnd == 0 || conn_flight(conn) == 0)
		tcp_timeout_answered(conn);

	if (conn_flight(conn) > 0 && record->snd_wnd > 0) {
		if (segment->sacks == 0 && conn->sacked.count == 0 && !advanced && !resized &&
		    segment_end(segment) == segment->seq)
			cc->dupacks += cc->dupacks < UINT8_MAX;
		cc->sacks_missing = segment->sacks == 0 &&
				    (cc->sacks_missing || cc->dupacks >= DUPLICATE_THRESHOLD);
		/* What was in flight when the window shut has been dropped. */
		if (unlikely(was_shut && !advanced))
			resend_until(conn, conn->backlog->snd_nxt);
		else if (unlikely(conn->sacked.count > 0 || cc->dupacks > 0 || cc->recovering))
			find_losses(conn, advanced);
	}
	if (sendq_ready(&conn->backlog->sendq) || cc->recovering || record->closing ||
	    !conn->holder->bound || record->state != ESTABLISHED)
		conn_want_output(conn);
}
