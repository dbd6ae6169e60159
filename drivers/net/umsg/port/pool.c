/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool.h"

#include <unistd.h>

#include <rte_mbuf_pool_ops.h>
#include <rte_memzone.h>

#include "engine/engine.h"

/* Beside the engine's: the port's rings, frames on their way to other threads, and caches. */
#define POOL_SIZE (ENGINE_HELD_MAX + 7168)
#define POOL_CACHE RTE_MEMPOOL_CACHE_MAX_SIZE
/* NICs take buffer sizes in these units. */
#define BUFFER_UNIT 1024
#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN)

static unsigned int
data_room(unsigned int mtu)
{
	return RTE_PKTMBUF_HEADROOM + RTE_MAX(RTE_ALIGN_CEIL(mtu + FRAME_OVERHEAD, BUFFER_UNIT),
					      (unsigned int)RTE_MBUF_DEFAULT_DATAROOM);
}

size_t
pool_memory(unsigned int mtu)
{
	return POOL_SIZE * RTE_ALIGN_CEIL((size_t)data_room(mtu) + BUFFER_UNIT, getpagesize());
}

static void
free_zone(struct rte_mempool_memhdr *chunk __rte_unused, void *zone)
{
	rte_memzone_free(zone);
}

/*
 * AF_XDP registers a pool as its first address and the sum of its objects' sizes, and loses any
 * mbuf beyond that. So there must be no gaps: each object is one page of one zone.
 */
static int
populate_pages(struct rte_mempool *pool)
{
	size_t page = getpagesize();
	char name[RTE_MEMZONE_NAMESIZE];

	snprintf(name, sizeof(name), "%s_z", pool->name);

	const struct rte_memzone *zone =
		rte_memzone_reserve_aligned(name, pool->size * page, pool->socket_id, 0, page);

	if (zone == NULL)
		return -ENOMEM;

	int count = rte_mempool_populate_virt(pool, zone->addr, zone->len, page, NULL, NULL);

	if (count <= 0) {
		rte_memzone_free(zone);
		return -ENOMEM;
	}
	STAILQ_FIRST(&pool->mem_list)->free_cb = free_zone;
	STAILQ_FIRST(&pool->mem_list)->opaque = (void *)(uintptr_t)zone;
	return count;
}

static struct rte_mempool *
pool_create(const char *driver, unsigned int mtu, int socket)
{
	static unsigned int created;
	bool paged = strcmp(driver, "net_af_xdp") == 0;
	unsigned int size = sizeof(struct rte_mbuf) + data_room(mtu);
	unsigned int flags = 0;
	char name[RTE_MEMPOOL_NAMESIZE];

	if (paged) {
		struct rte_mempool_objsz parts;

		flags = RTE_MEMPOOL_F_NO_SPREAD;
		rte_mempool_calc_obj_size(size, flags, &parts);
		size = getpagesize() - parts.header_size - parts.trailer_size;
	} else if (strcmp(driver, "net_memif") == 0) {
		/* With no DMA, mbufs may cross pages, which packs them closer on ordinary ones. */
		flags = RTE_MEMPOOL_F_NO_IOVA_CONTIG;
	}
	do
		snprintf(name, sizeof(name), "umsg%u",
			 __atomic_fetch_add(&created, 1, __ATOMIC_RELAXED));
	while (rte_mempool_lookup(name) != NULL);

	struct rte_mempool *pool =
		rte_mempool_create_empty(name, POOL_SIZE, size, POOL_CACHE,
					 sizeof(struct rte_pktmbuf_pool_private), socket, flags);

	if (pool == NULL)
		return NULL;
	if (rte_mempool_set_ops_byname(pool, rte_mbuf_best_mempool_ops(), NULL) < 0 ||
	    (paged ? populate_pages(pool) : rte_mempool_populate_default(pool)) < 0) {
		rte_mempool_free(pool);
		return NULL;
	}
	rte_pktmbuf_pool_init(pool, NULL);
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return pool;
}

int
pools_create(struct port *port, unsigned int engines, const char *driver, unsigned int mtu,
	     int socket, struct fault *fault)
{
	for (unsigned int i = 0; i < engines; i++) {
		port->pools[i] = pool_create(driver, mtu, socket);
		if (port->pools[i] == NULL)
			return FAULT(fault, -ENOMEM,
				     "no memory for mbufs, up to %zu MiB an engine: reserve more "
				     "hugepages with `dpdk-hugepages.py`, or raise EAL's -m",
				     pool_memory(mtu) >> 20);
	}
	return 0;
}
