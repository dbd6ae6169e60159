/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Opening and closing can take many seconds, and nothing ends them early. So each runs in a thread
 * of its own, which finishes alone if the caller stops waiting.
 */
#include "binding.h"

#include <pthread.h>
#include <signal.h>

#define DISCARD_MS 250

struct errand {
	void (*run)(struct errand *errand);
	char *node, *local;
	struct rte_umsg_conf conf;
	struct rte_umsg_ep *handle; /* closed with the errand, unless the caller takes it */
	int result;
	pthread_t thread;
	bool parted; /* set by the thread at its end, and by a caller that stops waiting */
};

static void
run_open(struct errand *errand)
{
	errand->result = rte_umsg_open(errand->node, errand->local, &errand->conf, &errand->handle);
}

static void
run_close(struct errand *errand)
{
	errand->result = rte_umsg_close(errand->handle);
	errand->handle = NULL;
}

static void
errand_free(struct errand *errand)
{
	rte_umsg_close(errand->handle);
	free(errand->node);
	free(errand->local);
	free(errand);
}

/* Whichever of the thread and the caller parts second frees the errand. */
static void
part(struct errand *errand)
{
	if (__atomic_exchange_n(&errand->parted, true, __ATOMIC_ACQ_REL))
		errand_free(errand);
}

static void *
work(void *argument)
{
	struct errand *errand = argument;

	errand->run(errand);
	part(errand);
	return NULL;
}

static bool
start(struct errand *errand)
{
	sigset_t all, before;

	/* A signal that this thread took would wake nobody. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	const int error = pthread_create(&errand->thread, NULL, work, errand);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error == 0;
}

static bool
join(struct errand *errand, int ms)
{
	const int64_t until = now_ns() + ms * NS_PER_MS;
	const struct timespec limit = {until / (1000 * NS_PER_MS), until % (1000 * NS_PER_MS)};
	PyThreadState *thread = PyEval_SaveThread();
	const int error = pthread_clockjoin_np(errand->thread, NULL, CLOCK_MONOTONIC, &limit);

	PyEval_RestoreThread(thread);
	return error == 0;
}

static void
walk_away(struct errand *errand)
{
	pthread_detach(errand->thread);
	part(errand);
}

/* Returns false, with an exception, if it has walked away. */
static bool
see_through(struct errand *errand)
{
	const unsigned int forks = fork_count;

	while (!join(errand, SLICE_MS)) {
		const bool raised = PyErr_CheckSignals() < 0;

		/* A handler has forked, and the thread is the parent's. */
		if (forks != fork_count) {
			if (!raised)
				fail(-ECHILD);
			return false;
		}
		if (raised) {
			walk_away(errand);
			return false;
		}
	}
	return true;
}

bool
errand_open(const char *node, const char *local, const struct rte_umsg_conf *conf,
	    struct rte_umsg_ep **handle, int *result)
{
	struct errand *errand = malloc(sizeof(*errand));

	*result = -ENOMEM;
	if (errand == NULL)
		return true;
	*errand = (struct errand){.run = run_open,
				  .node = node != NULL ? strdup(node) : NULL,
				  .local = strdup(local),
				  .conf = *conf,
				  .result = -ENOMEM};
	if ((node == NULL || errand->node != NULL) && errand->local != NULL && start(errand) &&
	    !see_through(errand))
		return false;
	*result = errand->result;
	*handle = errand->handle;
	errand->handle = NULL;
	errand_free(errand);
	return true;
}

/* Returns NULL if it has had to close the endpoint in this thread. */
static struct errand *
start_close(struct rte_umsg_ep *handle, int *result)
{
	struct errand *errand = malloc(sizeof(*errand));

	if (errand != NULL) {
		*errand = (struct errand){.run = run_close, .handle = handle};
		if (start(errand))
			return errand;
	}
	free(errand);
	*result = rte_umsg_close(handle);
	return NULL;
}

bool
errand_close(struct rte_umsg_ep *handle, int *result)
{
	struct errand *errand = start_close(handle, result);

	if (errand == NULL)
		return true;
	if (!see_through(errand))
		return false;
	*result = errand->result;
	errand_free(errand);
	return true;
}

void
errand_discard(struct rte_umsg_ep *handle)
{
	struct errand *errand = start_close(handle, &(int){0});

	if (errand != NULL && join(errand, DISCARD_MS))
		errand_free(errand);
	else if (errand != NULL)
		walk_away(errand);
}
