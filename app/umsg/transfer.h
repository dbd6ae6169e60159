/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What `send` and `recv` agree on.
 *
 * A transfer is its chunks, one a message, and then an empty message; on stream:// it is the bytes
 * and then the close. The end goes out only when all before it is confirmed, so it cannot follow
 * a gap.
 *
 * On the native transport `recv` answers its sender with an empty message, at first and whenever
 * the sender is quiet: one that has died makes the answer fail. Any other sender gets
 * TRANSFER_REFUSAL. On TCP, keep-alives and resets do those two jobs.
 */
#ifndef UMSG_APP_TRANSFER_H
#define UMSG_APP_TRANSFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRANSFER_REFUSAL "umsg recv: busy with another sender"

/* A line on stderr, if that is a terminal. */
struct progress {
	uint64_t bytes;
	uint64_t total; /* 0 if unknown */
	double started;
	double next_update;
	bool shown;
};

void progress_start(struct progress *progress, uint64_t total);
void progress_add(struct progress *progress, size_t bytes);
void progress_end(struct progress *progress);

#endif
