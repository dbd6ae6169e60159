/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/greeting.h"

#include <assert.h>

#include "base/siphash.h"
#include "native/builder.h"

#define GATE_LEN sizeof(uint64_t)
#define BODY_MAX sizeof(struct wire_hello)

static_assert(sizeof(struct wire_welcome) <= BODY_MAX && sizeof(struct wire_cookie) <= BODY_MAX,
	      "no answer is longer than a hello");

/*
 * The gate lets an engine drop what a stranger has made or changed, without waking anyone. It is
 * only a filter: what a session rests on is authenticated by Noise.
 */
uint64_t
greeting_gate(const struct cluster_key *key, const struct wire_head *head, const void *body,
	      uint32_t len)
{
	uint64_t words[(sizeof(*head) + BODY_MAX + 7) / 8] = {0};

	memcpy(words, head, sizeof(*head));
	memcpy((uint8_t *)words + sizeof(*head), body, len);
	return siphash(key->gate, words, (sizeof(*head) + len + 7) / 8);
}

const struct cluster_key *
greeting_key(const struct native *native, const struct arrived *frame, uint32_t len)
{
	const struct keyring *ring = native->sessions->seal->keys;
	uint64_t gate;

	if (frame->len != len + GATE_LEN)
		return NULL;
	memcpy(&gate, (const uint8_t *)frame->body + len, GATE_LEN);
	for (unsigned int i = 0; i < ring->count; i++) {
		if (greeting_gate(&ring->keys[i], frame->head, frame->body, len) == gate)
			return &ring->keys[i];
	}
	return NULL;
}

static void
write_greeting(struct native *native, const struct route *route, struct udp_path path,
	       uint16_t port, uint16_t peer_port, const struct greeting *greeting)
{
	struct builder frame;

	if (!begin_plain_frame(native, &frame, route, path, port, peer_port))
		return;

	struct wire_head *head = (struct wire_head *)(frame.udp + 1);

	head->common.version |= WIRE_KIND_GREETING;
	memcpy(append(&frame, greeting->len), greeting->body, greeting->len);
	if (greeting->key != NULL) {
		struct wire_head finished = *head;

		finished.common.flags = greeting->type;
		finished.extension.len = rte_cpu_to_be_16(sizeof(*head) + greeting->len + GATE_LEN);

		const uint64_t gate =
			greeting_gate(greeting->key, &finished, greeting->body, greeting->len);

		memcpy(append(&frame, GATE_LEN), &gate, GATE_LEN);
	}

	/* Its type is no set of flags, so end_frame() would misread it. */
	const uint32_t sum = finish_plain_frame(native, &frame, greeting->type);

	ip_output(native->netif, route, frame.mbuf, IPPROTO_UDP,
		  native->netif->conf.short_dscp << IP_DSCP_SHIFT, frame_len(&frame), sum);
	native->count.frames_sent++;
}

void
greeting_send(struct native *native, const struct session *session, struct udp_path path,
	      const struct greeting *greeting)
{
	struct route route;

	if (netif_route_once(native->netif, session_host(session), &route) == 0)
		write_greeting(native, &route, path, session->port, session->peer_port, greeting);
}

void
greeting_answer(struct native *native, struct arrived *frame, const struct greeting *greeting)
{
	struct route route;

	if (frame->answered)
		return;
	frame->answered = true;
	route_back(native->netif, frame->packet, &route);
	write_greeting(native, &route, arrived_way_back(frame),
		       rte_be_to_cpu_16(frame->head->common.port),
		       rte_be_to_cpu_16(frame->head->extension.source_port), greeting);
}

void
greeting_refuse(struct native *native, struct arrived *frame, enum wire_greeting type,
		const void *echo)
{
	greeting_answer(native, frame, &(struct greeting){type, echo, sizeof(uint64_t), NULL});
}
