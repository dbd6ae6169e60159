/* SPDX-License-Identifier: BSD-3-Clause */
/* umsg.Endpoint: its opening, its closing and its table of methods. */
#include "binding.h"

#include <sys/param.h>

/* The defaults that rte_umsg.h states. */
#define DEFAULT_MAX_MESSAGE (16u << 20)
#define SPARE_MEMORY (2u << 20)

#define CLOSE_PAUSE_US 200

bool
endpoint_check(const struct endpoint *self)
{
	if (self->handle == NULL)
		fail_with(-EBADF, "the endpoint is closed", NULL);
	else if (self->forks != fork_count)
		fail(-ECHILD);
	else
		return true;
	return false;
}

bool
endpoint_destination(struct endpoint *self, PyObject *text, struct rte_umsg_addr *addr)
{
	if (text == self->last_text) {
		*addr = self->last_addr;
		return true;
	}

	const int looked_up = address_read(text, addr);

	if (looked_up == 0 && PyUnicode_CheckExact(text)) {
		self->last_addr = *addr;
		Py_XSETREF(self->last_text, Py_NewRef(text));
	}
	return looked_up >= 0;
}

void
endpoint_release(struct endpoint *self, struct rte_umsg_msg *msg)
{
	/* Whoever holds the library's lock needs no GIL to give it up. */
	if (endpoint_is_usable(self))
		rte_umsg_release(self->handle, msg);
}

/* Converters for "O&". A value past the field's range is left for the library to refuse by name. */

static int
convert_size(PyObject *object, void *size)
{
	const Py_ssize_t value = PyNumber_AsSsize_t(object, NULL);

	if (value < 0 && !PyErr_Occurred())
		PyErr_SetString(PyExc_ValueError, "sizes and queue_depth cannot be negative");
	*(uint64_t *)size = value;
	return value >= 0;
}

static int
convert_count(PyObject *object, void *count)
{
	uint64_t size;
	const int converted = convert_size(object, &size);

	*(uint32_t *)count = MIN(size, UINT32_MAX);
	return converted;
}

static int
convert_period(PyObject *object, void *ms)
{
	const double seconds = object == Py_None ? 0 : PyFloat_AsDouble(object);

	if (object != Py_None && !(seconds > 0 && seconds * 1000 <= UINT32_MAX)) {
		if (!PyErr_Occurred())
			PyErr_SetString(PyExc_ValueError, "peer_timeout and keepalive are seconds, "
							  "over 0 and up to 49 days");
		return 0;
	}
	*(uint32_t *)ms = (uint32_t)ceil(seconds * 1000);
	return 1;
}

/* Past this, unread messages may leave no memory for a reply. */
static uint64_t
unread_limit(const struct rte_umsg_conf *conf)
{
	const uint64_t longest = conf->max_message != 0 ? conf->max_message : DEFAULT_MAX_MESSAGE;
	const uint64_t memory =
		conf->recv_memory != 0 ? conf->recv_memory : 2 * longest + SPARE_MEMORY;

	return MAX(memory - MIN(longest, memory), memory / 2);
}

static PyObject *
open_endpoint(PyTypeObject *type, const char *node, const char *local,
	      const struct rte_umsg_conf *conf)
{
	struct endpoint *self = (struct endpoint *)type->tp_alloc(type, 0);
	int result;

	if (self == NULL)
		return NULL;
	TAILQ_INIT(&self->messages);
	TAILQ_INIT(&self->replies);
	self->forks = fork_count;
	self->abandoned = PySet_New(NULL);
	if (self->abandoned != NULL && errand_open(node, local, conf, &self->handle, &result)) {
		if (result == 0) {
			self->unread_limit = unread_limit(conf);
			return (PyObject *)self;
		}
		fail_with(result, result == -EINVAL ? rte_umsg_open_check(node, local, conf) : NULL,
			  NULL);
	}
	Py_DECREF(self);
	return NULL;
}

