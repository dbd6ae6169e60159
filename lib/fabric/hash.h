/* SPDX-License-Identifier: BSD-3-Clause */
/* Hashes for the tables of addresses, peers and regions. */
#ifndef UMSG_FABRIC_HASH_H
#define UMSG_FABRIC_HASH_H

#include <rte_umsg.h>
#include <stdint.h>
#include <string.h>

/* The top bits are the best. */
static inline uint64_t
hash_word(uint64_t word)
{
	return word * UINT64_C(0x9e3779b97f4a7c15);
}

static inline uint64_t
hash_address(const struct rte_umsg_addr *addr)
{
	uint64_t ip[2];

	memcpy(ip, addr->ip, sizeof(ip));
	return hash_word(hash_word(ip[0] ^ __builtin_bswap64(ip[1])) + addr->port);
}

#endif
