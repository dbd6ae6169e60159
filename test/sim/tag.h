/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Messages that are part of a call. The library's calls go by the real clock, so here a message is
 * posted with its id as a token's key, and its command is rewritten before the engine reads it.
 */
#ifndef UMSG_SIM_TAG_H
#define UMSG_SIM_TAG_H

#include "ledger.h"

/* For a message with a `tag` that has just been posted. */
void tag_command_of(const struct message *message);

#endif
