/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The line: a second socket on the same port, connected to a peer that has nearly all the traffic.
 * The kernel then looks up no route for that peer's datagrams, either way.
 */
#ifndef UMSG_DRIVER_KERNEL_LINE_H
#define UMSG_DRIVER_KERNEL_LINE_H

#include "kernel_socket.h"

/* The other end of a datagram, and which of the host's addresses this end is. */
struct far_end {
	struct ip_address ip;
	rte_be16_t port;
	uint8_t door;
	bool inside; /* the node itself, at another address of the host */
};

/* A write that names its own value has its route looked up, so the socket takes the usual one. */
struct line_option {
	int level, name, value;
	int wanted; /* by the last writes */
	uint32_t streak;
};

struct line {
	int fd; /* -1: there is none */
	/* For IPv4 and IPv6, or -1. The control thread makes them, which bounds the changes. */
	int spares[2];
	int epoll; /* has the line's socket too, or is -1 */
	struct far_end peer, candidate;
	struct ip_address ours;
	uint32_t streak;    /* writes in a row to the candidate */
	uint32_t neglected; /* writes in a row to others than the peer */
	struct line_option tos, segment_size;
	uint32_t backlog_reads; /* of the queue's own socket, before the line's is first read */
	bool retiring;
	uint64_t dropped; /* by earlier lines */
};

static inline bool
far_end_equal(const struct far_end *a, const struct far_end *b)
{
	return a->port == b->port && a->door == b->door && ip_address_equal(&a->ip, &b->ip);
}

static inline bool
line_leads_to(const struct line *line, const struct far_end *to)
{
	return line->fd >= 0 && !line->retiring && far_end_equal(&line->peer, to);
}

/* For the control thread. */
void line_provide(struct line *line, const struct sockets *sockets, const struct port_conf *conf);
uint64_t line_dropped(const struct line *line);

/* Notes a write that is not on the line. Returns whether that peer should have it. */
bool line_is_earned(struct line *line, const struct far_end *to);
void line_open(struct line *line, const struct ip_address *ours, const struct far_end *to);

/* For a write on the line. Returns whether its socket has that value, or has now been given it. */
bool line_has(struct line *line, struct line_option *option, int value, bool may_change);

/* What has not been read is lost. */
void line_close(struct line *line);

#endif
