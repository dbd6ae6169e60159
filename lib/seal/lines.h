/* SPDX-License-Identifier: BSD-3-Clause */
/* The lines of a key file or a key log, however it was saved. */
#ifndef UMSG_SEAL_LINES_H
#define UMSG_SEAL_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In UTF-8, or in UTF-16 with its mark, which is how some shells on Windows save output. */
struct lines {
	const uint8_t *at, *end;
	bool wide, big_endian;
};

struct lines lines_of(const uint8_t *text, size_t len);
bool lines_left(const struct lines *lines);

/*
 * Reads a line, less its comment and the blanks around it, and with each run of blanks inside it as
 * one space. Returns its length, which may not fit. Writes no terminator.
 */
size_t lines_take(struct lines *lines, char *line, size_t size);

#endif
