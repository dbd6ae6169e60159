/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whose a frame is. Two nodes behind one NAT can send from the same endpoint port. Applications
 * then know the later one by an alias: another port number, which stands in its pair's key.
 */
#ifndef UMSG_NATIVE_SOURCE_H
#define UMSG_NATIVE_SOURCE_H

#include "native/pairs.h"
#include "native/session.h"

struct source {
	uint64_t key;
	uint32_t origin;
	uint16_t port;        /* of the endpoint, as it has it */
	struct udp_path back; /* for an answer */
	bool translated;
	struct session *session; /* for an answer too, or NULL */
};

static inline uint64_t
source_key(const struct ip_packet *packet, const struct wire_frame *frame)
{
	return key_of((struct peer){packet->host, wire_source_port(frame)},
		      rte_be_to_cpu_16(frame->common->port));
}

static inline uint32_t
source_origin(const struct wire_frame *frame)
{
	return likely(frame->extension != NULL) ? frame->extension->origin.word : 0;
}

static inline bool
origin_is_translated(union wire_origin origin, const struct ip_packet *packet)
{
	return origin.address_sum != checksum_fold(packet->address_sum);
}

static inline struct udp_path
source_way_back(const struct wire_frame *frame)
{
	if (likely(frame->extension != NULL))
		return (struct udp_path){frame->udp->dst_port, frame->udp->src_port, 2};
	return (struct udp_path){frame->common->port, RTE_BE16(NATIVE_UDP_PORT), 1};
}

/* Its key has the port that the frame names. */
struct source source_of_frame(const struct ip_packet *packet, const struct wire_frame *frame);

/* Of the stream that a pair receives. */
static inline struct source
source_of_pair(const struct pair *pair)
{
	return (struct source){
		pair->entry.key,  pair->origin,
		pair->peer_port,  pair->back,
		pair->translated, pair->flow != NULL ? flow_session(pair->flow) : NULL};
}

/* Returns the frame's pair if that has the sender's port and origin, as it nearly always does. */
static inline struct pair *
source_find_usual(struct native *native, const struct ip_packet *packet,
		  const struct wire_frame *frame)
{
	struct pair *pair = pair_find(native, source_key(packet, frame));

	return likely(pair != NULL && pair->origin == source_origin(frame) &&
		      pair->peer_port == wire_source_port(frame))
		       ? pair
		       : NULL;
}

/*
 * Returns the frame's pair, or NULL, and leaves in `source` the key that it has or would have: 0 if
 * no alias is free.
 */
struct pair *source_find(struct native *native, struct source *source,
			 const struct wire_frame *frame);

/* Whether a frame names the stream that the pair sends. */
static inline bool
pair_is_answered_by(const struct pair *pair, const struct wire_frame *frame)
{
	return pair->tx_stream != 0 &&
	       ((frame->ack != NULL && frame->ack->stream == pair->tx_stream) ||
		(frame->notice != NULL && frame->notice->stream == pair->tx_stream));
}

/*
 * Whether the sender writes other addresses than it did, as when a NAT or the kernel has changed
 * ours. With no translation before or after, the route has shown the change. Version 1 shows none.
 */
static inline bool
source_shows_new_address(const struct pair *pair, const struct source *source)
{
	const union wire_origin was = {pair->origin}, is = {source->origin};

	return (pair->translated || source->translated) && was.word != 0 && is.word != 0 &&
	       was.address_sum != is.address_sum;
}

static inline void
source_adopt(struct pair *pair, const struct source *source)
{
	pair->origin = source->origin;
	pair->translated = source->translated;
}

#endif
