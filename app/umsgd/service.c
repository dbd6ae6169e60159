/* SPDX-License-Identifier: BSD-3-Clause */
#include "service.h"

#include <err.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNS_A_PERIOD 4
#define MICROSECONDS 1000000

static int parent = -1; /* a pipe to it */

void
service_go_to_background(void)
{
	int ends[2], status;
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	char ready;

	if (child < 0)
		err(EXIT_FAILURE, "cannot go to the background");
	close(ends[child == 0 ? 0 : 1]);
	if (child == 0) {
		parent = ends[1];
		setsid();
		return;
	}
	if (read(ends[0], &ready, 1) == 1)
		exit(EXIT_SUCCESS);
	if (waitpid(child, &status, 0) == child && WIFEXITED(status))
		exit(WEXITSTATUS(status));
	errx(EXIT_FAILURE, "the node was killed before it was ready");
}

/* systemd's protocol: one datagram to $NOTIFY_SOCKET, where '@' means abstract. */
static void
notify(const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (path == NULL || strlen(path) >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, strlen(path) + 1);
	if (path[0] == '@')
		address.sun_path[0] = '\0';

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address,
			     offsetof(struct sockaddr_un, sun_path) + strlen(path)) < 0)
		warn("cannot notify %s", path);
	if (fd >= 0)
		close(fd);
}

void
service_say_ready(void)
{
	puts("ready");
	fflush(stdout);
	notify("READY=1");
	if (parent >= 0 && write(parent, "", 1) == 1)
		close(parent);
}

void
service_say_stopping(void)
{
	notify("STOPPING=1");
}

void
service_say_main(void)
{
	char state[32];

	snprintf(state, sizeof(state), "MAINPID=%d", getpid());
	notify(state);
}

void
service_say_alive(void)
{
	notify("WATCHDOG=1");
}

/* systemd tells its period to the first process of a unit, and not to one that a reload starts. */
bool
service_is_watched(bool reloaded, struct timespec *interval)
{
	const char *period = getenv("WATCHDOG_USEC");
	unsigned long long us = period != NULL ? strtoull(period, NULL, 10) / SIGNS_A_PERIOD : 0;

	if (us == 0 || us >= MICROSECONDS)
		*interval = (struct timespec){.tv_sec = 1};
	else
		*interval = (struct timespec){.tv_nsec = us * 1000};
	return getenv("NOTIFY_SOCKET") != NULL && (us != 0 || reloaded);
}
