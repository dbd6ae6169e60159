/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a successor needs: the holders, the records and the backlogs. A conn holds nothing that
 * cannot be lost, so every connection comes back dormant or suspended.
 */
#ifndef UMSG_TCP_HANDOVER_H
#define UMSG_TCP_HANDOVER_H

#include "proto/handover.h"

extern const struct proto_handover tcp_handover;

#endif
