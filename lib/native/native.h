/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_NATIVE_NATIVE_H
#define UMSG_NATIVE_NATIVE_H

#include "proto/proto.h"

extern const struct proto_ops native_ops;

#endif
