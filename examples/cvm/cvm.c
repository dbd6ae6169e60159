/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of cvm.h, and the fault handler. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "region.h"

/* A signal handler takes no argument of ours, so there is one of these to a process. */
static struct {
	struct client client;
	struct region region;
	uint64_t epoch;
	bool held[CVM_LOCKS];
	void (*on_failed_access)(void);
	struct sigaction earlier_handler;
} * cvm;

/* It may call umsg, because neither umsg nor malloc ever touches the region. */
static void
on_fault(int number, siginfo_t *info, void *context __attribute__((unused)))
{
	int saved_errno = errno;
	int page = info->si_code > 0 ? region_find_fault(&cvm->region, info->si_addr) : -1;

	if (page < 0) { /* the program's own bug, which happens again on return, or a kill() */
		sigaction(number, &cvm->earlier_handler, NULL);
		if (info->si_code <= 0)
			raise(number);
	} else if (client_check(&cvm->client) < 0 || region_open_page(&cvm->region, page) < 0) {
		if (cvm->on_failed_access != NULL)
			cvm->on_failed_access();
		warnx("%s", cvm_error());
		_exit(EXIT_FAILURE);
	}
	errno = saved_errno;
}

static void
dissolve(void)
{
	region_unmap(&cvm->region);
	client_close(&cvm->client);
	free(cvm);
	cvm = NULL;
}

int
cvm_join(const struct cvm_conf *conf, void **region)
{
	struct sigaction handler = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
	int status;

	if (conf == NULL || region == NULL)
		return refuse(-EINVAL, "%s is NULL", conf == NULL ? "conf" : "region");
	if (cvm != NULL)
		return refuse(-EISCONN, "this process is already in a group");
	cvm = calloc(1, sizeof(*cvm));
	if (cvm == NULL)
		return refuse(-ENOMEM, "%m");
	status = client_open(&cvm->client, conf);
	if (status == 0)
		status = region_map(&cvm->region, &cvm->client);
	if (status == 0)
		status = client_connect(&cvm->client, conf);
	if (status == 0)
		status = cvm_barrier();
	if (status < 0) {
		dissolve();
		return status;
	}
	cvm->on_failed_access = conf->on_failed_access;
	sigaction(SIGSEGV, &handler, &cvm->earlier_handler);
	*region = cvm->region.pages;
	return 0;
}

unsigned int
cvm_members(void)
{
	return cvm != NULL ? cvm->client.group.count : 0;
}

static int
check_group(void)
{
	if (cvm == NULL)
		return refuse(-ENOTCONN, "this process is in no group: call cvm_join() first");
	return client_check(&cvm->client);
}

static int
check_lock(unsigned int lock, bool held)
{
	int status = check_group();

	if (status < 0)
		return status;
	if (lock >= CVM_LOCKS)
		return refuse(-EINVAL, "lock is %u: give 0 to %d", lock, CVM_LOCKS - 1);
	if (cvm->held[lock] && !held)
		return refuse(-EDEADLK, "this member still holds lock %u", lock);
	if (!cvm->held[lock] && held)
		return refuse(-ENOLCK, "this member does not hold lock %u", lock);
	return 0;
}

/*
 * Publish this member's writes, and write to the manager of a lock or of the barrier. A release
 * carries all the notices that the member knows, not just its own, so visibility is transitive.
 */
static int
tell_manager(enum kind kind, unsigned int index)
{
	const struct notices *known = &cvm->region.known;
	struct message message = {.header = {.kind = kind, .index = index, .epoch = cvm->epoch}};
	int status = region_publish(&cvm->region);

	if (status < 0)
		return status;
	if (kind != LOCK) {
		message.body = known->list;
		message.len = known->count * sizeof(*known->list);
	}
	return client_send(&cvm->client, index % cvm->client.group.count, message);
}

static int
acquire(enum kind request, unsigned int index, enum kind answer)
{
	struct message message;
	int status = tell_manager(request, index);

	if (status == 0)
		status = client_await(&cvm->client, answer, &message);
	return status < 0 ? status : region_learn(&cvm->region, &message);
}

int
cvm_lock(unsigned int lock)
{
	int status = check_lock(lock, false);

	if (status < 0)
		return status;
	cvm->held[lock] = true;
	return acquire(LOCK, lock, GRANT);
}

int
cvm_unlock(unsigned int lock)
{
	int status = check_lock(lock, true);

	if (status < 0)
		return status;
	cvm->held[lock] = false;
	return tell_manager(UNLOCK, lock);
}

int
cvm_barrier(void)
{
	int status = check_group();

	if (status < 0)
		return status;
	status = acquire(ARRIVE, 0, DEPART);
	cvm->region.known.count = 0; /* everyone knows them now */
	cvm->epoch++;
	return status;
}

int
cvm_leave(void)
{
	int status = 0;

	for (unsigned int lock = 0; status == 0 && lock < CVM_LOCKS; lock++)
		status = check_lock(lock, false);
	if (status == 0)
		status = client_say_bye(&cvm->client);
	else if (status != -ECONNABORTED)
		return status;
	sigaction(SIGSEGV, &cvm->earlier_handler, NULL);
	dissolve();
	return status;
}
