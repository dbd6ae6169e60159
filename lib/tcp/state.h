/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A connection has up to three parts, and each field lives in exactly one of them:
 *
 *   dormant   record                    all that is needed to carry on from silence
 *   suspended record + backlog          and unfinished work: messages under way, a timer
 *   active    record + backlog + conn   and what makes it fast: route, congestion, SACK
 *
 * A conn holds nothing that cannot be lost, so any one can be taken for another connection, and
 * activation never fails. It follows that no conn pointer survives a call of tcp_activate().
 *
 *   segment -> splinter.c --data--> stream.c -> socket        send -> sendq.c -> output.c
 *                 |  '--header--> headers.c -> recovery.c
 *                 '--anything unusual--> input.c -> open.c, receive.c, recovery.c, close.c
 *
 * A module includes only those that come after it here:
 *
 *   the engine's calls   tcp, step, splinter, handover, backlog_handover
 *   the protocol         input, open, output, bare, emit, receive, close
 *   the active set       active
 *   the sender's books   headers, recovery, timeouts
 *   parts                iss, reply, stream, table, withheld
 *   types                state, cubic, sendq, segment, counters, params
 *
 * Names of sequence variables are those of RFC 9293.
 */
#ifndef UMSG_TCP_STATE_H
#define UMSG_TCP_STATE_H

#include <sys/queue.h>

#include "base/held.h"
#include "base/siphash.h"
#include "inet/hosts.h"
#include "proto/proto.h"
#include "tcp/counters.h"
#include "tcp/cubic.h"
#include "tcp/params.h"
#include "tcp/segment.h"
#include "tcp/sendq.h"

#define WINDOW_MAX (1u << 20)
#define WINDOW_SCALE 5
/* A peer cannot make us spend a frame on every few bytes. */
#define MSS_MIN 64
/* Most bytes that are ever sent and unacknowledged. */
#define FLIGHT_MAX (4u << 20)
/* The unit of timestamps and of record.touched is 2^20 ns, about a millisecond. */
#define TICK_SHIFT 20
#define ISS_LEADS 1024
#define COOKIE_GROUPS 65536

enum state {
	CLOSED, /* off the wire; the socket may still be owed data and events */
	QUEUED, /* to be opened when an earlier connection with the same key has ended */
	SYN_SENT,
	SYN_RECEIVED,
	ESTABLISHED,
	FIN_WAIT_1,
	FIN_WAIT_2,
	CLOSE_WAIT,
	CLOSING,
	LAST_ACK,
	TIME_WAIT,
};

/* Records are named by their position, from 1. */
struct record_list {
	uint32_t first;
	uint32_t last;
	uint32_t count;
};

struct record {
	struct table_entry entry;
	uint32_t snd_una;
	struct backlog *backlog; /* NULL while dormant */
	uint32_t prev, next;     /* while dormant, in the holder's list or that of TIME-WAIT */
	uint32_t rcv_nxt;
	uint32_t rcv_edge; /* where the receive window ends; it never moves back */
	uint32_t ts_recent;
	uint32_t touched; /* the tick of the last valid segment or late delivery */
	uint32_t srtt;    /* ns; 0 until measured */
	uint32_t ecn : 1;
	uint32_t cwr_due : 1; /* the next new data says that the window has shrunk */
	uint32_t owed : 30;   /* messages (on stream://, bytes) delivered and not yet answered */
	uint16_t holder;
	uint16_t mss;     /* the peer's */
	uint16_t snd_wnd; /* before scaling */
	uint16_t state : 4;
	uint16_t snd_scale : 4;
	uint16_t scaled : 1;
	uint16_t sack : 1;
	uint16_t timestamps : 1;
	uint16_t passive : 1;
	uint16_t closing : 1;    /* send FIN after what is queued */
	uint16_t follows : 1;    /* an earlier connection with this key may have more to deliver */
	uint16_t slow_acks : 1;  /* the peer delays the acknowledgement of a lone segment */
	uint16_t black_hole : 1; /* a short segment has got through where full ones did not */
};

_Static_assert(sizeof(struct record) == 64, "a dormant connection is one cache line");

/* A message whose bytes are arriving in several segments. */
struct assembly {
	struct arrival arrival;
	uint64_t progress_at;
	uint32_t filled;
	uint8_t prefix[PREFIX_LEN];
	uint8_t prefix_len;
	bool reserved;
};

struct backlog {
	struct conn *conn; /* NULL while suspended */
	struct record *record;
	struct holder *holder;
	struct timer timer;
	/* Sending: */
	struct sendq sendq;
	uint64_t retransmit_at;
	uint64_t silent_since;
	uint32_t snd_nxt;
	uint8_t attempts;         /* expiries of retransmit_at since the last progress */
	uint8_t unanswered;       /* those that count towards giving up */
	uint32_t earlier_rcv_nxt; /* of the TIME-WAIT that this opening has replaced */
	bool reopened;
	bool syn_due;
	bool output_due; /* while suspended, stands for a place on proto.ready */
	bool lost_data;  /* bytes were thrown away, so end with RST and not FIN */
	/* Receiving: */
	uint64_t ack_at;
	struct held held;
	uint8_t events; /* a bit for each peer_event that the socket is owed */
	bool overrun;   /* bytes in the window were dropped; it reads as zero */
	int status;     /* of PEER_RESET */
	struct waiter waiter;
	struct assembly assembly;
	TAILQ_ENTRY(backlog) busy_link;
};

