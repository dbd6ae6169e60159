/* SPDX-License-Identifier: BSD-3-Clause */
/* A node's statistics through DPDK's telemetry socket. */
#ifndef UMSG_DRIVER_TELEMETRY_H
#define UMSG_DRIVER_TELEMETRY_H

/* Registers the /umsg commands, the first time that it is called. */
void telemetry_register(void);

#endif
