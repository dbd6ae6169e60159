/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/replay.h"

#include <errno.h>

#include "base/siphash.h"
#include "tcp/active.h"
#include "tcp/close.h"
#include "tcp/headers.h"
#include "tcp/open.h"
#include "tcp/table.h"

/* The peer kept to the captured host's window, which may have been the widest there is. */
#define WIDEST_WINDOW (1u << 30)

static struct socket *
socket_with_room(const struct tcp *tcp, uint64_t key)
{
	struct socket *socket = tcp->proto.ports[key_port(key)];

	return socket != NULL && tcp_table_has_room(tcp, socket, key) ? socket : NULL;
}

static struct ending *
ending_of(struct tcp *tcp, uint64_t key)
{
	return &tcp->endings[siphash(tcp->secret, &key, 1) % ENDINGS];
}

void
tcp_replay_note_end(struct tcp *tcp, const struct record *record)
{
	*ending_of(tcp, record->key) = (struct ending){record->key, record->rcv_nxt};
}

static bool
repeats_an_ended_one(struct tcp *tcp, const struct segment *segment)
{
	const struct ending *ending = ending_of(tcp, segment->key);

	return ending->key == segment->key && (segment->flags & SYN) == 0 &&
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

struct record *
tcp_replay_prepare(struct tcp *tcp, struct record *record, const struct segment *segment)
{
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
		tcp_end(tcp_activate(tcp, record), -ECONNRESET);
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
			tcp_end(conn, -ECONNRESET);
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
tcp_replay_observe(struct tcp *tcp, const struct ipv4_packet *packet)
{
	struct segment segment;

	if (!tcp_segment_parse(&segment, packet))
		return;
	segment.key = key_of_sent(packet);

	struct record *record = table_on_wire(tcp, segment.key);

	if (segment.flags == SYN)
		observe_syn(tcp, record, &segment);
	else if (record != NULL && record->state != TIME_WAIT)
		observe_segment(tcp_activate(tcp, record), &segment);
}
