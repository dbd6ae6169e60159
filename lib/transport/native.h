/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_TRANSPORT_NATIVE_H
#define UMSG_TRANSPORT_NATIVE_H

#include "inet/proto.h"

extern const struct proto_ops native_ops;

#endif
