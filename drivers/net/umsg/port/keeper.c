/* SPDX-License-Identifier: BSD-3-Clause */
#include "keeper.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_timer.h>

#include "nic_setup.h"
#include "runner.h"
#include "stall.h"

#define TICKS_A_SECOND 4
#define TICK_MS (1000 / TICKS_A_SECOND)
#define STALL_TICKS (3 * TICKS_A_SECOND)
#define RECOVERY_TICKS (60 * TICKS_A_SECOND)
#define LCORE_TICKS (30 * TICKS_A_SECOND)
#define BUSY_RETRY_US 100
#define EVENT(name) RTE_BIT32(RTE_ETH_EVENT_##name)

static const enum rte_eth_event_type heeded[] = {
	RTE_ETH_EVENT_INTR_RESET,       RTE_ETH_EVENT_INTR_RMV,        RTE_ETH_EVENT_ERR_RECOVERING,
	RTE_ETH_EVENT_RECOVERY_SUCCESS, RTE_ETH_EVENT_RECOVERY_FAILED,
};

enum state {
	SERVING,
	RECOVERING, /* the driver does it, and must be left alone */
	LOST,       /* tried again each second */
	RELEASED,   /* to a successor */
};

struct keeper {
	struct nic *nic;
	struct runner runner;
	sem_t settled;
	int bell;
	uint32_t events;
	enum state state;
	uint64_t tick, due; /* when to stop waiting for the driver, or to try again */
	bool listening, wants_lcore, has_lcore;
	struct stall stall;
};

/* A driver may call this from a burst, and allows no call on the port from here. */
static int
on_event(uint16_t eth_id __rte_unused, enum rte_eth_event_type event, void *arg,
	 void *result __rte_unused)
{
	struct keeper *keeper = arg;

	/* An earlier recovery's outcome says nothing of this one. */
	if (event == RTE_ETH_EVENT_ERR_RECOVERING)
		__atomic_fetch_and(&keeper->events, ~EVENT(RECOVERY_SUCCESS), __ATOMIC_RELAXED);
	__atomic_fetch_or(&keeper->events, RTE_BIT32(event), __ATOMIC_RELAXED);
	eventfd_write(keeper->bell, 1);
	return 0;
}

/* VFIO wants the device back, and whoever unbinds or unplugs it waits until it is closed. */
static void
on_device_event(const char *name __rte_unused, enum rte_dev_event_type event, void *keeper)
{
	if (event == RTE_DEV_EVENT_REMOVE)
		on_event(0, RTE_ETH_EVENT_INTR_RMV, keeper, NULL);
}

static void
start_listening(struct keeper *keeper)
{
	const struct port *port = keeper->nic->port;

	for (size_t i = 0; i < RTE_DIM(heeded); i++)
		rte_eth_dev_callback_register(port->eth_id, heeded[i], on_event, keeper);
	/* netvsc sees to its function's comings and goings itself. */
	if (eth_on_pci(port))
		rte_dev_event_callback_register(port->name, on_device_event, keeper);
	keeper->listening = true;
}

static void
stop_listening(struct keeper *keeper)
{
	const struct port *port = keeper->nic->port;

	if (!keeper->listening)
		return;
	for (size_t i = 0; i < RTE_DIM(heeded); i++) {
		while (rte_eth_dev_callback_unregister(port->eth_id, heeded[i], on_event, keeper) ==
		       -EAGAIN)
			usleep(BUSY_RETRY_US);
	}
	while (rte_dev_event_callback_unregister(port->name, on_device_event, keeper) == -EAGAIN)
		usleep(BUSY_RETRY_US);
	keeper->listening = false;
}

