/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For LD_PRELOAD in a successor. With SABOTAGE="STEP SIGNAL" it raises that signal before its
 * STEP-th act towards the old node: each message either way, and last of all taking the baton.
 * Step 0 is just after that.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

static void
strike(const char *name, const char *number)
{
	fprintf(stderr, "sabotaged before %s\n", name);
	kill(getpid(), (int)strtol(number, NULL, 10));
}

static void
step(const char *name)
{
	static long steps;
	char *plan = getenv("SABOTAGE");

	if (plan != NULL && gettid() == getpid() && ++steps == strtol(plan, &plan, 10))
		strike(name, plan);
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

	const int result = REAL(eventfd_read)(fd, value);
	char *plan = getenv("SABOTAGE");

	if (plan != NULL && gettid() == getpid() && strtol(plan, &plan, 10) == 0)
		strike("serving", plan);
	return result;
}
