/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing the channel's commands, and seeing what its other rings hold. */
#ifndef UMSG_UMSG_RINGS_H
#define UMSG_UMSG_RINGS_H

#include "ep.h"

/* The next command slot. An operation always finds it free; see ep_command_room() for others. */
static inline struct command *
ep_command(struct rte_umsg_ep *ep)
{
	return channel_command(&ep->channel, ep->commands_written);
}

static inline bool
ep_command_room(const struct rte_umsg_ep *ep)
{
	/* Pairs with the release in endpoint_poll(). */
	uint32_t read = __atomic_load_n(&ep->channel.header->commands_read, __ATOMIC_ACQUIRE);

	return ep->commands_written - read < ep->channel.depth;
}

static inline void
ep_publish(struct rte_umsg_ep *ep, struct command *command)
{
	uint8_t lap = channel_command_lap(&ep->channel, ep->commands_written++);

	ep->list_word = 0;
	ep->listed = NULL;
	/* Pairs with the acquire in channel_command_written(). */
	__atomic_store_n(&command->lap, lap, __ATOMIC_RELEASE);
	__builtin_prefetch(command + CHANNEL_PREFETCH, 1);
}

/* The next inbox slot, if the engine has filled it. */
static inline const struct inbox_slot *
ep_inbox_peek(const struct rte_umsg_ep *ep)
{
	const struct channel *channel = &ep->channel;
	const struct inbox_slot *slot = channel_inbox_slot(channel, ep->slots_read);
	/* Pairs with the release in store_lap(). */
	uint8_t lap = __atomic_load_n(&slot->lap, __ATOMIC_ACQUIRE);

	return lap == channel_lap(ep->slots_read, channel->depth_log2) ? slot : NULL;
}

static inline bool
ep_inbox_has_more(const struct rte_umsg_ep *ep)
{
	return ep->reading.left > 0 || ep_inbox_peek(ep) != NULL;
}

static inline bool
ep_has_deliveries(const struct rte_umsg_ep *ep)
{
	return (ep->reading.left | ep->saved) > 0 || ep_inbox_peek(ep) != NULL;
}

static inline bool
ep_has_completions(const struct rte_umsg_ep *ep)
{
	uint32_t word;

	return channel_completion(&ep->channel, ep->completions_read, &word);
}

#endif
