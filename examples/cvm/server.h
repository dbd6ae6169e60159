/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef CVM_SERVER_H
#define CVM_SERVER_H

#include <pthread.h>

#include "protocol.h"

/* Bind this member's address, and serve in a new thread until the group ends or fails. */
int server_start(const char *node, const struct group *group, pthread_t *thread);

#endif
