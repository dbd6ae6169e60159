/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/emit.h"

void
tcp_emit(struct conn *conn, struct rte_mbuf *frame, struct segment *segment, uint32_t sum)
{
	conn_describe(conn, segment);
	conn_note_sent(conn, 1);
	tcp_segment_send(conn->tcp->netif, &conn->route, frame, segment, sum);
}
