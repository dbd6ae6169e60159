/* SPDX-License-Identifier: BSD-3-Clause */
#include "rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define LOCK_TRIES 2000
#define LOCK_RETRY_US 1000

static int
close_failed(int fd)
{
	int error = -errno;

	close(fd);
	return error;
}

int
rendezvous_connect(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCKET_TYPE, 0);

	if (fd < 0)
		return -errno;
	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0)
		return close_failed(fd);
	return fd;
}

int
rendezvous_clear(const char *path)
{
	struct stat status;

	if (lstat(path, &status) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (!S_ISSOCK(status.st_mode))
		return -ENOTSOCK;
	return unlink(path) < 0 ? -errno : 0;
}

int
rendezvous_admit(const char *path, gid_t group)
{
	if (lchown(path, -1, group) < 0)
		return -1;
	return chmod(path, group == RENDEZVOUS_NO_GROUP ? 0600 : 0660);
}

static int
listen_at(const struct sockaddr_un *address, gid_t group)
{
	const char *path = address->sun_path;
	int error = rendezvous_clear(path);

	if (error < 0)
		return error;

	int fd = socket(AF_UNIX, SOCKET_TYPE, 0);

	if (fd < 0)
		return -errno;
	if (bind(fd, (const struct sockaddr *)address, sizeof(*address)) < 0)
		return close_failed(fd);
	/* Nobody can connect before listen(), so the mode is in place in time. */
	if (rendezvous_admit(path, group) < 0 || listen(fd, SOMAXCONN) < 0) {
		error = close_failed(fd);
		unlink(path);
		return error;
	}
	return fd;
}

int
rendezvous(const struct sockaddr_un *address, gid_t group, bool *listening)
{
	struct sockaddr_un copy = *address;
	int folder = open(dirname(copy.sun_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return -errno;
	/* The lock orders two that start at once. Anyone can hold it, so the wait is bounded. */
	for (int i = 0; i < LOCK_TRIES && flock(folder, LOCK_EX | LOCK_NB) < 0; i++)
		usleep(LOCK_RETRY_US);

	int fd = rendezvous_connect(address);

	*listening = fd == -ENOENT || fd == -ECONNREFUSED;
	if (*listening)
		fd = listen_at(address, group);
	close(folder);
	return fd;
}

struct rendezvous_mark
rendezvous_mark(const struct sockaddr_un *address)
{
	struct stat status;

	if (lstat(address->sun_path, &status) < 0)
		return (struct rendezvous_mark){0};
	return (struct rendezvous_mark){status.st_dev, status.st_ino};
}

bool
rendezvous_holds(const struct sockaddr_un *address, const struct rendezvous_mark *mark)
{
	struct rendezvous_mark now = rendezvous_mark(address);

	return now.inode != 0 && now.inode == mark->inode && now.device == mark->device;
}

void
rendezvous_leave(const struct sockaddr_un *address, const struct rendezvous_mark *mark)
{
	if (rendezvous_holds(address, mark))
		unlink(address->sun_path);
}
