/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whose a frame is. Two nodes behind one NAT can send from the same endpoint port. Applications
 * then know the later one by an alias: another port number, which stands in its pair's key.
 */
#ifndef UMSG_NATIVE_SOURCE_H
#define UMSG_NATIVE_SOURCE_H

#include "native/pairs.h"

struct source {
	uint64_t key;
	uint32_t origin;
	uint16_t port;        /* of the endpoint, as it has it */
	struct udp_path back; /* for an answer */
	bool translated;
};

static inline struct source
source_of_frame(const struct ip_packet *packet, const struct wire_frame *frame)
{
	struct source source = {.port = wire_source_port(frame),
				.back = {frame->common->port, RTE_BE16(NATIVE_UDP_PORT), 1}};

	source.key = key_of((struct peer){packet->host, source.port},
			    rte_be_to_cpu_16(frame->common->port));
	if (likely(frame->extension != NULL)) {
		source.origin = frame->extension->origin.word;
		source.back = (struct udp_path){frame->udp->dst_port, frame->udp->src_port, 2};
		source.translated =
			frame->extension->origin.address_sum != checksum_fold(packet->address_sum);
	}
	return source;
}

/* Of the stream that a pair receives. */
static inline struct source
source_of_pair(const struct pair *pair)
{
	return (struct source){pair->entry.key, pair->origin, pair->peer_port, pair->back,
			       pair->translated};
}

struct pair *source_search(struct native *native, struct source *source,
			   const struct wire_frame *frame);

/*
 * Returns the frame's pair, or NULL, and leaves in `source` the key that it has or would have: 0 if
 * no alias is free.
 */
static inline struct pair *
source_find(struct native *native, struct source *source, const struct wire_frame *frame)
{
	struct pair *pair = pair_find(native, source->key);

	if (likely(pair != NULL && pair->origin == source->origin &&
		   pair->peer_port == source->port))
		return pair;
	return source_search(native, source, frame);
}

static inline void
source_adopt(struct pair *pair, const struct source *source)
{
	pair->origin = source->origin;
	pair->translated = source->translated;
}

#endif
