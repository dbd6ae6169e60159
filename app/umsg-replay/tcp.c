/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp.h"

#include <errno.h>

#include "base/siphash.h"
#include "tcp/active.h"
#include "tcp/close.h"
#include "tcp/headers.h"
#include "tcp/open.h"
#include "tcp/table.h"
#include "tcp/tcp.h"

/* The peer kept to the captured host's window, which may have been the widest there is. */
#define WIDEST_WINDOW (1u << 30)
/* A captured handshake may take as long as its hosts allowed. */
#define HANDSHAKE_SPAN (180 * SECOND)
/* A timeout that outlasts any capture, and can still be added to its clock. */
#define AGES (NEVER / 4)
#define ENDINGS 256

/* Where connections ended, so that a late repeat of their data is not taken up as a new one. */
static struct ending {
	uint64_t fingerprint;
	uint32_t rcv_nxt;
} endings[ENDINGS];

static struct socket *
socket_with_room(const struct tcp *tcp, uint64_t key)
{
	struct socket *socket = tcp->proto.ports[key_port(key)];

	return socket != NULL && tcp_table_has_room(tcp, socket, key) ? socket : NULL;
}

static struct ending *
ending_of(const struct tcp *tcp, uint64_t key)
{
	return &endings[tcp_hash(tcp, key) % ENDINGS];
}

static void
note_ending(const struct tcp *tcp, const struct record *record)
{
	*ending_of(tcp, record->entry.key) =
		(struct ending){key_fingerprint(tcp->netif, record->entry.key), record->rcv_nxt};
}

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

static bool
repeats_an_ended_one(struct tcp *tcp, const struct segment *segment)
{
	const struct ending *ending = ending_of(tcp, segment->key);

	return ending->fingerprint == key_fingerprint(tcp->netif, segment->key) &&
	       (segment->flags & SYN) == 0 &&
	       seq_within(segment->seq + segment->len, ending->rcv_nxt - FLIGHT_MAX,
			  ending->rcv_nxt);
}

/* Takes up a connection whose opening is not in the capture. */
static struct record *
adopt(struct tcp *tcp, const struct segment *segment)
{
	struct socket *socket = socket_with_room(tcp, segment->key);
	struct segment syn = *segment;

	if (socket == NULL || repeats_an_ended_one(tcp, segment))
		return NULL;
	if ((segment->flags & SYN) == 0) {
		syn.seq--;
		syn.sack_permitted = true;
	}
	return tcp_accept(tcp, socket, &syn, segment->ack - 1)->record;
}

/* Makes up for what the capture missed before an incoming segment. Returns its record, or NULL. */
static struct record *
prepare(struct tcp *tcp, const struct segment *segment)
{
	struct record *record = table_on_wire(tcp, segment->key);

	if ((segment->flags & (ACK | RST)) != ACK)
		return record;
	if (record == NULL && (segment->len > 0 || (segment->flags & SYN) != 0))
		record = adopt(tcp, segment);
	if (record == NULL || record->state == SYN_SENT || record->state == TIME_WAIT)
		return record;

	struct conn *conn = tcp_activate(tcp, record);

	record->rcv_edge = record->rcv_nxt + WIDEST_WINDOW;
	if (record->state == SYN_RECEIVED)
		conn_set_iss(conn, segment->ack - 1);
	else if (record_sending(record))
		conn->backlog->snd_nxt = seq_max(conn->backlog->snd_nxt, segment->ack);
	return record;
}

static bool
input(struct proto *proto, const struct ipv4_packet *packet)
{
	struct tcp *tcp = tcp_of(proto);
	struct segment segment;

	if (!tcp_segment_parse(&segment, packet) || !ipv4_intact(packet))
		return tcp_ops.input(proto, packet);

	const struct record *record = prepare(tcp, &segment);
	bool live = record != NULL && !record_ended(record);
	bool was_open = live && record_synchronized(record);
	uint64_t opened = tcp->count.opened;
	bool taken = tcp_ops.input(proto, packet);

	/* A record that has just ended lasts until the step's output. */
	if (live && record_ended(record) && (was_open || tcp->count.opened != opened))
		note_ending(tcp, record);
	leave_sending_to_host(tcp, segment.key);
	return taken;
}

static void
icmp_error(struct proto *proto, const struct ipv4_packet *quoted)
{
	tcp_ops.icmp_error(proto, quoted);
	leave_sending_to_host(tcp_of(proto), key_of_sent(quoted));
}

static void
end_by_host(struct conn *conn)
{
	if (record_synchronized(conn->record))
		note_ending(conn->tcp, conn->record);
	tcp_end(conn, -ECONNRESET);
}

/* A SYN that was sent again may be captured after the answer, and after the first data. */
static bool
repeats_own_syn(const struct record *record, const struct segment *syn)
{
	if (!record_synchronized(record))
		return record->state == SYN_SENT && record->snd_una == syn->seq;
	return !record->passive &&
	       seq_within(syn->seq + 1, record->snd_una - UINT16_MAX, record->snd_una);
}

static void
observe_syn(struct tcp *tcp, struct record *record, const struct segment *syn)
{
	if (record != NULL && record->state != TIME_WAIT) {
		if (repeats_own_syn(record, syn))
			return;
		end_by_host(tcp_activate(tcp, record));
	}

	struct socket *socket = socket_with_room(tcp, syn->key);

	if (socket != NULL)
		conn_set_iss(tcp_connect(tcp, socket, syn->key), syn->seq);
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
			end_by_host(conn);
	} else if ((segment->flags & SYN) != 0) {
		if (record->state == SYN_RECEIVED)
			conn_set_iss(conn, segment->seq);
	} else if (record_sending(record)) {
		backlog->snd_nxt = seq_max(backlog->snd_nxt, segment->seq + segment->len);
		if ((segment->flags & FIN) != 0 && backlog->snd_nxt == segment->seq + segment->len)
			tcp_fin_sent(conn);
	}
}

void
replay_tcp_observe(struct proto *proto, const struct ipv4_packet *packet)
{
	struct tcp *tcp = tcp_of(proto);
	struct segment segment;

	if (!tcp_segment_parse(&segment, packet))
		return;
	segment.key = key_of_sent(packet);

	struct record *record = table_on_wire(tcp, segment.key);

	if (segment.flags == SYN)
		observe_syn(tcp, record, &segment);
	else if (record != NULL && record->state != TIME_WAIT)
		observe_segment(tcp_activate(tcp, record), &segment);
	leave_sending_to_host(tcp, segment.key);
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
	memset(endings, 0, sizeof(endings));
	return proto;
}

const struct proto_ops *
replay_tcp_ops(void)
{
	static struct proto_ops ops;

	ops = tcp_ops;
	ops.create = create;
	ops.input = input;
	ops.icmp_error = icmp_error;
	return &ops;
}
