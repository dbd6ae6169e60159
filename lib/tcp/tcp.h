/* SPDX-License-Identifier: BSD-3-Clause */
/* Splintered, connection-less TCP. docs/tcp.md explains it; state.h maps the modules. */
#ifndef UMSG_TCP_TCP_H
#define UMSG_TCP_TCP_H

#include "proto/proto.h"
#include "tcp/params.h"

extern const struct proto_ops tcp_ops;

#endif
