/* SPDX-License-Identifier: BSD-3-Clause */
#include "mbufs.h"

#include <err.h>
#include <sched.h>
#include <stdlib.h>

#include <rte_eal.h>
#include <rte_errno.h>

#include "engine/engine.h"

/* The longest native frame. It also lets TCP hold more behind a gap than Linux's widest window. */
#define MBUF_ROOM 9216
#define MBUFS (ENGINE_HELD_MAX + 64)

struct rte_mempool *
mbufs_create_pool(void)
{
	char lcores[32];
	char *argv[] = {"umsg-replay",    "--no-huge", "--no-pci", "--no-shconf",
			"--no-telemetry", "-m",        "160",      "--log-level=error",
			"--lcores",       lcores};
	struct rte_mempool *pool = NULL;
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	snprintf(lcores, sizeof(lcores), "0@%d", sched_getcpu());
	rte_openlog_stream(stderr);
	if (rte_eal_init(RTE_DIM(argv), argv) >= 0)
		pool = rte_pktmbuf_pool_create("replay", MBUFS, 0, 0,
					       RTE_PKTMBUF_HEADROOM + MBUF_ROOM, SOCKET_ID_ANY);
	if (pool == NULL)
		errx(EXIT_FAILURE, "cannot start DPDK: %s", rte_strerror(rte_errno));
	/* EAL pinned this thread, which a tool has no need of. */
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return pool;
}

/* Captured frames live on the heap, since GRO makes longer ones than the pool holds. */
struct buffer {
	struct rte_mbuf_ext_shared_info shared;
	uint8_t bytes[];
};

static void
free_buffer(void *bytes __rte_unused, void *buffer)
{
	free(buffer);
}

static struct rte_mbuf *
to_segment(struct rte_mempool *pool, const uint8_t *bytes, uint16_t len)
{
	struct rte_mbuf *segment = rte_pktmbuf_alloc(pool);
	struct buffer *buffer = malloc(sizeof(*buffer) + len);

	if (segment == NULL || buffer == NULL)
		errx(EXIT_FAILURE, "cannot hold a frame: out of memory");
	buffer->shared = (struct rte_mbuf_ext_shared_info){free_buffer, buffer, 1};
	rte_pktmbuf_attach_extbuf(segment, buffer->bytes, RTE_BAD_IOVA, len, &buffer->shared);
	memcpy(rte_pktmbuf_append(segment, len), bytes, len);
	return segment;
}

struct rte_mbuf *
mbuf_from_record(const struct netif *netif, const struct record *record)
{
	struct rte_mempool *pool = netif->conf.pool;
	const uint8_t *bytes = (const uint8_t *)record + offsetof(struct record, ether);
	uint16_t len = RTE_MIN(record->len, (unsigned int)UINT16_MAX);
	struct rte_mbuf *frame = to_segment(pool, bytes, len);

	if (record->len > len)
		rte_pktmbuf_chain(frame, to_segment(pool, bytes + len, record->len - len));

	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);

	/* The host took it, whatever its MAC, and from its loopback with any source. */
	if (!rte_is_multicast_ether_addr(&ether->dst_addr))
		ether->dst_addr = netif->conf.mac;
	frame->port = NETIF_LOOP_PORT;
	if (record->offloaded)
		frame->ol_flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	return frame;
}
