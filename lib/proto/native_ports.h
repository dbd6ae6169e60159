/* SPDX-License-Identifier: BSD-3-Clause */
/* Which UDP packets are the native protocol's, for those who must know without reading them. */
#ifndef UMSG_PROTO_NATIVE_PORTS_H
#define UMSG_PROTO_NATIVE_PORTS_H

#include <stdbool.h>
#include <stdint.h>

/* Every frame goes to this UDP port, or is an answer that comes from it. */
#define NATIVE_UDP_PORT 21837
/* Version 2 picks its source ports from here up, which is above Linux's ephemeral ports. */
#define NATIVE_PATH_PORTS 0xf000

/* Where fields of the protocol's header stand, from the start of the UDP header. */
#define NATIVE_VERSION_OFFSET 8
#define NATIVE_DST_PORT_OFFSET 10
#define NATIVE_SRC_PORT_OFFSET 12 /* from version 2 */

/* The rest of that byte is the kind of frame. */
#define NATIVE_VERSION_MASK 0x0f

/* A udp:// endpoint may have the same port, and keeps all else that comes to it. */
static inline bool
native_is_answer(uint16_t src_port, uint16_t dst_port, uint8_t first_byte)
{
	return src_port == NATIVE_UDP_PORT && dst_port >= NATIVE_PATH_PORTS &&
	       (first_byte & NATIVE_VERSION_MASK) == 2;
}

/* Of a packet that has arrived, with `len` bytes from its whole UDP header on. */
static inline bool
native_claims(const uint8_t *udp, uint32_t len)
{
	uint16_t dst_port = udp[2] << 8 | udp[3];

	return dst_port == NATIVE_UDP_PORT ||
	       (len > NATIVE_VERSION_OFFSET &&
		native_is_answer(udp[0] << 8 | udp[1], dst_port, udp[NATIVE_VERSION_OFFSET]));
}

#endif
