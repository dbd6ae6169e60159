/* SPDX-License-Identifier: BSD-3-Clause */
/* The report of --peer as text. Half is the server's words, which a terminal must not obey. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"
#include "peer.h"
#include "perf.h"

#define LABEL_WIDTH 16
#define COUNT_LABEL_WIDTH 40
#define COUNT_WIDTH 14

static const char *const side_names[SIDES] = {"client", "server"};

static void
print_text(const char *text, int width)
{
	json_t *safe = printable(text);

	printf("%-*s", width, json_string_value(safe));
	json_decref(safe);
}

static void
print_value(json_t *value)
{
	if (json_is_integer(value))
		printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_boolean(value))
		fputs(json_is_true(value) ? "yes" : "no", stdout);
	else
		print_text(json_is_string(value) ? json_string_value(value) : "-", 0);
}

void
peer_print_hosts(json_t *report)
{
	const char *key;
	json_t *value;

	for (int side = 0; side < SIDES; side++) {
		puts(side_names[side]);
		json_object_foreach(json_object_get(report, side_names[side]), key, value) {
			fputs("  ", stdout);
			print_text(key, LABEL_WIDTH);
			print_value(value);
			putchar('\n');
		}
		putchar('\n');
	}
}

static void
print_count(json_t *counts[SIDES], const char *key)
{
	fputs("  ", stdout);
	print_text(key, COUNT_LABEL_WIDTH);
	for (int side = 0; side < SIDES; side++) {
		if (counts[side] == NULL)
			printf("%*s", COUNT_WIDTH, "-");
		else
			printf("%*" JSON_INTEGER_FORMAT, COUNT_WIDTH,
			       json_integer_value(json_object_get(counts[side], key)));
	}
	putchar('\n');
}

static void
print_counts(json_t *report)
{
	static const char *const always[] = {"port.tx_frames", "port.rx_frames", "port.rx_missed",
					     "native.repairs", NULL};
	json_t *counts[SIDES], *either = json_object(), *value;
	const char *key;

	printf("%-*s%*s%*s\n", 2 + COUNT_LABEL_WIDTH, "frames, repairs and drops meanwhile",
	       COUNT_WIDTH, side_names[CLIENT], COUNT_WIDTH, side_names[SERVER]);
	for (int side = 0; side < SIDES; side++) {
		counts[side] = json_object_get(json_object_get(report, side_names[side]), "counts");
		json_object_update(either, counts[side]);
	}
	for (const char *const *each = always; *each != NULL; each++)
		print_count(counts, *each);
	json_object_foreach(either, key, value)
		if (strstr(key, ".drop_") != NULL)
			print_count(counts, key);
	json_decref(either);
}

static void
print_kernel(json_t *kernel)
{
	if (json_object_get(kernel, "skipped") != NULL) {
		fputs("kernel TCP did not run: ", stdout);
		print_value(json_object_get(kernel, "skipped"));
		putchar('\n');
		return;
	}
	puts("kernel TCP ran between these, which may not be the nodes' wire");
	for (int side = 0; side < SIDES; side++) {
		json_t *end = json_object_get(kernel, side_names[side]);

		printf("  %-*s", LABEL_WIDTH, side_names[side]);
		print_value(json_object_get(end, "ip"));
		fputs(" on ", stdout);
		print_value(json_object_get(end, "nic"));
		putchar('\n');
	}
}

void
peer_print_outcome(json_t *report)
{
	json_t *errors = json_object_get(report, "errors"), *error;
	size_t index;

	print_kernel(json_object_get(report, "kernel_tcp"));
	putchar('\n');
	print_counts(report);
	putchar('\n');
	json_array_foreach(errors, index, error)
		printf("FAILED: %s\n", json_string_value(error));
	if (json_array_size(errors) == 0)
		printf("passed: every message arrived, and %" JSON_INTEGER_FORMAT
		       " of them were compared byte for byte\n",
		       json_integer_value(json_object_get(report, "checked_messages")));
	if (fflush(stdout) != 0)
		err(1, "stdout");
}
