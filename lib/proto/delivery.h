/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a reliable protocol hands a socket what it has received. A call that returns false has put
 * the waiter in the socket's queue, or left it there. It gets proto_ops.retry when its chance
 * comes, and stays until socket_stop_waiting().
 */
#ifndef UMSG_PROTO_DELIVERY_H
#define UMSG_PROTO_DELIVERY_H

#include <rte_branch_prediction.h>

#include "proto/socket.h"

/* Up to here, one piece of an endpoint's memory is as good as any other. */
#define SHORT_MESSAGE_MAX (16u << 10)

/* Always returns false. `len` is 0 for what needs only a place among the deliveries. */
bool socket_wait(struct socket *socket, struct waiter *waiter, uint32_t len);
void socket_stop_waiting(struct waiter *waiter);

bool socket_reserve(struct socket *socket, struct waiter *waiter, struct arrival *arrival);
bool socket_commit(struct socket *socket, struct waiter *waiter, struct arrival *arrival);
void socket_abandon(struct socket *socket, struct arrival *arrival);

/* Whether messages wait for the socket's room, or the next one would. */
static inline bool
socket_room_is_wanted(struct socket *socket)
{
	return !TAILQ_EMPTY(&socket->queue.waiters) ||
	       socket->ops->room(socket) < SHORT_MESSAGE_MAX;
}

static inline bool
socket_admits(const struct socket *socket, const struct waiter *waiter, uint32_t len)
{
	return likely(len <= socket->queue.passing_max) || waiter == socket->queue.served;
}

/* Takes what it can, and never queues the waiter: offer the rest one message at a time. */
static inline struct run_part
socket_deliver_run(struct socket *socket, const struct waiter *waiter, struct peer from,
		   const uint8_t *records, uint32_t len)
{
	uint32_t longest = socket_admits(socket, waiter, socket->max_message)
				   ? socket->max_message
				   : socket->queue.passing_max;

	if (socket->ops->deliver_run == NULL)
		return (struct run_part){0};
	return socket->ops->deliver_run(socket, from, records, len, longest);
}

static inline bool
socket_deliver(struct socket *socket, struct waiter *waiter, struct peer from, const uint8_t *data,
	       uint32_t len)
{
	return likely(socket_admits(socket, waiter, len) &&
		      socket->ops->deliver(socket, from, data, len)) ||
	       socket_wait(socket, waiter, len);
}

#endif
