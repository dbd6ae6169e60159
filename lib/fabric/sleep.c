/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/sleep.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "fabric/clock.h"
#include "fabric/liveness.h"
#include "fabric/spin.h"

/* How long a waiting thread polls in vain before it sleeps. */
#define SPIN_NS 50000
/* How long it sleeps if there is news that no descriptor would show. */
#define NAP_MS 1
#define NS_PER_MS 1000000

/* Called with the lock, which it lets go of. Returns false if a signal ended the sleep. */
static bool
sleep_until_news(struct wait *wait, int timeout_ms)
{
	struct pollfd fds[1 + ENDPOINTS_MAX] = {{.fd = wait->wakeup, .events = POLLIN}};
	unsigned int count = 1;
	struct endpoint *ep;
	eventfd_t ignored;

	LIST_FOREACH(ep, &wait->domain->endpoints, link) {
		if (!ep->enabled || ep->error < 0)
			continue;
		fds[count] = (struct pollfd){rte_umsg_fd(ep->umsg), POLLIN, 0};
		if (fds[count++].fd < 0 && timeout_ms > NAP_MS)
			timeout_ms = NAP_MS;
	}
	if (wait->wakeup < 0 && timeout_ms > NAP_MS)
		timeout_ms = NAP_MS;
	wait->sleepers++;
	domain_unlock(wait->domain);

	const bool interrupted = poll(fds, count, timeout_ms) < 0 && errno == EINTR;

	domain_lock(wait->domain);
	/* The last sleeper clears it, so that all of them wake. */
	if (--wait->sleepers == 0 && fds[0].revents != 0)
		eventfd_read(wait->wakeup, &ignored);
	return !interrupted;
}

bool
wait_until(struct wait *wait, bool (*met)(void *), void *argument, int timeout_ms,
	   bool interruptible)
{
	struct domain *domain = wait->domain;
	const uint64_t start = clock_ns(CLOCK_MONOTONIC);
	uint64_t busy_at = start;

	while (!met(argument)) {
		const bool idle = progress_domain(domain);
		const uint64_t now = clock_ns(CLOCK_MONOTONIC);
		const int64_t left_ms = timeout_ms < 0
						? INT64_MAX
						: timeout_ms - (int64_t)((now - start) / NS_PER_MS);

		if (met(argument))
			break;
		if (left_ms <= 0)
			return false;
		if (domain->idle_polls == 0)
			busy_at = now;
		if (now - busy_at < SPIN_NS) {
			domain_unlock(domain);
			if (idle)
				yield_core(domain);
			domain_lock(domain);
		} else if (!sleep_until_news(wait, left_ms < PROBE_INTERVAL_MS
							   ? left_ms
							   : PROBE_INTERVAL_MS) &&
			   interruptible) {
			return met(argument);
		}
	}
	return true;
}

/* The timer has the program come back, so that the peers that it waits on are probed. */
static void
arm(struct wait *wait)
{
	struct itimerspec timer = {.it_value.tv_nsec = (long)PROBE_INTERVAL_MS * NS_PER_MS};
	struct endpoint *ep;
	eventfd_t ignored;

	LIST_FOREACH(ep, &wait->domain->endpoints, link) {
		if (!ep->enabled)
			continue;

		int fd = rte_umsg_fd(ep->umsg);

		if (ep->error < 0)
			epoll_ctl(wait->epoll, EPOLL_CTL_DEL, fd, NULL);
		else if (fd < 0 || (wait_watch(wait, fd) < 0 && errno != EEXIST))
			timer.it_value.tv_nsec = (long)NAP_MS * NS_PER_MS;
	}
	timerfd_settime(wait->timer, 0, &timer, NULL);
	if (wait->sleepers == 0)
		eventfd_read(wait->wakeup, &ignored);
	wait->armed = true;
}

int
wait_try(struct wait *wait, bool (*met)(void *), void *argument)
{
	struct domain *domain = wait->domain;
	int status = -FI_EAGAIN;

	if (wait->epoll < 0)
		return -FI_EINVAL;
	domain_lock(domain);
	progress_domain(domain);
	if (!met(argument) && domain->idle_polls > 0) {
		arm(wait);
		status = 0;
	}
	domain_unlock(domain);
	return status;
}

static void *
make_progress(void *argument)
{
	struct domain *domain = argument;

	domain_lock(domain);
	while (domain->automatic) {
		progress_domain(domain);
		sleep_until_news(&domain->thread_wait,
				 domain->idle_polls == 0 ? 0 : PROBE_INTERVAL_MS);
	}
	domain_unlock(domain);
	return NULL;
}

int
progress_thread_start(struct domain *domain)
{
	int status = wait_open(&domain->thread_wait, domain, FI_WAIT_UNSPEC);
	sigset_t all, before;

	if (status < 0)
		return status;
	domain->automatic = domain->locking = true;
	/* The program's signals are for its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	status = -pthread_create(&domain->thread, NULL, make_progress, domain);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (status < 0) {
		domain->automatic = false;
		wait_close(&domain->thread_wait);
	}
	return status;
}

void
progress_thread_stop(struct domain *domain)
{
	if (!domain->automatic)
		return;
	domain_lock(domain);
	domain->automatic = false;
	wait_wake(&domain->thread_wait);
	domain_unlock(domain);
	pthread_join(domain->thread, NULL);
	wait_close(&domain->thread_wait);
}
