/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking an application's commands, and handing them to its protocol. */
#ifndef UMSG_ENGINE_COMMANDS_H
#define UMSG_ENGINE_COMMANDS_H

#include "engine/endpoint.h"

/* Carries out a burst of commands. Returns whether it did anything. */
bool endpoint_poll(struct endpoint *endpoint);
/* Whether the application has written something that endpoint_poll() has not seen. */
bool endpoint_has_work(const struct endpoint *endpoint);

#endif
