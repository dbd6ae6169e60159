/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/wait.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

int
wait_watch(const struct wait *wait, int fd)
{
	return epoll_ctl(wait->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

int
wait_open(struct wait *wait, struct domain *domain, enum fi_wait_obj kind)
{
	*wait = (struct wait){.domain = domain, .wakeup = -1, .epoll = -1, .timer = -1};
	if (kind == FI_WAIT_NONE)
		return 0;
	if (kind != FI_WAIT_UNSPEC && kind != FI_WAIT_YIELD && kind != FI_WAIT_FD)
		return -FI_ENOSYS;
	wait->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (wait->wakeup < 0)
		return -errno;
	if (kind != FI_WAIT_FD)
		return 0;
	wait->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (wait->epoll >= 0)
		wait->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (wait->timer >= 0 && wait_watch(wait, wait->wakeup) == 0 &&
	    wait_watch(wait, wait->timer) == 0)
		return 0;

	int status = -errno;

	wait_close(wait);
	return status;
}

void
wait_close(struct wait *wait)
{
	const int fds[] = {wait->wakeup, wait->epoll, wait->timer};

	for (size_t i = 0; i < sizeof(fds) / sizeof(*fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
}

int
wait_control(const struct wait *wait, int command, void *argument)
{
	if (command == FI_GETWAITOBJ) {
		const enum fi_wait_obj hidden = wait->wakeup >= 0 ? FI_WAIT_UNSPEC : FI_WAIT_NONE;

		*(enum fi_wait_obj *)argument = wait->epoll >= 0 ? FI_WAIT_FD : hidden;
		return 0;
	}
	if (command != FI_GETWAIT)
		return -FI_ENOSYS;
	if (wait->epoll < 0)
		return -FI_ENODATA;
	*(int *)argument = wait->epoll;
	return 0;
}
