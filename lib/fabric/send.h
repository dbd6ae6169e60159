/* SPDX-License-Identifier: BSD-3-Clause */
/* Everything that an endpoint sends: messages, requests, pieces, results and control headers. */
#ifndef UMSG_FABRIC_SEND_H
#define UMSG_FABRIC_SEND_H

#include "fabric/peer.h"

#define PAYLOAD_PIECES (2 * IOV_LIMIT) /* an atomic's operands and values to compare with */

/* The cookie of a umsg message is its struct op, or its peer's epoch above another of these. */
enum cookie_kind {
	COOKIE_OP,
	COOKIE_CONTROL,
	COOKIE_PROBE,
	COOKIE_INJECT,
	COOKIE_TAGGED_INJECT,
	COOKIE_KINDS = alignof(struct op),
};
static_assert(COOKIE_TAGGED_INJECT < COOKIE_KINDS, "a pointer leaves room for the kind");

int send_message(struct endpoint *ep, struct peer *peer, const struct fi_msg_tagged *msg,
		 size_t len, uint64_t flags);
/* The caller may reuse an injected buffer at once, long before the receiver pulls it. */
int send_copy_buffer(struct endpoint *ep, struct op *op);
/* Gives an operation an id, and puts it on `sends` until the peer's program has answered. */
void send_await(struct endpoint *ep, struct peer *peer, struct op *op, enum awaited awaits);
/* Does that, and sends the header with the id and a payload. On failure it frees the operation. */
int send_request(struct endpoint *ep, struct peer *peer, struct op *op, enum awaited awaits,
		 struct wire header, const struct iovec *payload, unsigned int count);
/* The operation on `sends` that the peer names, or NULL. */
struct op *send_find(struct endpoint *ep, const struct peer *peer, uint64_t id);
void send_finish(struct endpoint *ep, struct op *op, int status);
/* Reports the failure of an inject that had no operation. `kind` is FI_MSG or FI_TAGGED. */
void send_inject_failed(struct endpoint *ep, struct peer *peer, uint64_t kind, int status);
/* Sends a header now or later, in order. A PIECE takes its bytes along. */
void send_control(struct endpoint *ep, struct peer *peer, struct wire header);
/* The same for a RESULT, with the bytes as they are now. */
void send_result(struct endpoint *ep, struct peer *peer, uint64_t id, const struct iovec *iov,
		 unsigned int count);
void send_refusal(struct endpoint *ep, struct peer *peer, uint64_t id, enum wire_refusal refusal);
void send_backlogs(struct endpoint *ep);

/* A header that carries the operation's completion data, if it has any. */
static inline struct wire
wire_with_data(uint64_t data, uint64_t flags)
{
	const bool has_data = (flags & FI_REMOTE_CQ_DATA) != 0;

	return (struct wire){.version = WIRE_VERSION,
			     .has_data = has_data,
			     .data_low = has_data ? (uint32_t)data : 0,
			     .data_high = has_data ? data >> 32 : 0};
}

#endif
