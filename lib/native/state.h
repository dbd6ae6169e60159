/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The native protocol's state. A pair is a local port and a remote address; it has one stream
 * each way. Every pair has a small record, and a pair with something to do has a flow as well.
 *
 *   send  -> sender.c -> emit.c, bulk.c -> frames     acknowledgement -> repair.c -> sender.c
 *   frame -> admission.c -> receiver.c -> socket      notice -> restart.c -> sender.c
 *
 * docs/internals/protocol.md lists the files by their jobs.
 */
#ifndef UMSG_NATIVE_STATE_H
#define UMSG_NATIVE_STATE_H

#include <errno.h>

#include "inet/hosts.h"
#include "inet/ip.h"
#include "native/backlog.h"
#include "native/counters.h"
#include "native/incoming.h"
#include "native/outgoing.h"
#include "proto/proto.h"

/* No frame stays in the network for longer. Admission relies on it. */
#define FRAME_LIFETIME (2 * SECOND)
/* How long an acknowledgement may wait for a reply to ride on. */
#define ACK_DELAY (15 * MICROSECOND)

/* The UDP ports and the version that frames are sent with. Version 0 is no path. */
struct udp_path {
	rte_be16_t local, remote;
	uint8_t version;
} __rte_packed;

/* An idle pair keeps the low bits of a time, which wrap after 18 minutes. */
#define PAIR_TIME_BITS 40
#define PAIR_TIME_MASK ((UINT64_C(1) << PAIR_TIME_BITS) - 1)

/* All that is kept of an idle pair. Stream ids are random, never 0, and in wire order. */
struct pair {
	struct table_entry entry;
	uint32_t rx_generation; /* of the socket that the stream feeds; 0 once it has ended */
	rte_be64_t tx_stream;
	uint64_t confirmed;
	rte_be64_t rx_stream;
	uint64_t delivered;
	struct flow *flow;
	uint32_t tx_generation; /* of the socket whose stream it is */
	uint32_t rtt;
	uint32_t origin;                   /* the peer's, as last heard */
	uint16_t peer_port;                /* the key has another if that is an alias */
	struct udp_path out;               /* for this stream */
	struct udp_path back;              /* to where the other stream comes from */
	uint64_t used_at : PAIR_TIME_BITS; /* while it has no flow */
	uint8_t ports_tried;               /* because of strays */
	uint8_t failure;     /* the errno of its last messages, until the peer is heard again */
	uint8_t strays : 2;  /* signs that `out` leads to a wrong engine */
	bool called : 1;     /* a request or a probe has been confirmed in this stream */
	bool follows : 1;    /* `out` changes with `back` */
	bool translated : 1; /* there is a NAT between the two */
	bool too_long : 1;   /* why the incoming stream ended */
	bool took_calls : 1; /* whether the holder that found it so did */
	bool in_use : 1;
};

static inline host_id
pair_host(const struct pair *pair)
{
	return key_peer(pair->entry.key).host;
}

/* The local one. */
static inline uint16_t
pair_port(const struct pair *pair)
{
	return key_port(pair->entry.key);
}

/* The peer as frames name it, which is never by an alias. */
static inline struct peer
pair_remote(const struct pair *pair)
{
	return (struct peer){pair_host(pair), pair->peer_port};
}

struct flow {
	TAILQ_ENTRY(flow) active_link;
	struct work work;
	struct pair *pair;
	struct peer peer;
	uint16_t port;
	struct timer timer;
	uint64_t used_at;
	struct route route;
	struct session *session; /* see flow_session() */
	uint64_t session_born_at;
	struct sender tx;
	struct receiver rx;
	struct held_share held_share;
	uint64_t bulk_until; /* it has lately carried bulk, either way */
	struct place place;
};

/* The bulk that waits for one of the netif's queues. */
struct outlet {
	const struct rte_mbuf *marker; /* the last burst's first, while it may be queued */
	unsigned int marker_depth;     /* how far back it was last seen */
	unsigned int passed;           /* steps in a row that had no time or room for bulk */
	struct backlog backlog;
};

struct native {
	struct netif *netif;
	struct sessions *sessions; /* NULL: the node has no key */
	uint64_t recent_key;       /* the last one looked up; 0: none */
	struct pair *recent;
	uint16_t node;     /* for the origin */
	bool takes_offers; /* as release 0.1.0 does; umsg-replay sets it too */
	uint32_t aliases;  /* among the pairs */
	/* An acknowledgement that rode on a message, put off until that has been answered. */
	struct {
		struct flow *flow;
		uint64_t arrived;
		struct wire_ack ack;
	} postponed;
	TAILQ_HEAD(, flow) active;
	struct timers timers;
	struct table pairs;
	struct slab flows, segments;
	uint64_t held_blocks;
	uint32_t bulk_flows;
	/* The latest short message. Its flow may be gone, and is only compared. */
	struct {
		const struct flow *flow;
		uint64_t noted_at;
	} haste;
	/* How many flows have had bulk confirmed in this period, and in the one before. */
	struct {
		uint64_t period; /* never 0 once counted */
		uint32_t count, count_before;
	} bulk_senders;
	struct outlet to_wire, to_loop;
	/* What shortcut.c has copied in the step of that time. */
	struct {
		uint64_t at;
		uint32_t bytes;
	} shortcut;
	uint64_t cookie_key[2];
	uint64_t forgotten_until; /* no stream used since then has been forgotten */
	uint64_t sweep_due;
	uint32_t sweep_hand;
	struct watch *watches; /* one beside each pair */
	struct timers watch_timers;
	uint32_t watched; /* pairs that owe farewells */
	/* A round of the pairs, to say those. */
	struct {
		uint64_t due;
		uint32_t hand, left;
		bool again;
	} farewell;
	struct native_counters count;
	struct proto proto;
	uint32_t flows_of_port[UINT16_MAX + 1];
};

static inline struct native *
native_of(struct proto *proto)
{
	return container_of(proto, struct native, proto);
}

static inline void
native_count_bad_sum(struct native *native, const struct ip_packet *packet)
{
	if (ip_sum_unfinished(packet, ((const struct rte_udp_hdr *)packet->l4)->dgram_cksum))
		native->count.drop_checksum_unfinished++;
	else
		native->count.drop_checksum++;
}

/* The flow may have something to send. */
static inline void
flow_ready(struct native *native, struct flow *flow)
{
	if (flow->work.list == NULL) {
		work_move(&flow->work, &native->proto.ready);
		native->proto.due = 0;
	}
}

static inline void
flow_wake_by(struct native *native, struct flow *flow, uint64_t due)
{
	proto_arm(&native->proto, &native->timers, &flow->timer, due);
}

/* One is kept back for each flow, so frames for silent peers cannot stop the rest. */
static inline uint32_t
shared_segments_left(const struct native *native)
{
	uint32_t left = slab_left(&native->segments);

	return left - RTE_MIN(left, native->flows.capacity);
}

#endif
