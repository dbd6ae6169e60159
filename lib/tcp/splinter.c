/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/splinter.h"

#include "tcp/active.h"
#include "tcp/headers.h"
#include "tcp/input.h"
#include "tcp/receive.h"
#include "tcp/stream.h"
#include "tcp/table.h"

_Static_assert(sizeof(struct header) <= 48, "the splinter's budget, as docs/tcp.md states it");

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

static void
bypass(struct conn *conn, const struct segment *segment)
{
	struct record *record = conn->record;
	uint32_t taken = tcp_stream_feed(conn, segment->data, segment->len);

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

bool
tcp_splinter_input(struct proto *proto, const struct ipv4_packet *packet)
{
	struct tcp *tcp = tcp_of(proto);
	struct segment segment;

	if (unlikely(!tcp_segment_parse(&segment, packet))) {
		tcp->count.drop_malformed++;
		return true;
	}

	struct record *record = table_on_wire(tcp, segment.key);

	if (unlikely(record == NULL && tcp->proto.ports[key_port(segment.key)] == NULL))
		return false;
	if (unlikely(!tcp_check_sum(tcp, packet)))
		return true;
	tcp->count.segments_received++;
	if (unlikely(record == NULL)) {
		tcp_listen_input(tcp, &segment);
	} else if (unlikely(record->state == TIME_WAIT)) {
		tcp_time_wait_input(tcp, record, &segment);
	} else {
		struct conn *conn = tcp_activate(tcp, record);

		if (likely(expected(conn, &segment)))
			bypass(conn, &segment);
		else
			tcp_input(conn, &segment);
	}
	return true;
}
