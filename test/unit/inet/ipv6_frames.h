/* SPDX-License-Identifier: BSD-3-Clause */
/* The fixture's netif as fd00::1/64 too, and IPv6 frames that are built without the code under
 * test. */
#ifndef UMSG_TEST_INET_IPV6_FRAMES_H
#define UMSG_TEST_INET_IPV6_FRAMES_H

#include <netinet/icmp6.h>

#include "fixture.h"

#define SELF6 "fd00::1"
#define PEER6 "fd00::2"
#define LINK_LOCAL "fe80::ff:fe00:1"
#define ALL_NODES "ff02::1"
#define SOLICITED "ff02::1:ff00:1"

void use_ipv6_fixture(TCase *tcase);
struct ip_address address6(const char *text);
host_id host6(const char *text);

struct rte_ipv6_hdr *header6(struct frame *frame);
uint8_t *payload6(struct frame *frame);

/* From the peer's MAC, with 255 hops left, and the checksum of UDP, TCP or ICMPv6. */
void build6(struct frame *frame, const char *src, const char *dst, uint8_t protocol,
	    const void *payload, unsigned int len);
void build_udp6(struct frame *frame, uint16_t port, unsigned int len);

/* Puts an extension header before any others. Its first byte is filled in. */
void add_extension(struct frame *frame, uint8_t type, const void *header, unsigned int len);

/* Takes the next frame, checks its addresses, length and checksum, and returns its ICMPv6 message.
 */
const uint8_t *take_icmp6(struct frame *frame, const char *src, const char *dst, uint8_t type);

#endif
