/* SPDX-License-Identifier: BSD-3-Clause */
/* A NIC by its PCI address or VMBus UUID. These functions only ask the kernel, and need no EAL. */
#ifndef UMSG_DRIVER_PCI_H
#define UMSG_DRIVER_PCI_H

#include "port.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

/* Returns 0 if this user can take it, -EBUSY if another driver has it, or another -errno. */
int pci_check(const char *address, struct fault *fault);

/* Whether it serves DPDK through its kernel driver, with no VFIO. */
bool pci_stays_with_kernel(const char *address);

/* The MTU of the interface that the kernel has on it, or 0. */
unsigned int pci_interface_mtu(const char *address);

/* Gives the last part of a device's link in sysfs, such as "driver", if there is one. */
bool pci_link(const char *address, const char *link, char *target, size_t size);

#endif
