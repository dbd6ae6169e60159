/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's side of a channel. */
#ifndef UMSG_UMSG_EP_H
#define UMSG_UMSG_EP_H

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <time.h>

#include "call_table.h"
#include "channel/control.h"
#include "channel/runs.h"
#include "guard.h"
#include "peers.h"
#include "rte_umsg.h"
#include "sleepers.h"

#define NS_PER_MS UINT64_C(1000000)

#define EP_NO_OP UINT16_MAX
#define EP_CELLS 65536u

/* The bits below these stand for the entries of ep->wants. */
#define EP_WANTS 14
#define NOTICE_OTHER_WANTS (1u << EP_WANTS)
#define NOTICE_FAILURE (2u << EP_WANTS)

enum ep_op_state {
	EP_OP_FREE,
	EP_OP_SIMPLE, /* a send that makes no event */
	EP_OP_QUIET,  /* one that makes an event if it fails */
	EP_OP_POSTED,
	EP_OP_REQUEST, /* its cookie is the call's id */
	EP_OP_PROBE,   /* and this one's is later than that of any call before it */
	EP_OP_TOKEN,
	EP_OP_SENT, /* over, and waiting to be polled, like the next */
	EP_OP_TOKEN_ENDED,
};

/* A send or a token, from its command until the application has heard how it ended. */
struct ep_op {
	uint64_t cookie;
	union {
		uint64_t buffers[2]; /* as for ep_buffer_heap(): a copy, and OP_FREE's */
		uint64_t key;        /* of a token */
	};
	uint64_t regions; /* a bit for each that it uses */
	uint32_t peer;    /* its index in the table */
	uint32_t ip;      /* as the application spelt it */
	uint32_t copied;
	uint32_t growing_len; /* the whole length, while it is still being written */
	uint16_t port;
	uint16_t next;
	uint8_t state;
	uint8_t error;
	bool ipv6; /* in place of `ip`, the address is in ep->op_ipv6 */
};

/* What is kept of a message in a run. It gets an operation only if it ends in an event. */
struct __attribute__((packed)) run_note {
	uint64_t cookie;
	uint8_t state;
};

/* Short messages for one peer. Records fill its memory from the start, and notes from the end. */
struct ep_run {
	uint8_t *at;            /* where the next record goes */
	struct run_note *notes; /* the latest */
	uint8_t *bytes;
	struct ep_peer *peer;
	uint64_t growth;         /* as last announced */
	struct rte_umsg_addr to; /* as the application spelt it */
	uint32_t unconfirmed;
	uint32_t size;
	uint64_t buffer; /* in the send memory; HEAP_NONE in the run heap */
	struct ep_run *next_free;
};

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

/* Holds a message that came inside its inbox slot, so that the ring can move on. */
union ep_cell {
	alignas(16) uint8_t data[CHANNEL_INLINE_MAX];
	union ep_cell *next;
	/* A request always has a cell, for its id. A long one has its `reserved` word there too. */
	struct tagged_bytes request;
	uint32_t buffer;
};

/* msg->reserved names what to release: a cell's offset, or with this bit a receive buffer. */
#define MSG_IN_HEAP (1u << 31)
/* Beside a cell's offset: */
#define MSG_REQUEST (1u << 30)
#define MSG_LONG_REQUEST (1u << 29)
#define MSG_CELL_MASK (MSG_LONG_REQUEST - 1)

/* An event that has left the inbox before the application asked for it. */
struct saved_event {
	struct rte_umsg_event event;
	bool needs_cell; /* it gets one only when it is read, since there are few */
	union ep_cell cell;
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
	/* These two are read before a call has entered. */
	uint8_t transport;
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
	bool node_late;        /* a call has waited for the reply to `request` in vain */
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
	struct control_message request;
	uint64_t wants[EP_WANTS]; /* as ep_wait.wants */
	struct random_pool random;
	struct ep_region regions[CHANNEL_REGIONS];
};

/* A call's patience. The clock is first read when the call has to wait. */
struct ep_wait {
	int timeout_ms;
	uint32_t wake_on;
	uint64_t wants; /* a peer's key, or one of the values below; 0 for a read */
	uint64_t started;
	uint64_t now;        /* as last read */
	uint32_t interrupts; /* that had been reported when it `started` */
	uint8_t steps;       /* of an inline engine */
	bool slept;
	bool past_saved; /* it reads the inbox, and leaves the saved events */
};

#define WANTS_FLUSH 1
#define WANTS_BUFFER 2
#define WANTS_TOKEN 3
#define WANTS_PEER_FLUSH (UINT64_C(1) << 63) /* with the peer's key */

