/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What keeps a node from doing its job, each with its cause and cure. The log and the statistics
 * say the same. Only the control thread comes here, so the data path does no more than count.
 */
#ifndef UMSG_DRIVER_PROBLEMS_H
#define UMSG_DRIVER_PROBLEMS_H

#include "node/node.h"

#define PROBLEMS_MAX 48

/* Those that counters show are in a table in problems.c, and follow these. */
enum problem_kind {
	/* States: */
	PROBLEM_LINK,
	PROBLEM_PORT,
	PROBLEM_SOCKET,
	PROBLEM_ADDRESS,
	PROBLEM_STUCK,
	/* Events: */
	PROBLEM_RESTART,
	PROBLEM_MISSED,
	PROBLEM_REFUSED,
	PROBLEM_BROKEN_CLIENT,
	PROBLEM_USER_ENDPOINTS,
	PROBLEM_USER_MEMORY,
	PROBLEM_DESCRIPTORS,
	PROBLEM_FLOW_RULES,
	PROBLEM_MEMORY,
	PROBLEM_TAKEOVER,
	PROBLEM_KINDS,
};

struct problem {
	const char *name;
	struct fault fault;
	uint64_t count;       /* of times that it has happened */
	uint64_t until;       /* it is current before this */
	uint64_t spent_until; /* its share of the log is used up to this time */
	bool untold;
	bool told; /* the log's last word on it was not that it is over */
	const uint64_t *counters[ENGINES_MAX];
};

struct problems {
	const struct node *node;
	uint64_t started_at;
	bool had_link;
	uint64_t link_blamed_until; /* for frames that the port does not take */
	uint64_t missed;            /* by the port, when it was last asked */
	unsigned int count;
	struct problem all[PROBLEMS_MAX];
};

/* Call once the engines exist. */
void problems_init(struct problems *problems, const struct node *node);

/* A state lasts until it is set to NULL. */
void problem_set(struct problems *problems, enum problem_kind kind, const char *text);

/* An event is current for a minute. */
__attribute__((format(printf, 3, 4))) void
problem_note(struct problems *problems, enum problem_kind kind, const char *format, ...);

/* Notes the port's count of missed frames, if it has risen. A reset may have zeroed it. */
void problems_read_missed(struct problems *problems, uint64_t missed);

/* Notes the port's count of frames that its driver refused, if it has risen. */
void problems_read_refused(struct problems *problems, uint64_t refused);

/* Notes the counters that have risen. */
void problems_read_counters(struct problems *problems);

/* Logs what is new, as far as each problem's share allows. The rest waits for a later call. */
void problems_log(struct problems *problems);

static inline bool
problem_current(const struct problem *problem, uint64_t now)
{
	return now < problem->until;
}

#endif
