/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/guard.h"

#include "native/answer.h"
#include "native/dial.h"
#include "native/pairs.h"
#include "native/path.h"
#include "native/sender.h"
#include "native/sessions.h"

/* Asking costs less than being woken, and a handshake takes about so long. */
#define COLLECT_INTERVAL (50 * MICROSECOND)
#define COLLECT_BURST 4
#define ECHO_LEN sizeof(uint64_t)

bool
guard_next(struct native *native, struct arrived *frame)
{
	const struct netif_conf *conf = &native->netif->conf;
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)frame->packet->l4;
	const bool first = frame->head == NULL;
	const uint8_t *at =
		first ? (const uint8_t *)(udp + 1) : RTE_PTR_ADD(frame->body, frame->len);
	const uint32_t left = frame->packet->l4 + frame->packet->l4_len - at;
	const struct wire_head *head = (const struct wire_head *)at;
	const uint32_t len = left >= sizeof(*head) ? rte_be_to_cpu_16(head->extension.len) : 0;

	native->count.frames_received += !first;
	/* The packet was steered by its first frame, and only a port's own engine may answer. */
	if (unlikely(len < sizeof(*head) + ECHO_LEN || len > left ||
		     !wire_is_guarded(head->common.version) || udp->src_port == 0 ||
		     head->extension.source_port == 0 ||
		     (!first && conf->engines > 1 &&
		      rte_be_to_cpu_16(head->common.port) % conf->engines != conf->index))) {
		arrived_drop(native, frame, &native->count.drop_malformed);
		return false;
	}
	frame->head = head;
	frame->body = head + 1;
	frame->len = len - sizeof(*head);
	return true;
}

static const struct pair *
pair_between(struct native *native, host_id host, rte_be16_t peer_port, rte_be16_t port)
{
	const struct peer peer = {host, rte_be_to_cpu_16(peer_port)};

	return peer_port != 0 ? pair_find(native, key_of(peer, rte_be_to_cpu_16(port))) : NULL;
}

/* The pair's session, if it has sent a frame with that seal. */
static struct session *
sealer_of(const struct native *native, const struct pair *pair, const struct wire_seal *seal)
{
	if (pair == NULL)
		return NULL;

	struct session *session = pair->flow != NULL ? flow_session(pair->flow) : NULL;

	if (session == NULL || session->peer_id != seal->session)
		session = sessions_of_pair(native, pair).best;
	return session != NULL && session->peer_id == seal->session &&
			       rte_be_to_cpu_32(seal->number) < session->next_number
		       ? session
		       : NULL;
}

/* The flow has sent plain frames to a node that takes none. */
static void
take_demand_for_key(struct native *native, struct flow *flow)
{
	if (native->sessions == NULL) {
		native->count.key_refusals++;
		sender_fail(native, flow, -EKEYREJECTED);
		return;
	}

	struct session *session = sessions_of_pair(native, flow->pair).best;

	if (session != NULL && session->state == SESSION_PLAIN)
		session_end(native, session);
	if (flow->pair->out.version == 1)
		flow->pair->out = path_pick(native);
}

static bool
take_refusal(struct native *native, const struct arrived *frame, enum wire_greeting type)
{
	const host_id host = frame->packet->host;
	const struct pair *pair = pair_between(native, host, frame->head->extension.source_port,
					       frame->head->common.port);

	if (type == WIRE_NEEDS_KEY) {
		struct flow *flow = pair != NULL ? pair->flow : NULL;

		if (flow == NULL || flow->tx.head == NULL ||
		    memcmp(frame->body, &flow->pair->tx_stream, ECHO_LEN) != 0)
			return false;
		take_demand_for_key(native, flow);
		return true;
	}
	if (native->sessions == NULL)
		return false;
	if (type != WIRE_NO_SESSION)
		return dial_take_error(native, host, frame->body, -EKEYREJECTED,
				       type == WIRE_NO_KEY);

	struct session *session = sealer_of(native, pair, frame->body);

	if (session != NULL)
		session_doubt(native, session);
	return session != NULL;
}

static __rte_noinline void
take_greeting(struct native *native, struct arrived *frame)
{
	const enum wire_greeting type = frame->head->common.flags;

	if (type >= WIRE_WRONG_KEY && type <= WIRE_NO_SESSION) {
		if (!ip_intact(frame->packet) || !take_refusal(native, frame, type))
			arrived_drop(native, frame, &native->count.drop_stale);
	} else if (type < WIRE_HELLO || type > WIRE_WELCOME) {
		arrived_drop(native, frame, &native->count.drop_malformed);
	} else if (native->sessions == NULL) {
		if (arrived_drop(native, frame, &native->count.drop_no_key) && type == WIRE_HELLO)
			greeting_refuse(native, frame, WIRE_NO_KEY, frame->body);
	} else if (type == WIRE_HELLO) {
		answer_take_hello(native, frame);
	} else if (type == WIRE_COOKIE) {
		dial_take_cookie(native, frame);
	} else {
		dial_take_welcome(native, frame);
	}
}

/* Nothing is read until the tag has been checked, so the bytes go to memory of the engine's own. */
static inline bool
open_frame(struct native *native, struct session *session, const struct arrived *frame,
	   struct wire_frame *opened)
{
	struct sessions *sessions = native->sessions;
	const struct wire_seal *seal = frame->body;
	const uint32_t number = rte_be_to_cpu_32(seal->number);
	uint8_t *bytes = sessions->opened + RTE_CACHE_LINE_SIZE;
	struct wire_head *head = (struct wire_head *)bytes - 1;
	const struct cipher_text text = {
		nonce_of(number), frame->len - SEAL_OVERHEAD,  sizeof(*head),
		frame->head,      (const uint8_t *)(seal + 1), bytes};

