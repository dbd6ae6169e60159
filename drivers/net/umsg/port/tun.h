/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tap of the kernel's, opened with virtio headers: it takes and gives frames of up to 64 KB whose
 * checksums are left undone. It is read and written as mbufs with the flags of ethdev's offloads.
 */
#ifndef UMSG_DRIVER_TUN_H
#define UMSG_DRIVER_TUN_H

#include <net/if.h>
#include <stdalign.h>

#include "handover.h"

#define TUN_MBUFS_MAX 40 /* in a frame that is written */
#define TUN_SLABS 16

struct tun_conf {
	const char *name;
	unsigned int queues;
	unsigned int mtu;
	bool coalesces;
	bool plain;                       /* the kernel finishes its checksums */
	const struct rte_ether_addr *mac; /* NULL: the kernel's choice */
	struct loader *legacy;            /* NULL, or the open tap of a predecessor */
};

/* Each is for one reader and one writer at a time. */
struct tun_queue {
	alignas(RTE_CACHE_LINE_SIZE) int fd;
	struct rte_mbuf *ready; /* for the next frame */
	struct tun_slab *slabs; /* for what of a frame does not fit in its mbuf */
};

/* All zeros is one that is closed. */
struct tun {
	char name[IF_NAMESIZE];
	unsigned int count; /* of queues: one, if the tap was made to have no more */
	struct tun_queue queues[ENGINES_MAX];
};

/* Returns 0 or -EINVAL. It needs no EAL. */
int tun_check_name(const char *name, struct fault *fault);

/* Returns what tun_open() would, short of asking who owns a tap. It changes nothing. */
int tun_check(const char *name, unsigned int mtu, struct fault *fault);

/*
 * Takes the tap of that name, or makes one that lasts until it is closed, and sets it up. Returns 0
 * or a negative errno. tun_close() follows either, once every frame that was read has been freed.
 */
int tun_open(struct tun *tun, const struct tun_conf *conf, struct fault *fault);
void tun_close(struct tun *tun);

/* Writes a successor's `legacy`. Frames wait in the tap during the pause. */
void tun_describe(const struct tun *tun, struct saver *saver);

/* Learns its name again. Returns false if it has been deleted. */
bool tun_follow(struct tun *tun);

/*
 * Returns the next frame or NULL. One that is longer than an mbuf of `pool` is a chain, and while
 * TUN_SLABS of those are unfreed nothing is read.
 */
struct rte_mbuf *tun_read(struct tun_queue *queue, struct rte_mempool *pool);

/* The frame stays the caller's, and is no longer needed. Returns 0 or a negative errno. */
int tun_write(const struct tun_queue *queue, struct rte_mbuf *frame);

#endif
