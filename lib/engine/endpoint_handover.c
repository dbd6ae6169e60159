/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/endpoint_handover.h"

#include "engine/ops_handover.h"
#include "engine/roster.h"

enum {
	TAG_STATE = 1,
	TAG_RINGS,
	TAG_STATISTICS,
	TAG_HEAP,
	TAG_OPERATIONS,
};

enum saved_state {
	SAVED_SERVED,
	SAVED_LINGERING,
	SAVED_EXPELLED,
};

static void
save_state(struct saver *saver, const struct endpoint *endpoint)
{
	size_t section = save_begin(saver, TAG_STATE);

	save_number(saver, endpoint->state == ENDPOINT_LINGERING  ? SAVED_LINGERING
			   : endpoint->state == ENDPOINT_EXPELLED ? SAVED_EXPELLED
								  : SAVED_SERVED);
	save_number(saver, endpoint->socket.generation);
	save_number(saver, endpoint->socket.bound_at);
	save_number(saver, endpoint->busy_at);
	save_number(saver, endpoint->commands_end);
	save_end(saver, section);
}

static void
load_state(struct loader *loader, struct endpoint *endpoint, struct roster *roster,
	   struct proto *proto)
{
	static const enum endpoint_state states[] = {[SAVED_SERVED] = ENDPOINT_HOT,
						     [SAVED_LINGERING] = ENDPOINT_LINGERING,
						     [SAVED_EXPELLED] = ENDPOINT_EXPELLED};
	const enum endpoint_state state = states[load_number(loader, SAVED_EXPELLED)];
	const uint32_t generation = load_u32(loader);
	const struct socket *other = proto->ports[endpoint->socket.port];

	if (!load_check(loader,
			generation != 0 && (state != ENDPOINT_HOT || other == NULL ||
					    (other->shares_port && endpoint->socket.shares_port)),
			"two endpoints have one port"))
		return;
	roster_restore(roster, endpoint, proto, state);
	endpoint->socket.generation = generation;
	endpoint->socket.bound_at = load_past(loader);
	endpoint->busy_at = load_past(loader);
	endpoint->commands_end = load_u32(loader);
}

static void
save_rings(struct saver *saver, const struct endpoint *endpoint)
{
	size_t section = save_begin(saver, TAG_RINGS);

	save_number(saver, endpoint->commands_read);
	save_number(saver, endpoint->listing != NULL);
	save_number(saver, endpoint->list_word);
	save_number(saver, endpoint->completions_written);
	save_number(saver, endpoint->slots_written);
	save_number(saver, endpoint->inbox_runs_at);
	save_number(saver, endpoint->inbox_ipv6_at);
	save_number(saver, endpoint->inbox_written);
	save_number(saver, endpoint->inbox_written - endpoint->inbox_read);
	save_number(saver, endpoint->releases_read);
	save_number(saver, endpoint->sleep_number);
	save_number(saver, endpoint->wakeup_answered);
	save_end(saver, section);
}

static void
load_rings(struct loader *loader, struct endpoint *endpoint)
{
	const struct channel *channel = &endpoint->channel;

	endpoint->commands_read = load_u32(loader);
	if (load_number(loader, endpoint_takes_runs(endpoint)) != 0)
		endpoint->listing = channel_command(channel, endpoint->commands_read - 1);
	endpoint->list_word = load_u32(loader);
	endpoint->completions_written = load_u32(loader);
	endpoint->slots_written = load_u32(loader);
	endpoint->inbox_runs_at = load_number(loader, channel_inbox_runs_size(channel->depth));
	endpoint->inbox_ipv6_at = load_number(loader, channel->depth - 1);
	endpoint->inbox_written = load_u32(loader);
	endpoint->inbox_read = endpoint->inbox_written - load_number(loader, channel->depth);
	endpoint->releases_read = load_u32(loader);
	endpoint->sleep_number = load_u32(loader);
	endpoint->wakeup_answered = load_u32(loader);
}

