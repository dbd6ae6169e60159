/* SPDX-License-Identifier: BSD-3-Clause */
/* What a capture has shown of its TCP connections, beyond what lib/tcp keeps. */
#ifndef UMSG_REPLAY_HISTORY_H
#define UMSG_REPLAY_HISTORY_H

#include "tcp/state.h"

/* Where one direction of a connection begins: the number after its SYN's. */
struct origin {
	uint32_t seq;
	bool exact; /* otherwise the SYN was not captured, and may be somewhat earlier */
};

/* A SYN from the peer, with a copy of its data. */
struct offer {
	struct segment syn;
	bool repeat; /* of the SYN that opened the connection, unless the host answers it anew */
	uint8_t data[];
};

/* Of a connection that has a record. */
struct opening {
	struct origin peer;
	struct origin host;
	struct offer *offer;   /* the latest that the host is not known to have taken, or NULL */
	uint32_t host_sent;    /* in SYN_SENT, where the host's data ends */
	uint32_t before_start; /* bytes before `peer` that have been counted as skipped */
	bool host_syn_again;
};

/* Of a pair of ports. A busy capture may push it out. */
struct trace {
	uint64_t fingerprint;
	/* Where the last connection ended, so that a late repeat of its data is known for one: */
	bool ended;
	uint64_t ended_at;
	uint32_t rcv_nxt;
	uint32_t snd_nxt;
	/* Where the peer's data would go on, by segments that came before any was taken up: */
	bool hinted;
	bool hint_is_start; /* it is from a handshake */
	uint32_t hint;
};

static inline uint32_t
distance(uint32_t a, uint32_t b)
{
	return RTE_MIN(a - b, b - a);
}

/* Returns false if memory is short. history_free() cleans up after either. */
bool history_init(const struct tcp *tcp);
void history_free(void);

struct opening *history_opening(const struct tcp *tcp, const struct record *record);
/* Returns an empty trace if there is none, where history_trace() makes one. */
const struct trace *history_recall(const struct tcp *tcp, uint64_t key);
struct trace *history_trace(const struct tcp *tcp, uint64_t key);

/* Starts the history of a record that is new. */
struct opening *history_begin(const struct tcp *tcp, const struct record *record,
			      struct origin peer, struct origin host);
void history_end(const struct tcp *tcp, const struct record *record);

void history_offer(struct opening *opening, const struct segment *syn);
/* Forgets the offer. Its data is counted as skipped unless `settled`. */
void history_drop_offer(struct opening *opening, bool settled);

/* Whether a SYN that is followed by `seq` may be the one that began here. */
bool origin_matches(struct origin origin, uint32_t seq);

/* Whether a segment's data was received by the connection that these ports last had. */
bool history_repeats_ended(const struct tcp *tcp, const struct segment *segment);

/* Whether a segment is a late one of the connection that `record` has replaced. */
bool history_is_leftover(const struct tcp *tcp, const struct record *record,
			 const struct segment *segment);

#endif
