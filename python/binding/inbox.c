/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Receiving. Messages and replies come through one queue, so one thread at a time polls it and
 * files what it finds. The others *follow*: they sleep until that poll ends, and then look again.
 */
#include "binding.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include <linux/futex.h>

#define JAM_NS (100 * NS_PER_MS)
/* Events for one turn of an event loop. */
#define PUMP_BURST 64
#define YIELDING_NS 50000
/* After yielding in vain, it is left off for this many times as long as it took. */
#define YIELDING_PENALTY 16

void
inbox_drop(struct endpoint *self, struct arrivals *list, struct arrival *arrival)
{
	TAILQ_REMOVE(list, arrival, link);
	endpoint_release(self, &arrival->event.msg);
	PyMem_Free(arrival);
}

void
inbox_clear(struct endpoint *self)
{
	TAILQ_CONCAT(&self->messages, &self->replies, link);
	for (struct arrival *arrival = TAILQ_FIRST(&self->messages); arrival != NULL;) {
		struct arrival *next = TAILQ_NEXT(arrival, link);

		PyMem_Free(arrival);
		arrival = next;
	}
	TAILQ_INIT(&self->messages);
}

static bool
was_abandoned(struct endpoint *self, uint64_t cookie)
{
	if (PySet_GET_SIZE(self->abandoned) == 0)
		return false;

	PyObject *key = PyLong_FromUnsignedLongLong(cookie);
	const bool found = key != NULL && PySet_Discard(self->abandoned, key) == 1;

	/* For want of memory the reply is kept, as if it were wanted. */
	PyErr_Clear();
	Py_XDECREF(key);
	return found;
}

static void
file(struct endpoint *self, struct arrival *arrival)
{
	switch (arrival->event.type) {
	case RTE_UMSG_EV_REPLY:
		self->calls_under_way--;
		if (was_abandoned(self, arrival->event.cookie))
			break;
		TAILQ_INSERT_TAIL(&self->replies, arrival, link);
		return;
	case RTE_UMSG_EV_MESSAGE:
	case RTE_UMSG_EV_PEER_OPENED:
	case RTE_UMSG_EV_PEER_CLOSED:
	case RTE_UMSG_EV_PEER_RESET:
	case RTE_UMSG_EV_ALL_PEERS_RESET:
		self->unread_bytes += arrival->event.msg.len;
		TAILQ_INSERT_TAIL(&self->messages, arrival, link);
		return;
	default:
		break;
	}
	endpoint_release(self, &arrival->event.msg);
	PyMem_Free(arrival);
}

/*
 * Without the GIL. The library spins and then sleeps, which is slow where the peer needs this core
 * to answer. So this first yields for a while, unless that has just been of no use, or has given a
 * whole time slice to a thread that computes.
 */
static int
poll_one(struct endpoint *self, struct rte_umsg_ep *handle, struct rte_umsg_event *event, int ms)
{
	int count = rte_umsg_poll(handle, event, 1, 0);

	if (count != -EAGAIN || ms == 0)
		return count;

	const int64_t began = now_ns();
	int64_t took = 0;

	while (began >= self->yield_from && count == -EAGAIN && took < YIELDING_NS) {
		sched_yield();
		count = rte_umsg_poll(handle, event, 1, 0);
		took = now_ns() - began;
	}
	if (took >= YIELDING_NS)
		self->yield_from = began + MIN(took * YIELDING_PENALTY, SLICE_MS * NS_PER_MS);
	return count == -EAGAIN ? rte_umsg_poll(handle, event, 1, ms) : count;
}

