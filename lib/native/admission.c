/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How streams begin and end, such that no message is delivered twice.
 *
 * A receiver knows how far back its memory is complete. It takes a new stream at its first frame
 * when it would remember any earlier copy of that frame; otherwise it asks for proof that the
 * sender is there now. A sender whose stream is unknown moves its messages to a new one only when
 * the receiver's memory reaches back to their first sending.
 */
#include "base/siphash.h"
#include "native/flow.h"

static uint64_t
memory_span(const struct native *native)
{
	return native->netif->now - native->forgotten_until;
}

/* A cookie names the stream that it may replace, so it works once. */
static rte_be64_t
make_cookie(const struct native *native, const struct pair *pair, uint64_t key,
	    uint64_t periods_ago)
{
	const uint64_t words[] = {key, pair != NULL ? pair->rx_stream : 0,
				  native->netif->now / FRAME_LIFETIME - periods_ago};

	return siphash(native->cookie_key, words, RTE_DIM(words)) | 1;
}

void
admission_notify(struct native *native, const struct pair *pair, uint64_t key,
		 const struct wire_data *data, enum wire_reason reason)
{
	const struct socket *socket = native->proto.ports[key_port(key)];
	bool known = pair != NULL && pair->rx_stream == data->stream;
	const struct wire_notice notice = {
		.stream = data->stream,
		.delivered = rte_cpu_to_be_64(known ? pair->delivered : 0),
		.cookie = make_cookie(native, pair, key, 0),
		.echo = data->stamp,
		.memory_us = wire_microseconds(known ? NEVER : memory_span(native)),
		.endpoint_age_us = wire_microseconds(
			socket != NULL ? native->netif->now - socket->bound_at : 0),
		.reason = reason,
	};

	native->count.challenges += reason == WIRE_CHALLENGE;
	native->count.resets += reason == WIRE_RESET;
	native->count.refusals += reason == WIRE_REFUSED || reason == WIRE_TOO_LONG;
	emit_notice(native, key_port(key), key_peer(key), &notice);
}

static bool
is_crowded(const struct slab *slab)
{
	return slab->used >= slab->capacity / 2;
}

static bool
may_begin(const struct native *native, const struct pair *pair, uint64_t key,
	  const struct wire_open *open)
{
	if (open->cookie != 0 && (open->cookie == make_cookie(native, pair, key, 0) ||
				  open->cookie == make_cookie(native, pair, key, 1)))
		return true;
	/*
	 * With no proof, a stream replaces nothing, such streams get half of each table, and none
	 * competes for memory that others wait for.
	 */
	return (pair == NULL || pair->rx_stream == 0) && !is_crowded(&native->pairs) &&
	       !is_crowded(&native->flows) &&
	       !line_memory_is_wanted(native->proto.ports[key_port(key)]) &&
	       rte_be_to_cpu_32(open->age_us) * MICROSECOND + FRAME_LIFETIME < memory_span(native);
}

/* Returns 0 if the frame starts a stream, or why it does not. */
static enum wire_reason
judge(const struct native *native, const struct pair *pair, uint64_t key,
      const struct wire_frame *frame)
{
	bool known = pair != NULL && pair->rx_stream == frame->data->stream;

	if (known && pair->too_long)
		return WIRE_TOO_LONG;
	if (native->proto.ports[key_port(key)] == NULL)
		return WIRE_REFUSED;
	if (known || frame->data->stream == 0)
		return WIRE_RESET;
	/* A capture cannot answer a challenge, and may begin in the middle of a stream. */
	if (native->netif->conf.replay &&
	    (frame->open != NULL || ((frame->common->flags & WIRE_F_BOUNDARY) != 0 &&
				     (pair == NULL || pair->rx_stream == 0))))
		return 0;
	if (frame->open == NULL)
		return WIRE_RESET;
	return may_begin(native, pair, key, frame->open) ? 0 : WIRE_CHALLENGE;
}

/* Handles data of a stream that is not flowing. Returns the pair if that stream begins. */
struct pair *
admit_stream(struct native *native, struct pair *pair, uint64_t key, const struct wire_frame *frame)
{
	enum wire_reason reason = judge(native, pair, key, frame);

	if (reason != 0) {
		admission_notify(native, pair, key, frame->data, reason);
		return NULL;
	}
	if (pair == NULL)
		pair = pair_add(native, key);
	if (pair == NULL) {
		native->count.drop_table_full++;
		return NULL;
	}
	if (pair->flow != NULL)
		receiver_end(native, pair->flow);
	pair->rx_stream = frame->data->stream;
	pair->rx_generation = native->proto.ports[key_port(key)]->generation;
	pair->delivered = frame->open != NULL ? 0 : rte_be_to_cpu_64(frame->data->seq);
	pair->too_long = false;
	return pair;
}

