/* SPDX-License-Identifier: BSD-3-Clause */
/* What sets one NIC and its driver apart from the others. */
#ifndef UMSG_NIC_PROFILE_H
#define UMSG_NIC_PROFILE_H

#include <stdbool.h>

#include <rte_ethdev.h>

enum mtu_rule {
	MTU_BY_CONFIGURE,
	MTU_BY_SET,    /* only rte_eth_dev_set_mtu() reaches the device */
	MTU_OF_KERNEL, /* as MTU_BY_CONFIGURE, and it changes the kernel's interface */
	MTU_FIXED,
};

enum prepare {
	PREPARE_NONE,
	PREPARE_SEED,    /* writes the pseudo-header's sum */
	PREPARE_SEED_DF, /* and copies the DF bit to packet_type, where the burst looks for it */
};

enum interrupts {
	INTERRUPTS_NONE,
	INTERRUPTS_FREE,
	INTERRUPTS_LAZY, /* while they are masked, frames show only four at a time */
};

enum vlan_rule {
	VLAN_PASSES,       /* unless the filter is turned on */
	VLAN_NEEDS_FILTER, /* always */
};

/* Beside headers, how a flow rule can name bytes of a UDP payload. */
enum flows {
	FLOWS_NONE,
	FLOWS_HEADERS,
	FLOWS_RAW_RELATIVE, /* from the end of the item before */
	FLOWS_RAW_ABSOLUTE, /* two bytes among the frame's first 64 */
	FLOWS_RAW_TEXT,     /* the only item: a whole frame and its mask, in hexadecimal */
};

/* What rte_eth_tx_done_cleanup() frees. */
enum cleanup {
	CLEANUP_NONE,
	CLEANUP_BATCHES, /* the device reports only every 32nd frame */
	CLEANUP_ALL,
};

/* How the application learns that the device has lost its state. */
enum on_reset {
	RESET_SILENT,
	RESET_EVENT,
	RESET_WATCHDOG, /* the same event, from an rte_timer */
	RESET_RECOVERS, /* the driver mends it, between two events */
	RESET_REMOVES,
};

struct profile {
	const char *name;
	const char *driver;
	uint64_t rx_offloads, tx_offloads; /* of those that the model does */
	uint64_t scalar_offloads;          /* any of these turns vector transmit off */
	uint16_t queues;
	struct rte_eth_desc_lim descriptors;
	uint16_t segments;         /* of one frame; 0: no limit is stated */
	uint16_t tso_segments;     /* of a frame that it segments, if that is more */
	uint32_t max_lro_pkt_size; /* 0: the application cannot choose */
	bool hides_lro;            /* it sets neither the flag nor tso_segsz */
	enum cleanup cleanup;
	uint16_t rx_burst_min;
	uint16_t tx_lag; /* sent mbufs that stay unfreed; 0: until the ring is full */
	uint32_t max_rx_pktlen;
	uint16_t max_mtu; /* 0: the network's, from $NIC_MTU */
	enum mtu_rule mtu;
	enum prepare prepare;
	bool offloads_only_ipv4;
	bool needs_seed;
	enum interrupts interrupts;
	bool link_interrupt;
	uint16_t link_ms;
	uint16_t reta_size; /* 0: the application cannot see or set RSS */
	uint8_t key_size;
	enum vlan_rule vlan;
	bool vlan_after_start;
	enum flows flows;
	enum on_reset on_reset;
	bool can_reset;
	bool bifurcated; /* the kernel keeps an interface on it */
	bool synthetic;  /* the port is VMBus's, and owns the PCI function's */
};

#define PROFILES 10

extern const struct profile profiles[PROFILES];

#endif
