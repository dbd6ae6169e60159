/* SPDX-License-Identifier: BSD-3-Clause */
/* What must be known of a NIC's driver that ethdev does not tell. */
#ifndef UMSG_DRIVER_QUIRKS_H
#define UMSG_DRIVER_QUIRKS_H

#include <stdbool.h>

/* How a flow rule names bytes of a UDP payload. */
enum raw_style {
	RAW_NONE,
	RAW_RELATIVE, /* by their offset from the UDP header's end */
	RAW_ABSOLUTE, /* by their offset in the frame */
	RAW_SAMPLE,   /* by a whole frame and its mask, as hexadecimal text */
};

/* All zeros suits a driver that is not listed. */
struct quirks {
	const char *driver;
	enum raw_style raw;
	bool slow_with_interrupts; /* while they are masked, a frame waits for three more */
	bool copies;               /* so sending in place saves nothing */
	bool slow_with_chains;     /* allowing them takes every frame off its vector path */
	bool slow_with_lro;        /* the same on receive */
	bool tso_unsure;         /* nothing tells what it wants in the checksum field of a train */
	bool offloads_only_ipv4; /* it refuses IPv6 trains, and on some devices such checksums */
	bool needs_timers;       /* its watchdog is an rte_timer */
	bool bifurcated;         /* the kernel keeps an interface on the NIC */
	bool unmaps_unsafely;    /* rte_dev_dma_unmap() races with the bursts */
	bool born_at_1500;       /* only rte_eth_dev_set_mtu() changes that, if it exists */
};

const struct quirks *quirks_of(const char *driver);

#endif