static PyObject *
endpoint_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	static char *names[] = {"local",       "node",         "reattach",    "share_port",
				"peer_events", "max_message",  "send_memory", "recv_memory",
				"queue_depth", "peer_timeout", "keepalive",   NULL};
	int reattach = false, share_port = false, peer_events = false;
	struct rte_umsg_conf conf = {0};
	const char *node = NULL, *letters = NULL;
	PyObject *local = Py_None, *self = NULL;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|Oz$pppO&O&O&O&O&O&:Endpoint", names,
					 &local, &node, &reattach, &share_port, &peer_events,
					 convert_count, &conf.max_message, convert_size,
					 &conf.send_memory, convert_size, &conf.recv_memory,
					 convert_count, &conf.queue_depth, convert_period,
					 &conf.timeout_ms, convert_period, &conf.keepalive_ms))
		return NULL;
	conf.flags = RTE_UMSG_F_THREAD_SAFE | (reattach ? RTE_UMSG_F_REATTACH : 0) |
		     (share_port ? RTE_UMSG_F_SHARE_PORT : 0) |
		     (peer_events ? RTE_UMSG_F_PEER_EVENTS : 0);
	local = PyLong_Check(local) ? PyObject_Str(local) : Py_NewRef(local);
	if (local != NULL && PyArg_Parse(local, "z:Endpoint", &letters))
		self = open_endpoint(type, node, letters != NULL ? letters : "0", &conf);
	Py_XDECREF(local);
	return self;
}

/* Marks the endpoint closed, and returns what is left to close once no thread uses it, or NULL. */
static struct rte_umsg_ep *
retire(struct endpoint *self)
{
	struct rte_umsg_ep *handle = self->handle;

	self->handle = NULL;
	if (self->forks != fork_count) {
		rte_umsg_close(handle);
		return NULL;
	}
	while (handle != NULL && __atomic_load_n(&self->inside, __ATOMIC_ACQUIRE) > 0) {
		PyThreadState *thread = PyEval_SaveThread();

		rte_umsg_interrupt(handle);
		usleep(CLOSE_PAUSE_US);
		PyEval_RestoreThread(thread);
	}
	return handle;
}

static void
discard(struct endpoint *self)
{
	struct rte_umsg_ep *handle = retire(self);

	if (handle != NULL)
		errand_discard(handle);
}

static void
endpoint_dealloc(struct endpoint *self)
{
	discard(self);
	inbox_clear(self);
	Py_XDECREF(self->abandoned);
	Py_XDECREF(self->last_text);
	Py_TYPE(self)->tp_free(self);
}

static PyObject *
endpoint_close(struct endpoint *self, PyObject *Py_UNUSED(unused))
{
	struct rte_umsg_ep *handle = retire(self);
	int result = 0;

	if (handle != NULL && !errand_close(handle, &result))
		return NULL;
	return result < 0 ? fail(result) : Py_NewRef(Py_None);
}

static PyObject *
endpoint_begin_block(struct endpoint *self, PyObject *Py_UNUSED(unused))
{
	return endpoint_check(self) ? Py_NewRef(self) : NULL;
}

static PyObject *
endpoint_end_block(struct endpoint *self, PyObject *args)
{
	PyObject *type, *value, *traceback;

	if (!PyArg_UnpackTuple(args, "__exit__", 3, 3, &type, &value, &traceback))
		return NULL;
	if (type == Py_None)
		return endpoint_close(self, NULL);
	/* Ctrl-C, or a cancellation, is not kept waiting for a slow peer. */
	if (!PyErr_GivenExceptionMatches(type, PyExc_Exception) &&
	    !PyErr_GivenExceptionMatches(type, PyExc_SystemExit)) {
		discard(self);
		Py_RETURN_NONE;
	}

	struct rte_umsg_ep *handle = retire(self);

	/* The close's own failure would hide the first. */
	if (handle != NULL && !errand_close(handle, &(int){0}))
		return NULL;
	Py_RETURN_NONE;
}

static PyObject *
endpoint_fd(struct endpoint *self, PyObject *Py_UNUSED(unused))
{
	if (!endpoint_check(self))
		return NULL;

	const int fd = rte_umsg_fd(self->handle);

	return fd < 0 ? fail(fd) : PyLong_FromLong(fd);
}

static PyObject *
get_address(struct endpoint *self, void *Py_UNUSED(closure))
{
	struct rte_umsg_addr addr;

	if (!endpoint_check(self))
		return NULL;

	const int error = rte_umsg_local(self->handle, &addr);

	return error < 0 ? fail(error) : address_text(&addr);
}

static PyObject *
get_closed(struct endpoint *self, void *Py_UNUSED(closure))
{
	return PyBool_FromLong(self->handle == NULL);
}

