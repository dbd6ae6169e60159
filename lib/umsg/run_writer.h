/* SPDX-License-Identifier: BSD-3-Clause */
/* What both tiers do to put a message in a run. channel/runs.h has the format. */
#ifndef UMSG_UMSG_RUN_WRITER_H
#define UMSG_UMSG_RUN_WRITER_H

#include <sys/param.h>

#include "admit.h"
#include "kick.h"
#include "runs.h"

/* A sender in a hurry is expected to have this many for a peer, however fast they are confirmed. */
#define RUN_IN_HURRY 24u
/* The engine last read these lines, so they are asked for this far ahead. */
#define RUN_PREFETCH 192u

/* What changes as messages are appended, kept where their copying cannot be thought to alter it. */
struct run_writer {
	uint8_t *at;
	struct run_note *notes;
	uint32_t flags;
	uint32_t copied; /* as channel_header.copied_bytes counts */
};

static inline struct run_writer
run_writer(const struct ep_run *run)
{
	return (struct run_writer){run->at, run->notes, 0, 0};
}

static inline bool
writer_has_room(struct run_writer writer, size_t len)
{
	return RUN_HEADER_LEN + len + sizeof(struct run_note) <=
	       (size_t)((uint8_t *)writer.notes - writer.at);
}

static inline bool
run_takes(const struct ep_run *run, const struct rte_umsg_addr *to, size_t len)
{
	return run != NULL && len <= RUN_MESSAGE_MAX && writer_has_room(run_writer(run), len) &&
	       addr_ipv4(&run->to) == addr_ipv4(to);
}

/*
 * Opens a run for a message that has an operation to take, or gives NULL if it is to go alone.
 * `following` more are known to come after it.
 */
static inline struct ep_run *
run_if_worthwhile(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_addr *to,
		  size_t len, uint32_t following)
{
	/* A run is as large as its forerunners suggest, so that little memory stands empty. */
	uint32_t in_a_row =
		peer->short_ones + (peer->run != NULL ? growth_of(peer->run->growth).messages : 0);
	uint32_t before = MIN(MAX(peer->ops, MIN(ep->batch.allowed, RUN_IN_HURRY)), in_a_row);

	if (before + following < RUN_AFTER || len > RUN_MESSAGE_MAX)
		return NULL;
	return ep_run_open(ep, peer, to, len, 2 * before + 1 + following);
}

/* Starts the run's next message. Returns where its bytes go. */
static inline uint8_t *
run_write(struct run_writer *writer, size_t len, enum ep_op_state state, uint64_t cookie)
{
	uint8_t *record = writer->at;

	writer->notes--;
	writer->notes->cookie = cookie;
	writer->notes->state = state;
	writer->flags |= state == EP_OP_POSTED ? COMMAND_F_EVENT : 0;
	if (len > CHANNEL_INLINE_MAX)
		writer->copied += len;
	writer->at += RUN_HEADER_LEN + len;
	__builtin_prefetch(record + RUN_PREFETCH, 1);
	run_put_header(record, len);
	return record + RUN_HEADER_LEN;
}

static inline void
copy_message(uint8_t *to, const void *from, size_t len)
{
	if (len <= CHANNEL_INLINE_MAX)
		copy_short(to, from, len);
	else
		memcpy(to, from, len);
}

/* Counts the messages that were written, and shows them to the engine. Returns their bytes. */
static inline uint32_t
run_announce(struct rte_umsg_ep *ep, struct ep_run *run, const struct run_writer *writer,
	     uint32_t messages)
{
	struct ep_peer *peer = run->peer;
	const uint32_t added = writer->at - run->at;
	const uint64_t growth =
		(run->growth + growth_word((struct growth){.len = added, .messages = messages})) |
		growth_word((struct growth){.flags = writer->flags});

	run->at = writer->at;
	run->notes = writer->notes;
	run->growth = growth;
	run->unconfirmed += messages;
	ep->free_ops -= messages;
	ep->unconfirmed += messages;
	peer->ops += messages;
	if (writer->copied != 0)
		count_copied(ep, writer->copied);
	if (ep->listed != run) {
		if (ep->list_word == 0 || (ep->list_word & LIST_ENTRIES_MASK) == COMMAND_GROWTHS)
			ep_run_new_list(ep);
		ep->list_word++;
		ep->listed = run;
	}
	ep->list_word += LIST_CHANGE;
	/* Both pair with the acquires in endpoint_follow_listing(). */
	__atomic_store_n(&ep->listing->runs.growth[(ep->list_word & LIST_ENTRIES_MASK) - 1], growth,
			 __ATOMIC_RELEASE);
	__atomic_store_n(&ep->listing->len, ep->list_word, __ATOMIC_RELEASE);
	return added;
}

#endif
