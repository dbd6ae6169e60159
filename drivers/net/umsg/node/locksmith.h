/* SPDX-License-Identifier: BSD-3-Clause */
/* A node's keys, and the thread that runs its engines' handshakes. */
#ifndef UMSG_DRIVER_LOCKSMITH_H
#define UMSG_DRIVER_LOCKSMITH_H

#include "seal/seal.h"
#include "settings.h"

struct locksmith;

/* Reads the key file and starts the thread. Leaves NULL if the settings name no file. */
int locksmith_start(struct locksmith **out, const struct settings *settings, struct fault *fault);

/* Stop it before the engines are destroyed, and free it after. Both do nothing with NULL. */
void locksmith_stop(struct locksmith *locksmith);
void locksmith_free(struct locksmith *locksmith);

/* NULL for NULL. */
const struct seal *locksmith_seal(const struct locksmith *locksmith);

/* A successor is the same node to its peers. Call it before any engine is stepped. */
void locksmith_set_instance(struct locksmith *locksmith, uint64_t instance);

/* Reads the key file again, and changes the keys between the two calls. A failure keeps them. */
int locksmith_reload(struct locksmith *locksmith, void (*pause)(void *), void (*resume)(void *),
		     void *arg, struct fault *fault);

/* Returns how many keys there are. `failure` is of the latest reload, or empty. */
unsigned int locksmith_report(struct locksmith *locksmith, struct fault *failure);

#endif
