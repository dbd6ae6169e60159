/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What acknowledgements tell the sender: round trips (RFC 6298), congestion (RFC 5681, 3168) and
 * losses (RFC 6675 with SACK, RFC 6582 without).
 */
#ifndef UMSG_TCP_RECOVERY_H
#define UMSG_TCP_RECOVERY_H

#include "tcp/state.h"

/* Fits any path, with timestamps. */
#define SHORT_SEGMENT                                                                              \
	(NETIF_MTU_MIN - sizeof(struct rte_ipv4_hdr) - sizeof(struct rte_tcp_hdr) - TIMESTAMPS_LEN)

void tcp_congestion_init(struct conn *conn);

/* Takes the acknowledgement, window and SACK blocks of an accepted segment. */
void tcp_acknowledged(struct conn *conn, const struct segment *segment, uint64_t arrived);

/* Takes a round-trip sample if snd_una has passed the segment being timed. */
void tcp_measure(struct conn *conn, const struct segment *ack, uint64_t arrived);

/* The bytes that are thought to be in the network. */
uint32_t tcp_pipe(const struct conn *conn);

/* Notes that `range` has been sent again. */
void tcp_resent(struct conn *conn, struct range range);

/* A gap has lasted too long to be reordering. */
void tcp_recover(struct conn *conn);

/* Sends one segment again, to draw an acknowledgement that shows what is missing. */
void tcp_probe_loss(struct conn *conn);

/* The retransmission timer has expired: all that is in flight is taken as lost. */
void tcp_collapse(struct conn *conn);

/* A router says that segments in flight are too long. */
void tcp_too_big(struct conn *conn, uint16_t mtu);

/* Works out conn->mss from the peer's and the route's. */
void tcp_set_mss(struct conn *conn);

#endif
