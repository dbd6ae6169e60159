/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The XDP program that hands an interface's frames to AF_XDP sockets. It is attached through a
 * descriptor, so nobody else can take it off, and it goes when the process does.
 */
#ifndef UMSG_DRIVER_REDIRECT_H
#define UMSG_DRIVER_REDIRECT_H

#include "claims.h"

/* Which frames the program takes. All zeros takes every one. */
struct redirect_filter {
	struct claims *claims; /* the map's memory */
	int map;
	uint16_t vlan;
};

/* It starts with nothing claimed. Returns 0 or a negative errno. */
int redirect_filter_create(struct redirect_filter *filter, uint16_t vlan);
void redirect_filter_free(struct redirect_filter *filter);

struct redirect {
	int interface; /* its index; 0 while detached */
	int map;       /* from a receive queue's number to its socket */
	int program;
	int link;
	int native_error; /* 0, or why it runs in generic mode */
	/*
	 * No socket may be zero-copy. In generic mode a driver may grant that and then serve no
	 * ring. With a filter, the kernel's frames would need buffers that a stopped node does not
	 * renew.
	 */
	bool copies;
};

/* Returns 0, -EBUSY if the interface has a program already, or another negative errno. */
int redirect_attach(struct redirect *redirect, int interface, unsigned int queues_max,
		    const struct redirect_filter *filter);
/* Makes a program for a predecessor's link, which it takes. That still runs its own. */
int redirect_inherit(struct redirect *redirect, int interface, unsigned int queues_max,
		     const struct redirect_filter *filter, int link, int native_error);
/* Has the link run this one's program. */
int redirect_enforce(const struct redirect *redirect);
void redirect_detach(struct redirect *redirect);

#endif
