/* SPDX-License-Identifier: BSD-3-Clause */
/* Families of runs. Each call is one whole run, and returns the family's next seed. */
#ifndef UMSG_SIM_SCENARIO_H
#define UMSG_SIM_SCENARIO_H

#include "app.h"

#define NO_MORE_SEEDS UINT64_MAX

/* A cluster, its traffic and its misfortunes, all drawn from the seed. */
uint64_t scenario_random(uint64_t seed, enum rte_umsg_transport transport);

/* The same with keys that rotate, sessions that are replaced, and a meddler on the path. */
uint64_t scenario_keyed(uint64_t seed, enum rte_umsg_transport transport);

/* Senders of mixed lengths at one slow reader, where none may starve. Not for UDP. */
uint64_t scenario_readers(uint64_t seed, enum rte_umsg_transport transport);

/* A short exchange in which the seed names one or two frames, and what happens to each. */
uint64_t scenario_exhaustive(uint64_t seed, enum rte_umsg_transport transport);

/*
 * Prints the figures whose names contain `filter`, or for NULL the quick set. Returns whether all
 * meet their targets.
 */
bool figures_print(const char *filter);

#endif
