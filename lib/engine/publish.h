/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * When an application sees an inbox slot. A step's second slot is withheld, and hides those behind
 * it; channel.h says why. All are shown before any completion is, so that a node which is killed
 * in a step has confirmed no message that its receiver cannot read.
 */
#ifndef UMSG_ENGINE_PUBLISH_H
#define UMSG_ENGINE_PUBLISH_H

#include "engine/endpoint.h"

#define FETCH_AHEAD_MAX 128u

static inline void
store_lap(const struct endpoint *endpoint, struct inbox_slot *slot, uint32_t position)
{
	/* Pairs with the acquire in ep_inbox_peek(). */
	__atomic_store_n(&slot->lap, channel_lap(position, endpoint->channel.depth_log2),
			 __ATOMIC_RELEASE);
}

static inline void
publish_slot(struct endpoint *endpoint, struct inbox_slot *slot)
{
	uint32_t position = endpoint->slots_written++;

	endpoint->inbox_written++;
	if (endpoint->withheld != NULL) {
		store_lap(endpoint, slot, position);
	} else if ((endpoint->news & WAKE_ON_INBOX) == 0) {
		store_lap(endpoint, slot, position);
		endpoint_add_news(endpoint, WAKE_ON_INBOX);
	} else {
		endpoint->withheld = slot;
		endpoint->withheld_at = position;
		endpoint->next_withholding = endpoint->roster->withholding;
		endpoint->roster->withholding = endpoint;
	}
}

static inline void
publish_withheld(struct roster *roster)
{
	for (struct endpoint *endpoint; (endpoint = roster->withholding) != NULL;) {
		roster->withholding = endpoint->next_withholding;
		endpoint->withheld->ahead = RTE_MIN(
			endpoint->slots_written - endpoint->withheld_at - 1, FETCH_AHEAD_MAX);
		store_lap(endpoint, endpoint->withheld, endpoint->withheld_at);
		endpoint->withheld = NULL;
	}
}

#endif
