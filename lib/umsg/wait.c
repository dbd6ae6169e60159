/* SPDX-License-Identifier: BSD-3-Clause */
/* Waiting, waking and the descriptor. channel.h explains why no wake-up is lost. */
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "reattach.h"

#define NS_PER_S UINT64_C(1000000000)
#define HEALTH_PERIOD_NS (100 * NS_PER_MS)
/*
 * Spinning saves a sleep only while the engine has a core of its own; on a shared core it holds
 * the engine up. So the spin halves whenever it fails, and is tried in full now and then.
 */
#define SPIN_MAX_NS 50000u
#define SPIN_RETRY_SLEEPS 256
/* Reading the clock takes about as long as an inline engine's idle step. */
#define STEPS_A_LOOK 32

static struct timespec
timespec_of(uint64_t ns)
{
	return (struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
}

/* The one place where a thread can be cancelled. Returns whether a descriptor is ready. */
static bool
watch(struct rte_umsg_ep *ep, struct pollfd *fds, nfds_t count, const struct timespec *limit)
{
	int ready;

	pthread_cleanup_push(guard_cancelled, &ep->guard);
	ready = ppoll(fds, count, limit, NULL);
	pthread_cleanup_pop(false);
	return ready > 0;
}

void
ep_check_health_now(struct rte_umsg_ep *ep)
{
	struct pollfd hangup = {.fd = ep->wakeup_fd, .events = POLLRDHUP};

	ep->next_health_check = ep->tick + HEALTH_PERIOD_NS;
	if (watch(ep, &hangup, 1, &(struct timespec){0}) && ep->reattach == NULL)
		ep->gone = true;
	if (ep->reattach != NULL)
		ep_follow_node(ep);
	if (!ep_gone(ep))
		ep_overflow_tend(ep, ep->tick);
}

static void
drain_wakeups(struct rte_umsg_ep *ep)
{
	UNCANCELLABLE;
	char bytes[64];
	ssize_t count =
		ep->between_nodes ? 0 : recv(ep->wakeup_fd, bytes, sizeof(bytes), MSG_DONTWAIT);

	/* What has been read may have been meant for a thread that sleeps. */
	if (count > 0 || ep->request.kind != 0)
		ep_nudge(ep);
	if (count == 0 || (count < 0 && errno == ECONNRESET)) {
		if (ep->reattach != NULL)
			ep_follow_node(ep);
		else
			ep->gone = true;
	}
	ep_overflow_settle(ep, 0);
}

static void
ask_for_wakeup(struct rte_umsg_ep *ep, uint32_t wake_on)
{
	ep->sleep_number += WAKE_NUMBER_STEP;
	__atomic_store_n(&ep->channel.header->app_asleep,
			 ep->sleep_number | wake_on | ep->threads.wake_on, __ATOMIC_RELAXED);
	channel_fence();
}

static inline bool
has_news(const struct rte_umsg_ep *ep, const struct ep_wait *wait)
{
	return ((wait->wake_on & WAKE_ON_INBOX) != 0 &&
		(ep_inbox_has_more(ep) || (ep->saved > 0 && !wait->past_saved))) ||
	       ep_has_completions(ep);
}

static inline bool
is_interrupted(const struct rte_umsg_ep *ep, const struct ep_wait *wait)
{
	return __atomic_load_n(&ep->threads.interrupts, __ATOMIC_SEQ_CST) != wait->interrupts;
}

static void
await_wakeup(struct rte_umsg_ep *ep, const struct ep_wait *wait, uint64_t limit_ns)
{
	struct pollfd fds[] = {
		{.fd = ep->wakeup_fd, .events = POLLIN},
		{.fd = ep->request.kind != 0 ? ep->control_fd : -1, .events = POLLIN},
		{.fd = ep_nudge_fd(ep), .events = POLLIN}};
	const nfds_t count = sizeof(fds) / sizeof(fds[0]);

	if (is_interrupted(ep, wait))
		return;
	if (fds[2].fd < 0)
		limit_ns = MIN(limit_ns, HEALTH_PERIOD_NS);

	const struct timespec left = timespec_of(limit_ns);
	const struct timespec *limit = limit_ns != CALLS_NEVER ? &left : NULL;

	if (ep->threads.shared)
		ep_sleep_among_threads(ep, fds, count, limit);
	else
		watch(ep, fds, count, limit);
	if ((fds[0].revents | fds[1].revents) != 0)
		drain_wakeups(ep);
	if (fds[2].revents != 0)
		ep_clear_nudge(ep);
}

/* What the application's descriptor is to wake for. */
static uint32_t
fd_wakes_on(const struct rte_umsg_ep *ep)
{
	return WAKE_ON_INBOX | WAKE_ON_EVENT | (ep->wanting != 0 ? WAKE_ON_COMPLETION : 0);
}

static void rearm_fd(struct rte_umsg_ep *ep, bool reading);

static void
sleep_for(struct rte_umsg_ep *ep, const struct ep_wait *wait, uint64_t limit_ns)
{
	struct threads *threads = &ep->threads;
	/* Another thread may be asleep on that, and this one is about to take its wake-ups. */
	const bool minds_fd = threads->shared && ep->poll_fd >= 0;

	threads->wake_on |= wait->wake_on | (minds_fd ? fd_wakes_on(ep) : 0);
	threads->room_wanted |= wait->wants > WANTS_FLUSH && (wait->wants & WANTS_PEER_FLUSH) == 0;
	ask_for_wakeup(ep, wait->wake_on);
	if (!ep_gone(ep) && !has_news(ep, wait))
		await_wakeup(ep, wait, limit_ns);
	if (threads->watching)
		return;
	threads->wake_on = 0;
	threads->room_wanted = false;
	if (threads->shared && ep->poll_fd >= 0)
		rearm_fd(ep, true);
	else
		__atomic_store_n(&ep->channel.header->app_asleep, 0, __ATOMIC_RELAXED);
}

static void
shorten_spin(struct rte_umsg_ep *ep)
{
	ep->spin_ns = ++ep->sleeps % SPIN_RETRY_SLEEPS == 1 ? SPIN_MAX_NS : ep->spin_ns / 2;
}

static __attribute__((noinline)) int
spin_or_sleep(struct rte_umsg_ep *ep, struct ep_wait *wait)
{
	bool was_late = ep->node_late;
	uint8_t node_changes = ep->node_changes;

	/* What the node delivered before it died is still there to read. */
	if (ep_check_health(ep) < 0)
		return has_news(ep, wait) ? 0 : -EPIPE;
	if (was_late && !ep->node_late) /* the check has found more send memory */
		return 0;
	if (node_changes != ep->node_changes)
		return 0;
	if (wait->timeout_ms == 0)
		return -EAGAIN;

	const uint64_t now = wait->now = read_clock(CLOCK_MONOTONIC);

	if (wait->started == 0) {
		wait->started = now;
		wait->interrupts = ep->threads.interrupts_told;
	}
	if (is_interrupted(ep, wait)) {
		ep->threads.interrupts_told =
			__atomic_load_n(&ep->threads.interrupts, __ATOMIC_RELAXED);
		return -EINTR;
	}

	uint64_t waited = now - wait->started;
	uint64_t allowed = wait->timeout_ms * NS_PER_MS;

	if (wait->timeout_ms > 0 && waited >= allowed)
		return -EAGAIN;
	if (ep->step != NULL || waited < ep->spin_ns) {
		if (ep->threads.shared)
			ep_give_way(ep);
		return 0;
	}

	uint64_t until = wait->timeout_ms > 0 ? wait->started + allowed : CALLS_NEVER;

	/* Whoever reads the inbox sees to the calls. */
	if ((wait->wake_on & WAKE_ON_INBOX) != 0)
		until = MIN(until, ep->calls.due);
	if (until <= now)
		return 0;
	if (!wait->slept)
		shorten_spin(ep);
	wait->slept = true;
	sleep_for(ep, wait, until != CALLS_NEVER ? until - now : CALLS_NEVER);
	return 0;
}

int
ep_wait(struct rte_umsg_ep *ep, struct ep_wait *wait)
{
	if (ep->step != NULL) {
		/* Whoever waits for anything but room to send is no longer in a hurry. */
		if (ep->wanting == 0 && wait->wants <= WANTS_FLUSH)
			ep->batch.streak = ep->batch.allowed = 0;
		ep->batch.stepped_at = 0;
		ep->step(ep->step_arg, 1);
		if (has_news(ep, wait))
			return 0;
		/* The engine is in this process, so it cannot have gone without a word. */
		if (wait->timeout_ms == 0 && !ep_gone(ep))
			return -EAGAIN;
		if (wait->started != 0 && !ep->threads.shared && ++wait->steps % STEPS_A_LOOK != 0)
			return 0;
	}
	return spin_or_sleep(ep, wait);
}

static bool
has_something_to_show(const struct rte_umsg_ep *ep)
{
	return ep_has_deliveries(ep) || ep->ended_head != EP_NO_OP ||
	       (ep->notices | ep->old_notices) != 0 || ep->calls.due == 0 || ep->calls.overdue ||
	       ep_gone(ep);
}

int
ep_add_timer(struct rte_umsg_ep *ep)
{
	if (ep->timer_fd >= 0)
		return 0;

	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	if (fd < 0)
		return -errno;
	if (epoll_ctl(ep->poll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) <
	    0) {
		close(fd);
		return -ENOMEM;
	}
	ep->timer_fd = fd;
	ep->timer_at = CALLS_NEVER;
	return 0;
}

/* Setting a timer also quiets it. */
void
ep_set_timer(struct rte_umsg_ep *ep)
{
	const uint64_t due = ep->calls.due;

	if (ep->timer_fd < 0 || ep->timer_at == due)
		return;

	const struct itimerspec when = {.it_value = timespec_of(due != CALLS_NEVER ? due + 1 : 0)};

	ep->timer_at = due;
	timerfd_settime(ep->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

/*
 * After -EAGAIN an application may wait for an edge. So the engine is asked for the next one even
 * if the descriptor is readable, and what came before the asking gets an edge from here.
 */
static void
rearm_fd(struct rte_umsg_ep *ep, bool reading)
{
	UNCANCELLABLE;
	eventfd_t count;

	drain_wakeups(ep);
	ask_for_wakeup(ep, fd_wakes_on(ep));
	ep_reap(ep);
	ep_set_timer(ep);

	bool readable = has_something_to_show(ep);

	if (readable && (!ep->self_signalled || reading || ep->notices != 0))
		eventfd_write(ep->self_fd, 1);
	else if (!readable && ep->self_signalled)
		eventfd_read(ep->self_fd, &count);
	ep->self_signalled = readable;
}

void
ep_refresh_fd(struct rte_umsg_ep *ep)
{
	if (ep->poll_fd >= 0 && (!ep->self_signalled || !has_something_to_show(ep)))
		rearm_fd(ep, false);
}

/*
 * A notice outlives one empty read, because the application may have made that read on its way to
 * sleep. It does not outlive two, because the application may have no interest in it.
 */
static void
end_read(struct rte_umsg_ep *ep, const struct ep_wait *wait, int result)
{
	if (result == -EAGAIN) {
		ep->old_notices = 0;
		/* The timer may have caused this read, and gives no second edge. */
		if (ep->timer_fd >= 0 && ep->calls.due != CALLS_NEVER)
			ep_tend_calls(ep);
		if (ep->poll_fd >= 0)
			rearm_fd(ep, true);
		ep->old_notices = ep->notices;
		ep->wanting &= ~ep->notices;
		ep->notices = 0;
	} else if (ep->poll_fd >= 0 && (result < 0 || wait->slept ||
					(!ep_has_deliveries(ep) && ep->ended_head == EP_NO_OP))) {
		ep_refresh_fd(ep);
	}
}

static uint16_t
add_want(struct rte_umsg_ep *ep, uint64_t wants)
{
	unsigned int index = __builtin_ctz(~(ep->wanting | ep->old_notices));

	if (index >= EP_WANTS)
		return NOTICE_OTHER_WANTS;
	ep->wants[index] = wants;
	return 1u << index;
}

/* A call answers only its own notice: another may still be waiting for space. */
static void
end_write(struct rte_umsg_ep *ep, const struct ep_wait *wait, int result)
{
	uint16_t own = ep_find_want(ep, wait->wants);

	if (own != 0) {
		ep->wanting &= ~own;
		ep->notices &= ~own;
		ep->old_notices &= ~own;
	}
	if (result == -EAGAIN) {
		ep->wanting |= add_want(ep, wait->wants);
		if (ep->poll_fd >= 0)
			rearm_fd(ep, false);
	} else if (own != 0 || wait->slept || ep->self_signalled) {
		ep_refresh_fd(ep);
	}
}

int
ep_wait_end_slowly(struct rte_umsg_ep *ep, const struct ep_wait *wait, int result)
{
	if (wait->started != 0 && !wait->slept && result >= 0)
		ep->spin_ns = SPIN_MAX_NS;
	if (ep->threads.room_wanted && result >= 0)
		ep_nudge(ep);
	if (wait->past_saved)
		ep_refresh_fd(ep);
	else if ((wait->wake_on & WAKE_ON_INBOX) != 0)
		end_read(ep, wait, result);
	else
		end_write(ep, wait, result);
	return result == -EAGAIN && ep_gone(ep) ? -EPIPE : result;
}

static int
open_fd(struct rte_umsg_ep *ep)
{
	struct epoll_event readable = {.events = EPOLLIN};

	if (ep->poll_fd >= 0)
		return ep->poll_fd;
	if (ep->step != NULL) /* nobody would step the engine while the thread slept */
		return -EOPNOTSUPP;
	if (ep->self_fd < 0)
		ep->self_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	int fd = ep->self_fd < 0 ? -1 : epoll_create1(EPOLL_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (epoll_ctl(fd, EPOLL_CTL_ADD, ep->wakeup_fd, &readable) < 0 ||
	    (!ep->between_nodes && epoll_ctl(fd, EPOLL_CTL_ADD, ep->control_fd, &readable) < 0) ||
	    epoll_ctl(fd, EPOLL_CTL_ADD, ep->self_fd, &readable) < 0) {
		int error = -errno;

		close(fd);
		return error;
	}
	ep->poll_fd = fd;

	int error = ep->calls.due != CALLS_NEVER ? ep_add_timer(ep) : 0;

	if (error < 0) {
		close(fd);
		ep->poll_fd = -1;
		return error;
	}
	ep_refresh_fd(ep);
	return fd;
}

int
rte_umsg_fd(struct rte_umsg_ep *ep)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, open_fd(ep));
}
