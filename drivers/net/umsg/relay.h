/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps a memif port linked to whoever is at the other end of a socket's path.
 *
 * When its control socket closes, DPDK's memif unmaps the rings under any running burst, and a
 * client never connects again. So the port's control socket ends here, in its own process, and the
 * handshake is passed on. Frames do not come this way.
 *
 *   memif port <-- inner --> relay <-- outer --> any memif peer
 *
 * The relay runs on EAL's interrupt thread, as memif's control path does, so they never overlap.
 */
#ifndef UMSG_DRIVER_RELAY_H
#define UMSG_DRIVER_RELAY_H

#include "lower.h"

/* Takes a role at the device's path, and gives the memif arguments that go with it. */
int relay_create(struct relay **relay, const struct lower_conf *conf, char *args, size_t size,
		 struct fault *fault);

/* The port has been started. Returns 0 or a negative errno. */
int relay_start(struct relay *relay, uint16_t port, struct fault *fault);

/* Also stops the port, if relay_start() was called. */
void relay_free(struct relay *relay);

#endif
