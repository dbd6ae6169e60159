/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef CVM_GROUP_H
#define CVM_GROUP_H

#include "protocol.h"

#define REASON_MAX 256

/* Sets the text of cvm_error(), and returns `error`. */
int refuse(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

int group_read(struct group *group, const struct cvm_conf *conf);
/* Spell the members on this node as umsg does in its events, and take the fingerprint. */
int group_settle(struct group *group, const struct rte_umsg_addr *node);
/* The rank of the server at an address, or -1. */
int group_find(const struct group *group, const struct rte_umsg_addr *address);

#endif
