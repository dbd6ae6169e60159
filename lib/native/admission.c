/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/admission.h"

#include "native/holder.h"
#include "native/inquiry.h"
#include "native/notice.h"
#include "native/pairs.h"
#include "native/path.h"
#include "native/receiver.h"
#include "proto/delivery.h"

static bool
is_crowded(const struct slab *slab)
{
	return slab->used >= slab->capacity / 2;
}

/* Someone may have held a sealed frame back, but not from before its session. */
static uint64_t
longest_journey(const struct native *native, const struct source *source)
{
	return source->session != NULL ? native->netif->now - source->session->born_at
				       : FRAME_LIFETIME;
}

static bool
may_begin(const struct native *native, const struct pair *pair, const struct source *source,
	  const struct wire_frame *frame)
{
	const struct wire_open *open = frame->open;
	const uint64_t key = source->key;

	if (open->cookie != 0 && (open->cookie == notice_cookie(native, pair, key, 0) ||
				  open->cookie == notice_cookie(native, pair, key, 1)))
		return true;
	/* A forger could otherwise pose as a client of a NAT, and take a peer's name from it. */
	if ((source->translated || source->port != key_peer(key).port) &&
	    (pair == NULL || pair->origin != source->origin))
		return false;
	/* Or have a peer that has only confirmed messages taken for restarted. */
	if (pair != NULL && watch_has_other_mark(native, pair, wire_mark(frame->data->stream)))
		return false;
	/*
	 * With no proof, a stream replaces nothing, such streams get half of each table, and none
	 * competes for memory that others wait for.
	 */
	return (pair == NULL || pair->rx_stream == 0) && !is_crowded(&native->pairs.records) &&
	       !is_crowded(&native->flows) &&
	       !socket_room_is_wanted(holder_of_key(native, key, pair)) &&
	       rte_be_to_cpu_32(open->age_us) * MICROSECOND + longest_journey(native, source) <
		       memory_span(native);
}

/* Returns 0 if the frame starts a stream, or why it does not. */
static enum wire_reason
judge(const struct native *native, const struct pair *pair, const struct source *source,
      const struct wire_frame *frame)
{
	const uint64_t key = source->key;
	bool known = pair != NULL && pair->rx_stream == frame->data->stream;

	if (known && pair->too_long)
		return WIRE_TOO_LONG;
	if (!socket_hears(native->proto.ports[key_port(key)], native->netif, key_peer(key).host))
		return WIRE_REFUSED;
	if (known || frame->data->stream == 0 || frame->open == NULL)
		return WIRE_RESET;
	return may_begin(native, pair, source, frame) ? 0 : WIRE_CHALLENGE;
}

struct pair *
admit_stream(struct native *native, struct pair *pair, const struct source *source,
	     const struct wire_frame *frame)
{
	if (source->key == 0) {
		native->count.drop_table_full++;
		return NULL;
	}

	enum wire_reason reason = judge(native, pair, source, frame);

	if (reason == 0)
		return admission_begin(native, pair, source, frame->data->stream);
	notice_answer(native, pair, *source, frame->data, reason);
	return NULL;
}

struct pair *
admission_begin(struct native *native, struct pair *pair, const struct source *source,
		rte_be64_t stream)
{
	const uint64_t key = source->key;
	const bool replaces = pair != NULL && pair->rx_stream != 0;

	if (pair == NULL)
		pair = pair_add(native, key, source->port);
	if (pair == NULL) {
		native->count.drop_table_full++;
		return NULL;
	}

	const struct socket *socket = holder_of(native, pair);

	if (socket->shares_port)
		watch_assign(native, pair, socket);
	receiver_end(native, pair);
	/* To replace a stream took a cookie, so the peer really has changed its version. */
	pair->follows |= pair->rx_stream != 0 && source->back.version != pair->out.version;
	path_turn_back(pair, source->back);
	source_adopt(pair, source);
	pair->rx_stream = stream;
	pair->rx_generation = socket->generation;
	pair->delivered = 0;
	pair->too_long = false;
	pair->failure = 0;
	if (socket_watches(socket) && !inquiry_take_stream(native, pair, replaces))
		return NULL;
	return pair;
}
