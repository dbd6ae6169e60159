/* SPDX-License-Identifier: BSD-3-Clause */
#include "key_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sodium.h>

#include "seal/secret.h"

#define KEY_FILE_MAX (64u << 10)

/* Not blocking, so that a pipe is refused rather than waited for. */
static int
open_private(const char *what, const char *path, int flags, struct fault *fault)
{
	int fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600), error = 0;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		error = FAULT(fault, -errno, "cannot open the %s '%.300s': %m", what, path);
	else if (!S_ISREG(status.st_mode))
		error = FAULT(fault, -EINVAL, "the %s '%.300s' is not a regular file", what, path);
	else if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
		error = FAULT(
			fault, -EACCES,
			"the %s '%.300s' has mode %03o, so others can %s it: run chmod 600 on it",
			what, path, status.st_mode & 0777,
			(status.st_mode & (S_IRGRP | S_IROTH)) != 0 ? "read" : "use");
	if (error < 0 && fd >= 0)
		close(fd);
	return error < 0 ? error : fd;
}

struct reading {
	const char *path;
	int fd;
	struct keyring *ring;
	struct fault *fault;
	int error;
	struct keyring parsed;
	uint8_t text[KEY_FILE_MAX + 1];
};

static int
parse(struct reading *reading)
{
	const ssize_t len = read(reading->fd, reading->text, sizeof(reading->text));
	const char *path = reading->path;
	unsigned int line;

	if (len < 0)
		return FAULT(reading->fault, -errno, "cannot read the key file '%.300s': %m", path);
	if (len > KEY_FILE_MAX)
		return FAULT(reading->fault, -EFBIG, "the key file '%.300s' is over %u KiB", path,
			     KEY_FILE_MAX >> 10);

	const char *wrong = keyring_parse(&reading->parsed, reading->text, len, &line);

	if (wrong != NULL && line == 0)
		return FAULT(reading->fault, -EINVAL,
			     "the key file '%.300s' %s: make one with `umsg keygen`", path, wrong);
	if (wrong != NULL)
		return FAULT(reading->fault, -EINVAL,
			     "line %u of the key file '%.300s' %s; a key is a line of %d "
			     "hexadecimal digits, as `umsg keygen` prints",
			     line, path, wrong, 2 * KEY_LEN);
	if (reading->ring != NULL)
		*reading->ring = reading->parsed;
	return 0;
}

static void *
parse_unseen(void *arg)
{
	struct reading *reading = arg;

	if (secret_hide_stack())
		reading->error = parse(reading);
	return NULL;
}

/* In a thread of its own, so that no register or stack that a core dump shows has had the text. */
int
key_file_read(const char *path, struct keyring *ring, struct fault *fault)
{
	const int fd = open_private("key file", path, O_RDONLY, fault);

	if (fd < 0)
		return fd;

	struct reading *reading = secret_alloc(sizeof(*reading));
	int error = FAULT(fault, -ENOMEM, "no memory or no thread to read the key file with");
	pthread_t thread;

	if (reading != NULL) {
		*reading = (struct reading){
			.path = path, .fd = fd, .ring = ring, .fault = fault, .error = error};
		if (pthread_create(&thread, NULL, parse_unseen, reading) == 0)
			pthread_join(thread, NULL);
		error = reading->error;
	}
	secret_free(reading, sizeof(*reading));
	close(fd);
	return error;
}

int
key_log_open(const char *path, struct fault *fault)
{
	return open_private("key log", path, O_WRONLY | O_CREAT | O_APPEND, fault);
}

static bool
log_key(int fd, const struct party *receiver, const uint8_t key[KEY_LEN])
{
	char digits[2 * KEY_LEN + 1], line[sizeof(digits) + 32];
	const int len =
		snprintf(line, sizeof(line), "UMSG_SESSION %08x %s\n", be32toh(receiver->session),
			 sodium_bin2hex(digits, sizeof(digits), key, KEY_LEN));

	return write(fd, line, len) == len;
}

bool
key_log_write(int fd, const struct handshake *handshake)
{
	const bool called = handshake->step == HANDSHAKE_FINISH;

	return log_key(fd, called ? &handshake->answerer : &handshake->caller,
		       handshake->sealing_key) &&
	       log_key(fd, called ? &handshake->caller : &handshake->answerer,
		       handshake->opening_key);
}
