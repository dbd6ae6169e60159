/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a protocol sees of whoever holds a port: an application's channel, the lossless link or a
 * replay. No call here re-enters the protocol.
 */
#ifndef UMSG_PROTO_SOCKET_H
#define UMSG_PROTO_SOCKET_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/timers.h"

#define SEND_PIECES 4
/* A message up to this long needs no memory of its own, at either end. */
#define SEND_INLINE_MAX 48

/* Names an entry in the table of inet/hosts.h; never 0. Whoever keeps one holds a reference. */
typedef uint32_t host_id;

struct peer {
	host_id host;
	uint16_t port;
};

/* A peer and a local port, as one word. */
static inline uint64_t
key_of(struct peer peer, uint16_t local_port)
{
	return (uint64_t)peer.host << 32 | (uint32_t)peer.port << 16 | local_port;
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

/* What a message is to a call. */
enum call_part {
	CALL_NONE,
	CALL_REQUEST,
	CALL_REPLY,
	CALL_PROBE, /* has no bytes, and is confirmed without being delivered */
};

/*
 * The status of a request or a probe that is confirmed, and is the first in its stream. Earlier
 * requests to that peer may have gone to a holder that is no more, or lost their replies.
 */
#define CONFIRMED_ANEW (-ESTALE)

/*
 * A message going out, or a run of them (run.h). It is the protocol's from proto_ops.send until
 * socket_ops.complete.
 */
struct send {
	struct send *next; /* for the protocol's use, like the next three */
	uint64_t seq;
	uint64_t stamp;
	void *owner;
	struct socket *socket;
	struct peer to;
	uint32_t len;
	uint32_t ready; /* bytes that may be read; below `len` while it is being written */
	uint8_t pieces; /* 0: the bytes are in `data` */
	bool is_run;
	union {
		uint16_t messages; /* in a run, as whoever wrote it says */
		uint8_t part;      /* see send_part() */
	};
	union {
		uint32_t placed; /* with a token, how many of the last bytes go to its buffer */
		uint32_t walked; /* in a run, where some record starts */
	};
	uint64_t token; /* or a call's id; 0: neither */
	union {
		uint8_t data[SEND_INLINE_MAX];
		struct {
			const uint8_t *base[SEND_PIECES]; /* a client may be changing these bytes */
			uint32_t len[SEND_PIECES];
		} piece;
	};
};

static inline enum call_part
send_part(const struct send *send)
{
	return send->token != 0 ? send->part : CALL_NONE;
}

/* Some whole records of a run. */
struct run_part {
	uint32_t len;
	uint32_t messages;
};

/* A message coming in over several frames. It stays at one address from reserve to its end. */
struct arrival {
	/* Set by the protocol: */
	struct peer from;
	uint32_t len;
	uint32_t placed; /* bytes for the token's buffer, which follow the `len` */
	uint64_t token;  /* 0: none */
	uint64_t call;   /* its id, if `part` is not CALL_NONE */
	uint8_t part;
	/* Set by the socket: */
	uint8_t *data;
	uint8_t *place; /* NULL, even partway, when the placed bytes are to be thrown away */
	uintptr_t handle;
	uint32_t announced;
	TAILQ_ENTRY(arrival) link; /* in room_queue.arrivals */
};

/* A peer whose next message or event has found no room. All zeros is one that is not waiting. */
struct waiter {
	struct socket *socket;
	TAILQ_ENTRY(waiter) link;
	uint64_t since;
	uint32_t len;
	bool needs_memory; /* and not just a place among the deliveries */
};

/* Who waits for a socket's room. Protocols join through delivery.h; engine/scheduler.c decides. */
struct room_queue {
	uint32_t passing_max;  /* a longer message must join the queue, whatever room there is */
	struct waiter *served; /* is exempt from that, during proto_ops.retry */
	struct waiter *next_try;
	TAILQ_HEAD(, waiter) waiters;
	TAILQ_HEAD(, arrival) arrivals;
	struct timer timer;
	uint64_t progress_at;
	/* Begins anew with each waiter that comes first. */
	struct {
		uint64_t since;
		uint64_t behind_since, behind_until; /* the reader; 0 while it is not behind */
		uint32_t backlog_end;
	} first;
};

enum peer_event {
	PEER_OPENED,
	PEER_CLOSED,
	PEER_RESET,
};

struct loader;
struct saver;

/* A call that returns false found no room and changed nothing. Use it through delivery.h. */
struct socket_ops {
	/* Delivers a message that lies whole in a checked frame. */
	bool (*deliver)(struct socket *socket, struct peer from, const uint8_t *data, uint32_t len);
	/*
	 * Optional. Delivers the leading records of a checked frame (run.h), while they are whole,
	 * find room and have no message over `longest`. Returns the bytes and messages it took.
	 */
	struct run_part (*deliver_run)(struct socket *socket, struct peer from,
				       const uint8_t *records, uint32_t len, uint32_t longest);
	/*
	 * Optional. Delivers part of a call that lies whole at `data`, if it needs no memory. With
	 * NULL, says that a reply was too long. Only the protocol's fields of `call` are set.
	 */
	bool (*deliver_call)(struct socket *socket, const struct arrival *call,
			     const uint8_t *data);
	bool (*reserve)(struct socket *socket, struct arrival *arrival);
	/* The first `filled` bytes are checked. Call it only if socket.partial is set. */
	void (*progress)(struct socket *socket, struct arrival *arrival, uint32_t filled);
	/* Ends an arrival by delivering it. `len` may have been lowered since reserve. */
	bool (*commit)(struct socket *socket, struct arrival *arrival);
	/* Ends an arrival without delivering it. */
	void (*abandon)(struct socket *socket, struct arrival *arrival);
	/* Roughly how many bytes could be taken now; 0 if no message could be delivered. */
	uint64_t (*room)(struct socket *socket);
	/* Optional. How many deliveries have not been read, and in `read` how many have. */
	uint32_t (*unread)(struct socket *socket, uint32_t *read);
	/* Queued in order with messages. Call it only if socket.peer_events is set. */
	bool (*event)(struct socket *socket, struct peer peer, enum peer_event event, int status);
	/* A send is confirmed (0) or has failed (a negative errno). */
	void (*complete)(struct send *send, int status);
	/* Needed with runs. The same for the first messages of one, which have been cut off it. */
	void (*complete_part)(struct send *run, struct run_part part, int status);
	/* Optional. If the port can read a send's `bytes`, returns a reference for one mbuf. */
	struct rte_mbuf_ext_shared_info *(*pin)(struct socket *socket, const uint8_t *bytes);
	/* Needed for a handover. Use them through proto/handover.h. */
	void (*save_send)(struct saver *saver, const struct send *send);
	struct send *(*load_send)(struct loader *loader, struct socket *socket);
	void (*save_arrival)(struct saver *saver, const struct socket *socket,
			     const struct arrival *arrival);
	bool (*load_arrival)(struct loader *loader, struct socket *socket, struct arrival *arrival);
};

enum socket_headers {
	HEADERS_WHEN_IDLE,
	HEADERS_AT_ONCE,
	HEADERS_ON_REQUEST,
};

struct socket {
	const struct socket_ops *ops;
	uint64_t timeout;
	uint64_t keepalive; /* 0: off */
	uint32_t max_message;
	uint16_t port;
	uint8_t headers; /* an enum socket_headers */
	bool unframed;   /* stream:// */
	bool partial;
	bool peer_events;
	bool takes_calls;
	bool host_down;   /* it wants -EHOSTDOWN for a host with no node */
	bool shares_port; /* with other such sockets, its workers; only the native protocol's can */
	bool ipv4_only;   /* its holder could not answer any other peer */
	bool reset_unclosed; /* unbinding resets the connections that it has not closed */
	uint64_t copied_bytes, attached_bytes; /* by send_copy() and send_attach() */
	/* Set by proto_bind(): */
	uint32_t generation; /* tells this holder of the port from earlier ones; never 0 */
	uint32_t number;     /* in a handover, from 1 */
	struct socket *next_worker;
	uint64_t bound_at;
	struct proto *proto;
	struct room_queue queue;
	void *state; /* for the protocol's use */
};

/* Copies ready bytes of a message and returns their partial checksum. */
uint32_t send_copy(const struct send *send, uint32_t offset, uint8_t *to, uint32_t len);

/* Where bytes of a message are, or NULL unless they lie in one piece. */
const uint8_t *send_bytes(const struct send *send, uint32_t offset, uint32_t len);

#endif
