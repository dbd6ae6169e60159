/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits and times of docs/tcp.md that others may need. */
#ifndef UMSG_TCP_PARAMS_H
#define UMSG_TCP_PARAMS_H

#include "base/clock.h"

#define TCP_DEFAULT_CONNECTIONS (1u << 20)
#define TCP_DEFAULT_ACTIVE 4096

/* A connection leaves the active set when it is unused for this long, or two round trips. */
#define TCP_QUIET_TIME (100 * MILLISECOND)

/* The longest that a header waits. Linux sends a tail-loss probe after 2 ms at the soonest. */
#define TCP_HEADER_DEADLINE MILLISECOND

#endif
