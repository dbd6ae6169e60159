/* SPDX-License-Identifier: BSD-3-Clause */
/* What the node keeps for each endpoint, and for each user. The control thread owns it all. */
#ifndef UMSG_DRIVER_ATTACHMENT_H
#define UMSG_DRIVER_ATTACHMENT_H

#include <sys/queue.h>

#include "memory.h"
#include "worker.h"

struct user {
	LIST_ENTRY(user) link;
	uid_t uid;
	unsigned int connections;
	unsigned int endpoints;
	unsigned int regions;
	unsigned int releasing; /* endpoints and regions that the engines have yet to let go of */
	uint64_t memory;
};

struct region {
	struct memory memory;
	struct mail mail;
	struct pin_handle pin;
};

struct attachment {
	/* Used by the engine's thread: */
	struct endpoint *endpoint;
	int wakeup;
	bool served; /* between its attach and its detach; only that thread uses this */
	struct mail attach_mail, detach_mail;

	TAILQ_ENTRY(attachment) link;
	struct registry *registry;
	struct worker *worker;
	struct client *client; /* NULL once detached */
	struct user *user;
	pid_t pid;
	int doorbell;
	struct channel_params params;
	unsigned int newest_region;
	uint64_t live_regions; /* a bit each; region 0 is the channel */
	struct region regions[CHANNEL_REGIONS];
};

struct registry {
	struct node *node;
	TAILQ_HEAD(, attachment) attachments;
	LIST_HEAD(, user) users;
	bool told_of_ordinary_pages;
	uint16_t last_port[ENGINE_PROTOS];
	struct attachment *ports[ENGINE_PROTOS][UINT16_MAX + 1];
};

void registry_init(struct registry *registry, struct node *node);

/* Frees every attachment. The engines and the clients are gone. */
void registry_clear(struct registry *registry);

/* Finds or adds a user, and counts a connection. Returns NULL when out of memory. */
struct user *registry_connect(struct registry *registry, uid_t uid);
void registry_disconnect(struct user *user);

/* Who has the port that these parameters name, if anyone. */
struct attachment *registry_holder(struct registry *registry, const struct channel_params *params);

/* Frees what an engine has let go of. */
void registry_retire(const struct mail *mail);

/*
 * Takes a port and makes a channel. `wakeup` is the client's end of that socket, for the caller to
 * close. Returns 0, -EADDRINUSE, -EDQUOT, -EMFILE or -ENOMEM.
 */
int attachment_create(struct registry *registry, struct user *user,
		      const struct channel_params *params, struct attachment **attachment,
		      int *wakeup);

/* Makes a region, as `newest_region`. Returns 0, -ENOSPC, -EDQUOT, -EMFILE or -ENOMEM. */
int attachment_add_region(struct attachment *attachment, size_t size);

/* The client has mapped the newest region: seals it and gives it to the engine. */
int attachment_mapped(struct attachment *attachment);

void attachment_remove_region(struct attachment *attachment, unsigned int region);

/* Frees the port at once, and the rest when the engine has finished with it. */
void attachment_detach(struct attachment *attachment);

#endif
