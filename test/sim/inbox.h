/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving half of an application: bounded memory and slots, and a reader that can stall. */
#ifndef UMSG_SIM_INBOX_H
#define UMSG_SIM_INBOX_H

#include "proto/socket.h"
#include "sim.h"

struct inbox {
	struct event read;
	uint64_t stalled_until;
	uint64_t reserved_bytes;
	uint64_t unread_bytes;
	uint32_t unread;
	uint32_t reservations;
};

void inbox_stall(struct inbox *inbox, uint64_t duration);

/* The protocol must have ended every arrival. */
void inbox_close(struct inbox *inbox);

/* Arrivals that have begun and not ended, in all inboxes. */
unsigned int inbox_reservations(void);

bool inbox_deliver(struct socket *socket, struct peer from, const uint8_t *data, uint32_t len);
bool inbox_reserve(struct socket *socket, struct arrival *arrival);
void inbox_progress(struct socket *socket, struct arrival *arrival, uint32_t filled);
bool inbox_commit(struct socket *socket, struct arrival *arrival);
void inbox_abandon(struct socket *socket, struct arrival *arrival);
uint64_t inbox_room(struct socket *socket);

#endif
