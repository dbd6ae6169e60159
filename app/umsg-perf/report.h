/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_PERF_REPORT_H
#define UMSG_PERF_REPORT_H

#include <stdio.h>

#include <jansson.h>

#include "perf.h"

#define TEXT_MAX 128

/* Indexed by the enums, whose 0 is "not chosen". */
extern const char *const wire_names[WIRE_TAP + 1];
extern const char *const layout_names[LAYOUT_DAEMON + 1];

/* Makes room for figures, shared with the processes that are forked later. */
void report_start(void);

/* Keeps a figure, and prints it unless JSON was asked for. */
void report_add(const struct figure *figure);

const struct figure *report_figures(unsigned int *count);

/* `peer` is what --peer adds to the document, or NULL. */
void report_json(json_t *peer);

/* Both return `text`. */
const char *format_size(size_t size, char text[TEXT_MAX]);
const char *format_setup(const struct figure *figure, char text[TEXT_MAX]);

/* plot.c: the figures of the latency and bandwidth tests. */
void plot(FILE *file);

#endif
