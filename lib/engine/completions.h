/* SPDX-License-Identifier: BSD-3-Clause */
/* Telling an application how its sends and tokens have ended. */
#ifndef UMSG_ENGINE_COMPLETIONS_H
#define UMSG_ENGINE_COMPLETIONS_H

#include "engine/endpoint.h"

/* As socket_ops.complete and socket_ops.complete_part. The first also ends a token. */
void endpoint_complete(struct send *send, int status);
void endpoint_complete_part(struct send *send, struct run_part part, int status);

/* Writes out those that have been gathered, after showing every endpoint's deliveries. */
void endpoint_publish_completions(struct endpoint *endpoint);

#endif
