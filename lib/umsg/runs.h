/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory and the commands of runs. channel/runs.h has the format. */
#ifndef UMSG_UMSG_RUNS_H
#define UMSG_UMSG_RUNS_H

#include "channel/runs.h"
#include "ep.h"

/* What is kept of a message in a run. It gets an operation only if it ends in an event. */
struct __attribute__((packed)) run_note {
	uint64_t cookie;
	uint8_t state;
};

/* Short messages for one peer. Records fill its memory from the start, and notes from the end. */
struct ep_run {
	uint8_t *at;            /* where the next record goes */
	struct run_note *notes; /* the latest */
	uint8_t *bytes;
	struct ep_peer *peer;
	uint64_t growth;         /* as last announced */
	struct rte_umsg_addr to; /* as the application spelt it */
	uint32_t unconfirmed;
	uint32_t size;
	uint64_t buffer; /* in the send memory; HEAP_NONE in the run heap */
	struct ep_run *next_free;
};

/* Opens a run for a peer, with room for about `expected` messages of `len` bytes, or gives NULL. */
struct ep_run *ep_run_open(struct rte_umsg_ep *ep, struct ep_peer *peer,
			   const struct rte_umsg_addr *to, size_t len, uint32_t expected);
/* Starts a command for more growth entries. */
void ep_run_new_list(struct rte_umsg_ep *ep);
void ep_run_free(struct rte_umsg_ep *ep, struct ep_run *run);

#endif
