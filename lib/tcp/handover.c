/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/handover.h"

#include "inet/handover.h"
#include "tcp/active.h"
#include "tcp/backlog_handover.h"
#include "tcp/headers.h"
#include "tcp/table.h"
#include "tcp/withheld.h"

#define OWED_MAX ((1u << 30) - 1)
#define TIMEOUT_MAX (UINT32_MAX * MILLISECOND)

enum {
	TAG_SECRETS = 1,
	TAG_REVOKED,
	TAG_HOLDER,
	TAG_CONNECTION,
	TAG_WITHHELD,
};

/* In a connection's section. */
enum {
	TAG_RECORD = 1,
	TAG_SENDING,
	TAG_RECEIVING,
};

struct loading {
	struct tcp *tcp;
	const struct socket_list *sockets;
	struct holder **holders; /* by the numbers that they had */
};

static void
settle(struct proto *proto)
{
	const struct tcp *tcp = tcp_of(proto);

	for (uint32_t i = 0; i < tcp->conns.touched; i++) {
		struct conn *conn = slab_at(&tcp->conns, i);

		if (conn->record != NULL)
			header_absorb(conn);
	}
}

static void
save_secrets(struct saver *saver, const struct tcp *tcp)
{
	size_t section = save_begin(saver, TAG_SECRETS);
	uint32_t leads = ISS_LEADS;

	save_number(saver, tcp->secret[0]);
	save_number(saver, tcp->secret[1]);
	save_number(saver, tcp->cookies_until);
	while (leads > 0 && tcp->iss_leads[leads - 1] == 0)
		leads--;
	save_number(saver, leads);
	for (uint32_t i = 0; i < leads; i++)
		save_number(saver, tcp->iss_leads[i]);
	save_end(saver, section);
	for (uint32_t i = 0; tcp->netif->now < tcp->cookies_until && i < COOKIE_GROUPS; i++) {
		if (tcp->cookie_generations[i] == 0)
			continue;
		section = save_begin(saver, TAG_REVOKED);
		save_number(saver, i);
		save_number(saver, tcp->cookie_generations[i]);
		save_end(saver, section);
	}
}

static void
load_secrets(const struct loader *loader, struct tcp *tcp)
{
	struct loader secrets = load_section(loader, TAG_SECRETS);

	tcp->secret[0] = load_u64(&secrets);
	tcp->secret[1] = load_u64(&secrets);
	tcp->cookies_until = load_u64(&secrets);
	for (uint32_t i = 0, leads = load_number(&secrets, ISS_LEADS); i < leads; i++)
		tcp->iss_leads[i] = load_u32(&secrets);
	LOAD_EACH(section, loader, TAG_REVOKED) {
		const uint32_t group = load_number(&section, COOKIE_GROUPS - 1);

		tcp->cookie_generations[group] = load_u32(&section);
	}
}

static void
save_holder(struct saver *saver, const struct holder *holder, uint32_t number)
{
	size_t section = save_begin(saver, TAG_HOLDER);

	save_number(saver, number);
	socket_save(saver, holder->socket);
	save_number(saver, holder->reset_unclosed);
	save_number(saver, holder->timeout);
	save_end(saver, section);
}

static void
load_holder(struct loader *loader, const struct loading *loading)
{
	struct tcp *tcp = loading->tcp;
	struct holder **place = &loading->holders[load_u16(loader)];
	struct socket *socket = socket_load(loader, &tcp->proto, loading->sockets);
	const bool reset_unclosed = load_flag(loader);
	const uint64_t timeout = load_number(loader, TIMEOUT_MAX);

	if (!load_check(loader, *place == NULL && (socket == NULL || socket->state == NULL),
			"an endpoint's connections come twice") ||
	    !load_check(loader, !slab_full(&tcp->holders),
			"it has more connections than --tcp-connections allows"))
		return;
	*place = tcp_holder_add(tcp, socket, timeout, reset_unclosed);
	proto_arm(&tcp->proto, &tcp->holder_timers, &(*place)->timer, 0);
}

/* One that has no backlog has left its holder. */
static bool
waits_alone(const struct record *record)
{
	return record->state == TIME_WAIT && record->backlog == NULL;
}

