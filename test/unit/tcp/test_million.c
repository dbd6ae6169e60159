/* SPDX-License-Identifier: BSD-3-Clause */
/* What a million open connections cost. The times are printed; only the memory is asserted. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "script.h"

#define MILLION 1000000
#define FEW 1000
#define HOSTS 20
#define BYTES_MAX 96
#define ROUNDS 21
#define STEPS 5000

struct crowd {
	struct stack stack;
	struct app app;
	uint32_t count;
	struct client {
		uint32_t own_iss;
		uint32_t sent;
	} * clients;
};

static uint64_t delivered;

static void
count_message(struct app *to __rte_unused, struct peer from __rte_unused,
	      const uint8_t *data __rte_unused, uint32_t len __rte_unused)
{
	delivered++;
}

/* Bytes of private memory in use, counting by the page whatever has been touched. */
static uint64_t
resident(void)
{
	char line[128] = "";
	char *field;
	FILE *statm = fopen("/proc/self/statm", "r");

	malloc_trim(0);
	ck_assert_ptr_nonnull(fgets(line, sizeof(line), statm));
	fclose(statm);
	strtoull(line, &field, 10);

	uint64_t pages = strtoull(field, &field, 10);

	return (pages - strtoull(field, NULL, 10)) * getpagesize();
}

static uint64_t
cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static struct rte_mbuf *
frame_from(struct crowd *crowd, uint32_t index, const char *flags, uint32_t len)
{
	struct client *client = &crowd->clients[index];
	uint32_t seq = client->sent;

	peer = (struct address){IP(10, 0, 1, 1 + index % HOSTS), 1 + index / HOSTS};
	own_iss = client->own_iss;
	client->sent += len + (flags[0] == 'S');
	return build(&(struct packet){.flags = flags, seq, 1, .len = len}, false);
}

/* A step with the frame and the idle ones after it. Returns the last sequence number sent. */
static uint32_t
take_in(struct crowd *crowd, struct rte_mbuf *frame)
{
	uint32_t seq = 0;

	crowd->stack.netif.now += MICROSECOND;
	stack_input(&crowd->stack, frame);
	do {
		stack_step(&crowd->stack);
		while ((frame = stack_take(&crowd->stack)) != NULL) {
			seq = rte_pktmbuf_mtod_offset(frame, struct rte_tcp_hdr *, 34)->sent_seq;
			rte_pktmbuf_free(frame);
		}
	} while (stack_deadline(&crowd->stack) <= crowd->stack.netif.now);
	return ntohl(seq);
}

static void
fall_quiet(struct crowd *crowd)
{
	crowd->stack.netif.now += 3 * TCP_QUIET_TIME;
	while (stack_deadline(&crowd->stack) <= crowd->stack.netif.now)
		stack_step(&crowd->stack);
	ck_assert_uint_eq(stack_counter(&crowd->stack, "dormant"), crowd->count);
}

/* Returns the memory that the connections take. */
static uint64_t
gather(struct crowd *crowd, uint32_t count)
{
	struct netif_conf conf = stack_conf(SELF);

	crowd->count = count;
	crowd->clients = malloc(count * sizeof(*crowd->clients));
	explicit_bzero(crowd->clients, count * sizeof(*crowd->clients));

	uint64_t before = resident();

	stack_start(&crowd->stack, &tcp_ops, &conf, (struct proto_limits){0}, SECOND);
	app_bind(&crowd->app, &crowd->stack, PORT);
	crowd->app.socket.unframed = true;
	crowd->app.on_message = count_message;
	for (uint32_t i = 0; i < count; i++) {
		crowd->clients[i].own_iss = take_in(crowd, frame_from(crowd, i, "S", 0));
		take_in(crowd, frame_from(crowd, i, "A", 32));
	}
	fall_quiet(crowd);
	return resident() - before;
}

static void
disperse(struct crowd *crowd)
{
	app_release(&crowd->app);
	stack_stop(&crowd->stack);
	free(crowd->clients);
}

/* Nanoseconds to take in and acknowledge a message from one of `talkers`, evenly spread. */
static double
time_messages(struct crowd *crowd, uint32_t talkers)
{
	static struct rte_mbuf *frames[STEPS];
	uint64_t before = delivered;

	for (uint32_t i = 0; i < STEPS; i++)
		frames[i] = frame_from(crowd, below(talkers) * (crowd->count / talkers), "A", 32);

	uint64_t start = cpu_time();

	for (uint32_t i = 0; i < STEPS; i++)
		take_in(crowd, frames[i]);

	double time = (double)(cpu_time() - start) / STEPS;

	ck_assert_uint_eq(delivered - before, STEPS);
	return time;
}

static int
ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void
compare(struct crowd *many, struct crowd *few, uint32_t talkers)
{
	double ratios[ROUNDS], times[ROUNDS];

	for (int i = 0; i < ROUNDS; i++) {
		times[i] = time_messages(few, FEW);
		ratios[i] = time_messages(many, talkers) / times[i];
	}
	qsort(ratios, ROUNDS, sizeof(double), ascending);
	qsort(times, ROUNDS, sizeof(double), ascending);
	printf("%u of a million talking: %.2fx the %.0f ns a message with %u connections\n",
	       talkers, ratios[ROUNDS / 2], times[ROUNDS / 2], FEW);
}

START_TEST(a_million_connections)
{
	static struct crowd many, few;

	/* Or the result would depend on the machine's setting, and on when khugepaged runs. */
	ck_assert_int_eq(prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL), 0);
	delivered = 0;

	double bytes = (double)gather(&many, MILLION) / MILLION;

	ck_assert_uint_eq(delivered, MILLION);
	ck_assert_uint_eq(many.stack.proto->due, NEVER);
	printf("%.1f B for each of a million connections\n", bytes);
#ifndef __SANITIZE_ADDRESS__
	ck_assert_double_le(bytes, BYTES_MAX);
#endif
	gather(&few, FEW);
	compare(&many, &few, FEW);
	compare(&many, &few, MILLION);
	disperse(&few);
	disperse(&many);
}

UNIT_TESTS("million")
{
	use_script(tcase);
	tcase_add_test(tcase, a_million_connections);
}
