/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For LD_PRELOAD in a successor. With SABOTAGE="STEP SIGNAL" it raises that signal before its
 * STEP-th act towards the old node: each message either way, and last of all taking the baton.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

static void
step(const char *name)
{
	static long steps;
	char *plan = getenv("SABOTAGE");

	if (plan == NULL || gettid() != getpid() || ++steps != strtol(plan, &plan, 10))
		return;
	fprintf(stderr, "sabotaged before %s\n", name);
	kill(getpid(), (int)strtol(plan, NULL, 10));
}

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

ssize_t
sendmsg(int fd, const struct msghdr *message, int flags)
{
	step("sendmsg");
	return REAL(sendmsg)(fd, message, flags);
}

ssize_t
recvmsg(int fd, struct msghdr *message, int flags)
{
	step("recvmsg");
	return REAL(recvmsg)(fd, message, flags);
}

int
eventfd_read(int fd, eventfd_t *value)
{
	step("the baton");
	return REAL(eventfd_read)(fd, value);
}
