/* SPDX-License-Identifier: BSD-3-Clause */
/* An endpoint: the application's side of a channel. */
#ifndef UMSG_UMSG_EP_H
#define UMSG_UMSG_EP_H

#include <errno.h>
#include <string.h>

#include "call_table.h"
#include "channel/control.h"
#include "clock.h"
#include "guard.h"
#include "peers.h"
#include "random.h"
#include "rte_umsg.h"
#include "sleepers.h"

/* The bits below these stand for the entries of ep->wants. */
#define EP_WANTS 14
#define NOTICE_OTHER_WANTS (1u << EP_WANTS)
#define NOTICE_FAILURE (2u << EP_WANTS)

/* Lets an inline endpoint that does nothing but send step its engine less often. */
struct ep_batch {
	uint64_t stepped_at; /* 0 after a wait, which is no dawdling */
	uint64_t tick;       /* of the coarse clock, then */
	uint32_t messages;   /* since then, like the next */
	uint32_t bytes;
	uint32_t allowed; /* messages */
	uint32_t streak;  /* bytes sent in such a hurry */
	int64_t slack;    /* nanoseconds that it may yet dawdle */
};

struct ep_region {
	uint8_t *base;
	size_t size;
	struct heap overflow; /* of a region that is more send memory, or the one for buffers */
	uint64_t used_at;
};

struct rte_umsg_ep {
	struct channel channel;
	struct guard guard;
	uint32_t commands_written;
	uint32_t completions_read;
	uint32_t slots_read;
	uint32_t inbox_read; /* deliveries */
	uint32_t releases_written;
	uint32_t doorbell_answered;
	uint32_t max_message;
	uint8_t transport; /* this and the next are read before a call has entered */
	bool takes_ipv6;
	bool takes_calls;
	bool makes_calls; /* a worker's replies could go to another */
	struct rte_umsg_addr local;
	void (*step)(void *arg, int receive);
	void *step_arg;

	struct ep_op *ops;
	uint32_t free_ops;
	uint32_t unconfirmed;
	uint32_t tickets;
	uint16_t free_head;
	uint16_t ended_head; /* a queue of operations whose events wait */
	uint16_t ended_tail;
	struct peers peers;
	struct heap heap;
	uint64_t copies_size;      /* the memory that unconfirmed copies take */
	uint64_t overflow_regions; /* a bit for each */
	uint32_t allocated_pages;  /* by rte_umsg_alloc(), a short buffer counting as one */
	bool overflow_allowed;
	bool node_late;        /* a call has waited for the reply to `node_request` in vain */
	bool overflow_refused; /* by the node, lately */

	struct ep_run *runs;
	struct ep_run *free_runs;
	uint32_t runs_used; /* ever */
	bool takes_runs;
	uint32_t list_word; /* of the last command; 0 unless that lists the growth of runs */
	bool fenced_in_list;
	struct command *listing;
	const struct ep_run *listed; /* in its last entry */
	struct heap run_heap;
	struct ep_batch batch;
	uint64_t tick; /* of the coarse clock, when it was last read */

	/* The rest of a run that has arrived. Its slot has been left. */
	struct {
		const uint8_t *at;
		uint32_t left;
		struct rte_umsg_addr from;
	} reading;
	union ep_cell *cells;
	union ep_cell *free_cells;
	uint32_t cells_used; /* ever: the rest are untouched memory */
	uint32_t lent;       /* receive buffers, ever, to be set against releases_written */

	uint32_t saved; /* events that go before the inbox */
	uint32_t saved_first, saved_capacity;
	struct saved_event *saved_events;
	uint64_t saved_bytes;
	struct calls calls;

	/* These are 0 without RTE_UMSG_F_REATTACH. See reattach.h. */
	struct old_heap *old_heaps;
	struct reattach *reattach;
	uint8_t buffer_region; /* that rte_umsg_alloc() takes from */
	uint8_t node_changes;
	bool between_nodes;

	bool gone;
	bool pipelining;
	/* Sets of NOTICE_ bits. */
	uint16_t wanting;     /* calls that ran out of send space, or of time to flush */
	uint16_t notices;     /* what the descriptor announces: a failure, or a call to try again */
	uint16_t old_notices; /* those that have outlived an empty read */
	bool self_signalled;

	LIST_ENTRY(rte_umsg_ep) link; /* among the endpoints of this process */
	uint8_t version;              /* of the channel */
	struct channel_ipv6 *op_ipv6; /* beside the operations */
	uint32_t command_ipv6_at;
	void *rings; /* if they are apart from region 0 */
	size_t rings_size;
	int control_fd;
	int doorbell_fd;
	int wakeup_fd;
	int poll_fd; /* for the application: the two sockets and self_fd */
	int self_fd;
	int timer_fd;      /* in poll_fd too, once a call has been posted */
	uint64_t timer_at; /* what it is set to */
	uint64_t recv_memory;
	uint32_t sleep_number;
	uint32_t timeout_ms;
	uint32_t spin_ns;
	uint32_t sleeps;
	uint64_t next_health_check;
	struct threads threads;

	/* About an overflow region, and unanswered unless its kind is 0. */
	struct control_message node_request;
	uint64_t wants[EP_WANTS]; /* as ep_wait.wants */
	struct random_pool random;
	struct ep_region regions[CHANNEL_REGIONS];
};

static inline void
ep_read_tick(struct rte_umsg_ep *ep)
{
	ep->tick = read_clock(CLOCK_MONOTONIC_COARSE);
}

#endif
