/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of proto_ops, and the order of work in a step. */
#include "tcp/tcp.h"

#include <errno.h>

#include "tcp/active.h"
#include "tcp/close.h"
#include "tcp/headers.h"
#include "tcp/input.h"
#include "tcp/open.h"
#include "tcp/output.h"
#include "tcp/receive.h"
#include "tcp/report.h"
#include "tcp/splinter.h"
#include "tcp/table.h"
#include "tcp/timeouts.h"

/* Most timers, and most connections with output, that one step sees to. */
#define STEP_BURST 64
#define HALF_OPEN_MAX 1024u
/* No duplicate lives this long, and after it the peer's clock may have wrapped. */
#define TIMESTAMP_LIFE (600 * SECOND)

static const char *const counter_names[] = {TCP_COUNTERS(COUNTER_NAME)};

static void
destroy(struct proto *proto)
{
	struct tcp *tcp = tcp_of(proto);

	tcp_table_free(tcp);
	free(tcp);
}

static struct proto *
create(struct netif *netif, const struct proto_limits *limits)
{
	struct tcp *tcp = calloc(1, sizeof(*tcp));

	if (tcp == NULL)
		return NULL;
	tcp->netif = netif;
	tcp->secret[0] = netif_random(netif);
	tcp->secret[1] = netif_random(netif);
	TAILQ_INIT(&tcp->ready);
	TAILQ_INIT(&tcp->unrouted);
	TAILQ_INIT(&tcp->headers);
	tcp->proto.ops = &tcp_ops;
	tcp->proto.netif = netif;
	tcp->proto.due = NEVER;
	tcp->proto.counters = (struct counters){counter_names, (const uint64_t *)&tcp->count,
						RTE_DIM(counter_names)};
	if (tcp_table_init(tcp, limits) != 0) {
		destroy(&tcp->proto);
		return NULL;
	}
	/* Half-open connections must not fill a small table either. */
	tcp->half_open_max = RTE_MIN(HALF_OPEN_MAX, tcp->limit / 2 + 1);
	tcp->ack_tolerance_min = UINT16_MAX;
	tcp->timestamp_life = TIMESTAMP_LIFE;
	return &tcp->proto;
}

static void
unbound(struct proto *proto, struct socket *socket)
{
	if (socket->state != NULL)
		tcp_holder_unbind(tcp_of(proto), socket->state);
}

static void
release(struct proto *proto, struct socket *socket)
{
	if (socket->state != NULL)
		tcp_holder_release(tcp_of(proto), socket->state);
}

static bool
belongs_to(const struct tcp *tcp, const struct record *record, const struct socket *socket)
{
	return !record_ended(record) && record_holder(tcp, record) == socket->state;
}

/* Whether connections are waiting their turn, and the last has not waited for a whole timeout. */
static bool
line_moving(const struct tcp *tcp, const struct socket *socket, uint64_t key)
{
	const struct record *last = table_newest(tcp, key);

	return last != NULL && last->state == QUEUED &&
	       record_idle_at(tcp, last, socket->timeout) > tcp->netif->now;
}

/*
 * Finds or opens the connection that takes a socket's next message to `peer`. Returns 0, or at a
 * limit -EMFILE, or -EAGAIN if a connection with that peer should soon make room.
 */
static int
find_writable(struct tcp *tcp, struct socket *socket, struct peer peer, struct conn **conn)
{
	uint64_t key = key_of(peer, socket->port);
	struct record *record = table_newest(tcp, key);

	/* The port's last holder may have joined the line since. */
	while (record != NULL && unlikely(!belongs_to(tcp, record, socket)))
		record = table_older(tcp, record);
	if (likely(record != NULL && !record->closing)) {
		*conn = tcp_activate(tcp, record);
		return 0;
	}
	if (!tcp_table_has_room(tcp, socket, key)) {
		if (line_moving(tcp, socket, key))
			return -EAGAIN;
		tcp->count.refused++;
		return -EMFILE;
	}
	*conn = tcp_connect(tcp, socket, key);
	return 0;
}

