/* SPDX-License-Identifier: BSD-3-Clause */
#include "member.h"

#include "base/siphash.h"
#include "native/greeting.h"

#define GATE_LEN sizeof(uint64_t)
#define GREETING_MAX 256

uint8_t member_skills;

static uint32_t
body_len(const struct wire_head *head)
{
	return rte_be_to_cpu_16(head->extension.len) - sizeof(*head);
}

/* The one with that id, or else any in that state, or NULL. */
static const struct session *
find_session(const struct node *node, rte_be32_t id, enum session_state state)
{
	const struct session *other = NULL;

	for (unsigned int engine = 0; engine < node->conf.engines; engine++) {
		const struct native *native =
			native_of(engine_proto(node->cores[engine].engine, ENGINE_NATIVE));
		const struct slab *records = &native->sessions->table.records;

		for (uint32_t i = 0; i < records->touched; i++) {
			const struct session *session = slab_at(records, i);

			if (session->state != SESSION_FREE && session->id == id)
				return session;
			if (session->state == state)
				other = session;
		}
	}
	return other;
}

static void
crypt_frame(struct wire_head *head, const struct node *to, bool sealing)
{
	struct wire_seal *seal = (struct wire_seal *)(head + 1);
	const struct session *session = body_len(head) >= SEAL_OVERHEAD
						? find_session(to, seal->session, SESSION_READY)
						: NULL;
	struct expanded_key key;

	if (session == NULL)
		return;
	if (sealing)
		seal->session = session->id;
	if (sealing && (member_skills & MEMBER_RENUMBERS) != 0)
		seal->number = rte_cpu_to_be_32((session->window.top + 1) * 64);

	const struct cipher_text text = {.nonce = nonce_of(rte_be_to_cpu_32(seal->number)),
					 .len = body_len(head) - SEAL_OVERHEAD,
					 .clear_len = sizeof(*head),
					 .clear = head,
					 .from = (uint8_t *)(seal + 1),
					 .to = (uint8_t *)(seal + 1)};

	cipher_best()->expand(&key, session->handshake.opening_key);
	if (sealing)
		cipher_best()->seal(&key, &text);
	else
		cipher_best()->open(&key, &text);
}

/* Where a welcome has the answerer's party, or NULL if the frame is no welcome. */
static struct party *
answerer_in(struct wire_head *head)
{
	struct wire_welcome *welcome = (struct wire_welcome *)(head + 1);

	return head->common.flags == WIRE_WELCOME && body_len(head) >= sizeof(*welcome)
		       ? (struct party *)(welcome->noise + KEY_LEN)
		       : NULL;
}

static void
shake(struct wire_head *head, const struct node *to)
{
	static const uint8_t random[KEY_LEN] = {1, 2, 3};
	const struct keyring *ring = to->keys.seal->keys;
	struct wire_hello *hello = (struct wire_hello *)(head + 1);
	struct expanded_key keys[2];
	struct handshake handshake = {.key_id = ring->keys[0].id, .expanded = keys};

	if (head->common.flags == WIRE_HELLO && body_len(head) >= sizeof(*hello)) {
		handshake.step = HANDSHAKE_CALL;
		handshake.caller = hello->caller;
		handshake_run(&handshake, ring, cipher_best(), random);
		memcpy(hello->noise, handshake.hello, HELLO_LEN);
	} else if (answerer_in(head) != NULL) {
		/* A welcome begins as its hello does. */
		const struct session *call =
			find_session(to, hello->caller.session, SESSION_CALLING);

		if (call == NULL)
			return;
		handshake.step = HANDSHAKE_ANSWER;
		handshake.caller = call->handshake.caller;
		handshake.answerer = *answerer_in(head);
		memcpy(handshake.hello, call->handshake.hello, HELLO_LEN);
		handshake_run(&handshake, ring, cipher_best(), random);
		memcpy(((struct wire_welcome *)hello)->noise, handshake.welcome, WELCOME_LEN);
	}
}

static void
close_greeting(struct wire_head *head, const struct node *to)
{
	const uint32_t len = sizeof(*head) + body_len(head) - GATE_LEN;
	uint64_t words[GREETING_MAX / 8] = {0};

	if (head->common.flags > WIRE_WELCOME || len > GREETING_MAX)
		return;
	if ((member_skills & MEMBER_SHAKES) != 0)
		shake(head, to);
	memcpy(words, head, len);

	const uint64_t gate = siphash(to->keys.seal->keys->keys[0].gate, words, (len + 7) / 8);

	memcpy((uint8_t *)head + len, &gate, GATE_LEN);
}

static void
open_one(struct wire_head *head, const struct node *to)
{
	if (head->common.version != (WIRE_KIND_GREETING | 2))
		crypt_frame(head, to, false);
	else if ((member_skills & MEMBER_SHAKES) != 0 && answerer_in(head) != NULL)
		*answerer_in(head) = (struct party){.session = 1, .instance = 1, .engines = 1};
}

static void
close_one(struct wire_head *head, const struct node *to)
{
	if (head->common.version != (WIRE_KIND_GREETING | 2))
		crypt_frame(head, to, true);
	else
		close_greeting(head, to);
}

static void
for_each_head(struct frame *frame, const struct node *to, __typeof__(open_one) *visit)
{
	struct wire_head *head = frame_guarded(frame);
	const uint8_t *end = frame->data + frame->len;

	if ((member_skills & MEMBER_SEALS) == 0 || to->keys.seal == NULL || head == NULL)
		return;
	for (size_t left; (left = end - (uint8_t *)head) >= sizeof(*head) + GATE_LEN;) {
		const size_t len = RTE_MIN((size_t)rte_be_to_cpu_16(head->extension.len), left);

		if (!wire_is_guarded(head->common.version) || len < sizeof(*head) + GATE_LEN)
			return;
		/* A frame that has been cut is whole again. */
		head->extension.len = rte_cpu_to_be_16(len);
		visit(head, to);
		head = RTE_PTR_ADD(head, len);
	}
}

void
member_open(struct frame *frame, const struct node *to)
{
	for_each_head(frame, to, open_one);
}

void
member_close(struct frame *frame, const struct node *to)
{
	for_each_head(frame, to, close_one);
}
