/* SPDX-License-Identifier: BSD-3-Clause */
/* Event queues. Every control operation is synchronous, so one holds only what is written to it. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fabric/calls.h"
#include "fabric/endpoint.h"
#include "fabric/provider.h"

#define EVENTS_MIN 1024

struct event {
	STAILQ_ENTRY(event) link;
	uint32_t type;
	size_t len;
	char bytes[];
};

struct eq {
	struct fid_eq fid;
	struct fabric *fabric;
	pthread_mutex_t lock;
	STAILQ_HEAD(, event) events;
	size_t room;
	int fd; /* an eventfd, readable while there are events */
	bool writable;
};

static void
drop_first(struct eq *eq)
{
	struct event *event = STAILQ_FIRST(&eq->events);
	eventfd_t ignored;

	STAILQ_REMOVE_HEAD(&eq->events, link);
	free(event);
	eq->room++;
	if (STAILQ_EMPTY(&eq->events))
		eventfd_read(eq->fd, &ignored);
}

static ssize_t
eq_read(struct fid_eq *fid, uint32_t *type, void *buffer, size_t len, uint64_t flags)
{
	struct eq *eq = container_of(fid, struct eq, fid);
	ssize_t result = -FI_EAGAIN;

	pthread_mutex_lock(&eq->lock);

	const struct event *event = STAILQ_FIRST(&eq->events);

	if (event != NULL && len < event->len) {
		result = -FI_ETOOSMALL;
	} else if (event != NULL) {
		*type = event->type;
		memcpy(buffer, event->bytes, event->len);
		result = (ssize_t)event->len;
		if (!(flags & FI_PEEK))
			drop_first(eq);
	}
	pthread_mutex_unlock(&eq->lock);
	return result;
}

static ssize_t
eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t
eq_write(struct fid_eq *fid, uint32_t type, const void *buffer, size_t len, uint64_t flags)
{
	struct eq *eq = container_of(fid, struct eq, fid);
	ssize_t result = -FI_EAGAIN;
	struct event *event;

	if (!eq->writable || len > INJECT_MAX)
		return -FI_EINVAL;
	event = malloc(sizeof(*event) + len);
	if (event == NULL)
		return -FI_ENOMEM;
	event->type = type;
	event->len = len;
	memcpy(event->bytes, buffer, len);
	pthread_mutex_lock(&eq->lock);
	if (eq->room > 0) {
		eq->room--;
		STAILQ_INSERT_TAIL(&eq->events, event, link);
		eventfd_write(eq->fd, 1);
		result = (ssize_t)len;
	} else {
		free(event);
	}
	pthread_mutex_unlock(&eq->lock);
	return result;
}

static bool
await_event(const struct eq *eq, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = eq->fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static ssize_t
eq_sread(struct fid_eq *fid, uint32_t *type, void *buffer, size_t len, int timeout_ms,
	 uint64_t flags)
{
	await_event(container_of(fid, struct eq, fid), timeout_ms);
	return eq_read(fid, type, buffer, len, flags);
}

int
eq_trywait(struct fid *fid)
{
	return await_event(container_of(fid, struct eq, fid.fid), 0) ? -FI_EAGAIN : 0;
}

static const char *
eq_strerror(struct fid_eq *fid, int error, const void *data, char *text, size_t size)
{
	return error_text(error, text, size);
}

static int
eq_control(struct fid *fid, int command, void *argument)
{
	const int fd = container_of(fid, struct eq, fid.fid)->fd;

	return wait_control(&(struct wait){.wakeup = fd, .epoll = fd}, command, argument);
}

static int
eq_close(struct fid *fid)
{
	struct eq *eq = container_of(fid, struct eq, fid.fid);

	while (!STAILQ_EMPTY(&eq->events))
		drop_first(eq);
	close(eq->fd);
	eq->fabric->users--;
	free(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = FID_OPS(eq_close, UNSUPPORTED, eq_control);

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = eq_write,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

int
eq_open(struct fid_fabric *fabric_fid, struct fi_eq_attr *attr, struct fid_eq **fid, void *context)
{
	struct eq *eq;

	if (attr->wait_obj != FI_WAIT_NONE && attr->wait_obj != FI_WAIT_UNSPEC &&
	    attr->wait_obj != FI_WAIT_FD && attr->wait_obj != FI_WAIT_YIELD)
		return -FI_ENOSYS;
	eq = calloc(1, sizeof(*eq));
	if (eq == NULL)
		return -FI_ENOMEM;
	eq->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (eq->fd < 0) {
		free(eq);
		return -errno;
	}
	eq->fid = (struct fid_eq){{FI_CLASS_EQ, context, &eq_fid_ops}, &eq_ops};
	eq->fabric = container_of(fabric_fid, struct fabric, fid);
	eq->fabric->users++;
	eq->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	STAILQ_INIT(&eq->events);
	eq->room = attr->size > EVENTS_MIN ? attr->size : EVENTS_MIN;
	eq->writable = attr->flags & FI_WRITE;
	*fid = &eq->fid;
	return 0;
}
