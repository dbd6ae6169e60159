/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether a control request makes sense. This looks at nothing but its arguments. */
#ifndef UMSG_DRIVER_REQUEST_H
#define UMSG_DRIVER_REQUEST_H

#include "channel/control.h"

enum client_state {
	CLIENT_NEW,
	CLIENT_ATTACHING, /* it has been handed its channel, and must say MAPPED */
	CLIENT_ATTACHED,
	CLIENT_REGISTERING, /* it has been handed a region, which it may have failed to map */
	CLIENT_CAPTURING,
	CLIENT_SUCCEEDING, /* it has been offered the node */
};

struct request_context {
	enum client_state state;
	uint32_t ip;      /* the node's */
	uint64_t regions; /* registered, a bit each */
};

/* Returns 0, -EBADMSG if the client is broken, or another errno with which to refuse it. */
int request_check(const struct control_message *request, const struct request_context *context);

#endif
