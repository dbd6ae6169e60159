/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_INET_UDP_H
#define UMSG_INET_UDP_H

#include "proto/proto.h"

extern const struct proto_ops udp_ops;

#endif
