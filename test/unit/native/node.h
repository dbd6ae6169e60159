/* SPDX-License-Identifier: BSD-3-Clause */
/* One engine on a virtual clock. Its ARP is answered, and the test gets its other frames. */
#ifndef UMSG_TEST_NATIVE_NODE_H
#define UMSG_TEST_NATIVE_NODE_H

#include "engine/engine.h"
#include "support/unit.h"

#define SELF_IP RTE_BE32(RTE_IPV4(10, 0, 0, 1))
#define PEER_IP RTE_BE32(RTE_IPV4(10, 0, 0, 2))
#define MTU_MAX 9000

/* An IPv4 packet, on its way in or out. */
struct datagram {
	uint32_t len;
	union {
		struct rte_ipv4_hdr ip;
		uint8_t bytes[MTU_MAX];
	};
};

/* 0 is each field's default. */
struct node_conf {
	uint16_t mtu;
	uint8_t dscp;
	bool back_to_back;
	bool only_version_1;
	bool fixed_source_port;
	struct proto_limits limits;
};

extern struct engine *engine;
extern uint64_t now;
/* Frames that the port will yet take. It starts with no limit. */
extern uint64_t port_room;

void node_start(const struct node_conf *conf, const struct engine_hooks *hooks);
/* Fails the test if an mbuf has not come back. */
void node_stop(void);

/* Has a packet arrive, and lets the engine finish with it. */
void node_input(const struct datagram *packet);
/* Takes the oldest packet that the engine has sent, if there is one. */
bool node_output(struct datagram *packet);

/* Lets time pass, with a step whenever one is due. */
void pass(uint64_t time);
/* Lets time pass until a frame is sent, for at most `limit`. Returns how long that took. */
uint64_t await_frame(uint64_t limit);

uint64_t counter(const char *name);
#define COUNTED(name, expected) ck_assert_uint_eq(counter(name), expected)

unsigned int mbufs_held(void);

#endif
