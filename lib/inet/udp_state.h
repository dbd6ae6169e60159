/* SPDX-License-Identifier: BSD-3-Clause */
/* What udp.c keeps, and udp_handover.c passes on. */
#ifndef UMSG_INET_UDP_STATE_H
#define UMSG_INET_UDP_STATE_H

#include "inet/state.h"
#include "proto/proto.h"

/* In either family: IPv6 could take 20 B more. */
#define UDP_PAYLOAD_MAX (UINT16_MAX - sizeof(struct rte_ipv4_hdr) - sizeof(struct rte_udp_hdr))

#define UDP_COUNTERS(X)                                                                            \
	X(messages_sent)                                                                           \
	X(messages_delivered)                                                                      \
	X(bytes_sent)                                                                              \
	X(bytes_delivered)                                                                         \
	X(icmp_errors)                                                                             \
	X(drop_checksum)                                                                           \
	X(drop_checksum_unfinished)                                                                \
	X(drop_no_port)                                                                            \
	X(drop_no_room)                                                                            \
	X(drop_too_big)

struct send_list {
	struct send *first;
	struct send **tail;
};

struct udp {
	struct {
		UDP_COUNTERS(COUNTER_FIELD)
	} count;
	struct send_list queue; /* waiting for room in the frame queue */
	struct send_list
		deferred;        /* waiting for a neighbour, or for a send that is being written */
	struct send *growing;    /* the deferred ones of that kind, linked through `owner` */
	uint32_t deferred_epoch; /* the route epoch that the deferred sends have seen */
	host_id route_to;
	struct route route;
	struct proto proto;
};

static inline struct udp *
udp_of(struct proto *proto)
{
	return container_of(proto, struct udp, proto);
}

static inline void
list_clear(struct send_list *list)
{
	*list = (struct send_list){NULL, &list->first};
}

static inline void
list_append(struct send_list *list, struct send *send)
{
	send->next = NULL;
	*list->tail = send;
	list->tail = &send->next;
}

/* Puts the deferred sends back at the front of the queue. */
static inline void
udp_resume(struct udp *udp)
{
	udp->deferred_epoch = udp->proto.netif->route_epoch;
	if (udp->deferred.first == NULL)
		return;
	*udp->deferred.tail = udp->queue.first;
	if (udp->queue.first == NULL)
		udp->queue.tail = udp->deferred.tail;
	udp->queue.first = udp->deferred.first;
	list_clear(&udp->deferred);
	udp->growing = NULL;
	udp->proto.due = 0;
}

extern const struct proto_handover udp_handover;

#endif
