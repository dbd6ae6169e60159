/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The native protocol's state. A pair is a local port and a remote address; it has one stream
 * each way. Every pair has a small record, and a pair with something to do has a flow as well.
 */
#ifndef UMSG_NATIVE_FLOW_H
#define UMSG_NATIVE_FLOW_H

#include <errno.h>
#include <sys/queue.h>

#include "base/slab.h"
#include "base/timers.h"
#include "inet/ipv4.h"
#include "native/congestion.h"
#include "native/wire.h"
#include "proto/proto.h"

/* No frame stays in the network for longer. Admission relies on it. */
#define FRAME_LIFETIME (2 * SECOND)
/* How long an acknowledgement may wait for a reply to ride on. */
#define ACK_DELAY (15 * MICROSECOND)

/* A send's `stamp` is when it was first put in a frame, and this until then. */
#define UNSENT NEVER

#define NATIVE_COUNTERS(X)                                                                         \
	X(messages_sent)                                                                           \
	X(messages_delivered)                                                                      \
	X(messages_failed)                                                                         \
	X(bytes_sent)                                                                              \
	X(bytes_delivered)                                                                         \
	X(frames_sent)                                                                             \
	X(frames_received)                                                                         \
	X(acks_sent)                                                                               \
	X(probes)                                                                                  \
	X(repairs)                                                                                 \
	X(needless_repairs)                                                                        \
	X(out_of_order)                                                                            \
	X(gaps_repaired)                                                                           \
	X(stalls)                                                                                  \
	X(evictions)                                                                               \
	X(challenges)                                                                              \
	X(resets)                                                                                  \
	X(refusals)                                                                                \
	X(timeouts)                                                                                \
	X(mtu_lowered)                                                                             \
	X(drop_malformed)                                                                          \
	X(drop_version)                                                                            \
	X(drop_checksum)                                                                           \
	X(drop_duplicate)                                                                          \
	X(drop_stale)                                                                              \
	X(drop_no_room)                                                                            \
	X(drop_table_full)

struct native_counters {
	NATIVE_COUNTERS(COUNTER_FIELD)
};

/* All that is kept of an idle pair. Stream ids are random, never 0, and in wire order. */
struct pair {
	struct pair *next;
	uint64_t key; /* 0 while the record is free */
	rte_be64_t tx_stream;
	uint64_t confirmed;
	rte_be64_t rx_stream;
	uint64_t delivered;
	struct flow *flow;
	uint64_t used_at;
	uint32_t rx_generation; /* of the socket that the stream feeds; 0 once it has ended */
	uint32_t rtt;
	uint16_t mtu_limit; /* learned from frames that vanish; 0: none */
	bool too_long;      /* why the incoming stream ended */
};

enum segment_state {
	SEGMENT_FLYING,
	SEGMENT_HELD, /* by the receiver, past a gap or waiting for room */
	SEGMENT_LOST,
};

/* The bytes of one frame, from when they are first sent until they are delivered. */
struct segment {
	struct segment *next;
	struct send *send; /* that holds its first byte */
	uint64_t seq;
	uint32_t stamp; /* of its last sending */
	uint16_t len;
	uint8_t state;
	bool repaired;
};

/* A frame that cannot be delivered yet. */
struct held {
	struct held *next;
	struct rte_mbuf *mbuf;
	const uint8_t *bytes;
	uint64_t seq;
	uint32_t len;
};

/* Offsets in the stream: pair.confirmed <= next <= highest <= end. */
struct sender {
	struct send *head, *tail;
	struct send *cursor; /* holds `next`; NULL when all is sent */
	struct segment *first, *last;
	uint64_t next, highest, end;
	uint64_t limit;    /* of the grant */
	uint64_t reported; /* the last acknowledgement said nothing of bytes from here on */
	uint32_t grant;
	uint32_t flying; /* bytes */
	uint32_t lost;   /* segments */
	uint32_t held;   /* segments */
	uint32_t echo;
	uint32_t reorder_window;
	uint64_t heard_at;
	uint64_t probe_due, loss_due, limit_lowered_at;
	uint64_t repairs;
	uint64_t asked_again_at;
	rte_be64_t cookie;
	uint8_t backoff;
	uint8_t unanswered;   /* probes */
	uint8_t first_losses; /* of the oldest segment */
	bool open;
	bool has_echo;
	bool probe;
	bool resent; /* the receiver ended the stream before this one */
	struct congestion congestion;
};

