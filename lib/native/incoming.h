/* SPDX-License-Identifier: BSD-3-Clause */
/* What a flow knows of the stream that it receives. */
#ifndef UMSG_NATIVE_INCOMING_H
#define UMSG_NATIVE_INCOMING_H

#include "base/held.h"
#include "proto/socket.h"

struct receiver {
	struct socket *socket; /* while a message is arriving */
	struct arrival arrival;
	uint32_t filled;
	struct held held;
	uint32_t echo;
	uint32_t unacknowledged; /* bytes */
	uint64_t echo_at;
	uint64_t heard_at;
	uint64_t ack_due;
	uint64_t moved_at;  /* when bytes were last taken, or first found no room */
	uint8_t header_len; /* of the record that has found no room, which `arrival` describes */
	uint8_t marks;
	uint8_t astray; /* WIRE_F_ASTRAY or 0, of the frame that is echoed */
	bool has_echo;
	bool ack_now;
	bool stalled; /* it has waited for so long that its frames have been dropped */
	bool bulk;    /* shares the grant budget */
	bool replies; /* the application answers soon enough to carry acknowledgements */
	struct waiter waiter;
};

/* Whether the socket has had no room for the next bytes. */
static inline bool
receiver_blocked(const struct receiver *rx)
{
	return rx->waiter.socket != NULL;
}

#endif
