/* SPDX-License-Identifier: BSD-3-Clause */
/* Timeouts, payloads and addresses, between Python's forms and the library's. */
#include "binding.h"

#include <sys/param.h>

#define NS_PER_S (1000 * NS_PER_MS)
/* A century, past which a timeout is none. */
#define TIMEOUT_MAX_S 3.2e9

int64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int
convert_deadline(PyObject *timeout, void *deadline)
{
	const double seconds = timeout == Py_None ? TIMEOUT_MAX_S : PyFloat_AsDouble(timeout);

	if (seconds < 0 || isnan(seconds)) {
		if (!PyErr_Occurred())
			PyErr_SetString(PyExc_ValueError,
					"timeout must be 0 or more seconds, or None for no limit");
		return 0;
	}
	*(int64_t *)deadline =
		seconds < TIMEOUT_MAX_S ? now_ns() + (int64_t)(seconds * NS_PER_S) : NEVER;
	return 1;
}

int64_t
ms_until(int64_t deadline, int64_t most)
{
	if (deadline == NEVER)
		return most;

	const int64_t left = (deadline - now_ns() + NS_PER_MS - 1) / NS_PER_MS;

	return MAX(0, MIN(left, most));
}

int
convert_payload(PyObject *object, void *view)
{
	/* A later argument was wrong. */
	if (object == NULL) {
		PyBuffer_Release(view);
		return 0;
	}
	if (PyObject_GetBuffer(object, view, PyBUF_FULL_RO) < 0)
		return 0;
	if (PyBuffer_IsContiguous(view, 'C'))
		return Py_CLEANUP_SUPPORTED;
	PyBuffer_Release(view);

	PyObject *copy = PyBytes_FromObject(object);
	const bool copied = copy != NULL && PyObject_GetBuffer(copy, view, PyBUF_SIMPLE) == 0;

	Py_XDECREF(copy);
	return copied ? Py_CLEANUP_SUPPORTED : 0;
}

int
address_read(PyObject *text, struct rte_umsg_addr *addr)
{
	const char *letters;

	if (!PyUnicode_Check(text)) {
		PyErr_Format(PyExc_TypeError, "an address is a str such as '10.0.0.2:7000', not %s",
			     Py_TYPE(text)->tp_name);
		return -1;
	}
	if (!PyArg_Parse(text, "s", &letters))
		return -1;
	if (rte_umsg_addr_parse(letters, addr) == 0)
		return 0;

	PyThreadState *thread = PyEval_SaveThread();
	const int error = rte_umsg_addr_resolve(letters, addr);

	PyEval_RestoreThread(thread);
	if (error == 0)
		return 1;
	fail_with(error, error == -EINVAL ? "an address is [TRANSPORT://][HOST:]PORT" : NULL, text);
	return -1;
}

PyObject *
address_text(const struct rte_umsg_addr *addr)
{
	char text[RTE_UMSG_ADDR_STRLEN];
	const int error = rte_umsg_addr_format(addr, text, sizeof(text));

	return error < 0 ? fail(error) : PyUnicode_FromString(text);
}
