/* SPDX-License-Identifier: BSD-3-Clause */
/* Which endpoints are polled and woken, and how they leave. */
#ifndef UMSG_ENGINE_ROSTER_H
#define UMSG_ENGINE_ROSTER_H

#include "engine/endpoint.h"

void roster_init(struct roster *roster, struct netif *netif, const struct engine_hooks *hooks,
		 uint64_t *expulsions);
void roster_destroy(struct roster *roster);
void roster_attach(struct roster *roster, struct endpoint *endpoint, struct proto *proto);
/* As roster_attach(), for one that comes from a predecessor. It leaves the channel alone. */
void roster_restore(struct roster *roster, struct endpoint *endpoint, struct proto *proto,
		    enum endpoint_state state);
void roster_detach(struct endpoint *endpoint);
void roster_heat(struct endpoint *endpoint);
void roster_expel(struct endpoint *endpoint);
/* Reads commands. Returns whether there were any. */
bool roster_poll(struct roster *roster);
/* Wakes the applications that have news. Returns whether any had. */
bool roster_tell(struct roster *roster);
bool roster_prepare_sleep(struct roster *roster);

#endif
