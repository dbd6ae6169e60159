/* SPDX-License-Identifier: BSD-3-Clause */
#include "pause.h"

#include <unistd.h>

#include "engine/handover.h"

#define PAUSE_RETRY_US 20
#define SETTLING_STEPS 4

void
workers_pause(void *arg)
{
	struct node *node = arg;

	pthread_mutex_lock(&node->lock);
	if (node->frozen)
		return;
	__atomic_store_n(&node->paused, true, __ATOMIC_RELAXED);
	FOREACH_WORKER(worker, node) {
		while (!try_claim(&worker->claimed)) {
			worker_wake(worker);
			usleep(PAUSE_RETRY_US);
		}
	}
}

void
workers_resume(void *arg)
{
	struct node *node = arg;

	if (!node->frozen) {
		FOREACH_WORKER(worker, node)
			worker_release(worker);
		__atomic_store_n(&node->paused, false, __ATOMIC_RELAXED);
	}
	pthread_mutex_unlock(&node->lock);
}

static void
resume_with_new_keys(void *arg)
{
	struct node *node = arg;

	FOREACH_WORKER(worker, node)
		engine_proto(worker->engine, ENGINE_NATIVE)->due = 0;
	workers_resume(node);
}

int
workers_reload_keys(struct node *node, struct fault *fault)
{
	return locksmith_reload(node->locksmith, workers_pause, resume_with_new_keys, node, fault);
}

void
workers_freeze(struct node *node)
{
	workers_pause(node);
	__atomic_store_n(&node->frozen, true, __ATOMIC_RELAXED);
	workers_resume(node);
}

void
workers_thaw(struct node *node)
{
	workers_pause(node);
	__atomic_store_n(&node->frozen, false, __ATOMIC_RELEASE);
	workers_resume(node);
}

/* A few steps empty the queues between engines and to the port. More would only be repaired. */
void
workers_settle(struct node *node)
{
	bool worked = true;

	workers_pause(node);
	for (unsigned int i = 0; i < SETTLING_STEPS && worked; i++) {
		worked = false;
		FOREACH_WORKER(worker, node)
			worked |= worker_step(worker, false);
	}
	FOREACH_WORKER(worker, node)
		engine_settle(worker->engine);
	workers_resume(node);
}

void
workers_close(struct node *node)
{
	workers_pause(node);
	FOREACH_WORKER(worker, node)
		worker->closed = true;
	workers_resume(node);
}
