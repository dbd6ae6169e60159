/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/scheduler.h"

#include <rte_common.h>

#include "proto/delivery.h"
#include "proto/proto.h"

/* Readers do not say when they make room. A queue is polled less often the longer it has stood. */
#define POLL_MIN MICROSECOND
#define POLL_MAX MILLISECOND
#define POLLS_PER_STANDSTILL 8
/* Bounds on the sockets of one step, and on the waiters, arrivals and vain tries of one poll. */
#define BURST 64
#define FAILURES_MAX 4
#define GRACE_MAX SECOND
#define PATIENCE_MIN (20 * MILLISECOND)

static void
send_to_back(struct socket *socket, struct waiter *waiter)
{
	bool needs_memory = waiter->needs_memory;

	socket_stop_waiting(waiter);
	socket_wait(socket, waiter, waiter->len);
	waiter->needs_memory = needs_memory;
}

/* A waiter delivers all that it can. If it has more, it then queues again. */
static bool
serve(struct socket *socket, struct waiter *waiter, uint64_t now)
{
	if (!socket->proto->ops->retry(socket->proto, waiter))
		return false;
	socket->queue.progress_at = now;
	if (waiter->socket != NULL)
		send_to_back(socket, waiter);
	return true;
}

static void
serve_in_order(struct socket *socket, uint64_t now)
{
	struct room_queue *queue = &socket->queue;

	for (unsigned int i = 0, failures = 0; i < BURST && failures < FAILURES_MAX; i++) {
		struct waiter *first = queue->served = TAILQ_FIRST(&queue->waiters);

		if (first == NULL || socket->ops->room(socket) == 0)
			break;
		if (serve(socket, first, now) || first->socket == NULL)
			continue;
		if (first->needs_memory || TAILQ_NEXT(first, link) == NULL)
			break;
		/* It lacks neither memory nor a place, so it waits for another in the queue. */
		send_to_back(socket, first);
		failures++;
	}
	queue->served = NULL;
}

/*
 * A reader that has caught up may be keeping its memory until some other message comes, so the
 * others must not be held back any longer. They all get a try before it counts as behind again.
 */
static bool
reader_is_behind(struct socket *socket, uint64_t now)
{
	struct room_queue *queue = &socket->queue;
	uint32_t read = 0;
	uint32_t unread = socket->ops->unread != NULL ? socket->ops->unread(socket, &read) : 0;

	if (queue->first.behind_until == 0 && unread > 0 && queue->next_try == NULL) {
		queue->first.behind_since = now;
		queue->first.behind_until = NEVER;
		queue->first.backlog_end = read + unread;
	}
	/* It still holds the last message, for about as long as it took over the others. */
	if (queue->first.behind_until == NEVER && (int32_t)(read - queue->first.backlog_end) >= 0)
		queue->first.behind_until =
			now + RTE_MIN(2 * (now - queue->first.behind_since), GRACE_MAX);
	if (queue->first.behind_until != 0 && now >= queue->first.behind_until) {
		queue->first.behind_until = 0;
		queue->next_try = NULL;
	}
	return queue->first.behind_until != 0;
}

static uint32_t
longest_to_pass(struct socket *socket, const struct waiter *first, uint64_t now)
{
	uint32_t shorter = RTE_MAX(first->len, SEND_INLINE_MAX + 1u) - 1;
	/* What is still arriving will soon be read, and long messages must not take its place. */
	uint64_t patience = TAILQ_EMPTY(&socket->queue.arrivals) ? PATIENCE_MIN : socket->timeout;

	if (!first->needs_memory)
		return UINT32_MAX;
	if (reader_is_behind(socket, now))
		return SEND_INLINE_MAX;
	return now - socket->queue.first.since < patience ? RTE_MIN(shorter, SHORT_MESSAGE_MAX)
							  : shorter;
}

static void
serve_passers(struct socket *socket, struct waiter *first, uint64_t now)
{
	struct room_queue *queue = &socket->queue;

	if (queue->next_try == NULL)
		queue->next_try = TAILQ_NEXT(first, link);
	for (unsigned int i = 0, failures = 0;
	     i < BURST && failures < FAILURES_MAX && queue->next_try != NULL; i++) {
		struct waiter *waiter = queue->next_try;

		queue->next_try = TAILQ_NEXT(waiter, link);
		if (waiter->len <= queue->passing_max)
			failures += socket->ops->room(socket) == 0 || !serve(socket, waiter, now);
	}
}

/* A sender may stop inside a message for as long as it likes, but not keep others waiting. */
static void
evict_one(struct socket *socket, uint64_t waited, uint64_t now)
{
	struct room_queue *queue = &socket->queue;

	for (unsigned int i = 0; i < BURST && !TAILQ_EMPTY(&queue->arrivals); i++) {
		struct arrival *arrival = TAILQ_FIRST(&queue->arrivals);

		if (socket->proto->ops->evict(socket->proto, arrival, waited)) {
			queue->progress_at = now;
			return;
		}
		if (TAILQ_NEXT(arrival, link) == NULL)
			return;
		TAILQ_REMOVE(&queue->arrivals, arrival, link);
		TAILQ_INSERT_TAIL(&queue->arrivals, arrival, link);
	}
}

/* Returns whether to poll again. */
static bool
poll_queue(struct socket *socket, uint64_t now)
{
	struct room_queue *queue = &socket->queue;

	serve_in_order(socket, now);

	struct waiter *first = TAILQ_FIRST(&queue->waiters);

	if (first == NULL) {
		if (TAILQ_EMPTY(&queue->arrivals) || !socket_room_is_wanted(socket))
			return false;
		evict_one(socket, 0, now);
		return true;
	}
	if (queue->first.since == 0)
		queue->first.since = now;
	queue->passing_max = longest_to_pass(socket, first, now);
	serve_passers(socket, first, now);
	if (first->needs_memory && queue->progress_at != now)
		evict_one(socket, now - first->since, now);
	return true;
}

void
scheduler_run(struct timers *timers, uint64_t now)
{
	struct timer *timer;

	for (unsigned int i = 0; i < BURST && (timer = timers_expire(timers, now)) != NULL; i++) {
		struct socket *socket = container_of(timer, struct socket, queue.timer);
		struct room_queue *queue = &socket->queue;
		bool again = poll_queue(socket, now);
		uint64_t interval = (now - queue->progress_at) / POLLS_PER_STANDSTILL;

		timer_stop(timers, timer);
		if (again)
			timer_arm(timers, timer, now + RTE_MIN(interval + POLL_MIN, POLL_MAX));
	}
}