static void
save_record(struct saver *saver, const struct tcp *tcp, const struct record *record)
{
	size_t section = save_begin(saver, TAG_RECORD);

	host_save(saver, tcp->netif, key_peer(record->entry.key).host);
	save_number(saver, key_peer(record->entry.key).port);
	save_number(saver, key_port(record->entry.key));
	save_number(saver, waits_alone(record) ? 0 : record->holder + 1);
	save_number(saver, record->state);
	save_number(saver, record->snd_una);
	save_number(saver, record->rcv_nxt);
	save_number(saver, record->rcv_edge - record->rcv_nxt);
	save_number(saver, record->ts_recent);
	save_number(saver, tcp_tick(tcp) - record->touched);
	save_number(saver, record->srtt);
	save_number(saver, record->owed);
	save_number(saver, record->mss);
	save_number(saver, record->snd_wnd);
	save_number(saver, record->snd_scale);
	save_number(saver, record->ecn | record->cwr_due << 1 | record->scaled << 2 |
				   record->sack << 3 | record->timestamps << 4 |
				   record->passive << 5 | record->closing << 6 |
				   record->follows << 7 | record->slow_acks << 8 |
				   record->black_hole << 9);
	save_end(saver, section);
}

static void
load_fields(struct loader *loader, const struct tcp *tcp, struct record *record)
{
	record->state = load_number(loader, TIME_WAIT);
	record->snd_una = load_u32(loader);
	record->rcv_nxt = load_u32(loader);
	record->rcv_edge = record->rcv_nxt + load_u32(loader);
	record->ts_recent = load_u32(loader);
	record->touched = tcp_tick(tcp) - load_u32(loader);
	record->srtt = load_u32(loader);
	record->owed = load_number(loader, OWED_MAX);
	record->mss = load_u16(loader);
	record->snd_wnd = load_u16(loader);
	record->snd_scale = load_number(loader, SCALE_MAX);

	const uint32_t flags = load_u32(loader);

	record->ecn = flags & 1;
	record->cwr_due = flags >> 1 & 1;
	record->scaled = flags >> 2 & 1;
	record->sack = flags >> 3 & 1;
	record->timestamps = flags >> 4 & 1;
	record->passive = flags >> 5 & 1;
	record->closing = flags >> 6 & 1;
	record->follows = flags >> 7 & 1;
	record->slow_acks = flags >> 8 & 1;
	record->black_hole = flags >> 9 & 1;
}

static bool
may_belong_to(const struct tcp *tcp, const struct holder *holder, uint64_t key)
{
	const struct socket *socket = holder != NULL ? holder->socket : NULL;

	return holder != NULL &&
	       (socket == NULL || (socket->port == key_port(key) &&
				   socket_hears(socket, tcp->netif, key_peer(key).host)));
}

/* Returns a record that is dormant, or NULL. `held` says whether it has a holder. */
static struct record *
load_record(struct loader *loader, const struct loading *loading, bool *held)
{
	struct tcp *tcp = loading->tcp;
	struct peer peer = {.host = host_load(loader, tcp->netif)};
	struct record fields = {0}, *record = NULL;

	peer.port = load_u16(loader);

	const uint64_t key = key_of(peer, load_u16(loader));
	const uint32_t number = load_number(loader, UINT16_MAX + 1);
	struct holder *holder = number != 0 ? loading->holders[number - 1] : NULL;

	load_fields(loader, tcp, &fields);
	if (load_check(loader,
		       number != 0 ? may_belong_to(tcp, holder, key) : fields.state == TIME_WAIT,
		       "a connection has no endpoint") &&
	    load_check(loader, fields.mss >= MSS_MIN, "a connection's segments are too short") &&
	    load_check(loader, fields.state < SYN_SENT || table_on_wire(tcp, key) == NULL,
		       "a connection comes twice") &&
	    load_check(loader, !slab_full(&tcp->table.records),
		       "it has more connections than --tcp-connections allows"))
		record = tcp_table_restore(tcp, holder, key, &fields);
	host_release(tcp->netif, peer.host);
	*held = holder != NULL;
	return record;
}

static void
save_backlog(struct saver *saver, const struct backlog *backlog)
{
	size_t section = save_begin(saver, TAG_SENDING);

	tcp_save_sending(saver, backlog);
	save_end(saver, section);
	section = save_begin(saver, TAG_RECEIVING);
	tcp_save_receiving(saver, backlog);
	save_end(saver, section);
}

