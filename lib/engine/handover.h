/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moving an engine's state to another, in another process. The caller moves the endpoints' memory,
 * and gives both sides the same endpoints in the same order: all that the engine has.
 */
#ifndef UMSG_ENGINE_HANDOVER_H
#define UMSG_ENGINE_HANDOVER_H

#include "base/saved.h"
#include "engine/engine.h"

/* Finishes what a step may leave for the next, with the hooks that a step may call. */
void engine_settle(struct engine *engine);

/* Call it next. The engine may carry on afterwards, unless its successor does. */
void engine_save(struct saver *saver, struct engine *engine, struct endpoint *const *endpoints,
		 uint32_t count);

/*
 * For an engine that has had no step, and endpoints that are new and have their regions. Its clock
 * carries on from the saved one. It writes to no channel and calls no hook. After an error it can
 * only be destroyed, which does both.
 */
void engine_load(struct loader *loader, struct engine *engine, struct endpoint *const *endpoints,
		 uint32_t count);

/* Call before the first step, once it is certain that the predecessor will take none. */
void engine_resume(struct engine *engine);

#endif
