/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/dial.h"

#include "native/builder.h"
#include "native/path.h"
#include "native/sessions.h"

#define RETRY_FIRST (2 * MILLISECOND)
#define RETRY_MAX (250 * MILLISECOND)
#define RETRIES_PER_TIMEOUT 16
/* As a stream's search does, a dial that hears nothing tries many paths at first. */
#define BRISK_RETRY (10 * MILLISECOND)
#define BRISK_FOR (300 * MILLISECOND)
#define TRIES_PER_FULL_SEARCH 4

/* A session that has brought nothing for this long may be one that the peer has lost. */
#define SILENCE_DOUBTED (200 * MILLISECOND)
/* A peer that has the key has answered by then, on the longest path. */
#define ANSWER_MAX SECOND
#define ERRORS_BELIEVED 3

static bool
has_shown_key(const struct native *native, const struct dial *dial)
{
	return dial->cookie != 0 && native->netif->now - dial->cookie_at < ANSWER_MAX;
}

static uint64_t
retry_interval(const struct native *native, const struct session *session)
{
	const uint64_t interval = RETRY_FIRST << RTE_MIN(session->dial.tries - 1, 8u);
	const bool brisk =
		session->dial.cookie == 0 && native->netif->now - session->born_at < BRISK_FOR;

	return RTE_MIN(interval, brisk ? BRISK_RETRY : RETRY_MAX);
}

static struct wire_hello
hello_of(const struct session *session)
{
	struct wire_hello hello = {.nonce = session->dial.nonce,
				   .caller = session->handshake.caller,
				   .cookie = session->dial.cookie};

	memcpy(hello.noise, session->handshake.hello, sizeof(hello.noise));
	return hello;
}

static void
send_hello(struct native *native, const struct session *session, struct udp_path path)
{
	const struct wire_hello hello = hello_of(session);
	const struct cluster_key *key =
		keyring_find(native->sessions->seal->keys, session->handshake.key_id);

	if (key == NULL)
		return;
	greeting_send(native, session, path,
		      &(struct greeting){WIRE_HELLO, &hello, sizeof(hello), key});
	native->count.hellos_sent++;
}

static void
try_again(struct native *native, struct session *session)
{
	send_hello(native, session, session->path);
	session->dial.tries++;
	session->dial.sent_at = native->netif->now;
	session_wake_by(native, session, native->netif->now + retry_interval(native, session));
}

/* Release 0.1.0 drops greetings, but a stream that it does not know draws a notice. */
static void
ask_in_version_1(struct native *native, const struct session *session, const struct pair *pair)
{
	const struct wire_hello hello = hello_of(session);
	const struct udp_path path =
		native->netif->conf.fixed_source_port ? path_fixed(1) : path_of_version_1(pair);
	struct wire_data data = {0};
	struct builder frame;
	struct route route;

	if (netif_route(native->netif, session_host(session), &route) < 0 ||
	    !begin_plain_frame(native, &frame, &route, path, session->port, session->peer_port))
		return;
	memcpy(&data.stream, &hello, sizeof(data.stream));
	*(struct wire_data *)append(&frame, sizeof(data)) = data;
	end_frame(native, &frame, &route, WIRE_F_DATA, 0);
}

static void
try_path(struct native *native, const struct session *session, struct udp_path path)
{
	if (path.version == 2 && !path_equal(path, session->path))
		send_hello(native, session, path);
}

static void
retry_if_due(struct native *native, struct session *session, const struct pair *pair)
{
	const struct send *oldest = pair->flow != NULL ? pair->flow->tx.head : NULL;
	const struct dial *dial = &session->dial;
	const bool full = dial->tries % TRIES_PER_FULL_SEARCH == 1;
	uint64_t interval = retry_interval(native, session);

	if (oldest != NULL)
		interval = RTE_MIN(interval, oldest->socket->timeout / RETRIES_PER_TIMEOUT);
	if (native->netif->now - dial->sent_at < interval) {
		session_wake_by(native, session, dial->sent_at + interval);
		return;
	}
	if (full && !has_shown_key(native, dial))
		ask_in_version_1(native, session, pair);
	if (dial->tries > 1)
		try_path(native, session, path_pick(native));
	if (dial->tries > 1 && full) {
		try_path(native, session, pair->back);
		if (!native->netif->conf.fixed_source_port)
			try_path(native, session, path_fixed(2));
	}
	try_again(native, session);
}

