/* SPDX-License-Identifier: BSD-3-Clause */
/* What a bug report should say about a host and its node. */
#ifndef UMSG_PERF_HOST_H
#define UMSG_PERF_HOST_H

#include <jansson.h>

/*
 * {"facts": {NAME: VALUE}, "counts": {"GROUP.NAME": N}, "interfaces": [{"ip", "prefix", "nic"}]},
 * where the interfaces are the kernel's. NULL, with librte_umsg's error, if the node is not there.
 */
json_t *host_describe(int *error);

/* The counts that rose between two descriptions, and by how much. */
json_t *host_rises(json_t *before, json_t *after);

/* A JSON string with '?' for each byte that is not printable ASCII. NULL gives an empty one. */
json_t *printable(const char *text);

#endif
