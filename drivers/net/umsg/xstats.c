/* SPDX-License-Identifier: BSD-3-Clause */
#include "xstats.h"

#include "face.h"

static uint64_t
sum(const struct node *node, unsigned int group, unsigned int index)
{
	const char *name;
	uint64_t total = 0;

	FOREACH_WORKER(worker, node)
		total += __atomic_load_n(&face_counters(worker, group, &name).values[index],
					 __ATOMIC_RELAXED);
	return total;
}

int
xstats_read(const struct node *node, const struct xstats_base *base,
	    struct rte_eth_xstat_name *names, struct rte_eth_xstat *values, unsigned int max)
{
	unsigned int id = 0;

	for (unsigned int group = 0; group < FACE_COUNTER_GROUPS; group++) {
		const char *name;
		struct counters counters = face_counters(node->workers, group, &name);

		for (unsigned int i = 0; i < counters.count && id < XSTATS_MAX; i++, id++) {
			if (names != NULL && id < max)
				snprintf(names[id].name, sizeof(names[id].name), "%s_%s", name,
					 counters.names[i]);
			if (values != NULL && id < max)
				values[id] = (struct rte_eth_xstat){id, sum(node, group, i) -
										base->values[id]};
		}
	}
	return id;
}

void
xstats_rebase(const struct node *node, struct xstats_base *base)
{
	struct rte_eth_xstat values[XSTATS_MAX] = {0};
	int count = xstats_read(node, base, NULL, values, XSTATS_MAX);

	for (int i = 0; i < count; i++)
		base->values[i] += values[i].value;
}
