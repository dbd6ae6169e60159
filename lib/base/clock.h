/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_BASE_CLOCK_H
#define UMSG_BASE_CLOCK_H

#include <stdint.h>

/* Time is nanoseconds from any origin. It is handed in, and never goes back. */
#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX

#endif
