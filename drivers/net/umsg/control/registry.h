/* SPDX-License-Identifier: BSD-3-Clause */
/* Who holds which port and how much memory, for each endpoint and user. The control thread's. */
#ifndef UMSG_DRIVER_REGISTRY_H
#define UMSG_DRIVER_REGISTRY_H

#include "node/worker.h"

struct client;

struct user {
	LIST_ENTRY(user) link;
	uid_t uid;
	unsigned int connections;
	unsigned int endpoints;
	unsigned int regions;
	unsigned int releasing; /* endpoints and regions that the engines have yet to let go of */
	uint64_t memory;
};

/* An attachment, with what only the control thread knows of it. */
struct registration {
	struct attachment attachment;
	struct registry *registry;
	struct worker *worker;
	struct user *user;
	struct client *holder;
	int doorbell;
	unsigned int newest_region;
	uint64_t live_regions; /* a bit each */
	uint32_t number;       /* in a handover */
};

struct registry {
	struct node *node;
	struct holds *holds; /* NULL without share=1 */
	LIST_HEAD(, user) users;
	bool told_of_ordinary_pages;
	uint16_t last_port[ENGINE_PROTOS];
	struct client *holders[ENGINE_PROTOS][UINT16_MAX + 1];
};

static inline struct registration *
registration_of(const struct attachment *attachment)
{
	return container_of(attachment, struct registration, attachment);
}

void registry_init(struct registry *registry, struct node *node);

/* Frees every attachment. The engines and the clients are gone. */
void registry_clear(struct registry *registry);

/* Finds or adds a user, and counts a connection. Returns NULL when out of memory. */
struct user *registry_connect(struct registry *registry, uid_t uid);
void registry_disconnect(struct user *user);

/* Where the holder of these parameters' port is kept: NULL if it is free, any of its workers. */
static inline struct client **
registry_holder(struct registry *registry, const struct channel_params *params)
{
	return &registry->holders[engine_proto_of(params->transport)][params->port];
}

/* Frees what an engine has let go of. */
void registry_retire(const struct mail *mail);

/*
 * Takes a port and makes a channel. `wakeup` is the client's end of that socket, for the caller to
 * close. Returns 0, -EADDRINUSE, -EPERM, -EDQUOT, -EMFILE, -ENOMEM, or -ENOSPC as holds_take().
 */
int registration_create(struct registry *registry, struct user *user, struct client *holder,
			const struct channel_params *params, struct registration **reg,
			int *wakeup);

/* The books of those two alone, for one that has no port and no memory yet, and for a region. */
struct registration *registration_add(struct registry *registry, struct user *user,
				      const struct channel_params *params);
void registration_note_region(struct registration *reg, unsigned int index);

/* Whether its port is free, or has workers that it can join. */
bool registration_may_hold(const struct registration *reg);
void registration_hold(struct registration *reg, struct client *holder);

/* Makes a region, as `newest_region`. Returns 0, -ENOSPC, -EDQUOT, -EMFILE or -ENOMEM. */
int registration_add_region(struct registration *reg, size_t size);

/* The client has mapped the newest region: seals it and gives it to the engine. */
int registration_mapped(struct registration *reg);

void registration_remove_region(struct registration *reg, unsigned int region);

/* Frees the port at once, and the rest when the engine has finished with it. */
void registration_detach(struct registration *reg);

#endif
