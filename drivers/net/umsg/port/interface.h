/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kernel says of a network interface. Nothing here needs EAL. */
#ifndef UMSG_DRIVER_INTERFACE_H
#define UMSG_DRIVER_INTERFACE_H

#include <stdbool.h>

#include <rte_ether.h>

#include "fault.h"

struct interface {
	int index; /* 0: there is none of that name */
	unsigned int mtu;
	unsigned int rx_queues, tx_queues;
	struct rte_ether_addr mac;
	bool carrier;
	bool strips_tags; /* it takes VLAN tags off before XDP sees them */
};

/* `fd` is any socket. Returns 0, -ENODEV, -ENETDOWN, or -EINVAL if it is not Ethernet. */
int interface_ask(int fd, const char *name, struct interface *interface, struct fault *fault);

/* Returns 0 if the kernel does not say. */
unsigned int interface_mtu(int fd, const char *name);

#define INTERFACE_USE_MAX 48

/* Whether it has an address, or an interface lies over it. `use` then names that. */
bool interface_in_use(const char *name, char use[INTERFACE_USE_MAX]);

/* Returns 0, or -EADDRINUSE if any interface has the address, or -EIO. */
int interface_check_address(rte_be32_t ip, struct fault *fault);

/* Whether IPv4's default route leaves through it. */
bool interface_routes_by_default(const char *interface);

/* Frames that the kernel has dropped on their way out, or 0 if it does not say. */
uint64_t interface_tx_dropped(const char *name);

bool interface_is_tap(int fd, const char *name);

/* Whether this process has CAP_NET_ADMIN in its network namespace. */
bool interface_may_change(int fd);

/* These return 0 or a negative errno, and need no privilege where nothing changes. */
int interface_set_mtu(int fd, const char *name, unsigned int mtu);
int interface_set_mac(int fd, const char *name, const struct rte_ether_addr *mac);
int interface_set_up(int fd, const char *name);

#endif
