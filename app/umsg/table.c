/* SPDX-License-Identifier: BSD-3-Clause */
#include "table.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define CELL_MAX 256

/* Another user may have chosen the text, which must not steer the terminal. */
static void
copy_printable(const char *text, char cell[CELL_MAX])
{
	snprintf(cell, CELL_MAX, "%s", text);
	for (char *at = cell; *at != '\0'; at++)
		*at = isprint((unsigned char)*at) ? *at : '?';
}

static const char *
value_text(const json_t *value, char cell[CELL_MAX])
{
	if (json_is_string(value))
		copy_printable(json_string_value(value), cell);
	else if (json_is_integer(value))
		snprintf(cell, CELL_MAX, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		snprintf(cell, CELL_MAX, "%.1f", json_real_value(value));
	else
		return "-";
	return cell;
}

/* Row 0 is the titles. */
static const char *
cell_text(const json_t *rows, size_t row, const struct column *column, char cell[CELL_MAX])
{
	if (row == 0)
		return column->title;
	return value_text(json_object_get(json_array_get(rows, row - 1), column->key), cell);
}

void
print_table(const struct table *table, const json_t *rows)
{
	const struct column *columns = table->columns;
	int widths[COLUMNS_MAX] = {0};
	char cell[CELL_MAX];

	if (json_array_size(rows) == 0) {
		printf("no %s\n", table->name);
		return;
	}
	for (size_t row = 0; row <= json_array_size(rows); row++) {
		for (size_t i = 0; columns[i].key != NULL; i++) {
			int len = strlen(cell_text(rows, row, &columns[i], cell));

			widths[i] = MAX(widths[i], len);
		}
	}
	for (size_t i = 0; i < table->left; i++)
		widths[i] = columns[i + 1].key != NULL ? -widths[i] : 0;
	for (size_t row = 0; row <= json_array_size(rows); row++) {
		for (size_t i = 0; columns[i].key != NULL; i++)
			printf("%s%*s", i > 0 ? "  " : "", widths[i],
			       cell_text(rows, row, &columns[i], cell));
		putchar('\n');
	}
}
