/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A message is delivered when it is in the channel, however late it is read. So the simulator
 * looks at each slot of an inbox as soon as the engine has filled it.
 */
#ifndef UMSG_SIM_INBOX_H
#define UMSG_SIM_INBOX_H

#include "ledger.h"
#include "reservation.h"

struct inbox {
	uint32_t seen;  /* slots */
	uint32_t shown; /* deliveries, as the channel counts them */
	/* The engine may have filled slots that it shows only in its next step. */
	uint32_t filled_at_close;
	uint64_t deliveries;
	uint32_t resets; /* of streams */
	struct reservations reservations;
	LIST_HEAD(, stream) streams;
};

/* Tells the ledger and the reader of each new slot. */
void inbox_look(struct app *app);

/* The engine must have ended every arrival. */
void inbox_close(struct app *app);

#endif