/* Each file below calls only those before it, and those of reattach.h. */

/* conf.c */
/* Returns NULL, or what is wrong with `conf`. */
const char *ep_choose_params(const struct rte_umsg_conf *conf, const struct rte_umsg_addr *local,
			     struct channel_params *params);

/* region.c */
/* Gives the channel's address for bytes in shared memory, or returns false. */
bool ep_locate(const struct rte_umsg_ep *ep, const void *data, size_t len, uint64_t *address);
/* Maps memory from the node and closes its descriptor. Returns NULL and sets errno on failure. */
void *map_from_node(int fd, size_t size);
/* Zeroed memory that is not shared, at an address that suits hugepages; or NULL. */
void *map_private(size_t size);
/* As map_from_node() for a region, and tells the node. Returns 0 or a negative errno. */
int ep_map(struct rte_umsg_ep *ep, unsigned int region, int fd, size_t size);
/* These two talk to the node, if there is one. The first returns the region's index. */
int ep_region_add(struct rte_umsg_ep *ep, size_t len);
int ep_region_remove(struct rte_umsg_ep *ep, unsigned int index);

/* overflow.c */
/* Returns a buffer outside the send heap, or HEAP_NONE. */
uint64_t ep_overflow_alloc(struct rte_umsg_ep *ep, size_t len, bool may_grow);
void ep_overflow_tend(struct rte_umsg_ep *ep, uint64_t now);
/* Carries on with ep->request. Returns false if the node still owes a reply. */
bool ep_overflow_settle(struct rte_umsg_ep *ep, int timeout_ms);
/* The node has died, and no send is under way. */
void ep_overflow_drop(struct rte_umsg_ep *ep);

/* runs.c */
/* Opens a run for a peer, with room for about `expected` messages of `len` bytes, or gives NULL. */
struct ep_run *ep_run_open(struct rte_umsg_ep *ep, struct ep_peer *peer,
			   const struct rte_umsg_addr *to, size_t len, uint32_t expected);
/* Starts a command for more growth entries. */
void ep_run_new_list(struct rte_umsg_ep *ep);
void ep_run_free(struct rte_umsg_ep *ep, struct ep_run *run);

/* threads.c */
/* Returns the descriptor that a sleeper must watch, or -1 if the process has none to spare. */
int ep_nudge_fd(struct rte_umsg_ep *ep);
void ep_clear_nudge(struct rte_umsg_ep *ep);
/* Has the sleeping threads, if there are any, look again. */
void ep_nudge(struct rte_umsg_ep *ep);
/* As ep_enter(), where the guard is not clear. */
int ep_enter_carefully(struct rte_umsg_ep *ep);
/* Lets another thread have the endpoint for a call. */
void ep_give_way(struct rte_umsg_ep *ep);
/* Sleeps without the lock. The second of `fds` is the control socket's. */
void ep_sleep_among_threads(struct rte_umsg_ep *ep, struct pollfd *fds, nfds_t count,
			    const struct timespec *limit);
/* Returns once no rte_umsg_interrupt() is using the endpoint. */
void ep_outlast_interrupts(const struct rte_umsg_ep *ep);

/* calls.c */
/* Returns 0 or -ENOMEM. */
int calls_init(struct calls *calls, uint32_t depth);
/* The node has died, and its inbox is about to be saved. */
void calls_lose_node(struct calls *calls);
/* Ends the calls that have failed or run out of time, and probes the servers of the others. */
void ep_tend_calls(struct rte_umsg_ep *ep);
/* A request or a probe has ended with an errno, which may be COMPLETION_NEW_STREAM. */
void ep_note_call_error(struct rte_umsg_ep *ep, const struct ep_op *op, uint8_t error);

/* saved.c */
/* Makes room for so many more events. Returns false for want of memory. */
bool ep_make_saving_room(struct rte_umsg_ep *ep, uint32_t more);
/* Takes that room. `cell` is NULL, or what the message is to have in one. */
void ep_save(struct rte_umsg_ep *ep, const struct rte_umsg_event *event, const union ep_cell *cell);
/* There must be one. Returns 1 or -ENOBUFS. */
int ep_take_saved(struct rte_umsg_ep *ep, struct rte_umsg_event *event);

