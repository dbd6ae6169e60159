/* SPDX-License-Identifier: BSD-3-Clause */
/* A backlog's two halves in a handover. Each is the fields of one section. */
#ifndef UMSG_TCP_BACKLOG_HANDOVER_H
#define UMSG_TCP_BACKLOG_HANDOVER_H

#include "proto/handover.h"
#include "tcp/state.h"

void tcp_save_sending(struct saver *saver, const struct backlog *backlog);
void tcp_save_receiving(struct saver *saver, const struct backlog *backlog);

/* These take a new backlog, whose record has been loaded. */
void tcp_load_sending(struct loader *loader, const struct proto *proto,
		      const struct socket_list *sockets, struct backlog *backlog);
void tcp_load_receiving(struct loader *loader, struct backlog *backlog);

#endif
