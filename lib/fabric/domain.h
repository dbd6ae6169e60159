/* SPDX-License-Identifier: BSD-3-Clause */
/* A fabric, and a domain, which owns the operations, the regions and the lock. */
#ifndef UMSG_FABRIC_DOMAIN_H
#define UMSG_FABRIC_DOMAIN_H

#include <pthread.h>

#include "fabric/op.h"
#include "fabric/wait.h"

#define ENDPOINTS_MAX 256 /* in a domain */
#define REGION_BUCKETS_LOG2 12

struct fabric {
	struct fid_fabric fid;
	_Atomic unsigned int users;
};

struct domain {
	struct fid_domain fid;
	struct fabric *fabric;
	_Atomic unsigned int users;
	bool locking;
	pthread_mutex_t lock; /* covers everything opened in the domain */
	uint8_t family;       /* of its addresses: 4 or 6 */
	LIST_HEAD(, endpoint) endpoints;
	unsigned int endpoint_count;
	struct op_pool sends;
	struct op_pool receives;
	uint64_t next_id;
	unsigned int idle_polls;
	_Atomic unsigned int lone_yields; /* in a row, in which no other thread ran */
	_Atomic bool hogged;              /* the last yield lost a time slice */
	_Atomic int naps;                 /* to take in place of yields */

	bool automatic; /* `thread` makes progress */
	pthread_t thread;
	struct wait thread_wait;

	bool virtual_addresses; /* name a region's bytes, and not offsets */
	bool picks_keys;
	unsigned int region_count;
	LIST_HEAD(, region) regions[1u << REGION_BUCKETS_LOG2];
};

static inline void
domain_lock(struct domain *domain)
{
	if (domain->locking)
		pthread_mutex_lock(&domain->lock);
}

static inline void
domain_unlock(struct domain *domain)
{
	if (domain->locking)
		pthread_mutex_unlock(&domain->lock);
}

#endif
