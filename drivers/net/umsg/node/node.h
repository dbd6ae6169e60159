/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the threads of one net_umsg device share: a port, a worker for each engine, and the mail.
 *
 *   applications --- socket ---> control thread --- mailboxes ---> workers <---> port
 *        `------------------------- channels -----------------------^  ^--- rings ---> ethdev
 */
#ifndef UMSG_DRIVER_NODE_H
#define UMSG_DRIVER_NODE_H

#include <pthread.h>
#include <sys/eventfd.h>

#include <rte_cycles.h>

#include "engine/engine.h"
#include "locksmith.h"
#include "mailbox.h"
#include "pins.h"
#include "settings.h"

#define CLOCK_SHIFT 32
/* The native port of the lossless link. */
#define LINK_PORT 1

/* How often a thread looks whether the node is still frozen. */
#define FROZEN_WAIT_US 200

#define EPHEMERAL_FIRST 32768u
#define EPHEMERAL_COUNT (UINT16_MAX + 1 - EPHEMERAL_FIRST)
/* These ports are taken in turn, so an empty table of them would gain pages for a whole round. */
#define TOUCH_EPHEMERAL(table)                                                                     \
	explicit_bzero(&(table)[EPHEMERAL_FIRST], EPHEMERAL_COUNT * sizeof(void *))

struct region {
	struct memory memory;
	struct mail remove_mail, pin_mail;
	struct pin_handle pin;
};

/* An application's endpoint. The control thread makes it and frees it. */
struct attachment {
	/* Used by the engine's thread: */
	struct endpoint *endpoint;
	int wakeup;
	bool served; /* between its attach and its detach; only that thread uses this */
	struct mail attach_mail, detach_mail;
	struct region regions[CHANNEL_REGIONS]; /* region 0 is the channel's */
	struct memory rings;                    /* if they are apart from that */

	TAILQ_ENTRY(attachment) link;
	struct channel_params params;
	pid_t pid;
	uid_t uid;
	bool detached;
};

struct node {
	/* Read at each step: */
	bool paused;
	uint32_t capture_len; /* 0: off */
	uint64_t clock_factor;
	uint64_t clock_offset; /* to a predecessor's clock */
	struct port port;
	struct worker *workers;
	struct settings settings;

	/* With share=1: */
	struct claims *claims;
	int tap; /* its index, if the kernel gets its traffic through one */
	const struct tun *kernel_tun;

	/* For a handover: */
	struct umsg_daemon *daemon; /* NULL in any program but umsgd */
	bool frozen;                /* no engine is stepped, though the lock is free */
	uint32_t takeovers;         /* that have led to this process */
	struct settings given;      /* the settings, as they were at the start */

	struct locksmith *locksmith; /* NULL: the node has no key */

	bool serviced; /* service lcores step the engines */
	/* Held while paused, and around the port's operations that go one at a time. */
	pthread_mutex_t lock;
	struct mailbox done; /* for the control thread, like all that follows */
	int done_fd;
	TAILQ_HEAD(, attachment) attachments;
	struct pins pins;
};

/* Nanoseconds. */
static inline uint64_t
node_clock(const struct node *node)
{
	return (uint64_t)(((unsigned __int128)rte_rdtsc() * node->clock_factor) >> CLOCK_SHIFT) +
	       node->clock_offset;
}

static inline void
node_tell_control(struct node *node, struct mail *mail)
{
	mailbox_post(&node->done, mail);
	eventfd_write(node->done_fd, 1);
}

static inline bool
node_frozen(const struct node *node)
{
	/* Pairs with the release in workers_thaw(). */
	return __atomic_load_n(&node->frozen, __ATOMIC_ACQUIRE);
}

static inline bool
node_capturing(const struct node *node)
{
	/* Pairs with the release in capture_start(), which has made the rings. */
	return __atomic_load_n(&node->capture_len, __ATOMIC_ACQUIRE) != 0;
}

#endif
