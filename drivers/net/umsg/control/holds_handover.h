/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_DRIVER_HOLDS_HANDOVER_H
#define UMSG_DRIVER_HOLDS_HANDOVER_H

#include "base/saved.h"
#include "holds.h"

/* A successor gets the sockets themselves, so that the kernel never has a port meanwhile. */
void holds_save(struct saver *saver, const struct holds *holds);
void holds_load(struct loader *loader, struct holds *holds);

#endif
