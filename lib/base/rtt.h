/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_BASE_RTT_H
#define UMSG_BASE_RTT_H

#include <stdint.h>
#include <stdlib.h>

/* Takes a sample above 0 into a round-trip estimate (RFC 6298, 2), which is 0 before the first. */
static inline void
rtt_update(uint32_t *smoothed, uint32_t *variation, uint32_t sample)
{
	int64_t error = (int64_t)sample - *smoothed;

	*variation = *smoothed == 0 ? sample / 2 : *variation + (llabs(error) - *variation) / 4;
	*smoothed += *smoothed == 0 ? error : error / 8;
}

#endif
