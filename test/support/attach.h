/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The real library on an engine that the test steps itself. The linker sends the library's calls
 * to a node here, so there is no socket, no thread and no sleeping: use a timeout of 0.
 */
#ifndef UMSG_TEST_ATTACH_H
#define UMSG_TEST_ATTACH_H

#include <rte_umsg.h>

#include "engine/engine.h"

/* The engine's hooks get one of these as their `owner`. It must not move. */
struct attachment {
	struct engine *engine;
	struct endpoint *endpoint;
	struct rte_umsg_ep *ep;
	struct channel channel; /* for a test that looks at the rings itself */
	struct channel_params params;
	bool rang; /* set when the library rings the doorbell */
	int descriptor;
};

/* The version of the channels that are opened from now on: at first the latest. */
extern unsigned int attachment_version;

/* Opens an endpoint on a port that is free. Exits if the library refuses. */
void attachment_open(struct attachment *attachment, struct engine *engine,
		     enum rte_umsg_transport transport, uint16_t port,
		     const struct rte_umsg_conf *conf);

/* Registers the test's own memory, which many endpoints can share. It is never unmapped. */
void attachment_share(struct attachment *attachment, const void *memory, size_t size);

/* Another endpoint on the same memory, for an engine that is to be loaded. */
struct endpoint *attachment_twin(struct attachment *attachment);

/* Has an endpoint write to scratch memory, and gives it no owner, so that its engine can end
 * unnoticed. */
void endpoint_disown(struct endpoint *endpoint);
const struct heap *endpoint_heap(const struct endpoint *endpoint);

/* Frees both sides, once the engine has retired the endpoint. */
void attachment_free(struct attachment *attachment);

#endif
