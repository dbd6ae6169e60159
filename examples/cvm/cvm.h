/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CVM: one region of memory, shared by processes on several nodes.
 *
 * A member sees another's writes once a chain of locks and barriers leads from the writer to it.
 * Members may write different bytes of one page at the same time.
 *
 * Calls return 0 or a negative errno, and cvm_error() says why. -ECONNABORTED means that the group
 * has failed, as when a member dies; all that is left to do is cvm_leave().
 *
 * A process is in one group at a time. Only the thread that joined may make these calls or touch
 * the region, and not from a signal handler. System calls cannot take pointers into the region.
 */
#ifndef CVM_H
#define CVM_H

#include <stddef.h>

#define CVM_PAGE 8192
#define CVM_MEMBERS_MAX 64
#define CVM_LOCKS 256
/* Each page can take one of a process's mappings, of which Linux allows 65,530. */
#define CVM_SIZE_MAX ((size_t)256 << 20)

struct cvm_conf {
	const char *members; /* "10.0.0.1:7000,10.0.0.2:7000", the same for all */
	unsigned int rank;   /* this member's place in that list, from 0 */
	size_t size;         /* the region's bytes, the same for all */

	/* The rest may be left 0. */
	const char *node;        /* as for rte_umsg_open() */
	unsigned int join_ms;    /* how long to wait for the others to start: 30,000 */
	unsigned int timeout_ms; /* silence after which a member's node is given up: 5,000 */
	/*
	 * A load or a store cannot return an error, so one that cannot be served calls this, which
	 * may longjmp. If it is NULL or returns, the process prints the cause and exits with 1.
	 */
	void (*on_failed_access)(void);
};

/* Wait for all members, and give the region. It starts zeroed, at an address of its own in each. */
int cvm_join(const struct cvm_conf *conf, void **region);

/* How many members the group has, or 0 outside one. */
unsigned int cvm_members(void);

/* Locks are numbered from 0 to CVM_LOCKS - 1, and granted in the order of asking. */
int cvm_lock(unsigned int lock);
int cvm_unlock(unsigned int lock);

/* Wait for all members. Afterwards each sees all that any of them wrote before. */
int cvm_barrier(void);

/* Serve the others until they have left too, then free the region. Hold no lock. */
int cvm_leave(void);

/* Why this thread's last failed call or access failed. */
const char *cvm_error(void);

#endif
