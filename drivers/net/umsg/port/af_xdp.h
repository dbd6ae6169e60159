/* SPDX-License-Identifier: BSD-3-Clause */
/* A kernel interface by its name, through DPDK's AF_XDP driver. */
#ifndef UMSG_DRIVER_AF_XDP_H
#define UMSG_DRIVER_AF_XDP_H

#include "port.h"

#define AF_XDP_CAPABILITIES "CAP_NET_RAW, CAP_NET_ADMIN, CAP_SYS_ADMIN and CAP_IPC_LOCK"

struct interface {
	unsigned int mtu;
	unsigned int queues;
};

/* Returns 0 if so many engines can take all of its traffic, or a negative errno. Needs no EAL. */
int af_xdp_check(const char *name, unsigned int engines, struct interface *interface,
		 struct fault *fault);

#endif
