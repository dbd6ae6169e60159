/* SPDX-License-Identifier: BSD-3-Clause */
/* The attachments for a successor: their memory, their descriptors and their engines. */
#ifndef UMSG_DRIVER_REGISTRY_HANDOVER_H
#define UMSG_DRIVER_REGISTRY_HANDOVER_H

#include "base/saved.h"
#include "registry.h"

/* The engines have settled, and no mail is under way. It numbers the registrations from 1. */
void registry_save(struct saver *saver, struct registry *registry);

/* Returns the registrations in that order, for the caller to free. Holders are the caller's too. */
struct registration **registry_load(struct loader *loader, struct registry *registry,
				    uint32_t *count);

#endif
