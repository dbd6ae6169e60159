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
/* A frame waits for at most this share of the quiet time before it. */
#define SLEEP_DIVISOR 8
#define SLEEP_MAX (2 * MILLISECOND)
#define SLEEP_MAX_WITH_INTERRUPTS (20 * MILLISECOND)
#define EVENTS_MAX 64
#define STOP_RETRY_US 100

static bool
has_interrupts(const struct worker *worker)
{
	return worker->has_queue && worker->node->port.interrupts;
}

/* The claim is held throughout, so no endpoint that rang can have been retired. */
static void
wait_for_events(struct worker *worker, uint64_t timeout)
{
	struct pollfd any = {.fd = worker->epoll, .events = POLLIN};
	struct epoll_event events[EVENTS_MAX];

	if (ppoll(&any, 1, &(struct timespec){.tv_nsec = timeout}, NULL) <= 0)
		return;
	for (int i = epoll_wait(worker->epoll, events, EVENTS_MAX, 0); i-- > 0;) {
		const struct attachment *attachment = events[i].data.ptr;

		if (events[i].data.ptr == worker)
			worker->interrupted = true;
		else if (attachment != NULL && attachment->served)
			engine_doorbell(worker->engine, attachment->endpoint);
	}
}

static void
sleep_once(struct worker *worker, uint64_t timeout)
{
	uint64_t deadline = engine_deadline(worker->engine);

	if (deadline <= worker->now) {
		sched_yield();
		return;
	}
	if (!engine_prepare_sleep(worker->engine))
		return;
	__atomic_store_n(&worker->asleep, true, __ATOMIC_RELAXED);
	/* Pairs with the fence in worker_wake(). */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (!worker_has_input(worker))
		wait_for_events(worker, RTE_MIN(timeout, deadline - worker->now));
	__atomic_store_n(&worker->asleep, false, __ATOMIC_RELAXED);
}

static void
doze(struct worker *worker, uint64_t timeout)
{
	const struct port *port = &worker->node->port;
	uint64_t longest = worker->interrupted ? SLEEP_MAX_WITH_INTERRUPTS : SLEEP_MAX;

	if (!has_interrupts(worker) || port->ops->set_interrupt(port, worker->queue, true) < 0) {
		sleep_once(worker, RTE_MIN(timeout, SLEEP_MAX));
		return;
	}
	/* A frame that came before the interrupt was enabled raises none. */
	if (worker_step(worker, true))
		worker->worked_at = worker->now;
	else
		sleep_once(worker, RTE_MIN(timeout, longest));
	port->ops->set_interrupt(port, worker->queue, false);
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
		doze(worker, idle / SLEEP_DIVISOR);
}

static int32_t
run(void *arg)
{
	struct worker *worker = arg;
	bool poll = worker->node->settings.poll;
	bool worked = false;

	if (!worker_claim(worker)) {
		sched_yield();
		return -EAGAIN;
	}
	for (unsigned int i = 0; i < STEPS_A_CALL; i++) {
		if (worker_step(worker, true)) {
			worker->worked_at = worker->now;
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
