/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/input.h"

#include <assert.h>

#include "native/admission.h"
#include "native/builder.h"
#include "native/bulk.h"
#include "native/emit.h"
#include "native/farewell.h"
#include "native/flow.h"
#include "native/guard.h"
#include "native/holder.h"
#include "native/inquiry.h"
#include "native/path.h"
#include "native/receiver.h"
#include "native/restart.h"
#include "native/search.h"
#include "native/sender.h"

static_assert(offsetof(struct frame_head, common.version) == NATIVE_VERSION_OFFSET &&
		      offsetof(struct frame_head, common.port) == NATIVE_DST_PORT_OFFSET &&
		      offsetof(struct frame_head, extension.source_port) == NATIVE_SRC_PORT_OFFSET,
	      "steering reads them");

/* With a message to answer and nothing waiting for the window, the bookkeeping can come later. */
static inline void
take_ack(struct native *native, struct flow *flow, const struct wire_frame *frame)
{
	uint64_t now = native->netif->now;

	flow->used_at = now;
	if (frame->len == 0 || frame->ack->ranges > 0 || flow->tx.cursor != NULL || flow->rx.bulk) {
		repair_take_ack(native, flow, frame->ack, now);
		return;
	}
	native->postponed.flow = flow;
	native->postponed.arrived = now;
	native->postponed.ack = *frame->ack;
	native->proto.due = RTE_MIN(native->proto.due, now + 1);
}

static __rte_noinline struct pair *
find_pair(struct native *native, const struct ip_packet *packet, const struct wire_frame *frame)
{
	struct source source = source_of_frame(packet, frame);

	return source_find(native, &source, frame);
}

static bool
feeds_a_worker(const struct native *native, const struct pair *pair, const struct wire_frame *frame)
{
	const struct socket *socket = pair != NULL && pair->rx_stream == frame->data->stream
					      ? holder_of(native, pair)
					      : NULL;

	return socket != NULL && socket->generation == pair->rx_generation;
}

static __rte_noinline struct pair *
admit(struct native *native, struct pair *known, const struct ip_packet *packet,
      const struct wire_frame *frame)
{
	if (feeds_a_worker(native, known, frame))
		return known;

	struct source source = source_of_frame(packet, frame);
	struct pair *pair = source_find(native, &source, frame);

	return admit_stream(native, pair, &source, frame);
}

static __rte_noinline void
turn_back(struct native *native, struct flow *flow, const struct wire_frame *frame)
{
	if (!receiver_has_none_later(&flow->rx, rte_be_to_cpu_32(frame->data->stamp),
				     native->netif->now))
		return;
	/* Probes by several paths come together, and any one may be the only way back. */
	emit_owed_ack(native, flow);
	path_turn_back(flow->pair, source_way_back(frame));
}

static __rte_always_inline void
take_data(struct native *native, struct pair *pair, const struct ip_packet *packet,
	  const struct wire_frame *frame, bool copied)
{
	const struct socket *socket = native->proto.ports[rte_be_to_cpu_16(frame->common->port)];

	if (unlikely(pair == NULL || socket == NULL || pair->rx_stream != frame->data->stream ||
		     pair->rx_generation != socket->generation))
		pair = admit(native, pair, packet, frame);
	if (unlikely(pair == NULL))
		return;

	struct flow *flow = flow_of(native, pair);

	if (unlikely(flow == NULL)) {
		native->count.drop_table_full++;
		return;
	}
	if (unlikely(!path_equal(source_way_back(frame), pair->back)))
		turn_back(native, flow, frame);
	receiver_take(native, flow, frame, packet->congested, copied);
}

static __rte_noinline void
take_unusual_answer(struct native *native, struct flow *flow, const struct ip_packet *packet,
		    const struct wire_frame *frame)
{
	const struct source source = source_of_frame(packet, frame);

	if (frame->notice != NULL && source_shows_new_address(flow->pair, &source))
		restart_take_new_address(native, flow);
	source_adopt(flow->pair, &source);
	search_take_answer(native, flow, &source, frame);
}

static void
take_notice(struct native *native, struct pair *pair, const struct wire_notice *notice)
{
	if (pair == NULL || notice->stream == 0 ||
	    notice->stream != (notice->reason == WIRE_ABORT ? pair->rx_stream : pair->tx_stream))
		native->count.drop_stale++;
	else if (notice->reason < WIRE_CHALLENGE || notice->reason > WIRE_ABORT)
		native->count.drop_malformed++;
	else if (notice->reason == WIRE_ABORT)
		receiver_end(native, pair);
	else if (pair->flow != NULL && notice->reason == WIRE_CHALLENGE)
		restart_take_challenge(native, pair->flow, notice);
	else if (pair->flow != NULL)
		restart_take_ending(native, pair->flow, notice);
}