static PyObject *
endpoint_repr(struct endpoint *self)
{
	char text[RTE_UMSG_ADDR_STRLEN] = "closed";
	struct rte_umsg_addr addr;

	if (endpoint_is_usable(self) && rte_umsg_local(self->handle, &addr) == 0)
		rte_umsg_addr_format(&addr, text, sizeof(text));
	return PyUnicode_FromFormat("<umsg.Endpoint %s>", text);
}

#define WITH_KEYWORDS (METH_VARARGS | METH_KEYWORDS)

static PyMethodDef methods[] = {
	{"send", METHOD(endpoint_send), WITH_KEYWORDS,
	 "send($self, /, to, data, timeout=None)\n--\n\n"
	 "Queue a copy of a message. flush() says whether it arrived."},
	{"recv", METHOD(endpoint_recv), WITH_KEYWORDS,
	 "recv($self, /, timeout=None)\n--\n\nReturn the next Message."},
	{"poll", METHOD(endpoint_poll), WITH_KEYWORDS,
	 "poll($self, /, timeout=None)\n--\n\nReturn the next Message or PeerEvent."},
	{"call", METHOD(endpoint_call), WITH_KEYWORDS,
	 "call($self, /, to, data, timeout=None)\n--\n\n"
	 "Send a request, and return the Message that answers it."},
	{"reply", METHOD(endpoint_reply), WITH_KEYWORDS,
	 "reply($self, /, msg, data, timeout=None)\n--\n\n"
	 "Answer a call. If msg was no call, send to its sender."},
	{"refuse", METHOD(endpoint_refuse), WITH_KEYWORDS,
	 "refuse($self, /, msg, errno, timeout=None)\n--\n\n"
	 "Fail a call with EBUSY, ENOSPC or EBADRQC, or for any other errno with EREMOTE."},
	{"flush", METHOD(endpoint_flush), WITH_KEYWORDS,
	 "flush($self, /, timeout=None, *, peer=None)\n--\n\n"
	 "Wait until all that was sent, or sent to one peer, is confirmed. Raise the first "
	 "failure."},
	{"failures", METHOD(endpoint_failures), METH_NOARGS,
	 "failures($self, /)\n--\n\nTake the peers to which a message has failed, with the "
	 "errors."},
	{"close", METHOD(endpoint_close), METH_NOARGS,
	 "close($self, /)\n--\n\n"
	 "End every wait, flush for a bounded time, and free the port. Raise an unreported "
	 "failure."},
	{"__enter__", METHOD(endpoint_begin_block), METH_NOARGS, NULL},
	{"__exit__", METHOD(endpoint_end_block), METH_VARARGS, NULL},
	/* For umsg.aio. The stubs describe them. */
	{"_fd", METHOD(endpoint_fd), METH_NOARGS, NULL},
	{"_pump", METHOD(endpoint_pump), METH_NOARGS, NULL},
	{"_take", METHOD(endpoint_take), METH_O, NULL},
	{"_post_call", METHOD(endpoint_post_call), METH_VARARGS, NULL},
	{"_take_reply", METHOD(endpoint_take_reply), METH_NOARGS, NULL},
	{"_abandon", METHOD(endpoint_abandon), METH_O, NULL},
	{0},
};

static PyGetSetDef properties[] = {
	{"address", (getter)get_address, NULL, "Where peers reach this endpoint.", NULL},
	{"closed", (getter)get_closed, NULL, "Whether close() has begun.", NULL},
	{0},
};

PyTypeObject endpoint_type = {
	.ob_base = {PyObject_HEAD_INIT(NULL) 0},
	.tp_name = "umsg.Endpoint",
	.tp_doc = "Endpoint(local=None, node=None, *, reattach=False, share_port=False, "
		  "peer_events=False, max_message=0, send_memory=0, recv_memory=0, queue_depth=0, "
		  "peer_timeout=None, keepalive=None)\n--\n\n"
		  "One port on a node. Any threads may use it at once.\n\n"
		  "Timeouts are in seconds, and raise TimeoutError. Other failures are OSErrors.",
	.tp_basicsize = sizeof(struct endpoint),
	.tp_flags = Py_TPFLAGS_DEFAULT,
	.tp_new = endpoint_new,
	.tp_dealloc = (destructor)endpoint_dealloc,
	.tp_repr = (reprfunc)endpoint_repr,
	.tp_methods = methods,
	.tp_getset = properties,
};
