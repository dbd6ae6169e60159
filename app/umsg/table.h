/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints a JSON array of objects in aligned columns. */
#ifndef UMSG_APP_TABLE_H
#define UMSG_APP_TABLE_H

#include <jansson.h>

#define COLUMNS_MAX 10

struct table {
	const char *name;
	unsigned int left; /* how many columns, from the first, are set flush left */
	struct column {
		const char *title;
		const char *key;
	} columns[COLUMNS_MAX];
};

/* With no rows it prints "no NAME". */
void print_table(const struct table *table, const json_t *rows);

#endif
