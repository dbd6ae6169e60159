/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One engine: channels and frames in, frames and deliveries out. It touches no port, reads no
 * clock and makes no system call. One thread at a time calls it, except where noted.
 */
#ifndef UMSG_ENGINE_ENGINE_H
#define UMSG_ENGINE_ENGINE_H

#include "base/held.h"
#include "channel/channel.h"
#include "engine/owner.h"
#include "inet/netif.h"
#include "proto/proto.h"

enum engine_proto {
	ENGINE_NATIVE,
	ENGINE_TCP,
	ENGINE_UDP,
	ENGINE_PROTOS,
};

/* Most mbufs that an engine holds, for whoever sizes the pool. */
#define ENGINE_HELD_MAX (NETIF_HELD_MAX + 2 * HELD_MAX + 4 * FRAME_QUEUE_SIZE)

struct engine;
struct endpoint;

struct engine_conf {
	struct netif_conf netif;
	struct proto_limits limits[ENGINE_PROTOS];
	const struct proto_ops *protocols[ENGINE_PROTOS]; /* NULL: the usual one */
	struct engine_hooks hooks;
};

/* Returns NULL when out of memory. */
struct engine *engine_create(const struct engine_conf *conf, uint64_t now);

/* Retires every endpoint. Sockets that the caller bound must have been released. */
void engine_destroy(struct engine *engine);

/*
 * Takes the frames, reads the channels, runs the timers, and leaves frames for the port in
 * engine_netif()->wire. The caller removes those that the port takes, from the front; frames that
 * stay for long are dropped. Returns whether anything was done.
 */
bool engine_step(struct engine *engine, uint64_t now, struct rte_mbuf **frames, unsigned int count);

/* Takes frames that came to another engine's queue (hooks.hand_over), ahead of a step. */
void engine_take_strays(struct engine *engine, uint64_t now, struct rte_mbuf **frames,
			unsigned int count);

/* When a step is next needed if no frame and no command comes. It may be in the past. */
uint64_t engine_deadline(const struct engine *engine);

/*
 * Asks every application to ring its doorbell with its next command. Returns false if one is
 * already waiting, in which case the caller must not sleep.
 *
 * A run grows with no fence, so a message that is written at this instant can ring no bell. The
 * first step from 20 us on finds it, and engine_deadline() does not ask for that step: the caller
 * keeps its first sleep short, as it must for a frame that races with its port's interrupt.
 */
bool engine_prepare_sleep(struct engine *engine);

struct netif *engine_netif(struct engine *engine);

/* For engine/handover.c. */
struct roster *engine_roster(struct engine *engine);

/* For sockets that are not channels: see proto_bind(). Bind port p on engine p % engines. */
struct proto *engine_proto(struct engine *engine, enum engine_proto proto);

enum engine_proto engine_proto_of(enum channel_transport transport);

/* Groups are the protocols by name, "inet" and "engine". Any thread may read the values. */
#define ENGINE_COUNTER_GROUPS (ENGINE_PROTOS + 2)
struct counters engine_counters(const struct engine *engine, unsigned int group, const char **name);

/* Endpoints. Any thread may create one, add its regions, read its statistics and free it. */

/* `params` are valid and name the port. The rest is for channel_init(), and holds zeros. */
struct endpoint *endpoint_create(const struct channel_params *params, void *memory, void *rings,
				 void *owner);
void endpoint_free(struct endpoint *endpoint);
/* Gives the library the node's addresses: before the endpoint is live, and when they change. */
void endpoint_tell_addresses(struct endpoint *endpoint, rte_be32_t ipv4,
			     const struct ip_address *ipv6);
void endpoint_add_region(struct endpoint *endpoint, unsigned int region, void *base, size_t size);
struct endpoint_stats endpoint_stats(const struct endpoint *endpoint);

/* Binds the endpoint's port, which the caller knows to be free, or its fellow workers'. */
void engine_attach(struct engine *engine, struct endpoint *endpoint);

/*
 * The application is gone. What it had queued is still sent, until that stops making progress
 * for the endpoint's timeout; then hooks.retired is called.
 */
void engine_detach(struct engine *engine, struct endpoint *endpoint);

/* The endpoint's doorbell rang. This only saves the time that finding its command would take. */
void engine_doorbell(struct engine *engine, struct endpoint *endpoint);

/* Ends in hooks.region_retired, at once. An endpoint that still uses the region is expelled. */
void engine_remove_region(struct engine *engine, struct endpoint *endpoint, unsigned int region);

#endif
