/* SPDX-License-Identifier: BSD-3-Clause */
/* What the provider tells fi_getinfo() that it can do. */
#ifndef UMSG_FABRIC_INFO_H
#define UMSG_FABRIC_INFO_H

#include <stdbool.h>

#include "fabric/compat.h"

int info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
	     const struct fi_info *hints, struct fi_info **info);
/* Whether the provider can do all that `hints` asks for. */
bool info_supported(const struct fi_info *hints);
/* Adds what these capabilities imply. */
uint64_t info_caps(uint64_t asked);
/* The family that its format or its addresses call for, or 0. */
uint8_t info_family(const struct fi_info *info);

#endif
