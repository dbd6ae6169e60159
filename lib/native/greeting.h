/* SPDX-License-Identifier: BSD-3-Clause */
/* The frames that open a session, or say why there is none: writing them and checking them. */
#ifndef UMSG_NATIVE_GREETING_H
#define UMSG_NATIVE_GREETING_H

#include "native/session.h"

struct wire_hello {
	uint32_t nonce; /* with the next four bytes, the ticket that answers echo */
	struct party caller;
	rte_be64_t cookie; /* or 0 */
	uint8_t noise[HELLO_LEN];
} __rte_packed;

struct wire_cookie {
	uint64_t ticket;
	rte_be64_t cookie;
} __rte_packed;

struct wire_welcome {
	uint64_t ticket;
	uint8_t noise[WELCOME_LEN];
} __rte_packed;

/* A frame that is sealed or is a greeting, in a packet that may have more. */
struct arrived {
	const struct ip_packet *packet;
	const struct wire_head *head;
	const void *body;
	uint32_t len;  /* of the body */
	bool answered; /* this frame, or one before it in the packet */
};

struct greeting {
	enum wire_greeting type;
	const void *body;
	uint32_t len;
	const struct cluster_key *key; /* NULL for a refusal, which has no gate */
};

/* A greeting that finds no room is not kept. */
void greeting_send(struct native *native, const struct session *session, struct udp_path path,
		   const struct greeting *greeting);

/*
 * These two go back the way that the frame came, with no neighbour to ask for or remember. Each is
 * a packet with headers of its own, so a packet of many frames gets only one.
 */
void greeting_answer(struct native *native, struct arrived *frame, const struct greeting *greeting);
/* The frame has at least the 8 B that are echoed, so the refusal is no longer. */
void greeting_refuse(struct native *native, struct arrived *frame, enum wire_greeting type,
		     const void *echo);

/* `head` is as it will be sent. */
uint64_t greeting_gate(const struct cluster_key *key, const struct wire_head *head,
		       const void *body, uint32_t len);

/* The key whose gate a greeting with a body of `len` passes, or NULL. */
const struct cluster_key *greeting_key(const struct native *native, const struct arrived *frame,
				       uint32_t len);

/*
 * Counts a frame that is dropped: as damaged if its checksum is bad, and otherwise in `counter`.
 * Returns whether it was the latter.
 */
static inline bool
arrived_drop(struct native *native, const struct arrived *frame, uint64_t *counter)
{
	const bool intact = ip_intact(frame->packet);

	if (intact)
		++*counter;
	else
		native_count_bad_sum(native, frame->packet);
	return intact;
}

static inline struct udp_path
arrived_way_back(const struct arrived *frame)
{
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)frame->packet->l4;

	return (struct udp_path){udp->dst_port, udp->src_port, 2};
}

#endif
