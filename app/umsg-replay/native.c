/* SPDX-License-Identifier: BSD-3-Clause */
#include "native.h"

#include "account.h"
#include "native/admission.h"
#include "native/guard.h"
#include "sealed.h"
#include "skipped.h"

/* No frame has less after its head: a refusal's echo, or a seal. */
#define BODY_MIN 8

const struct wire_head *
replay_native_next(const struct ip_packet *packet, const struct wire_head *head)
{
	const uint32_t at = head == NULL ? sizeof(struct rte_udp_hdr)
					 : RTE_PTR_DIFF(head, packet->l4) +
						   rte_be_to_cpu_16(head->extension.len);

	if (at + sizeof(*head) > packet->l4_len)
		return NULL;
	head = (const struct wire_head *)(packet->l4 + at);

	const uint32_t len = rte_be_to_cpu_16(head->extension.len);

	return (head->common.version & NATIVE_VERSION_MASK) == 2 &&
			       len >= sizeof(*head) + BODY_MIN && len <= packet->l4_len - at
		       ? head
		       : NULL;
}

static const struct wire_head *
next_guarded(const struct ip_packet *packet, const struct wire_head *head)
{
	head = replay_native_next(packet, head);
	return head != NULL && wire_is_guarded(head->common.version) ? head : NULL;
}

static bool
has_refusal(const struct ip_packet *packet)
{
	struct wire_frame frame;

	for (bool good = wire_parse(&frame, packet->l4, packet->l4_len); good;
	     good = frame.rest > 0 && wire_parse_next(&frame)) {
		const uint8_t reason = frame.notice != NULL ? frame.notice->reason : 0;

		if (reason == WIRE_REFUSED || reason == WIRE_TOO_LONG || reason == WIRE_RESET)
			return true;
	}
	return false;
}

/* A log has the keys of both directions, so a frame that is reflected must count as seen. */
bool
replay_native_observe(const struct ip_packet *packet, bool also_received)
{
	const struct wire_head *head = NULL;
	struct ip_packet plain;
	bool refuses = false;

	if (!guard_claims(packet))
		return has_refusal(packet);
	while ((head = next_guarded(packet, head)) != NULL) {
		const enum unsealed result = unseal(packet, head, !also_received, &plain);

		if (result == UNSEALED_GREETING)
			refuses |= head->common.flags == WIRE_NEEDS_KEY ||
				   head->common.flags == WIRE_NO_SESSION;
		else if (result == UNSEALED_OPENED)
			refuses |= has_refusal(&plain);
	}
	return refuses;
}

/* A capture may also begin in the middle of a stream, which is taken up at its next message. */
static void
admit(struct native *native, const struct ip_packet *packet, const struct wire_frame *frame)
{
	struct source source = source_of_frame(packet, frame);
	struct pair *pair = source_find(native, &source, frame);
	rte_be64_t current = pair != NULL ? pair->rx_stream : 0;
	bool first_message = current == 0 && (frame->common->flags & WIRE_F_BOUNDARY) != 0;

	if (source.key == 0 || native->proto.ports[key_port(source.key)] == NULL ||
	    frame->data->stream == 0 || frame->data->stream == current ||
	    (frame->open == NULL && !first_message))
		return;
	pair = admission_begin(native, pair, &source, frame->data->stream);
	if (pair != NULL && frame->open == NULL)
		pair->delivered = rte_be_to_cpu_64(frame->data->seq);
}

static bool
input_plain(struct proto *proto, const struct ip_packet *packet)
{
	struct wire_frame frame;
	bool good = wire_parse(&frame, packet->l4, packet->l4_len) && frame.rest >= 0 &&
		    (frame.common->version == 1 || frame.extension != NULL) && ip_intact(packet);

	/* The captured host may have spoken only version 1. */
	native_of(proto)->takes_offers = true;
	for (; good; good = frame.rest > 0 && wire_parse_next(&frame)) {
		if (frame.data != NULL)
			admit(native_of(proto), packet, &frame);
	}
	return native_ops.input(proto, packet);
}

static void
skip(enum skip reason, const char *note)
{
	skipped(reason, 1);
	account_note(note);
}

static void
skip_greeting(enum wire_greeting type)
{
	static const char *const notes[] = {
		[0] = "received a greeting of an unknown type",
		[WIRE_HELLO] = "received a greeting: HELLO",
		[WIRE_COOKIE] = "received a greeting: COOKIE",
		[WIRE_WELCOME] = "received a greeting: WELCOME",
		[WIRE_WRONG_KEY] = "received a greeting: WRONG_KEY",
		[WIRE_NO_KEY] = "received a greeting: NO_KEY",
		[WIRE_NEEDS_KEY] = "received a greeting: NEEDS_KEY",
		[WIRE_NO_SESSION] = "received a greeting: NO_SESSION",
	};

	skip(SKIP_GREETINGS, notes[type < RTE_DIM(notes) ? type : 0]);
}

static void
input_guarded(struct proto *proto, const struct ip_packet *packet, const struct wire_head *head)
{
	struct ip_packet plain;

	switch (unseal(packet, head, true, &plain)) {
	case UNSEALED_OPENED:
		input_plain(proto, &plain);
		break;
	case UNSEALED_GREETING:
		skip_greeting(head->common.flags);
		break;
	case UNSEALED_NO_KEY:
		skip(SKIP_SEALED, "skipped: a sealed frame, with no key for it");
		break;
	case UNSEALED_FORGED:
		if (ip_intact(packet))
			skip(SKIP_SEALED_FORGED, "skipped: a sealed frame that fails its tag");
		else
			native_count_bad_sum(native_of(proto), packet);
		break;
	case UNSEALED_REPEATED:
		skip(SKIP_SEALED_DUPLICATE, "skipped: a sealed frame that has come before");
		break;
	}
}

/* The engine has no key, and so is shown neither greetings nor sealed frames. */
static bool
input(struct proto *proto, const struct ip_packet *packet)
{
	const struct wire_head *head = NULL;
	uint32_t left = packet->l4_len - sizeof(struct rte_udp_hdr);

	if (!guard_claims(packet))
		return input_plain(proto, packet);
	while ((head = next_guarded(packet, head)) != NULL) {
		input_guarded(proto, packet, head);
		left -= rte_be_to_cpu_16(head->extension.len);
	}
	if (left > 0)
		arrived_drop(native_of(proto), &(struct arrived){.packet = packet},
			     &native_of(proto)->count.drop_malformed);
	return true;
}

const struct proto_ops *
replay_native_ops(void)
{
	static struct proto_ops ops;

	ops = native_ops;
	ops.input = input;
	return &ops;
}
