/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef RTE_UMSG_H
#define RTE_UMSG_H

/**
 * @file
 * Reliable messages between applications, through a umsg node.
 *
 * Calls return 0, or a count where they say so, or a negative errno. A timeout_ms of -1 waits
 * and 0 does not; a call that runs out of time returns -EAGAIN. Any call on an endpoint can
 * return -EPIPE, which means that the node is gone: close the endpoint and open another. With
 * RTE_UMSG_F_REATTACH the library does that by itself.
 *
 * One thread uses an endpoint at a time, and it can be any; a call that meets another thread's
 * returns -EUSERS. RTE_UMSG_F_THREAD_SAFE lifts that rule. An endpoint ends with the process that
 * opened it, and in a forked child every call on it returns -ECHILD.
 */

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An endpoint: one port of one transport on a node. */
struct rte_umsg_ep;

/* Addresses */

enum rte_umsg_transport {
	RTE_UMSG_NATIVE, /**< "10.0.0.2:7000" or "umsg://..." */
	RTE_UMSG_TCP,    /**< "tcp://...": a 4-byte big-endian length before each message */
	RTE_UMSG_STREAM, /**< "stream://...": TCP with no framing */
	RTE_UMSG_UDP,    /**< "udp://...": unreliable datagrams */
};

/** A plain value with no padding: copy it, hash it, or compare it with memcmp(). */
struct rte_umsg_addr {
	uint8_t ip[16];    /**< Network order. IPv4 takes the first 4 bytes; the rest are 0. */
	uint16_t port;     /**< Host order. */
	uint8_t family;    /**< 4 or 6. */
	uint8_t transport; /**< An rte_umsg_transport. */
};

/** Room for any address as text. */
#define RTE_UMSG_ADDR_STRLEN 64

/**
 * Parse "[TRANSPORT://][HOST:]PORT", where HOST is as in "10.0.0.2:7000" or "[fd00::2]:7000".
 * Letter case and surrounding white space do not matter. With no host, the address means this node.
 * @return 0, -EINVAL or -EPROTONOSUPPORT (unknown transport).
 */
int rte_umsg_addr_parse(const char *text, struct rte_umsg_addr *addr);

/**
 * Like rte_umsg_addr_parse(), but the host may be a name, which getaddrinfo() looks up. That may
 * block. It takes an IPv4 address if the name has one, unless the name stands in brackets; and of
 * several, the first that is not a loopback one.
 * @return 0, an error of rte_umsg_addr_parse(), -ENXIO (no such name), -ENODATA (the name has no
 *   address that umsg can use), -EREMOTEIO (the name server failed; try again) or -ENOMEM.
 */
int rte_umsg_addr_resolve(const char *text, struct rte_umsg_addr *addr);

/** Write an address as rte_umsg_addr_parse() reads it. @return 0, -EINVAL or -ENOSPC. */
int rte_umsg_addr_format(const struct rte_umsg_addr *addr, char *text, size_t size);

/* Endpoints */

/** rte_umsg_poll() reports native peers and TCP connections that open, close and fail. */
#define RTE_UMSG_F_PEER_EVENTS (1u << 0)
/** rte_umsg_poll() reports the part of a long message that has arrived. */
#define RTE_UMSG_F_PARTIAL (1u << 1)
/** rte_umsg_send() copies a whole message before the engine sees any of it. */
#define RTE_UMSG_F_NO_PIPELINING (1u << 2)
/**
 * When the endpoint closes or its process dies, TCP connections that rte_umsg_peer() has not
 * closed are reset, so that the peer cannot take a crash for the end of the data.
 */
