/* SPDX-License-Identifier: BSD-3-Clause */
/* The one interface through which the engine drives the native protocol, TCP and UDP. */
#ifndef UMSG_PROTO_PROTO_H
#define UMSG_PROTO_PROTO_H

#include "base/address.h"
#include "base/counters.h"
#include "base/histogram.h"
#include "base/worklist.h"
#include "proto/native_ports.h"
#include "proto/socket.h"

/* From inet/netif.h. They only pass through here. */
struct netif;
struct ip_packet;

/* 0 takes the protocol's default. */
struct proto_limits {
	uint32_t peers;  /* remembered at all */
	uint32_t active; /* with full state */
};

struct proto {
	const struct proto_ops *ops;
	struct netif *netif;
	const uint64_t *now; /* the netif's */
	/* When output() is next wanted: 0 for the next step, or NEVER. Any call may lower it. */
	uint64_t due;
	struct worklist ready;    /* peers with something to send */
	struct worklist unrouted; /* those that would have, but for a neighbour's MAC */
	uint32_t peers;
	uint32_t active;
	uint32_t generations;
	struct counters counters;
	struct timers *room_timers;   /* the scheduler's, set by whoever created the protocol */
	struct histogram round_trips; /* in nanoseconds */
	struct socket *ports[UINT16_MAX + 1];
};

enum proto_request {
	REQUEST_OPEN,
	REQUEST_CLOSE,
	REQUEST_RESET,
	REQUEST_HEADERS,
};

struct peer_report {
	struct ip_address ip; /* an id would mean nothing outside its engine */
	uint16_t port;
	uint16_t local_port;
	uint16_t mtu;
	uint32_t window;
	uint64_t round_trip;
	uint64_t repairs; /* since the peer was last idle */
	uint64_t unconfirmed_bytes;
	const char *state;
};

/* The time is netif->now. Calls marked optional may be NULL. */
struct proto_ops {
	const char *name;
	/* Returns NULL when out of memory. Nothing is allocated afterwards. */
	struct proto *(*create)(struct netif *netif, const struct proto_limits *limits);
	/* Every socket has been unbound and released. */
	void (*destroy)(struct proto *proto);
	/*
	 * Optional. The socket has left `ports`, so end its arrivals and waiters. Its sends carry
	 * on, and more may follow, while the port may get a new holder.
	 */
	void (*unbound)(struct proto *proto, struct socket *socket);
	/* Fails the sends that an unbound socket has left, with -ECANCELED, and forgets it. */
	void (*release)(struct proto *proto, struct socket *socket);
	/* Returns false when a table is full: offer it again later. It may complete at once. */
	bool (*send)(struct proto *proto, struct send *send);
	/*
	 * Optional: a protocol that has it takes runs. Lengthens one, or returns false if another
	 * send has been queued behind it.
	 */
	bool (*extend)(struct proto *proto, struct send *run, struct run_part more);
	/* A send's `ready` has risen. */
	void (*grown)(struct proto *proto, struct send *send);
	/* Optional. Returns false when a table is full. */
	bool (*request)(struct proto *proto, struct socket *socket, enum proto_request request,
			struct peer peer);
	/* Returns false if the packet is for no socket and no known peer. */
	bool (*input)(struct proto *proto, const struct ip_packet *packet);
	/* Answers a packet that neither input() nor the node's ethdev took, if there can be one. */
	void (*refuse)(struct proto *proto, const struct ip_packet *packet);
	void (*icmp_error)(struct proto *proto, const struct ip_packet *quoted);
	/* Needed with waiters. Offers again what one has. Returns whether any of it went in. */
	bool (*retry)(struct proto *proto, struct waiter *waiter);
	/*
	 * Needed with waiters. Memory is short, and a message has `waited` for it. Ends the
	 * arrival if its sender has stopped in the middle. Returns whether it did.
	 */
	bool (*evict)(struct proto *proto, struct arrival *arrival, uint64_t waited);
	/* Runs timers, queues a burst of frames and sets `due`. `idle`: this step had no input. */
	void (*output)(struct proto *proto, bool idle);
	/* Optional. Describes up to `max` peers, active ones first, in bounded time. */
	unsigned int (*report)(struct proto *proto, struct peer_report *reports, unsigned int max);
	const struct proto_handover *handover; /* optional, unless the engine is handed over */
};

extern const struct proto_ops native_ops, tcp_ops, udp_ops;

static inline void
proto_init(struct proto *proto, const struct proto_ops *ops, struct netif *netif,
	   const uint64_t *now, struct counters counters)
{
	proto->ops = ops;
	proto->netif = netif;
	proto->now = now;
	proto->due = NEVER;
	proto->counters = counters;
	TAILQ_INIT(&proto->ready);
	TAILQ_INIT(&proto->unrouted);
}

/* Has one of the protocol's own timers fire, in output(), no later than `due`. */
static inline void
proto_arm(struct proto *proto, struct timers *timers, struct timer *timer, uint64_t due)
{
	timer_arm(timers, timer, due);
	proto->due = due < proto->due ? due : proto->due;
}

/* netif->route_epoch has changed. */
static inline void
proto_routes_changed(struct proto *proto)
{
	while (!TAILQ_EMPTY(&proto->unrouted))
		work_move(TAILQ_FIRST(&proto->unrouted), &proto->ready);
	proto->due = 0;
}

/* Gives socket->port to the socket. The port is free, or this and its holders are all workers. */
static inline void
proto_bind(struct proto *proto, struct socket *socket, uint64_t now)
{
	if (++proto->generations == 0)
		proto->generations = 1;
	socket->generation = proto->generations;
	socket->bound_at = now;
	socket->proto = proto;
	socket->queue = (struct room_queue){.passing_max = UINT32_MAX};
	TAILQ_INIT(&socket->queue.waiters);
	TAILQ_INIT(&socket->queue.arrivals);
	socket->next_worker = socket->shares_port ? proto->ports[socket->port] : NULL;
	proto->ports[socket->port] = socket;
}

static inline void
proto_unbind(struct proto *proto, struct socket *socket)
{
	struct socket **link = &proto->ports[socket->port];

	while (socket->shares_port && *link != socket)
		link = &(*link)->next_worker;
	*link = socket->next_worker;
	if (proto->ops->unbound != NULL)
		proto->ops->unbound(proto, socket);
	timer_stop(proto->room_timers, &socket->queue.timer);
}

#endif
