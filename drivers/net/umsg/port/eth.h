/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kinds of port that are an ethdev share: it is found or plugged, owned and started. */
#ifndef UMSG_DRIVER_ETH_H
#define UMSG_DRIVER_ETH_H

#include "port.h"

/* How a kind differs from the plain ethdev, which is all zeros. */
struct eth_traits {
	uint16_t descriptors;
	uint16_t attach_min;  /* as the port's, if it takes chained mbufs */
	uint16_t device_mtu;  /* to configure it with, if that is more than the port's */
	uint64_t rx_offloads; /* beside checksums */
	bool segments;        /* TCP; only if eth_can_segment() */
	bool coalesces;       /* TCP, if it can */
	bool one_queue;
	bool any_mtu;      /* whatever the driver reports */
	bool set_mtu;      /* some drivers pass an MTU to the device no other way */
	bool only_set_mtu; /* and without that call, this one stays at 1500 */
	bool interrupts;
	bool removal_event;
	/* Says why the port did not start, and returns the error to report. */
	int (*explain)(const struct device *device, int error, struct fault *fault);
};

extern const struct port_ops eth_ops;

/* Reads NAME or [NAME,ARGS], leaving the comma in `args`. Returns 0 or -EINVAL. */
int eth_parse(struct device *device, struct fault *fault);

/* Whether an ethdev, or the PCI device of one, has the port's name. */
bool eth_find(struct port *port);

/* Gives the port a name that no ethdev has, for a new vdev of this driver. */
void eth_name_vdev(struct port *port, const char *driver);

/* Adopts the ethdev of the port's name, or plugs it with `args`. Returns 0 or a negative errno. */
int eth_open(struct port *port, const struct port_conf *conf, const char *args,
	     const struct eth_traits *traits, struct fault *fault);

/* The two halves of eth_open(). The second ends with eth_start(), for a port that is stopped. */
int eth_acquire(struct port *port, const char *args, struct fault *fault);
int eth_set_up(struct port *port, const struct port_conf *conf, const struct eth_traits *traits,
	       struct fault *fault);
int eth_start(const struct port *port, const struct port_conf *conf,
	      const struct eth_traits *traits, struct fault *fault);

bool eth_on_pci(const struct port *port);

/*
 * Applications count on every lower port taking the number after its node's, so one that is no
 * ethdev holds the place of one until port_close(). `fd` makes its name unique.
 */
void eth_hold_number(struct port *port, int fd);

/* What a port that is no ethdev says of its link. */
static inline struct rte_eth_link
virtual_link(bool up)
{
	return (struct rte_eth_link){
		.link_speed = RTE_ETH_SPEED_NUM_10G, /* as DPDK's virtual ports say */
		.link_duplex = RTE_ETH_LINK_FULL_DUPLEX,
		.link_status = up,
	};
}

bool eth_can_segment(const struct rte_eth_dev_info *info);

/* What RSS is to hash. */
uint64_t eth_hash_types(const struct rte_eth_dev_info *info);

/* Closes a stopped ethdev and removes its device, whoever probed it. The pools stay. */
void eth_unplug(struct port *port);

/* Gives back an ethdev that was adopted, and closes and removes one that was plugged. */
void eth_close(struct port *port, bool in_bus_scan);

#endif
