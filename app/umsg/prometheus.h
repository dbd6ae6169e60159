/* SPDX-License-Identifier: BSD-3-Clause */
/* A node's statistics in Prometheus's text format. */
#ifndef UMSG_APP_PROMETHEUS_H
#define UMSG_APP_PROMETHEUS_H

#include <jansson.h>

/* Leaves out what the node does not report. NULL is for a node that did not answer. */
void print_prometheus(json_t *node);

#endif
