/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Long messages take turns for a socket's memory. Otherwise a sender that has just finished one
 * would take the freed room again, ahead of those that wait. socket->state is the first in line,
 * and the line is a ring through the receivers.
 */
#include "native/flow.h"

/* The application may be holding its memory until some other message comes, so a turn lapses. */
#define TURN_KEPT (20 * MILLISECOND)
/* Several probes long, so that loss alone does not have senders evict each other for ever. */
#define PATIENCE_PER_TIMEOUT 4
#define LOOKS_PER_PATIENCE 4

bool
line_allows(const struct native *native, const struct flow *flow)
{
	const struct flow *first = native->proto.ports[flow->port]->state;

	return first == NULL || first == flow || flow->rx.needs <= GRANT_INITIAL ||
	       native->netif->now - first->rx.line.first_since >= TURN_KEPT;
}

void
line_join(struct native *native, struct flow *flow)
{
	struct socket *socket = native->proto.ports[flow->port];
	struct flow *first = socket->state;
	struct line *line = &flow->rx.line;

	if (line->socket != NULL)
		return;
	if (first == NULL) {
		*line = (struct line){socket, flow, flow, native->netif->now};
		socket->state = flow;
		return;
	}
	*line = (struct line){.socket = socket, .next = first, .previous = first->rx.line.previous};
	line->previous->rx.line.next = flow;
	first->rx.line.previous = flow;
}

void
line_leave(struct native *native, struct flow *flow)
{
	struct line *line = &flow->rx.line;
	struct socket *socket = line->socket;
	struct flow *next = line->next;

	if (socket == NULL)
		return;
	line->socket = NULL;
	line->previous->rx.line.next = next;
	next->rx.line.previous = line->previous;
	if (next == flow) {
		socket->state = NULL;
	} else if (socket->state == flow) {
		socket->state = next;
		next->rx.line.first_since = native->netif->now;
		flow_wake_by(native, next, native->netif->now);
	}
}

bool
line_memory_is_wanted(struct socket *socket)
{
	return socket->state != NULL || socket->ops->room(socket) < GRANT_INITIAL;
}

/*
 * A sender may stop inside a message for as long as it likes, but not keep memory from others
 * meanwhile. It is told, and sends the message again. A token works once, so its message stays.
 */
uint64_t
line_check_arrival(struct native *native, struct flow *flow)
{
	struct receiver *rx = &flow->rx;
	uint64_t patience = rx->socket->timeout / PATIENCE_PER_TIMEOUT;
	uint64_t now = native->netif->now;

	if (rx->blocked || rx->resting_at != flow->pair->delivered) {
		rx->resting_at = flow->pair->delivered;
		rx->resting_since = now;
	} else if (now - rx->resting_since >= patience && rx->arrival.token == 0 &&
		   line_memory_is_wanted(rx->socket)) {
		native->count.evictions++;
		receiver_reject(native, flow, WIRE_RESET);
		return NEVER;
	}
	return now + patience / LOOKS_PER_PATIENCE + 1;
}