TAILQ_HEAD(backlog_list, backlog);

/* What the splinter leaves for the protocol half. A later header covers all earlier ones. */
struct header {
	uint64_t arrived;
	uint32_t seq;
	uint32_t ack;
	uint32_t ts_echo;
	uint16_t window;
	bool waiting;
	struct work work; /* in no list once its acknowledgement has been seen to */
};

struct congestion {
	uint32_t window;
	uint32_t threshold;
	struct cubic cubic;
	uint32_t marked_until; /* while `marked`, more marks belong to the same congestion */
	uint32_t rttvar;
	uint64_t timed_at;  /* when the segment that ends at timed_seq left; NEVER if none */
	uint64_t resent_at; /* the last retransmission since then, or timed_at */
	uint32_t timed_seq;
	/* While recovering, what is before `lost` and not SACKed is sent again, from `resend`. */
	uint32_t recover;
	uint32_t lost;
	uint32_t resend;
	uint32_t resent_at_nxt; /* snd_nxt at the last retransmission */
	uint32_t undo_window;   /* 0: the last recovery cannot be undone */
	uint32_t undo_bytes;    /* retransmitted, and not reported as duplicates */
	uint32_t repairs;
	uint8_t dupacks;
	uint8_t reordering; /* doublings of the patience with a gap */
	bool recovering;
	bool marked;
	bool probed_alone;
	bool sacks_missing;   /* they were agreed on, but something removes them */
	bool short_due;       /* a short copy is to follow `forced` */
	uint16_t suspect_len; /* of a segment that timed out, while a short one stands in for it */
	struct range forced;  /* to be sent again, whatever the windows say */
};

struct conn {
	struct tcp *tcp;
	struct record *record; /* NULL in a free slot */
	struct backlog *backlog;
	struct holder *holder;
	uint64_t used_at;
	struct header header;
	struct work work;
	uint32_t mss; /* data in a full segment */
	uint32_t ts_offset;
	uint32_t snd_wl1;
	uint32_t last_ack;     /* rcv_nxt as last sent */
	uint32_t renew_window; /* the window is worked out again when it falls to this */
	uint32_t fin_seq;
	bool fin_seen;
	bool probe_due;
	bool echo_marks;   /* every ACK has ECE, until the peer answers with CWR */
	bool ack_unrouted; /* one is owed as soon as there is a route */
	bool replies;      /* the application has been answering before an ACK was needed */
	uint64_t challenge_after;
	struct range latest;    /* to be SACKed first */
	struct range duplicate; /* to be reported (RFC 2883) */
	struct congestion cc;
	struct route route;
	struct ranges sacked;
	struct ranges received; /* out of order */
};

/* A socket's connections. It lasts as long as they do, which may be longer than the socket. */
struct holder {
	struct socket *socket; /* NULL after release */
	bool bound;
	bool reset_unclosed;
	uint32_t records;
	uint32_t backlogs;
	uint32_t half_open; /* of those */
	struct held_share held_share;
	uint64_t timeout;
	struct timer timer;
	struct record_list dormant; /* longest first */
	struct backlog_list busy;
	struct worklist headers; /* waiting for the application to ask */
};

/* Sends that have failed, and whose memory the port may still read. */
struct withheld {
	struct send *first, *last;
	uint64_t check_at;
	uint64_t pressed; /* a clock that runs only while the port is being asked to let go */
};

struct tcp {
	struct netif *netif;
	struct tcp_counters count;
	struct table table;
	struct slab backlogs, conns, holders;
	uint32_t limit; /* records beyond it are spares */
	uint64_t secret[2];
	struct timers backlog_timers, holder_timers;
	struct worklist headers; /* waiting for an idle step */
	struct record_list time_wait;
	struct withheld withheld;
	uint32_t half_open;
	uint32_t half_open_max;     /* further SYNs are answered with cookies */
	uint32_t ack_tolerance_min; /* bytes by which any segment's ACK may be stale */
	uint64_t timestamp_life;    /* how long ts_recent rules out older timestamps */
	uint32_t eviction_hand;
	uint64_t cookies_until;
	uint32_t iss_leads[ISS_LEADS]; /* how far first sequence numbers are ahead of the clock */
	uint32_t cookie_generations[COOKIE_GROUPS];
	uint8_t gathered[UINT16_MAX]; /* a coalesced segment that cannot be read in its chain */
	struct proto proto;
};

static inline struct tcp *
tcp_of(struct proto *proto)
{
	return container_of(proto, struct tcp, proto);
}

