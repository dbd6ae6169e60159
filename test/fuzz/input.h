/* SPDX-License-Identifier: BSD-3-Clause */
/* A fuzzer's input, read from the front. Past its end it reads as zeros. */
#ifndef UMSG_FUZZ_INPUT_H
#define UMSG_FUZZ_INPUT_H

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct input {
	const uint8_t *next;
	size_t left;
};

int LLVMFuzzerInitialize(int *argc, char ***argv); /* optional */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0                                                                     \
		     : (warnx("%s:%d: not so: %s", __FILE__, __LINE__, #condition), abort()))

static inline void
input_bytes(struct input *input, void *to, size_t len)
{
	size_t taken = len < input->left ? len : input->left;

	memcpy(to, input->next, taken);
	memset((uint8_t *)to + taken, 0, len - taken);
	input->next += taken;
	input->left -= taken;
}

/* A little-endian number of `len` bytes. */
static inline uint64_t
input_number(struct input *input, size_t len)
{
	uint8_t bytes[sizeof(uint64_t)];
	uint64_t number = 0;

	input_bytes(input, bytes, len);
	while (len-- > 0)
		number = number << 8 | bytes[len];
	return number;
}

static inline uint8_t
input_byte(struct input *input)
{
	return input_number(input, 1);
}

/* One byte that reaches from 0 to 15 << max_shift. */
static inline uint64_t
input_scale(struct input *input, unsigned int max_shift)
{
	uint8_t byte = input_byte(input);

	return (uint64_t)(byte & 15) << ((byte >> 4) * max_shift / 15);
}

#endif
