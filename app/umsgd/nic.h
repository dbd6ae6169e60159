/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs says of a NIC, and what DPDK needs for it. Nothing here needs EAL. */
#ifndef UMSGD_NIC_H
#define UMSGD_NIC_H

#include <net/if.h>

#include "port/port.h"

#define VFIO_UNSAFE_MODE "/sys/module/vfio/parameters/enable_unsafe_noiommu_mode"

/* The number that a file in /sys or /proc starts with, in C's notation, or `otherwise`. */
long read_number(const char *folder, const char *file, long otherwise);

/* Whether the device is the UUID of a Hyper-V adapter, as on Azure. */
bool nic_on_vmbus(const struct device *device);

/* Whether the PCI function accelerates a Hyper-V adapter that the kernel drives, and which. */
bool nic_accelerates(const char *address, char uuid[DEVICE_NAME_MAX]);

/* Gives the kernel's `index`th interface on a PCI or Hyper-V device, if it has so many. */
bool nic_interface(const struct device *device, unsigned int index, char name[IF_NAMESIZE]);

/* Whether the device is bound so that it takes physical addresses, which only hugepages have. */
bool nic_needs_hugepages(const struct device *device);

/* Whether VFIO is in its no-IOMMU mode. */
bool vfio_is_unsafe(void);

/* These return 0 or a negative errno: */

/* A Hyper-V adapter must be bound for DPDK, and be named in place of its accelerated function. */
int nic_check_hyperv(const struct device *device, struct fault *fault);

/* DPDK's driver for a well-known NIC must be installed. */
int nic_check_plugin(const struct device *device, struct fault *fault);

#endif
