/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp.h"

#include "handshake.h"
#include "history.h"
#include "skipped.h"
#include "tcp/active.h"
#include "tcp/close.h"
#include "tcp/headers.h"
#include "tcp/open.h"
#include "tcp/table.h"

/* The peer kept to the captured host's window, which may have been the widest there is. */
#define WIDEST_WINDOW (1u << 30)
/* A captured handshake may take as long as its hosts allowed. */
#define HANDSHAKE_SPAN (180 * SECOND)
/* A timeout that outlasts any capture, and can still be added to its clock. */
#define AGES (NEVER / 4)

/*
 * Resending and giving up are for the captured host to do, so this takes back what lib/tcp has
 * just planned of either. Only a handshake times out, at its first expiry.
 */
static void
leave_sending_to_host(struct tcp *tcp, uint64_t key)
{
	const struct record *record = table_on_wire(tcp, key);

	if (record == NULL || record->backlog == NULL || record->backlog->conn == NULL)
		return;

	struct backlog *backlog = record->backlog;
	struct conn *conn = backlog->conn;

	header_absorb(conn);
	conn->holder->timeout = AGES;
	conn->cc.forced.start = conn->cc.forced.end;
	conn->cc.resend = conn->cc.lost;
	if (record_synchronized(record)) {
		/* At NEVER, the next output would start the timer. */
		backlog->retransmit_at = conn_flight(conn) > 0 ? NEVER - 1 : NEVER;
		return;
	}
	/* Backdated, so that the timeout ends with the span. */
	if (backlog->retransmit_at == NEVER)
		backlog->silent_since = conn_now(conn) + HANDSHAKE_SPAN - AGES;
	backlog->retransmit_at = backlog->silent_since + AGES;
	backlog->unanswered = UINT8_MAX;
	backlog_arm(tcp, backlog, backlog->retransmit_at);
}

/* Whether neither number, of the peer's stream or of the host's, is near a connection's. */
static bool
is_stray(const struct record *record, uint32_t peer_seq, uint32_t host_seq)
{
	uint32_t snd_nxt = record->backlog != NULL ? record->backlog->snd_nxt : record->snd_una;

	return record_synchronized(record) && distance(peer_seq, record->rcv_nxt) > FLIGHT_MAX &&
	       !seq_within(host_seq, record->snd_una - FLIGHT_MAX, snd_nxt + FLIGHT_MAX);
}

/* Makes up for the host's packets that the capture missed before an incoming segment. */
static void
catch_up(struct tcp *tcp, struct record *record, const struct segment *segment)
{
	if (record == NULL || record->state == SYN_SENT || record->state == TIME_WAIT ||
	    (segment->flags & (ACK | RST)) != ACK ||
	    (record_synchronized(record) && (segment->flags & SYN) != 0) ||
	    is_stray(record, segment->seq, segment->ack))
		return;

	struct conn *conn = tcp_activate(tcp, record);

	record->rcv_edge = record->rcv_nxt + WIDEST_WINDOW;
	if (record->state == SYN_RECEIVED)
		conn_set_iss(conn, segment->ack - 1);
	else if (record_sending(record))
		conn->backlog->snd_nxt = seq_max(conn->backlog->snd_nxt, segment->ack);
}

static uint64_t
rejections(const struct tcp *tcp)
{
	const struct tcp_counters *count = &tcp->count;

	return count->drop_no_connection + count->drop_sequence + count->drop_acknowledgement +
	       count->drop_timestamp + count->drop_unexpected;
}

/* lib/tcp takes these bytes for a repeat, but they were never delivered. Each counts once. */
static void
count_before_start(struct tcp *tcp, const struct record *record, const struct segment *segment)
{
	struct opening *opening = history_opening(tcp, record);
	uint32_t start = opening->peer.seq - opening->before_start;

	if (opening->peer.exact || segment->len <= 1 || record->state == SYN_SENT ||
	    (segment->flags & (SYN | RST)) != 0 || record->rcv_nxt - start > FLIGHT_MAX ||
	    !seq_within(segment->seq, start - FLIGHT_MAX, start - 1))
		return;
	skipped(SKIP_TCP_BEFORE_START, start - segment->seq);
	opening->before_start += start - segment->seq;
}

