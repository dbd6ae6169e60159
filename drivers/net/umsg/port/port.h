/* SPDX-License-Identifier: BSD-3-Clause */
/* The port under a node: what each kind of port provides, and all that the node knows of one. */
#ifndef UMSG_DRIVER_PORT_H
#define UMSG_DRIVER_PORT_H

#include <rte_ethdev.h>

#include "base/address.h"
#include "claims.h"
#include "fault.h"
#include "inet/train_limits.h"

#define ENGINES_MAX 16
/* Frames to ask of the port at a time. */
#define PORT_BURST 64
#define PORT_MTU_MIN 576
#define PORT_MTU_MAX 9216
/* Each takes one of EAL's 128 memory segment lists. */
#define PORT_MAPPINGS_MAX 32
#define DEVICE_TEXT_MAX 1024
#define DEVICE_NAME_MAX 64
#define NOT_THIS_KIND 1

/* What dev= says. */
struct device {
	const struct port_kind *kind;
	char text[DEVICE_TEXT_MAX]; /* as given */
	char name[DEVICE_NAME_MAX]; /* of the port or interface; a PCI address is in full */
	char args[DEVICE_TEXT_MAX]; /* the kind's own */
	/* What it needs of the machine: */
	bool needs_pci;       /* the device at `name` */
	bool needs_interface; /* `name`, unless a port has that name */
	bool needs_tap;       /* `name`, or the privilege to make it */
	bool needs_locked_memory;
	bool is_socket; /* nothing: the kernel has the addresses and the routes */
};

/* Whether a port is to segment and coalesce TCP, if it can. */
enum tcp_offload {
	TCP_OFFLOAD_AUTO, /* unless that would slow other frames */
	TCP_OFFLOAD_ON,
	TCP_OFFLOAD_OFF,
};

struct port_conf {
	const struct device *device;
	unsigned int engines; /* each gets a pool, and a queue pair while they last */
	unsigned int mtu;     /* 0: an interface's own, else 1500 or the most that it carries */
	uint32_t ip;          /* if not 0, a port with no MAC makes a lasting one from it */
	struct ip_address ip6;
	uint32_t socket_buffer; /* KiB; 0: the usual */
	uint16_t vlan;          /* 0: untagged */
	enum tcp_offload tcp_offload;
	bool ipv6;             /* the node has such an address, so it needs multicast frames */
	bool share;            /* the kernel is to have the traffic that is not claimed */
	bool in_place;         /* external mbufs are wanted, where they pay */
	bool interrupts;       /* wanted, where the port has them */
	struct loader *legacy; /* NULL, or what a predecessor says of its port: see handover.h */
	/*
	 * Called on another thread around a restart of the port, as when a memif peer has gone: no
	 * burst may run in between. Without them, stop bursting before the peer goes. A kind
	 * always gets both.
	 */
	void (*pause)(void *arg);
	void (*resume)(void *arg);
	void *arg;
};

/* What an inspection found. It starts as zeros. */
struct port_news {
	struct fault fault;        /* what is wrong, or else perhaps why it was restarted */
	struct rte_ether_addr mac; /* if it has a new one */
	const char *notice;        /* a constant: it works, but not as well as it might */
	bool moved;                /* with `datagrams`: the node is to have these addresses */
	rte_be32_t ip;
	struct ip_address ip6;
	bool restarted; /* the link has been down, whatever it is now */
};

struct port {
	const struct port_ops *ops;
	/*
	 * Optional, for the control thread ten times a second. Mends what it can, between `pause`
	 * and `resume`. Returns 0, or a negative errno with what is still wrong in the news.
	 */
	int (*inspect)(struct port *port, struct port_news *news);
	const struct port_handover *handover; /* NULL if it cannot be handed over */
	bool exclusive;                       /* a successor cannot open it meanwhile */
	uint16_t eth_id;                      /* if it is an ethdev */
	const char *driver; /* a constant; it changes only between `pause` and `resume` */
	/* The index of an interface through which the kernel gets what the port leaves, or 0. */
	int interface;
	/* What it can do: */
	uint16_t queues;
	uint16_t mtu;
	uint16_t mtu_max;    /* to which that may be raised while it runs; 0: no higher */
	uint16_t attach_min; /* bytes from which an external mbuf beats a copy; 0: never */
	struct train_limits tcp_trains; /* as mbufs with RTE_MBUF_F_TX_TCP_SEG */
	bool coalesces;                 /* it may join received TCP segments */
	bool ipv4_only;
	bool offloads_only_ipv4; /* tcp_trains and tx_checksum are not for IPv6 */
	bool tx_checksum;
	bool hashes_ports; /* a UDP packet's ports decide its queue */
	bool back_to_back; /* the wire has one other end, and no switch */
	bool interrupts;   /* each queue has a descriptor to sleep on */
	/* It carries only the native protocol (inet/datagrams.h), and sets the next three. */
	bool datagrams;
	uint32_t grant_max; /* bytes that can wait for a queue */
	rte_be32_t ip;      /* the node's; they change only between `pause` and `resume` */
	struct ip_address ip6;
	struct rte_ether_addr mac;
	struct rte_mempool *pools[ENGINES_MAX];
	char name[DEVICE_NAME_MAX];

