/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The extension module umsg._umsg.
 *
 * The GIL guards the fields here. A thread uses the handle without it only between endpoint_enter()
 * and endpoint_leave(), which close() outlasts. Whenever a thread has been without the GIL, or has
 * run Python code, the endpoint may have been closed.
 *
 * Python never sees the endpoint's memory: a message is copied as it is handed out. No view could
 * be kept true, since the parent of a forked child goes on reusing that memory.
 */
#ifndef UMSG_PYTHON_BINDING_H
#define UMSG_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <sys/queue.h>

#include <rte_umsg.h>

/* A signal does not end the library's waits, so they are cut this short to let handlers run. */
#define SLICE_MS 100
#define NS_PER_MS INT64_C(1000000)
#define NEVER INT64_MAX

/* For a PyMethodDef. */
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* An event that has been polled and not yet handed out. Its message is still borrowed. */
struct arrival {
	TAILQ_ENTRY(arrival) link;
	struct rte_umsg_event event;
};

TAILQ_HEAD(arrivals, arrival);

struct endpoint {
	PyObject ob_base;
	struct rte_umsg_ep *handle; /* NULL from the start of close() */
	unsigned int forks;         /* `fork_count` when it was opened */
	unsigned int inside;        /* threads that use `handle` without the GIL */
	PyObject *last_text;        /* the latest numeric destination */
	struct rte_umsg_addr last_addr;

	/* inbox.c */
	struct arrivals messages, replies;
	uint64_t unread_bytes, unread_limit;
	int64_t crowded_since; /* 0, or since when `messages` has been over the limit and unread */
	bool polling;
	int64_t yield_from; /* belongs to the thread that is polling */
	unsigned int followers;
	uint32_t round; /* a futex, which counts polls */

	/* call.c and inbox.c */
	uint64_t calls_made;
	uint32_t calls_under_way;
	PyObject *abandoned; /* a set of cookies */
};

struct message {
	PyObject ob_base;
	PyObject *data;
	struct rte_umsg_addr from;
	bool is_call;
	/* The library needs a request until it is answered. `owner` is NULL from then on. */
	struct endpoint *owner;
	struct rte_umsg_msg request;
};

/* module.c */

/* How many forks lie between the process that loaded the module and this one. */
extern unsigned int fork_count;

/* errors.c. Errors are negative, as the library gives them. */

/* Returns a new OSError. `text` is NULL for the library's, and `subject` may be NULL. */
PyObject *error_new(int error, const char *text, PyObject *subject);
/* These raise, and return NULL. */
PyObject *fail_with(int error, const char *text, PyObject *subject);
PyObject *fail(int error);

/* arguments.c. The converters are for "O&". */

int64_t now_ns(void);
/* From a timeout in seconds, or None, to an int64_t on the clock of now_ns(). */
int convert_deadline(PyObject *timeout, void *deadline);
/* To a contiguous Py_buffer, which the caller releases. */
int convert_payload(PyObject *object, void *view);
/* Rounded up, from 0 to `most`. */
int64_t ms_until(int64_t deadline, int64_t most);
/* Returns 0, 1 if it had to look a name up, or -1 with an exception. */
int address_read(PyObject *text, struct rte_umsg_addr *addr);
PyObject *address_text(const struct rte_umsg_addr *addr);

/* errand.c: the library's calls that cannot be cut into slices. */

/* These return false, with an exception, if a signal's handler raises one. */
bool errand_open(const char *node, const char *local, const struct rte_umsg_conf *conf,
		 struct rte_umsg_ep **handle, int *result);
bool errand_close(struct rte_umsg_ep *handle, int *result);
/* Waits only briefly, and runs no Python code. */
void errand_discard(struct rte_umsg_ep *handle);

/* endpoint.c */

extern PyTypeObject endpoint_type;

static inline bool
endpoint_is_usable(const struct endpoint *self)
{
	return self->handle != NULL && self->forks == fork_count;
}

/* The same, but raises. */
bool endpoint_check(const struct endpoint *self);
/* Returns false with an exception. */
bool endpoint_destination(struct endpoint *self, PyObject *text, struct rte_umsg_addr *addr);
void endpoint_release(struct endpoint *self, struct rte_umsg_msg *msg);

struct visit {
	struct rte_umsg_ep *handle;
	PyThreadState *thread;
};

/* Gives up the GIL. The endpoint must be usable. */
static inline struct visit
endpoint_enter(struct endpoint *self)
{
	struct visit visit = {.handle = self->handle};

	__atomic_fetch_add(&self->inside, 1, __ATOMIC_RELAXED);
	visit.thread = PyEval_SaveThread();
	return visit;
}

static inline void
endpoint_leave(struct endpoint *self, struct visit visit)
{
	/* First, since a daemon thread never gets the GIL back once the interpreter is exiting.
	 * This pairs with the acquire in retire(). */
	__atomic_fetch_sub(&self->inside, 1, __ATOMIC_RELEASE);
	PyEval_RestoreThread(visit.thread);
}

/* send.c */

PyObject *endpoint_send(struct endpoint *self, PyObject *args, PyObject *keywords);
PyObject *endpoint_reply(struct endpoint *self, PyObject *args, PyObject *keywords);
PyObject *endpoint_refuse(struct endpoint *self, PyObject *args, PyObject *keywords);
PyObject *endpoint_flush(struct endpoint *self, PyObject *args, PyObject *keywords);
PyObject *endpoint_failures(struct endpoint *self, PyObject *unused);

/* inbox.c */

/*
 * Files the next event, or waits while another thread does, for a slice at most. Returns 0, -EAGAIN
 * or another error of rte_umsg_poll().
 */
int inbox_advance(struct endpoint *self, int64_t deadline);
/* Whether unread messages have long held so much memory that a reply may find none. */
bool inbox_is_jammed(struct endpoint *self);
void inbox_drop(struct endpoint *self, struct arrivals *list, struct arrival *arrival);
/* For an endpoint that is no longer usable. */
void inbox_clear(struct endpoint *self);
PyObject *endpoint_recv(struct endpoint *self, PyObject *args, PyObject *keywords);
PyObject *endpoint_poll(struct endpoint *self, PyObject *args, PyObject *keywords);
PyObject *endpoint_take(struct endpoint *self, PyObject *with_events);
PyObject *endpoint_pump(struct endpoint *self, PyObject *unused);

/* call.c */

PyObject *endpoint_call(struct endpoint *self, PyObject *args, PyObject *keywords);
PyObject *endpoint_post_call(struct endpoint *self, PyObject *args);
PyObject *endpoint_take_reply(struct endpoint *self, PyObject *unused);
PyObject *endpoint_abandon(struct endpoint *self, PyObject *cookie);

/* message.c */

extern PyTypeObject message_type, peer_event_type;
extern PyStructSequence_Desc peer_event_description;

/* Copies a borrowed message and takes it over. On failure the caller still has it. */
PyObject *message_new(struct endpoint *owner, struct rte_umsg_msg *msg);
PyObject *peer_event_new(const struct rte_umsg_event *event);

#endif