/* A place among the flows that wait for one socket's memory. */
struct line {
	struct socket *socket; /* NULL while it is not waiting */
	struct flow *next, *previous;
	uint64_t first_since;
};

struct receiver {
	struct socket *socket; /* while a message is arriving */
	struct arrival arrival;
	uint32_t filled;
	struct held *first, *last;
	uint32_t held;
	uint32_t needs; /* bytes of room, while blocked */
	uint32_t echo;
	uint32_t unacknowledged; /* bytes */
	uint64_t echo_at;
	uint64_t heard_at;
	uint64_t ack_due;
	uint64_t blocked_since;
	uint64_t resting_at, resting_since; /* where the arriving message was last seen to stand */
	uint8_t marks;
	bool has_echo;
	bool ack_now;
	bool blocked; /* the socket had no room */
	bool stalled; /* and its frames have been dropped */
	bool bulk;    /* shares the grant budget */
	bool replies; /* the application answers soon enough to carry acknowledgements */
	struct line line;
};

struct flow {
	TAILQ_ENTRY(flow) active_link;
	TAILQ_ENTRY(flow) queue_link;
	struct flow_list *queue; /* ready, unrouted or none */
	struct pair *pair;
	struct peer peer;
	uint16_t port;
	struct timer timer;
	struct route route;
	struct sender tx;
	struct receiver rx;
};

TAILQ_HEAD(flow_list, flow);

struct native {
	struct netif *netif;
	struct pair *recent; /* the last one looked up */
	/* An acknowledgement that rode on a message, put off until that has been answered. */
	struct {
		struct flow *flow;
		uint64_t arrived;
		struct wire_ack ack;
	} postponed;
	struct flow_list ready;    /* with something to send */
	struct flow_list unrouted; /* waiting for ARP */
	struct flow_list active;
	struct timers timers;
	struct slab pairs, flows, segments, held;
	uint32_t bulk_flows;
	uint32_t bucket_shift;
	struct pair **buckets;
	uint64_t hash_key;
	uint64_t cookie_key[2];
	uint64_t forgotten_until; /* no stream used since then has been forgotten */
	uint64_t sweep_due;
	uint32_t sweep_hand;
	struct native_counters count;
	struct proto proto;
	uint32_t flows_of_port[UINT16_MAX + 1];
};

/* pairs.c: the table of records. */
bool pairs_init(struct native *native, uint32_t capacity);
struct pair *pair_search(struct native *native, uint64_t key);
struct pair *pair_add(struct native *native, uint64_t key);
void pairs_sweep(struct native *native);

/* flow.c: waking a pair, its timers, and putting it back to rest. */
struct flow *flow_activate(struct native *native, struct pair *pair);
void flow_deactivate(struct native *native, struct flow *flow);
void flow_run_timers(struct native *native, struct flow *flow);

/* sender.c: the queue of messages, and how they end. */
void sender_enqueue(struct native *native, struct flow *flow, struct send *send);
void sender_append(struct flow *flow, struct send *list);
void sender_confirm(struct native *native, struct flow *flow, uint64_t delivered);
void sender_rewind(struct native *native, struct flow *flow);
void sender_restart(struct native *native, struct flow *flow);
void sender_fail_head(struct native *native, struct flow *flow, int error);
void sender_fail(struct native *native, struct flow *flow, int error);
void sender_abort(struct native *native, struct flow *flow, int error);
void sender_release(struct native *native, struct flow *flow, const struct socket *socket);

/* emit.c: frames going out. */
unsigned int emit_frames(struct native *native, struct flow *flow, unsigned int budget);
void emit_notice(struct native *native, uint16_t port, struct peer to,
		 const struct wire_notice *notice);

/* bulk.c: the frames in the middle of a long message. */
unsigned int bulk_repeat(struct native *native, struct flow *flow, unsigned int max,
			 uint64_t burst_end);

/* repair.c: acknowledgements coming in, and loss. */
void repair_take_ack(struct native *native, struct flow *flow, const struct wire_ack *ack,
		     uint64_t arrived);
void repair_find_losses(struct native *native, struct flow *flow);
uint64_t repair_probe_timeout(const struct sender *tx);

/* receiver.c: stream bytes coming in. */
uint8_t *receiver_target(const struct flow *flow, const struct wire_frame *frame);
void receiver_take(struct native *native, struct flow *flow, const struct wire_frame *frame,
		   const struct ipv4_packet *packet, bool copied);
