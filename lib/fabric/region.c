/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/region.h"

#include <errno.h>
#include <sys/random.h>

#include "fabric/hash.h"

static size_t
bucket_of(uint64_t key)
{
	return hash_word(key) >> (64 - REGION_BUCKETS_LOG2);
}

struct region *
region_find(struct domain *domain, uint64_t key)
{
	struct region *region;

	LIST_FOREACH(region, &domain->regions[bucket_of(key)], link)
		if (region->fid.key == key)
			break;
	return region;
}

int
region_publish(struct region *region)
{
	struct domain *domain = region->domain;
	uint64_t *key = &region->fid.key;

	if (domain->region_count == REGIONS_MAX)
		return -FI_ENOSPC;
	if (domain->picks_keys && getrandom(key, sizeof(*key), 0) < 0)
		return -errno;
	if (*key == FI_KEY_NOTAVAIL)
		return -FI_EKEYREJECTED;
	if (region_find(domain, *key) != NULL)
		return -FI_ENOKEY;
	LIST_INSERT_HEAD(&domain->regions[bucket_of(*key)], region, link);
	domain->region_count++;
	return 0;
}

void
region_withdraw(struct region *region)
{
	LIST_REMOVE(region, link);
	region->domain->region_count--;
}