/* Whether the receiver would know if it had delivered our oldest message. */
static bool
receiver_remembers(const struct native *native, const struct send *oldest,
		   const struct wire_notice *notice)
{
	/* One that counts the stream's bytes knows it, however old it is. */
	return oldest->stamp == UNSENT || notice->delivered != 0 ||
	       native->netif->now - oldest->stamp <
		       rte_be_to_cpu_32(notice->memory_us) * MICROSECOND;
}

/*
 * A notice that lay unread makes the receiver's memory look shorter than it is. So before failing
 * messages for that, the sender asks once more, and goes by the answer to that question.
 */
static bool
asks_again(struct native *native, struct flow *flow, const struct wire_notice *notice)
{
	struct sender *tx = &flow->tx;

	if (tx->head == NULL || receiver_remembers(native, tx->head, notice))
		return false;
	if (tx->asked_again_at < tx->head->stamp || tx->asked_again_at == 0) {
		tx->asked_again_at = native->netif->now;
		tx->probe = true;
		flow_ready(native, flow);
		return true;
	}
	return wire_elapsed(wire_stamp(tx->asked_again_at), rte_be_to_cpu_32(notice->echo)) < 0;
}

/* Whether that message was meant for the port's present holder, and not for one before. */
static bool
same_holder(const struct native *native, const struct send *oldest,
	    const struct wire_notice *notice)
{
	uint64_t now = native->netif->now;
	int64_t since_echo = wire_elapsed(rte_be_to_cpu_32(notice->echo), wire_stamp(now));

	/* The age stops at 71 minutes, and a change of holder would have shown long before. */
	return oldest->stamp == UNSENT || notice->endpoint_age_us == UINT32_MAX ||
	       (int64_t)(now - oldest->stamp) - since_echo <=
		       (int64_t)((rte_be_to_cpu_32(notice->endpoint_age_us) + UINT64_C(1)) *
				 MICROSECOND);
}

static void
take_challenge(struct native *native, struct flow *flow, const struct wire_notice *notice)
{
	struct sender *tx = &flow->tx;

	/* Each frame of a burst draws one. */
	if (!tx->open || tx->head == NULL || tx->cookie == notice->cookie ||
	    asks_again(native, flow, notice))
		return;
	if (!receiver_remembers(native, tx->head, notice)) {
		sender_fail(native, flow, -ECONNRESET);
		return;
	}
	tx->cookie = notice->cookie;
	sender_rewind(native, flow);
}

static void
take_ending(struct native *native, struct flow *flow, const struct wire_notice *notice)
{
	struct sender *tx = &flow->tx;
	uint64_t delivered = rte_be_to_cpu_64(notice->delivered);

	if (delivered > flow->pair->confirmed && delivered <= tx->highest)
		sender_confirm(native, flow, delivered);
	if (notice->reason == WIRE_REFUSED) {
		sender_fail(native, flow, -ECONNREFUSED);
		return;
	}
	if (asks_again(native, flow, notice))
		return;
	if (tx->head != NULL && notice->reason == WIRE_TOO_LONG)
		sender_fail_head(native, flow, -EMSGSIZE);
	else if (tx->head != NULL && !(receiver_remembers(native, tx->head, notice) &&
				       same_holder(native, tx->head, notice)))
		sender_fail(native, flow, -ECONNRESET);
	sender_restart(native, flow);
	tx->cookie = notice->cookie;
	tx->resent = notice->reason == WIRE_RESET;
}

void
admission_take_notice(struct native *native, struct pair *pair, const struct wire_notice *notice)
{
	if (pair == NULL || notice->stream == 0 ||
	    notice->stream != (notice->reason == WIRE_ABORT ? pair->rx_stream : pair->tx_stream)) {
		native->count.drop_stale++;
		return;
	}
	switch (notice->reason) {
	case WIRE_ABORT:
		pair->rx_generation = 0;
		if (pair->flow != NULL)
			receiver_end(native, pair->flow);
		break;
	case WIRE_CHALLENGE:
		if (pair->flow != NULL)
			take_challenge(native, pair->flow, notice);
		break;
	case WIRE_RESET:
	case WIRE_REFUSED:
	case WIRE_TOO_LONG:
		if (pair->flow != NULL)
			take_ending(native, pair->flow, notice);
		break;
	default:
		native->count.drop_malformed++;
	}
}
