/* SPDX-License-Identifier: BSD-3-Clause */
/* Bringing a NIC into service and out of it. An int is 0 or a negative errno. */
#ifndef UMSG_DRIVER_NIC_SETUP_H
#define UMSG_DRIVER_NIC_SETUP_H

#include "nic.h"

/* As a port_kind's. The nic is the port's state. */
int nic_open(struct port *port, const struct port_conf *conf, struct fault *fault);
void nic_close(struct port *port, bool in_bus_scan);

/* The rest is for the holder of `repair`. */

/* `why` is a constant that goes after the NIC's name. The return from this one is no news: */
extern const char nic_starting[];
void nic_withdraw(struct nic *nic, const char *why);
void nic_note_obstacle(struct nic *nic, const struct fault *fault);
/* Configures and starts a device that is stopped. */
int nic_start(struct nic *nic, struct fault *fault);
/* Puts a device that has been started into service. */
int nic_restore(struct nic *nic, struct fault *fault);
/* Closes the port and removes its device, or probes that again. */
void nic_unplug(struct nic *nic);
int nic_plug(struct nic *nic, struct fault *fault);

#endif
