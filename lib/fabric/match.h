/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Matching messages with receives, each in the order in which they came.
 *
 * An unexpected message is copied to private memory, so that it never holds the endpoint's receive
 * memory. Past BUFFERED_LIMIT its sender is asked to keep the bytes of later ones until they match.
 */
#ifndef UMSG_FABRIC_MATCH_H
#define UMSG_FABRIC_MATCH_H

#include "fabric/peer.h"

int match_receive(struct endpoint *ep, const struct fi_msg_tagged *msg, size_t len, uint64_t flags);
void match_arrival(struct endpoint *ep, struct peer *peer, const struct wire *header,
		   const char *bytes);
void match_cancel(struct endpoint *ep, void *context);
bool match_holds(struct endpoint *ep, const struct peer *peer, uint64_t id);
void match_close(struct endpoint *ep);

#endif
