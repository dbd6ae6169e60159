/* SPDX-License-Identifier: BSD-3-Clause */
/* Segments that are sent at once, and that no connection keeps track of. */
#ifndef UMSG_TCP_REPLY_H
#define UMSG_TCP_REPLY_H

#include "tcp/state.h"

/* Sends a segment without data, if that can be done. */
void tcp_reply(struct tcp *tcp, const struct segment *segment);

void tcp_time_wait_ack(struct tcp *tcp, const struct record *record);

/* Answers a segment with RST, unless it is one. */
void tcp_refuse(struct tcp *tcp, const struct segment *segment);

static inline void
tcp_refuse_stranger(struct tcp *tcp, const struct segment *segment)
{
	tcp->count.drop_no_connection++;
	tcp_refuse(tcp, segment);
}

#endif
