/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding a NIC that has died without a word: it has a link, receives nothing, is given frames,
 * and its count of sent frames stands still. Where the driver keeps that count, and not the
 * device, it stands still only once the ring is full.
 */
#ifndef UMSG_DRIVER_STALL_H
#define UMSG_DRIVER_STALL_H

#include "nic.h"

/* All zeros at first, and after a restart but for `counts`. */
struct stall {
	uint64_t arrivals, offers, sent;
	bool sampled; /* `sent` has been read */
	bool counts;  /* and has been seen to move, which in some drivers it never does */
	unsigned int checks, unheeded_offers;
};

/* Call it at a steady pace on a NIC in service. Returns for how many calls it has been stalled. */
unsigned int stall_check(struct stall *stall, struct nic *nic);

#endif
