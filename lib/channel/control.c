/* SPDX-License-Identifier: BSD-3-Clause */
#include "channel/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

union fd_buffer {
	struct cmsghdr aligned;
	char bytes[CMSG_SPACE(CONTROL_FDS_MAX * sizeof(int))];
};

/* An empty variable counts as unset. */
static const char *
setting(const char *name)
{
	const char *value = secure_getenv(name);

	return value != NULL && value[0] != '\0' ? value : NULL;
}

int
control_directory(unsigned int uid, char *path, size_t size)
{
	const char *chosen = setting("UMSG_RUNTIME_DIR");
	int len;

	if (chosen != NULL)
		len = snprintf(path, size, "%s", chosen);
	else if (uid == 0)
		len = snprintf(path, size, "/run/umsg");
	else
		len = snprintf(path, size, CONTROL_USER_DIRECTORY "%u", uid);
	return (size_t)len < size ? 0 : -ENAMETOOLONG;
}

bool
control_name_valid(const char *node)
{
	size_t len = strspn(node, NAME_CHARACTERS);

	return len > 0 && len <= CONTROL_NAME_MAX && node[len] == '\0' && node[0] != '.';
}

int
control_address(unsigned int uid, const char *node, struct sockaddr_un *address)
{
	char directory[sizeof(address->sun_path)];

	if (!control_name_valid(node))
		return -EINVAL;
	if (control_directory(uid, directory, sizeof(directory)) < 0)
		return -ENAMETOOLONG;
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};

	int len = snprintf(address->sun_path, sizeof(directory), "%s/%s.sock", directory, node);

	return (size_t)len < sizeof(directory) ? 0 : -ENAMETOOLONG;
}

/* Anyone can make /tmp/umsg-UID, so whoever listens in a default folder must be its user. */
static bool
listener_trusted(int fd, unsigned int uid)
{
	struct ucred listener;
	socklen_t len = sizeof(listener);

	if (uid == 0 || setting("UMSG_RUNTIME_DIR") != NULL)
		return true;
	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &len) == 0 && listener.uid == uid;
}

static int
connect_to(unsigned int uid, const char *node)
{
	const struct timeval timeout = {.tv_sec = CONTROL_TIMEOUT_MS / 1000};
	struct sockaddr_un address;
	int error = control_address(uid, node, &address);

	if (error < 0)
		return error;

	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) < 0)
		error = -errno;
	else if (listener_trusted(fd, uid))
		return fd;
	else
		error = -ENOENT;
	close(fd);
	if (error == -ECONNREFUSED) /* the socket that a killed node left */
		return -ENOENT;
	return error == -EAGAIN ? -ETIMEDOUT : error;
}

const char *
control_node_name(const char *node)
{
	if (node == NULL)
		node = setting("UMSG_NODE");
	return node != NULL ? node : "default";
}

int
control_connect(const char *node)
{
	node = control_node_name(node);

	int fd = connect_to(geteuid(), node);

	return fd == -ENOENT && geteuid() != 0 ? connect_to(0, node) : fd;
}

int
control_send(int socket, struct control_message *message, const struct control_fds *fds)
{
	struct iovec iov = {message, sizeof(*message)};
	struct msghdr header = {.msg_iov = &iov, .msg_iovlen = 1};
	union fd_buffer buffer = {0};

	message->magic = CONTROL_MAGIC;
	message->version = CONTROL_VERSION;
	if (fds != NULL && fds->count > 0) {
		size_t len = fds->count * sizeof(int);

		header.msg_control = &buffer;
		header.msg_controllen = CMSG_SPACE(len);
		buffer.aligned.cmsg_level = SOL_SOCKET;
		buffer.aligned.cmsg_type = SCM_RIGHTS;
		buffer.aligned.cmsg_len = CMSG_LEN(len);
		memcpy(buffer.bytes + CMSG_LEN(0), fds->fd, len);
	}
	if (sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
		return 0;
	return errno == ECONNRESET ? -EPIPE : -errno;
}

static void
close_fds(struct control_fds *fds)
{
	while (fds != NULL && fds->count > 0)
		close(fds->fd[--fds->count]);
}

static int
check_received(const struct control_message *message, size_t len, int flags, bool wants_fds)
{
	if (len == 0)
		return -EPIPE;
	if (len < offsetof(struct control_message, kind) || message->magic != CONTROL_MAGIC)
		return -EBADMSG;
	if (message->version != CONTROL_VERSION)
		return -EPROTO;
	if (len != sizeof(*message) || (flags & MSG_TRUNC) != 0)
		return -EBADMSG;
	if ((flags & MSG_CTRUNC) != 0)
		return wants_fds ? -EMFILE : -EBADMSG;
	return 0;
}

int
control_receive(int socket, struct control_message *message, struct control_fds *fds)
{
	struct iovec iov = {message, sizeof(*message)};
	struct msghdr header = {.msg_iov = &iov, .msg_iovlen = 1};
	union fd_buffer buffer;

	if (fds != NULL) {
		fds->count = 0;
		header.msg_control = &buffer;
		header.msg_controllen = CMSG_LEN(sizeof(fds->fd));
	}

	ssize_t len = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));

	if (len < 0)
		return errno == ECONNRESET ? -EPIPE : -errno;
	if (fds != NULL && header.msg_controllen >= CMSG_LEN(0) &&
	    buffer.aligned.cmsg_type == SCM_RIGHTS) {
		fds->count = (buffer.aligned.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds->fd, buffer.bytes + CMSG_LEN(0), fds->count * sizeof(int));
	}

	int error = check_received(message, len, header.msg_flags, fds != NULL);

	if (error < 0)
		close_fds(fds);
	return error;
}

