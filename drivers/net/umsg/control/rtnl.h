/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kernel has configured on an interface, read through rtnetlink. */
#ifndef UMSG_DRIVER_RTNL_H
#define UMSG_DRIVER_RTNL_H

#include "inet/routes.h"

struct rtnl {
	int questions;
	int changes;
	uint32_t sequence;
};

/* Both are left open or -1. Returns 0 or a negative errno. */
int rtnl_open(struct rtnl *rtnl);
void rtnl_close(struct rtnl *rtnl);

/* Whether any link, address or route has changed since the last call. */
bool rtnl_changed(const struct rtnl *rtnl);

struct rtnl_address {
	struct ip_prefix prefix; /* the address, and the length of its subnet's prefix */
	int interface;
	bool global; /* it is meant for more than the link */
	bool lasting;
	bool usable; /* the kernel has made sure that no other host has it */
};

/* These call `each` for every one, and return 0 or a negative errno. */
int rtnl_addresses(struct rtnl *rtnl, int family,
		   void (*each)(void *arg, const struct rtnl_address *address), void *arg);

/* Those of the main table that lead through the interface. Of one prefix's, the best is first. */
int rtnl_routes(struct rtnl *rtnl, int family, int interface,
		void (*each)(void *arg, const struct route_entry *route), void *arg);

#endif