/* Only the PCI bus can probe a device again. Any other is just stopped and started. */
static void
let_go(struct keeper *keeper)
{
	const struct port *port = keeper->nic->port;

	if (port->eth_owner != 0 && eth_on_pci(port)) {
		stop_listening(keeper);
		nic_unplug(keeper->nic);
	} else if (port->eth_owner != 0) {
		rte_eth_dev_stop(port->eth_id);
	}
	__atomic_store_n(&keeper->events, 0, __ATOMIC_RELAXED);
	keeper->state = LOST;
	keeper->due = keeper->tick + 1;
}

/* Ends an attempt at a repair, which has started the port unless there is an error. */
static void
conclude(struct keeper *keeper, int error, struct fault *fault)
{
	if (error == 0 && nic_restore(keeper->nic, fault) == 0) {
		keeper->state = SERVING;
		keeper->stall = (struct stall){.counts = keeper->stall.counts};
		return;
	}
	nic_note_obstacle(keeper->nic, fault);
	let_go(keeper);
	keeper->due = keeper->tick + TICKS_A_SECOND;
}

static void
reset(struct keeper *keeper, const char *why)
{
	struct fault fault;

	nic_withdraw(keeper->nic, why);
	if (rte_eth_dev_reset(keeper->nic->port->eth_id) < 0) {
		let_go(keeper);
		return;
	}
	/* What was reported up to here has been dealt with. */
	__atomic_fetch_and(&keeper->events, ~EVENT(INTR_RESET), __ATOMIC_RELAXED);
	conclude(keeper, nic_start(keeper->nic, &fault), &fault);
}

/* Stopping a port frees the mbufs in its rings. */
static void
restart(struct keeper *keeper, const char *why)
{
	struct fault fault;

	nic_withdraw(keeper->nic, why);
	if (rte_eth_dev_stop(keeper->nic->port->eth_id) < 0)
		reset(keeper, why);
	else
		conclude(keeper, nic_start(keeper->nic, &fault), &fault);
}

static void
try_again(struct keeper *keeper)
{
	struct fault fault;
	int error = keeper->nic->port->eth_owner != 0 ? 0 : nic_plug(keeper->nic, &fault);

	if (error == 0 && !keeper->listening)
		start_listening(keeper);
	conclude(keeper, error == 0 ? nic_start(keeper->nic, &fault) : error, &fault);
}

static void
handle_events(struct keeper *keeper)
{
	uint32_t events = __atomic_exchange_n(&keeper->events, 0, __ATOMIC_RELAXED);
	struct fault fault;

	if (events & EVENT(ERR_RECOVERING)) {
		nic_withdraw(keeper->nic, "had an error");
		keeper->state = RECOVERING;
		keeper->due = keeper->tick + RECOVERY_TICKS;
	}
	if ((events & EVENT(RECOVERY_FAILED)) ||
	    (keeper->state == RECOVERING && keeper->tick >= keeper->due)) {
		nic_withdraw(keeper->nic, "had an error that its driver could not mend");
		let_go(keeper);
	} else if (events & EVENT(INTR_RMV)) {
		nic_withdraw(keeper->nic, "was removed");
		let_go(keeper);
	} else if (keeper->state == RECOVERING && (events & EVENT(RECOVERY_SUCCESS))) {
		conclude(keeper, 0, &fault);
	} else if (keeper->state == SERVING && (events & EVENT(INTR_RESET))) {
		reset(keeper, "was reset");
	}
}

/*
 * A timer runs only on the lcore that set it, which for a watchdog is the one that started the
 * port. So this thread becomes an lcore, which it cannot until EAL has started, and does that.
 */
static void
take_over_timers(struct keeper *keeper)
{
	struct nic *nic = keeper->nic;
	struct fault fault;

	if (rte_thread_register() < 0) {
		if (keeper->tick >= LCORE_TICKS)
			UMSG_LOG(WARNING,
				 "%s has no watchdog, for want of an lcore: start the node before "
				 "any secondary process",
				 nic->port->name);
		keeper->wants_lcore = keeper->tick < LCORE_TICKS;
		return;
	}
	keeper->wants_lcore = false;
	keeper->has_lcore = true;
	nic_withdraw(nic, nic_starting);
	if (rte_eth_dev_stop(nic->port->eth_id) < 0 || rte_eth_dev_start(nic->port->eth_id) < 0 ||
	    nic_restore(nic, &fault) < 0)
		reset(keeper, "did not start");
}

