/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/runs.h"

/* Each look takes cache lines from the writer, so a list that keeps growing gets one this often. */
#define LOOK_INTERVAL (2 * MICROSECOND)

enum outcome
endpoint_start_listing(struct endpoint *endpoint, const struct command *command)
{
	if (!endpoint_takes_runs(endpoint))
		return INVALID;
	if (command->kind == COMMAND_RUN) {
		if (command->op >= channel_runs(endpoint->channel.depth) || command->port == 0 ||
		    endpoint->runs[command->op].busy)
			return INVALID;

		struct run *run = &endpoint->runs[command->op];

		endpoint->runs_end = RTE_MAX(endpoint->runs_end, command->op + 1u);
		run->address = command->runs.address;
		run->size = command->count * RUN_SIZE_UNIT;
		run->ip = command_address(endpoint, command);
		run->port = command->port;
		run->wake_on = 0;
		run->taken = (struct run_part){0};
	}
	endpoint->listing = channel_command(&endpoint->channel, endpoint->commands_read);
	endpoint->list_word = 0;
	return DONE;
}

/* The protocol has finished with all that came before, so these records are a new send. */
static __rte_noinline enum outcome
send_records(struct endpoint *endpoint, struct run *run, struct run_part part)
{
	const uint8_t *records = resolve(endpoint, run->address, run->size);
	struct proto *proto = endpoint->socket.proto;

	if (records == NULL)
		return INVALID;
	if (!find_peer_at(endpoint, &run->ip, run->port, &run->send.to))
		return LATER;
	run->send.socket = &endpoint->socket;
	run_init(&run->send, records + run->taken.len, part);
	run->busy = true;
	if (proto->ops->send(proto, &run->send))
		return DONE;
	run->busy = false;
	return LATER;
}

static inline enum outcome
take_growth(struct endpoint *endpoint, struct growth growth)
{
	if (unlikely(growth.run >= channel_runs(endpoint->channel.depth)))
		return INVALID;

	struct proto *proto = endpoint->socket.proto;
	struct run *run = &endpoint->runs[growth.run];
	const struct run_part more = {growth.len - run->taken.len,
				      growth.messages - run->taken.messages};
	enum outcome outcome;

	if ((more.len | more.messages) == 0)
		return DONE;
	/* The count is only for the books, but each message may cost a completion. */
	if (unlikely(growth.len <= run->taken.len || growth.len > run->size || more.messages == 0 ||
		     endpoint->stats.unconfirmed + more.messages > endpoint->channel.depth))
		return INVALID;
	run->wake_on |= wake_on_for(growth.flags);
	endpoint->stats.unconfirmed += more.messages;
	/* Another send can be behind a run when two addresses have come to mean one peer. */
	if (run->busy)
		outcome = proto->ops->extend(proto, &run->send, more) ? DONE : LATER;
	else
		outcome = send_records(endpoint, run, more);
	if (likely(outcome == DONE))
		run->taken = (struct run_part){growth.len, growth.messages};
	else
		endpoint->stats.unconfirmed -= more.messages;
	return outcome;
}

enum outcome
endpoint_follow_listing(struct endpoint *endpoint)
{
	const struct command *listing = endpoint->listing;
	const uint64_t now = endpoint->netif->now;
	/* Pairs with the releases in run_announce(), like the load below. */
	const uint32_t word = __atomic_load_n(&listing->len, __ATOMIC_ACQUIRE);
	const uint32_t entries = word & LIST_ENTRIES_MASK;

	if (entries > COMMAND_GROWTHS)
		return INVALID;
	/* The last entry that was seen may have been overwritten since. */
	for (uint32_t i = RTE_MAX(endpoint->list_word & LIST_ENTRIES_MASK, 1u) - 1; i < entries;
	     i++) {
		uint64_t growth = __atomic_load_n(&listing->runs.growth[i], __ATOMIC_ACQUIRE);
		enum outcome outcome = take_growth(endpoint, growth_of(growth));

		if (unlikely(outcome != DONE)) {
			/* No real word, so that this is tried again, and from this entry. */
			endpoint->list_word = i + 1;
			return outcome;
		}
	}
	if (!endpoint->is_inline && now < endpoint->next_list_look + 2 * LOOK_INTERVAL)
		endpoint->next_list_look = now + LOOK_INTERVAL;
	else
		endpoint->next_list_look = now;
	endpoint->list_word = word;
	return DONE;
}
