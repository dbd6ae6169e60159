/* SPDX-License-Identifier: BSD-3-Clause */
/* Member 0 times page faults, in turn with plain round trips that bring 8 KiB from member 1. */
#include <stdio.h>
#include <time.h>

#include <rte_umsg.h>

#include "demo.h"

#define BATCH 256 /* faults or round trips in a round */
#define REQUEST_BYTES 24
#define PATIENCE_MS 10000

struct shared {
	char near[BATCH][CVM_PAGE];
	volatile char far[BATCH][CVM_PAGE]; /* member 1 is their home */
};

enum figure {
	TRIP,
	FAULT,
	FAULT_RATIO,
	WHOLE,
	WHOLE_RATIO,
	FIGURES
};

static void
must_umsg(int status)
{
	if (status < 0)
		errx(EXIT_FAILURE, "plain round trip: %s", rte_umsg_strerror(status));
}

static double
now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int
compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double
median(double *values, unsigned int count)
{
	qsort(values, count, sizeof(*values), compare);
	return values[count / 2];
}

/* With `server`, ask it; without, answer. */
static void
make_trips(struct rte_umsg_ep *ep, const struct rte_umsg_addr *server)
{
	static const char page[CVM_PAGE];
	struct rte_umsg_msg msg;

	for (unsigned int i = 0; i < BATCH; i++) {
		if (server != NULL)
			must_umsg(rte_umsg_send(ep, server, page, REQUEST_BYTES, PATIENCE_MS));
		must_umsg(rte_umsg_recv(ep, &msg, PATIENCE_MS));
		if (server == NULL)
			must_umsg(rte_umsg_send(ep, &msg.from, page, CVM_PAGE, PATIENCE_MS));
		rte_umsg_release(ep, &msg);
	}
}

void
time_faults(struct cvm_conf conf, unsigned int rounds)
{
	void *room = calloc(FIGURES, sizeof(double[rounds]));
	double(*figures)[rounds] = room;
	struct rte_umsg_addr server;
	struct rte_umsg_ep *ep;
	struct shared *shared;

	if (figures == NULL)
		err(EXIT_FAILURE, "--rounds");
	conf.size = sizeof(*shared);
	must(cvm_join(&conf, (void **)&shared));
	if (cvm_members() != 2)
		errx(EXIT_FAILURE, "faults needs two --members");
	must_umsg(rte_umsg_open(conf.node, NULL, NULL, &ep));
	must_umsg(rte_umsg_local(ep, &server));
	if (conf.rank == 1)
		*(struct rte_umsg_addr *)shared->near = server;
	must(cvm_barrier());
	server = *(struct rte_umsg_addr *)shared->near;

	for (unsigned int round = 0; round < rounds; round++) {
		for (unsigned int page = 0; conf.rank == 1 && page < BATCH; page++)
			shared->far[page][0]++;
		must(cvm_barrier());

		double start = now_us();

		for (unsigned int page = 0; conf.rank == 0 && page < BATCH; page++) {
			if (shared->far[page][0] != (char)(round + 1))
				errx(EXIT_FAILURE, "page %u is stale", page);
		}
		figures[FAULT][round] = (now_us() - start) / BATCH;
		must(cvm_barrier()); /* which compares and protects the pages again */
		figures[WHOLE][round] = (now_us() - start) / BATCH;
		start = now_us();
		make_trips(ep, conf.rank == 0 ? &server : NULL);
		figures[TRIP][round] = (now_us() - start) / BATCH;
		figures[FAULT_RATIO][round] = figures[FAULT][round] / figures[TRIP][round];
		figures[WHOLE_RATIO][round] = figures[WHOLE][round] / figures[TRIP][round];
	}
	if (conf.rank == 0) {
		printf("8 KiB round trip  %7.1f us\n", median(figures[TRIP], rounds));
		printf("page fault        %7.1f us  %.2fx\n", median(figures[FAULT], rounds),
		       median(figures[FAULT_RATIO], rounds));
		printf("with next barrier %7.1f us  %.2fx\n", median(figures[WHOLE], rounds),
		       median(figures[WHOLE_RATIO], rounds));
	}
	must(cvm_leave());
	rte_umsg_close(ep);
	free(figures);
}
