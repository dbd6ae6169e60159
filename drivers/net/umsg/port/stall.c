/* SPDX-License-Identifier: BSD-3-Clause */
#include "stall.h"

/* The first may have been sent, and counted, before the count was last read. */
#define OFFERS_MIN 2

/* Reading the device can take a message to its firmware, so it is done only when needed. */
static bool
seems_dead(struct stall *stall, struct nic *nic)
{
	struct rte_eth_stats stats;

	pthread_mutex_lock(&nic->lock);

	bool linked = eth_ops.link(nic->port).link_status;
	bool known = rte_eth_stats_get(nic->port->eth_id, &stats) == 0;

	pthread_mutex_unlock(&nic->lock);
	if (!known)
		return false;

	bool moved = stall->sampled && stats.opackets != stall->sent;

	stall->counts |= moved;
	stall->sampled = true;
	stall->sent = stats.opackets;
	return linked && stall->counts && !moved;
}

unsigned int
stall_check(struct stall *stall, struct nic *nic)
{
	uint64_t arrivals = 0, offers = 0;

	for (uint16_t queue = 0; queue < nic->port->queues; queue++) {
		arrivals += __atomic_load_n(&nic->queues[queue].arrivals, __ATOMIC_RELAXED);
		offers += __atomic_load_n(&nic->queues[queue].offers, __ATOMIC_RELAXED);
	}

	bool offered = offers != stall->offers, heard = arrivals != stall->arrivals;
	bool suspect = !heard && (offered || stall->unheeded_offers > 0);
	bool learning = !stall->sampled || (offered && !stall->counts);

	stall->arrivals = arrivals;
	stall->offers = offers;
	if ((suspect || learning) && seems_dead(stall, nic) && suspect) {
		stall->unheeded_offers += offered;
		/* Only from then on, since a device may take a while to count the last. */
		stall->checks += stall->unheeded_offers >= OFFERS_MIN;
	} else {
		stall->checks = stall->unheeded_offers = 0;
	}
	return stall->checks;
}
