/* SPDX-License-Identifier: BSD-3-Clause */
#include "queues.h"

#include <unistd.h>

#include "node/pause.h"
#include "node/ring.h"

#define UP_SIZE 1024
#define DOWN_SIZE 512
/* A flush gives up after this long with no progress. */
#define FLUSH_PATIENCE (2 * SECOND)
#define FLUSH_RETRY_US 100
#define URGENT_PATIENCE (20 * MILLISECOND)

static bool
addressed_to_others(const struct queues *queues, const struct rte_mbuf *frame)
{
	const struct rte_ether_addr *to = rte_pktmbuf_mtod(frame, const struct rte_ether_addr *);

	return rte_is_unicast_ether_addr(to) &&
	       !rte_is_same_ether_addr(to, &queues->node->port.mac);
}

void
queues_pass_up(struct queues *queues, struct worker *worker, struct rte_mbuf *frame)
{
	/* With mbufs of its own, the application can neither starve the engine nor outlive it. */
	struct rte_mbuf *copy = rte_pktmbuf_copy(frame, queues->pool, 0, UINT32_MAX);

	rte_pktmbuf_free(frame);
	if (copy != NULL) {
		copy->port = queues->data != NULL ? queues->data->port_id : RTE_MBUF_PORT_INVALID;
		copy->ol_flags = 0;
	}
	if (copy == NULL || rte_ring_sp_enqueue(queues->up[worker->index], copy) < 0) {
		rte_pktmbuf_free(copy);
		worker->ethdev.drop_rx_full++;
	}
}

static bool
take_unclaimed(void *arg, struct worker *worker, struct rte_mbuf *frame)
{
	struct queues *queues = arg;

	if (queues->pool == NULL || (!__atomic_load_n(&queues->promiscuous, __ATOMIC_RELAXED) &&
				     addressed_to_others(queues, frame)))
		return false;
	queues_pass_up(queues, worker, frame);
	return true;
}

/* Returns false, leaving the frame alone, if it must wait. */
static bool
forward(struct queues *queues, struct rte_mbuf *frame)
{
	struct netif *netif = engine_netif(queues->worker->engine);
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
		queues->worker->ethdev.drop_tx_too_long++;
	return error != -EAGAIN;
}

/* A saturated port may never have room for all the fragments of a packet at once. */
static bool
give_up(struct queues *queues, struct rte_mbuf *frame)
{
	uint64_t now = queues->worker->now;

	if (queues->blocked_since == 0)
		queues->blocked_since = now;
	if (!queues->urgent || now - queues->blocked_since < URGENT_PATIENCE)
		return false;
	rte_pktmbuf_free(frame);
	queues->worker->ethdev.drop_tx_too_long++;
	return true;
}

static bool
before_step(struct feeder *feeder)
{
	struct queues *queues = container_of(feeder, struct queues, feeder);
	struct rte_mbuf *frames[PORT_BURST];
	unsigned int taken = 0;

	/* Frames wait in the ring, which pushes back, rather than go stale in the engine. */
	if (rte_ring_empty(queues->down) || (queues->worker->wire->count > 0 && !queues->urgent))
		return false;

	unsigned int count =
		rte_ring_dequeue_burst_start(queues->down, (void **)frames, PORT_BURST, NULL);

	while (taken < count &&
	       (forward(queues, frames[taken]) || give_up(queues, frames[taken]))) {
		queues->blocked_since = 0;
		taken++;
	}
	rte_ring_dequeue_finish(queues->down, taken);
	return taken > 0;
}

static bool
has_input(struct feeder *feeder)
{
	const struct queues *queues = container_of(feeder, struct queues, feeder);

	return !rte_ring_empty(queues->down) && queues->worker->wire->count == 0;
}

static void
step_unless_serviced(const struct queues *queues)
{
	if (!queues->node->serviced)
		workers_try_step(queues->node);
}

unsigned int
queues_take_up(struct queues *queues, struct rte_mbuf **frames, unsigned int max)
{
	unsigned int engines = queues->node->settings.engines, count = 0;

	for (unsigned int i = 0; i < engines && count < max; i++) {
		count += rte_ring_sc_dequeue_burst(queues->up[queues->next_up],
						   (void **)frames + count, max - count, NULL);
		if (++queues->next_up == engines)
			queues->next_up = 0;
	}
	return count;
}

