/* SPDX-License-Identifier: BSD-3-Clause */
/* An endpoint's private books, for a successor. The rings stay where they are. */
#ifndef UMSG_ENGINE_ENDPOINT_HANDOVER_H
#define UMSG_ENGINE_ENDPOINT_HANDOVER_H

#include "engine/endpoint.h"
#include "proto/handover.h"

void endpoint_save(struct saver *saver, const struct endpoint *endpoint);
/* Puts it in the roster, unless there is an error first. */
void endpoint_load(struct loader *loader, struct endpoint *endpoint, struct roster *roster,
		   struct proto *proto);

#endif
