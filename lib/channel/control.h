/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control protocol: one request and one reply at a time, on a SOCK_SEQPACKET Unix socket.
 *
 * A connection holds at most one endpoint, which lives until the socket closes. Shared memory is
 * handed over in two rounds, because the node must seal it against hole punching, and can do so
 * only after the client has mapped it:
 *
 *   ATTACH(params, ip)  ->  params, ip; descriptors: memory, doorbell, wake-up, perhaps rings
 *   MAPPED              ->  the endpoint is live
 *   REGISTER(size)      ->  region, size; descriptor: memory
 *   MAPPED              ->  the region is live
 *   UNREGISTER(region)
 *   STAT                ->  size; descriptor: a memfd of JSON; shared, so read it with pread
 *   CAPTURE(size)       ->  descriptor: a stream of frames, cut to `size`, while the socket is open
 *
 * ATTACH offers the library's latest channel version, in a field that release 0.1.0 leaves 0 and
 * ignores. The node answers with the latest that both have, in params.version.
 *
 * The doorbell is an eventfd that the client writes and the node only watches, edge-triggered. The
 * wake-up is one end of a stream socket pair, on which the node sends a byte without blocking. It
 * is not an eventfd, because a client could make writes to a shared eventfd block.
 */
#ifndef UMSG_CHANNEL_CONTROL_H
#define UMSG_CHANNEL_CONTROL_H

#include <sys/un.h>

#include "channel/channel.h"

#define CONTROL_MAGIC 0x67736d75u /* "umsg" */
#define CONTROL_VERSION 1
#define CONTROL_FDS_MAX 4
#define CONTROL_NAME_MAX 31
#define CONTROL_TIMEOUT_MS 10000
#define CONTROL_USER_DIRECTORY "/tmp/umsg-" /* and the UID */

enum control_kind {
	CONTROL_ATTACH = 1,
	CONTROL_MAPPED,
	CONTROL_REGISTER,
	CONTROL_UNREGISTER,
	CONTROL_STAT,
	CONTROL_CAPTURE,
	CONTROL_TAKEOVER, /* these two are a successor's: see the driver's control/handover.h */
	CONTROL_HAND_OVER,
};

enum control_fd {
	CONTROL_FD_MEMORY,
	CONTROL_FD_DOORBELL,
	CONTROL_FD_WAKEUP,
	CONTROL_FD_RINGS, /* only with CHANNEL_F_ON_DEMAND, and beyond what a call asks for */
};

/* A request or a reply. The first two fields keep their places in every version. */
struct control_message {
	uint32_t magic;
	uint32_t version;
	uint32_t kind;
	int32_t status; /* of a reply: 0 or a negative errno */
	uint64_t size;
	uint32_t ip; /* network order; 0 in a request takes the node's */
	union {
		struct {
			uint16_t region;
			uint16_t hugepages;
		};
		struct {
			uint16_t version;
			uint8_t on_demand;     /* it would like CHANNEL_F_ON_DEMAND */
			uint8_t ipv6 : 1;      /* and CHANNEL_F_IPV6 */
			uint8_t calls : 1;     /* and CHANNEL_F_CALLS */
			uint8_t worker : 1;    /* and CHANNEL_F_WORKER */
			uint8_t host_down : 1; /* and CHANNEL_F_HOST_DOWN */
		} offer;
	};
	struct channel_params params;
};

struct control_fds {
	unsigned int count;
	int fd[CONTROL_FDS_MAX];
};

/*
 * The folder of control sockets. It is $UMSG_RUNTIME_DIR if set; else a node of root's uses
 * /run/umsg and anyone else's /tmp/umsg-UID. Clients look in their own, then in root's.
 */
int control_directory(unsigned int uid, char *path, size_t size);

/* Whether a node may have this name: letters, digits, '_', '-' and '.', but not '.' first. */
bool control_name_valid(const char *node);

/* The socket of a user's node. Returns 0, -EINVAL or -ENAMETOOLONG. */
int control_address(unsigned int uid, const char *node, struct sockaddr_un *address);

/* The name itself, or for NULL that of the default node. */
const char *control_node_name(const char *node);

/* Returns a socket whose calls time out, or -ENOENT, -EACCES... NULL is the default node. */
int control_connect(const char *node);

/* Stamps the magic and version and sends, never blocking. `fds` may be NULL. */
int control_send(int socket, struct control_message *message, const struct control_fds *fds);

/*
 * Returns 0, -EAGAIN, -EPIPE (closed), -EPROTO (another version), -EBADMSG or -EMFILE. With `fds`
 * NULL, descriptors are refused.
 */
int control_receive(int socket, struct control_message *message, struct control_fds *fds);

/* Sends a request and replaces it with the reply, which must bring `fd_count` descriptors. */
int control_call(int socket, struct control_message *message, struct control_fds *fds,
		 unsigned int fd_count);

/* The halves of a call. After -EAGAIN from the second, the reply is still to be awaited. */
int control_ask(int socket, struct control_message *request);
int control_await(int socket, struct control_message *message, struct control_fds *fds,
		  unsigned int fd_count, int timeout_ms);

/* The parameters of the channel that a node makes for a valid ATTACH, but for a free port. */
struct channel_params control_agree(const struct control_message *attach);

/* Takes the reply to STAT, as control_await() does, and gives its text for the caller to free. */
int control_await_stat(int socket, int timeout_ms, char **json);

/* Gives a node's statistics, for the caller to free. Returns 0 or a negative errno. */
int control_stat(const char *node, char **json);

#endif