/* ops.c */
void ep_ops_init(struct rte_umsg_ep *ep);
void ep_read_completions(struct rte_umsg_ep *ep);
/* Ends every send and token. No engine may be reading the channel. */
void ep_fail_all(struct rte_umsg_ep *ep, uint8_t error);
/* Takes the oldest event that a completion left. There must be one. */
void ep_take_ended(struct rte_umsg_ep *ep, struct rte_umsg_event *event);

/* wait.c */
/* Lets things happen after a fruitless try. Returns 0 to try again, -EAGAIN, -EINTR or -EPIPE.
 * Other threads may have used the endpoint meanwhile. */
int ep_wait(struct rte_umsg_ep *ep, struct ep_wait *wait);
int ep_wait_end_slowly(struct rte_umsg_ep *ep, const struct ep_wait *wait, int result);
void ep_check_health_now(struct rte_umsg_ep *ep);
/* Makes the application's descriptor readable exactly if there is something to see. */
void ep_refresh_fd(struct rte_umsg_ep *ep);
/* Lets that descriptor wake for the deadlines of calls. Returns 0 or a negative errno. */
int ep_add_timer(struct rte_umsg_ep *ep);
void ep_set_timer(struct rte_umsg_ep *ep);

/* kick.c */
/* Makes the engine look at the channel. */
void ep_kick(struct rte_umsg_ep *ep);
void ep_ring_doorbell(struct rte_umsg_ep *ep, uint32_t number);
void ep_step_batch(struct rte_umsg_ep *ep);

/* flush.c */
/* As rte_umsg_flush(), but silent on the failures that another call has reported. */
int ep_flush_for_close(struct rte_umsg_ep *ep, int timeout_ms);

/* inbox.c */
/* Takes a delivery from the inbox. Returns 1, 0 if it makes no event, -EAGAIN or -ENOBUFS. */
int ep_take_delivery(struct rte_umsg_ep *ep, struct rte_umsg_event *event);

/* send.c */
/* Queues a copy of a message, if there is room: returns 0 or -EAGAIN. */
int ep_try_tagged(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_addr *to,
		  const struct iovec *message, struct call_tag tag, bool may_grow);

/* local.c */
/* Region 0 and the rings have been mapped. */
void ep_use_channel(struct rte_umsg_ep *ep, const struct channel_params *params);
/* Sets ep->local to the node's address: of IPv4 if that will do for the one that was `asked`. */
int ep_learn_addresses(struct rte_umsg_ep *ep, const struct rte_umsg_addr *asked, uint32_t node_ip,
		       uint16_t port);

/* hangup.c */
/* Whether the endpoint is to reattach, and its node has hung up on its requests. */
bool ep_node_is_stopping(const struct rte_umsg_ep *ep);

/* Every call on an endpoint begins here. If this returns 0, the call ends in ep_leave(). */
static inline int
ep_enter(struct rte_umsg_ep *ep)
{
	if (ep == NULL)
		return -EINVAL;
	return guard_clear(&ep->guard) ? guard_enter(&ep->guard) : ep_enter_carefully(ep);
}

static inline int
ep_leave(struct rte_umsg_ep *ep, int result)
{
	return guard_leave(&ep->guard, result);
}

/* For the calls that return nothing. */
static inline bool
ep_enter_silently(struct rte_umsg_ep *ep)
{
	return guard_clear(&ep->guard) || ep->threads.shared ? ep_enter(ep) == 0
							     : guard_enter_silently(&ep->guard);
}

/* Whether the endpoint is known to be served no more, by this node or by a later one. */
static inline bool
ep_gone(const struct rte_umsg_ep *ep)
{
	return ep->gone || (__atomic_load_n(&ep->channel.header->expelled, __ATOMIC_RELAXED) != 0 &&
			    !ep_node_is_stopping(ep));
}

static inline uint64_t
read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static inline void
ep_read_tick(struct rte_umsg_ep *ep)
{
	ep->tick = read_clock(CLOCK_MONOTONIC_COARSE);
}

/* Notices a dead node now and then, with no system call in between. Returns 0 or -EPIPE. */
static inline int
ep_check_health_by_tick(struct rte_umsg_ep *ep)
{
	if (ep->tick >= ep->next_health_check)
		ep_check_health_now(ep);
	return ep_gone(ep) ? -EPIPE : 0;
}

static inline int
ep_check_health(struct rte_umsg_ep *ep)
{
	ep_read_tick(ep);
	return ep_check_health_by_tick(ep);
}

/* The bit that stands for a call, or 0. */
static inline uint16_t
ep_find_want(const struct rte_umsg_ep *ep, uint64_t wants)
{
	uint16_t used = (ep->wanting | ep->old_notices) & (NOTICE_OTHER_WANTS - 1);

	for (; used != 0; used &= used - 1) {
		if (ep->wants[__builtin_ctz(used)] == wants)
			return used & -used;
	}
	return 0;
}

