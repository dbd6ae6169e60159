/* SPDX-License-Identifier: BSD-3-Clause */
/* What an engine asks of whoever runs it, and what it tells them of an endpoint. */
#ifndef UMSG_ENGINE_OWNER_H
#define UMSG_ENGINE_OWNER_H

#include <stdbool.h>

#include <rte_mbuf.h>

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

struct endpoint_stats {
	uint64_t sent, sent_bytes; /* confirmed */
	uint64_t failed;
	uint64_t received, received_bytes;
	uint64_t unconfirmed;
	uint64_t wakeups;
	/* Of outgoing messages that are too long for a command. */
	uint64_t library_copied_bytes, engine_copied_bytes, zero_copy_bytes;
	bool expelled;
};

#endif
