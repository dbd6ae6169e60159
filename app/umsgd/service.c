/* SPDX-License-Identifier: BSD-3-Clause */
#include "service.h"

#include <err.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNS_A_PERIOD 4
#define MICROSECONDS 1000000
#define ORPHAN_WAIT_US 100

static int command = -1; /* a pipe to the process that waits for the node */

static void
release_command(int status, void *arg __attribute__((unused)))
{
	if (command >= 0 && write(command, &(uint8_t){status}, 1) == 1)
		close(command);
	command = -1;
}

/*
 * systemd waits only for a main process that was its own child when it said MAINPID. Any other gets
 * SIGKILL right after SIGTERM. So the node is an orphan from its start, while the command waits.
 */
static void
become_orphan(void)
{
	const pid_t middle = getpid();

	if (daemon(true, true) < 0)
		err(EXIT_FAILURE, "cannot go to the background");
	while (getppid() == middle)
		usleep(ORPHAN_WAIT_US);
}

void
service_go_to_background(void)
{
	int ends[2];
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	uint8_t status;

	if (child < 0)
		err(EXIT_FAILURE, "cannot go to the background");
	close(ends[child == 0 ? 0 : 1]);
	if (child == 0) {
		command = ends[1];
		on_exit(release_command, NULL);
		become_orphan();
		return;
	}
	waitpid(child, NULL, 0);
	if (read(ends[0], &status, 1) == 1)
		exit(status);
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
	release_command(EXIT_SUCCESS, NULL);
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
