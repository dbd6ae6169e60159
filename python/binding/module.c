/* SPDX-License-Identifier: BSD-3-Clause */
/* The module and its functions. */
#include "binding.h"

#include <pthread.h>

unsigned int fork_count;

static void
count_fork(void)
{
	fork_count++;
}

static PyObject *
resolve(PyObject *Py_UNUSED(module), PyObject *text)
{
	struct rte_umsg_addr addr;

	return address_read(text, &addr) < 0 ? NULL : address_text(&addr);
}

static PyObject *
is_numeric(PyObject *Py_UNUSED(module), PyObject *text)
{
	struct rte_umsg_addr addr;
	const char *letters = PyUnicode_Check(text) ? PyUnicode_AsUTF8(text) : "";

	return letters != NULL ? PyBool_FromLong(rte_umsg_addr_parse(letters, &addr) == 0) : NULL;
}

static PyObject *
make_error(PyObject *Py_UNUSED(module), PyObject *args)
{
	int number;

	return PyArg_ParseTuple(args, "i", &number) ? error_new(-number, NULL, NULL) : NULL;
}

static PyObject *
stat_json(PyObject *Py_UNUSED(module), PyObject *args)
{
	const char *node;
	char *json;

	if (!PyArg_ParseTuple(args, "z:stat", &node))
		return NULL;

	PyThreadState *thread = PyEval_SaveThread();
	const int error = rte_umsg_stat(node, &json);

	PyEval_RestoreThread(thread);
	if (error < 0)
		return fail_with(error,
				 error == -EINVAL ? rte_umsg_open_check(node, NULL, NULL) : NULL,
				 NULL);

	PyObject *text = PyBytes_FromString(json);

	free(json);
	return text;
}

static PyMethodDef functions[] = {
	{"resolve", resolve, METH_O,
	 "resolve($module, address, /)\n--\n\n"
	 "Return an address in numbers. Its host may be a name, which is looked up."},
	{"is_numeric", is_numeric, METH_O, NULL},
	{"make_error", make_error, METH_VARARGS, NULL},
	{"stat_json", stat_json, METH_VARARGS, NULL},
	{0},
};

static struct PyModuleDef definition = {
	.m_base = PyModuleDef_HEAD_INIT,
	.m_name = "umsg._umsg",
	.m_size = -1,
	.m_methods = functions,
};

PyMODINIT_FUNC PyInit__umsg(void);

PyMODINIT_FUNC
PyInit__umsg(void)
{
	if (pthread_atfork(NULL, NULL, count_fork) != 0)
		return PyErr_NoMemory();
	if (PyStructSequence_InitType2(&peer_event_type, &peer_event_description) < 0)
		return NULL;

	PyObject *module = PyModule_Create(&definition);

	if (module != NULL && (PyModule_AddType(module, &endpoint_type) < 0 ||
			       PyModule_AddType(module, &message_type) < 0 ||
			       PyModule_AddType(module, &peer_event_type) < 0 ||
			       PyModule_AddStringConstant(module, "__version__", UMSG_VERSION) < 0))
		Py_CLEAR(module);
	return module;
}
