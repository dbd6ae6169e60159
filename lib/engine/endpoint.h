/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The engine's side of a channel. The application can change any byte of it at any time, so what
 * is read from it is copied once and then checked, and all bookkeeping is here.
 */
#ifndef UMSG_ENGINE_ENDPOINT_H
#define UMSG_ENGINE_ENDPOINT_H

#include "channel/runs.h"
#include "engine/owner.h"
#include "inet/hosts.h"
#include "proto/proto.h"
#include "proto/run.h"

enum op_state {
	OP_FREE,
	OP_SEND,
	OP_TOKEN,
};

/* A token keeps its key in send.token, its buffer in the first piece, its arrival in send.owner. */
struct op {
	struct send send;
	uint8_t state;
	uint8_t wake_on;  /* what its completion counts as */
	bool growing;     /* it has an entry in endpoint.growing */
	uint16_t post_at; /* where a search of the unread commands last saw it posted as a token */
};

/* A run that the application is filling. All zeros is one that has had no command. */
struct run {
	struct send send; /* while `busy`, what the protocol has of it */
	uint64_t address;
	uint32_t size;
	struct ip_address ip;
	uint16_t port;
	uint8_t wake_on;
	bool busy;
	struct run_part taken; /* from its start */
};

struct region {
	uint8_t *base; /* stored last: the control thread adds regions */
	size_t size;
};

enum endpoint_state {
	ENDPOINT_HOT,  /* polled in every step */
	ENDPOINT_IDLE, /* polled now and then, one at a time */
	ENDPOINT_LINGERING,
	ENDPOINT_EXPELLED,
	ENDPOINT_STATES,
};

struct endpoint {
	struct channel channel;
	uint32_t commands_read;
	uint32_t growing_count;
	/* The last command, if it lists the growth of runs, and its list word as last acted on. */
	const struct command *listing;
	uint32_t list_word;
	uint32_t searched;          /* of the unread commands: see lookahead.h */
	uint64_t next_list_look;    /* while runs grow fast */
	TAILQ_ENTRY(endpoint) link; /* in the roster's list for its state */
	struct socket socket;
	struct roster *roster;
	struct netif *netif;
	host_id last_host; /* that a command named */
	struct op *ops;
	struct run *runs;

	uint32_t completions_written;
	uint32_t completed_count;
	struct inbox_slot *withheld; /* see publish.h */
	uint32_t withheld_at;
	uint32_t slots_written;
	uint32_t inbox_runs_at;
	uint32_t inbox_ipv6_at;
	uint32_t inbox_written;  /* deliveries, like the next two */
	uint32_t inbox_read;     /* as last seen */
	uint32_t inbox_promised; /* kept for the ends of partly shown messages */
	uint32_t releases_read;
	uint32_t lent; /* receive buffers */
	struct heap heap;

	uint8_t state;
	uint8_t transport;
	uint8_t news; /* WAKE_ON_* since the application was last considered for waking */
	bool is_inline;
	bool broken;
	bool released;         /* the protocol has forgotten it */
	bool armed;            /* engine_asleep is set, or need not be */
	uint32_t commands_end; /* of a lingering endpoint */
	uint32_t sleep_number;
	uint32_t wakeup_answered;
	uint64_t busy_at;
	uint64_t lingering_bytes; /* put into frames, when that was last looked at */
	struct endpoint *next_with_news;
	struct endpoint *next_withholding;
	LIST_ENTRY(endpoint) unarmed_link;

	uint16_t growing[CHANNEL_GROWING_MAX]; /* operations that are still being written */
	uint32_t completed[64];                /* written out together, since many share a line */
	uint32_t tokens_end, runs_end;         /* none has ever lain from there on */
	uint64_t searched_moved_at;            /* when the first of those searched came first */
	void *owner;
	struct endpoint_stats stats;
	struct region regions[CHANNEL_REGIONS];
};

TAILQ_HEAD(endpoint_list, endpoint);

/* An engine's endpoints, kept so that a step costs what the active ones cost. */
struct roster {
	struct netif *netif;
	const struct engine_hooks *hooks;
	struct endpoint_list lists[ENDPOINT_STATES];
	LIST_HEAD(, endpoint) unarmed;
	struct endpoint *with_news;
	struct endpoint *withholding; /* an inbox slot; each of them has news */
	unsigned int idle;
	unsigned int doubted; /* so many of the first may have runs that grew unseen */
	uint64_t next_idle_poll;
	uint64_t next_linger_check;
	uint64_t *expulsions;
};

static inline struct endpoint *
endpoint_of(const struct socket *socket)
{
	return container_of((struct socket *)socket, struct endpoint, socket);
}

static inline bool
endpoint_takes_runs(const struct endpoint *endpoint)
{
	return endpoint->channel.run_heap != NULL && endpoint->transport == CHANNEL_NATIVE;
}

static inline bool
region_holds(const struct region *region, const uint8_t *bytes)
{
	const uint8_t *base = __atomic_load_n(&region->base, __ATOMIC_ACQUIRE);

	return base != NULL && (uintptr_t)bytes - (uintptr_t)base < region->size;
}

static inline void
endpoint_add_news(struct endpoint *endpoint, uint8_t news)
{
	if (endpoint->news == 0) {
		endpoint->next_with_news = endpoint->roster->with_news;
		endpoint->roster->with_news = endpoint;
	}
	endpoint->news |= news;
}

/* The endpoint is expelled at the end of the step, when no protocol is using it. */
static inline void
endpoint_break(struct endpoint *endpoint)
{
	endpoint->broken = true;
	endpoint_add_news(endpoint, WAKE_ON_EVENT);
}

static inline bool
endpoint_runs_grew(const struct endpoint *endpoint)
{
	return endpoint->listing != NULL &&
	       __atomic_load_n(&endpoint->listing->len, __ATOMIC_RELAXED) != endpoint->list_word;
}

/* As endpoint_command_waiting(), but leaves a list alone until it is time. */
static inline bool
endpoint_wants_poll(const struct endpoint *endpoint, uint64_t now)
{
	return endpoint->growing_count > 0 ||
	       channel_command_written(&endpoint->channel, endpoint->commands_read) ||
	       (now >= endpoint->next_list_look && endpoint_runs_grew(endpoint));
}

/* Whether there is a new command, or more in the last one. */
static inline bool
endpoint_command_waiting(const struct endpoint *endpoint)
{
	return channel_command_written(&endpoint->channel, endpoint->commands_read) ||
	       endpoint_runs_grew(endpoint);
}

#endif
