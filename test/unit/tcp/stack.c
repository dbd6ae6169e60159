/* SPDX-License-Identifier: BSD-3-Clause */
#include "stack.h"

#include <stdlib.h>

#include <rte_arp.h>

#include "engine/scheduler.h"
#include "support/mbufs.h"

uint8_t noise[1 << 22];

uint32_t
below(uint32_t limit)
{
	return random() % limit;
}

struct rte_mempool *
stack_pool(void)
{
	static struct rte_mempool *pool;

	if (pool == NULL) {
		unsigned int seed = 1;

		pool = test_pool_create(4 * HELD_MAX, MTU);
		for (size_t i = 0; i < sizeof(noise); i++)
			noise[i] = rand_r(&seed);
	}
	return pool;
}

struct netif_conf
stack_conf(rte_be32_t ip)
{
	return (struct netif_conf){
		.pool = stack_pool(),
		.seed = {1, ip},
		.mac = {{2, 0, 0, 0, 0, 1}},
		.ip = ip,
		.prefix_len = 8,
		.mtu = MTU,
	};
}

void
stack_start(struct stack *stack, const struct proto_ops *ops, const struct netif_conf *conf,
	    struct proto_limits limits, uint64_t now)
{
	struct netif_conf sized = *conf;

	if (limits.peers != 0)
		sized.hosts = TEST_HOSTS + limits.peers;
	*stack = (struct stack){0};
	ck_assert_int_eq(netif_init(&stack->netif, &sized, now), 0);
	stack->proto = ops->create(&stack->netif, &limits);
	ck_assert_ptr_nonnull(stack->proto);
	ck_assert_int_eq(timers_init(&stack->room_timers, UINT16_MAX), 0);
	stack->proto->room_timers = &stack->room_timers;
}

void
stack_stop(struct stack *stack)
{
	stack->proto->ops->destroy(stack->proto);
	ck_assert_uint_eq(stack->room_timers.count, 0);
	timers_free(&stack->room_timers);
	netif_free(&stack->netif);
}

void
stack_input(struct stack *stack, struct rte_mbuf *frame)
{
	struct ip_packet packet;
	enum netif_verdict verdict = netif_input(&stack->netif, &frame, &packet);

	stack->busy = true;
	if (verdict == NETIF_PACKET && !stack->proto->ops->input(stack->proto, &packet))
		stack->proto->ops->refuse(stack->proto, &packet);
	if (verdict != NETIF_TAKEN)
		rte_pktmbuf_free(frame);
}

static struct rte_mbuf *
dequeue(struct frame_queue *queue)
{
	struct rte_mbuf *frame = queue->frames[0];

	memmove(queue->frames, queue->frames + 1, --queue->count * sizeof(frame));
	return frame;
}

void
stack_step(struct stack *stack)
{
	struct netif *netif = &stack->netif;

	for (unsigned int count = netif->loop.count; count > 0; count--)
		stack_input(stack, dequeue(&netif->loop));
	scheduler_run(&stack->room_timers, netif->now);
	if (netif->now >= netif->due)
		netif_tick(netif);
	if (stack->route_epoch != netif->route_epoch)
		proto_routes_changed(stack->proto);
	stack->route_epoch = netif->route_epoch;
	if (netif->now >= stack->proto->due)
		stack->proto->ops->output(stack->proto, !stack->busy);
	stack->busy = false;
}

uint64_t
stack_deadline(const struct stack *stack)
{
	const struct netif *netif = &stack->netif;

	if (netif->loop.count > 0 || stack->route_epoch != netif->route_epoch)
		return 0;

	uint64_t due = RTE_MIN(netif->due, stack->proto->due);

	return RTE_MIN(due, timers_next(&stack->room_timers));
}

static void
answer_arp(struct stack *stack, struct rte_mbuf *frame)
{
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);
	struct rte_arp_hdr *arp = (struct rte_arp_hdr *)(ether + 1);
	struct rte_arp_ipv4 asked = arp->arp_data;

	if (stack->arp_unanswered || asked.arp_sip == asked.arp_tip) {
		rte_pktmbuf_free(frame);
		return;
	}
	ether->dst_addr = asked.arp_sha;
	ether->src_addr = (struct rte_ether_addr){{2, 0, 0, 0, 0, 2}};
	arp->arp_opcode = RTE_BE16(RTE_ARP_OP_REPLY);
	arp->arp_data =
		(struct rte_arp_ipv4){ether->src_addr, asked.arp_tip, asked.arp_sha, asked.arp_sip};
	stack_input(stack, frame);
}

struct rte_mbuf *
stack_take(struct stack *stack)
{
	while (stack->netif.wire.count > 0) {
		struct rte_mbuf *frame = dequeue(&stack->netif.wire);

		if (rte_pktmbuf_mtod(frame, struct rte_ether_hdr *)->ether_type ==
		    RTE_BE16(RTE_ETHER_TYPE_IPV4))
			return frame;
		answer_arp(stack, frame);
	}
	return NULL;
}

uint64_t
stack_counter(const struct stack *stack, const char *name)
{
	const struct counters *counters = &stack->proto->counters;

	for (unsigned int i = 0; i < counters->count; i++) {
		if (strcmp(counters->names[i], name) == 0)
			return counters->values[i];
	}
	ck_abort_msg("no counter %s", name);
	return 0;
}
