/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking the arguments of rte_umsg_open(), and filling in their defaults. */
#ifndef UMSG_UMSG_CONF_H
#define UMSG_UMSG_CONF_H

#include "channel/channel.h"
#include "rte_umsg.h"

/* Returns NULL, or what is wrong with `conf`. */
const char *ep_choose_params(const struct rte_umsg_conf *conf, const struct rte_umsg_addr *local,
			     struct channel_params *params);

#endif
