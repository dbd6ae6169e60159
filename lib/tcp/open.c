/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/open.h"

#include <errno.h>

#include "tcp/active.h"
#include "tcp/close.h"
#include "tcp/iss.h"
#include "tcp/receive.h"
#include "tcp/recovery.h"
#include "tcp/reply.h"
#include "tcp/table.h"
#include "tcp/timeouts.h"

#define MSS_DEFAULT 536
#define MSS_DEFAULT_IPV6 1220
/* Once the peer's old connection has been cleared out of the way, the SYN goes again soon. */
#define SYN_RETRY (5 * MILLISECOND)
#define QUICK_SYN_RETRIES 6

static void
send_syn(struct conn *conn, enum state state)
{
	conn->record->state = state;
	conn->backlog->syn_due = true;
	conn_want_output(conn);
}

/* Takes what a SYN says of its sender. */
static void
negotiate(struct conn *conn, const struct segment *syn)
{
	struct record *record = conn->record;
	uint16_t usual = host_is_ipv6(conn->tcp->netif, key_peer(record->entry.key).host)
				 ? MSS_DEFAULT_IPV6
				 : MSS_DEFAULT;

	record->rcv_nxt = syn->seq + 1;
	record->rcv_edge = record->rcv_nxt;
	record->mss = syn->mss == 0 ? usual : RTE_MAX(syn->mss, MSS_MIN);
	record->scaled = syn->scaled;
	record->snd_scale = syn->scale;
	record->sack = syn->sack_permitted;
	record->timestamps = syn->timestamps;
	record->ts_recent = syn->ts_value;
	record->ecn = syn->ecn_flags == ((syn->flags & ACK) != 0 ? ECE : ECE | CWR);
	record->touched = tcp_tick(conn->tcp);
	conn->last_ack = record->rcv_nxt;
	tcp_set_mss(conn);
	tcp_receive_renew_window(conn);
}

void
tcp_claim_opening(struct conn *conn)
{
	conn_end_half_open(conn);
	conn->record->passive = false;
}

void
tcp_syn_send(struct conn *conn)
{
	struct record *record = conn->record;

	tcp_claim_opening(conn);
	record->rcv_nxt = 0;
	record->rcv_edge = 0;
	record->ts_recent = 0;
	record->scaled = true;
	record->sack = true;
	record->timestamps = true;
	conn->renew_window = UINT32_MAX;
	send_syn(conn, SYN_SENT);
}

void
tcp_connect_queued(struct conn *conn)
{
	struct record *record = conn->record;

	for (struct record *older = table_older(conn->tcp, record); older != NULL;
	     older = table_older(conn->tcp, older)) {
		if (!record_ended(older))
			return;
	}

	const struct record *waiting = table_on_wire(conn->tcp, record->entry.key);

	if (waiting != NULL) {
		conn->backlog->reopened = true;
		conn->backlog->earlier_rcv_nxt = waiting->rcv_nxt;
		if (waiting->backlog != NULL && waiting->backlog->ack_at != NEVER)
			tcp_time_wait_ack(conn->tcp, waiting);
	}
	conn_set_iss(conn, tcp_iss_choose(conn->tcp, record->entry.key));
	tcp_syn_send(conn);
}

struct conn *
tcp_connect(struct tcp *tcp, struct socket *socket, uint64_t key)
{
	struct record *earlier = table_on_wire(tcp, key);

	/* It may be waiting for the peer's FIN with no deadline, and now needs one. */
	if (earlier != NULL && !record_ended(earlier))
		tcp_wake(tcp, earlier);

	struct conn *conn = tcp_activate(tcp, tcp_table_add(tcp, socket, key));

	tcp_connect_queued(conn);
	return conn;
}

struct conn *
tcp_accept(struct tcp *tcp, struct socket *socket, const struct segment *syn, uint32_t iss)
{
	struct conn *conn = tcp_activate(tcp, tcp_table_add(tcp, socket, syn->key));

	conn->record->passive = true;
	tcp->half_open++;
	conn->holder->half_open++;
	conn_set_iss(conn, iss);
	negotiate(conn, syn);
	send_syn(conn, SYN_RECEIVED);
	return conn;
}

void
tcp_established(struct conn *conn, const struct segment *segment)
{
	struct record *record = conn->record;
	struct backlog *backlog = conn->backlog;

	conn_end_half_open(conn);
	conn->tcp->count.opened++;
	record->state = ESTABLISHED;
	record->snd_una = backlog->snd_nxt;
	record->snd_wnd = segment->window >> ((segment->flags & SYN) != 0 ? record->snd_scale : 0);
	conn->snd_wl1 = segment->seq;
	conn->renew_window = UINT32_MAX;
	backlog->syn_due = false;
	tcp_measure(conn, segment, conn_now(conn));
	tcp_congestion_init(conn);
	tcp_timeout_progress(conn);
	tcp_sendq_acknowledge(&backlog->sendq, 0);
	conn_note_event(conn, PEER_OPENED);
	tcp_receive_drain(conn);
	conn_want_output(conn);
}

/*
 * The peer still has a connection with this key. If it only missed our last ACK, a RST would fail
 * messages that were delivered, so go on answering as the TIME-WAIT would have.
 */
static void
clear_old_connection(struct conn *conn, const struct segment *segment)
{
	const struct backlog *backlog = conn->backlog;
	bool early = backlog->attempts < QUICK_SYN_RETRIES;

	if (early && backlog->reopened)
		tcp_reply(conn->tcp, &(struct segment){.key = segment->key,
						       .seq = segment->ack,
						       .ack = backlog->earlier_rcv_nxt,
						       .flags = ACK});
	else
		tcp_refuse(conn->tcp, segment);
	if (early)
		tcp_timeout_hasten(conn, SYN_RETRY << backlog->attempts);
}

void
tcp_syn_sent_input(struct conn *conn, const struct segment *segment)
{
	struct backlog *backlog = conn->backlog;
	bool acknowledges = (segment->flags & ACK) != 0;

	if (acknowledges && segment->ack != backlog->snd_nxt) {
		conn->tcp->count.drop_acknowledgement++;
		if ((segment->flags & RST) == 0)
			clear_old_connection(conn, segment);
	} else if ((segment->flags & RST) != 0 && acknowledges) {
		tcp_end(conn, -ECONNREFUSED);
	} else if ((segment->flags & (SYN | RST)) != SYN) {
		conn->tcp->count.drop_unexpected++;
	} else if (acknowledges) {
		negotiate(conn, segment);
		tcp_established(conn, segment);
		conn_want_ack(conn);
	} else {
		negotiate(conn, segment);
		send_syn(conn, SYN_RECEIVED);
	}
}
