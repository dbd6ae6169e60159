/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * On stream://, applications put a length before each message themselves, and the receiver cuts
 * the bytes up again for the ledger. Within a connection no byte may be missing, and one that
 * stops inside a message must end in a reset that the receiver is told of.
 */
#ifndef UMSG_SIM_STREAM_H
#define UMSG_SIM_STREAM_H

#include "ledger.h"

#define STREAM_PREFIX_LEN 4u

void stream_open(struct app *app, struct address from);
void stream_take_bytes(struct app *app, const struct delivery *delivery);
void stream_end(struct app *app, struct address from, bool reset);
void streams_free(struct app *app);

#endif
