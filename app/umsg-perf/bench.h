/* SPDX-License-Identifier: BSD-3-Clause */
/* What contenders stand on: cores, memory, EAL, wires and nodes. */
#ifndef UMSG_PERF_BENCH_H
#define UMSG_PERF_BENCH_H

#include "perf.h"

#define CORES_MAX 4
#define HUGEPAGE_SIZE (2 * MIB)
#define BENCH_TEXT_MAX 128
/* A round that overruns by this much has lost a frame or a message. */
#define PATIENCE_SECONDS 60

/* Two nodes on one wire. */
struct nodes {
	char name[SIDES][BENCH_TEXT_MAX];
	uint16_t port[SIDES];
};

/* Finds the cores that may be used, and the rate of the cycle counter. Call it first. */
void bench_survey(void);
double bench_hz(void);
unsigned int bench_cores(struct setup setup);
void bench_pin(unsigned int core);

/* A private folder for sockets, which outlives the process that runs the bench. */
void bench_make_folder(void);
void bench_remove_folder(void);

/* With `services`, each side's engine has a service lcore, as in umsgd. */
void bench_start(struct setup setup, bool services);
bool bench_has_services(void);

/* 0 before bench_start(). */
size_t bench_page_size(void);

/* Makes a new wire, and names each end as the driver's dev= does. */
void bench_add_wire(char dev[SIDES][BENCH_TEXT_MAX]);

/* A random key, as a key file has it, and the devargs that give it to a node. */
const char *bench_key(void);
const char *bench_key_devargs(void);

/* `devargs` is empty or starts with a comma. */
void bench_add_nodes(struct nodes *nodes, const char *devargs);

/* Calls `work` on each of the first cores, this thread's being 0, and waits for all. */
void bench_run(unsigned int cores, void (*work)(void *arg, unsigned int core), void *arg);

/* Nanoseconds that a cache line takes from the first core to the second and back, just now. */
double bench_core_trip(void);

#endif