#define RTE_UMSG_F_RESET_UNCLOSED (1u << 3)
/** Every peer has family 4. To IPv6 hosts the port is closed, and sends give -EAFNOSUPPORT. */
#define RTE_UMSG_F_IPV4_ONLY (1u << 4)
/**
 * Outlive the node. Calls wait for the next node of that name as they would for a slow peer, and
 * rte_umsg_open() waits for the first, for 30 s or `timeout_ms` if that is longer. The endpoint
 * keeps its port, its descriptor, its unread messages and all memory that it has lent. Unconfirmed
 * messages fail, and tokens end, with -ECONNRESET. Calls give -EPIPE only if the next node refuses
 * the endpoint. Any call may move allocated and registered memory to new pages at the same
 * address, so no other thread may write to that memory during a call. Not for inline endpoints.
 */
#define RTE_UMSG_F_REATTACH (1u << 5)
/** The program will not use rte_umsg_reply(), so calls to it fail at once, with -EOPNOTSUPP. */
#define RTE_UMSG_F_NO_CALLS (1u << 6)
/**
 * Threads may use the endpoint at once. Each call takes a lock, and gives it up while it waits. A
 * thread that waits cannot be cancelled: use rte_umsg_interrupt().
 */
#define RTE_UMSG_F_THREAD_SAFE (1u << 7)
/**
 * Share a native port with up to 63 other endpoints of this user that have the flag, in any threads
 * or processes. Each peer stays with one of them. Such a worker answers calls, but makes none. On
 * another transport, or a node of release 0.1.0, rte_umsg_open() gives -EOPNOTSUPP.
 */
#define RTE_UMSG_F_SHARE_PORT (1u << 8)
/**
 * A native message to a host with no node fails with -EHOSTDOWN, so -ECONNREFUSED shows that a node
 * has answered. A node of release 0.1.0 ignores this flag on its own endpoints.
 */
#define RTE_UMSG_F_HOST_DOWN (1u << 9)

/** When the headers of received TCP segments are processed. A deadline bounds every wait. */
enum rte_umsg_headers {
	RTE_UMSG_HEADERS_WHEN_IDLE,
	RTE_UMSG_HEADERS_AT_ONCE,
	RTE_UMSG_HEADERS_ON_REQUEST, /**< See rte_umsg_process_headers(). */
};

/** Options of an endpoint. Start from all zeros: 0 is each field's default. */
struct rte_umsg_conf {
	uint32_t flags;        /**< RTE_UMSG_F_*. */
	uint32_t max_message;  /**< Longest message either way: 16 MiB, at most 1 GiB. */
	uint64_t send_memory;  /**< Bytes for unconfirmed messages: as recv_memory, but growing. */
	uint64_t recv_memory;  /**< Bytes for unreleased messages: 2 * max_message + 2 MiB. */
	uint32_t queue_depth;  /**< Messages under way, each way: 4096; from 64 to 32768. */
	uint32_t timeout_ms;   /**< Silence after which a peer is given up: 5000. */
	uint32_t keepalive_ms; /**< Idle time before a peer is probed: never. */
	uint32_t headers;      /**< An rte_umsg_headers. */
	/** Steps an engine that runs in this thread. rte_pmd_umsg_inline() sets it. */
	void (*step)(void *arg, int receive);
	void *step_arg;
	uint64_t reserved[9]; /**< For later options; must be 0. */
};

/**
 * Attach to a node and bind a port.
 * @param node The node's name. NULL takes $UMSG_NODE, else "default".
 * @param local A local address such as "7000" or "tcp://:7000". NULL or port 0 takes a free one.
 *   Peers of both families reach it, whichever of the node's addresses this names.
 *   rte_umsg_addr_format() makes one of a struct rte_umsg_addr.
 * @param conf NULL gives the defaults.
 * @return 0, -ENOENT (no such node), -EACCES, -EADDRINUSE, -EADDRNOTAVAIL (not the node's IP),
 *   -EAFNOSUPPORT (the node has no address of the family that `local` or the flags ask for),
 *   -EPERM (a port below 1024 on a node that shares its NIC with the kernel),
 *   -EINVAL (rte_umsg_open_check() says why), an error of rte_umsg_addr_parse(), -ENAMETOOLONG
 *   (the socket's path), -ENOMEM, -EDQUOT (this user's memory limit), -EMFILE, -ETIMEDOUT (the node
 *   does not answer), -EPIPE (it stopped meanwhile), -EPROTO (the library and the node have
 *   different channel versions) or -EXDEV (`conf` is inline, and the node is in another process).
 */
