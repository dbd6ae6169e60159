/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The records and their index. Several can have one key: at most one that is on the wire, older
 * ones that still owe their socket data, and newer ones that are QUEUED.
 */
#ifndef UMSG_TCP_TABLE_H
#define UMSG_TCP_TABLE_H

#include "tcp/state.h"

/* Ended connections stay until their socket has read them, and lookups walk past each one. */
#define RECORDS_PER_KEY 64

static inline struct record *
record_at(const struct tcp *tcp, uint32_t position)
{
	return position == 0 ? NULL : (struct record *)tcp->table.records.objects + (position - 1);
}

static inline struct holder *
record_holder(const struct tcp *tcp, const struct record *record)
{
	return (struct holder *)tcp->holders.objects + record->holder;
}

static inline struct record *
table_newest(const struct tcp *tcp, uint64_t key)
{
	return table_find(&tcp->table, key);
}

static inline struct record *
table_older(const struct tcp *tcp, const struct record *record)
{
	return table_search(&tcp->table, record->entry.next, record->entry.key);
}

static inline struct record *
table_on_wire(const struct tcp *tcp, uint64_t key)
{
	struct record *record = table_newest(tcp, key);

	while (record != NULL && unlikely(record->state < SYN_SENT))
		record = table_older(tcp, record);
	return record;
}

/* The QUEUED record that is to be opened next, or NULL. */
struct record *tcp_table_oldest_queued(const struct tcp *tcp, uint64_t key);

/* Returns 0 or -ENOMEM. tcp_table_free() cleans up after either. */
int tcp_table_init(struct tcp *tcp, const struct proto_limits *limits);
void tcp_table_free(struct tcp *tcp);

/* Whether tcp_table_add() may be called. */
bool tcp_table_has_room(const struct tcp *tcp, const struct socket *socket, uint64_t key);

/* Makes a dormant record, which the caller activates at once. There must be room. */
struct record *tcp_table_add(struct tcp *tcp, struct socket *socket, uint64_t key);

/* For a handover; there must be room. No socket is a released one, and no holder a TIME-WAIT. */
struct holder *tcp_holder_add(struct tcp *tcp, struct socket *socket, uint64_t timeout,
			      bool reset_unclosed);
struct record *tcp_table_restore(struct tcp *tcp, struct holder *holder, uint64_t key,
				 const struct record *fields);

/* Takes a record with no backlog from its holder, and frees it or starts its TIME-WAIT. */
void tcp_table_retire(struct tcp *tcp, struct record *record);

void tcp_list_append(struct tcp *tcp, struct record_list *list, struct record *record);
void tcp_list_remove(struct tcp *tcp, struct record_list *list, struct record *record);

void tcp_time_wait_restart(struct tcp *tcp, struct record *record);
void tcp_time_wait_end(struct tcp *tcp, struct record *record);

/* Ends a bounded number of TIME-WAITs that are over, and returns when to call again. */
uint64_t tcp_time_wait_expire(struct tcp *tcp);

#endif
