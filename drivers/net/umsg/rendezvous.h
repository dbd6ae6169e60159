/* SPDX-License-Identifier: BSD-3-Clause */
/* Meeting at a Unix socket's path, where the first to come listens. Sockets do not block. */
#ifndef UMSG_DRIVER_RENDEZVOUS_H
#define UMSG_DRIVER_RENDEZVOUS_H

#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#define RENDEZVOUS_NO_GROUP ((gid_t)-1)

/*
 * Connects to whoever listens there. If nobody does, replaces any stale socket and listens, for
 * this user and `group`. Returns the socket, -ENOTSOCK if another kind of file is in the way,
 * -EAGAIN if a listener has no room, or another negative errno.
 */
int rendezvous(const struct sockaddr_un *address, gid_t group, bool *listening);

/* Opens a socket to this user and `group`. Returns 0, or -1 with errno set. */
int rendezvous_admit(const char *path, gid_t group);

/* Which file a listener made. No other gets its number while the listener is open. */
struct rendezvous_mark {
	dev_t device;
	ino_t inode;
};

struct rendezvous_mark rendezvous_mark(const struct sockaddr_un *address);

/* Whether the path still leads to that file. */
bool rendezvous_holds(const struct sockaddr_un *address, const struct rendezvous_mark *mark);

/* Removes the path, unless it has become another's. Call before closing the listener. */
void rendezvous_leave(const struct sockaddr_un *address, const struct rendezvous_mark *mark);

/* Returns a connected socket or a negative errno. */
int rendezvous_connect(const struct sockaddr_un *address);

/* Removes a path if it is a socket. Returns 0 if the path is now free. */
int rendezvous_clear(const char *path);

#endif