void receiver_retry(struct native *native, struct flow *flow);
void receiver_set_bulk(struct native *native, struct receiver *rx, bool bulk);
void receiver_end(struct native *native, struct flow *flow);
void receiver_reject(struct native *native, struct flow *flow, enum wire_reason reason);

/* held.c: frames that wait. */
bool held_add(struct native *native, struct receiver *rx, struct rte_mbuf *mbuf,
	      const uint8_t *bytes, uint64_t seq, uint32_t len);
void held_drop_first(struct native *native, struct receiver *rx);
unsigned int held_ranges(const struct receiver *rx, uint64_t delivered, struct wire_range *ranges);

/* line.c: taking turns for rx.needs bytes of a socket's memory. */
bool line_allows(const struct native *native, const struct flow *flow);
void line_join(struct native *native, struct flow *flow);
void line_leave(struct native *native, struct flow *flow);
bool line_memory_is_wanted(struct socket *socket);
/* Evicts an arriving message that stands in others' way. Returns when to look again. */
uint64_t line_check_arrival(struct native *native, struct flow *flow);

/* admission.c: streams beginning and ending. */
struct pair *admit_stream(struct native *native, struct pair *pair, uint64_t key,
			  const struct wire_frame *frame);
void admission_notify(struct native *native, const struct pair *pair, uint64_t key,
		      const struct wire_data *data, enum wire_reason reason);
void admission_take_notice(struct native *native, struct pair *pair,
			   const struct wire_notice *notice);

static inline uint64_t
pair_key(uint16_t port, struct peer peer)
{
	return (uint64_t)peer.ip << 32 | (uint32_t)peer.port << 16 | port;
}

static inline struct peer
key_peer(uint64_t key)
{
	return (struct peer){key >> 32, (uint16_t)(key >> 16)};
}

static inline uint16_t
key_port(uint64_t key)
{
	return (uint16_t)key;
}

static inline struct pair *
pair_find(struct native *native, uint64_t key)
{
	return likely(native->recent->key == key) ? native->recent : pair_search(native, key);
}

static inline void
flow_dequeue(struct flow *flow)
{
	if (flow->queue != NULL)
		TAILQ_REMOVE(flow->queue, flow, queue_link);
	flow->queue = NULL;
}

static inline void
flow_enqueue(struct flow_list *queue, struct flow *flow)
{
	flow->queue = queue;
	TAILQ_INSERT_TAIL(queue, flow, queue_link);
}

/* The flow may have something to send. */
static inline void
flow_ready(struct native *native, struct flow *flow)
{
	if (flow->queue == NULL) {
		flow_enqueue(&native->ready, flow);
		native->proto.due = 0;
	}
}

static inline void
flow_wake_by(struct native *native, struct flow *flow, uint64_t due)
{
	timer_arm(&native->timers, &flow->timer, due);
	if (due < native->proto.due)
		native->proto.due = due;
}

static inline uint16_t
flow_mtu(const struct flow *flow)
{
	uint16_t limit = flow->pair->mtu_limit;

	return limit != 0 && limit < flow->route.mtu ? limit : flow->route.mtu;
}

static inline uint32_t
record_header_len(const struct send *send)
{
	return send->token != 0 ? sizeof(struct wire_token_record) : sizeof(struct wire_record);
}

static inline uint64_t
record_end(const struct send *send)
{
	return send->seq + record_header_len(send) + send->len;
}

/* One is kept back for each flow, so frames for silent peers cannot stop the rest. */
static inline uint32_t
shared_segments_left(const struct native *native)
{
	uint32_t left = slab_left(&native->segments);

	return left - RTE_MIN(left, native->flows.capacity);
}

/* The segment's bytes, from `next`, have just been sent. */
static inline void
sender_add_segment(struct sender *tx, struct segment *segment)
{
	if (tx->first == NULL)
		tx->first = segment;
	else
		tx->last->next = segment;
	tx->last = segment;
	tx->flying += segment->len;
	tx->next += segment->len;
	tx->highest = RTE_MAX(tx->highest, tx->next);
}

static inline void
segment_set_state(struct sender *tx, struct segment *segment, enum segment_state state)
{
	tx->flying +=
		((state == SEGMENT_FLYING) - (segment->state == SEGMENT_FLYING)) * segment->len;
	tx->held += (state == SEGMENT_HELD) - (segment->state == SEGMENT_HELD);
	tx->lost += (state == SEGMENT_LOST) - (segment->state == SEGMENT_LOST);
	segment->state = state;
}

#endif