	*head = *frame->head;
	head->common.version &= ~WIRE_KIND_SEALED;
	head->extension.len = rte_cpu_to_be_16(sizeof(*head) + text.len);
	if (unlikely(frame->len < SEAL_OVERHEAD ||
		     !sessions->cipher->open(session->expanded + sessions->cipher->expanded_len,
					     &text))) {
		arrived_drop(native, frame, &native->count.drop_forged);
		return false;
	}
	if (unlikely(!window_take(&session->window, number))) {
		native->count.drop_replayed++;
		return false;
	}
	if (unlikely(session->state == SESSION_WELCOMED))
		session_establish(native, session, SESSION_READY);
	session->heard_at = native->netif->now;
	if (unlikely(!wire_parse_at(opened, (const struct rte_udp_hdr *)frame->packet->l4,
				    (const uint8_t *)head, sizeof(*head) + text.len))) {
		native->count.drop_malformed++;
		return false;
	}
	opened->session = session;
	return true;
}

bool
guard_take(struct native *native, struct arrived *frame, struct wire_frame *opened)
{
	if (unlikely(frame->head->common.version == (WIRE_KIND_GREETING | 2))) {
		take_greeting(native, frame);
		return false;
	}

	const struct wire_seal *seal = frame->body;
	struct session *session =
		likely(native->sessions != NULL)
			? session_named(native->sessions, seal->session, frame->packet->host)
			: NULL;

	if (likely(session != NULL &&
		   (session->state == SESSION_READY || session->state == SESSION_WELCOMED)))
		return open_frame(native, session, frame, opened);
	if (arrived_drop(native, frame, &native->count.drop_no_session))
		greeting_refuse(native, frame, WIRE_NO_SESSION, seal);
	return false;
}

bool
guard_passes_plain(struct native *native, const struct ip_packet *packet)
{
	struct wire_frame plain;

	if (netif_is_local(native->netif, packet->host))
		return true;

	const bool whole = wire_parse(&plain, packet->l4, packet->l4_len) && plain.rest >= 0;
	const bool old = whole && plain.common->version == 1;

	if (old && plain.notice != NULL && ip_intact(packet) &&
	    dial_take_error(native, packet->host, &plain.notice->stream, -EKEYREJECTED, true))
		return false;
	if (old && (plain.common->flags & WIRE_F_OFFER) != 0) {
		native->count.offers_ignored++;
		return false;
	}
	if (native->sessions->seal->allow_plain) {
		native->count.plain_packets++;
		return true;
	}

	struct arrived frame = {.packet = packet, .head = (const void *)plain.common};

	if (arrived_drop(native, &frame, &native->count.drop_plain) && whole &&
	    plain.extension != NULL && plain.data != NULL && plain.udp->src_port != 0)
		greeting_refuse(native, &frame, WIRE_NEEDS_KEY, &plain.data->stream);
	return false;
}

struct flow *
guard_take_icmp_error(struct native *native, const struct ip_packet *quoted)
{
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)quoted->l4;
	const struct wire_head *head = (const struct wire_head *)(udp + 1);

	if (native->sessions == NULL || quoted->l4_len < sizeof(*udp) + sizeof(*head) + ECHO_LEN)
		return NULL;
	if (head->common.version == (WIRE_KIND_GREETING | 2)) {
		if (head->common.flags == WIRE_HELLO && udp->dst_port == NATIVE_PORT &&
		    quoted->error != -EMSGSIZE)
			dial_take_error(native, quoted->host, head + 1, quoted->error, false);
		return NULL;
	}

	const struct pair *pair =
		pair_between(native, quoted->host, head->common.port, head->extension.source_port);
	struct session *session = sealer_of(native, pair, (const struct wire_seal *)(head + 1));

	if (session == NULL)
		return NULL;
	if (quoted->error == -EMSGSIZE)
		return pair->flow;
	session_doubt(native, session);
	if (udp->dst_port == NATIVE_PORT)
		dial_take_pair_error(native, pair, quoted->error);
	return NULL;
}

void
guard_tend(struct native *native)
{
	struct handshake_queue *queue = native->sessions->queue;

	for (unsigned int i = 0; queue->collected != queue->asked && i < COLLECT_BURST; i++) {
		struct handshake *handshake = handshake_collect(queue);

		if (handshake == NULL)
			break;

		struct session *session = container_of(handshake, struct session, handshake);

		session->lent = false;
		if (session->doomed)
			session_end(native, session);
		else if (handshake->step == HANDSHAKE_ANSWER)
			answer_continue(native, session);
		else
			dial_continue(native, session);
	}
	sessions_tend(native);
}

uint64_t
guard_due(const struct native *native)
{
	const struct handshake_queue *queue = native->sessions->queue;
	const uint64_t due = timers_next(&native->sessions->timers);

	if (likely(queue->collected == queue->asked))
		return due;
	if (queue->collected != __atomic_load_n(&queue->done, __ATOMIC_RELAXED))
		return native->netif->now;
	return RTE_MIN(due, native->netif->now + COLLECT_INTERVAL);
}
