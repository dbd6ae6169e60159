/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One queue pair of an AF_XDP port: a socket on each of several receive queues of the interface,
 * all with one pool as their memory. The first socket also transmits.
 */
#ifndef UMSG_DRIVER_LANE_H
#define UMSG_DRIVER_LANE_H

#include <rte_mbuf.h>
#include <xdp/xsk.h>

#include "redirect.h"

#define LANE_SOCKETS_MAX 64
/* With more, each has few buffers, and polling them all by system call would take too long. */
#define LANE_SOCKETS_FEW 16

struct lane_socket {
	struct xsk_socket *xsk;
	int fd;
	bool busy_polls;
	struct xsk_ring_cons rx, completions;
	struct xsk_ring_prod tx, fill;
};

struct lane {
	struct rte_mempool *pool; /* each mbuf is in a page of its own */
	char *base;
	unsigned int page_shift;
	uint16_t *lent; /* for each page, the references that the kernel holds */
	struct xsk_umem *umem;
	int epoll;          /* outlasts the sockets */
	unsigned int count; /* of sockets; 0 while it is closed */
	unsigned int turn;
	bool armed;      /* its interrupt, so the driver runs without being polled */
	uint64_t missed; /* by sockets that have been closed */
	struct lane_socket sockets[LANE_SOCKETS_MAX];
};

/* Takes a lane that is all zeros. Returns 0, -ENOMEM or -EMFILE. */
int lane_init(struct lane *lane, struct rte_mempool *pool);
void lane_free(struct lane *lane);

/* Optional: the part of lane_open() that needs no queue. Returns 0 or a negative errno. */
int lane_prepare(struct lane *lane);

/*
 * Binds to queues `first`, `first + stride`... below `end`, and enters each socket in the XSKMAP.
 * Returns 0, -EBUSY if a queue has another socket, or another negative errno. The kernel frees a
 * queue some time after its socket has been closed, which one that is `patient` waits for.
 */
int lane_open(struct lane *lane, const char *interface, unsigned int first, unsigned int stride,
	      unsigned int end, const struct redirect *redirect, bool patient);
void lane_close(struct lane *lane);

/* Whether the kernel has unbound it, as when the interface leaves. It says so once. */
bool lane_cut_off(const struct lane *lane);

/* Whether the NIC itself reads and writes the pool. For an open lane. */
bool lane_zero_copy(const struct lane *lane);

uint64_t lane_missed(const struct lane *lane);

/* Whether a frame is to make `epoll` readable. Returns 0 or a negative errno. */
int lane_set_interrupt(struct lane *lane, bool on);

/* A closed lane gives and takes nothing. One thread may receive while another transmits. */
uint16_t lane_receive(struct lane *lane, struct rte_mbuf **frames, uint16_t max);
uint16_t lane_transmit(struct lane *lane, struct rte_mbuf **frames, uint16_t count);

#endif