int rte_umsg_open(const char *node, const char *local, const struct rte_umsg_conf *conf,
		  struct rte_umsg_ep **ep);

/**
 * Check the arguments of rte_umsg_open(), without asking the node.
 * @return NULL, or a constant text that starts with the name of the wrong argument or field.
 */
const char *rte_umsg_open_check(const char *node, const char *local,
				const struct rte_umsg_conf *conf);

/**
 * Flush for a bounded time, then free the endpoint and all memory that it lent. It does not wait
 * for the requests of calls, which the node may still deliver.
 * @return What rte_umsg_flush() would, but no failure that a call or an event has reported; or
 *   -ECANCELED if a message from rte_umsg_begin() is unfinished. Only -EUSERS leaves the endpoint
 *   open. After -EAGAIN the node goes on sending, until a timeout passes with no progress. A forked
 *   child frees only its own copy.
 */
int rte_umsg_close(struct rte_umsg_ep *ep);

/**
 * Give the address at which peers reach this endpoint. It is the node's IPv6 one if `local` had
 * that family, as "[::]:7000" does, or if the node has no other. It changes when the node's does.
 */
int rte_umsg_local(const struct rte_umsg_ep *ep, struct rte_umsg_addr *addr);

/**
 * Return a descriptor for poll() and epoll, owned by the endpoint.
 *
 * It is readable while a message or an event waits, and once when a send fails or when a send or a
 * flush that returned -EAGAIN is worth another try. It goes quiet when rte_umsg_recv() or
 * rte_umsg_poll() has found nothing more. An inline endpoint has none: -EOPNOTSUPP.
 */
int rte_umsg_fd(struct rte_umsg_ep *ep);

/**
 * End every wait on the endpoint with -EINTR, or if there is none, the next one. Any thread or
 * signal handler may call this until rte_umsg_close() begins. A call that need not wait, or has a
 * timeout of 0, is not affected.
 */
int rte_umsg_interrupt(struct rte_umsg_ep *ep);

/** Say what an error from this library means, and what cures it. */
const char *rte_umsg_strerror(int error);

/** Give a node's statistics as JSON text, which the caller frees with free(). */
int rte_umsg_stat(const char *node, char **json);

/* The simple tier */

/** A received message. */
struct rte_umsg_msg {
	struct rte_umsg_addr from;
	uint32_t reserved;
	void *data; /**< Aligned to 16 bytes, and valid until rte_umsg_release(). */
	size_t len;
};

/**
 * Queue a copy of a message.
 * @return 0, -EAGAIN, -EMSGSIZE, -EINVAL, or -EAFNOSUPPORT (IPv6, on an endpoint or a node that
 *   knows only IPv4). After an earlier message to the same peer has failed,
 *   one call returns that failure instead of sending, unless rte_umsg_flush() has since reported a
 *   failure, that peer's has been collected by name, or a message from it has been read.
 */
int rte_umsg_send(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, const void *data,
		  size_t len, int timeout_ms);

/**
 * Borrow the next message. Failed sends are reported by rte_umsg_flush(), never here.
 * @return 0, -EAGAIN, or -ENOBUFS when 65,536 short messages are unreleased.
 */
int rte_umsg_recv(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg, int timeout_ms);

/** Give a message back, in any order. This clears msg->data, so a second call does nothing. */
void rte_umsg_release(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg);

