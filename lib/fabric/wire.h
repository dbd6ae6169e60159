/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What two endpoints of the provider say to each other, one header to a umsg message.
 *
 *   sender                            receiver
 *      | -- EAGER + bytes ---------------> |   a short message
 *
 *      | -- ANNOUNCE(id, len) -----------> |   a long one, which waits for its match
 *      | <- PULL(id, offset, len, token) - |   several at a time
 *      | -- PIECE, placed by the token --> |
 *      | <- DONE(id) --------------------- |
 *
 *   initiator                          target
 *      | -- WRITE, ATOMIC + bytes -------> |   answered by DONE, or a RESULT with bytes
 *      | -- LONG_WRITE(id, len) ---------> |   which pulls it, as it would a long message
 *      | -- READ(id, len) ---------------> |   answered by a RESULT if it is short, else by
 *      | <- OFFER(its own id) ------------ |   which the initiator pulls
 *
 * A target that does not allow an access answers REFUSED. Release 0.1.0 knows the kinds up to
 * RECEIVE_GONE, and ignores the rest.
 *
 * A short message that wants a DONE once it is read is an ANNOUNCE with its bytes behind it.
 * Release 0.1.0 overlooks those, and pulls them.
 */
#ifndef UMSG_FABRIC_WIRE_H
#define UMSG_FABRIC_WIRE_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#define WIRE_VERSION 1
#define WIRE_ACCESS_MAX ((size_t)32 << 10) /* a longer read or write is pulled */
#define WIRE_PIECE_MAX ((size_t)128 << 10)
#define WIRE_EAGER_MAX WIRE_PIECE_MAX

enum wire_kind {
	WIRE_EAGER = 1,  /* the only kind with a short header */
	WIRE_EAGER_WIDE, /* its completion data needs more than 32 bits */
	WIRE_ANNOUNCE,
	WIRE_PULL,
	WIRE_PIECE,
	WIRE_DONE,
	/* Too many unexpected messages are held: announce short ones too, until RESUME. */
	WIRE_THROTTLE,
	WIRE_RESUME,
	/*
	 * Probes, which fail if the peer is dead. A live peer may have restarted, or given up while
	 * the link was down, so a CHECK also asks whether it still has its half of message `id`.
	 */
	WIRE_PROBE,
	WIRE_CHECK_SEND,
	WIRE_CHECK_RECEIVE,
	WIRE_SEND_GONE,
	WIRE_RECEIVE_GONE,
	WIRE_WRITE,
	WIRE_LONG_WRITE,
	WIRE_READ,
	WIRE_ATOMIC, /* the operands follow, and then any values to compare with */
	WIRE_RESULT,
	WIRE_OFFER,
	WIRE_REFUSED,
};

/* These are also the prov_errno of an error entry, and so lie above all errors. */
enum wire_refusal {
	REFUSED_KEY = 0x1000,
	REFUSED_RANGE,
	REFUSED_RIGHTS,
	REFUSED_ATOMIC,
	REFUSED_BUSY,
	REFUSALS_END,
};

struct wire {
	uint8_t version;
	uint8_t kind;
	uint8_t tagged;
	uint8_t has_data;
	uint32_t data_low;
	union {
		uint64_t tag;
		uint64_t token; /* of a PULL */
		uint64_t key;   /* of the region that is accessed */
	};
	/* A short header ends here, leaving 32 bytes of a ring slot for the message. */
	uint32_t data_high;
	union {
		uint32_t refusal;
		uint32_t with_bytes; /* in an ANNOUNCE */
		struct {
			uint8_t operation; /* an enum fi_op */
			uint8_t datatype;  /* an enum fi_datatype */
			uint8_t fetches;
		};
	};
	uint64_t id; /* the sender's name for what awaits an answer; never 0 */
	uint64_t len;
	union {
		uint64_t offset;  /* of a piece */
		uint64_t address; /* in a region */
		uint64_t read_id; /* which an OFFER answers */
	};
};

#define WIRE_SHORT_SIZE offsetof(struct wire, data_high)

static_assert(sizeof(struct wire) == 48, "a header travels inside a ring slot");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are little-endian");

static inline size_t
wire_size(uint8_t kind)
{
	return kind == WIRE_EAGER ? WIRE_SHORT_SIZE : sizeof(struct wire);
}

#endif
