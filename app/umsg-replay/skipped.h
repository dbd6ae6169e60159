/* SPDX-License-Identifier: BSD-3-Clause */
/* The tally of all that is in a capture, or that it shows to have existed, and is not delivered. */
#ifndef UMSG_REPLAY_SKIPPED_H
#define UMSG_REPLAY_SKIPPED_H

#include <stdbool.h>
#include <stdint.h>

enum skip {
	SKIP_OTHER_HOSTS,
	SKIP_CUT,
	SKIP_MALFORMED,
	SKIP_GREETINGS,
	SKIP_SEALED,
	SKIP_SEALED_FORGED,
	SKIP_SEALED_DUPLICATE,
	SKIP_BEHIND_GAP,
	SKIP_INCOMPLETE,
	SKIP_TCP_MISSING,
	SKIP_TCP_KEEPALIVE,
	SKIP_TCP_BEFORE_START,
	SKIP_TCP_SYN_DATA,
	SKIP_TCP_STRAY,
	SKIPS,
};

void skipped(enum skip reason, uint64_t count);
void skipped_ether_type(uint16_t type);
void skipped_ip_protocol(uint8_t protocol);

/* Takes the total of one of the engine's drop counters. */
void skipped_by_engine(const char *group, const char *reason, uint64_t count);

/* Prints the totals, and warns of those that may have been the host's data. */
void skipped_report(void);

#endif
