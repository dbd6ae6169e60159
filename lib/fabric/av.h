/* SPDX-License-Identifier: BSD-3-Clause */
/* Address vectors. Both types are a table, which holds each address once. */
#ifndef UMSG_FABRIC_AV_H
#define UMSG_FABRIC_AV_H

#include <rte_umsg.h>

#include "fabric/compat.h"

struct av_entry {
	struct rte_umsg_addr addr;
	uint32_t insertions; /* 0 in an unused one */
	uint32_t next;       /* in its bucket */
};

struct av {
	struct fid_av fid;
	struct domain *domain;
	_Atomic unsigned int users;
	struct av_entry *entries;
	uint32_t *buckets; /* as many as `capacity` */
	size_t count;
	size_t capacity;
	size_t first_unused; /* none below this is unused */
};

int av_open(struct fid_domain *domain_fid, struct fi_av_attr *attr, struct fid_av **fid,
	    void *context);
/* The index of a sender, as the endpoint at `local` sees it; FI_ADDR_NOTAVAIL if it has none. */
fi_addr_t av_find(const struct av *av, const struct rte_umsg_addr *local,
		  const struct rte_umsg_addr *from);

/* NULL if the index is not in use. */
static inline const struct rte_umsg_addr *
av_entry(const struct av *av, fi_addr_t index)
{
	return index < av->count && av->entries[index].insertions > 0 ? &av->entries[index].addr
								      : NULL;
}

#endif
