/* SPDX-License-Identifier: BSD-3-Clause */
#include <limits.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/futex.h>

#include "threading.h"

/* Most calls end within the spins. One that outlasts the yields is copying, or asking the node. */
#define LOCK_SPINS 2000
#define LOCK_YIELDS 20
#define LOCK_PAUSE_US 20

int
ep_nudge_fd(struct rte_umsg_ep *ep)
{
	/* With the sleeper's look at `interrupts`, this pairs with rte_umsg_interrupt(). */
	if (ep->threads.nudge_fd < 0)
		__atomic_store_n(&ep->threads.nudge_fd, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				 __ATOMIC_SEQ_CST);
	return ep->threads.nudge_fd;
}

/* By the bare system call, which is no place to be cancelled. */
static void
ring(int fd)
{
	if (fd >= 0)
		syscall(SYS_write, fd, &(eventfd_t){1}, sizeof(eventfd_t));
}

void
ep_clear_nudge(struct rte_umsg_ep *ep)
{
	syscall(SYS_read, ep->threads.nudge_fd, &(eventfd_t){0}, sizeof(eventfd_t));
}

void
ep_nudge(struct rte_umsg_ep *ep)
{
	struct threads *threads = &ep->threads;

	if (threads->watching && !threads->nudged)
		ring(threads->nudge_fd);
	threads->nudged = threads->watching;
}

int
rte_umsg_interrupt(struct rte_umsg_ep *ep)
{
	const int saved_errno = errno;

	if (ep == NULL)
		return -EINVAL;
	if ((__atomic_load_n(&ep->guard.flags, __ATOMIC_RELAXED) & GUARD_FORKED) != 0)
		return -ECHILD;
	__atomic_fetch_add(&ep->threads.interrupting, 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&ep->threads.interrupts, 1, __ATOMIC_SEQ_CST);
	ring(__atomic_load_n(&ep->threads.nudge_fd, __ATOMIC_SEQ_CST));
	/* Pairs with the acquire in ep_outlast_interrupts(). */
	__atomic_fetch_sub(&ep->threads.interrupting, 1, __ATOMIC_RELEASE);
	errno = saved_errno;
	return 0;
}

void
ep_outlast_interrupts(const struct rte_umsg_ep *ep)
{
	while (__atomic_load_n(&ep->threads.interrupting, __ATOMIC_ACQUIRE) != 0)
		usleep(LOCK_PAUSE_US);
}

/*
 * Giving the lock up is the plain store that ends every call, which wakes nobody. So one thread at
 * a time polls for it. The turnstile also keeps a busy thread from taking the lock back ahead of
 * that one.
 */
static void
lock(struct rte_umsg_ep *ep)
{
	pthread_mutex_lock(&ep->threads.turnstile);
	for (unsigned int tries = 0; !guard_try(&ep->guard); tries++) {
		if (tries >= LOCK_SPINS + LOCK_YIELDS) {
			UNCANCELLABLE;

			usleep(LOCK_PAUSE_US);
		} else if (tries >= LOCK_SPINS) {
			sched_yield();
		}
	}
	pthread_mutex_unlock(&ep->threads.turnstile);
}

int
ep_enter_carefully(struct rte_umsg_ep *ep)
{
	if (__atomic_load_n(&ep->guard.flags, __ATOMIC_RELAXED) != GUARD_SHARED)
		return guard_enter_carefully(&ep->guard);
	lock(ep);
	/* Nearly any call can free an operation or memory. */
	if (ep->threads.room_wanted)
		ep_nudge(ep);
	return 0;
}

static void
go_away(struct rte_umsg_ep *ep)
{
	ep->threads.away++;
	ep_leave(ep, 0);
}

static void
come_back(struct rte_umsg_ep *ep)
{
	lock(ep);
	ep->threads.away--;
}

void
ep_give_way(struct rte_umsg_ep *ep)
{
	go_away(ep);
	come_back(ep);
}

static void
await_next_round(struct rte_umsg_ep *ep, const struct timespec *limit)
{
	const uint32_t round = ep->threads.round;

	go_away(ep);
	syscall(SYS_futex, &ep->threads.round, FUTEX_WAIT_PRIVATE, round, limit, NULL, 0);
	come_back(ep);
}

void
ep_sleep_among_threads(struct rte_umsg_ep *ep, struct pollfd *fds, nfds_t count,
		       const struct timespec *limit)
{
	UNCANCELLABLE;
	struct threads *threads = &ep->threads;

	if (threads->watching) {
		if (fds[1].fd >= 0 && !threads->watching_control)
			ep_nudge(ep);
		await_next_round(ep, limit);
		return;
	}
	threads->watching = true;
	threads->watching_control = fds[1].fd >= 0;
	go_away(ep);
	ppoll(fds, count, limit, NULL);
	come_back(ep);
	threads->watching = threads->nudged = false;
	threads->round++;
	if (threads->away > 0)
		syscall(SYS_futex, &threads->round, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
