/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A peer that asks at one of the doors of datagrams.h is a host of its own, with the peer's
 * address. So protocols keep what it sends there apart, and answer from there.
 */
#ifndef UMSG_INET_DOORS_H
#define UMSG_INET_DOORS_H

#include "inet/datagrams.h"
#include "inet/hosts.h"

/* Makes packet->host the one for the packet's door. Returns false while the table is full. */
bool door_enter(struct netif *netif, struct ip_packet *packet);

/* The same peer at a door, with no new reference; or 0 if it is not known there. */
host_id door_find(const struct netif *netif, host_id usual, unsigned int door);

/* The same with a new reference; or 0 while the table is full. Door 0 is `usual` itself. */
host_id door_get(struct netif *netif, host_id usual, unsigned int door);

/* Where frames for a host go. */
struct rte_ether_addr door_next_hop(const struct netif *netif, host_id host);

#endif
