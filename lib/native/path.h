/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The UDP ports and the version of a pair's frames. Acknowledgements and notices go back to where
 * the frame came from. A stream follows the peer's the same way if that came first, and otherwise
 * leads, from a port of its own.
 */
#ifndef UMSG_NATIVE_PATH_H
#define UMSG_NATIVE_PATH_H

#include "native/state.h"

#define NATIVE_PORT RTE_BE16(NATIVE_UDP_PORT)

static inline bool
path_equal(struct udp_path a, struct udp_path b)
{
	return a.local == b.local && a.remote == b.remote && a.version == b.version;
}

static inline struct udp_path
path_of_version_1(const struct pair *pair)
{
	return (struct udp_path){rte_cpu_to_be_16(pair_port(pair)), NATIVE_PORT, 1};
}

/* The well-known port at both ends. */
static inline struct udp_path
path_fixed(uint8_t version)
{
	return (struct udp_path){NATIVE_PORT, NATIVE_PORT, version};
}

/* Whether this node picked the ports, and so may pick others. */
static inline bool
path_is_own(struct udp_path path)
{
	return path.version == 2 && path.local != NATIVE_PORT;
}

/* From a source port picked at random, if the node can pick. */
struct udp_path path_pick(struct native *native);

/* For a stream that begins. */
void path_choose(struct native *native, struct pair *pair);

/* The peer's stream has come by another path. */
void path_turn_back(struct pair *pair, struct udp_path back);

#endif
