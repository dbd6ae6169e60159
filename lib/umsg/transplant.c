/* SPDX-License-Identifier: BSD-3-Clause */
/* Moving an endpoint from a dead channel to a stand-in, and from that to a new channel. */
#include <sys/mman.h>
#include <unistd.h>

#include "kick.h"
#include "local.h"
#include "ops.h"
#include "overflow.h"
#include "reattach.h"
#include "region.h"
#include "runs.h"

/* A channel's two mappings. `rings` is NULL unless they are apart. */
struct mappings {
	struct channel_params params;
	uint8_t *base, *rings;
};

static void
unmap(const struct mappings *memory)
{
	if (memory->base != NULL)
		munmap(memory->base, channel_size(&memory->params));
	if (memory->rings != NULL)
		munmap(memory->rings, channel_rings_size(&memory->params));
}

/* Returns false, and unmaps the rest, if one could not be mapped. */
static bool
is_whole(const struct mappings *memory)
{
	if (memory->base != NULL && (memory->rings != NULL || !channel_on_demand(&memory->params)))
		return true;
	unmap(memory);
	return false;
}

/* Returns the mappings that the endpoint had. */
static struct mappings
exchange(struct rte_umsg_ep *ep, const struct mappings *memory)
{
	const struct mappings old = {ep->reattach->params, ep->regions[0].base, ep->rings};

	ep->reattach->params = memory->params;
	ep->regions[0] =
		(struct ep_region){.base = memory->base, .size = channel_size(&memory->params)};
	ep->rings = memory->rings;
	ep->rings_size = channel_rings_size(&memory->params);
	ep_use_channel(ep, &memory->params);
	return old;
}

static void
forget_commands(struct rte_umsg_ep *ep)
{
	ep_fail_all(ep, ECONNRESET);
	ep->commands_written = ep->command_ipv6_at = ep->list_word = 0;
	ep->listed = NULL;
}

bool
ep_stand_in(struct rte_umsg_ep *ep)
{
	const struct channel_header *header = ep->channel.header;
	struct mappings memory = {.params = ep->reattach->params};

	memory.base = map_private(channel_size(&memory.params));
	if (channel_on_demand(&memory.params))
		memory.rings = map_private(channel_rings_size(&memory.params));
	if (!is_whole(&memory))
		return false;
	ep_reap(ep);

	/* First, since a message in the inbox may have used up a token. */
	struct old_heap *heap = ep_salvage(ep);

	if (heap == NULL) {
		unmap(&memory);
		return false;
	}
	forget_commands(ep);
	ep_overflow_drop(ep);

	struct mappings old = exchange(ep, &memory);

	ep->channel.header->node_ipv4 = header->node_ipv4;
	ep->channel.header->node_ipv6 = header->node_ipv6;
	ep->completions_read = ep->slots_read = ep->inbox_read = 0;
	ep->releases_written = ep->lent = ep->doorbell_answered = 0;
	old.base = NULL;
	unmap(&old);
	ep_keep_old_heap(ep, heap);
	return true;
}

static void
copy_buffers(uint8_t *to, const uint8_t *from, const struct heap *heap)
{
	for (size_t i = 0; i < heap->page_count; i++) {
		if (heap->pages[i].buffers > 0)
			memcpy(to + i * HEAP_PAGE, from + i * HEAP_PAGE,
			       (size_t)heap->pages[i].run * HEAP_PAGE);
	}
}

/* Pages that were never written go on costing nothing. */
static void
copy_written(uint8_t *to, const uint8_t *from, size_t size)
{
	static const uint8_t zeros[4096];

	for (size_t at = 0; at < size; at += sizeof(zeros)) {
		if (memcmp(from + at, zeros, sizeof(zeros)) != 0)
			memcpy(to + at, from + at, sizeof(zeros));
	}
}

/* All that was written to the stand-in, but for the first command, which lets the engine begin. */
static void
copy_channel(struct rte_umsg_ep *ep, const struct channel *from, const uint8_t *old_base)
{
	const struct channel *to = &ep->channel;

	copy_buffers(to->send_heap, from->send_heap, &ep->heap);
	if (to->run_heap != NULL)
		copy_buffers(to->run_heap, from->run_heap, &ep->run_heap);
	if (to->command_ipv6 != NULL)
		memcpy(to->command_ipv6, from->command_ipv6,
		       2 * (size_t)to->depth * sizeof(*to->command_ipv6));
	memcpy(to->ready, from->ready, to->depth * sizeof(*to->ready));
	memcpy(to->commands + 1, from->commands + 1,
	       (ep->commands_written - 1) * sizeof(*to->commands));
	to->header->copied_bytes = from->header->copied_bytes;
	for (struct ep_run *run = ep->runs; run < ep->runs + ep->runs_used; run++) {
		if (run->unconfirmed == 0)
			continue;
		run->at = ep->regions[0].base + (run->at - old_base);
		run->bytes = ep->regions[0].base + (run->bytes - old_base);
		run->notes = (void *)(ep->regions[0].base + ((uint8_t *)run->notes - old_base));
	}
	if (ep->list_word != 0)
		ep->listing = to->commands + (ep->listing - from->commands);
}

