/* SPDX-License-Identifier: BSD-3-Clause */
/* The protocol half's work on the headers that the splinter has queued. */
#ifndef UMSG_TCP_HEADERS_H
#define UMSG_TCP_HEADERS_H

#include "tcp/state.h"

/* How long an ACK waits for a reply to carry it, where the application has been replying. */
#define REPLY_WAIT (100 * MICROSECOND)

/* conn->header is new: process it when the socket wants that done. */
void tcp_header_queue(struct conn *conn);

/* Processes and acknowledges every header in a queue. */
void tcp_headers_process(struct worklist *queue);

void tcp_header_apply(struct conn *conn);

/* Takes in what a waiting header says of our own data, and leaves its acknowledgement for later. */
static inline void
header_absorb(struct conn *conn)
{
	if (conn->header.waiting)
		tcp_header_apply(conn);
}

#endif
