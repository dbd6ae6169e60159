/* SPDX-License-Identifier: BSD-3-Clause */
/* How the driver says what went wrong: to its caller during set-up, and to DPDK's log. */
#ifndef UMSG_DRIVER_FAULT_H
#define UMSG_DRIVER_FAULT_H

#include <rte_log.h>

/* Why set-up failed: one line with the cause and, where there is one, the cure. */
struct fault {
	char text[512];
};

/* Describes a failure, and has the value `error`. */
#define FAULT(fault, error, ...)                                                                   \
	((void)snprintf((fault)->text, sizeof((fault)->text), __VA_ARGS__), (error))

#define OUT_OF_DESCRIPTORS                                                                         \
	"the node is out of descriptors: raise `ulimit -n`, or LimitNOFILE in its unit"

extern int umsg_logtype;

#define UMSG_LOG(level, format, ...)                                                               \
	rte_log(RTE_LOG_##level, umsg_logtype, "net_umsg: " format "\n", ##__VA_ARGS__)

#endif
