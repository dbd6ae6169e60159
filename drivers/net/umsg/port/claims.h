/* SPDX-License-Identifier: BSD-3-Clause */
/* What a node that shares its port with the kernel takes of the traffic. */
#ifndef UMSG_DRIVER_CLAIMS_H
#define UMSG_DRIVER_CLAIMS_H

#include "base/address.h"

enum claim_protocol {
	CLAIM_TCP,
	CLAIM_UDP,
	CLAIM_PROTOCOLS
};

/* The node's addresses. One that it lacks is zeros. */
struct claimed_addresses {
	struct ip_address v4, v6;
};

/* One thread writes it. The engines or an XDP program read it meanwhile. */
struct claims {
	struct claimed_addresses addresses;
	uint8_t ports[UINT16_MAX + 1]; /* by the number in network order; a bit for each protocol */
};

static inline void
claims_set(struct claims *claims, enum claim_protocol protocol, uint16_t number, bool on)
{
	uint8_t *bits = &claims->ports[rte_cpu_to_be_16(number)];

	__atomic_store_n(bits, (*bits & ~(1u << protocol)) | on << protocol, __ATOMIC_RELAXED);
}

static inline bool
claims_have(const struct claims *claims, enum claim_protocol protocol, rte_be16_t number)
{
	return (__atomic_load_n(&claims->ports[number], __ATOMIC_RELAXED) >> protocol & 1) != 0;
}

#endif
