/* SPDX-License-Identifier: BSD-3-Clause */
#include "native.h"

#include "native/admission.h"
#include "native/pairs.h"

/* A capture may also begin in the middle of a stream, which is taken up at its next message. */
static void
admit(struct native *native, const struct ip_packet *packet, const struct wire_frame *frame)
{
	struct peer from = {packet->host, rte_be_to_cpu_16(frame->common->udp.src_port)};
	uint64_t key = key_of(from, rte_be_to_cpu_16(frame->common->port));
	struct pair *pair = pair_find(native, key);
	rte_be64_t current = pair != NULL ? pair->rx_stream : 0;
	bool first_message = current == 0 && (frame->common->flags & WIRE_F_BOUNDARY) != 0;

	if (native->proto.ports[key_port(key)] == NULL || frame->data->stream == 0 ||
	    frame->data->stream == current || (frame->open == NULL && !first_message))
		return;
	pair = admission_begin(native, pair, key, frame->data->stream);
	if (pair != NULL && frame->open == NULL)
		pair->delivered = rte_be_to_cpu_64(frame->data->seq);
}

static bool
input(struct proto *proto, const struct ip_packet *packet)
{
	struct wire_frame frame;

	if (wire_parse(&frame, packet->l4, packet->l4_len) && frame.data != NULL &&
	    frame.common->version == WIRE_VERSION && ip_intact(packet))
		admit(native_of(proto), packet, &frame);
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
