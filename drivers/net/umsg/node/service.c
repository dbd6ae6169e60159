/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An engine with nothing to do spins, then yields between polls, then sleeps for longer and longer.
 * How long a yield took tells who else wants the core:
 *
 *   no time    nobody
 *   a little   threads that give it back, such as our own applications: stop spinning
 *   a slice    a thread that never does: sleep instead, since a waking thread preempts it
 */
#include "service.h"

#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <rte_service_component.h>

#include "worker.h"

#define STEPS_A_CALL 64
#define SPIN_TIME (20 * MICROSECOND)
#define YIELD_TIME (1 * MILLISECOND)
#define CROWDED_YIELD (2 * MICROSECOND)
#define HOGGED_YIELD (1 * MILLISECOND)
#define VERDICT_TIME (20 * MILLISECOND)
/* With no interrupt, a frame waits for at most this share of the quiet time before it. */
#define SLEEP_DIVISOR 8
#define POLL_MAX (2 * MILLISECOND)
/* What a lost interrupt can cost, and how long EAL waits for a service lcore to stop. */
#define SLEEP_MAX (100 * MILLISECOND)
/* Some ports accept interrupts and raise none. One frame may just have come after the timer. */
#define MISSES_MAX 2
#define EVENTS_MAX 64
#define STOP_RETRY_US 100

enum waking {
	BY_TIMER,
	BY_PORT,
	BY_OTHERS, /* or it found work, and did not sleep */
};

static bool
has_interrupts(const struct worker *worker)
{
	return worker->has_queue && worker->node->port.interrupts;
}

/* The claim is held throughout, so no endpoint that rang can have been retired. */
static enum waking
wait_for_events(struct worker *worker, uint64_t timeout)
{
	struct pollfd any = {.fd = worker->epoll, .events = POLLIN};
	struct epoll_event events[EVENTS_MAX];

	/* epoll_wait() counts in milliseconds. */
	if (timeout < MILLISECOND &&
	    ppoll(&any, 1, &(struct timespec){.tv_nsec = timeout}, NULL) <= 0)
		return BY_TIMER;

	int count = epoll_wait(worker->epoll, events, EVENTS_MAX, (int)(timeout / MILLISECOND));
	enum waking waking = count > 0 ? BY_OTHERS : BY_TIMER;

	for (int i = 0; i < count; i++) {
		const struct attachment *attachment = events[i].data.ptr;

		if (events[i].data.ptr == worker)
			waking = BY_PORT;
		else if (attachment != NULL && attachment->served)
			engine_doorbell(worker->engine, attachment->endpoint);
	}
	return waking;
}

static enum waking
sleep_once(struct worker *worker, uint64_t timeout)
{
	uint64_t deadline = engine_deadline(worker->engine);
	enum waking waking = BY_OTHERS;

	if (deadline <= worker->now) {
		sched_yield();
		return waking;
	}
	if (!engine_prepare_sleep(worker->engine))
		return waking;
	__atomic_store_n(&worker->asleep, true, __ATOMIC_RELAXED);
	/* Pairs with the fence in worker_wake(). */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (!worker_has_input(worker))
		waking = wait_for_events(worker, RTE_MIN(timeout, deadline - worker->now));
	__atomic_store_n(&worker->asleep, false, __ATOMIC_RELAXED);
	return waking;
}

static inline bool
step(struct worker *worker)
{
	if (!worker_step(worker, true))
		return false;
	worker->worked_at = worker->now;
	return true;
}

/* Returns whether a frame will now end a sleep. */
static bool
arm(struct worker *worker)
{
	const struct port *port = &worker->node->port;

	if (!has_interrupts(worker))
		return !worker->has_queue; /* whoever hands it a frame wakes it */
	worker->armed = true;
	return port->ops->set_interrupt(port, worker->queue, true) == 0 &&
	       worker->misses < MISSES_MAX;
}

static void
disarm(struct worker *worker)
{
	const struct port *port = &worker->node->port;

	if (worker->armed && has_interrupts(worker))
		port->ops->set_interrupt(port, worker->queue, false);
	worker->armed = false;
}

/*
 * A frame can race with the arming of the interrupt and raise none: memif's sender has no fence.
 * So the first sleep is short, and the interrupt stays armed for as long as only timers end them.
 */
