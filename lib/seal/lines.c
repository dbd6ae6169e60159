/* SPDX-License-Identifier: BSD-3-Clause */
#include "seal/lines.h"

#include <string.h>

#define END (-1)
#define WIDE_MARK 0xfeff

struct lines
lines_of(const uint8_t *text, size_t len)
{
	const bool big = len >= 2 && memcmp(text, "\xfe\xff", 2) == 0;
	const bool little = len >= 2 && memcmp(text, "\xff\xfe", 2) == 0;

	return (struct lines){text, text + len, big || little, big};
}

bool
lines_left(const struct lines *lines)
{
	return lines->end - lines->at > lines->wide;
}

static int
peek(const struct lines *lines)
{
	const uint8_t *at = lines->at;

	if (!lines_left(lines))
		return END;
	if (!lines->wide)
		return at[0];
	return lines->big_endian ? at[0] << 8 | at[1] : at[1] << 8 | at[0];
}

static int
take(struct lines *lines)
{
	int unit = peek(lines);

	lines->at += unit == END ? 0 : 1 + lines->wide;
	return unit;
}

size_t
lines_take(struct lines *lines, char *line, size_t size)
{
	size_t len = 0, trimmed = 0;
	bool comment = false;
	int unit;

	/* Files that have been joined have a mark on a later line too. */
	if (peek(lines) == WIDE_MARK)
		take(lines);
	else if (lines->end - lines->at >= 3 && memcmp(lines->at, "\xef\xbb\xbf", 3) == 0)
		lines->at += 3;
	while ((unit = take(lines)) != END && unit != '\n' && unit != '\r') {
		const bool blank = unit == ' ' || unit == '\t';

		comment |= unit == '#';
		if (comment || (blank && (len == 0 || len > trimmed)))
			continue;
		if (len < size)
			line[len] = (char)(blank ? ' ' : unit < 0x80 ? unit : '?');
		len++;
		trimmed = blank ? trimmed : len;
	}
	if (unit == '\r' && peek(lines) == '\n')
		take(lines);
	return trimmed;
}
