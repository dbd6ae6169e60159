/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a successor needs: each pair and its watch, the sends that are unconfirmed, and the message
 * that is arriving. Frames in flight and held bytes are sent again, and the path is measured again.
 */
#ifndef UMSG_NATIVE_HANDOVER_H
#define UMSG_NATIVE_HANDOVER_H

#include "proto/handover.h"

extern const struct proto_handover native_handover;

#endif
