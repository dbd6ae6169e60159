/* SPDX-License-Identifier: BSD-3-Clause */
/* The answers to the clients' requests. Nothing here blocks. */
#ifndef UMSG_DRIVER_ANSWER_H
#define UMSG_DRIVER_ANSWER_H

#include "client.h"

/* For an event of its socket or its process. This may free the client, or any other. */
void client_ready(struct client *client);

/* Reads the engines' mail and answers what waited for it. Returns whether to call again soon. */
bool clients_tend(struct clients *clients, uint64_t now);

#endif
