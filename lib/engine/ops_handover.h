/* SPDX-License-Identifier: BSD-3-Clause */
/* What an endpoint has under way, for a successor: tokens, runs, sends and arrivals. */
#ifndef UMSG_ENGINE_OPS_HANDOVER_H
#define UMSG_ENGINE_OPS_HANDOVER_H

#include "base/saved.h"
#include "engine/endpoint.h"

/* The tokens and the runs. */
void endpoint_save_ops(struct saver *saver, const struct endpoint *endpoint);
void endpoint_load_ops(struct loader *loader, struct endpoint *endpoint);

/* The rest is saved by the protocol that has it, through these of the socket's operations. */
void endpoint_save_send(struct saver *saver, const struct send *send);
struct send *endpoint_load_send(struct loader *loader, struct socket *socket);
void endpoint_save_arrival(struct saver *saver, const struct socket *socket,
			   const struct arrival *arrival);
bool endpoint_load_arrival(struct loader *loader, struct socket *socket, struct arrival *arrival);

#endif