/* The oldest first, since a table has the newest first. */
static void
save_key(struct saver *saver, const struct tcp *tcp, uint64_t key)
{
	const struct record *records[RECORDS_PER_KEY];
	unsigned int count = 0;

	for (const struct record *record = table_newest(tcp, key);
	     record != NULL && count < RECORDS_PER_KEY; record = table_older(tcp, record))
		records[count++] = record;
	while (count > 0) {
		const struct record *record = records[--count];
		size_t section = save_begin(saver, TAG_CONNECTION);

		save_record(saver, tcp, record);
		if (record->backlog != NULL)
			save_backlog(saver, record->backlog);
		save_end(saver, section);
	}
}

static void
load_connection(struct loader *loader, const struct loading *loading)
{
	struct loader fields = load_section(loader, TAG_RECORD), rest = *loader, sending;
	bool held;
	struct record *record = load_record(&fields, loading, &held);

	load_known(loader, TAG_RECEIVING);
	if (record == NULL || !held)
		return;
	if (!load_next(&rest, TAG_SENDING, &sending)) {
		load_check(loader, record_synchronized(record) && !record_ended(record),
			   "a connection that is not open is dormant");
		return;
	}

	struct loader receiving = load_section(loader, TAG_RECEIVING);
	const bool half_open = record->passive && record->state == SYN_RECEIVED;

	tcp_wake(loading->tcp, record);
	loading->tcp->half_open += half_open;
	record->backlog->holder->half_open += half_open;
	tcp_load_sending(&sending, &loading->tcp->proto, loading->sockets, record->backlog);
	tcp_load_receiving(&receiving, record->backlog);
}

static void
save_list(struct saver *saver, const struct tcp *tcp, const struct record_list *list)
{
	for (const struct record *record = record_at(tcp, list->first); record != NULL;
	     record = record_at(tcp, record->next))
		save_key(saver, tcp, record->entry.key);
}

/* Only a record that is on the wire can lack a backlog, so a key has at most one in a list. */
static void
save_connections(struct saver *saver, const struct tcp *tcp, const struct holder *holder)
{
	const struct backlog *backlog;

	save_list(saver, tcp, &holder->dormant);
	TAILQ_FOREACH(backlog, &holder->busy, busy_link) {
		const uint64_t key = backlog->record->entry.key;
		const struct record *on_wire = table_on_wire(tcp, key);

		if (table_newest(tcp, key) == backlog->record &&
		    (on_wire == NULL || on_wire->backlog != NULL))
			save_key(saver, tcp, key);
	}
}

static void
save(struct saver *saver, struct proto *proto)
{
	const struct tcp *tcp = tcp_of(proto);
	const struct holder *holders = tcp->holders.objects;

	save_secrets(saver, tcp);
	for (uint32_t i = 0; i < tcp->holders.touched; i++) {
		if (holders[i].records > 0) {
			save_holder(saver, &holders[i], i);
			save_connections(saver, tcp, &holders[i]);
		}
	}
	save_list(saver, tcp, &tcp->time_wait);
	for (const struct send *send = tcp->withheld.first; send != NULL; send = send->next) {
		size_t section = save_begin(saver, TAG_WITHHELD);

		save_number(saver, send->seq);
		send_save(saver, send);
		save_end(saver, section);
	}
}

/* The port that could still read it has been given up, so the first step reports it. */
static void
load_withheld(struct loader *loader, const struct loading *loading)
{
	const int status = -(int)load_number(loader, UINT8_MAX);
	struct send *send =
		send_load(loader, &loading->tcp->proto, loading->sockets, (struct peer){.port = 1});

	if (send != NULL)
		tcp_withhold(loading->tcp, send, status);
}

static void
load(struct loader *loader, struct proto *proto, const struct socket_list *sockets)
{
	struct tcp *tcp = tcp_of(proto);
	const struct loading loading = {tcp, sockets, calloc(UINT16_MAX + 1, sizeof(void *))};

	if (load_check(loader, loading.holders != NULL, "there is no memory for it")) {
		load_known(loader, TAG_WITHHELD);
		load_secrets(loader, tcp);
		LOAD_EACH(section, loader, TAG_HOLDER)
			load_holder(&section, &loading);
		LOAD_EACH(section, loader, TAG_CONNECTION)
			load_connection(&section, &loading);
		LOAD_EACH(section, loader, TAG_WITHHELD)
			load_withheld(&section, &loading);
	}
	free(loading.holders);
	for (uint32_t i = 0; i < tcp->holders.touched; i++)
		load_check(loader, ((struct holder *)slab_at(&tcp->holders, i))->records > 0,
			   "an endpoint's connections are missing");
	proto->due = 0;
}

const struct proto_handover tcp_handover = {.settle = settle, .save = save, .load = load};
