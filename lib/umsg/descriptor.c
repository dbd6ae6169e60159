/* SPDX-License-Identifier: BSD-3-Clause */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "clock.h"
#include "descriptor.h"
#include "health.h"
#include "ops.h"
#include "threading.h"

static bool
has_something_to_show(const struct rte_umsg_ep *ep)
{
	return ep_has_deliveries(ep) || ep->ended_head != EP_NO_OP ||
	       (ep->notices | ep->old_notices) != 0 || ep->calls.due == 0 || ep->calls.overdue ||
	       ep_gone(ep);
}

int
ep_add_timer(struct rte_umsg_ep *ep)
{
	if (ep->timer_fd >= 0)
		return 0;

	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	if (fd < 0)
		return -errno;
	if (epoll_ctl(ep->poll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) <
	    0) {
		close(fd);
		return -ENOMEM;
	}
	ep->timer_fd = fd;
	ep->timer_at = CALLS_NEVER;
	return 0;
}

/* Setting a timer also quiets it. */
void
ep_set_timer(struct rte_umsg_ep *ep)
{
	const uint64_t due = ep->calls.due;

	if (ep->timer_fd < 0 || ep->timer_at == due)
		return;

	const struct itimerspec when = {.it_value = timespec_of(due != CALLS_NEVER ? due + 1 : 0)};

	ep->timer_at = due;
	timerfd_settime(ep->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

/*
 * After -EAGAIN an application may wait for an edge. So the engine is asked for the next one even
 * if the descriptor is readable, and what came before the asking gets an edge from here.
 */
void
ep_rearm_fd(struct rte_umsg_ep *ep, bool reading)
{
	UNCANCELLABLE;
	eventfd_t count;

	ep_drain_wakeups(ep);
	ep_ask_for_wakeup(ep, fd_wakes_on(ep));
	ep_reap(ep);
	ep_set_timer(ep);

	bool readable = has_something_to_show(ep);

	if (readable && (!ep->self_signalled || reading || ep->notices != 0))
		eventfd_write(ep->self_fd, 1);
	else if (!readable && ep->self_signalled)
		eventfd_read(ep->self_fd, &count);
	ep->self_signalled = readable;
}

void
ep_refresh_fd(struct rte_umsg_ep *ep)
{
	if (ep->poll_fd >= 0 && (!ep->self_signalled || !has_something_to_show(ep)))
		ep_rearm_fd(ep, false);
}

static int
open_fd(struct rte_umsg_ep *ep)
{
	struct epoll_event readable = {.events = EPOLLIN};

	if (ep->poll_fd >= 0)
		return ep->poll_fd;
	if (ep->step != NULL) /* nobody would step the engine while the thread slept */
		return -EOPNOTSUPP;
	if (ep->self_fd < 0)
		ep->self_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	int fd = ep->self_fd < 0 ? -1 : epoll_create1(EPOLL_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (epoll_ctl(fd, EPOLL_CTL_ADD, ep->wakeup_fd, &readable) < 0 ||
	    (!ep->between_nodes && epoll_ctl(fd, EPOLL_CTL_ADD, ep->control_fd, &readable) < 0) ||
	    epoll_ctl(fd, EPOLL_CTL_ADD, ep->self_fd, &readable) < 0) {
		int error = -errno;

		close(fd);
		return error;
	}
	ep->poll_fd = fd;

	int error = ep->calls.due != CALLS_NEVER ? ep_add_timer(ep) : 0;

	if (error < 0) {
		close(fd);
		ep->poll_fd = -1;
		return error;
	}
	ep_refresh_fd(ep);
	return fd;
}

int
rte_umsg_fd(struct rte_umsg_ep *ep)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, open_fd(ep));
}
