/* SPDX-License-Identifier: BSD-3-Clause */
/* Which calls may overlap, and what a breach does. */
#include <stdarg.h>
#include <sysexits.h>
#include <unistd.h>

#include <dev_driver.h>

#include "nic.h"

struct nic nic = {.lock = PTHREAD_MUTEX_INITIALIZER, .cable = true};

static _Thread_local bool in_callback;

void
nic_breach(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fprintf(stderr, "%s: breach of contract: ", nic.profile->name);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	_exit(EX_SOFTWARE);
}

/* Before the lock is taken, which would otherwise hide an overlap. */
void
nic_enter_burst(struct queue *queue)
{
	DEMAND(!__atomic_exchange_n(&queue->busy, true, __ATOMIC_SEQ_CST),
	       "two bursts at once on queue %u", queue->index);
	pthread_mutex_lock(&nic.lock);
	DEMAND(nic.started, "a burst on a port that is not started");
	DEMAND(!nic.unmapping, "a burst while memory is being unmapped");
}

void
nic_leave_burst(struct queue *queue)
{
	__atomic_store_n(&queue->busy, false, __ATOMIC_SEQ_CST);
	pthread_mutex_unlock(&nic.lock);
}

void
nic_demand_quiet(const char *call)
{
	DEMAND(!in_callback, "%s from an event's callback", call);
	DEMAND(nic.health != RECOVERING, "%s while the driver recovers", call);
	for (unsigned int i = 0; i < QUEUES_MAX; i++)
		DEMAND(!__atomic_load_n(&nic.rx[i].busy, __ATOMIC_SEQ_CST) &&
			       !__atomic_load_n(&nic.tx[i].busy, __ATOMIC_SEQ_CST),
		       "%s during a burst", call);
}

void
nic_raise(struct rte_eth_dev *dev, enum rte_eth_event_type event)
{
	in_callback = true;
	rte_eth_dev_callback_process(dev, event, NULL);
	in_callback = false;
}

void
nic_raise_unplug(const char *name)
{
	in_callback = true;
	rte_dev_event_callback_process(name, RTE_DEV_EVENT_REMOVE);
	in_callback = false;
}
