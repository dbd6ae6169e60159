/* SPDX-License-Identifier: BSD-3-Clause */
#include "native.h"

#include "native/admission.h"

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
input(struct proto *proto, const struct ip_packet *packet)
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

const struct proto_ops *
replay_native_ops(void)
{
	static struct proto_ops ops;

	ops = native_ops;
	ops.input = input;
	return &ops;
}
