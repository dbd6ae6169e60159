/* SPDX-License-Identifier: BSD-3-Clause */
/* A successor gets the sockets themselves, so datagrams wait in them during the pause. */
#ifndef UMSG_DRIVER_KERNEL_HANDOVER_H
#define UMSG_DRIVER_KERNEL_HANDOVER_H

#include "handover.h"
#include "kernel_queue.h"

extern const struct port_handover kernel_handover;

/* In place of sockets_open(). */
int kernel_inherit(struct kernel *kernel, struct loader *legacy, struct fault *fault);

#endif
