/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of proto_ops. */
#include <errno.h>

#include "tcp/active.h"
#include "tcp/close.h"
#include "tcp/handover.h"
#include "tcp/headers.h"
#include "tcp/input.h"
#include "tcp/open.h"
#include "tcp/receive.h"
#include "tcp/reply.h"
#include "tcp/splinter.h"
#include "tcp/step.h"
#include "tcp/table.h"
#include "tcp/withheld.h"

/* Most entries of a table that one report reads. */
#define REPORT_SCAN 16384u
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
	TAILQ_INIT(&tcp->headers);
	proto_init(&tcp->proto, &tcp_ops, netif, &netif->now,
		   COUNTERS_OF(counter_names, tcp->count));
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
	struct tcp *tcp = tcp_of(proto);
	struct holder *holder = socket->state;
	struct backlog *backlog;

	if (holder == NULL)
		return;
	holder->bound = false;
	TAILQ_FOREACH(backlog, &holder->busy, busy_link) {
		backlog->lost_data |=
			backlog->held.first != NULL || backlog->assembly.prefix_len > 0;
		tcp_receive_discard(backlog);
		tcp_wake(tcp, backlog->record);
	}
	proto_arm(&tcp->proto, &tcp->holder_timers, &holder->timer, tcp->netif->now);
}

static void
release(struct proto *proto, struct socket *socket)
{
	struct tcp *tcp = tcp_of(proto);
	struct holder *holder = socket->state;
	struct backlog *backlog;

	tcp_withheld_release(tcp, socket);
	if (holder == NULL)
		return;
	TAILQ_FOREACH(backlog, &holder->busy, busy_link) {
		if (backlog->conn != NULL)
			header_absorb(backlog->conn);
		if (sendq_empty(&backlog->sendq))
			continue;
		tcp_sendq_fail(&backlog->sendq, -ECANCELED);
		backlog->lost_data = true;
		tcp_wake(tcp, backlog->record);
	}
	socket->state = NULL;
	holder->socket = NULL;
}

static bool
belongs_to(const struct tcp *tcp, const struct record *record, const struct socket *socket)
{
	return !record_ended(record) && record_holder(tcp, record) == socket->state;
}

/* Whether the key's newest connection is QUEUED, and has not waited for a whole timeout. */
static bool
queued_recently(const struct tcp *tcp, const struct socket *socket, uint64_t key)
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

	/* The port's last holder may have queued a connection since. */
	while (record != NULL && unlikely(!belongs_to(tcp, record, socket)))
		record = table_older(tcp, record);
	if (likely(record != NULL && !record->closing)) {
		*conn = tcp_activate(tcp, record);
		return 0;
	}
	if (!tcp_table_has_room(tcp, socket, key)) {
		if (queued_recently(tcp, socket, key))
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

	record->owed -= RTE_MIN((uint32_t)record->owed, send->socket->unframed ? send->len : 1);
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
	/* One that is withheld has failed already. */
	if (send->owner != NULL)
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
			tcp_receive_discard(conn->backlog);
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

static void
refuse(struct proto *proto, const struct ip_packet *packet)
{
	struct tcp *tcp = tcp_of(proto);
	struct segment segment;

	if (!tcp_segment_parse(&segment, packet))
		tcp->count.drop_malformed++;
	else if (tcp_check_sum(tcp, packet))
		tcp_refuse_stranger(tcp, &segment);
}

static bool
retry(struct proto *proto, struct waiter *waiter)
{
	struct backlog *backlog = container_of(waiter, struct backlog, waiter);

	return tcp_receive_drain(tcp_activate(tcp_of(proto), backlog->record));
}

static struct peer_report
describe(const struct tcp *tcp, const struct record *record)
{
	static const char *const states[] = {
		"closed",     "queued",     "syn-sent", "syn-received", "established", "fin-wait-1",
		"fin-wait-2", "close-wait", "closing",  "last-ack",     "time-wait",
	};
	const struct backlog *backlog = record->backlog;
	const struct conn *conn = backlog != NULL ? backlog->conn : NULL;
	const uint32_t headers_len = tcp_headers_len(tcp, record->entry.key);
	struct peer_report report = {
		.ip = host_address(tcp->netif, key_peer(record->entry.key).host),
		.port = key_peer(record->entry.key).port,
		.local_port = key_port(record->entry.key),
		.mtu = RTE_MIN(record->mss + headers_len, tcp->netif->conf.mtu),
		.window = record->snd_wnd << record->snd_scale,
		.round_trip = record->srtt,
		.state = record->state == ESTABLISHED && backlog == NULL ? "dormant"
									 : states[record->state],
	};

	if (backlog != NULL)
		report.unconfirmed_bytes =
			tcp_sendq_bytes(&backlog->sendq, backlog->sendq.acked, UINT64_MAX);
	if (conn != NULL) {
		report.mtu = conn->mss + headers_len + (record->timestamps ? TIMESTAMPS_LEN : 0);
		report.window = RTE_MIN(report.window, conn->cc.window);
		report.repairs = conn->cc.repairs;
	}
	return report;
}

static unsigned int
report(struct proto *proto, struct peer_report *reports, unsigned int max)
{
	const struct tcp *tcp = tcp_of(proto);
	const struct conn *conns = tcp->conns.objects;
	unsigned int count = 0;

	for (uint32_t i = 0; i < RTE_MIN(tcp->conns.touched, REPORT_SCAN) && count < max; i++) {
		if (conns[i].record != NULL)
			reports[count++] = describe(tcp, conns[i].record);
	}
	for (uint32_t i = 1; i <= RTE_MIN(tcp->table.records.touched, REPORT_SCAN) && count < max;
	     i++) {
		const struct record *record = record_at(tcp, i);

		if (record->state != CLOSED &&
		    (record->backlog == NULL || record->backlog->conn == NULL))
			reports[count++] = describe(tcp, record);
	}
	return count;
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
	.input = tcp_splinter_input,
	.refuse = refuse,
	.icmp_error = tcp_icmp_input,
	.retry = retry,
	.evict = tcp_receive_evict,
	.output = tcp_step,
	.report = report,
	.handover = &tcp_handover,
};