static struct session *
begin_dial(struct native *native, const struct pair *pair)
{
	struct session *session =
		session_add(native, session_key(pair_host(pair), pair->translated, pair->origin),
			    SESSION_CALLING);

	if (session == NULL)
		return NULL;
	session->path = pair->out.version == 2 ? pair->out : path_pick(native);
	session->port = pair_port(pair);
	session->peer_port = pair->peer_port;
	session->dial.nonce = netif_random(native->netif);
	session->handshake.key_id = native->sessions->seal->keys->keys[0].id;
	session->handshake.caller = session_own_party(native, session);
	session_lend(native, session, HANDSHAKE_CALL);
	return session;
}

/* Version 1 has no sealed frames. Returns whether the pair goes on with it all the same. */
static bool
stays_in_version_1(struct native *native, struct pair *pair)
{
	if (native->sessions->seal->allow_plain)
		return pair->out.version == 1;
	if (pair->out.version == 1)
		pair->out = path_pick(native);
	if (pair->back.version == 1)
		pair->back = pair->out;
	return false;
}

struct clearance
dial_if_needed(struct native *native, struct pair *pair)
{
	if (native->sessions == NULL || netif_is_local(native->netif, pair_host(pair)) ||
	    stays_in_version_1(native, pair))
		return (struct clearance){.granted = true};

	struct pair_sessions found = sessions_of_pair(native, pair);

	if (found.best == NULL || !session_is_fresh(native, found.best)) {
		if (found.dial == NULL) {
			begin_dial(native, pair);
			/* Making room for it may have ended the best. */
			found = sessions_of_pair(native, pair);
		} else if (!found.dial->lent) {
			retry_if_due(native, found.dial, pair);
		}
	}
	if (found.best == NULL)
		return (struct clearance){.waiting =
						  found.dial != NULL ? &found.dial->waiting : NULL};
	return (struct clearance){
		.granted = true, .session = found.best->state == SESSION_READY ? found.best : NULL};
}

static struct session *
dial_with(const struct native *native, host_id host, const void *ticket)
{
	const struct wire_hello *hello = ticket;
	struct session *session = session_named(native->sessions, hello->caller.session, host);

	return session != NULL && session->state == SESSION_CALLING && !session->lent &&
			       session->dial.nonce == hello->nonce
		       ? session
		       : NULL;
}

/* The dial that an answer with a gate and a body of `len` is for. If none, counts why. */
static struct session *
dial_answered_by(struct native *native, const struct arrived *frame, uint32_t len)
{
	if (greeting_key(native, frame, len) == NULL) {
		arrived_drop(native, frame, &native->count.drop_forged);
		return NULL;
	}

	struct session *session = dial_with(native, frame->packet->host, frame->body);

	native->count.drop_stale += session == NULL;
	return session;
}

void
dial_take_cookie(struct native *native, const struct arrived *frame)
{
	const struct wire_cookie *answer = frame->body;
	struct session *session = dial_answered_by(native, frame, sizeof(*answer));

	if (session == NULL || answer->cookie == session->dial.cookie)
		return;
	session->path = arrived_way_back(frame);
	session->dial = (struct dial){.nonce = session->dial.nonce,
				      .cookie = answer->cookie,
				      .cookie_at = native->netif->now};
	try_again(native, session);
}

