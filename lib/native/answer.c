/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/answer.h"

#include "base/siphash.h"
#include "inet/datagrams.h"
#include "native/sessions.h"
#include "native/source.h"

static uint64_t
ticket_of(uint32_t nonce, rte_be32_t session)
{
	uint64_t ticket;

	memcpy(&ticket, (uint32_t[]){nonce, session}, sizeof(ticket));
	return ticket;
}

/* Only a member can put it in a hello, so one that has it is no older than it is. */
static rte_be64_t
cookie_for(const struct native *native, const struct arrived *frame, uint64_t periods_ago)
{
	const struct wire_hello *hello = frame->body;
	const uint64_t words[] = {host_at(native->netif, frame->packet->host)->entry.key,
				  frame->packet->address_sum,
				  ticket_of(hello->nonce, hello->caller.session),
				  native->netif->now / FRAME_LIFETIME - periods_ago};

	return siphash(native->cookie_key, words, RTE_DIM(words)) | 1;
}

static bool
is_reflected(const struct native *native, const struct arrived *frame)
{
	const struct wire_hello *hello = frame->body;

	return hello->caller.instance == native->sessions->seal->instance &&
	       !(native->netif->conf.datagrams && door_is_inside(&frame->packet->ether->src_addr));
}

static void
send_welcome(struct native *native, const struct session *session)
{
	const struct cluster_key *key =
		keyring_find(native->sessions->seal->keys, session->handshake.key_id);
	struct wire_welcome welcome = {.ticket = ticket_of(session->dial.nonce, session->peer_id)};

	memcpy(welcome.noise, session->handshake.welcome, sizeof(welcome.noise));
	if (key != NULL)
		greeting_send(native, session, session->path,
			      &(struct greeting){WIRE_WELCOME, &welcome, sizeof(welcome), key});
}

static struct session *
session_made_for(const struct native *native, uint64_t key, const struct wire_hello *hello)
{
	FOREACH_SESSION(session, native->sessions, key) {
		if (session->peer_id == hello->caller.session &&
		    session->dial.nonce == hello->nonce)
			return session;
	}
	return NULL;
}

static void
begin_answer(struct native *native, struct session *session, const struct arrived *frame,
	     const struct cluster_key *key)
{
	const struct wire_hello *hello = frame->body;
	struct handshake *handshake = &session->handshake;

	if (!session_meet(session, &hello->caller)) {
		native->count.drop_malformed++;
		session_end(native, session);
		return;
	}
	session->peer_origin = frame->head->extension.origin.word;
	session->path = arrived_way_back(frame);
	session->port = rte_be_to_cpu_16(frame->head->common.port);
	session->peer_port = rte_be_to_cpu_16(frame->head->extension.source_port);
	session->dial.nonce = hello->nonce;
	handshake->key_id = key->id;
	handshake->caller = hello->caller;
	handshake->answerer = session_own_party(native, session);
	memcpy(handshake->hello, hello->noise, sizeof(hello->noise));
	session_lend(native, session, HANDSHAKE_ANSWER);
}

static void
take_fresh_hello(struct native *native, struct arrived *frame, const struct cluster_key *key)
{
	const union wire_origin origin = frame->head->extension.origin;
	const uint64_t table_key = session_key(
		frame->packet->host, origin_is_translated(origin, frame->packet), origin.word);
	struct session *session = session_made_for(native, table_key, frame->body);

	if (session == NULL) {
		session = session_add(native, table_key, SESSION_ANSWERING);
		if (session != NULL)
			begin_answer(native, session, frame, key);
	} else if (session->state == SESSION_READY) {
		native->count.drop_replayed++;
	} else {
		session->path = arrived_way_back(frame);
		if (session->state == SESSION_WELCOMED && !frame->answered)
			send_welcome(native, session);
		frame->answered = true;
	}
}

void
answer_take_hello(struct native *native, struct arrived *frame)
{
	const struct wire_hello *hello = frame->body;
	const struct cluster_key *key = greeting_key(native, frame, sizeof(*hello));

	if (key == NULL) {
		if (arrived_drop(native, frame, &native->count.drop_wrong_key))
			greeting_refuse(native, frame, WIRE_WRONG_KEY, hello);
	} else if (is_reflected(native, frame)) {
		native->count.drop_reflected++;
	} else if (hello->cookie == cookie_for(native, frame, 0) ||
		   hello->cookie == cookie_for(native, frame, 1)) {
		take_fresh_hello(native, frame, key);
	} else {
		const struct wire_cookie answer = {ticket_of(hello->nonce, hello->caller.session),
						   cookie_for(native, frame, 0)};

		greeting_answer(native, frame,
				&(struct greeting){WIRE_COOKIE, &answer, sizeof(answer), key});
	}
}

void
answer_continue(struct native *native, struct session *session)
{
	if (!session->handshake.succeeded) {
		native->count.drop_forged++;
		session_end(native, session);
		return;
	}
	session->state = SESSION_WELCOMED;
	send_welcome(native, session);
}
