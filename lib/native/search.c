/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/search.h"

#include "native/builder.h"
#include "native/path.h"
#include "native/sender.h"

/* Shorter silences are more often a busy peer than a broken path. */
#define SEARCH_INTERVAL (10 * MILLISECOND)
/* Probes do not back off past that interval at first, which gives a search some twenty tries. */
#define BRISK_FOR (300 * MILLISECOND)
#define PROBES_PER_FULL_SEARCH 4

/* Each port that is tried takes an entry in any firewall, so only a busy pair tries many. */
#define STRAYS_PER_PORT 4 /* the two bits of pair.strays count to one less */
#define PORTS_FOR_BOTH_ENDS 128
#define PORTS_TRIED_MAX UINT8_MAX

/* Bits of sender.trials. */
enum trial {
	TRY_VERSION_1 = 1,
	TRY_BACK = 2,        /* the peer may have got behind a firewall */
	TRY_NATIVE_PORT = 4, /* at both ends, for a filter that passes only what goes to it */
	TRY_NEW_PORT = 8,
	TRY_ALL = 15,
};

uint64_t
search_plan_trials(const struct native *native, struct sender *tx, uint64_t most)
{
	if (native->netif->conf.only_version_1)
		return most;

	uint64_t interval = RTE_MAX(SEARCH_INTERVAL, 2 * (uint64_t)tx->congestion.smoothed_rtt);
	bool brisk = tx->unanswered * interval < BRISK_FOR;
	bool full = !brisk || tx->unanswered % PROBES_PER_FULL_SEARCH == 1;

	if (tx->unanswered > 1 && native->netif->now - tx->heard_at >= SEARCH_INTERVAL)
		tx->trials |= full ? TRY_ALL : TRY_NEW_PORT;
	else if (tx->open && full)
		tx->trials |= TRY_VERSION_1;
	return brisk ? RTE_MIN(most, interval) : most;
}

static void
try_path(struct native *native, struct flow *flow, struct udp_path path, uint8_t dscp)
{
	struct builder frame;

	if (path.version == 0 || path_equal(path, flow->pair->out) ||
	    !begin_flow_frame(native, &frame, flow, path))
		return;

	uint8_t flags = append_probe(native, flow, &frame);

	end_frame(native, &frame, &flow->route, flags, dscp);
	flow->tx.searching = true;
	native->count.paths_tried++;
}

/*
 * A fixed source port cannot carry a stream of version 1, but it can draw a notice that shows why
 * the peer is silent. That echoes the stamp, so the endpoint's port goes there.
 */
static void
ask_in_version_1(struct native *native, struct flow *flow, uint8_t dscp)
{
	struct builder frame;

	if (!begin_flow_frame(native, &frame, flow, path_fixed(1)))
		return;
	*(struct wire_data *)append(&frame, sizeof(struct wire_data)) = (struct wire_data){
		.stream = flow->pair->tx_stream, .stamp = rte_cpu_to_be_32(flow->port)};
	end_frame(native, &frame, &flow->route, WIRE_F_DATA, dscp);
}

void
search_take_version_1(struct native *native, const struct source *source,
		      const struct wire_frame *frame)
{
	if (frame->notice == NULL)
		return;

	const struct pair *pair = pair_find(
		native, key_of(key_peer(source->key), rte_be_to_cpu_32(frame->notice->echo)));

	if (pair != NULL && pair->flow != NULL && pair->flow->tx.unanswered > 0 &&
	    pair_is_answered_by(pair, frame))
		sender_fail(native, pair->flow, -ENOPROTOOPT);
}

/* The first answer decides, so the best path to have goes first. */
void
search_send_trials(struct native *native, struct flow *flow, uint8_t dscp)
{
	const bool fixed = native->netif->conf.fixed_source_port;
	const uint8_t trials = flow->tx.trials;

	flow->tx.trials = 0;
	if ((trials & TRY_VERSION_1) != 0 && fixed)
		ask_in_version_1(native, flow, dscp);
	else if ((trials & TRY_VERSION_1) != 0)
		try_path(native, flow, path_of_version_1(flow->pair), dscp);
	if ((trials & TRY_NEW_PORT) != 0)
		try_path(native, flow, path_pick(native), dscp);
	if ((trials & TRY_BACK) != 0 && flow->pair->back.version == 2)
		try_path(native, flow, flow->pair->back, dscp);
	if ((trials & TRY_NATIVE_PORT) != 0 && !fixed)
		try_path(native, flow, path_fixed(2), dscp);
}

static void
move(struct native *native, struct flow *flow, struct udp_path path)
{
	struct pair *pair = flow->pair;

	/* The peer has dropped all that it did not understand. */
	if (path.version != pair->out.version)
		sender_rewind(native, flow);
	pair->out = path;
	pair->follows = !path_is_own(path) && path_equal(path, pair->back);
	pair->strays = pair->ports_tried = 0;
	native->count.paths_changed++;
}

/*
 * A NIC picks a queue by a hash of the ports that nobody outside it can be sure to know. So the
 * end that leads tries ports until frames reach the right engine, at both ends if that can be had.
 */
static void
steer(struct native *native, struct flow *flow, const struct source *source,
      const struct wire_frame *frame)
{
	struct pair *pair = flow->pair;
	uint64_t now = native->netif->now;
	bool there = (frame->common->flags & WIRE_F_ASTRAY) != 0;
	bool here = native->netif->astray && path_equal(source->back, pair->out) &&
		    pair->ports_tried < PORTS_FOR_BOTH_ENDS;
	bool of_this_port = flow->tx.steered_at == 0 ||
			    now - flow->tx.steered_at > FRAME_LIFETIME ||
			    wire_elapsed(wire_stamp(flow->tx.steered_at),
					 rte_be_to_cpu_32(frame->ack->echo)) > 0;

	if (!(there || here) || !of_this_port || pair->ports_tried == PORTS_TRIED_MAX)
		return;
	if (pair->strays < STRAYS_PER_PORT - 1) {
		pair->strays++;
		return;
	}
	pair->out = path_pick(native);
	pair->strays = 0;
	pair->ports_tried++;
	flow->tx.steered_at = now;
	native->count.paths_steered++;
}

void
search_take_answer(struct native *native, struct flow *flow, const struct source *source,
		   const struct wire_frame *frame)
{
	struct pair *pair = flow->pair;

	if (flow->tx.searching && !path_equal(source->back, pair->out))
		move(native, flow, source->back);
	else if (frame->ack != NULL && frame->extension != NULL && path_is_own(pair->out) &&
		 !flow->route.local)
		steer(native, flow, source, frame);
	flow->tx.searching = false;
}

bool
search_take_error(struct native *native, struct flow *flow, const struct wire_frame *quoted)
{
	const struct udp_path path = {quoted->udp->src_port, quoted->udp->dst_port,
				      wire_version(quoted->common)};
	struct pair *pair = flow->pair;

	if (!path_equal(path, pair->out))
		return false;
	if (path.remote == NATIVE_PORT)
		return true;
	/* The node that picked that port has gone, and another may have come. */
	if (!pair->translated) {
		move(native, flow, path_pick(native));
		sender_rewind(native, flow);
	}
	return false;
}
