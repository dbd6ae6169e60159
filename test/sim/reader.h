/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The receiving half of an application, which can be slow, stop, or hoard what it has read. The
 * library must give it what the inbox was seen to get, and those bytes must last until released.
 */
#ifndef UMSG_SIM_READER_H
#define UMSG_SIM_READER_H

#include "ledger.h"

struct reader {
	TAILQ_HEAD(loans, loan) unread;
	struct loans held;
	struct event read;
	uint64_t stalled_until;
	uint64_t hoarding_until;
};

/* Reads nothing for a time. */
void reader_stall(struct app *app, uint64_t duration);
/* The same, and sends itself short messages that leave only `slots` free in an empty inbox. */
void reader_stall_with(struct app *app, uint64_t duration, uint32_t slots);
/* For a time, keeps about half of what it reads. */
void reader_hoard(struct app *app, uint64_t duration);

void reader_open(struct app *app);
/* `message` is NULL where the ledger does not know the bytes. */
void reader_expect(struct app *app, const struct delivery *delivery, struct message *message);
/* There is something to read. */
void reader_wake(struct app *app);
/* Parts of messages may be waiting, which a prompt reader takes on the spot. */
void reader_glance(struct app *app);
void reader_take(struct app *app, struct rte_umsg_event *event);
/* Reads and releases all that is left. */
void reader_close(struct app *app);

#endif
