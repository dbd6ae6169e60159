/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a protocol saves and loads what belongs to a socket. Each of these that loads returns NULL or
 * false only with an error in the loader.
 */
#ifndef UMSG_PROTO_HANDOVER_H
#define UMSG_PROTO_HANDOVER_H

#include "base/saved.h"
#include "proto/proto.h"

/* An engine's sockets, in the order of their numbers. */
struct socket_list {
	struct socket **all;
	uint32_t count;
};

/* As their namesakes in engine/handover.h. The first and the last may be NULL. */
struct proto_handover {
	void (*settle)(struct proto *proto);
	void (*save)(struct saver *saver, struct proto *proto);
	void (*load)(struct loader *loader, struct proto *proto, const struct socket_list *sockets);
	void (*resume)(struct proto *proto);
};

/* Takes NULL. */
static inline void
socket_save(struct saver *saver, const struct socket *socket)
{
	save_number(saver, socket != NULL ? socket->number : 0);
}

/* Also returns NULL if that was saved. */
static inline struct socket *
socket_load(struct loader *loader, const struct proto *proto, const struct socket_list *sockets)
{
	uint32_t number = load_number(loader, sockets->count);
	struct socket *socket = number != 0 ? sockets->all[number - 1] : NULL;

	return load_check(loader, number == 0 || (socket != NULL && socket->proto == proto),
			  "an endpoint is not the protocol's")
		       ? socket
		       : NULL;
}

/* All but `to` and the fields that are for the protocol's use. */
void send_save(struct saver *saver, const struct send *send);

struct send *send_load(struct loader *loader, const struct proto *proto,
		       const struct socket_list *sockets, struct peer to);

/* Of an arrival that has been reserved. The protocol sets `from`. */
void arrival_save(struct saver *saver, const struct socket *socket, const struct arrival *arrival);
bool arrival_load(struct loader *loader, struct socket *socket, struct arrival *arrival);

#endif