static bool
send_message(struct proto *proto, struct send *send)
{
	struct conn *conn;
	int error = find_writable(tcp_of(proto), send->socket, send->to, &conn);

	if (unlikely(error != 0)) {
		if (error != -EAGAIN)
			send->socket->ops->complete(send, error);
		return error != -EAGAIN;
	}

	struct record *record = conn->record;

	record->owed -= RTE_MIN(record->owed, send->socket->unframed ? send->len : 1);
	send->owner = record;
	tcp_sendq_append(&conn->backlog->sendq, send);
	/* An empty message on stream:// has no byte to be acknowledged. */
	if (unlikely(send->len == 0) && record_synchronized(record))
		tcp_sendq_acknowledge(&conn->backlog->sendq, 0);
	conn_want_output(conn);
	return true;
}

static void
grown(struct proto *proto, struct send *send)
{
	conn_want_output(tcp_activate(tcp_of(proto), send->owner));
}

static bool
request_open(struct tcp *tcp, struct socket *socket, struct peer peer)
{
	struct conn *conn;
	int error = find_writable(tcp, socket, peer, &conn);

	/* The peer's SYN came first. A passive opening that fails would not be reported. */
	if (error == 0 && conn->record->state == SYN_RECEIVED)
		tcp_claim_opening(conn);
	if (error == -EMFILE && socket->peer_events)
		return socket->ops->event(socket, peer, PEER_RESET, error);
	return error != -EAGAIN;
}

static void
request_end(struct tcp *tcp, struct socket *socket, struct peer peer, bool reset)
{
	for (struct record *record = table_newest(tcp, key_of(peer, socket->port)); record != NULL;
	     record = table_older(tcp, record)) {
		if (!belongs_to(tcp, record, socket))
			continue;

		struct conn *conn = tcp_activate(tcp, record);

		record->closing = true;
		conn_want_output(conn);
		if (reset) {
			header_absorb(conn);
			tcp_receive_discard(tcp, conn->backlog);
			tcp_reset(conn, 0);
		}
	}
}

static bool
request(struct proto *proto, struct socket *socket, enum proto_request kind, struct peer peer)
{
	struct holder *holder = socket->state;

	if (kind == REQUEST_OPEN)
		return request_open(tcp_of(proto), socket, peer);
	if (kind != REQUEST_HEADERS)
		request_end(tcp_of(proto), socket, peer, kind == REQUEST_RESET);
	else if (holder != NULL)
		tcp_headers_process(socket->headers == HEADERS_ON_REQUEST
					    ? &holder->headers
					    : &tcp_of(proto)->headers);
	return true;
}

static bool
input(struct proto *proto, const struct ipv4_packet *packet)
{
	return tcp_splinter_input(tcp_of(proto), packet);
}

static void
refuse(struct proto *proto, const struct ipv4_packet *packet)
{
	struct tcp *tcp = tcp_of(proto);
	struct segment segment;

	if (!tcp_segment_parse(&segment, packet))
		tcp->count.drop_malformed++;
	else if (!ipv4_intact(packet))
		tcp->count.drop_checksum++;
	else
		tcp_refuse_stranger(tcp, &segment);
}

static void
icmp_error(struct proto *proto, const struct ipv4_packet *quoted)
{
	tcp_icmp_input(tcp_of(proto), quoted);
}

static void
routes_changed(struct proto *proto)
{
	struct tcp *tcp = tcp_of(proto);

	while (!TAILQ_EMPTY(&tcp->unrouted))
		conn_want_output(TAILQ_FIRST(&tcp->unrouted));
}

