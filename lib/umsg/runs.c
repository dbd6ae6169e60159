/* SPDX-License-Identifier: BSD-3-Clause */
#include <sys/param.h>

#include "admit.h"
#include "runs.h"

/* A run holds at most this part of the queue, so that small queues still stream. */
#define RUNS_A_QUEUE 8

static void
publish_listing(struct rte_umsg_ep *ep, enum command_kind kind)
{
	struct command *command = ep_command(ep);

	ep->fenced_in_list &= ep->list_word != 0;
	command->kind = kind;
	command->len = 0;
	ep_publish(ep, command);
	ep->listing = command;
	ep->list_word = LIST_CHANGE;
}

void
ep_run_new_list(struct rte_umsg_ep *ep)
{
	publish_listing(ep, COMMAND_GROWTH);
}

/* The peer's run, if it has one, takes no more. */
static void
close_run(struct ep_peer *peer)
{
	if (peer->run != NULL)
		peer_count_short_ones(peer, growth_of(peer->run->growth).messages);
	peer->run = NULL;
}

static bool
take_memory(struct rte_umsg_ep *ep, struct ep_run *run, struct ep_peer *peer, size_t len)
{
	if (len <= CHANNEL_INLINE_MAX) {
		uint64_t offset = heap_alloc(&ep->run_heap, run->size);

		run->buffer = HEAP_NONE;
		run->bytes = offset != HEAP_NONE ? ep->channel.run_heap + offset : NULL;
	} else {
		/* A peer is entitled to its messages, and not to room that may stay empty. */
		run->buffer = within_share(ep, peer, run->size)
				      ? take_copy_buffer(ep, peer, run->size, false)
				      : HEAP_NONE;
		run->bytes = run->buffer != HEAP_NONE ? buffer_bytes(ep, run->buffer) : NULL;
	}
	return run->bytes != NULL;
}

struct ep_run *
ep_run_open(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_addr *to,
	    size_t len, uint32_t expected)
{
	if (ep->free_runs == NULL) {
		if (!ep->takes_runs || ep->runs_used == channel_runs(ep->channel.depth))
			return NULL;
		ep->free_runs = &ep->runs[ep->runs_used++];
	}

	struct ep_run *run = ep->free_runs;
	struct command *command = ep_command(ep);
	uint64_t size = MIN(expected, ep->channel.depth / RUNS_A_QUEUE) *
			(RUN_HEADER_LEN + len + sizeof(struct run_note));

	run->size = MIN(heap_footprint(roundup(size, RUN_SIZE_UNIT)), RUN_SIZE_MAX);
	if (!take_memory(ep, run, peer, len))
		return NULL;
	ep->free_runs = run->next_free;
	run->at = run->bytes;
	run->notes = (struct run_note *)(run->bytes + run->size);
	run->growth = growth_word((struct growth){.run = run - ep->runs});
	run->to = *to;
	run->unconfirmed = 0;
	run->peer = peer;
	close_run(peer);
	peer->run = run;
	command->op = run - ep->runs;
	command->count = run->size / RUN_SIZE_UNIT;
	ep_address_command(ep, command, to);
	command->runs.address = run->buffer != HEAP_NONE
					? buffer_address(ep, run->buffer)
					: (uint64_t)(run->bytes - ep->regions[0].base);
	publish_listing(ep, COMMAND_RUN);
	return run;
}

void
ep_run_free(struct rte_umsg_ep *ep, struct ep_run *run)
{
	if (run->buffer == HEAP_NONE)
		heap_free(&ep->run_heap, run->bytes - ep->channel.run_heap);
	else
		free_copy_buffer(ep, run->peer, run->buffer, run->size);
	if (run->peer->run == run)
		close_run(run->peer);
	run->next_free = ep->free_runs;
	ep->free_runs = run;
}
