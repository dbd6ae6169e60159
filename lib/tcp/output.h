/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending segments. */
#ifndef UMSG_TCP_OUTPUT_H
#define UMSG_TCP_OUTPUT_H

#include "tcp/state.h"

/*
 * Sends a burst of what is due. A connection with more to send is left at the end of tcp.ready.
 * Returns false if frames ran out.
 */
bool tcp_transmit(struct conn *conn);

/* Sends an acknowledgement now, if that can be done. */
void tcp_send_ack(struct conn *conn);

/* Sends a segment without data that no connection keeps track of, if that can be done. */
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

/* Works out conn->mss from the peer's and the route's. */
void tcp_set_mss(struct conn *conn);

#endif
