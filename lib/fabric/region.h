/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory. Only peers need it: any memory can be sent from and received into. */
#ifndef UMSG_FABRIC_REGION_H
#define UMSG_FABRIC_REGION_H

#include "fabric/domain.h"

#define REGIONS_MAX (1u << 20) /* that peers may access */

struct region {
	struct fid_mr fid;
	struct domain *domain;
	LIST_ENTRY(region) link;
	uint64_t rights;  /* of peers; without any it is in no list */
	uint64_t address; /* by which they name its first byte */
	size_t len;
	struct iovec iov[IOV_LIMIT];
	struct counter *counter;
};

/* Lets peers find it by its key, which the domain may pick. Returns 0 or a negative error. */
int region_publish(struct region *region);
void region_withdraw(struct region *region);
struct region *region_find(struct domain *domain, uint64_t key);

#endif