static bool
input(struct proto *proto, const struct ip_packet *packet)
{
	struct tcp *tcp = tcp_of(proto);
	const struct rte_tcp_hdr *header = (const void *)packet->l4;
	struct segment segment;

	if (!tcp_segment_parse(&segment, packet) || !ip_intact(packet))
		return tcp_ops.input(proto, packet);
	if (!handshake_before_input(tcp, &segment, (header->tcp_flags & PSH) != 0)) {
		leave_sending_to_host(tcp, segment.key);
		return true;
	}

	struct record *record = table_on_wire(tcp, segment.key);
	bool live = record != NULL && !record_ended(record);
	bool was_open = live && record_synchronized(record);
	uint64_t opened = tcp->count.opened, rejected = rejections(tcp);

	catch_up(tcp, record, &segment);
	if (live)
		count_before_start(tcp, record, &segment);

	uint64_t duplicates = tcp->count.duplicates;
	bool taken = tcp_ops.input(proto, packet);

	handshake_after_input(tcp, &segment);
	if ((record == NULL || rejections(tcp) != rejected) &&
	    tcp->count.duplicates == duplicates && (segment.flags & (SYN | RST)) == 0 &&
	    segment.len > 0 && !history_repeats_ended(tcp, &segment))
		skipped(SKIP_TCP_STRAY, segment.len);
	/* A record that has just ended lasts until the step's output. */
	if (live && record_ended(record) && (was_open || tcp->count.opened != opened))
		history_end(tcp, record);
	leave_sending_to_host(tcp, segment.key);
	return taken;
}

static void
icmp_error(struct proto *proto, const struct ip_packet *quoted)
{
	tcp_ops.icmp_error(proto, quoted);
	leave_sending_to_host(tcp_of(proto), key_of_sent(quoted));
}

static void
observe_segment(struct conn *conn, const struct segment *segment)
{
	struct record *record = conn->record;
	struct backlog *backlog = conn->backlog;

	header_absorb(conn);
	if ((segment->flags & RST) != 0) {
		/* In a handshake, a RST answers a stray segment and ends nothing. */
		if (record->state != SYN_SENT)
			handshake_forget(conn->tcp, record);
	} else if ((segment->flags & SYN) == 0 && record_sending(record)) {
		backlog->snd_nxt = seq_max(backlog->snd_nxt, segment->seq + segment->len);
		if ((segment->flags & FIN) != 0 && backlog->snd_nxt == segment->seq + segment->len)
			tcp_fin_sent(conn);
	}
}

void
replay_tcp_observe(struct proto *proto, const struct ip_packet *packet)
{
	struct tcp *tcp = tcp_of(proto);
	struct segment segment;

	if (!tcp_segment_parse(&segment, packet))
		return;
	segment.key = key_of_sent(packet);
	handshake_observe(tcp, &segment);

	struct record *record = table_on_wire(tcp, segment.key);

	if (record != NULL && record->state != TIME_WAIT &&
	    !is_stray(record, segment.ack, segment.seq))
		observe_segment(tcp_activate(tcp, record), &segment);
	leave_sending_to_host(tcp, segment.key);
}

uint32_t
replay_tcp_lacks(struct proto *proto, const struct ip_packet *packet, bool sent)
{
	struct tcp *tcp = tcp_of(proto);
	struct segment segment;

	if (!tcp_segment_parse(&segment, packet) || (segment.flags & (SYN | ACK | RST)) != ACK)
		return 0;

	const struct record *record = table_on_wire(tcp, sent ? key_of_sent(packet) : segment.key);

	if (record == NULL || !record_receiving(record) ||
	    (!sent && (history_is_leftover(tcp, record, &segment) ||
		       is_stray(record, segment.seq, segment.ack))))
		return 0;

	/* Only data and a FIN show where data ends. Any other number may count a FIN as a byte. */
	bool exact = !sent && segment_end(&segment) != segment.seq;
	uint32_t end = (sent ? segment.ack : segment.seq + segment.len) - !exact;
	uint32_t ahead = end - record->rcv_nxt;

	return ahead <= (exact ? WIDEST_WINDOW : FLIGHT_MAX) ? ahead : 0;
}

static void
destroy(struct proto *proto)
{
	history_free();
	tcp_ops.destroy(proto);
}

static struct proto *
create(struct netif *netif, const struct proto_limits *limits)
{
	struct proto *proto = tcp_ops.create(netif, limits);

	if (proto == NULL)
		return NULL;

	struct tcp *tcp = tcp_of(proto);

	proto->ops = replay_tcp_ops();
	/* The captured peer would not bring back a cookie of ours. */
	tcp->half_open_max = UINT32_MAX;
	/* The captured host may have taken a stale segment, and then no repair of it follows. */
	tcp->ack_tolerance_min = FLIGHT_MAX;
	tcp->timestamp_life = 0;
	if (!history_init(tcp)) {
		destroy(proto);
		return NULL;
	}
	return proto;
}

const struct proto_ops *
replay_tcp_ops(void)
{
	static struct proto_ops ops;

	ops = tcp_ops;
	ops.create = create;
	ops.destroy = destroy;
	ops.input = input;
	ops.icmp_error = icmp_error;
	return &ops;
}