void
dial_take_welcome(struct native *native, const struct arrived *frame)
{
	const struct wire_welcome *welcome = frame->body;
	struct session *session = dial_answered_by(native, frame, sizeof(*welcome));

	if (session == NULL)
		return;
	memcpy(session->handshake.welcome, welcome->noise, sizeof(welcome->noise));
	session->peer_origin = frame->head->extension.origin.word;
	session_lend(native, session, HANDSHAKE_FINISH);
}

/* The answerer gives up a session that no frame has come in, so an empty one is sent. */
static void
confirm(struct native *native, struct session *session)
{
	struct builder frame;
	struct route route;

	if (netif_route_once(native->netif, session_host(session), &route) == 0 &&
	    begin_frame(native, &frame, &route, session->path, session->port, session->peer_port,
			session))
		end_frame(native, &frame, &route, 0, native->netif->conf.short_dscp);
}

void
dial_continue(struct native *native, struct session *session)
{
	const struct handshake *handshake = &session->handshake;

	if (handshake->step == HANDSHAKE_CALL && handshake->succeeded) {
		try_again(native, session);
	} else if (handshake->succeeded && session_meet(session, &handshake->answerer)) {
		if (TAILQ_EMPTY(&session->waiting))
			confirm(native, session);
		session_establish(native, session, SESSION_READY);
	} else {
		native->count.drop_forged += handshake->step == HANDSHAKE_FINISH;
		session_end(native, session);
	}
}

static bool
note_error(struct native *native, struct session *session, int error, bool keyless)
{
	if (session == NULL || has_shown_key(native, &session->dial))
		return false;
	if (keyless && native->sessions->seal->allow_plain) {
		session_establish(native, session, SESSION_PLAIN);
		return true;
	}
	if (session->dial.errors++ == 0)
		session->dial.errors_since = native->netif->now;
	session->dial.error = error;
	session->dial.error_at = native->netif->now;
	native->count.key_refusals += error == -EKEYREJECTED;
	return true;
}

bool
dial_take_error(struct native *native, host_id host, const void *ticket, int error, bool keyless)
{
	return note_error(native, dial_with(native, host, ticket), error, keyless);
}

void
dial_take_pair_error(struct native *native, const struct pair *pair, int error)
{
	note_error(native, sessions_of_pair(native, pair).dial, error, false);
}

static uint64_t
silence_doubted(uint64_t timeout)
{
	return RTE_MIN(timeout / 4, SILENCE_DOUBTED);
}

void
dial_take_silence(struct native *native, const struct pair *pair, uint64_t timeout)
{
	if (native->sessions == NULL)
		return;

	struct session *session = pair->flow != NULL ? flow_session(pair->flow) : NULL;

	if (session == NULL)
		session = sessions_of_pair(native, pair).best;
	if (session != NULL && native->netif->now - session->heard_at >= silence_doubted(timeout))
		session_doubt(native, session);
}

/*
 * Anyone on the path can make a refusal. So refusals count only when they have kept coming for as
 * long as a true answer may take, and a stream that has worked has most of its timeout. ICMP
 * errors may have stopped, since hosts send only a few of them at a time.
 */
int
dial_judge_silence(struct native *native, struct flow *flow)
{
	const uint64_t now = native->netif->now, timeout = flow->tx.head->socket->timeout;
	const uint64_t patience = RTE_MIN(timeout / 2, ANSWER_MAX);
	const uint64_t silence = now - flow->tx.heard_at;

	if (silence >= silence_doubted(timeout))
		dial_take_silence(native, flow->pair, timeout);
	if (silence < (flow->tx.open ? patience : timeout / 4 * 3))
		return 0;

	const struct session *session = sessions_of_pair(native, flow->pair).dial;

	if (session == NULL || session->dial.errors < (silence < timeout ? ERRORS_BELIEVED : 1) ||
	    now - session->dial.errors_since < patience || now - session->dial.error_at > silence ||
	    (session->dial.error == -EKEYREJECTED && now - session->dial.error_at > 2 * RETRY_MAX))
		return 0;
	return session->dial.error;
}
