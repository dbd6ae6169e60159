/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The native protocol's frames, as docs/internals/protocol.md specifies them. After the UDP header
 * come the common part, version 2's extension, the parts that the flags name, in the order below,
 * and stream bytes.
 */
#ifndef UMSG_NATIVE_WIRE_H
#define UMSG_NATIVE_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include <rte_udp.h>

#define WIRE_VERSION 2
/* In the top four bits of the version: a wire_brief stands for the ACK and DATA parts. */
#define WIRE_KIND_BRIEF 0x10
/* With or without that: a wire_seal follows the head, and then the rest encrypted, and a tag. */
#define WIRE_KIND_SEALED 0x20
/* Alone: the flags are an enum wire_greeting, and greeting.h has the bodies. */
#define WIRE_KIND_GREETING 0x40

#define WIRE_F_ACK 0x01
#define WIRE_F_DATA 0x02
#define WIRE_F_OPEN 0x04     /* nothing of this stream has been acknowledged yet */
#define WIRE_F_NOTICE 0x08   /* stands alone */
#define WIRE_F_BOUNDARY 0x10 /* the bytes start with a record header */
#define WIRE_F_MORE 0x20     /* the sender has more queued */
#define WIRE_F_URGENT 0x40   /* acknowledge at once */
#define WIRE_F_OFFER 0x80    /* version 1: the sender speaks version 2 too, and will try that */
#define WIRE_F_ASTRAY 0x80   /* version 2: the frame that is echoed came to the wrong engine */

#define WIRE_TICK_SHIFT 6   /* stamps count in 64 ns */
#define WIRE_DELAY_SHIFT 4  /* and acknowledgement delays in 16 of those */
#define WIRE_GRANT_UNIT 256 /* bytes */
#define WIRE_RANGES_MAX 48

struct wire_common {
	uint8_t version; /* the top four bits are the kind of frame */
	uint8_t flags;
	rte_be16_t port; /* of the receiving endpoint */
} __rte_packed;

/* Tells apart the nodes behind one translated address. Version 1 has none, which is 0. */
union wire_origin {
	uint32_t word;
	struct {
		uint16_t address_sum; /* Internet sum of the two addresses, as they were sent */
		uint16_t node;
	};
} __rte_packed;

struct wire_extension {
	rte_be16_t source_port; /* which version 1 has in the UDP header */
	rte_be16_t len;         /* from the common part on; another frame may follow */
	union wire_origin origin;
} __rte_packed;

struct wire_head {
	struct wire_common common;
	struct wire_extension extension;
} __rte_packed;

struct wire_seal {
	rte_be32_t session; /* the receiver's id for it */
	rte_be32_t number;  /* the nonce */
} __rte_packed;

enum wire_greeting {
	WIRE_HELLO = 1,
	WIRE_COOKIE,
	WIRE_WELCOME,
	/* Refusals, whose body is 8 B of what they answer: */
	WIRE_WRONG_KEY,  /* a hello's ticket */
	WIRE_NO_KEY,     /* the same */
	WIRE_NEEDS_KEY,  /* a plain frame's stream */
	WIRE_NO_SESSION, /* a wire_seal */
};

struct wire_ack {
	rte_be64_t stream;
	rte_be64_t delivered;
	rte_be32_t echo;  /* the latest stamp received */
	rte_be16_t delay; /* since then; UINT16_MAX if too long to say */
	rte_be16_t grant; /* past `delivered`; 0: no room, and nothing is held */
	uint8_t marks;    /* frames with ECN's mark since the last acknowledgement */
	uint8_t ranges;
} __rte_packed;

/* Bytes that the receiver holds, counted from `delivered`. The lowest ranges come, in order. */
struct wire_range {
	rte_be32_t start;
	rte_be32_t end;
} __rte_packed;

struct wire_data {
	rte_be64_t stream;
	rte_be64_t seq;
	rte_be32_t stamp;
} __rte_packed;

/* Both of those, with no marks or ranges: a 32 B message then makes a frame of two cache lines. */
struct wire_brief {
	rte_be64_t ack_stream;
	rte_be64_t data_stream;
	rte_be32_t echo;
	rte_be16_t delay;
	rte_be16_t grant;
	rte_be32_t stamp;
	uint8_t delivered_high;
	rte_be32_t delivered_low;
	uint8_t seq_high;
	rte_be32_t seq_low;
} __rte_packed;

/* Offsets are never truncated. From here on they go in the long form. */
#define WIRE_BRIEF_OFFSETS (UINT64_C(1) << 40)

struct wire_open {
	rte_be64_t cookie; /* from a notice, or 0 */
	rte_be32_t age_us; /* since the stream's oldest message was first sent */
} __rte_packed;

