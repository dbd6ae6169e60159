/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The engine's side of a channel. The application can change any byte of it at any time, so what
 * is read from it is copied once and then checked, and all bookkeeping is here.
 */
#ifndef UMSG_ENGINE_ENDPOINT_H
#define UMSG_ENGINE_ENDPOINT_H

#include <sys/queue.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "engine/engine.h"
#include "engine/turn.h"

enum op_state {
	OP_FREE,
	OP_SEND,
	OP_TOKEN,
};

/* A token keeps its key in send.token, its buffer in the first piece, its arrival in send.owner. */
struct op {
	struct send send;
	uint8_t state;
	uint8_t wake_on; /* what its completion counts as */
	bool growing;    /* it has an entry in endpoint.growing */
};

struct region {
	uint8_t *base; /* stored last: the control thread adds regions */
	size_t size;
};

enum endpoint_state {
	ENDPOINT_HOT,    /* polled in every step */
	ENDPOINT_PARKED, /* polled in turn with the other idle ones */
	ENDPOINT_LINGERING,
	ENDPOINT_EXPELLED,
	ENDPOINT_STATES,
};

struct endpoint {
	struct channel channel;
	uint32_t commands_read;
	uint32_t growing_count;
	TAILQ_ENTRY(endpoint) link; /* in the roster's list for its state */
	struct socket socket;
	struct roster *roster;
	struct proto *proto;
	struct op *ops;

	uint32_t completions_written;
	uint32_t completed_count;
	struct inbox_slot *withheld; /* until the end of the step; channel.h says why */
	uint32_t withheld_at;
	uint32_t inbox_written;
	uint32_t inbox_read;     /* as last seen */
	uint32_t inbox_promised; /* slots kept for the ends of partly shown messages */
	uint32_t releases_read;
	uint32_t lent; /* receive buffers */
	struct turn turn;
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
	LIST_ENTRY(endpoint) unarmed_link;

	uint16_t growing[CHANNEL_GROWING_MAX]; /* operations that are still being written */
	uint32_t completed[64];                /* written out together, since many share a line */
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
	unsigned int parked;
	uint64_t next_parked_poll;
	uint64_t next_linger_check;
	uint64_t *expulsions;
};

/* roster.c */

void roster_init(struct roster *roster, struct netif *netif, const struct engine_hooks *hooks,
		 uint64_t *expulsions);
void roster_destroy(struct roster *roster);
void roster_attach(struct roster *roster, struct endpoint *endpoint, struct proto *proto);
void roster_detach(struct endpoint *endpoint);
void roster_heat(struct endpoint *endpoint);
void roster_expel(struct endpoint *endpoint);
/* Reads commands. Returns whether there were any. */
bool roster_poll(struct roster *roster);
/* Wakes the applications that have news. Returns whether any had. */
bool roster_tell(struct roster *roster);
bool roster_prepare_sleep(struct roster *roster);

/* endpoint.c */

struct rte_mbuf_ext_shared_info *endpoint_pin(struct socket *socket, const uint8_t *bytes);
void endpoint_remove_region(struct endpoint *endpoint, unsigned int index);

/* commands.c */

/* Carries out a burst of commands. Returns whether it did anything. */
bool endpoint_poll(struct endpoint *endpoint);
/* Whether the application has written something that endpoint_poll() has not seen. */
bool endpoint_has_work(const struct endpoint *endpoint);
void endpoint_complete(struct send *send, int status);
void endpoint_publish_completions(struct endpoint *endpoint);

/* inbox.c */

extern const struct socket_ops endpoint_socket_ops;
void endpoint_publish_withheld(struct endpoint *endpoint);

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
endpoint_command_waiting(const struct endpoint *endpoint)
{
	return channel_command_written(&endpoint->channel, endpoint->commands_read);
}

#endif
