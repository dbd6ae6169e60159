/* SPDX-License-Identifier: BSD-3-Clause */
/* The control connections for a successor, and with them all that the registry has. */
#ifndef UMSG_DRIVER_CLIENT_HANDOVER_H
#define UMSG_DRIVER_CLIENT_HANDOVER_H

#include "base/saved.h"
#include "client.h"

/* No client waits for an answer. Captures are left out, and end with the old node. */
void clients_save(struct saver *saver, struct clients *clients);
void clients_load(struct loader *loader, struct clients *clients);

#endif