/* Returns false for a notice that is about a stream. */
static __rte_noinline bool
take_presence(struct native *native, struct pair *pair, const struct ip_packet *packet,
	      const struct wire_frame *frame)
{
	const struct source source = source_of_frame(packet, frame);

	if (frame->extension != NULL && frame->notice->reason == WIRE_ASK)
		farewell_answer(native, pair, &source, frame->notice);
	else if (frame->extension == NULL || frame->notice->reason != WIRE_LEAVING)
		return pair != NULL && inquiry_take_answer(native, pair, frame->notice);
	else if (pair != NULL)
		watch_doubt(native, pair);
	return true;
}

static bool
copy_intact(const struct ip_packet *packet, const struct wire_frame *frame, uint8_t *target)
{
	if (packet->verified) {
		memcpy(target, frame->bytes, frame->len);
		return true;
	}
	return ip_sum_good(packet, checksum_add(packet->l4, frame->bytes - packet->l4) +
					   checksum_copy(target, frame->bytes, frame->len));
}

struct taken {
	struct pair *usual; /* or NULL, if finding the pair takes more */
	bool continued;     /* the frame did no more than continue a message */
};

static __rte_always_inline struct taken
take_frame(struct native *native, const struct ip_packet *packet, struct wire_frame *frame)
{
	struct pair *usual = source_find_usual(native, packet, frame);
	struct pair *pair = likely(usual != NULL) ? usual : find_pair(native, packet, frame);
	struct flow *flow = pair != NULL ? pair->flow : NULL;
	uint8_t *target = flow != NULL && frame->data != NULL && flow->rx.socket != NULL
				  ? receiver_target(flow, frame)
				  : NULL;

	if (unlikely(target != NULL ? !copy_intact(packet, frame, target) : !ip_intact(packet))) {
		native_count_bad_sum(native, packet);
		return (struct taken){0};
	}
	/* Data first: the application is waiting for it, and not for the bookkeeping. */
	if (frame->data != NULL)
		take_data(native, pair, packet, frame, target != NULL);
	if (flow != NULL && pair_is_answered_by(pair, frame)) {
		if (unlikely(usual == NULL || search_wants(native, flow, frame)))
			take_unusual_answer(native, flow, packet, frame);
		if (likely(frame->ack != NULL))
			take_ack(native, flow, frame);
	}
	if (unlikely(frame->notice != NULL) && !take_presence(native, pair, packet, frame))
		take_notice(native, pair, frame->notice);
	if (unlikely(frame->rest > 0) && target != NULL)
		bulk_take(native, flow, frame, packet->congested);
	return (struct taken){usual, target != NULL};
}

/* Whoever offers version 2 tries it too, so two nodes that have it never fall back. */
static inline bool
takes_version(const struct native *native, const struct wire_common *common)
{
	const struct netif_conf *conf = &native->netif->conf;

	if (likely(wire_version(common) == 2))
		return !conf->only_version_1;
	return common->version == 1 && !conf->fixed_source_port &&
	       ((common->flags & WIRE_F_OFFER) == 0 || native->takes_offers);
}

static inline bool
is_addressed(const struct wire_frame *frame)
{
	return wire_source_port(frame) != 0 && frame->udp->src_port != 0 &&
	       frame->udp->dgram_cksum != 0;
}

/* Returns whether a packet is good, and of a version that the node takes. If not, counts why. */
static bool
examine(struct native *native, const struct ip_packet *packet)
{
	struct wire_frame frame;
	bool whole = wire_parse(&frame, packet->l4, packet->l4_len) && frame.rest >= 0;
	bool spoken = frame.common == NULL || takes_version(native, frame.common);

	if (!ip_intact(packet)) {
		native_count_bad_sum(native, packet);
	} else if (!spoken && frame.common->version != 1) {
		native->count.drop_version++;
	} else if (!whole || !is_addressed(&frame)) {
		native->count.drop_malformed++;
	} else if (spoken) {
		return true;
	} else if ((frame.common->flags & WIRE_F_OFFER) != 0) {
		native->count.offers_ignored++;
	} else {
		const struct source source = source_of_frame(packet, &frame);

		native->count.drop_version_1++;
		search_take_version_1(native, &source, &frame);
	}
	return false;
}

/* The packet was steered by its first frame, and only a port's own engine may answer for it. */
static bool
next_frame(struct native *native, struct wire_frame *frame)
{
	const struct netif_conf *conf = &native->netif->conf;
	bool good = wire_parse_next(frame) && is_addressed(frame) &&
		    (conf->engines <= 1 ||
		     rte_be_to_cpu_16(frame->common->port) % conf->engines == conf->index);

	input_take_postponed(native);
	native->count.frames_received++;
	native->count.drop_malformed += !good;
	return good;
}

