/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Calls. They are posted, since rte_umsg_call() ends with its wait, and so could not go on after a
 * signal's handler has returned.
 */
#include "binding.h"

#include <sys/param.h>

/* Room to send ends no wait for an event, so a call that has none tries again this often. */
#define ROOM_PAUSE_NS (5 * NS_PER_MS)

/* Returns 0, -EAGAIN or another error of rte_umsg_post(). */
static int
post(struct endpoint *self, const struct rte_umsg_addr *to, const Py_buffer *data, int64_t deadline,
     uint64_t *cookie)
{
	if (self->calls_under_way++ == 0)
		self->crowded_since = 0;
	*cookie = ++self->calls_made;

	const struct rte_umsg_op op = {
		.to = to,
		.iov = &(struct iovec){data->buf, (size_t)data->len},
		.iovcnt = 1,
		.flags = RTE_UMSG_OP_CALL,
		.cookie = *cookie,
		.timeout_ms = deadline == NEVER ? -1 : ms_until(deadline, INT64_MAX)};
	const struct visit visit = endpoint_enter(self);
	const int count = rte_umsg_post(visit.handle, &op, 1);

	endpoint_leave(self, visit);
	if (count > 0)
		return 0;
	self->calls_under_way--;
	return count;
}

static struct arrival *
find_reply(const struct endpoint *self, uint64_t cookie)
{
	struct arrival *arrival;

	TAILQ_FOREACH(arrival, &self->replies, link) {
		if (arrival->event.cookie == cookie)
			break;
	}
	return arrival;
}

/* Ends a call, and has its event dropped, now or when it comes. A pending exception stays. */
static void
abandon(struct endpoint *self, uint64_t cookie)
{
	struct arrival *arrival = find_reply(self, cookie);
	PyObject *type, *value, *traceback;

	if (arrival != NULL) {
		inbox_drop(self, &self->replies, arrival);
		return;
	}
	PyErr_Fetch(&type, &value, &traceback);

	PyObject *key = PyLong_FromUnsignedLongLong(cookie);

	if (key != NULL && PySet_Add(self->abandoned, key) == 0 && endpoint_is_usable(self))
		rte_umsg_call_cancel(self->handle, cookie);
	Py_XDECREF(key);
	PyErr_Restore(type, value, traceback);
}

static PyObject *
take_reply(struct endpoint *self, struct arrival *arrival)
{
	struct rte_umsg_event event = arrival->event;

	TAILQ_REMOVE(&self->replies, arrival, link);
	PyMem_Free(arrival);

	PyObject *reply = message_new(self, &event.msg);

	if (reply == NULL)
		endpoint_release(self, &event.msg);
	return reply;
}

/* The library ends the call at its deadline, so this needs none. */
static PyObject *
await_reply(struct endpoint *self, uint64_t cookie, PyObject *to)
{
	int result = 0;

	while (PyErr_CheckSignals() == 0 && endpoint_check(self)) {
		struct arrival *arrival = find_reply(self, cookie);

		if (arrival != NULL && arrival->event.status == 0)
			return take_reply(self, arrival);
		if (arrival != NULL)
			result = arrival->event.status;
		else if (result == -EAGAIN)
			result = inbox_is_jammed(self) ? -ENOBUFS : 0;
		if (result < 0) {
			fail_with(result, NULL, to);
			break;
		}
		result = inbox_advance(self, NEVER);
	}
	abandon(self, cookie);
	return NULL;
}

/* Returns false with an exception. Room comes by polling, which ends the calls that are over. */
static bool
post_patiently(struct endpoint *self, PyObject *to, const Py_buffer *data, int64_t deadline,
	       uint64_t *cookie)
{
	struct rte_umsg_addr addr;
	int polled = 0;

	if (!endpoint_destination(self, to, &addr))
		return false;
	while (endpoint_check(self)) {
		int result = post(self, &addr, data, deadline, cookie);

		if (result == 0)
			return true;
		if (result == -EAGAIN && polled < 0 && polled != -EAGAIN)
			result = polled;
		if (result != -EAGAIN || ms_until(deadline, 1) == 0) {
			fail_with(result, NULL, to);
			break;
		}
		if (PyErr_CheckSignals() < 0 || !endpoint_check(self))
			break;
		polled = inbox_advance(self, MIN(deadline, now_ns() + ROOM_PAUSE_NS));
	}
	return false;
}

PyObject *
endpoint_call(struct endpoint *self, PyObject *args, PyObject *keywords)
{
	static char *names[] = {"to", "data", "timeout", NULL};
	int64_t deadline = NEVER;
	uint64_t cookie = 0;
	Py_buffer data;
	PyObject *to;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO&|O&:call", names, &to, convert_payload,
					 &data, convert_deadline, &deadline))
		return NULL;

	const bool posted = post_patiently(self, to, &data, deadline, &cookie);

	PyBuffer_Release(&data);
	return posted ? await_reply(self, cookie, to) : NULL;
}

PyObject *
endpoint_post_call(struct endpoint *self, PyObject *args)
{
	struct rte_umsg_addr addr;
	PyObject *to, *posted = NULL;
	uint64_t cookie = 0;
	int64_t deadline;
	Py_buffer data;

	if (!PyArg_ParseTuple(args, "OO&O&:call", &to, convert_payload, &data, convert_deadline,
			      &deadline))
		return NULL;
	if (endpoint_destination(self, to, &addr) && endpoint_check(self)) {
		const int error = post(self, &addr, &data, deadline, &cookie);

		posted = error < 0 ? fail_with(error, NULL, to)
				   : PyLong_FromUnsignedLongLong(cookie);
	}
	PyBuffer_Release(&data);
	return posted;
}

PyObject *
endpoint_take_reply(struct endpoint *self, PyObject *Py_UNUSED(unused))
{
	struct arrival *arrival = TAILQ_FIRST(&self->replies);

	if (arrival == NULL || !endpoint_is_usable(self))
		Py_RETURN_NONE;

	const struct rte_umsg_event event = arrival->event;
	PyObject *outcome;

	if (event.status < 0) {
		inbox_drop(self, &self->replies, arrival);

		PyObject *server = address_text(&event.msg.from);

		outcome = server != NULL ? error_new(event.status, NULL, server) : NULL;
		Py_XDECREF(server);
	} else if ((outcome = take_reply(self, arrival)) == NULL) {
		PyErr_Clear();
		outcome = error_new(-ENOMEM, NULL, NULL);
	}
	return Py_BuildValue("KN", (unsigned long long)event.cookie, outcome);
}

PyObject *
endpoint_abandon(struct endpoint *self, PyObject *cookie)
{
	const uint64_t number = PyLong_AsUnsignedLongLong(cookie);

	if (PyErr_Occurred())
		return NULL;
	abandon(self, number);
	Py_RETURN_NONE;
}
