/* SPDX-License-Identifier: BSD-3-Clause */
#include <sys/param.h>

#include "call_watch.h"
#include "clock.h"
#include "descriptor.h"
#include "health.h"
#include "rings.h"
#include "threading.h"
#include "wait.h"

/*
 * Spinning saves a sleep only while the engine has a core of its own; on a shared core it holds
 * the engine up. So the spin halves whenever it fails, and is tried in full now and then.
 */
#define SPIN_MAX_NS 50000u
#define SPIN_RETRY_SLEEPS 256
/* Reading the clock takes about as long as an inline engine's idle step. */
#define STEPS_A_LOOK 32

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
		{.fd = ep->node_request.kind != 0 ? ep->control_fd : -1, .events = POLLIN},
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
		ep_watch(ep, fds, count, limit);
	if ((fds[0].revents | fds[1].revents) != 0)
		ep_drain_wakeups(ep);
	if (fds[2].revents != 0)
		ep_clear_nudge(ep);
}

static void
sleep_for(struct rte_umsg_ep *ep, const struct ep_wait *wait, uint64_t limit_ns)
{
	struct threads *threads = &ep->threads;
	/* Another thread may be asleep on that, and this one is about to take its wake-ups. */
	const bool minds_fd = threads->shared && ep->poll_fd >= 0;

	threads->wake_on |= wait->wake_on | (minds_fd ? fd_wakes_on(ep) : 0);
	threads->room_wanted |= wait->wants > WANTS_FLUSH && (wait->wants & WANTS_PEER_FLUSH) == 0;
	ep_ask_for_wakeup(ep, wait->wake_on);
	if (!ep_gone(ep) && !has_news(ep, wait))
		await_wakeup(ep, wait, limit_ns);
	if (threads->watching)
		return;
	threads->wake_on = 0;
	threads->room_wanted = false;
	if (threads->shared && ep->poll_fd >= 0)
		ep_rearm_fd(ep, true);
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
			ep_rearm_fd(ep, true);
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
			ep_rearm_fd(ep, false);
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