#define STATISTICS(X, endpoint)                                                                    \
	X((endpoint)->stats.sent)                                                                  \
	X((endpoint)->stats.sent_bytes)                                                            \
	X((endpoint)->stats.failed)                                                                \
	X((endpoint)->stats.received)                                                              \
	X((endpoint)->stats.received_bytes)                                                        \
	X((endpoint)->stats.wakeups)                                                               \
	X((endpoint)->socket.copied_bytes)                                                         \
	X((endpoint)->socket.attached_bytes)                                                       \
	X((endpoint)->lingering_bytes)

static void
save_statistics(struct saver *saver, const struct endpoint *endpoint)
{
	size_t section = save_begin(saver, TAG_STATISTICS);

#define SAVE(field) save_number(saver, field);
	STATISTICS(SAVE, endpoint)
	save_end(saver, section);
}

static void
load_statistics(struct loader *loader, struct endpoint *endpoint)
{
#define LOAD(field) (field) = load_u64(loader);
	STATISTICS(LOAD, endpoint)
}

static void
save_heap(struct saver *saver, const struct heap *heap)
{
	size_t section = save_begin(saver, TAG_HEAP);

	for (uint32_t page = heap_next_run(heap, 0); page < heap->page_count;
	     page = heap_next_run(heap, page + heap->pages[page].run)) {
		save_number(saver, heap->pages[page].run);
		save_number(saver, page);
		save_number(saver, heap->pages[page].buffers);
	}
	save_number(saver, 0);
	save_number(saver, heap->open_page);
	save_number(saver, heap->open_left);
	save_end(saver, section);
}

static void
load_heap(struct loader *loader, struct endpoint *endpoint)
{
	struct heap *heap = &endpoint->heap;

	for (uint32_t run; (run = load_u32(loader)) != 0;) {
		const uint32_t page = load_u32(loader);
		const uint32_t buffers = load_number(loader, CHANNEL_LENT_MAX - endpoint->lent);

		if (load_check(loader, heap_restore(heap, page, (struct heap_page){run, buffers}),
			       "an endpoint's buffers overlap"))
			endpoint->lent += buffers;
	}
	heap->open_page = load_number(loader, heap->page_count - 1);
	heap->open_left =
		load_number(loader, heap->pages[heap->open_page].buffers != 0 ? HEAP_PAGE : 0);
}

void
endpoint_save(struct saver *saver, const struct endpoint *endpoint)
{
	save_state(saver, endpoint);
	save_rings(saver, endpoint);
	save_statistics(saver, endpoint);
	save_heap(saver, &endpoint->heap);
	/* Its tokens may lie in a region that has gone. */
	if (!endpoint->released) {
		size_t section = save_begin(saver, TAG_OPERATIONS);

		endpoint_save_ops(saver, endpoint);
		save_end(saver, section);
	}
}

void
endpoint_load(struct loader *loader, struct endpoint *endpoint, struct roster *roster,
	      struct proto *proto)
{
	struct loader state = load_section(loader, TAG_STATE);
	struct loader rings = load_section(loader, TAG_RINGS);
	struct loader statistics = load_section(loader, TAG_STATISTICS);
	struct loader heap = load_section(loader, TAG_HEAP);

	load_known(loader, TAG_OPERATIONS);
	load_state(&state, endpoint, roster, proto);
	load_rings(&rings, endpoint);
	load_statistics(&statistics, endpoint);
	load_heap(&heap, endpoint);
	LOAD_EACH(section, loader, TAG_OPERATIONS)
		endpoint_load_ops(&section, endpoint);
	load_check(loader,
		   endpoint->state != ENDPOINT_LINGERING ||
			   (int32_t)(endpoint->commands_end - endpoint->commands_read) <=
				   (int32_t)(2 * endpoint->channel.depth),
		   "an endpoint has left more commands than it has room for");
}
