/* SPDX-License-Identifier: BSD-3-Clause */
#include "face.h"

#include <unistd.h>

#include "link.h"
#include "ring.h"

#define UP_SIZE 1024
#define DOWN_SIZE 512
/* A flush gives up after this long with no progress. */
#define FLUSH_PATIENCE (2 * SECOND)
#define FLUSH_RETRY_US 100

static const char *const counter_names[] = {
	"drop_rx_full",    "drop_tx_too_long", "drop_link_stranger",
	"link_duplicates", "link_restarts",
};

struct counters
face_counters(const struct worker *worker, unsigned int group, const char **name)
{
	const struct face_lane *lane = &worker->node->face->lanes[worker->index];

	RTE_BUILD_BUG_ON(sizeof(lane->count) != RTE_DIM(counter_names) * sizeof(uint64_t));
	if (group < ENGINE_COUNTER_GROUPS)
		return engine_counters(worker->engine, group, name);
	*name = "ethdev";
	return (struct counters){counter_names, (const uint64_t *)&lane->count,
				 RTE_DIM(counter_names)};
}

static bool
addressed_to_others(const struct face *face, const struct rte_mbuf *frame)
{
	const struct rte_ether_addr *to = rte_pktmbuf_mtod(frame, const struct rte_ether_addr *);

	return rte_is_unicast_ether_addr(to) && !rte_is_same_ether_addr(to, &face->node->lower.mac);
}

bool
face_offer(struct face *face, unsigned int engine, struct rte_mbuf *frame)
{
	if (face->pool == NULL || face->link != NULL ||
	    (!__atomic_load_n(&face->promiscuous, __ATOMIC_RELAXED) &&
	     addressed_to_others(face, frame)))
		return false;

	/* The application gets its own mbufs, so it can neither starve the engine nor outlive it.
	 */
	struct rte_mbuf *copy = rte_pktmbuf_copy(frame, face->pool, 0, UINT32_MAX);
	struct face_lane *lane = &face->lanes[engine];

	rte_pktmbuf_free(frame);
	if (copy != NULL) {
		copy->port = face->port;
		copy->ol_flags = 0;
	}
	if (copy == NULL || rte_ring_sp_enqueue(lane->up, copy) < 0) {
		rte_pktmbuf_free(copy);
		lane->count.drop_rx_full++;
	}
	return true;
}

/* Returns false, leaving the frame alone, if it must wait. */
static bool
forward(struct face *face, struct rte_mbuf *frame)
{
	struct netif *netif = engine_netif(face->worker->engine);
	struct rte_mbuf *flat = frame;

	/* Not every port takes a chain or a clone. Longer frames are copied as they are cut up. */
	if ((frame->nb_segs > 1 || !RTE_MBUF_DIRECT(frame)) &&
	    frame->pkt_len <= netif->conf.mtu + RTE_ETHER_HDR_LEN + 2u * RTE_VLAN_HLEN) {
		flat = rte_pktmbuf_copy(frame, netif->conf.pool, 0, UINT32_MAX);
		if (flat == NULL)
			return false;
	}

	int error = netif_forward(netif, flat);

	if (flat != frame)
		rte_pktmbuf_free(error == -EAGAIN ? flat : frame);
	if (error == -EMSGSIZE)
		face->lanes[face->worker->index].count.drop_tx_too_long++;
	return error != -EAGAIN;
}

bool
face_before_step(struct face *face)
{
	struct rte_mbuf *frames[LOWER_BURST];
	unsigned int taken = 0;

	engine_netif(face->worker->engine)->now = face->worker->now;
	if (face->link != NULL)
		return link_send(face->link);
	/* Frames wait in the ring, which pushes back, rather than go stale in the engine. */
	if (face->worker->wire->count > 0)
		return false;

	unsigned int count =
		rte_ring_dequeue_burst_start(face->down, (void **)frames, LOWER_BURST, NULL);

	while (taken < count && forward(face, frames[taken]))
		taken++;
	rte_ring_dequeue_finish(face->down, taken);
	return taken > 0;
}

void
face_after_step(struct face *face)
{
	if (face->link != NULL)
		link_publish(face->link);
}

bool
face_has_input(const struct face *face)
{
	return !rte_ring_empty(face->down) &&
	       (face->link != NULL ? link_has_room(face->link) : face->worker->wire->count == 0);
}

