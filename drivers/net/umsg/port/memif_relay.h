/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * When its control socket closes, DPDK's memif unmaps the rings under any running burst, and a
 * client never connects again. So the port's control socket ends here, in its own process, and the
 * handshake is passed on. Frames do not come this way.
 *
 *   memif port <-- inner --> relay <-- outer --> any memif peer
 *
 * The relay runs on EAL's interrupt thread, as memif's control path does, so they never overlap.
 */
#ifndef UMSG_DRIVER_MEMIF_RELAY_H
#define UMSG_DRIVER_MEMIF_RELAY_H

#include <semaphore.h>

#include "handover.h"
#include "memif_bell.h"
#include "rendezvous.h"

struct relay {
	struct port_conf conf;
	struct sockaddr_un outer_address, inner_address;
	struct rendezvous_mark mark; /* of a server's path */
	int inner_file; /* a server's port, which stays in reach whatever befalls its path */
	bool starved;   /* of descriptors */
	bool server;
	bool established;        /* the handshake is over, so any more from the peer is its end */
	bool heard;              /* from this peer */
	bool refused;            /* the last peer hung up without a word */
	const struct port *port; /* NULL until it has been started */
	int listener;            /* a server's for peers, or a client's for its own port */
	int outer, inner;
	int redial;
	uint32_t redial_ns; /* the last wait */
	bool absent;        /* the wire is a predecessor's or a successor's */
	int quit;
	int epoll;
	int hub; /* -1 until the interrupt thread serves it */
	unsigned int last_turns;
	sem_t stopped;
	struct bell bell;
	struct port_ops ops; /* the port's */
};

/* Takes a role at the device's path. Returns 0 or -errno; relay_close() follows either. */
int relay_meet_peer(struct relay *relay, const struct port_conf *conf, struct fault *fault);

/* Returns the name for the port's `socket` argument, or NULL. */
const char *relay_prepare_inner(struct relay *relay);

/* Call once the port has been started. Returns 0 or a negative errno. */
int relay_start(struct relay *relay, const struct port *port, struct fault *fault);

/* For a successor, which takes the same role. The peer sees its link go down and come up. */
void relay_describe(const struct relay *relay, struct saver *saver);
/* Any thread may call it, and it takes effect soon. */
void relay_set_absent(struct relay *relay, bool absent);

/* Also stops the port. */
void relay_close(struct relay *relay);

#endif