enum wire_reason {
	WIRE_CHALLENGE = 1, /* send again with the cookie */
	WIRE_RESET,         /* the stream is unknown, or its endpoint is gone */
	WIRE_REFUSED,       /* nobody has the port */
	WIRE_TOO_LONG,      /* the message at `delivered` is over the endpoint's limit */
	WIRE_ABORT,         /* from the sender: it has given the stream up */
	/* From version 2, and about no stream: */
	WIRE_ASK,     /* who has the port? REFUSED is one answer */
	WIRE_HERE,    /* the other: the cookie is the holder's mark */
	WIRE_LEAVING, /* the holder that was asked about has gone, so ask again */
};

/* From version 2, a stream's id ends with a mark of its sender. */
#define WIRE_MARK_BITS 24
#define WIRE_MARK_MASK ((1u << WIRE_MARK_BITS) - 1)

static inline uint32_t
wire_mark(rte_be64_t stream)
{
	return rte_be_to_cpu_64(stream) & WIRE_MARK_MASK;
}

struct wire_notice {
	rte_be64_t stream;
	rte_be64_t delivered;
	rte_be64_t cookie;
	rte_be32_t echo;
	rte_be32_t memory_us;       /* the receiver remembers every stream of the last so long */
	rte_be32_t endpoint_age_us; /* and the port has had its holder so long */
	uint8_t reason;
	uint8_t takes_calls; /* with TOO_LONG: 1 if the holder that refused did */
} __rte_packed;

/* A stream is a run of records, each a header and a message. No frame splits a header. */
struct wire_record {
	rte_be32_t len;
} __rte_packed;

/* In a record's length: this longer header, and `placed` more bytes after the message. */
#define WIRE_RECORD_TOKEN (1u << 31)

/*
 * Lengths from here up are no message's, and name records with other headers. A node that does not
 * know one takes it for too long a message.
 */
#define WIRE_RECORD_KINDS 0x7fff0000u

struct wire_token_record {
	rte_be32_t len;
	rte_be32_t placed;
	rte_be64_t token;
} __rte_packed;

struct wire_call_record {
	rte_be32_t kind; /* WIRE_RECORD_KINDS and an enum call_part */
	rte_be32_t len;
	rte_be64_t id;
} __rte_packed;

/* A received frame. Parts that it lacks are NULL. */
struct wire_frame {
	const struct rte_udp_hdr *udp;
	const struct wire_common *common;
	const struct wire_extension *extension;
	const struct wire_brief *brief;
	const struct wire_ack *ack; /* its ranges follow it */
	const struct wire_data *data;
	const struct wire_open *open;
	const struct wire_notice *notice;
	struct session *session; /* if it came sealed */
	const uint8_t *bytes;
	uint32_t len;
	int32_t rest; /* of the packet, after this frame; negative if the frame is cut short */
	/* Where `ack` and `data` point in a brief frame. */
	struct {
		struct wire_data data;
		struct wire_ack ack;
	} widened;
};

static inline uint8_t
wire_version(const struct wire_common *common)
{
	return common->version == (WIRE_KIND_BRIEF | 2) ? 2 : common->version;
}

/* Of a frame's first byte: whether only a node with a key can read on. */
static inline bool
wire_is_guarded(uint8_t version)
{
	return (version & ~WIRE_KIND_BRIEF) == (WIRE_KIND_SEALED | 2) ||
	       version == (WIRE_KIND_GREETING | 2);
}

/* Takes the next `size` bytes, or makes frame->bytes NULL if there are fewer. */
static inline const void *
wire_take(struct wire_frame *frame, uint32_t size)
{
	const uint8_t *part = frame->bytes;

	if (part == NULL || size > frame->len) {
		frame->bytes = NULL;
		return NULL;
	}
	frame->bytes += size;
	frame->len -= size;
	return part;
}

static inline struct wire_brief
wire_shorten(struct wire_ack ack, struct wire_data data)
{
	const uint64_t delivered = rte_be_to_cpu_64(ack.delivered),
		       seq = rte_be_to_cpu_64(data.seq);

	return (struct wire_brief){
		.ack_stream = ack.stream,
		.data_stream = data.stream,
		.echo = ack.echo,
		.delay = ack.delay,
		.grant = ack.grant,
		.stamp = data.stamp,
		.delivered_high = delivered >> 32,
		.delivered_low = rte_cpu_to_be_32((uint32_t)delivered),
		.seq_high = seq >> 32,
		.seq_low = rte_cpu_to_be_32((uint32_t)seq),
	};
}

static inline rte_be64_t
wire_offset(uint8_t high, rte_be32_t low)
{
	return rte_cpu_to_be_64((uint64_t)high << 32 | rte_be_to_cpu_32(low));
}