/* Counts the reason when it returns false. */
static inline bool
tcp_check_sum(struct tcp *tcp, const struct ip_packet *packet)
{
	if (likely(ip_intact(packet)))
		return true;
	if (ip_sum_unfinished(packet, ((const struct rte_tcp_hdr *)packet->l4)->cksum))
		tcp->count.drop_checksum_unfinished++;
	else
		tcp->count.drop_checksum++;
	return false;
}

/* A secret hash of a key. */
static inline uint64_t
tcp_hash(const struct tcp *tcp, uint64_t key)
{
	uint64_t fingerprint = key_fingerprint(tcp->netif, key);

	return siphash(tcp->secret, &fingerprint, 1);
}

static inline uint32_t
tcp_tick(const struct tcp *tcp)
{
	return tcp->netif->now >> TICK_SHIFT;
}

/* The same for every connection with one host, so that its TIME-WAITs see our clock go on. */
static inline uint32_t
tcp_timestamp_offset(const struct tcp *tcp, uint64_t key)
{
	/* No connection has this key, whose ports are 0. */
	return tcp_hash(tcp, key_of((struct peer){.host = key_peer(key).host}, 0));
}

/* When a record will have been untouched for `span`; now, if it has been. */
static inline uint64_t
record_idle_at(const struct tcp *tcp, const struct record *record, uint64_t span)
{
	uint32_t ticks = tcp_tick(tcp) - record->touched;
	uint64_t idle = (uint64_t)(ticks > 0 ? ticks - 1 : 0) << TICK_SHIFT;

	return tcp->netif->now + (idle < span ? span - idle : 0);
}

static inline bool
record_synchronized(const struct record *record)
{
	return record->state >= ESTABLISHED;
}

/* Whether our FIN is sent and not acknowledged. */
static inline bool
record_fin_in_flight(const struct record *record)
{
	return record->state == FIN_WAIT_1 || record->state == CLOSING || record->state == LAST_ACK;
}

/* Whether the peer may still send data. */
static inline bool
record_receiving(const struct record *record)
{
	return record->state >= ESTABLISHED && record->state <= FIN_WAIT_2;
}

static inline bool
record_sending(const struct record *record)
{
	return record->state == ESTABLISHED || record->state == CLOSE_WAIT;
}

static inline bool
record_ended(const struct record *record)
{
	return record->state == CLOSED || record->state == TIME_WAIT;
}

static inline uint64_t
conn_now(const struct conn *conn)
{
	return conn->tcp->netif->now;
}

static inline uint32_t
conn_flight(const struct conn *conn)
{
	return conn->backlog->snd_nxt - conn->record->snd_una;
}

/* Starts timing what has just been sent, unless something is being timed. */
static inline void
conn_time_segment(struct conn *conn)
{
	if (conn->cc.timed_at != NEVER)
		return;
	conn->cc.timed_at = conn->cc.resent_at = conn_now(conn);
	conn->cc.timed_seq = conn->backlog->snd_nxt;
}

/* Called before a connection leaves its state, or stops being passive. */
static inline void
conn_end_half_open(struct conn *conn)
{
	bool counted = conn->record->passive && conn->record->state == SYN_RECEIVED;

	conn->tcp->half_open -= counted;
	conn->holder->half_open -= counted;
}

/* Notes an event, which follows the data that has been received. */
static inline void
conn_note_event(struct conn *conn, enum peer_event event)
{
	if (conn->holder->bound)
		conn->backlog->events |= 1 << event;
}

/* Whether it waits for room in the socket. */
static inline bool
backlog_blocked(const struct backlog *backlog)
{
	return backlog->waiter.socket != NULL;
}

/* Has the backlog's timer fire no later than `due`. */
static inline void
backlog_arm(struct tcp *tcp, struct backlog *backlog, uint64_t due)
{
	proto_arm(&tcp->proto, &tcp->backlog_timers, &backlog->timer, due);
}

/* Has this step's output look at the connection. */
static inline void
conn_want_output(struct conn *conn)
{
	work_move(&conn->work, &conn->tcp->proto.ready);
	conn->tcp->proto.due = 0;
}

static inline void
conn_want_ack(struct conn *conn)
{
	conn->backlog->ack_at = 0;
	conn_want_output(conn);
}

/* Of IP and TCP, with no options. */
static inline uint32_t
tcp_headers_len(const struct tcp *tcp, uint64_t key)
{
	return host_ip_len(tcp->netif, key_peer(key).host) + sizeof(struct rte_tcp_hdr);
}

/* The longest segment that this node can receive from the peer. */
static inline uint32_t
tcp_own_mss(const struct tcp *tcp, uint64_t key)
{
	return tcp->netif->conf.mtu - tcp_headers_len(tcp, key);
}

/* The socket that takes a new connection, or NULL. */
static inline struct socket *
tcp_listener(const struct tcp *tcp, uint64_t key)
{
	struct socket *socket = tcp->proto.ports[key_port(key)];

	return socket_hears(socket, tcp->netif, key_peer(key).host) ? socket : NULL;
}

#endif
