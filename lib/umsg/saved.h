/* SPDX-License-Identifier: BSD-3-Clause */
/* Events that go before the inbox: those that lay ahead of a reply, or in a dead channel. */
#ifndef UMSG_UMSG_SAVED_H
#define UMSG_UMSG_SAVED_H

#include "cells.h"

/* An event that has left the inbox before the application asked for it. */
struct saved_event {
	struct rte_umsg_event event;
	bool needs_cell; /* it gets one only when it is read, since there are few */
	union ep_cell cell;
};

/* Makes room for so many more events. Returns false for want of memory. */
bool ep_make_saving_room(struct rte_umsg_ep *ep, uint32_t more);
/* Takes that room. `cell` is NULL, or what the message is to have in one. */
void ep_save(struct rte_umsg_ep *ep, const struct rte_umsg_event *event, const union ep_cell *cell);
/* There must be one. Returns 1 or -ENOBUFS. */
int ep_take_saved(struct rte_umsg_ep *ep, struct rte_umsg_event *event);

#endif
