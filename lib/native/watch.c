/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/watch.h"

#include "native/holder.h"

struct socket *
watch_socket(const struct native *native, const struct pair *pair)
{
	struct socket *socket = holder_of(native, pair);

	return socket_watches(socket) && watch_of(native, pair)->generation == socket->generation
		       ? socket
		       : NULL;
}

bool
watch_has_other_mark(const struct native *native, const struct pair *pair, uint32_t mark)
{
	const struct watch *watch = watch_of(native, pair);

	return watch_socket(native, pair) != NULL && watch->present && watch->mark != 0 &&
	       watch->mark != mark;
}

static void
attend_soon(struct native *native, struct watch *watch)
{
	proto_arm(&native->proto, &native->watch_timers, &watch->timer, native->netif->now);
}

void
watch_doubt(struct native *native, struct pair *pair)
{
	if (watch_socket(native, pair) == NULL)
		return;

	struct watch *watch = watch_of(native, pair);

	watch->doubted = watch->present;
	attend_soon(native, watch);
}

void
watch_assign(struct native *native, const struct pair *pair, const struct socket *socket)
{
	struct watch *watch = watch_of(native, pair);

	if (watch->generation == socket->generation)
		return;
	watch->generation = socket->generation;
	watch->present = watch->announced = false;
	watch->ending = 0;
}

/* The question that follows also tells the peer's node that it is watched. */
void
watch_open(struct native *native, struct pair *pair, uint32_t mark)
{
	struct watch *watch = watch_of(native, pair);

	watch_assign(native, pair, holder_of(native, pair));
	if (!watch->present) {
		watch->present = true;
		watch->life++;
		watch->mark = 0;
	}
	if (mark != 0)
		watch->mark = mark;
	watch->unanswered = watch->failure = 0;
	watch_doubt(native, pair);
}

void
watch_end(struct native *native, struct pair *pair, uint8_t ending)
{
	struct watch *watch = watch_of(native, pair);

	watch->present = false;
	if (watch->announced && watch->ending == 0)
		watch->ending = ending;
	/* So that whoever confirms the next message is seen to open. */
	if (pair->flow == NULL || pair->flow->tx.head == NULL)
		pair->tx_stream = 0;
	native->count.peers_gone++;
	attend_soon(native, watch);
}

bool
watch_tell(struct native *native, struct pair *pair)
{
	struct socket *socket = watch_socket(native, pair);

	if (socket == NULL || !socket->peer_events)
		return true;

	struct watch *watch = watch_of(native, pair);
	const struct peer peer = key_peer(pair->entry.key);
	const bool closed = watch->ending == ENDING_CLOSED;

	if (watch->ending != 0) {
		if (!socket->ops->event(socket, peer, closed ? PEER_CLOSED : PEER_RESET,
					closed ? 0 : -watch->ending))
			return false;
		watch->ending = 0;
		watch->announced = false;
	}
	if (watch->present && !watch->announced)
		watch->announced = socket->ops->event(socket, peer, PEER_OPENED, 0);
	return watch->announced == watch->present;
}

void
watch_take_first_ack(struct native *native, struct pair *pair)
{
	const struct socket *socket = holder_of(native, pair);

	if (socket_watches(socket) && pair->tx_generation == socket->generation)
		watch_open(native, pair, 0);
}

/* A refusal is not enough: a holder that has closed may still be sending what it had queued. */
void
watch_take_failure(struct native *native, struct pair *pair, int error)
{
	if (watch_socket(native, pair) != NULL && (error == -ETIMEDOUT || error == -EHOSTUNREACH))
		watch_of(native, pair)->failure = -error;
	watch_doubt(native, pair);
}

bool
watch_keeps(const struct native *native, const struct pair *pair, bool full)
{
	const struct watch *watch = watch_of(native, pair);

	if (watch_socket(native, pair) != NULL && (watch->present || watch->ending != 0))
		return true;
	return !full && native->watched > 0 && watch->farewells > 0 &&
	       holder_has_pair(native, pair);
}

void
watch_forget(struct native *native, const struct pair *pair)
{
	struct watch *watch = watch_of(native, pair);

	if (watch->generation == 0 && watch->farewells == 0)
		return;
	timer_stop(&native->watch_timers, &watch->timer);
	native->watched -= watch->farewells > 0;
	*watch = (struct watch){0};
}
