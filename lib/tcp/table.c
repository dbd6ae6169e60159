/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/table.h"

#include <errno.h>

#define CONNECTIONS_MAX (1u << 30)
#define HOLDERS_MAX (UINT16_MAX + 1u)
#define TIME_WAIT_SPAN (60 * SECOND)
#define EXPIRY_BURST 64
/* The table is this fraction larger than its limit, so that one socket cannot shut out the rest. */
#define SPARE_DIVISOR 32

int
tcp_table_init(struct tcp *tcp, const struct proto_limits *limits)
{
	uint32_t limit = limits->peers != 0 ? limits->peers : TCP_DEFAULT_CONNECTIONS;
	uint32_t active = limits->active != 0 ? limits->active : TCP_DEFAULT_ACTIVE;

	tcp->limit = RTE_MIN(limit, CONNECTIONS_MAX);

	uint32_t records = tcp->limit + tcp->limit / SPARE_DIVISOR;
	uint32_t holders = RTE_MIN(records, HOLDERS_MAX);

	if (!table_init(&tcp->table, records, sizeof(struct record), netif_random(tcp->netif)) ||
	    !slab_init(&tcp->backlogs, records, sizeof(struct backlog)) ||
	    !slab_init(&tcp->conns, RTE_MIN(active, records), sizeof(struct conn)) ||
	    !slab_init(&tcp->holders, holders, sizeof(struct holder)) ||
	    timers_init(&tcp->backlog_timers, records) != 0)
		return -ENOMEM;
	return timers_init(&tcp->holder_timers, holders);
}

void
tcp_table_free(struct tcp *tcp)
{
	timers_free(&tcp->holder_timers);
	timers_free(&tcp->backlog_timers);
	slab_free(&tcp->holders);
	slab_free(&tcp->conns);
	slab_free(&tcp->backlogs);
	table_free(&tcp->table);
}

struct record *
tcp_table_oldest_queued(const struct tcp *tcp, uint64_t key)
{
	struct record *next = NULL;

	for (struct record *record = table_newest(tcp, key); record != NULL;
	     record = table_older(tcp, record)) {
		if (record->state == QUEUED)
			next = record;
	}
	return next;
}

void
tcp_list_append(struct tcp *tcp, struct record_list *list, struct record *record)
{
	uint32_t position = record - record_at(tcp, 1) + 1;

	record->prev = list->last;
	record->next = 0;
	*(list->last != 0 ? &record_at(tcp, list->last)->next : &list->first) = position;
	list->last = position;
	list->count++;
	tcp->count.dormant++;
}

void
tcp_list_remove(struct tcp *tcp, struct record_list *list, struct record *record)
{
	*(record->prev != 0 ? &record_at(tcp, record->prev)->next : &list->first) = record->next;
	*(record->next != 0 ? &record_at(tcp, record->next)->prev : &list->last) = record->prev;
	list->count--;
	tcp->count.dormant--;
}

struct holder *
tcp_holder_add(struct tcp *tcp, struct socket *socket, uint64_t timeout, bool reset_unclosed)
{
	struct holder *holder = slab_take(&tcp->holders);

	*holder = (struct holder){
		.socket = socket,
		.bound = socket != NULL && tcp->proto.ports[socket->port] == socket,
		.reset_unclosed = reset_unclosed,
		.timeout = timeout,
		.held_share = {.pool = tcp->netif->conf.pool, .total = &tcp->count.held_mbufs},
	};
	TAILQ_INIT(&holder->busy);
	TAILQ_INIT(&holder->headers);
	if (socket != NULL)
		socket->state = holder;
	return holder;
}

static struct holder *
holder_of(struct tcp *tcp, struct socket *socket)
{
	return socket->state
		       ?: tcp_holder_add(tcp, socket, socket->timeout, socket->reset_unclosed);
}

static void
remove_record(struct tcp *tcp, struct record *record)
{
	record->state = CLOSED;
	host_release(tcp->netif, key_peer(record->entry.key).host);
	table_remove(&tcp->table, record);
	tcp->count.connections = tcp->proto.peers = tcp->table.records.used;
}

