/* SPDX-License-Identifier: BSD-3-Clause */
/* What DEV names, and what the kernel says about it. Nothing here needs EAL or changes anything. */
#ifndef UMSG_DRIVER_DEVICE_H
#define UMSG_DRIVER_DEVICE_H

#include <stdbool.h>
#include <stddef.h>

#include "fault.h"

#define DEVICE_TEXT_MAX 1024
#define DEVICE_NAME_MAX 64
#define DEVICE_XDP_CAPABILITIES "CAP_NET_RAW, CAP_NET_ADMIN, CAP_SYS_ADMIN and CAP_IPC_LOCK"
#define PCI_DEVICES "/sys/bus/pci/devices"

enum device_kind {
	DEVICE_NAMED, /* a port already probed, else a kernel interface */
	DEVICE_PCI,
	DEVICE_MEMIF,
	DEVICE_DEVARGS,
};

struct device {
	enum device_kind kind;
	char text[DEVICE_TEXT_MAX]; /* as given */
	char name[DEVICE_NAME_MAX]; /* of the port or interface; a PCI address is in full */
	char args[DEVICE_TEXT_MAX]; /* what follows the name in devargs, or memif's path */
};

struct interface {
	unsigned int mtu;
	unsigned int queues;
};

/* These return 0 or a negative errno. */

int device_parse(struct device *device, const char *text, struct fault *fault);

/* Whether AF_XDP can take all of an interface's traffic with so many engines. */
int device_check_interface(const char *name, unsigned int engines, struct interface *interface,
			   struct fault *fault);

/* Whether this user can take a PCI device. -EBUSY means that another driver has it. */
int device_check_pci(const char *address, struct fault *fault);

/* Gives the last part of a PCI device's link in sysfs, such as "driver", if there is one. */
bool device_pci_link(const char *address, const char *link, char *target, size_t size);

#endif