	/* Private to port/: */
	const struct port_kind *kind;
	void *state; /* the kind's */
	uint64_t eth_owner;
	struct rte_device *eth_plugged; /* NULL if the ethdev was already probed */
	struct rte_eth_dev *eth_placeholder;
	uint64_t tx_refused;
};

/* An int is 0 or a negative errno, except where noted. */
struct port_ops {
	/* NULL for an ethdev, whose driver is called with nothing in between. */
	uint16_t (*receive)(const struct port *, uint16_t queue, struct rte_mbuf **, uint16_t max);
	uint16_t (*transmit)(const struct port *, uint16_t queue, struct rte_mbuf **, uint16_t n);
	/* With `interrupts`: a queue's descriptor, and whether a frame is to make it readable. */
	int (*interrupt_fd)(const struct port *port, uint16_t queue);
	int (*set_interrupt)(const struct port *port, uint16_t queue, bool on);
	/* Call these one at a time: */
	struct rte_eth_link (*link)(const struct port *port);
	uint64_t (*rx_missed)(const struct port *port); /* frames that it had no room for */
	void (*stop)(const struct port *port);          /* for good, letting go of every mbuf */
	/* And these, which are NULL if its MAC is fixed, and if it has no filter: */
	int (*set_mac)(const struct port *port, struct rte_ether_addr *mac);
	int (*set_promiscuous)(const struct port *port, bool on);
	/* The rest may be NULL. */
	/*
	 * For a port that takes trains and keeps sent mbufs: has it free them. It is called as
	 * `transmit` is, each millisecond while they are wanted back: `waited` ns so far.
	 */
	void (*recall)(const struct port *port, uint16_t queue, uint64_t waited);
	/* Call these from one thread, without the node's lock: */
	/* Lets it read external mbufs there. If unmap() fails, the memory must stay until later. */
	int (*map)(const struct port *port, void *base, size_t size, size_t page_size);
	int (*unmap)(const struct port *port, void *base);
	/* Has it try to put a native port's frames on the queue of that port's engine. */
	void (*steer)(const struct port *port, uint16_t native_port, bool on);
	/* With conf.share, one with an `interface` takes only these ports of these addresses. */
	void (*claim_addresses)(const struct port *port, const struct claimed_addresses *addresses);
	int (*claim)(const struct port *port, enum claim_protocol protocol, uint16_t number,
		     bool on);
};

struct port_kind {
	/* Fills in the rest from `text`, without EAL. Returns 0, NOT_THIS_KIND or -EINVAL. */
	int (*parse)(struct device *device, struct fault *fault);
	/* Starts the port, and fills in its operations, its pools and what it can do. */
	int (*open)(struct port *port, const struct port_conf *conf, struct fault *fault);
	/* Also follows an open() that failed. The pools that it leaves are freed. */
	void (*close)(struct port *port, bool in_bus_scan);
};

/* These return 0 or a negative errno. */
int device_parse(struct device *device, const char *text, struct fault *fault);
int port_open(struct port *port, const struct port_conf *conf, struct fault *fault);

/* Takes a port that is all zeros. `in_bus_scan`: the vdev bus may be going through its list. */
void port_close(struct port *port, bool in_bus_scan);

static inline uint16_t
port_receive(const struct port *port, uint16_t queue, struct rte_mbuf **frames, uint16_t max)
{
	return port->ops->receive == NULL ? rte_eth_rx_burst(port->eth_id, queue, frames, max)
					  : port->ops->receive(port, queue, frames, max);
}

/* The port's own threads may change it. */
static inline int
port_interface(const struct port *port)
{
	return __atomic_load_n(&port->interface, __ATOMIC_RELAXED);
}

/* Frames that it has dropped as unfit to send. */
static inline uint64_t
port_tx_refused(const struct port *port)
{
	return __atomic_load_n(&port->tx_refused, __ATOMIC_RELAXED);
}

static inline void
port_count_refused(struct port *port)
{
	__atomic_fetch_add(&port->tx_refused, 1, __ATOMIC_RELAXED);
}

static inline int
port_set_mac(const struct port *port, struct rte_ether_addr *mac)
{
	return port->ops->set_mac != NULL ? port->ops->set_mac(port, mac) : -ENOTSUP;
}

static inline int
port_set_promiscuous(const struct port *port, bool on)
{
	return port->ops->set_promiscuous != NULL ? port->ops->set_promiscuous(port, on) : 0;
}

static inline void
port_steer(const struct port *port, uint16_t native_port, bool on)
{
	if (port->ops->steer != NULL)
		port->ops->steer(port, native_port, on);
}

/* Returns how many it has taken, from the front. */
static inline uint16_t
port_transmit(const struct port *port, uint16_t queue, struct rte_mbuf **frames, uint16_t count)
{
	return port->ops->transmit == NULL ? rte_eth_tx_burst(port->eth_id, queue, frames, count)
					   : port->ops->transmit(port, queue, frames, count);
}

#endif