static void
doze(struct worker *worker, uint64_t idle)
{
	bool arming = has_interrupts(worker) && !worker->armed;
	bool alert = arm(worker);

	/* A frame that came before then raises none either. */
	if (worker->armed && step(worker)) {
		disarm(worker);
		return;
	}

	/* No port says when it has room again. */
	bool polling = arming || !alert || worker->wire->count > 0;
	uint64_t frames = worker->stats.rx_frames;
	enum waking waking = sleep_once(worker, polling ? RTE_MIN(idle / SLEEP_DIVISOR, POLL_MAX)
							: RTE_MIN(idle, SLEEP_MAX));
	/* Before the system calls that disarm. */
	bool worked = step(worker);

	if (waking == BY_PORT)
		worker->misses = 0;
	else if (waking == BY_TIMER && !polling && worker->stats.rx_frames != frames)
		worker->misses++;
	if (worked || waking != BY_TIMER)
		disarm(worker);
}

static void
yield(struct worker *worker)
{
	uint64_t start = node_clock(worker->node);

	sched_yield();

	uint64_t end = node_clock(worker->node);

	if (end > start + CROWDED_YIELD)
		worker->crowded_until = end + VERDICT_TIME;
	if (end > start + HOGGED_YIELD)
		worker->hogged_until = end + VERDICT_TIME;
}

static void
rest(struct worker *worker)
{
	uint64_t idle = worker->now - worker->worked_at;

	if (idle < SPIN_TIME && worker->now >= worker->crowded_until)
		return;
	/* Sleeping would hold up the lcore's other services. */
	if ((idle < YIELD_TIME && worker->now >= worker->hogged_until) ||
	    rte_service_lcore_count_services(rte_lcore_id()) > 1)
		yield(worker);
	else
		doze(worker, idle);
}

static int32_t
run(void *arg)
{
	struct worker *worker = arg;
	bool poll = worker->node->settings.poll;
	bool worked = false;

	if (!worker_claim(worker)) {
		if (node_frozen(worker->node))
			usleep(FROZEN_WAIT_US);
		else
			sched_yield();
		return -EAGAIN;
	}
	for (unsigned int i = 0; i < STEPS_A_CALL; i++) {
		if (step(worker)) {
			disarm(worker);
			worked = true;
		} else if (!poll) {
			rest(worker);
			break;
		}
	}
	worker_release(worker);
	return worked ? 0 : -EAGAIN;
}

static int
start(struct worker *worker, const uint32_t *lcores, unsigned int lcore_count)
{
	struct rte_service_spec spec = {
		.callback = run,
		.callback_userdata = worker,
		.capabilities = RTE_SERVICE_CAP_MT_SAFE,
		.socket_id = SOCKET_ID_ANY,
	};
	struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = worker};
	const struct port *port = &worker->node->port;

	if (has_interrupts(worker))
		epoll_ctl(worker->epoll, EPOLL_CTL_ADD,
			  port->ops->interrupt_fd(port, worker->queue), &event);
	snprintf(spec.name, sizeof(spec.name), "umsg_%.20s_%u", worker->node->settings.name,
		 worker->index);

	int error = rte_service_component_register(&spec, &worker->service);

	if (error < 0)
		return error;
	/* EAL maps the services of devices probed at its start in just this way. */
	worker->lcore = lcores[worker->service % lcore_count];
	rte_service_map_lcore_set(worker->service, worker->lcore, 1);
	rte_service_component_runstate_set(worker->service, 1);
	return rte_service_runstate_set(worker->service, 1);
}

int
services_start(struct node *node)
{
	uint32_t lcores[RTE_MAX_LCORE];
	int count = rte_service_lcore_list(lcores, RTE_DIM(lcores));

	FOREACH_WORKER(worker, node) {
		if (count <= 0 || start(worker, lcores, count) < 0)
			return -ENOSPC;
	}
	return 0;
}

void
services_stop(struct node *node)
{
	FOREACH_WORKER(worker, node) {
		/* rte_eal_cleanup() ends the services and frees their tables before devices. */
		if (worker->lcore < 0 || !rte_lcore_has_role(worker->lcore, ROLE_SERVICE))
			continue;
		rte_service_component_runstate_set(worker->service, 0);
		while (rte_service_may_be_active(worker->service) == 1) {
			worker_wake(worker);
			usleep(STOP_RETRY_US);
		}
		rte_service_component_unregister(worker->service);
	}
}
