/* SPDX-License-Identifier: BSD-3-Clause */
/* A real node in this process, on a port that leads nowhere, and two endpoints on it. */
#ifndef UMSG_TEST_CORE_FIXTURE_H
#define UMSG_TEST_CORE_FIXTURE_H

#include <errno.h>
#include <stdbool.h>

#include <rte_umsg.h>

#include "support/unit.h"

/* Long enough for a loaded machine. No test waits it out. */
#define PATIENCE_MS 20000
#define NOISE_SIZE (17u << 20)

struct side {
	struct rte_umsg_ep *ep;
	struct rte_umsg_addr addr;
};

extern struct side alice, bob;
extern uint8_t noise[NOISE_SIZE];

/* Opens both sides with the defaults, and closes them. */
void fixture_setup(void);
void fixture_teardown(void);

/* Closes the side if it is open, and opens it on a free port. */
void open_side(struct side *side, struct rte_umsg_conf conf);
/* Closes the side if it is open, and gives its port a new holder, with the defaults. */
void reopen_side(struct side *side);

/* Takes the next event, which must be of this type. */
struct rte_umsg_event expect_event(const struct side *side, enum rte_umsg_event_type type);

/* Receives and releases the next message, which must hold these bytes. */
void expect_message(const struct side *side, const void *data, size_t len);

/* Posts one message of one piece from Alice to Bob. */
int post_to_bob(struct rte_umsg_op op, const void *data, size_t len);

#endif
