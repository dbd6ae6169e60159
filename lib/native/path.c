/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/path.h"

struct udp_path
path_pick(struct native *native)
{
	rte_be16_t port =
		native->netif->conf.fixed_source_port
			? NATIVE_PORT
			: rte_cpu_to_be_16(netif_random(native->netif) | NATIVE_PATH_PORTS);

	return (struct udp_path){port, NATIVE_PORT, 2};
}

void
path_turn_back(struct pair *pair, struct udp_path back)
{
	pair->back = back;
	if (pair->follows) {
		pair->out = back;
		/* Two ends that followed each other would swap paths for ever. */
		pair->follows = !path_is_own(back);
	}
}

void
path_choose(struct native *native, struct pair *pair)
{
	if (pair->back.version != 0) {
		path_turn_back(pair, pair->back);
		return;
	}
	pair->follows = false;
	if (pair->out.version == 0)
		pair->out = native->netif->conf.only_version_1 ? path_of_version_1(pair)
							       : path_pick(native);
}