static void
step_unless_serviced(const struct face *face)
{
	if (!face->node->serviced) {
		FOREACH_WORKER(worker, face->node)
			worker_try_step(worker);
	}
}

uint16_t
face_receive(void *queue, struct rte_mbuf **frames, uint16_t max)
{
	struct face *face = queue;
	unsigned int engines = face->node->settings.engines;
	/* The link loses nothing, whatever the MTU. */
	uint32_t longest =
		face->link != NULL ? FACE_FRAME_MAX : face->mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN;
	unsigned int count = 0, kept = 0;
	uint64_t bytes = 0;

	/* With frames still waiting, a step would only find the ring fuller. */
	if (engines > 1 || rte_ring_count(face->lanes[0].up) < max)
		step_unless_serviced(face);
	for (unsigned int i = 0; i < engines && count < max; i++) {
		count += rte_ring_sc_dequeue_burst(face->lanes[face->next_lane].up,
						   (void **)frames + count, max - count, NULL);
		if (++face->next_lane == engines)
			face->next_lane = 0;
	}
	for (unsigned int i = 0; i < count; i++) {
		if (unlikely(frames[i]->pkt_len > longest)) {
			rte_pktmbuf_free(frames[i]);
			continue;
		}
		bytes += frames[i]->pkt_len;
		frames[kept++] = frames[i];
	}
	face->rx.packets += kept;
	face->rx.bytes += bytes;
	face->rx.errors += count - kept;
	return kept;
}

uint16_t
face_transmit(void *queue, struct rte_mbuf **frames, uint16_t count)
{
	struct face *face = queue;
	uint64_t bytes = 0;

	count = RTE_MIN((unsigned int)count, rte_ring_free_count(face->down));
	for (unsigned int i = 0; i < count; i++)
		bytes += frames[i]->pkt_len;
	rte_ring_sp_enqueue_burst(face->down, (void **)frames, count, NULL);
	face->tx.packets += count;
	face->tx.bytes += bytes;
	if (face->node->serviced && count > 0)
		worker_wake(face->worker);
	step_unless_serviced(face);
	return count;
}

void
face_start(struct face *face, struct rte_mempool *pool)
{
	node_pause(face->node);
	face->pool = pool;
	face->worker->face = face;
	node_resume(face->node);
}

static unsigned int
backlog(const struct face *face)
{
	return rte_ring_count(face->down) + (face->link != NULL ? link_backlog(face->link) : 0);
}

static void
flush(struct face *face)
{
	uint64_t progress_at = node_clock(face->node);

	for (unsigned int left = backlog(face), before = left; left > 0; left = backlog(face)) {
		if (left < before)
			progress_at = node_clock(face->node);
		else if (node_clock(face->node) > progress_at + FLUSH_PATIENCE)
			return;
		before = left;
		step_unless_serviced(face);
		usleep(FLUSH_RETRY_US);
	}
}

void
face_stop(struct face *face)
{
	flush(face);
	node_pause(face->node);
	face->pool = NULL;
	/* What the link has accepted, either way, it keeps until the port is closed. */
	if (face->link != NULL) {
		link_drop_spares(face->link);
	} else {
		face->worker->face = NULL;
		ring_drop_all(face->down);
		FOREACH_WORKER(worker, face->node)
			ring_drop_all(face->lanes[worker->index].up);
	}
	node_resume(face->node);
}

int
face_create(struct node *node)
{
	struct face *face = aligned_alloc(alignof(struct face), sizeof(*face));

	if (face == NULL)
		return -ENOMEM;
	*face = (struct face){
		.node = node,
		.worker = worker_of_port(node, node->settings.peer != 0 ? LINK_PORT : 0),
		.down = ring_create(DOWN_SIZE),
		.mtu = FACE_MTU_MAX,
	};
	node->face = face;
	FOREACH_WORKER(worker, node) {
		face->lanes[worker->index].up = ring_create(UP_SIZE);
		if (face->lanes[worker->index].up == NULL)
			return -ENOMEM;
	}
	if (node->settings.peer != 0 && (face->link = link_create(face)) == NULL)
		return -ENOMEM;
	return face->down != NULL ? 0 : -ENOMEM;
}

void
face_free(struct face *face)
{
	if (face == NULL)
		return;
	if (face->link != NULL)
		link_free(face->link);
	ring_free(face->down);
	for (unsigned int i = 0; i < ENGINES_MAX; i++)
		ring_free(face->lanes[i].up);
	free(face);
}
