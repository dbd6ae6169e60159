/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's errors as OSErrors. */
#include "binding.h"

PyObject *
error_new(int error, const char *text, PyObject *subject)
{
	/* OSError picks its subclass by the number, and would take BlockingIOError for EAGAIN. */
	PyObject *type = error == -EAGAIN ? PyExc_TimeoutError : PyExc_OSError;

	if (text == NULL)
		text = rte_umsg_strerror(error);
	if (subject == NULL)
		return PyObject_CallFunction(type, "is", -error, text);
	return PyObject_CallFunction(type, "isO", -error, text, subject);
}

PyObject *
fail_with(int error, const char *text, PyObject *subject)
{
	PyObject *exception = error_new(error, text, subject);

	if (exception != NULL) {
		PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
		Py_DECREF(exception);
	}
	return NULL;
}

PyObject *
fail(int error)
{
	return fail_with(error, NULL, NULL);
}
