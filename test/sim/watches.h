/* SPDX-License-Identifier: BSD-3-Clause */
/* A look inside the native protocol, whose names clash with the simulator's. */
#ifndef UMSG_TEST_SIM_WATCHES_H
#define UMSG_TEST_SIM_WATCHES_H

#include "proto/proto.h"

/* The bytes that each pair has for a watch, if none has been written to. Otherwise 0. */
size_t watches_unwritten(struct proto *proto);

#endif
