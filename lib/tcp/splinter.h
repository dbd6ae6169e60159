/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The splinter: the part of TCP that would move to a network card. It finds the connection, checks
 * the segment, gives in-sequence data to the application and queues the header. It sends nothing,
 * and its own memory is one struct header for each active connection.
 */
#ifndef UMSG_TCP_SPLINTER_H
#define UMSG_TCP_SPLINTER_H

#include "tcp/state.h"

/* As proto_ops.input. */
bool tcp_splinter_input(struct proto *proto, const struct ip_packet *packet);

#endif