/**
 * Wait until every message sent so far is confirmed or has failed.
 * @return 0, -EAGAIN, or the first failure since the last one that this call reported:
 *   -ECONNREFUSED, -EHOSTUNREACH, -ETIMEDOUT, -ECONNRESET, -EMSGSIZE (over the peer's limit),
 *   -EKEYREJECTED (the two nodes share no key) or -EHOSTDOWN (see RTE_UMSG_F_HOST_DOWN).
 */
int rte_umsg_flush(struct rte_umsg_ep *ep, int timeout_ms);

/**
 * Wait until every message sent so far to one peer is confirmed or has failed.
 * @return 0, -EAGAIN, or the peer's failure, which it takes from rte_umsg_failures().
 */
int rte_umsg_flush_peer(struct rte_umsg_ep *ep, const struct rte_umsg_addr *peer, int timeout_ms);

/**
 * Send a request, and borrow its reply until rte_umsg_release(). Other messages wait for
 * rte_umsg_recv(). The request is delivered at most once, and after an error it may have been, or
 * may yet be. A reply that comes after its call has ended is dropped.
 * @return 0; -EAGAIN; an error of rte_umsg_send(); one of rte_umsg_flush(), as soon as the request
 *   fails or its server is found to be gone; -EMSGSIZE (the reply is over this endpoint's limit);
 *   -EOPNOTSUPP (one end takes no calls: it is not native, is of release 0.1.0, or has
 *   RTE_UMSG_F_NO_CALLS); -ENOBUFS (too many other messages wait to be received); or the server's
 *   refusal, as in rte_umsg_refuse().
 */
int rte_umsg_call(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, const void *data,
		  size_t len, struct rte_umsg_msg *reply, int timeout_ms);

/**
 * Queue a copy of the reply to a message that has not been released. Requests may be answered in
 * any order. If the message was no call, this is rte_umsg_send() to its sender.
 * @return As rte_umsg_send(), but the reply to a call is not held back by an earlier failure.
 */
int rte_umsg_reply(struct rte_umsg_ep *ep, const struct rte_umsg_msg *request, const void *data,
		   size_t len, int timeout_ms);

/**
 * Answer a request that has not been released with an error, in place of a reply.
 * @param error A negative errno. The call fails with it if it is -EBUSY, -ENOSPC or -EBADRQC (the
 *   request is not understood), and otherwise with -EREMOTE. Nothing else ends a call with those.
 * @return As rte_umsg_reply(); -EINVAL if the message was no call.
 */
int rte_umsg_refuse(struct rte_umsg_ep *ep, const struct rte_umsg_msg *request, int error,
		    int timeout_ms);

/** Say whether a message that has not been released is the request of a call. @return 1 or 0. */
int rte_umsg_is_request(const struct rte_umsg_msg *msg);

/** A peer to which a message has failed. */
struct rte_umsg_failure {
	struct rte_umsg_addr peer; /**< As in rte_umsg_msg.from, however the send spelt it. */
	int32_t error;             /**< The latest, as a negative errno. */
};

/**
 * Take up to `max` failed peers, oldest first, without waiting. No other call then reports them.
 * A peer stays listed after rte_umsg_flush(), but not after rte_umsg_send() has returned its
 * failure. The list keeps the latest queue_depth peers.
 * @return How many, which can be 0.
 */
int rte_umsg_failures(struct rte_umsg_ep *ep, struct rte_umsg_failure *failures, unsigned int max);

/* The fast tier: shared memory */

/**
 * Take a buffer from the endpoint's send memory. The default memory grows to make up for what
 * copies of messages have taken, but not for other buffers.
 * @return 0, -EAGAIN or -EMSGSIZE.
 */
int rte_umsg_alloc(struct rte_umsg_ep *ep, size_t len, void **buffer, int timeout_ms);

/** Give back a buffer from rte_umsg_alloc(). */
void rte_umsg_free(struct rte_umsg_ep *ep, void *buffer);

/**
 * Register `len` more bytes of zeroed memory, shared with the engine. This talks to the node.
 * @return 0, -ENOMEM, -EDQUOT, or -ENOSPC past 63 regions.
 */
