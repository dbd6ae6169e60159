/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/farewell.h"

#include "native/holder.h"
#include "native/notice.h"
#include "native/turns.h"
#include "native/watch.h"

#define FAREWELLS 4
#define REPEAT_AFTER (100 * MILLISECOND)
#define PAIRS_A_STEP 256

/* A holder that has closed is there for its peer until its last message has ended. */
static const struct socket *
sending_socket(const struct pair *pair)
{
	return pair != NULL && pair->flow != NULL && pair->flow->tx.head != NULL
		       ? pair->flow->tx.head->socket
		       : NULL;
}

static void
owe_farewells(struct native *native, struct watch *watch, uint8_t count)
{
	native->watched += (count > 0) - (watch->farewells > 0);
	watch->farewells = count;
}

void
farewell_answer(struct native *native, struct pair *pair, const struct source *source,
		const struct wire_notice *question)
{
	const struct peer to = {key_peer(source->key).host, source->port};
	const uint16_t port = key_port(source->key);
	const struct socket *socket = sending_socket(pair);
	struct wire_notice answer = {.stream = question->stream, .reason = WIRE_REFUSED};

	if (socket != NULL)
		socket = holder_speaking(native, pair, socket);
	else if (socket_hears(native->proto.ports[port], native->netif, to.host))
		socket = holder_of_key(native, source->key, pair);
	if (socket != NULL) {
		answer.reason = WIRE_HERE;
		answer.cookie = rte_cpu_to_be_64(holder_mark(native, socket, to));
	}
	if (pair != NULL && (sending_socket(pair) != NULL || holder_has_pair(native, pair)))
		owe_farewells(native, watch_of(native, pair), FAREWELLS);
	notice_send(native, source->back, port, to, source->session, &answer);
}

/* Idle pairs are in no list, so the whole table is gone through, a little in each step. */
void
farewell_begin(struct native *native)
{
	if (native->watched == 0)
		return;
	native->farewell.left = native->pairs.records.touched;
	native->farewell.due = native->proto.due = 0;
}

/* Returns whether the peer is to be told again. */
static bool
take_leave(struct native *native, struct pair *pair)
{
	struct watch *watch = watch_of(native, pair);

	if (watch->farewells == 0 || holder_has_pair(native, pair) || sending_socket(pair) != NULL)
		return false;
	notice_tell(native, pair, pair->out.version != 0 ? pair->out : pair->back,
		    &(struct wire_notice){.reason = WIRE_LEAVING});
	owe_farewells(native, watch, watch->farewells - 1);
	return watch->farewells > 0;
}

void
farewell_continue(struct native *native)
{
	__typeof__(native->farewell) *round = &native->farewell;
	const struct slab *pairs = &native->pairs.records;
	const uint64_t frames_end = native->count.frames_sent + STEP_BURST;

	for (unsigned int i = 0;
	     i < PAIRS_A_STEP && round->left > 0 && native->count.frames_sent < frames_end; i++) {
		round->again |= take_leave(native, slab_at(pairs, round->hand));
		round->hand = (round->hand + 1) % pairs->touched;
		round->left--;
	}
	if (round->left > 0)
		return;
	round->due = round->again ? native->netif->now + REPEAT_AFTER : NEVER;
	round->left = pairs->touched;
	round->again = false;
}