static void
publish_first(struct rte_umsg_ep *ep, const struct command *first)
{
	struct command unpublished = *first;

	unpublished.lap = 0;
	ep->channel.commands[0] = unpublished;
	/* Pairs with the acquire in channel_command_written(). */
	__atomic_store_n(&ep->channel.commands[0].lap, channel_command_lap(&ep->channel, 0),
			 __ATOMIC_RELEASE);
	ep_kick(ep);
}

/* Has the node make its next region, with the same bytes at the same address as this one. */
static int
share_again(struct rte_umsg_ep *ep, unsigned int index)
{
	const struct ep_region *region = &ep->regions[index];
	struct control_message message = {.kind = CONTROL_REGISTER, .size = region->size};
	struct control_fds fds;
	int error = control_call(ep->control_fd, &message, &fds, 1);

	if (error < 0)
		return error;

	uint8_t *copy = mmap(NULL, region->size, PROT_READ | PROT_WRITE, MAP_SHARED, fds.fd[0], 0);

	if (copy == MAP_FAILED) {
		close(fds.fd[0]);
		return -ENOMEM;
	}
	if (index == ep->buffer_region)
		copy_buffers(copy, region->base, &region->overflow);
	else
		copy_written(copy, region->base, region->size);
	munmap(copy, region->size);
	if (message.region != index)
		error = -EPROTO;
	else if (mmap(region->base, region->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		      fds.fd[0], 0) == MAP_FAILED)
		error = -ENOMEM;
	close(fds.fd[0]);
	message = (struct control_message){.kind = CONTROL_MAPPED, .region = index};
	return error < 0 ? error : control_call(ep->control_fd, &message, NULL, 0);
}

/* Commands name regions by number, and a node gives the lowest that is free, so gaps are filled. */
static int
share_regions(struct rte_umsg_ep *ep)
{
	unsigned int last = CHANNEL_REGIONS - 1;
	uint64_t fillers = 0;
	int result = 0;

	while (ep->regions[last].base == NULL)
		last--;
	for (unsigned int i = 1; i <= last && result >= 0; i++) {
		result = ep->regions[i].base != NULL ? share_again(ep, i) : ep_region_add(ep, 1);
		if (result > 0)
			fillers |= UINT64_C(1) << result;
	}
	for (; fillers != 0; fillers &= fillers - 1) {
		int error = ep_region_remove(ep, __builtin_ctzll(fillers));

		result = result < 0 ? result : error;
	}
	return result < 0 ? result : 0;
}

/* From MAPPED on the node may confirm messages, so by then its channel must be the endpoint's. */
int
ep_transplant(struct rte_umsg_ep *ep, const struct control_message *reply,
	      const struct control_fds *fds)
{
	const struct channel stand_in = ep->channel;
	const struct command first = stand_in.commands[0];
	struct mappings memory = {.params = reply->params};

	memory.base = map_from_node(fds->fd[CONTROL_FD_MEMORY], channel_size(&memory.params));
	if (channel_on_demand(&memory.params))
		memory.rings = map_from_node(fds->fd[CONTROL_FD_RINGS],
					     channel_rings_size(&memory.params));
	if (!is_whole(&memory))
		return -ENOMEM;
	/* A node of another release lays its channel out differently. */
	if (memory.params.version != ep->reattach->params.version)
		forget_commands(ep);

	const struct mappings old = exchange(ep, &memory);

	if (ep->commands_written > 0)
		copy_channel(ep, &stand_in, old.base);
	unmap(&old);

	int error = control_call(ep->control_fd, &(struct control_message){.kind = CONTROL_MAPPED},
				 NULL, 0);

	if (error == 0)
		error = ep_learn_addresses(ep, &ep->reattach->local, reply->ip, memory.params.port);
	if (error == 0)
		error = share_regions(ep);
	if (error == 0 && ep->commands_written > 0)
		publish_first(ep, &first);
	return error;
}
