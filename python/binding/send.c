/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending, replying, and hearing how that went. */
#include "binding.h"

/* A send or a reply if it has `data`, a refusal if it has an `error`, and otherwise a flush. */
struct output {
	const struct rte_umsg_addr *to;
	const struct rte_umsg_msg *request;
	const Py_buffer *data;
	int error;
};

static int
attempt(struct rte_umsg_ep *handle, const struct output *output, int ms)
{
	const Py_buffer *data = output->data;

	if (output->error != 0)
		return rte_umsg_refuse(handle, output->request, output->error, ms);
	if (data == NULL && output->to == NULL)
		return rte_umsg_flush(handle, ms);
	if (data == NULL)
		return rte_umsg_flush_peer(handle, output->to, ms);
	if (output->request != NULL)
		return rte_umsg_reply(handle, output->request, data->buf, (size_t)data->len, ms);
	return rte_umsg_send(handle, output->to, data->buf, (size_t)data->len, ms);
}

/* Returns None, or NULL with an exception that names the peer. */
static PyObject *
persist(struct endpoint *self, const struct output *output, int64_t deadline)
{
	while (endpoint_check(self)) {
		const int ms = (int)ms_until(deadline, SLICE_MS);
		const struct visit visit = endpoint_enter(self);
		const int result = attempt(visit.handle, output, ms);

		endpoint_leave(self, visit);
		if (result == 0)
			Py_RETURN_NONE;
		if (result != -EINTR && (result != -EAGAIN || ms_until(deadline, 1) == 0)) {
			PyObject *peer = output->to != NULL ? address_text(output->to) : NULL;

			if (!PyErr_Occurred())
				fail_with(result, NULL, peer);
			Py_XDECREF(peer);
			break;
		}
		if (PyErr_CheckSignals() < 0)
			break;
	}
	return NULL;
}

PyObject *
endpoint_send(struct endpoint *self, PyObject *args, PyObject *keywords)
{
	static char *names[] = {"to", "data", "timeout", NULL};
	PyObject *to, *result = NULL;
	struct rte_umsg_addr addr;
	int64_t deadline = NEVER;
	Py_buffer data;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO&|O&:send", names, &to, convert_payload,
					 &data, convert_deadline, &deadline))
		return NULL;
	if (endpoint_destination(self, to, &addr))
		result = persist(self, &(struct output){.to = &addr, .data = &data}, deadline);
	PyBuffer_Release(&data);
	return result;
}

static PyObject *
answer_call(struct endpoint *self, struct message *msg, struct output output, int64_t deadline)
{
	output.request = &msg->request;
	if (!endpoint_check(self))
		return NULL;
	if (msg->owner == NULL)
		return fail_with(-EINVAL, "that call has been answered already", NULL);
	if (msg->owner != self)
		return fail_with(-EINVAL, "that call came to another endpoint", NULL);
	/* So that no other thread answers and releases it meanwhile. */
	msg->owner = NULL;

	PyObject *result = persist(self, &output, deadline);

	if (result == NULL) {
		msg->owner = self;
		return NULL;
	}
	endpoint_release(self, &msg->request);
	Py_DECREF(self);
	return result;
}

PyObject *
endpoint_reply(struct endpoint *self, PyObject *args, PyObject *keywords)
{
	static char *names[] = {"msg", "data", "timeout", NULL};
	int64_t deadline = NEVER;
	struct message *msg;
	Py_buffer data;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!O&|O&:reply", names, &message_type,
					 &msg, convert_payload, &data, convert_deadline, &deadline))
		return NULL;

	const struct output output = {.to = &msg->from, .data = &data};
	PyObject *result = msg->is_call ? answer_call(self, msg, output, deadline)
					: persist(self, &output, deadline);

	PyBuffer_Release(&data);
	return result;
}

PyObject *
endpoint_refuse(struct endpoint *self, PyObject *args, PyObject *keywords)
{
	static char *names[] = {"msg", "errno", "timeout", NULL};
	int64_t deadline = NEVER;
	struct message *msg;
	int number;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!i|O&:refuse", names, &message_type,
					 &msg, &number, convert_deadline, &deadline))
		return NULL;
	if (number <= 0)
		return PyErr_Format(PyExc_ValueError, "errno is positive, such as errno.EBUSY");
	if (!msg->is_call)
		return fail_with(-EINVAL, "that message was no call", NULL);
	return answer_call(self, msg, (struct output){.to = &msg->from, .error = -number},
			   deadline);
}

PyObject *
endpoint_flush(struct endpoint *self, PyObject *args, PyObject *keywords)
{
	static char *names[] = {"timeout", "peer", NULL};
	struct rte_umsg_addr addr;
	int64_t deadline = NEVER;
	PyObject *peer = Py_None;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O&$O:flush", names, convert_deadline,
					 &deadline, &peer))
		return NULL;
	if (peer != Py_None && !endpoint_destination(self, peer, &addr))
		return NULL;
	return persist(self, &(struct output){.to = peer != Py_None ? &addr : NULL}, deadline);
}

PyObject *
endpoint_failures(struct endpoint *self, PyObject *Py_UNUSED(unused))
{
	PyObject *failures = PyDict_New();
	struct rte_umsg_failure failure;

	while (failures != NULL && endpoint_check(self)) {
		const struct visit visit = endpoint_enter(self);
		const int count = rte_umsg_failures(visit.handle, &failure, 1);

		endpoint_leave(self, visit);
		if (count == 0 || (count < 0 && PyDict_GET_SIZE(failures) > 0))
			return failures;
		if (count < 0) {
			fail(count);
			break;
		}

		PyObject *peer = address_text(&failure.peer);
		PyObject *error = peer != NULL ? error_new(failure.error, NULL, peer) : NULL;
		const bool added = error != NULL && PyDict_SetItem(failures, peer, error) == 0;

		Py_XDECREF(peer);
		Py_XDECREF(error);
		if (!added)
			break;
	}
	Py_XDECREF(failures);
	return NULL;
}
