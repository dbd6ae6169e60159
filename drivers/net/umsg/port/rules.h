/* SPDX-License-Identifier: BSD-3-Clause */
/* A NIC's flow rules: for the node's address or ports on a bifurcated NIC, and for steering. */
#ifndef UMSG_DRIVER_RULES_H
#define UMSG_DRIVER_RULES_H

#include "port.h"
#include "quirks.h"

/* Half of the smallest table, an 82599's. Further ports go by RSS. */
#define RULES_MAX 1024

enum rule_kind {
	RULE_TCP = CLAIM_TCP,
	RULE_UDP = CLAIM_UDP,
	RULE_ANSWERS, /* the native protocol's, which come from its port */
	RULE_NATIVE,
};

struct rule {
	uint16_t number; /* of the port; 0: the slot is free */
	uint16_t kind;
	uint16_t queue;
	struct rte_flow *flow; /* NULL unless the NIC has it */
};

struct rules {
	const struct port *port;
	const struct port_conf *conf;
	rte_be32_t ip; /* 0: none yet */
	uint64_t hash_types;
	enum raw_style style;
	bool live; /* the NIC takes rules */
	bool complained;
	struct rule slots[RULES_MAX];
};

/* Has an isolated port take what is sent to the node's address. Returns 0 or a negative errno. */
int rules_claim_address(const struct rules *rules, struct fault *fault);

/* Has it take only a TCP or UDP port of that address. Returns 0, or -ENOSPC if it has no room. */
int rules_claim(struct rules *rules, enum claim_protocol protocol, uint16_t number);
void rules_unclaim(struct rules *rules, enum claim_protocol protocol, uint16_t number);

/* Makes every rule again, for another address. */
void rules_readdress(struct rules *rules, rte_be32_t ip);

/* A port that cannot be steered only loses speed, so these do not fail. */
void rules_add(struct rules *rules, uint16_t native_port, uint16_t queue);
void rules_remove(struct rules *rules, uint16_t native_port);

/* The NIC is about to lose its rules, or has been started and is to have them. */
void rules_suspend(struct rules *rules);
void rules_resume(struct rules *rules);

#endif
