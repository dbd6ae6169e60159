/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/session_handover.h"

#include "inet/handover.h"
#include "native/sessions.h"

#define TAG_SESSION 1

static const enum session_state states[] = {SESSION_WELCOMED, SESSION_READY, SESSION_PLAIN};

/* Its place among `states`, or their number. */
static unsigned int
saved_state(const struct session *session)
{
	unsigned int i = 0;

	while (i < RTE_DIM(states) && states[i] != session->state)
		i++;
	return i;
}

static void
save_session(struct saver *saver, const struct native *native, const struct session *session)
{
	const struct handshake *handshake = &session->handshake;
	const uint32_t origin = session->entry.key;
	size_t section = save_begin(saver, TAG_SESSION);

	host_save(saver, native->netif, session_host(session));
	save_bytes(saver, &origin, sizeof(origin));
	save_number(saver, rte_be_to_cpu_32(session->id));
	save_number(saver, saved_state(session));
	save_number(saver, handshake->key_id);
	save_number(saver, rte_be_to_cpu_32(session->peer_id));
	save_bytes(saver, &session->peer_origin, sizeof(session->peer_origin));
	save_bytes(saver, &session->peer_instance, sizeof(session->peer_instance));
	save_number(saver, session->peer_engines);
	save_number(saver, session->peer_engine);
	save_number(saver, session->next_number);
	save_number(saver, session->blocks);
	save_number(saver, session->born_at);
	save_number(saver, session->ready_at);
	save_number(saver, session->heard_at);
	save_number(saver, session->renew_at);
	save_number(saver, session->ends_at);
	save_number(saver, session->replaced);
	save_bytes(saver, handshake->sealing_key, KEY_LEN);
	save_bytes(saver, handshake->opening_key, KEY_LEN);
	save_number(saver, session->window.top);
	for (unsigned int i = 0; i < WINDOW_WORDS; i++)
		save_number(saver, ~session->window.words[i]);
	/* To answer its hello again: */
	save_bytes(saver, &session->dial.nonce, sizeof(session->dial.nonce));
	save_bytes(saver, handshake->welcome, WELCOME_LEN);
	save_number(saver, session->port);
	save_number(saver, session->peer_port);
	save_end(saver, section);
}

static void
load_fields(struct loader *loader, struct session *session)
{
	struct handshake *handshake = &session->handshake;

	session->peer_id = rte_cpu_to_be_32(load_u32(loader));
	load_bytes(loader, &session->peer_origin, sizeof(session->peer_origin));
	load_bytes(loader, &session->peer_instance, sizeof(session->peer_instance));
	session->peer_engines = load_number(loader, UINT8_MAX);
	session->peer_engine = load_number(loader, UINT8_MAX);
	session->next_number = load_u32(loader);
	session->blocks = load_number(loader, 2 * SEAL_BLOCKS_MAX);
	session->born_at = load_past(loader);
	session->ready_at = load_past(loader);
	session->heard_at = load_past(loader);
	session->renew_at = load_u64(loader);
	session->ends_at = load_u64(loader);
	session->replaced = load_flag(loader);
	load_bytes(loader, handshake->sealing_key, KEY_LEN);
	load_bytes(loader, handshake->opening_key, KEY_LEN);
	session->window.top = load_number(loader, UINT32_MAX / 64);
	for (unsigned int i = 0; i < WINDOW_WORDS; i++)
		session->window.words[i] = ~load_u64(loader);
	load_bytes(loader, &session->dial.nonce, sizeof(session->dial.nonce));
	load_bytes(loader, handshake->welcome, WELCOME_LEN);
	session->port = load_u16(loader);
	session->peer_port = load_u16(loader);
	load_check(
		loader,
		(session->state == SESSION_PLAIN || session->peer_engine < session->peer_engines) &&
			(uint64_t)session->next_number * blocks_of(0) <= session->blocks,
		"a session's numbers make no sense");
}

/* Its id names its place, so it gets the same one. The slab's free list is made afterwards. */
static struct session *
add_at(struct loader *loader, struct table *table, uint64_t key, uint32_t id)
{
	struct slab *records = &table->records;
	const uint32_t index = id % SESSIONS_MAX;

	if (!load_check(loader,
			id != 0 && index < records->capacity &&
				((const struct session *)slab_at(records, index))->id == 0,
			"a session has no place of its own"))
		return NULL;
	records->free = slab_at(records, index);
	records->touched = RTE_MAX(records->touched, index + 1);
	return table_add(table, key);
}

static void
load_session(struct loader *loader, struct native *native)
{
	struct sessions *sessions = native->sessions;
	const host_id host = host_load(loader, native->netif);
	uint32_t origin;

	load_bytes(loader, &origin, sizeof(origin));

	const uint32_t id = load_u32(loader);
	const enum session_state state = states[load_number(loader, RTE_DIM(states) - 1)];
	const uint64_t key_id = load_u64(loader);
	const bool allowed = keyring_find(sessions->seal->keys, key_id) != NULL &&
			     (state != SESSION_PLAIN || sessions->seal->allow_plain);
	struct session *session =
		allowed ? add_at(loader, &sessions->table, session_key(host, true, origin), id)
			: NULL;

	if (session == NULL) {
		host_release(native->netif, host);
		return;
	}
	session->id = rte_cpu_to_be_32(id);
	session->state = state;
	session->handshake.key_id = key_id;
	session->handshake.expanded = session->expanded;
	TAILQ_INIT(&session->waiting);
	load_fields(loader, session);
	if (state != SESSION_PLAIN)
		handshake_expand_keys(&session->handshake, sessions->cipher);
	session_wake_by(native, session, session->replaced ? 0 : session->ends_at);
	native->count.sessions_begun++;
}

static int
compare_ages(const void *one, const void *other)
{
	const struct session *const *a = one, *const *b = other;

	return ((*a)->born_at > (*b)->born_at) - ((*a)->born_at < (*b)->born_at);
}

/* The oldest first, since a table has the newest first. */
void
sessions_save(struct saver *saver, const struct native *native)
{
	const struct slab *records = &native->sessions->table.records;
	const struct session **all = calloc(records->touched + 1, sizeof(*all));
	uint32_t count = 0;

	if (all == NULL) {
		saver->failed = true;
		return;
	}
	for (uint32_t i = 0; i < records->touched; i++) {
		const struct session *session = slab_at(records, i);

		if (saved_state(session) < RTE_DIM(states) && !session->lent && !session->doomed)
			all[count++] = session;
	}
	qsort(all, count, sizeof(*all), compare_ages);
	for (uint32_t i = 0; i < count; i++)
		save_session(saver, native, all[i]);
	free(all);
}

void
sessions_load(struct loader *loader, struct native *native)
{
	struct sessions *sessions = native->sessions;
	struct slab *records = &sessions->table.records;

	load_known(loader, TAG_SESSION);
	LOAD_EACH(section, loader, TAG_SESSION)
		load_session(&section, native);
	for (uint32_t i = records->touched; i-- > 0;) {
		struct session *session = slab_at(records, i);

		if (session->id == 0) {
			records->used++;
			slab_give(records, session);
		}
	}
	/* The first key may be another by now. */
	sessions->keys_epoch--;
	native->proto.due = 0;
}
