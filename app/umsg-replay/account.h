/* SPDX-License-Identifier: BSD-3-Clause */
/* All that a replay prints. */
#ifndef UMSG_REPLAY_ACCOUNT_H
#define UMSG_REPLAY_ACCOUNT_H

#include "engine/engine.h"

/* A datagram, a message or a stream. */
struct delivery {
	enum engine_proto proto;
	struct ip_address from_ip;
	uint16_t from_port;
	uint16_t port;
	uint32_t crc;
	uint64_t len;
	uint64_t missing; /* bytes of a stream that are known to follow those delivered */
};

/* Dates what follows, in nanoseconds from the first frame. Frame 0 means a timer. */
void account_at(uint64_t time, uint64_t frame);
void account_note(const char *text);
void account_delivery(const struct delivery *delivery);

/* Warns that a delivery is not all that was sent. */
void account_shortfall(const struct delivery *delivery, const char *why);

/* Tells of the drops and repairs that the engine has counted since the last call. */
void account_counters(const struct engine *engine);
void account_summary(const struct engine *engine, uint64_t frames_in, uint64_t frames_out);

#endif
