/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/headers.h"

#include "tcp/recovery.h"

void
tcp_header_apply(struct conn *conn)
{
	struct header *header = &conn->header;
	struct segment segment = {
		.seq = header->seq,
		.ack = header->ack,
		.window = header->window,
		.ts_echo = header->ts_echo,
		.len = conn->record->rcv_nxt - header->seq,
		.flags = ACK,
	};

	header->waiting = false;
	conn->record->touched = tcp_tick(conn->tcp);
	conn->tcp->count.headers_processed++;
	tcp_acknowledged(conn, &segment, header->arrived);
}

static void
process(struct conn *conn, bool reply_expected)
{
	struct backlog *backlog = conn->backlog;

	work_move(&conn->header.work, NULL);
	header_absorb(conn);
	if (backlog->ack_at == NEVER)
		return;
	if (reply_expected) {
		backlog->ack_at = RTE_MIN(backlog->ack_at, conn->header.arrived + REPLY_WAIT);
		backlog_arm(conn->tcp, backlog, backlog->ack_at);
	} else {
		conn_want_ack(conn);
	}
}

void
tcp_headers_process(struct worklist *queue)
{
	while (!TAILQ_EMPTY(queue)) {
		struct conn *conn = container_of(TAILQ_FIRST(queue), struct conn, header.work);

		process(conn, conn->replies && queue == &conn->tcp->headers);
	}
}

void
tcp_header_queue(struct conn *conn)
{
	struct tcp *tcp = conn->tcp;
	struct backlog *backlog = conn->backlog;
	uint8_t when = conn->holder->socket->headers;

	tcp->count.headers_queued++;
	backlog->ack_at = RTE_MIN(backlog->ack_at, conn_now(conn) + TCP_HEADER_DEADLINE);
	if (when == HEADERS_AT_ONCE) {
		process(conn, false);
		return;
	}
	backlog_arm(tcp, backlog, backlog->ack_at);
	work_move(&conn->header.work,
		  when == HEADERS_WHEN_IDLE ? &tcp->headers : &conn->holder->headers);
	if (when == HEADERS_WHEN_IDLE) {
		tcp->proto.due = 0;
		/* A bulk transfer may leave no idle step, and its sender is clocked by ACKs. */
		if (conn->record->rcv_nxt - conn->last_ack >= 2 * conn->mss)
			conn_want_ack(conn);
	}
}