static int
lead(struct endpoint *self, int ms)
{
	/* First, so that no event is taken and then lost. */
	struct arrival *arrival = PyMem_Malloc(sizeof(*arrival));

	if (arrival == NULL)
		return -ENOMEM;
	self->polling = true;

	const struct visit visit = endpoint_enter(self);
	const int count = poll_one(self, visit.handle, &arrival->event, ms);

	endpoint_leave(self, visit);
	self->polling = false;
	__atomic_fetch_add(&self->round, 1, __ATOMIC_RELAXED);
	if (self->followers > 0)
		syscall(SYS_futex, &self->round, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
	if (count > 0) {
		file(self, arrival);
		return 0;
	}
	PyMem_Free(arrival);
	return count == -EINTR ? 0 : count;
}

static int
follow(struct endpoint *self, int ms)
{
	const struct timespec limit = {.tv_nsec = ms * NS_PER_MS};
	const uint32_t round = self->round;

	self->followers++;

	PyThreadState *thread = PyEval_SaveThread();

	syscall(SYS_futex, &self->round, FUTEX_WAIT_PRIVATE, round, &limit, NULL, 0);
	PyEval_RestoreThread(thread);
	self->followers--;
	return -EAGAIN;
}

int
inbox_advance(struct endpoint *self, int64_t deadline)
{
	const int ms = (int)ms_until(deadline, SLICE_MS);

	return self->polling ? follow(self, ms) : lead(self, ms);
}

bool
inbox_is_jammed(struct endpoint *self)
{
	if (self->unread_bytes <= self->unread_limit)
		return false;
	if (self->crowded_since == 0)
		self->crowded_since = now_ns();
	return now_ns() - self->crowded_since > JAM_NS;
}

/* Returns the next message or peer event, None, or NULL with an exception. */
static PyObject *
take(struct endpoint *self, bool with_events)
{
	struct arrival *arrival;

	while ((arrival = TAILQ_FIRST(&self->messages)) != NULL && !with_events &&
	       arrival->event.type != RTE_UMSG_EV_MESSAGE)
		inbox_drop(self, &self->messages, arrival);
	if (arrival == NULL)
		Py_RETURN_NONE;
	/* Other threads may run during the copy. */
	TAILQ_REMOVE(&self->messages, arrival, link);

	const size_t len = arrival->event.msg.len;
	PyObject *item = arrival->event.type == RTE_UMSG_EV_MESSAGE
				 ? message_new(self, &arrival->event.msg)
				 : peer_event_new(&arrival->event);

	if (item == NULL) {
		TAILQ_INSERT_HEAD(&self->messages, arrival, link);
		return NULL;
	}
	self->unread_bytes -= len;
	self->crowded_since = 0;
	PyMem_Free(arrival);
	return item;
}

static PyObject *
receive(struct endpoint *self, int64_t deadline, bool with_events)
{
	int result = 0;

	/* Handlers run only while the message is still in the inbox, so that none is lost. */
	while (PyErr_CheckSignals() == 0 && endpoint_check(self)) {
		PyObject *item = take(self, with_events);

		if (item != Py_None)
			return item;
		Py_DECREF(item);
		if (result < 0 && (result != -EAGAIN || ms_until(deadline, 1) == 0))
			return fail(result);
		result = inbox_advance(self, deadline);
	}
	return NULL;
}

static char *timeout_keyword[] = {"timeout", NULL};

PyObject *
endpoint_recv(struct endpoint *self, PyObject *args, PyObject *keywords)
{
	int64_t deadline = NEVER;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O&:recv", timeout_keyword,
					 convert_deadline, &deadline))
		return NULL;
	return receive(self, deadline, false);
}

PyObject *
endpoint_poll(struct endpoint *self, PyObject *args, PyObject *keywords)
{
	int64_t deadline = NEVER;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O&:poll", timeout_keyword,
					 convert_deadline, &deadline))
		return NULL;
	return receive(self, deadline, true);
}

PyObject *
endpoint_take(struct endpoint *self, PyObject *with_events)
{
	return endpoint_check(self) ? take(self, with_events == Py_True) : NULL;
}

PyObject *
endpoint_pump(struct endpoint *self, PyObject *Py_UNUSED(unused))
{
	int result = 0;

	for (int i = 0; i < PUMP_BURST && result == 0; i++) {
		if (!endpoint_check(self))
			return NULL;
		result = inbox_advance(self, 0);
	}
	if (result == -EAGAIN && self->calls_under_way > 0 && inbox_is_jammed(self))
		result = -ENOBUFS;
	if (result < 0 && result != -EAGAIN)
		return fail(result);
	Py_RETURN_NONE;
}
