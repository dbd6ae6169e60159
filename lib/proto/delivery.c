/* SPDX-License-Identifier: BSD-3-Clause */
#include "proto/delivery.h"

#include <string.h>

#include "proto/proto.h"

static void
poll_soon(struct socket *socket)
{
	socket->queue.progress_at = *socket->proto->now;
	timer_arm(socket->proto->room_timers, &socket->queue.timer, 0);
}

bool
socket_wait(struct socket *socket, struct waiter *waiter, uint32_t len)
{
	waiter->len = len;
	waiter->needs_memory = len > SEND_INLINE_MAX;
	if (waiter->socket != NULL)
		return false;
	if (TAILQ_EMPTY(&socket->queue.waiters))
		poll_soon(socket);
	waiter->socket = socket;
	waiter->since = *socket->proto->now;
	TAILQ_INSERT_TAIL(&socket->queue.waiters, waiter, link);
	return false;
}

void
socket_stop_waiting(struct waiter *waiter)
{
	struct socket *socket = waiter->socket;

	if (socket == NULL)
		return;

	struct room_queue *queue = &socket->queue;

	if (queue->next_try == waiter)
		queue->next_try = TAILQ_NEXT(waiter, link);
	if (TAILQ_FIRST(&queue->waiters) == waiter) {
		memset(&queue->first, 0, sizeof(queue->first));
		queue->next_try = NULL;
	}
	TAILQ_REMOVE(&queue->waiters, waiter, link);
	waiter->socket = NULL;
	if (TAILQ_EMPTY(&queue->waiters))
		queue->passing_max = UINT32_MAX;
}

bool
socket_reserve(struct socket *socket, struct waiter *waiter, struct arrival *arrival)
{
	if (!socket_admits(socket, waiter, arrival->len) ||
	    !socket->ops->reserve(socket, arrival)) {
		socket_wait(socket, waiter, arrival->len);
		waiter->needs_memory = true;
		return false;
	}
	TAILQ_INSERT_TAIL(&socket->queue.arrivals, arrival, link);
	if (arrival->len > SHORT_MESSAGE_MAX && socket_room_is_wanted(socket))
		poll_soon(socket);
	return true;
}

bool
socket_commit(struct socket *socket, struct waiter *waiter, struct arrival *arrival)
{
	if (!socket->ops->commit(socket, arrival))
		return socket_wait(socket, waiter, 0);
	TAILQ_REMOVE(&socket->queue.arrivals, arrival, link);
	return true;
}

void
socket_abandon(struct socket *socket, struct arrival *arrival)
{
	TAILQ_REMOVE(&socket->queue.arrivals, arrival, link);
	socket->ops->abandon(socket, arrival);
}
