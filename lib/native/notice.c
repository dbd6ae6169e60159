/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/notice.h"

#include "base/siphash.h"
#include "native/builder.h"
#include "native/dial.h"
#include "native/holder.h"

void
notice_send(struct native *native, struct udp_path path, uint16_t port, struct peer to,
	    struct session *session, const struct wire_notice *notice)
{
	struct builder frame;
	struct route route;

	/* A notice that cannot go now is not kept: the sender's next probe draws another. */
	if (netif_route(native->netif, to.host, &route) < 0 ||
	    !begin_frame(native, &frame, &route, path, port, to.port, session))
		return;
	*(struct wire_notice *)append(&frame, sizeof(*notice)) = *notice;
	end_frame(native, &frame, &route, WIRE_F_NOTICE, 0);
}

void
notice_tell(struct native *native, struct pair *pair, struct udp_path path,
	    const struct wire_notice *notice)
{
	const struct clearance clearance = dial_if_needed(native, pair);

	if (clearance.granted)
		notice_send(native, path, pair_port(pair), pair_remote(pair), clearance.session,
			    notice);
}

rte_be64_t
notice_cookie(const struct native *native, const struct pair *pair, uint64_t key,
	      uint64_t periods_ago)
{
	const uint64_t words[] = {key_fingerprint(native->netif, key),
				  pair != NULL ? pair->rx_stream : 0,
				  native->netif->now / FRAME_LIFETIME - periods_ago};

	return siphash(native->cookie_key, words, RTE_DIM(words)) | 1;
}

void
notice_answer(struct native *native, const struct pair *pair, struct source source,
	      const struct wire_data *data, enum wire_reason reason)
{
	const uint64_t key = source.key;
	const struct socket *socket = holder_of_key(native, key, pair);
	bool known = pair != NULL && pair->rx_stream == data->stream;
	const struct wire_notice notice = {
		.stream = data->stream,
		.delivered = rte_cpu_to_be_64(known ? pair->delivered : 0),
		.cookie = notice_cookie(native, pair, key, 0),
		.echo = data->stamp,
		.memory_us = wire_microseconds(known ? NEVER : memory_span(native)),
		.endpoint_age_us = wire_microseconds(
			socket != NULL ? native->netif->now - socket->bound_at : 0),
		.reason = reason,
		.takes_calls = reason == WIRE_TOO_LONG && known && pair->took_calls,
	};

	native->count.challenges += reason == WIRE_CHALLENGE;
	native->count.resets += reason == WIRE_RESET;
	native->count.refusals += reason == WIRE_REFUSED || reason == WIRE_TOO_LONG;
	notice_send(native, source.back, key_port(key),
		    (struct peer){key_peer(key).host, source.port}, source.session, &notice);
}
