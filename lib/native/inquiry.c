/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/inquiry.h"

#include "base/siphash.h"
#include "native/builder.h"
#include "native/dial.h"
#include "native/flow.h"
#include "native/notice.h"
#include "native/path.h"
#include "native/receiver.h"
#include "native/turns.h"

/* The pauses double from 1/256 of the timeout to 1/8, so these take just the timeout. */
#define QUESTIONS_MAX 12
#define FIRST_PAUSE_SHIFT 8u
#define DOUBLINGS_MAX 5u
#define FULL_INBOX_RETRY (50 * MILLISECOND)

/* Only someone who has seen a question can answer it. */
static rte_be64_t
question_id(const struct native *native, const struct pair *pair)
{
	const struct watch *watch = watch_of(native, pair);
	const uint64_t words[] = {key_fingerprint(native->netif, pair->entry.key),
				  watch->generation, watch->life, WIRE_ASK};

	return siphash(native->cookie_key, words, RTE_DIM(words)) | 1;
}

static uint64_t
last_use(const struct native *native, const struct pair *pair)
{
	return pair->flow != NULL ? pair->flow->used_at : pair_last_use(native, pair);
}

/* Any one path may have become a black hole, so repeated questions take turns. */
static struct udp_path
path_to_ask_by(struct native *native, const struct pair *pair, unsigned int unanswered)
{
	const struct udp_path usual = pair->back.version != 0 ? pair->back : pair->out;

	if (unanswered % 3 == 1 && pair->out.version != 0)
		return pair->out;
	if (unanswered % 3 == 2 && usual.version == 2 && !pair->translated)
		return path_pick(native);
	return usual;
}

/* Version 1 has no question, but a probe of a stream that never was draws RESET or REFUSED. */
static void
ask(struct native *native, struct pair *pair, struct udp_path path)
{
	const struct peer to = pair_remote(pair);
	const uint16_t port = pair_port(pair);
	const struct wire_data probe = {.stream = question_id(native, pair),
					.stamp = rte_cpu_to_be_32(wire_stamp(native->netif->now))};
	struct builder frame;
	struct route route;

	native->count.questions++;
	if (path.version != 1) {
		notice_tell(native, pair, path,
			    &(struct wire_notice){.stream = probe.stream, .reason = WIRE_ASK});
	} else if (netif_route(native->netif, to.host, &route) == 0 &&
		   begin_frame(native, &frame, &route, path, port, to.port, NULL)) {
		*(struct wire_data *)append(&frame, sizeof(probe)) = probe;
		end_frame(native, &frame, &route, WIRE_F_DATA, 0);
	}
}

/* A peer that was only cut off loses nothing: it is sent RESET, and opens with a new stream. */
static void
give_up(struct native *native, struct pair *pair, uint8_t ending)
{
	receiver_end(native, pair);
	watch_end(native, pair, ending);
}

/* Returns when it is next needed. */
static uint64_t
inquire(struct native *native, struct pair *pair, const struct socket *socket)
{
	struct watch *watch = watch_of(native, pair);
	const uint64_t now = native->netif->now, idle = now - last_use(native, pair);

	if (watch->failure != 0 ||
	    (watch->unanswered >= QUESTIONS_MAX && idle >= socket->timeout)) {
		give_up(native, pair, watch->failure != 0 ? watch->failure : ETIMEDOUT);
		return NEVER;
	}
	if (!watch->doubted && watch->unanswered == 0) {
		if (socket->keepalive == 0)
			return NEVER;
		if (idle < socket->keepalive)
			return now + RTE_MIN(socket->keepalive - idle, PAIR_TIME_MASK / 2);
	}
	if (watch->unanswered > 1) {
		netif_doubt(native->netif, pair_host(pair));
		dial_take_silence(native, pair, socket->timeout);
	}
	ask(native, pair, path_to_ask_by(native, pair, watch->unanswered));
	watch->doubted = false;

	const unsigned int doublings = RTE_MIN((unsigned int)watch->unanswered, DOUBLINGS_MAX);

	watch->unanswered += watch->unanswered < UINT8_MAX;
	return now + (socket->timeout >> (FIRST_PAUSE_SHIFT - doublings));
}

void
inquiry_run_timers(struct native *native)
{
	const uint64_t now = native->netif->now;

	for (unsigned int i = 0; i < STEP_BURST && timers_next(&native->watch_timers) <= now; i++) {
		struct timer *timer = timers_expire(&native->watch_timers, now);
		struct watch *watch = container_of(timer, struct watch, timer);
		struct pair *pair = watch_pair(native, watch);
		const struct socket *socket = watch_socket(native, pair);
		uint64_t due =
			socket != NULL && watch->present ? inquire(native, pair, socket) : NEVER;

		if (!watch_tell(native, pair))
			due = RTE_MIN(due, now + FULL_INBOX_RETRY);
		if (due != NEVER)
			timer_arm(&native->watch_timers, timer, due);
	}
}

/* Streams of version 1 have no mark, so each that replaces another is taken for a restart. */
bool
inquiry_take_stream(struct native *native, struct pair *pair, bool replaces)
{
	const struct watch *watch = watch_of(native, pair);
	const uint32_t mark = pair->back.version != 1 ? wire_mark(pair->rx_stream) : 0;

	if (watch_socket(native, pair) != NULL && watch->present &&
	    (watch->mark != 0 ? watch->mark != mark : replaces))
		watch_end(native, pair, ECONNRESET);
	watch_open(native, pair, mark);
	if (watch_tell(native, pair))
		return true;

	struct flow *flow = flow_of(native, pair);

	if (flow != NULL)
		receiver_await_events(native, flow);
	else
		receiver_end(native, pair);
	return flow != NULL;
}

/* Version 1 tells only the holder's age, by a clock that may run a little slower than this one. */
static bool
is_younger_than_silence(const struct native *native, const struct pair *pair,
			const struct wire_notice *notice)
{
	const uint64_t now = native->netif->now;
	const int64_t silence = (int64_t)(now - last_use(native, pair)) -
				wire_elapsed(rte_be_to_cpu_32(notice->echo), wire_stamp(now));

	return (int64_t)((rte_be_to_cpu_32(notice->endpoint_age_us) + UINT64_C(1)) * MICROSECOND) <
	       silence - silence / 64;
}

bool
inquiry_take_answer(struct native *native, struct pair *pair, const struct wire_notice *notice)
{
	const struct socket *socket = watch_socket(native, pair);

	if (socket == NULL || notice->stream != question_id(native, pair))
		return false;

	struct watch *watch = watch_of(native, pair);
	const uint32_t mark = notice->reason == WIRE_HERE ? wire_mark(notice->cookie) : 0;

	if (!watch->present)
		return true;
	if (notice->reason == WIRE_REFUSED) {
		give_up(native, pair, ENDING_CLOSED);
	} else if (mark != 0 ? watch_has_other_mark(native, pair, mark)
			     : is_younger_than_silence(native, pair, notice)) {
		give_up(native, pair, ECONNRESET);
	} else {
		watch->mark = mark;
		watch->unanswered = 0;
		if (pair->flow != NULL)
			pair->flow->used_at = native->netif->now;
		else
			pair->used_at = native->netif->now;
		if (socket->keepalive != 0)
			proto_arm(&native->proto, &native->watch_timers, &watch->timer,
				  native->netif->now + socket->keepalive);
	}
	return true;
}
