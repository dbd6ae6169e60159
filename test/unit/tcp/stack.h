/* SPDX-License-Identifier: BSD-3-Clause */
/* TCP over a netif, stepped as the engine does it. Every ARP request is answered at once. */
#ifndef UMSG_TEST_TCP_STACK_H
#define UMSG_TEST_TCP_STACK_H

#include <errno.h>

#include "base/held.h"
#include "inet/hosts.h"
#include "proto/proto.h"
#include "support/unit.h"
#include "tcp/params.h"

#define IP(a, b, c, d) rte_cpu_to_be_32(RTE_IPV4((uint32_t)(a), b, c, d))
#define SELF IP(10, 0, 0, 1)
#define PEER IP(10, 0, 0, 2)
#define MTU 1500

struct address {
	rte_be32_t ip;
	uint16_t port;
};

struct stack {
	struct timers room_timers;
	struct netif netif;
	struct proto *proto;
	uint32_t route_epoch;
	bool busy;
	bool arp_unanswered;
};

/* Random bytes. */
extern uint8_t noise[1 << 22];

struct rte_mempool *stack_pool(void);
struct netif_conf stack_conf(rte_be32_t ip);
void stack_start(struct stack *stack, const struct proto_ops *ops, const struct netif_conf *conf,
		 struct proto_limits limits, uint64_t now);
void stack_stop(struct stack *stack);
void stack_input(struct stack *stack, struct rte_mbuf *frame);
void stack_step(struct stack *stack);
uint64_t stack_deadline(const struct stack *stack);

/* Takes the next TCP frame from the wire queue, or returns NULL. */
struct rte_mbuf *stack_take(struct stack *stack);

uint64_t stack_counter(const struct stack *stack, const char *name);
uint32_t below(uint32_t limit);

#endif
