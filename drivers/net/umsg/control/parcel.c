/* SPDX-License-Identifier: BSD-3-Clause */
#include "parcel.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's limit for one message, and its usual one for a process. */
#define FDS_A_MESSAGE 253u
#define FDS_MAX (1u << 20)

union rights {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(FDS_A_MESSAGE * sizeof(int))];
};

static int
await(int socket, short events, int timeout_ms)
{
	struct pollfd ready = {.fd = socket, .events = events};

	return TEMP_FAILURE_RETRY(poll(&ready, 1, timeout_ms)) > 0 ? 0 : -ETIMEDOUT;
}

static int
send_some(int socket, uint32_t total, const int *fds, size_t count, int timeout_ms)
{
	rte_le32_t word = rte_cpu_to_le_32(total);
	union rights rights = {0};
	const struct msghdr message = {.msg_iov = &(struct iovec){&word, sizeof(word)},
				       .msg_iovlen = 1,
				       .msg_control = &rights,
				       .msg_controllen = CMSG_SPACE(count * sizeof(int))};

	rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	memcpy(rights.bytes + CMSG_LEN(0), fds, count * sizeof(int));
	while (sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
		if (errno != EAGAIN)
			return errno == ETOOMANYREFS ? -EMFILE : -EPIPE;
		if (await(socket, POLLOUT, timeout_ms) < 0)
			return -ETIMEDOUT;
	}
	return 0;
}

static bool
write_all(int fd, const uint8_t *bytes, size_t len)
{
	for (ssize_t done; len > 0; bytes += done, len -= done) {
		done = write(fd, bytes, len);
		if (done <= 0)
			return false;
	}
	return true;
}

int
parcel_send(int socket, const struct saver *saver, int timeout_ms)
{
	const uint32_t total = saver->fd_count + 1;
	int file = memfd_create("umsg-handover", MFD_CLOEXEC);

	if (file < 0)
		return -EMFILE;

	int error = saver->failed || !write_all(file, saver->bytes, saver->len)
			    ? -ENOMEM
			    : send_some(socket, total, &file, 1, timeout_ms);

	close(file);
	for (size_t sent = 0; error == 0 && sent < saver->fd_count; sent += FDS_A_MESSAGE)
		error = send_some(socket, total, saver->fds + sent,
				  RTE_MIN(saver->fd_count - sent, (size_t)FDS_A_MESSAGE),
				  timeout_ms);
	return error;
}

/* Returns how many of at most `max` descriptors it has put in `fds`. */
static int
receive_some(int socket, uint32_t *total, int *fds, size_t max, int timeout_ms)
{
	rte_le32_t word = 0;
	union rights rights = {0};
	struct msghdr message = {
		.msg_iov = &(struct iovec){&word, sizeof(word)},
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_LEN(RTE_MIN(max, (size_t)FDS_A_MESSAGE) * sizeof(int))};

	if (await(socket, POLLIN, timeout_ms) < 0)
		return -ETIMEDOUT;

	ssize_t len = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (len <= 0)
		return -EPIPE;

	const size_t count = rights.header.cmsg_type == SCM_RIGHTS
				     ? (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int)
				     : 0;

	memcpy(fds, rights.bytes + CMSG_LEN(0), count * sizeof(int));
	*total = rte_le_to_cpu_32(word);
	if (len == sizeof(word) && count > 0 && (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) == 0)
		return count;
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	return (message.msg_flags & MSG_CTRUNC) != 0 ? -EMFILE : -EBADMSG;
}

/* A copy, which its sender can neither change nor cut short. */
static int
read_bytes(int file, struct saved *saved)
{
	struct stat status;

	if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > UINT32_MAX)
		return -EBADMSG;

	uint8_t *bytes = saved_memory(status.st_size + 1);

	if (bytes == NULL)
		return -ENOMEM;
	saved->bytes = bytes;
	saved->len = status.st_size;
	for (ssize_t len, done = 0; done < status.st_size; done += len) {
		len = pread(file, bytes + done, status.st_size - done, done);
		if (len <= 0)
			return -EBADMSG;
	}
	return 0;
}

int
parcel_receive(int socket, struct saved *saved, int timeout_ms)
{
	uint32_t total, again;
	int file;
	int result = receive_some(socket, &total, &file, 1, timeout_ms);

	*saved = (struct saved){0};
	if (result < 0)
		return result;
	result = total == 0 || total > FDS_MAX ? -EBADMSG : read_bytes(file, saved);
	close(file);
	if (result < 0)
		return result;
	saved->fds = calloc(total, sizeof(*saved->fds));
	if (saved->fds == NULL)
		return -ENOMEM;
	for (; saved->fd_count < total - 1; saved->fd_count += result) {
		result = receive_some(socket, &again, saved->fds + saved->fd_count,
				      total - 1 - saved->fd_count, timeout_ms);
		if (result < 0)
			return result;
	}
	return 0;
}

void
parcel_free(struct saved *saved)
{
	for (size_t i = 0; i < saved->fd_count; i++) {
		if (saved->fds[i] >= 0)
			close(saved->fds[i]);
	}
	free(saved->fds);
	if (saved->bytes != NULL)
		munmap((void *)saved->bytes, saved->len + 1);
	*saved = (struct saved){0};
}
