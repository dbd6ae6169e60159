/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/source.h"

#include "base/siphash.h"
#include "native/path.h"

#define ALIAS_CHOICES 8u

struct source
source_of_frame(const struct ip_packet *packet, const struct wire_frame *frame)
{
	return (struct source){
		.key = source_key(packet, frame),
		.origin = source_origin(frame),
		.port = wire_source_port(frame),
		.back = source_way_back(frame),
		.translated = frame->extension != NULL &&
			      origin_is_translated(frame->extension->origin, packet),
		.session = frame->session,
	};
}

/* With no NAT in between, an address is one node, whatever becomes of its origin. */
static bool
is_same_sender(const struct pair *pair, const struct source *source)
{
	return pair->peer_port == source->port &&
	       (pair->origin == source->origin || (!pair->translated && !source->translated));
}

static bool
names_a_stream(const struct pair *pair, const struct wire_frame *frame)
{
	if (frame->data != NULL && frame->data->stream == pair->rx_stream)
		return pair->rx_stream != 0;
	return pair_is_answered_by(pair, frame);
}

/* Whether a pair that has the sender's port in its key is that sender's. */
static bool
has_the_name(const struct pair *pair, const struct source *source, const struct wire_frame *frame)
{
	if (pair->peer_port != source->port)
		return false;
	if (pair->origin == 0 || source->origin == 0 || is_same_sender(pair, source))
		return true;
	/* A path that is tried towards a client of a NAT may end at some other node. */
	if (pair->follows && !path_equal(source->back, pair->out))
		return false;
	return names_a_stream(pair, frame);
}

static uint64_t
alias_key(const struct native *native, const struct source *source, unsigned int choice)
{
	const uint64_t words[] = {source->translated ? source->origin : 0, source->port, choice};
	uint64_t hash = siphash(native->cookie_key, words, RTE_DIM(words));
	/* One of the other 65,534 port numbers. */
	uint16_t alias = (source->port + hash % (UINT16_MAX - 1)) % UINT16_MAX + 1;

	return key_of((struct peer){key_peer(source->key).host, alias}, key_port(source->key));
}

struct pair *
source_find(struct native *native, struct source *source, const struct wire_frame *frame)
{
	struct pair *named = pair_find(native, source->key);
	bool name_taken = named != NULL && !has_the_name(named, source, frame);
	uint64_t vacant = 0;

	if (named != NULL && !name_taken && named->origin == source->origin)
		return named;
	/* An alias stays one when the name falls free: only its record knows what was delivered. */
	for (unsigned int i = 0; i < ALIAS_CHOICES && (name_taken || native->aliases > 0); i++) {
		uint64_t key = alias_key(native, source, i);
		struct pair *pair = table_find(&native->pairs, key);

		if (pair != NULL && is_same_sender(pair, source)) {
			source->key = key;
			return pair;
		}
		if (pair == NULL && vacant == 0)
			vacant = key;
	}
	if (!name_taken)
		return named;
	source->key = vacant;
	return NULL;
}
