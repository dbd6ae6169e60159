/* SPDX-License-Identifier: BSD-3-Clause */
/* The host's addresses: which one names the node, and which one each peer deals with. */
#ifndef UMSG_DRIVER_KERNEL_ADDRESSES_H
#define UMSG_DRIVER_KERNEL_ADDRESSES_H

#include "inet/datagrams.h"
#include "kernel_socket.h"

#define SOURCE_SETS 8192
#define SOURCE_WAYS 4

/* Of one family. */
struct own_address {
	struct ip_address ip;
	unsigned int mtu; /* of its interface */
};

/*
 * Keeps `own->ip` if the host has it. Otherwise takes the host's best of that family, which is
 * never a loopback or link-local one, or none. Returns whether it was kept.
 */
bool own_address_find(struct own_address *own, unsigned int family);

/* What the queues share. */
struct doors {
	uint32_t seconds; /* a coarse clock, from 1, which the control thread winds */
	bool changing;
	struct {
		struct ip_address ip;
		uint32_t used_at; /* 0: never */
	} all[DOORS];
};

/* Returns the door for one of the host's addresses, or -1 if there is none to be had just now. */
int door_take(struct doors *doors, const struct ip_address *ip);

/*
 * A queue's memory of the address that the kernel picked for each peer. That lasts while the peer
 * is in use, as a connection's would: its streams would not survive a change.
 */
struct sources {
	int fd; /* for asking */
	struct source {
		struct ip_address peer, ours;
		uint32_t used_at;
	} sets[SOURCE_SETS][SOURCE_WAYS];
};

/* The family is 0 if there is no route. */
const struct ip_address *source_for(struct sources *sources, const struct ip_address *peer,
				    uint32_t seconds);

/* Forgets the peer's if the host no longer has that address. */
void source_doubt(struct sources *sources, const struct ip_address *peer);

/* Takes one that a predecessor had. */
void source_remember(struct sources *sources, const struct source *source);

#endif
