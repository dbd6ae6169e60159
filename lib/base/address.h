/* SPDX-License-Identifier: BSD-3-Clause */
/* IP addresses of either family, as plain values. */
#ifndef UMSG_BASE_ADDRESS_H
#define UMSG_BASE_ADDRESS_H

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <rte_byteorder.h>

#define IPV6_ADDRESS_LEN 16
#define IPV6_MTU_MIN 1280

/* The bytes that a family does not use are 0. */
struct ip_address {
	union {
		uint8_t bytes[16];
		rte_be32_t v4;
	};
	uint32_t family; /* 4 or 6; 0: there is no address */
};

struct ip_prefix {
	struct ip_address address;
	uint32_t len;
};

static inline struct ip_address
ip_address_v4(rte_be32_t ip)
{
	struct ip_address address = {.family = 4};

	address.v4 = ip;
	return address;
}

static inline struct ip_address
ip_address_v6(const void *bytes)
{
	struct ip_address address = {.family = 6};

	memcpy(address.bytes, bytes, IPV6_ADDRESS_LEN);
	return address;
}

static inline bool
ip_address_equal(const struct ip_address *a, const struct ip_address *b)
{
	return a->family == b->family && memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

static inline bool
ip_prefix_has(const struct ip_prefix *prefix, const struct ip_address *address)
{
	const uint8_t *ours = prefix->address.bytes, *theirs = address->bytes;
	unsigned int whole = prefix->len / 8, rest = prefix->len % 8;

	return address->family == prefix->address.family && memcmp(ours, theirs, whole) == 0 &&
	       (rest == 0 || (ours[whole] ^ theirs[whole]) >> (8 - rest) == 0);
}

/* Returns false unless the text is an address of either family. */
static inline bool
ip_address_parse(const char *text, struct ip_address *address)
{
	*address = (struct ip_address){.family = strchr(text, ':') != NULL ? 6 : 4};
	return inet_pton(address->family == 6 ? AF_INET6 : AF_INET, text, address->bytes) == 1;
}

struct ip_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

static inline struct ip_text
ip_text(const struct ip_address *address)
{
	struct ip_text out;

	inet_ntop(address->family == 6 ? AF_INET6 : AF_INET, address->bytes, out.text,
		  sizeof(out.text));
	return out;
}

/* As RFC 5952, 6 has it. */
static inline struct ip_text
ip_port_text(const struct ip_address *address, uint16_t port)
{
	struct ip_text out;

	snprintf(out.text, sizeof(out.text), address->family == 6 ? "[%.45s]:%u" : "%.45s:%u",
		 ip_text(address).text, port);
	return out;
}

/* These take the 16 bytes of an IPv6 address, wherever they lie. */

static inline bool
ipv6_equal(const void *a, const void *b)
{
	return memcmp(a, b, IPV6_ADDRESS_LEN) == 0;
}

static inline bool
ipv6_is_unspecified(const uint8_t *address)
{
	return ipv6_equal(address, &(struct in6_addr)IN6ADDR_ANY_INIT);
}

static inline bool
ipv6_is_multicast(const uint8_t *address)
{
	return address[0] == 0xff;
}

static inline bool
ipv6_is_link_local(const uint8_t *address)
{
	return address[0] == 0xfe && (address[1] & 0xc0) == 0x80;
}

/* Whether no host on a wire can have it: a group, or in ::/80 like "::1" and IPv4's images. */
static inline bool
ipv6_is_martian(const uint8_t *address)
{
	return ipv6_is_multicast(address) || memcmp(address, (uint8_t[10]){0}, 10) == 0;
}

#endif
