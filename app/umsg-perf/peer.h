/* SPDX-License-Identifier: BSD-3-Clause */
/* --peer: the tests between two hosts, with an end of each contender on each. */
#ifndef UMSG_PERF_PEER_H
#define UMSG_PERF_PEER_H

#include <stdbool.h>

#include <jansson.h>
#include <rte_umsg.h>

#define PEER_PORT 7100
#define PEER_TIMEOUT_MS 5000
/* The server may take a second to answer, and silence must be noticed before a round is stuck. */
#define PEER_TIMEOUT_MS_MIN 1000
#define PEER_TIMEOUT_MS_MAX 25000

/* peer_server.c: serves one client at a time, until a signal. */
int peer_serve(const struct rte_umsg_addr *local);

/*
 * peer_client.c: has `run` measure against a server, and returns what the report says besides the
 * figures. It has "errors", which is empty if all went well.
 */
json_t *peer_measure(const struct rte_umsg_addr *server, bool (*run)(char **names), char **names);

/* peer_report.c: the parts of that report which go before the figures, and after them. */
void peer_print_hosts(json_t *report);
void peer_print_outcome(json_t *report);

#endif
