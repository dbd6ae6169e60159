/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_REPLAY_NATIVE_H
#define UMSG_REPLAY_NATIVE_H

#include "proto/proto.h"

/* The native protocol, for senders that cannot answer a challenge. */
const struct proto_ops *replay_native_ops(void);

#endif
