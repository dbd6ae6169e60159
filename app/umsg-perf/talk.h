/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the two programs of --peer say to each other: JSON objects, as native messages.
 *
 * To the server's port:
 *   describe                        gives the host, and how its last run failed
 *   start(timeout_ms)               a new process answers, with a token
 *
 * To that process:
 *   open(test, contender, size...)  makes its end of a contender
 *   begin(slot, checking)           a round may start
 *   finish(total)                   is answered when all of the round's messages have arrived
 *   close(slot)
 *   stop                            has no reply
 *
 * A request is {"talk": TALK_VERSION, "ask": NAME, ...}. A reply has "ok", or "refused" with the
 * cause. Whoever waits sends empty messages, so a peer that is gone or stopped is noticed.
 */
#ifndef UMSG_PERF_TALK_H
#define UMSG_PERF_TALK_H

#include <stdbool.h>

#include <jansson.h>
#include <rte_umsg.h>

#define TALK_VERSION 1
#define TALK_BEAT_MS 100
/* Polling loops look at the talk once in so many steps. */
#define TALK_EVERY 256

struct talk {
	struct rte_umsg_ep *ep;
	struct rte_umsg_addr peer;
	bool introduced; /* until then, whoever answers becomes the peer */
	int failure;
	double heard, beaten;
	uint64_t progress; /* of the round, when it last changed */
	double progressed;
};

/* Seconds of silence after which a program, or a round, is given up. A node gets half as long. */
double talk_patience(void);

/* Exits if the node cannot be used. `peer` may be NULL. */
void talk_open(struct talk *talk, const char *local, const struct rte_umsg_addr *peer);

/* Takes the reference. A failure shows in a later talk_poll(). */
void talk_send(struct talk *talk, json_t *message);

/*
 * Gives the peer's next message, or NULL. Returns 0, one of librte_umsg's errors, -ETIME if the
 * peer is silent, or -EBADMSG.
 */
int talk_poll(struct talk *talk, json_t **message, int wait_ms);

/* Sends a request, whose reference it takes, and waits so long for the reply. */
int talk_ask(struct talk *talk, const char *name, json_t *request, json_t **reply, double seconds);

/* Exits if a round's count of messages has stood still for too long. */
void talk_require_progress(struct talk *talk, const char *contender, uint64_t count);

const char *talk_strerror(int error);

/* The text of an address, until the next call. */
const char *talk_address(const struct rte_umsg_addr *address);

#endif