static int64_t
clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A socket's own timeout would start over with every signal. */
static bool
reply_comes(int socket, int64_t left)
{
	int64_t deadline = clock_ms() + left;

	while (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, (int)left) <= 0) {
		left = deadline - clock_ms();
		if (left <= 0)
			return false;
	}
	return true;
}

int
control_ask(int socket, struct control_message *request)
{
	int error = control_send(socket, request, NULL);

	/* A node that turns a client away may have said why before it hung up. */
	return error == -EPIPE ? 0 : error;
}

int
control_await(int socket, struct control_message *message, struct control_fds *fds,
	      unsigned int fd_count, int timeout_ms)
{
	if (!reply_comes(socket, timeout_ms))
		return -EAGAIN;

	int error = control_receive(socket, message, fds);

	if (error < 0)
		return error;
	fd_count += channel_on_demand(&message->params);
	if (message->status < 0)
		error = message->status;
	else if (fds != NULL && fds->count != fd_count)
		error = -EBADMSG;
	if (error < 0)
		close_fds(fds);
	return error;
}

int
control_call(int socket, struct control_message *message, struct control_fds *fds,
	     unsigned int fd_count)
{
	int error = control_ask(socket, message);

	if (error == 0)
		error = control_await(socket, message, fds, fd_count, CONTROL_TIMEOUT_MS);
	if (error != -EAGAIN)
		return error;
	/* A late reply would be taken for the answer to the next request. */
	shutdown(socket, SHUT_RDWR);
	return -ETIMEDOUT;
}

struct channel_params
control_agree(const struct control_message *attach)
{
	struct channel_params params = attach->params;

	params.version = MAX(MIN(attach->offer.version, CHANNEL_VERSION), 1);
	if (params.version < 2)
		return params;
	params.flags |= attach->offer.on_demand != 0 ? CHANNEL_F_ON_DEMAND : 0;
	params.flags |= attach->offer.ipv6 != 0 ? CHANNEL_F_IPV6 : 0;
	if (params.transport != CHANNEL_NATIVE)
		return params;
	params.flags |= attach->offer.calls != 0 ? CHANNEL_F_CALLS : 0;
	params.flags |= attach->offer.worker != 0 ? CHANNEL_F_WORKER : 0;
	params.flags |= attach->offer.host_down != 0 ? CHANNEL_F_HOST_DOWN : 0;
	return params;
}

static int
read_text(int fd, size_t size, char **text)
{
	*text = size < INT_MAX ? calloc(1, size + 1) : NULL;
	if (*text == NULL)
		return -ENOMEM;
	if (pread(fd, *text, size, 0) == (ssize_t)size)
		return 0;
	free(*text);
	*text = NULL;
	return -EIO;
}

int
control_await_stat(int socket, int timeout_ms, char **json)
{
	struct control_message message;
	struct control_fds fds = {0};
	int error = control_await(socket, &message, &fds, 1, timeout_ms);

	if (error < 0)
		return error;
	/* Reading any other kind of file could block. */
	if (fcntl(fds.fd[0], F_GET_SEALS) < 0)
		error = -EBADMSG;
	else
		error = read_text(fds.fd[0], message.size, json);
	close_fds(&fds);
	return error;
}

int
control_stat(const char *node, char **json)
{
	int socket = control_connect(node);

	if (socket < 0)
		return socket;

	int error = control_ask(socket, &(struct control_message){.kind = CONTROL_STAT});

	if (error == 0)
		error = control_await_stat(socket, CONTROL_TIMEOUT_MS, json);
	close(socket);
	return error == -EAGAIN ? -ETIMEDOUT : error;
}
