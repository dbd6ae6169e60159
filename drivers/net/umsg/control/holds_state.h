/* SPDX-License-Identifier: BSD-3-Clause */
/* What holds.c keeps, and holds_handover.c passes on. */
#ifndef UMSG_DRIVER_HOLDS_STATE_H
#define UMSG_DRIVER_HOLDS_STATE_H

#include "node/node.h"

#define CLOSING_MAX 1024u

struct hold {
	uint32_t count;
	int socket;
};

struct closing {
	uint64_t until;
	uint16_t number;
};

struct holds {
	struct node *node;
	struct claims claims;
	uint32_t first_closing, end_closing;
	struct closing closing[CLOSING_MAX];
	struct hold ports[CLAIM_PROTOCOLS][UINT16_MAX + 1];
};

/* Steers its frames to the node, or back to the kernel. Returns 0 or a negative errno. */
static inline int
holds_tell_port(struct holds *holds, enum claim_protocol protocol, uint16_t number, bool on)
{
	const struct port *port = &holds->node->port;
	int error = port->ops->claim != NULL ? port->ops->claim(port, protocol, number, on) : 0;

	if (error == 0)
		claims_set(&holds->claims, protocol, number, on);
	return error;
}

#endif