int rte_umsg_mem_register(struct rte_umsg_ep *ep, size_t len, void **memory);

/** Free registered memory. @return 0, -EINVAL, or -EBUSY while a message or a token uses it. */
int rte_umsg_mem_unregister(struct rte_umsg_ep *ep, void *memory);

/* The fast tier: payload tokens (native transport) */

/** The right to fill one buffer, once. A plain value that may be passed to any node. */
struct rte_umsg_token {
	uint64_t key;
};

/**
 * Offer a buffer in shared memory (allocated or registered) and get its token. The token ends
 * with one event that carries `cookie`: a MESSAGE, or a TOKEN_ENDED.
 * @return 0, -EAGAIN, -EFAULT (not shared memory) or -EOPNOTSUPP.
 */
int rte_umsg_token_post(struct rte_umsg_ep *ep, void *buffer, size_t len, uint64_t cookie,
			struct rte_umsg_token *token);

/** Withdraw a token. Its buffer can change until its event. @return 0, or -ENOENT after that. */
int rte_umsg_token_cancel(struct rte_umsg_ep *ep, const struct rte_umsg_token *token);

/* The fast tier: posting */

/** Report this message only if it fails. */
#define RTE_UMSG_OP_QUIET (1u << 0)
/**
 * Do not copy pieces that lie in shared memory: allocated, registered or received. Leave them
 * unchanged until the message completes. Other pieces are copied as usual.
 */
#define RTE_UMSG_OP_IN_PLACE (1u << 1)
/** As IN_PLACE, and the last piece starts an rte_umsg_alloc() buffer, freed on completion. */
#define RTE_UMSG_OP_FREE (1u << 2)
/**
 * The message is a request, as of rte_umsg_call(). It ends in a REPLY event, and has no SENT one.
 * If that event is an error, pieces in place are in use until rte_umsg_flush_peer() has returned.
 */
#define RTE_UMSG_OP_CALL (1u << 3)

/** One message to send. */
struct rte_umsg_op {
	const struct rte_umsg_addr *to;
	const struct iovec *iov; /**< The pieces of the message, in order. */
	uint32_t iovcnt;
	uint32_t flags;  /**< RTE_UMSG_OP_*. */
	uint64_t cookie; /**< Comes back in the SENT or REPLY event. */
	/** With a token (key not 0), the last `placed` bytes go to its buffer, not the message. */
	struct rte_umsg_token token;
	size_t placed;
	__extension__ union {
		struct {
			/** The message that this answers, as for rte_umsg_reply(); or NULL. */
			const struct rte_umsg_msg *request;
			/** With RTE_UMSG_OP_CALL: as for rte_umsg_call(), so -1 is for ever. */
			int64_t timeout_ms;
		};
		uint64_t reserved[2];
	};
};

/**
 * Queue a burst of messages, without waiting. Each ends in a SENT event, or a call in a REPLY. Up
 * to queue_depth calls can be under way, and up to half of those to one server. Neither a call nor
 * its reply can have a token.
 * @return How many were queued; if none, why: -EAGAIN, -EMSGSIZE, -EINVAL or -EOPNOTSUPP.
 */
int rte_umsg_post(struct rte_umsg_ep *ep, const struct rte_umsg_op *ops, unsigned int count);

/**
 * End the oldest call that was posted with `cookie` and is still waiting. Its REPLY event comes at
 * once, with -ECANCELED unless the reply is in the inbox by then. The request may yet be delivered.
 * @return 0, or -ENOENT if no such call waits.
 */
int rte_umsg_call_cancel(struct rte_umsg_ep *ep, uint64_t cookie);

/**
 * Queue a message that is still being written: one piece, in shared memory. Later messages to
 * the same peer wait behind it.
 * @return A ticket (0 or more) for rte_umsg_advance(), -EFAULT, -ENOSPC past 63 open tickets, or
 *   an rte_umsg_post() error.
 */
