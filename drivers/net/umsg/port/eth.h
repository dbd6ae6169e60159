/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kinds of port that are an ethdev share: it is found or plugged, owned and started. */
#ifndef UMSG_DRIVER_ETH_H
#define UMSG_DRIVER_ETH_H

#include "port.h"

/* How a kind differs from the plain ethdev, which is all zeros. */
struct eth_traits {
	uint16_t descriptors;
	uint16_t attach_min; /* for a driver that reads external mbufs with the CPU */
	bool one_queue;
	bool any_mtu; /* whatever the driver reports */
	bool interrupts;
	/* Says why the port did not start, and returns the error to report. */
	int (*explain)(const struct device *device, int error, struct fault *fault);
};

/* Reads NAME or [NAME,ARGS], leaving the comma in `args`. Returns 0 or -EINVAL. */
int eth_parse(struct device *device, struct fault *fault);

/* Whether an ethdev has the port's name. */
bool eth_find(struct port *port);

/* Gives the port a name that no ethdev has, for a new vdev of this driver. */
void eth_name_vdev(struct port *port, const char *driver);

/* Adopts the ethdev of the port's name, or plugs it with `args`. Returns 0 or a negative errno. */
int eth_open(struct port *port, const struct port_conf *conf, const char *args,
	     const struct eth_traits *traits, struct fault *fault);

/* Gives back an ethdev that was adopted, and closes and removes one that was plugged. */
void eth_close(struct port *port, bool in_bus_scan);

#endif