static __rte_always_inline void
wire_take_brief(struct wire_frame *frame)
{
	const struct wire_brief *brief = wire_take(frame, sizeof(*brief));

	if (brief == NULL)
		return;
	frame->widened.ack = (struct wire_ack){
		.stream = brief->ack_stream,
		.delivered = wire_offset(brief->delivered_high, brief->delivered_low),
		.echo = brief->echo,
		.delay = brief->delay,
		.grant = brief->grant,
	};
	frame->widened.data = (struct wire_data){
		brief->data_stream, wire_offset(brief->seq_high, brief->seq_low), brief->stamp};
	frame->brief = brief;
	frame->ack = &frame->widened.ack;
	frame->data = &frame->widened.data;
}

static __rte_always_inline void
wire_take_ack_and_data(struct wire_frame *frame, uint8_t flags)
{
	if ((flags & WIRE_F_ACK) != 0)
		frame->ack = wire_take(frame, sizeof(*frame->ack));
	if (frame->ack != NULL)
		wire_take(frame, frame->ack->ranges * sizeof(struct wire_range));
	if ((flags & WIRE_F_DATA) != 0)
		frame->data = wire_take(frame, sizeof(*frame->data));
}

/* Finds the parts of the frame at `bytes`. Returns false if one is cut short or out of place. */
static __rte_always_inline bool
wire_parse_at(struct wire_frame *frame, const struct rte_udp_hdr *udp, const uint8_t *bytes,
	      uint32_t len)
{
	const uint32_t header_len = sizeof(*frame->common) + sizeof(*frame->extension);

	memset(frame, 0, offsetof(struct wire_frame, widened));
	frame->udp = udp;
	frame->bytes = bytes;
	frame->len = len;
	frame->common = wire_take(frame, sizeof(*frame->common));
	if (frame->common == NULL)
		return false;
	if (wire_version(frame->common) == 2) {
		frame->extension = wire_take(frame, sizeof(*frame->extension));
		if (frame->extension == NULL ||
		    rte_be_to_cpu_16(frame->extension->len) < header_len)
			return false;
		frame->rest = (int32_t)len - rte_be_to_cpu_16(frame->extension->len);
		if (frame->rest > 0)
			frame->len -= frame->rest;
	}

	uint8_t flags = frame->common->flags;

	if (frame->common->version == (WIRE_KIND_BRIEF | 2)) {
		if ((flags & (WIRE_F_ACK | WIRE_F_DATA | WIRE_F_NOTICE)) !=
		    (WIRE_F_ACK | WIRE_F_DATA))
			return false;
		wire_take_brief(frame);
	} else if ((flags & WIRE_F_NOTICE) != 0) {
		frame->notice = wire_take(frame, sizeof(*frame->notice));
		return frame->bytes != NULL;
	} else {
		wire_take_ack_and_data(frame, flags);
	}
	if ((flags & WIRE_F_OPEN) != 0)
		frame->open = wire_take(frame, sizeof(*frame->open));
	return frame->bytes != NULL;
}

/* The same for the first frame of a UDP packet. */
static __rte_always_inline bool
wire_parse(struct wire_frame *frame, const uint8_t *udp, uint32_t len)
{
	const uint32_t skipped = RTE_MIN(len, (uint32_t)sizeof(*frame->udp));

	return wire_parse_at(frame, (const struct rte_udp_hdr *)udp, udp + skipped, len - skipped);
}

/* Moves on from a frame with a `rest`. Returns false unless a whole one of version 2 follows. */
static inline bool
wire_parse_next(struct wire_frame *frame)
{
	return wire_parse_at(frame, frame->udp, frame->bytes + frame->len, frame->rest) &&
	       frame->extension != NULL && frame->rest >= 0;
}

/* The sending endpoint's. */
static inline uint16_t
wire_source_port(const struct wire_frame *frame)
{
	return rte_be_to_cpu_16(frame->extension != NULL ? frame->extension->source_port
							 : frame->udp->src_port);
}

static inline uint32_t
wire_stamp(uint64_t time)
{
	return time >> WIRE_TICK_SHIFT;
}

/* Nanoseconds from one stamp to another; negative if `to` is the earlier. */
static inline int64_t
wire_elapsed(uint32_t from, uint32_t to)
{
	return (int64_t)(int32_t)(to - from) * (1 << WIRE_TICK_SHIFT);
}

static inline rte_be32_t
wire_microseconds(uint64_t duration)
{
	return rte_cpu_to_be_32(RTE_MIN(duration / 1000, (uint64_t)UINT32_MAX));
}

#endif