int rte_umsg_begin(struct rte_umsg_ep *ep, const struct rte_umsg_op *op);

/** Say that the first `ready` bytes are written. The whole length or a failure ends the ticket. */
int rte_umsg_advance(struct rte_umsg_ep *ep, int ticket, size_t ready);

/* The fast tier: events */

enum rte_umsg_event_type {
	/**
	 * `msg` arrived; release it. If it came with a token, `placed` bytes are in the buffer
	 * posted with `cookie`, unless `status` is -ENOKEY: the token was stale, wrong or too
	 * small.
	 */
	RTE_UMSG_EV_MESSAGE = 1,
	/** The message posted with `cookie` to `msg.from` is confirmed, or failed with `status`. */
	RTE_UMSG_EV_SENT,
	/** The first `placed` bytes of `msg` are readable. A MESSAGE or an ABANDONED follows. */
	RTE_UMSG_EV_PARTIAL,
	/** The rest of a PARTIAL message will not come; release `msg`. It may come again whole. */
	RTE_UMSG_EV_ABANDONED,
	/** A token ended with no message: -ECANCELED, or its sender or the node failed. */
	RTE_UMSG_EV_TOKEN_ENDED,
	/** A TCP connection with `msg.from` opened, or that native peer was first heard from. */
	RTE_UMSG_EV_PEER_OPENED,
	/** The peer will send no more; on TCP, -EBADMSG says that it stopped inside a message. */
	RTE_UMSG_EV_PEER_CLOSED,
	/** The connection failed with `status`, or the native peer restarted or fell silent. */
	RTE_UMSG_EV_PEER_RESET,
	/** With RTE_UMSG_F_REATTACH: the node has died, which is a PEER_RESET for every peer. */
	RTE_UMSG_EV_ALL_PEERS_RESET,
	/**
	 * The call posted with `cookie` to `msg.from` has ended. `msg` is its reply, to be
	 * released, unless `status` is -ECANCELED or an error of rte_umsg_call(): -EAGAIN if its
	 * time ran out.
	 */
	RTE_UMSG_EV_REPLY,
};

struct rte_umsg_event {
	uint32_t type;  /**< An rte_umsg_event_type. Skip those that you do not know. */
	int32_t status; /**< 0 or a negative errno. */
	uint64_t cookie;
	size_t placed;
	struct rte_umsg_msg msg;
};

/**
 * Take up to `max` events. rte_umsg_recv() reads the same queue and drops all but messages, so
 * use one call or the other.
 * @return How many (at least 1), -EAGAIN or -ENOBUFS. Where a call had returned -EAGAIN for want
 *   of send space, this one also returns -EAGAIN early when that is worth another try.
 */
int rte_umsg_poll(struct rte_umsg_ep *ep, struct rte_umsg_event *events, unsigned int max,
		  int timeout_ms);

/* The fast tier: connections. These return 0, -EOPNOTSUPP, or -EAGAIN while the engine has
 * queue_depth commands to read. */

enum rte_umsg_peer_action {
	RTE_UMSG_PEER_OPEN,  /**< Connect without sending, for servers that speak first. */
	RTE_UMSG_PEER_CLOSE, /**< Finish after what is queued. The peer may go on sending. */
	RTE_UMSG_PEER_RESET, /**< Abort now. */
};

/**
 * Open, close or reset the connection with one peer. The native transport has only the reset, which
 * fails the unconfirmed messages to that peer with -ECANCELED and so frees what they hold.
 */
int rte_umsg_peer(struct rte_umsg_ep *ep, const struct rte_umsg_addr *peer,
		  enum rte_umsg_peer_action action);

/** Have the queued TCP headers of this endpoint processed, and acknowledged, now. */
int rte_umsg_process_headers(struct rte_umsg_ep *ep);

#ifdef __cplusplus
}
#endif

#endif
