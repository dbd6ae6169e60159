/* SPDX-License-Identifier: BSD-3-Clause */
/* Where one message spends its cycles, in the daemon layout on two cores, with pipelining off. */
#ifndef UMSG_PERF_STAGES_H
#define UMSG_PERF_STAGES_H

#include "perf.h"

enum stage {
	STAGE_APPLICATION, /* + side: in rte_umsg_send(), or in the rte_umsg_recv() that gets it */
	STAGE_ENGINE = STAGE_APPLICATION + SIDES, /* + side: in steps that have work */
	STAGE_PORT = STAGE_ENGINE + SIDES,        /* + side: in the lower port's driver */
	STAGE_RINGS = STAGE_PORT + SIDES,         /* waiting to be noticed by the other core */
	STAGES,
};

/* Opens a session for stages_measure(), which lasts as long as the process. */
void stages_open(struct session *session, struct figure *figure, size_t size);

/* Gives the median cycles of each stage, from client to server. */
void stages_measure(struct session *session, double seconds, double cycles[STAGES]);

#endif
