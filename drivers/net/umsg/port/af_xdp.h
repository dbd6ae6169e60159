/* SPDX-License-Identifier: BSD-3-Clause */
/* A kernel interface by its name, through AF_XDP sockets. */
#ifndef UMSG_DRIVER_AF_XDP_H
#define UMSG_DRIVER_AF_XDP_H

#include "interface.h"
#include "port.h"

#define AF_XDP_CAPABILITIES "CAP_NET_RAW, CAP_NET_ADMIN, CAP_SYS_ADMIN and CAP_IPC_LOCK"

/* Returns 0 if so many engines can take all of its traffic, or a negative errno. Needs no EAL. */
int af_xdp_check(const char *name, unsigned int engines, unsigned int mtu,
		 struct interface *interface, struct fault *fault);

/* Returns true, with a warning and its cure, if the kernel uses the interface. Needs no EAL. */
bool af_xdp_deprives_kernel(const char *name, struct fault *warning);

#endif