uint16_t
queues_receive(void *queue, struct rte_mbuf **frames, uint16_t max)
{
	struct queues *queues = queue;
	unsigned int engines = queues->node->settings.engines;
	/* The link loses nothing, whatever the MTU. */
	uint32_t longest = queues->link != NULL
				   ? ETHDEV_FRAME_MAX
				   : queues->data->mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN;
	unsigned int kept = 0;
	uint64_t bytes = 0;

	/* With frames still waiting, a step would only find the ring fuller. */
	if (engines > 1 || rte_ring_count(queues->up[0]) < max)
		step_unless_serviced(queues);

	unsigned int count = queues_take_up(queues, frames, max);

	for (unsigned int i = 0; i < count; i++) {
		if (unlikely(frames[i]->pkt_len > longest)) {
			rte_pktmbuf_free(frames[i]);
			continue;
		}
		bytes += frames[i]->pkt_len;
		frames[kept++] = frames[i];
	}
	queues->rx.packets += kept;
	queues->rx.bytes += bytes;
	queues->rx.errors += count - kept;
	return kept;
}

uint16_t
queues_transmit(void *queue, struct rte_mbuf **frames, uint16_t count)
{
	struct queues *queues = queue;
	uint64_t bytes = 0;

	count = RTE_MIN((unsigned int)count, rte_ring_free_count(queues->down));
	for (unsigned int i = 0; i < count; i++)
		bytes += frames[i]->pkt_len;
	rte_ring_sp_enqueue_burst(queues->down, (void **)frames, count, NULL);
	queues->tx.packets += count;
	queues->tx.bytes += bytes;
	if (queues->node->serviced && count > 0)
		worker_wake(queues->worker);
	step_unless_serviced(queues);
	return count;
}

void
queues_start(struct queues *queues, struct rte_mempool *pool)
{
	workers_pause(queues->node);
	queues->pool = pool;
	if (queues->link != NULL)
		link_set_pool(queues->link, queues->data->port_id, pool);
	else
		worker_add_feeder(queues->worker, &queues->feeder);
	workers_resume(queues->node);
}

static unsigned int
backlog(const struct queues *queues)
{
	return rte_ring_count(queues->down) +
	       (queues->link != NULL ? link_backlog(queues->link) : 0);
}

static void
flush(struct queues *queues)
{
	uint64_t progress_at = node_clock(queues->node);

	for (unsigned int left = backlog(queues), before = left; left > 0; left = backlog(queues)) {
		if (left < before)
			progress_at = node_clock(queues->node);
		else if (node_clock(queues->node) > progress_at + FLUSH_PATIENCE)
			return;
		before = left;
		step_unless_serviced(queues);
		usleep(FLUSH_RETRY_US);
	}
}

void
queues_stop(struct queues *queues)
{
	flush(queues);
	workers_pause(queues->node);
	queues->pool = NULL;
	/* What the link has accepted, either way, it keeps until the port is closed. */
	if (queues->link != NULL) {
		link_set_pool(queues->link, queues->data->port_id, NULL);
	} else {
		worker_remove_feeder(queues->worker, &queues->feeder);
		ring_drop_all(queues->down);
		FOREACH_WORKER(worker, queues->node)
			ring_drop_all(queues->up[worker->index]);
	}
	workers_resume(queues->node);
}

int
queues_init_rings(struct queues *queues, struct node *node, struct worker *sender)
{
	*queues = (struct queues){
		.feeder = {.before_step = before_step, .has_input = has_input},
		.node = node,
		.worker = sender,
		.down = ring_create(DOWN_SIZE),
	};
	FOREACH_WORKER(worker, node) {
		queues->up[worker->index] = ring_create(UP_SIZE);
		if (queues->up[worker->index] == NULL)
			return -ENOMEM;
	}
	return queues->down == NULL ? -ENOMEM : 0;
}

int
queues_init(struct queues *queues, struct node *node)
{
	bool linked = node->settings.peer.family != 0;
	struct worker *sender = worker_of_port(node, linked ? LINK_PORT : 0);

	if (queues_init_rings(queues, node, sender) < 0)
		return -ENOMEM;
	FOREACH_WORKER(worker, node) {
		worker->unclaimed = linked ? NULL : take_unclaimed;
		worker->unclaimed_arg = queues;
	}
	if (linked)
		queues->link = link_create(sender, queues->down, queues->up[sender->index]);
	return linked && queues->link == NULL ? -ENOMEM : 0;
}

void
queues_free(struct queues *queues)
{
	if (queues->link != NULL)
		link_free(queues->link);
	ring_free(queues->down);
	for (unsigned int i = 0; i < ENGINES_MAX; i++)
		ring_free(queues->up[i]);
}
