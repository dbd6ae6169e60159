/* SPDX-License-Identifier: BSD-3-Clause */
/* umsg.Message and umsg.PeerEvent. */
#include "binding.h"

/* From here up, other threads run during the copy. */
#define LONG_COPY (256u << 10)

static PyObject *
copy_bytes(struct endpoint *owner, const struct rte_umsg_msg *msg)
{
	if (msg->len < LONG_COPY)
		return PyBytes_FromStringAndSize(msg->data, (Py_ssize_t)msg->len);

	PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)msg->len);

	if (bytes != NULL) {
		const struct visit visit = endpoint_enter(owner);

		memcpy(PyBytes_AS_STRING(bytes), msg->data, msg->len);
		endpoint_leave(owner, visit);
	}
	return bytes;
}

PyObject *
message_new(struct endpoint *owner, struct rte_umsg_msg *msg)
{
	/* Neither object is one that the collector tracks, so making them runs no Python code. */
	struct message *self = PyObject_New(struct message, &message_type);

	if (self == NULL)
		return NULL;
	self->owner = NULL;
	self->data = copy_bytes(owner, msg);
	if (self->data == NULL) {
		Py_DECREF(self);
		return NULL;
	}
	self->from = msg->from;
	self->is_call = rte_umsg_is_request(msg);
	if (self->is_call) {
		self->owner = (struct endpoint *)Py_NewRef(owner);
		self->request = *msg;
		msg->data = NULL;
	} else {
		endpoint_release(owner, msg);
	}
	return (PyObject *)self;
}

static void
message_dealloc(struct message *self)
{
	if (self->owner != NULL) {
		endpoint_release(self->owner, &self->request);
		Py_DECREF(self->owner);
	}
	Py_XDECREF(self->data);
	PyObject_Free(self);
}

static PyObject *
get_data(struct message *self, void *Py_UNUSED(closure))
{
	return Py_NewRef(self->data);
}

static PyObject *
get_sender(struct message *self, void *Py_UNUSED(closure))
{
	return address_text(&self->from);
}

static PyObject *
get_is_request(struct message *self, void *Py_UNUSED(closure))
{
	return PyBool_FromLong(self->is_call);
}

static PyObject *
message_bytes(struct message *self, PyObject *Py_UNUSED(unused))
{
	return Py_NewRef(self->data);
}

static PyObject *
message_repr(struct message *self)
{
	char sender[RTE_UMSG_ADDR_STRLEN] = "";

	rte_umsg_addr_format(&self->from, sender, sizeof(sender));
	return PyUnicode_FromFormat("<umsg.Message of %zd B from %s>", PyBytes_GET_SIZE(self->data),
				    sender);
}

static PyMethodDef methods[] = {
	{"__bytes__", METHOD(message_bytes), METH_NOARGS, NULL},
	{0},
};

static PyGetSetDef properties[] = {
	{"data", (getter)get_data, NULL, "The message's bytes.", NULL},
	{"sender", (getter)get_sender, NULL, "The address that it came from.", NULL},
	{"is_request", (getter)get_is_request, NULL, "Whether a call sent it.", NULL},
	{0},
};

PyTypeObject message_type = {
	.ob_base = {PyObject_HEAD_INIT(NULL) 0},
	.tp_name = "umsg.Message",
	.tp_doc = "A received message. It stays valid whatever becomes of its endpoint.",
	.tp_basicsize = sizeof(struct message),
	.tp_flags = Py_TPFLAGS_DEFAULT,
	.tp_dealloc = (destructor)message_dealloc,
	.tp_repr = (reprfunc)message_repr,
	.tp_methods = methods,
	.tp_getset = properties,
};

PyTypeObject peer_event_type;

PyStructSequence_Desc peer_event_description = {
	.name = "umsg.PeerEvent",
	.doc = "A peer has come or gone.",
	.fields = (PyStructSequence_Field[]){{"kind", "'opened', 'closed' or 'reset'."},
					     {"peer", "Its address, or None for every peer."},
					     {"errno", "The cause, or 0."},
					     {0}},
	.n_in_sequence = 3,
};

PyObject *
peer_event_new(const struct rte_umsg_event *event)
{
	const char *kind = event->type == RTE_UMSG_EV_PEER_OPENED   ? "opened"
			   : event->type == RTE_UMSG_EV_PEER_CLOSED ? "closed"
								    : "reset";
	PyObject *peer = event->type == RTE_UMSG_EV_ALL_PEERS_RESET
				 ? Py_NewRef(Py_None)
				 : address_text(&event->msg.from);

	return PyObject_CallFunction((PyObject *)&peer_event_type, "((sNi))", kind, peer,
				     -event->status);
}