static void
do_rounds(struct keeper *keeper)
{
	struct nic *nic = keeper->nic;

	if (keeper->state == LOST && keeper->tick >= keeper->due)
		try_again(keeper);
	if (keeper->state == SERVING && keeper->wants_lcore && keeper->tick % TICKS_A_SECOND == 0)
		take_over_timers(keeper);
	if (keeper->state != SERVING)
		return;
	if (keeper->has_lcore)
		rte_timer_manage();
	if (stall_check(&keeper->stall, nic) >= STALL_TICKS)
		reset(keeper, "stopped sending");
	else if (__atomic_load_n(&nic->hoarding, __ATOMIC_RELAXED))
		restart(keeper, "kept the frames of a failed send");
}

static uint64_t
milliseconds(void)
{
	return rte_get_timer_cycles() / (rte_get_timer_hz() / 1000);
}

/* Ticks are counted and not read from the clock, so time spent stopped is held against nobody. */
static compat_thread_result
keep(void *arg)
{
	struct keeper *keeper = arg;
	struct nic *nic = keeper->nic;
	uint64_t next_tick = 0;
	eventfd_t rings;

	do {
		pthread_mutex_lock(&nic->repair);
		if (!nic->stopped)
			handle_events(keeper);
		if (milliseconds() >= next_tick) {
			if (!nic->stopped)
				do_rounds(keeper);
			next_tick = milliseconds() + TICK_MS;
			if (keeper->tick++ == 0)
				sem_post(&keeper->settled);
		}
		pthread_mutex_unlock(&nic->repair);

		struct pollfd bell = {keeper->bell, POLLIN, 0};
		uint64_t now = milliseconds();

		if (poll(&bell, 1, now < next_tick ? next_tick - now : 0) > 0)
			eventfd_read(keeper->bell, &rings);
	} while (runner_goes_on(&keeper->runner));
	if (keeper->has_lcore)
		rte_thread_unregister();
	return 0;
}

int
keeper_start(struct nic *nic, struct fault *fault)
{
	struct keeper *keeper = calloc(1, sizeof(*keeper));

	if (keeper == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	nic->keeper = keeper;
	keeper->nic = nic;
	keeper->wants_lcore = nic->quirks->needs_timers;
	keeper->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	sem_init(&keeper->settled, 0, 0);
	if (keeper->bell < 0)
		return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	start_listening(keeper);
	if (!runner_start(&keeper->runner, "umsg-nic", keep, keeper))
		return FAULT(fault, -EAGAIN, "cannot start the NIC's thread");
	/* Its first round may restart the port, and must not lose the node's first frames. */
	while (sem_wait(&keeper->settled) < 0)
		;
	return 0;
}

void
keeper_release(struct nic *nic)
{
	pthread_mutex_lock(&nic->repair);
	nic_withdraw(nic, "was handed to a successor");
	let_go(nic->keeper);
	nic->keeper->state = RELEASED;
	pthread_mutex_unlock(&nic->repair);
}

void
keeper_reclaim(struct nic *nic)
{
	pthread_mutex_lock(&nic->repair);
	if (nic->keeper->state == RELEASED)
		nic->keeper->state = LOST;
	pthread_mutex_unlock(&nic->repair);
}

void
keeper_stop(struct nic *nic)
{
	struct keeper *keeper = nic->keeper;

	if (keeper == NULL)
		return;
	runner_stop(&keeper->runner, keeper->bell);
	stop_listening(keeper);
	if (keeper->bell >= 0)
		close(keeper->bell);
	sem_destroy(&keeper->settled);
	free(keeper);
}
