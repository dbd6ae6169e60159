/* SPDX-License-Identifier: BSD-3-Clause */
/* One netif, 10.0.0.1/8, and frames for it that are built without the code under test. */
#ifndef UMSG_TEST_INET_FIXTURE_H
#define UMSG_TEST_INET_FIXTURE_H

#include <errno.h>

#include <rte_arp.h>

#include "inet/hosts.h"
#include "inet/ip.h"
#include "support/unit.h"

#define IP(a, b, c, d) rte_cpu_to_be_32(RTE_IPV4((uint32_t)(a), b, c, d))
#define SELF IP(10, 0, 0, 1)
#define PEER IP(10, 0, 0, 2)
#define ROUTER IP(10, 0, 0, 254)
#define REMOTE IP(192, 0, 2, 1)
#define PEER_PORT 4000
#define MORE RTE_IPV4_HDR_MF_FLAG
#define DONT RTE_IPV4_HDR_DF_FLAG

struct frame {
	unsigned int len;
	struct {
		struct rte_ether_hdr ether;
		struct rte_ipv4_hdr ip;
		union {
			struct rte_udp_hdr udp;
			uint8_t l4[UINT16_MAX];
		};
	};
};

extern struct netif netif;
/* Changed by a test, then applied with restart(). */
extern struct netif_conf conf;
/* What the last receive() gave, valid until the next. */
extern struct ip_packet packet;
extern struct frame received;
extern const struct rte_ether_addr own_mac, peer_mac, other_mac, everyone;
/* Random bytes. */
extern uint8_t noise[1 << 17];

/* Gives each test a new netif and the same random numbers, and fails one that leaks an mbuf. */
void use_fixture(TCase *tcase);
void restart(void);
uint32_t below(uint32_t limit);

/* Lets time pass, running the timers when they are due. */
void pass(uint64_t time);
uint64_t counter_of(struct counters counters, const char *name);
uint64_t counter(const char *name);
unsigned int mbufs_in_use(void);

/* Frames from PEER to SELF. After changing the headers, seal() corrects the checksums. */
void build_ip(struct frame *frame, uint8_t protocol, const void *payload, unsigned int len);
void build_udp(struct frame *frame, uint16_t port, const void *data, unsigned int len);
void build_fragment(struct frame *frame, const struct frame *whole, uint32_t start, uint32_t end);
void build_arp(struct frame *frame, uint16_t opcode, const struct rte_ether_addr *mac,
	       rte_be32_t sender, rte_be32_t target);
void add_tag(struct frame *frame, uint16_t tci);
void seal(struct frame *frame);
const struct rte_arp_hdr *arp_of(const struct frame *frame);

/* Makes a chain with at most `segment` bytes in each mbuf. */
struct rte_mbuf *to_mbuf(const struct frame *frame, unsigned int segment);
/* What netif_steer() says of such a chain. */
int steer(const struct frame *frame, unsigned int segment);
enum netif_verdict receive_mbuf(struct rte_mbuf *mbuf);
enum netif_verdict receive(const struct frame *frame);
void receive_arp(uint16_t opcode, const struct rte_ether_addr *mac, rte_be32_t sender,
		 rte_be32_t target);
void assert_dropped(const struct frame *frame, const char *reason);

/* Takes the first frame of the wire queue, which must have one. */
void take(struct frame *frame);
/* Takes the fragments of one packet, checks each, and joins them. Returns how many there were. */
unsigned int take_packet(struct frame *whole, unsigned int mtu);
/* Empties the wire queue, and returns how many frames it had. */
unsigned int drain(void);

#endif
