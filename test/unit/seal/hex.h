/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_TEST_HEX_H
#define UMSG_TEST_HEX_H

#include <string.h>

#include <sodium.h>

#include "support/unit.h"

struct bytes {
	uint8_t at[128];
	uint32_t len;
};

static inline struct bytes
hex(const char *digits)
{
	struct bytes bytes = {.len = strlen(digits) / 2};

	ck_assert_int_eq(sodium_hex2bin(bytes.at, sizeof(bytes.at), digits, strlen(digits), NULL,
					NULL, NULL),
			 0);
	return bytes;
}

#endif