/* Sees to a connection that is opening or closing. It may free it. */
static bool
serve_unsettled(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;

	tcp_close_if_due(conn);
	if (conn->record->state == QUEUED)
		tcp_connect_queued(conn);
	if (backlog->events != 0 && !backlog->blocked)
		tcp_receive_drain(conn);

	bool frames_left = tcp_transmit(conn);
	uint64_t due = tcp_close_due(conn);

	if (record_ended(conn->record) && conn->list == NULL && !backlog->blocked)
		tcp_retire(conn);
	else if (due != NEVER)
		backlog_arm(conn->tcp, backlog, due);
	return frames_left;
}

/* Returns false if frames ran out. */
static bool
serve(struct conn *conn)
{
	if (likely(conn->record->state == ESTABLISHED && conn->holder->bound))
		return tcp_transmit(conn);
	return serve_unsettled(conn);
}

static void
expire(struct tcp *tcp, struct backlog *backlog)
{
	struct conn *conn = backlog->conn;
	uint64_t now = tcp->netif->now;

	if (conn == NULL)
		conn = tcp_activate(tcp, backlog->record);
	tcp_timeouts_run(conn);
	serve(conn);
	if (conn->record == NULL)
		return;
	if (now - conn->used_at >= TCP_QUIET_TIME && conn->list == NULL && !conn->cc.recovering) {
		tcp_deactivate(conn);
		return;
	}

	uint64_t due = tcp_deadline(conn);
	uint64_t quiet_at = conn->used_at + TCP_QUIET_TIME;

	/* What is overdue is waiting for frames, on the ready list. */
	due = RTE_MIN(due, quiet_at > now ? quiet_at : now + TCP_QUIET_TIME);
	backlog_arm(tcp, backlog, RTE_MAX(due, now + 1));
}

static void
run_timers(struct tcp *tcp)
{
	uint64_t now = tcp->netif->now;

	for (unsigned int i = 0; i < STEP_BURST && timers_next(&tcp->holder_timers) <= now; i++) {
		struct timer *timer = timers_expire(&tcp->holder_timers, now);
		struct holder *holder = container_of(timer, struct holder, timer);

		if (holder->poll_at <= now)
			tcp_receive_poll(tcp, holder);
		if (holder->poll_at != NEVER)
			holder_arm(tcp, holder, holder->poll_at);
		tcp_wake_dormant(tcp, holder);
	}
	for (unsigned int i = 0; i < STEP_BURST && timers_next(&tcp->backlog_timers) <= now; i++) {
		struct timer *timer = timers_expire(&tcp->backlog_timers, now);

		expire(tcp, container_of(timer, struct backlog, timer));
	}
}

static void
output(struct proto *proto, bool idle)
{
	struct tcp *tcp = tcp_of(proto);

	if (idle)
		tcp_headers_process(&tcp->headers);
	run_timers(tcp);

	const struct conn *last = TAILQ_LAST(&tcp->ready, conn_list);

	for (unsigned int i = 0; i < STEP_BURST && !TAILQ_EMPTY(&tcp->ready); i++) {
		struct conn *conn = TAILQ_FIRST(&tcp->ready);

		if (!serve(conn) || conn == last)
			break;
	}

	uint64_t due = tcp->time_wait.first != 0 ? tcp_time_wait_expire(tcp) : NEVER;

	due = RTE_MIN(due, timers_next(&tcp->backlog_timers));
	due = RTE_MIN(due, timers_next(&tcp->holder_timers));
	proto->due = TAILQ_EMPTY(&tcp->ready) && TAILQ_EMPTY(&tcp->headers) ? due : 0;
}

static unsigned int
report(struct proto *proto, struct peer_report *reports, unsigned int max)
{
	return tcp_report(tcp_of(proto), reports, max);
}

const struct proto_ops tcp_ops = {
	.name = "tcp",
	.create = create,
	.destroy = destroy,
	.unbound = unbound,
	.release = release,
	.send = send_message,
	.grown = grown,
	.request = request,
	.input = input,
	.refuse = refuse,
	.icmp_error = icmp_error,
	.routes_changed = routes_changed,
	.output = output,
	.report = report,
};