/* Plain packets, but for a lone frame of version 2 at a node with no key. */
static __rte_noinline void
take_unusual(struct native *native, const struct ip_packet *packet)
{
	struct ip_packet checked = *packet;
	struct wire_frame frame;
	bool lone = wire_parse(&frame, packet->l4, packet->l4_len) && frame.rest == 0 &&
		    takes_version(native, frame.common) && is_addressed(&frame);

	if (!lone && !examine(native, packet))
		return;
	checked.verified |= !lone;
	do
		take_frame(native, &checked, &frame);
	while (frame.rest > 0 && next_frame(native, &frame));
}

/* A pair answers in the session that its peer last used. */
static inline void
follow_session(struct native *native, const struct ip_packet *packet,
	       const struct wire_frame *frame, const struct pair *usual)
{
	const struct pair *pair = likely(usual != NULL) ? usual : find_pair(native, packet, frame);
	struct flow *flow = pair != NULL ? pair->flow : NULL;

	if (likely(flow == NULL || flow_session(flow) == frame->session))
		return;
	flow_set_session(flow, frame->session);
	/* It may have been waiting for a dial of its own. */
	work_move(&flow->work, NULL);
	flow_ready(native, flow);
}

static __rte_noinline void
take_guarded(struct native *native, const struct ip_packet *packet)
{
	struct arrived arrived = {.packet = packet};
	struct ip_packet authentic = *packet;
	struct wire_frame frame;

	authentic.verified = true;
	while (guard_has_more(&arrived) && guard_next(native, &arrived)) {
		if (unlikely(native->postponed.flow != NULL))
			input_take_postponed(native);
		for (bool opened = guard_take(native, &arrived, &frame); opened;) {
			const struct taken taken = take_frame(native, &authentic, &frame);

			follow_session(native, packet, &frame, taken.usual);
			opened = taken.continued && taken.usual != NULL &&
				 bulk_take_sealed(native, taken.usual->flow, &arrived, &frame);
		}
	}
}

bool
input_take(struct proto *proto, const struct ip_packet *packet)
{
	struct native *native = native_of(proto);
	struct wire_frame frame;

	native->count.frames_received++;
	if (unlikely(native->postponed.flow != NULL))
		input_take_postponed(native);
	/* A frame that is sealed or is a greeting parses with no extension. */
	if (likely(native->sessions == NULL && wire_parse(&frame, packet->l4, packet->l4_len) &&
		   frame.extension != NULL && frame.rest == 0 && is_addressed(&frame) &&
		   !native->netif->conf.only_version_1))
		take_frame(native, packet, &frame);
	else if (guard_claims(packet) && !native->netif->conf.only_version_1)
		take_guarded(native, packet);
	else if (native->sessions == NULL || guard_passes_plain(native, packet))
		take_unusual(native, packet);
	return true;
}

static void
lower_mtu(struct native *native, struct flow *flow, uint16_t mtu)
{
	if (flow == NULL || flow->tx.head == NULL || mtu >= flow->route.mtu)
		return;
	netif_lower_mtu(native->netif, flow->peer.host, mtu, PATH_MTU_KEPT);
	native->count.mtu_lowered++;
	sender_rewind(native, flow);
}

/* Only a quote that shows the stream's id is believed. It does not show a peer's alias. */
void
input_take_icmp_error(struct proto *proto, const struct ip_packet *quoted)
{
	struct native *native = native_of(proto);
	struct wire_frame frame;

	input_take_postponed(native);
	if (guard_claims(quoted)) {
		lower_mtu(native, guard_take_icmp_error(native, quoted), quoted->mtu);
		return;
	}
	/* A stream's id is no secret if it began while plain frames were allowed. */
	if (native->sessions != NULL && !native->sessions->seal->allow_plain)
		return;
	if (!wire_parse(&frame, quoted->l4, quoted->l4_len) || frame.data == NULL ||
	    frame.common->port == 0)
		return;

	struct peer peer = {quoted->host, rte_be_to_cpu_16(frame.common->port)};
	struct pair *pair = pair_find(native, key_of(peer, wire_source_port(&frame)));
	struct flow *flow = pair != NULL ? pair->flow : NULL;

	if (flow == NULL || flow->tx.head == NULL || frame.data->stream != pair->tx_stream)
		return;
	if (quoted->error != -EMSGSIZE) {
		/* Once the peer has answered, a router's complaint may be a passing one. */
		if ((flow->tx.open || quoted->error == -ECONNREFUSED) &&
		    search_take_error(native, flow, &frame))
			sender_fail(native, flow, sender_icmp_failure(flow, quoted->error));
	} else {
		lower_mtu(native, flow, quoted->mtu);
	}
}
