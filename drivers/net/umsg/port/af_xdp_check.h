/* SPDX-License-Identifier: BSD-3-Clause */
/* What AF_XDP needs of a kernel interface, and how a user can give it that. It needs no EAL. */
#ifndef UMSG_DRIVER_AF_XDP_CHECK_H
#define UMSG_DRIVER_AF_XDP_CHECK_H

#include "interface.h"
#include "port.h"

#define AF_XDP_CAPABILITIES "CAP_NET_RAW, CAP_NET_ADMIN, CAP_SYS_ADMIN and CAP_IPC_LOCK"
/* What fits in a page beside the mbuf and XDP's headroom, and what veth allows under XDP. */
#define XDP_MTU_MAX 3498

/* How many of the engines get a lane. */
unsigned int af_xdp_lanes(const struct interface *interface, unsigned int engines);

/* Returns 0 if so many engines can take all of its traffic, or a negative errno. */
int af_xdp_check(const char *name, unsigned int engines, unsigned int mtu,
		 struct interface *interface, struct fault *fault);

/* Two parts of that, for an interface that may have changed since. */
int af_xdp_check_queues(const char *name, const struct interface *interface, unsigned int lanes,
			struct fault *fault);
int af_xdp_check_mtu(const char *name, const struct interface *interface, unsigned int mtu,
		     struct fault *fault);

/* Returns true, with a warning and its cure, if the kernel uses the interface. */
bool af_xdp_deprives_kernel(const char *name, struct fault *warning);

/* These say why the node's sockets, or DPDK's driver, failed, and return the error to report. */
int af_xdp_explain(const struct device *device, int error, struct fault *fault);
int af_xdp_explain_driver(const struct device *device, int error, struct fault *fault);

#endif
