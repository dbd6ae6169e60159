/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_DRIVER_LOG_H
#define UMSG_DRIVER_LOG_H

#include <rte_log.h>

extern int umsg_logtype;

#define UMSG_LOG(level, format, ...)                                                               \
	rte_log(RTE_LOG_##level, umsg_logtype, "net_umsg: " format "\n", ##__VA_ARGS__)

#endif
