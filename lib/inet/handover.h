/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_INET_HANDOVER_H
#define UMSG_INET_HANDOVER_H

#include "base/saved.h"
#include "inet/hosts.h"

/* Neighbours, lowered MTUs and claims. Frames and fragments are left to their senders. */
void netif_save(struct saver *saver, const struct netif *netif);
/* For one that has taken no frame. */
void netif_load(struct loader *loader, struct netif *netif);

void host_save(struct saver *saver, const struct netif *netif, host_id id);
/* Returns a new reference, or 0 with an error. */
host_id host_load(struct loader *loader, struct netif *netif);

#endif
