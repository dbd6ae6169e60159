/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Receive interrupts for memif. Its protocol has them: a sender writes to a ring's eventfd unless
 * the ring's flags mask that. DPDK's driver obeys this as a sender, but gives a receiver neither
 * the flags nor the eventfd. So the bell takes both from the handshake that the relay passes on.
 */
#ifndef UMSG_DRIVER_MEMIF_BELL_H
#define UMSG_DRIVER_MEMIF_BELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bell {
	int epoll;   /* outlasts the peers */
	bool server; /* and so receives on the client's ring */
	/* From the handshake: */
	int region; /* the first one's memory, until the ring has been mapped */
	int event;
	void *mapping;
	size_t mapped;
	uint16_t *found;
	/* For the engine, so they change only while it is paused: */
	bool connected;
	uint16_t *flags; /* NULL if the handshake did not show them */
};

/* Returns 0 or -EMFILE. Either way, bell_free() follows. */
int bell_init(struct bell *bell);
void bell_free(struct bell *bell);

/* Looks at a message of the handshake, and closes or keeps the descriptor that came with it. */
void bell_overhear(struct bell *bell, const void *message, int fd);

/* Call these two with the engine paused: when the handshake is over, and when the peer has gone. */
void bell_connect(struct bell *bell);
void bell_disconnect(struct bell *bell);

/* Whether a frame is to make `epoll` readable. Returns 0, or -ENOTSUP if this peer's cannot. */
int bell_set(const struct bell *bell, bool on);

#endif
