/* SPDX-License-Identifier: BSD-3-Clause */
/* Two ports as one, of which one is in use and the other stands by: bond:DEV+DEV. */
#ifndef UMSG_DRIVER_BOND_H
#define UMSG_DRIVER_BOND_H

#include "port.h"

#define BOND_MEMBERS 2

/* Gives each device of a bond in turn, and any other device itself. Returns false past the last. */
bool device_member(const struct device *device, unsigned int index, struct device *member);

#endif
