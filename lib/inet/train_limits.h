/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_INET_TRAIN_LIMITS_H
#define UMSG_INET_TRAIN_LIMITS_H

#include <stdint.h>

/* The longest train that a port cuts into segments itself. All zeros: it takes none. */
struct train_limits {
	uint16_t len; /* with all headers */
	uint16_t mbufs;
};

#endif
