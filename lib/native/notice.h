/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending notices: frames that stand alone, and say why a stream does not begin or go on. */
#ifndef UMSG_NATIVE_NOTICE_H
#define UMSG_NATIVE_NOTICE_H

#include "native/source.h"

void notice_send(struct native *native, struct udp_path path, uint16_t port, struct peer to,
		 struct session *session, const struct wire_notice *notice);

/* Unasked, and with no flow. If the pair needs a session first, a later notice will have it. */
void notice_tell(struct native *native, struct pair *pair, struct udp_path path,
		 const struct wire_notice *notice);

/* Tells the sender of `data` the reason, and what this node knows. `pair` may be NULL. */
void notice_answer(struct native *native, const struct pair *pair, struct source source,
		   const struct wire_data *data, enum wire_reason reason);

/* A cookie names the stream that it may replace, so it works once. */
rte_be64_t notice_cookie(const struct native *native, const struct pair *pair, uint64_t key,
			 uint64_t periods_ago);

/* How far back no stream has been forgotten. */
static inline uint64_t
memory_span(const struct native *native)
{
	return native->netif->now - native->forgotten_until;
}

#endif
