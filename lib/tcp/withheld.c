/* SPDX-License-Identifier: BSD-3-Clause */
/* A withheld send has no `owner`, its errno in `seq`, and `pressed` at its failure in `stamp`. */
#include "tcp/withheld.h"

#define CHECK_INTERVAL MILLISECOND
/* An engine that was not stepped for longer has not been asking, so the port is not to blame. */
#define CHECK_LATE_MAX (20 * MILLISECOND)
/* Long before this, a port that would not let go has been stopped. */
#define WITHHELD_MAX (5 * SECOND)

static void
append(struct withheld *withheld, struct send *send)
{
	send->next = NULL;
	if (withheld->first == NULL)
		withheld->first = send;
	else
		withheld->last->next = send;
	withheld->last = send;
}

static void
report(struct send *send)
{
	send->socket->ops->complete(send, -(int)send->seq);
}

static bool
any_lent(const struct sendq *sendq)
{
	for (const struct send *send = sendq->acked.send; send != NULL; send = send->next) {
		if (send_is_lent(send))
			return true;
		if (send == sendq->unsent.send)
			break;
	}
	return false;
}

void
tcp_withhold(struct tcp *tcp, struct send *send, int status)
{
	if (tcp->withheld.first == NULL)
		tcp->withheld.check_at = tcp->netif->now;
	send->owner = NULL;
	send->seq = -status;
	send->stamp = tcp->withheld.pressed;
	append(&tcp->withheld, send);
}

void
tcp_fail_sends(struct conn *conn, int status)
{
	struct tcp *tcp = conn->tcp;
	struct sendq *sendq = &conn->backlog->sendq;

	if (tcp->netif->conf.tcp_trains.len == 0 || !record_synchronized(conn->record) ||
	    !any_lent(sendq)) {
		tcp_sendq_fail(sendq, status);
		return;
	}
	for (struct send *send = sendq->acked.send, *next; send != NULL; send = next) {
		next = send->next;
		tcp_withhold(tcp, send, status);
		tcp->count.failures_withheld++;
	}
	sendq->acked.send = sendq->unsent.send = NULL;
	tcp->proto.due = 0;
}

uint64_t
tcp_withheld_report(struct tcp *tcp)
{
	struct withheld *withheld = &tcp->withheld;
	uint64_t now = tcp->netif->now;
	struct send *send;

	if (now < withheld->check_at)
		return withheld->check_at;
	withheld->pressed += RTE_MIN(now - withheld->check_at, CHECK_LATE_MAX);
	while ((send = withheld->first) != NULL) {
		uint64_t waited = withheld->pressed - send->stamp;

		if (waited < WITHHELD_MAX && send_is_lent(send)) {
			tcp->netif->recall_since = now - waited;
			withheld->pressed += CHECK_INTERVAL;
			return withheld->check_at = now + CHECK_INTERVAL;
		}
		withheld->first = send->next;
		report(send);
	}
	return NEVER;
}

void
tcp_withheld_release(struct tcp *tcp, const struct socket *socket)
{
	struct send *send = tcp->withheld.first;

	tcp->withheld.first = NULL;
	for (struct send *next; send != NULL; send = next) {
		next = send->next;
		if (send->socket == socket)
			report(send);
		else
			append(&tcp->withheld, send);
	}
}
