/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One engine: channels and frames in, frames and deliveries out. It touches no port, reads no
 * clock and makes no system call. One thread at a time calls it, except where noted.
 */
#ifndef UMSG_ENGINE_ENGINE_H
#define UMSG_ENGINE_ENGINE_H

#include "channel/channel.h"
#include "inet/netif.h"
#include "proto/proto.h"

enum engine_proto {
	ENGINE_NATIVE,
	ENGINE_TCP,
	ENGINE_UDP,
	ENGINE_PROTOS,
};

/* Most mbufs that an engine holds, for whoever sizes the pool. */
#define ENGINE_HELD_MAX (NETIF_HELD_MAX + 2 * PROTO_HELD_MAX + 3 * FRAME_QUEUE_SIZE)

struct engine;
struct endpoint;

/* Called from within the engine. `owner` is what endpoint_create() was given. */
struct engine_hooks {
	void *arg;
	/* The application sleeps and has something to see. */
	void (*wake)(void *arg, void *owner);
	/* The engine has let go of a detached endpoint, which may now be freed. */
	void (*retired)(void *arg, void *owner);
	/* The engine has let go of a region, which may now be unmapped. */
	void (*region_retired)(void *arg, void *owner, unsigned int region);
	/* Takes a frame for another engine, or returns false. Needed with several engines. */
	bool (*hand_over)(void *arg, unsigned int engine, struct rte_mbuf *frame);
	/* Optional. Takes a frame that nobody claims, or returns false to have it refused. */
	bool (*unclaimed)(void *arg, struct rte_mbuf *frame);
	/* Needed with netif.attach_min. As socket_ops.pin, for one of an endpoint's regions. */
	struct rte_mbuf_ext_shared_info *(*pin)(void *arg, void *owner, unsigned int region);
};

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

/* Takes frames that another engine handed over, ahead of a step. */
void engine_take_over(struct engine *engine, uint64_t now, struct rte_mbuf **frames,
		      unsigned int count);

/* When a step is next needed if no frame and no command comes. It may be in the past. */
uint64_t engine_deadline(const struct engine *engine);

/*
 * Asks every application to ring its doorbell with its next command. Returns false if one is
 * already waiting, in which case the caller must not sleep.
 */
bool engine_prepare_sleep(struct engine *engine);

struct netif *engine_netif(struct engine *engine);

/* For sockets that are not channels: see proto_bind(). Bind port p on engine p % engines. */
struct proto *engine_proto(struct engine *engine, enum engine_proto proto);

enum engine_proto engine_proto_of(enum channel_transport transport);

/* Groups are the protocols by name, "inet" and "engine". Any thread may read the values. */
#define ENGINE_COUNTER_GROUPS (ENGINE_PROTOS + 2)
struct counters engine_counters(const struct engine *engine, unsigned int group, const char **name);

/* Endpoints. Any thread may create one, add its regions, read its statistics and free it. */

struct endpoint_stats {
	uint64_t sent, sent_bytes; /* confirmed */
	uint64_t failed;
	uint64_t received, received_bytes;
	uint64_t unconfirmed;
	uint64_t wakeups;
	/* Of outgoing messages too long for a command. What comes in is copied once, by the engine.
	 */
	uint64_t library_copied_bytes, engine_copied_bytes, zero_copy_bytes;
	bool expelled;
};

/* `params` are valid and name the port; `memory` is channel_size() bytes of zeros. */
struct endpoint *endpoint_create(const struct channel_params *params, void *memory, void *owner);
void endpoint_free(struct endpoint *endpoint);
void endpoint_add_region(struct endpoint *endpoint, unsigned int region, void *base, size_t size);
struct endpoint_stats endpoint_stats(const struct endpoint *endpoint);

/* Binds the endpoint's port, which the caller knows to be free or held by a detached endpoint. */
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
