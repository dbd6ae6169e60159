/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Send memory beyond the channel's. A peer that stops keeps the message that it was last sent, so
 * enough of them fill any heap. The library then registers regions of its own, each doubling what
 * it has, and gives each back when it has stood empty for a while.
 *
 * The node may be stopped, so a reply can outlast the call that asked. Whichever call finds it
 * carries on from there, and a call that sleeps is woken by it.
 */
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "overflow.h"
#include "region.h"

#define KEPT_EMPTY_NS UINT64_C(1000000000)
/* A node that runs answers well within this time. */
#define REPLY_PATIENCE_MS 1000

static uint64_t
take(struct rte_umsg_ep *ep, uint64_t index, size_t len)
{
	struct ep_region *region = &ep->regions[index];
	uint64_t offset = heap_alloc(&region->overflow, len);

	if (offset == HEAP_NONE)
		return HEAP_NONE;
	region->used_at = ep->next_health_check;
	return index << CHANNEL_REGION_SHIFT | offset;
}

static int
ask(struct rte_umsg_ep *ep, struct control_message request)
{
	UNCANCELLABLE;
	int error = control_ask(ep->control_fd, &request);

	if (error == 0)
		ep->node_request = request;
	return error;
}

static void
forget_region(struct rte_umsg_ep *ep, unsigned int index)
{
	struct ep_region *region = &ep->regions[index];

	munmap(region->base, region->size);
	heap_destroy(&region->overflow);
	*region = (struct ep_region){0};
	ep->overflow_regions &= ~(UINT64_C(1) << index);
}

void
ep_overflow_drop(struct rte_umsg_ep *ep)
{
	for (unsigned int i = 1; i < CHANNEL_REGIONS; i++) {
		if (ep->regions[i].overflow.page_count != 0 && i != ep->buffer_region)
			forget_region(ep, i);
	}
	ep->node_request.kind = 0;
	ep->node_late = false;
}

/* Maps the memory that the node has offered, and tells it so. */
static int
map_region(struct rte_umsg_ep *ep, const struct control_message *reply, int fd)
{
	unsigned int index = reply->region % CHANNEL_REGIONS;
	void *base = map_from_node(fd, reply->size);

	if (base == NULL)
		return -ENOMEM;
	ep->regions[index] = (struct ep_region){
		.base = base, .size = reply->size, .used_at = ep->next_health_check};

	int error = heap_init(&ep->regions[index].overflow, reply->size);

	if (error == 0)
		error = ask(ep, (struct control_message){.kind = CONTROL_MAPPED, .region = index});
	if (error < 0)
		forget_region(ep, index);
	return error;
}

/* The reply that made the descriptor readable has been read, so this takes its place. */
static void
wake_wanting(struct rte_umsg_ep *ep)
{
	ep->notices |= ep->wanting;
	if (ep->wanting != 0 && ep->poll_fd >= 0) {
		ep->self_signalled = true;
		eventfd_write(ep->self_fd, 1);
	}
}

/* Returns false if the reply has not come. */
static bool
take_reply(struct rte_umsg_ep *ep, int timeout_ms)
{
	UNCANCELLABLE;
	const struct control_message request = ep->node_request;
	struct control_message reply = request;
	struct control_fds fds;
	int error = control_await(ep->control_fd, &reply, &fds, request.kind == CONTROL_REGISTER,
				  timeout_ms);

	if (error == -EAGAIN)
		return false;
	ep->node_request.kind = 0;
	if (request.kind == CONTROL_REGISTER && error == 0)
		error = map_region(ep, &reply, fds.fd[0]);
	else if (request.kind == CONTROL_MAPPED && error == 0)
		ep->overflow_regions |= UINT64_C(1) << request.region;
	else if (request.kind == CONTROL_MAPPED)
		forget_region(ep, request.region);
	ep->overflow_refused |= error < 0;
	/* The node has dropped the endpoint, which must not be taken for its death. */
	ep->gone |= request.kind == CONTROL_MAPPED && error < 0 && error != -EPIPE;
	if (ep->node_late)
		wake_wanting(ep);
	return true;
}

bool
ep_overflow_settle(struct rte_umsg_ep *ep, int timeout_ms)
{
	while (ep->node_request.kind != 0) {
		if (!take_reply(ep, timeout_ms))
			return false;
	}
	ep->node_late = false;
	return true;
}

/* Returns false if the memory cannot grow. */
static bool
ask_for_more(struct rte_umsg_ep *ep, uint64_t total)
{
	const struct control_message request = {
		.kind = CONTROL_REGISTER,
		.size = (total + CHANNEL_SIZE_UNIT - 1) / CHANNEL_SIZE_UNIT * CHANNEL_SIZE_UNIT,
	};

	return !ep->overflow_refused && !ep->between_nodes && 2 * total <= CHANNEL_HEAP_MAX &&
	       ask(ep, request) == 0;
}

uint64_t
ep_overflow_alloc(struct rte_umsg_ep *ep, size_t len, bool may_grow)
{
	do {
		uint64_t total = (uint64_t)ep->heap.page_count * HEAP_PAGE;

		for (uint64_t left = ep->overflow_regions; left != 0; left &= left - 1) {
			uint64_t buffer = take(ep, __builtin_ctzll(left), len);

			if (buffer != HEAP_NONE)
				return buffer;
			total += ep->regions[__builtin_ctzll(left)].size;
		}
		if (!may_grow || (ep->node_request.kind == 0 && !ask_for_more(ep, total)))
			return HEAP_NONE;
	} while (ep_overflow_settle(ep, ep->node_late ? 0 : REPLY_PATIENCE_MS));
	ep->node_late = true;
	return HEAP_NONE;
}

void
ep_overflow_tend(struct rte_umsg_ep *ep, uint64_t now)
{
	ep->overflow_refused = false;
	if (!ep_overflow_settle(ep, 0))
		return;
	for (uint64_t left = ep->overflow_regions; left != 0; left &= left - 1) {
		unsigned int index = __builtin_ctzll(left);
		const struct ep_region *region = &ep->regions[index];

		if (region->overflow.free_pages < region->overflow.page_count ||
		    now < region->used_at + KEPT_EMPTY_NS)
			continue;
		if (ask(ep,
			(struct control_message){.kind = CONTROL_UNREGISTER, .region = index}) == 0)
			forget_region(ep, index);
		return;
	}
}
