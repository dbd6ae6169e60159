/* SPDX-License-Identifier: BSD-3-Clause */
/* Live capture: the control thread merges the engines' rings into a pcap stream for one reader. */
#ifndef UMSG_DRIVER_CAPTURE_H
#define UMSG_DRIVER_CAPTURE_H

#include "node/node.h"

struct capture {
	struct node *node;
	int fd;          /* -1: no reader, as at first */
	uint64_t origin; /* the node's time 0, in nanoseconds since 1970 */
	size_t sent, filled;
	uint8_t buffer[256 << 10];
};

/* Returns the reader's end of the stream, or -EBUSY, -EMFILE or -ENOMEM. */
int capture_start(struct capture *capture, uint64_t snap_len);

/* Takes no more frames. The stream ends after those already taken. */
void capture_finish(struct capture *capture);

/* Writes what the stream has room for. Returns whether it is still open. */
bool capture_drain(struct capture *capture);

/* Ends the stream at once. */
void capture_close(struct capture *capture);

#endif
