/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_DRIVER_FAULT_H
#define UMSG_DRIVER_FAULT_H

#include <stdio.h>

/* Why set-up failed: one line with the cause and, where there is one, the cure. */
struct fault {
	char text[512];
};

/* Describes a failure, and has the value `error`. */
#define FAULT(fault, error, ...)                                                                   \
	((void)snprintf((fault)->text, sizeof((fault)->text), __VA_ARGS__), (error))

#endif
