/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_BASE_COUNTERS_H
#define UMSG_BASE_COUNTERS_H

#include <stdint.h>

/* A counter whose name starts with "drop_" counts frames dropped for that reason. */
struct counters {
	const char *const *names;
	const uint64_t *values;
	unsigned int count;
};

/* These turn one list of names into the fields of a struct, and into `names`. */
#define COUNTER_FIELD(name) uint64_t name;
#define COUNTER_NAME(name) #name,
#define COUNTERS_OF(names, fields)                                                                 \
	((struct counters){names, (const uint64_t *)&(fields), sizeof(names) / sizeof((names)[0])})

#endif
