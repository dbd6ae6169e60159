/* SPDX-License-Identifier: BSD-3-Clause */
/* Waiting for confirmations, and hearing which peers failed. */
#ifndef UMSG_UMSG_FLUSH_H
#define UMSG_UMSG_FLUSH_H

#include "ep.h"

/* As rte_umsg_flush(), but silent on the failures that another call has reported. */
int ep_flush_for_close(struct rte_umsg_ep *ep, int timeout_ms);

#endif
