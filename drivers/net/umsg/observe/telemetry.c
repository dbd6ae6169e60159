/* SPDX-License-Identifier: BSD-3-Clause */
/* The telemetry thread asks the control socket, as any client does, and so shares nothing. */
#include "telemetry.h"

#include <errno.h>

#include <bsd/stdlib.h>
#include <bsd/string.h>
#include <jansson.h>
#include <rte_common.h>

#include "channel/control.h"
#include "compat.h"

#define COMMAND_PREFIX "/umsg/"

/* A reply holds 16 KB, so lists come a page at a time. */
static const struct list {
	const char *command;
	size_t page;
} lists[] = {
	{COMMAND_PREFIX "engines", 2},
	{COMMAND_PREFIX "endpoints", 32},
	{COMMAND_PREFIX "peers", 32},
};

/* Telemetry has no booleans, no fractions and no '.' in a name. */
static void
add(struct rte_tel_data *dict, const char *key, json_t *value)
{
	char name[RTE_TEL_MAX_STRING_LEN];
	struct rte_tel_data *inner;
	json_t *member;

	strlcpy(name, key, sizeof(name));
	for (char *dot; (dot = strchr(name, '.')) != NULL;)
		*dot = '/';
	if (json_is_string(value)) {
		rte_tel_data_add_dict_string(dict, name, json_string_value(value));
	} else if (json_is_object(value) && (inner = rte_tel_data_alloc()) != NULL) {
		rte_tel_data_start_dict(inner);
		json_object_foreach(value, key, member)
			add(inner, key, member);
		if (rte_tel_data_add_dict_container(dict, name, inner, 0) < 0)
			rte_tel_data_free(inner);
	} else if (json_is_array(value)) {
		compat_tel_add_uint(dict, name, json_array_size(value));
	} else if (json_number_value(value) < 0) {
		rte_tel_data_add_dict_int(dict, name, json_integer_value(value));
	} else {
		compat_tel_add_uint(dict, name,
				    json_is_integer(value) ? json_integer_value(value)
							   : (json_int_t)json_number_value(value) +
								     json_is_true(value));
	}
}

static void
add_page(struct rte_tel_data *dict, const struct list *list, json_t *root, size_t first)
{
	json_t *array = json_object_get(root, list->command + strlen(COMMAND_PREFIX));

	for (size_t i = first; i < json_array_size(array) && i < first + list->page; i++) {
		char name[32];

		snprintf(name, sizeof(name), "%zu", i);
		add(dict, name, json_array_get(array, i));
	}
}

static int
answer(const char *command, const char *params, struct rte_tel_data *dict)
{
	char text[2 * CONTROL_NAME_MAX], *rest = text, *json;
	const char *wrong = NULL, *key;
	json_t *value;

	strlcpy(text, params != NULL ? params : "", sizeof(text));

	const char *node = strsep(&rest, ",");
	size_t first = rest != NULL ? strtonum(rest, 0, UINT32_MAX, &wrong) : 0;

	if (wrong != NULL || control_stat(node[0] != '\0' ? node : NULL, &json) < 0)
		return -EINVAL;

	json_t *root = json_loads(json, 0, NULL);

	free(json);
	if (root == NULL)
		return -EINVAL;
	rte_tel_data_start_dict(dict);
	for (size_t i = 0; i < RTE_DIM(lists); i++) {
		if (strcmp(command, lists[i].command) == 0)
			add_page(dict, &lists[i], root, first);
	}
	if (strcmp(command, COMMAND_PREFIX "stat") == 0) {
		json_object_foreach(root, key, value)
			add(dict, key, value);
	}
	json_decref(root);
	return 0;
}

/* Not a constructor, because a second copy of the driver may be loaded and never used. */
void
telemetry_register(void)
{
	static bool registered;

	if (__atomic_exchange_n(&registered, true, __ATOMIC_RELAXED))
		return;
	rte_telemetry_register_cmd(COMMAND_PREFIX "stat", answer,
				   "Returns a node's counters and drops. Parameters: name");
	for (size_t i = 0; i < RTE_DIM(lists); i++)
		rte_telemetry_register_cmd(
			lists[i].command, answer,
			"Returns a page of a node's list. Parameters: name[,first]");
}
