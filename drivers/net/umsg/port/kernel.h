/* SPDX-License-Identifier: BSD-3-Clause */
/* What umsgd --check asks of the kernel port. It needs no EAL. */
#ifndef UMSG_DRIVER_KERNEL_H
#define UMSG_DRIVER_KERNEL_H

#include "port.h"

/* Tries the socket. Returns 0 or a negative errno, and sets a warning's text if there is one. */
int kernel_check(const struct port_conf *conf, struct fault *fault, struct fault *warning);

#endif
