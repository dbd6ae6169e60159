/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sessions that have their keys, for a successor. Dials begin again. No nonce recurs, since
 * only one of the two engines ever seals a frame after the save.
 */
#ifndef UMSG_NATIVE_SESSION_HANDOVER_H
#define UMSG_NATIVE_SESSION_HANDOVER_H

#include "base/saved.h"
#include "native/state.h"

/* For a node with a key. Those that its keys or its settings no longer allow are not loaded. */
void sessions_save(struct saver *saver, const struct native *native);
void sessions_load(struct loader *loader, struct native *native);

#endif
