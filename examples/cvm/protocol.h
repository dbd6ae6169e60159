/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each member has a client, which is the application's thread, and a server thread. Each has its
 * own endpoint, and they meet only through messages. Clients ask and servers answer:
 *
 *   client                  server                   which server
 *   HELLO                   WELCOME                  each
 *   FETCH (token)           PAGE, placed by token    the page's home
 *   DIFF + runs             APPLIED (version)        the page's home
 *   LOCK                    GRANT + notices          lock % members
 *   UNLOCK + notices                                 lock % members
 *   ARRIVE + notices        DEPART + notices         0, once all have arrived
 *   BYE                     BYE                      each, once all have said it
 *   FAILED                  FAILED, to all clients   its own
 */
#ifndef CVM_PROTOCOL_H
#define CVM_PROTOCOL_H

#include <stdbool.h>
#include <string.h>

#include <rte_umsg.h>

#include "cvm.h"

#define MAGIC 0xc701 /* changes with the protocol, and differs in the other byte order */
#define PAGES_MAX (CVM_SIZE_MAX / CVM_PAGE)

enum kind {
	HELLO = 1,
	WELCOME,
	FETCH,
	PAGE,
	DIFF,
	APPLIED,
	LOCK,
	GRANT,
	UNLOCK,
	ARRIVE,
	DEPART,
	BYE,
	FAILED,
};

struct header {
	uint16_t magic;
	uint8_t kind;
	uint8_t sender; /* a rank */
	uint32_t index; /* a page, a lock, or in FAILED the member that was lost */
	union {
		uint64_t fingerprint; /* HELLO */
		uint64_t version;     /* PAGE, APPLIED: how many diffs the page has had */
		uint64_t epoch;       /* LOCK, UNLOCK: how many barriers the sender has passed */
		int64_t error;        /* WELCOME, FAILED */
	};
	struct rte_umsg_token token; /* FETCH */
};

struct message {
	struct header header;
	const void *body;
	size_t len;
	struct rte_umsg_token place; /* in sending, a token that takes the body */
};

/* A write notice: any copy of `page` that is older than `version` is stale. */
struct notice {
	uint64_t page;
	uint64_t version;
};

/* The newest notice for each page that has one. Versions keep this from growing with time. */
struct notices {
	uint32_t count;
	uint32_t position[PAGES_MAX]; /* in `list`; means nothing unless that entry points back */
	struct notice list[PAGES_MAX];
};

#define MESSAGE_MAX (sizeof(struct header) + PAGES_MAX * sizeof(struct notice))

struct group {
	unsigned int rank;
	unsigned int count;
	uint32_t pages;
	uint32_t timeout_ms;
	uint64_t fingerprint; /* of all that the members must agree on */
	struct rte_umsg_addr servers[CVM_MEMBERS_MAX];
};

/* The region is cut into equal bands, one for each member. */
static inline unsigned int
home_of(const struct group *group, uint32_t page)
{
	return page * group->count / group->pages;
}

static inline bool
same_address(const struct rte_umsg_addr *a, const struct rte_umsg_addr *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* Checks all that a message's receiver takes on trust, but for the runs of a diff. */
bool message_read(const struct group *group, const struct rte_umsg_msg *msg,
		  struct message *message);
/* Queues a copy, or gives -EAGAIN. Only a failure gives an event. */
int message_try(struct rte_umsg_ep *ep, const struct group *group, const struct rte_umsg_addr *to,
		struct message message);
/* The same, but it waits for room. */
int message_send(struct rte_umsg_ep *ep, const struct group *group, const struct rte_umsg_addr *to,
		 struct message message);

void notices_add(struct notices *notices, struct notice notice);

/* A diff is runs of changed bytes. It is longest when every other byte has changed. */
#define DIFF_MAX (3 * CVM_PAGE)
size_t diff_make(const char *twin, const char *page, char diff[DIFF_MAX]);
bool diff_apply(char *page, const char *diff, size_t len);

#endif
