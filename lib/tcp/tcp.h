/* SPDX-License-Identifier: BSD-3-Clause */
/* Splintered, connection-less TCP. docs/tcp.md explains it; state.h maps the modules. */
#ifndef UMSG_TCP_TCP_H
#define UMSG_TCP_TCP_H

#include "proto/proto.h"

#define TCP_DEFAULT_CONNECTIONS (1u << 20)
#define TCP_DEFAULT_ACTIVE 4096

/* A connection leaves the active set when it has not been used for this long. */
#define TCP_QUIET_TIME (100 * MILLISECOND)

/* The longest that a header waits. Linux sends a tail-loss probe after 2 ms at the soonest. */
#define TCP_HEADER_DEADLINE MILLISECOND

extern const struct proto_ops tcp_ops;

#endif