/* Whether a call that succeeds at once has no notice to answer, and no descriptor to keep true. */
static inline bool
ep_ends_quietly(const struct rte_umsg_ep *ep, uint64_t wants)
{
	return ep->poll_fd < 0 && ep_find_want(ep, wants) == 0;
}

/* Ends a call that may have waited, and returns its result. No reaping may follow its last try. */
static inline int
ep_wait_end(struct rte_umsg_ep *ep, const struct ep_wait *wait, int result)
{
	if (result >= 0 && wait->started == 0 && ep_ends_quietly(ep, wait->wants))
		return result;
	return ep_wait_end_slowly(ep, wait, result);
}

/* A buffer is an offset in the send heap, or the channel's address of one in an overflow region. */
static inline struct heap *
ep_buffer_heap(struct rte_umsg_ep *ep, uint64_t buffer)
{
	uint64_t index = buffer >> CHANNEL_REGION_SHIFT;

	return index == 0 ? &ep->heap : &ep->regions[index].overflow;
}

static inline uint64_t
buffer_offset(uint64_t buffer)
{
	return buffer & ((UINT64_C(1) << CHANNEL_REGION_SHIFT) - 1);
}

/* The buffer that starts at `data`, or HEAP_NONE outside the send memory. */
static inline uint64_t
ep_buffer_at(const struct rte_umsg_ep *ep, const void *data)
{
	uint64_t buffer = (uintptr_t)data - (uintptr_t)ep->channel.send_heap;

	if (buffer < (uint64_t)ep->heap.page_count * HEAP_PAGE)
		return buffer;
	if (ep_locate(ep, data, 0, &buffer) &&
	    ep->regions[buffer >> CHANNEL_REGION_SHIFT].overflow.page_count != 0)
		return buffer;
	return HEAP_NONE;
}

/* Frees one from rte_umsg_alloc(). */
static inline void
ep_allocated_free(struct rte_umsg_ep *ep, uint64_t buffer)
{
	struct heap *heap = ep_buffer_heap(ep, buffer);

	if (heap_free(heap, buffer_offset(buffer)))
		ep->allocated_pages -= heap->pages[buffer_offset(buffer) / HEAP_PAGE].run;
}

/* `*free` stands for ep->free_cells, which a loop keeps in a register. */
static inline union ep_cell *
take_cell(struct rte_umsg_ep *ep, union ep_cell **free)
{
	union ep_cell *cell = *free;

	if (cell != NULL)
		*free = cell->next;
	else if (ep->cells_used < EP_CELLS)
		cell = &ep->cells[ep->cells_used++];
	return cell;
}

static inline union ep_cell *
ep_cell_of(const struct rte_umsg_ep *ep, const struct rte_umsg_msg *msg)
{
	return (union ep_cell *)((uint8_t *)ep->cells + (msg->reserved & MSG_CELL_MASK));
}

static inline bool
op_is_for_call(const struct ep_op *op)
{
	return op->state == EP_OP_REQUEST || op->state == EP_OP_PROBE;
}

static inline struct ep_op *
ep_op_take(struct rte_umsg_ep *ep)
{
	struct ep_op *op = &ep->ops[ep->free_head];

	ep->free_head = op->next;
	ep->free_ops--;
	return op;
}

static inline void
ep_op_free(struct rte_umsg_ep *ep, struct ep_op *op)
{
	op->state = EP_OP_FREE;
	op->next = ep->free_head;
	ep->free_head = op - ep->ops;
	ep->free_ops++;
}

/* A post may have been waiting for its place. */
static inline void
ep_free_posted_call(struct rte_umsg_ep *ep, struct call *call)
{
	calls_free(&ep->calls, call);
	ep->notices |= ep->wanting;
}

static inline void
ep_end_ticket(struct rte_umsg_ep *ep, struct ep_op *op)
{
	op->growing_len = 0;
	ep->tickets--;
}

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

static inline void
ep_reap(struct rte_umsg_ep *ep)
{
	if (ep_has_completions(ep))
		ep_read_completions(ep);
}

/* Starts a call that may have to wait for completions. */
static inline struct ep_wait
ep_wait_for_space(int timeout_ms, uint64_t wants)
{
	return (struct ep_wait){
		.timeout_ms = timeout_ms, .wake_on = WAKE_ON_COMPLETION, .wants = wants};
}

#endif