/* Past the limit, a socket may hold as many records as it leaves spare. */
static bool
within_share(const struct tcp *tcp, const struct holder *holder)
{
	uint32_t taken = tcp->table.records.used - tcp->time_wait.count;

	return taken < tcp->limit ||
	       (holder != NULL ? holder->records : 0) < tcp->table.records.capacity - taken;
}

bool
tcp_table_has_room(const struct tcp *tcp, const struct socket *socket, uint64_t key)
{
	unsigned int same_key = 0;

	for (const struct record *record = table_newest(tcp, key); record != NULL;
	     record = table_older(tcp, record))
		same_key++;
	return same_key < RECORDS_PER_KEY && within_share(tcp, socket->state) &&
	       (socket->state != NULL || !slab_full(&tcp->holders));
}

struct record *
tcp_table_add(struct tcp *tcp, struct socket *socket, uint64_t key)
{
	if (tcp->table.records.used >= tcp->limit && tcp->time_wait.first != 0)
		tcp_time_wait_end(tcp, record_at(tcp, tcp->time_wait.first));

	struct holder *holder = holder_of(tcp, socket);
	struct record *record = table_add(&tcp->table, key);

	host_hold(tcp->netif, key_peer(key).host);
	record->touched = tcp_tick(tcp);
	record->holder = holder - (struct holder *)tcp->holders.objects;
	record->mss = UINT16_MAX;
	record->state = QUEUED;
	record->follows = table_older(tcp, record) != NULL;
	holder->records++;
	tcp_list_append(tcp, &holder->dormant, record);
	tcp->count.connections = tcp->proto.peers = tcp->table.records.used;
	return record;
}

struct record *
tcp_table_restore(struct tcp *tcp, struct holder *holder, uint64_t key, const struct record *fields)
{
	struct record *record = table_add(&tcp->table, key);
	const struct table_entry entry = record->entry;

	*record = *fields;
	record->entry = entry;
	host_hold(tcp->netif, key_peer(key).host);
	if (holder != NULL) {
		record->holder = holder - (struct holder *)tcp->holders.objects;
		holder->records++;
	}
	tcp_list_append(tcp, holder != NULL ? &holder->dormant : &tcp->time_wait, record);
	tcp->count.connections = tcp->proto.peers = tcp->table.records.used;
	return record;
}

void
tcp_table_retire(struct tcp *tcp, struct record *record)
{
	struct holder *holder = record_holder(tcp, record);

	if (--holder->records == 0) {
		if (holder->socket != NULL)
			holder->socket->state = NULL;
		timer_stop(&tcp->holder_timers, &holder->timer);
		slab_give(&tcp->holders, holder);
	}
	if (record->state == TIME_WAIT) {
		record->touched = tcp_tick(tcp);
		tcp_list_append(tcp, &tcp->time_wait, record);
	} else {
		remove_record(tcp, record);
	}
}

void
tcp_time_wait_restart(struct tcp *tcp, struct record *record)
{
	if (record->backlog != NULL)
		return;
	record->touched = tcp_tick(tcp);
	tcp_list_remove(tcp, &tcp->time_wait, record);
	tcp_list_append(tcp, &tcp->time_wait, record);
}

void
tcp_time_wait_end(struct tcp *tcp, struct record *record)
{
	if (record->backlog != NULL) {
		record->state = CLOSED;
		record->backlog->ack_at = NEVER;
		return;
	}
	tcp_list_remove(tcp, &tcp->time_wait, record);
	remove_record(tcp, record);
}

uint64_t
tcp_time_wait_expire(struct tcp *tcp)
{
	for (unsigned int i = 0; tcp->time_wait.first != 0; i++) {
		struct record *oldest = record_at(tcp, tcp->time_wait.first);
		uint64_t due = record_idle_at(tcp, oldest, TIME_WAIT_SPAN);

		if (due > tcp->netif->now || i == EXPIRY_BURST)
			return due;
		tcp_time_wait_end(tcp, oldest);
	}
	return NEVER;
}
