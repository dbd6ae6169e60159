/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A member of a CVM group that takes orders, one to a line. It answers the Nth with "N RESULT",
 * which is a number, or an errno's name and cvm_error().
 *
 *   join MEMBERS RANK SIZE JOIN_MS TIMEOUT_MS     lock N    unlock N    barrier    leave
 *   read OFFSET                 write OFFSET VALUE COUNT STRIDE         gossip SEED STEPS
 *   thread: a barrier in another thread         bare: no on_failed_access from the next join on
 */
#include <err.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cvm.h"

#define GOSSIP_LOCKS 5
#define GOSSIP_STRIDE 499 /* bytes between steps, so that they spread over pages */

static uint8_t *region;
static sigjmp_buf failed_access;
static struct cvm_conf conf;
static unsigned long order;

static void
escape(void)
{
	siglongjmp(failed_access, 1);
}

static void
report(int result)
{
	if (result < 0)
		printf("%lu %s %s\n", order, strerrorname_np(-result), cvm_error());
	else
		printf("%lu %d\n", order, result);
}

static void *
intrude(void *unused __attribute__((unused)))
{
	report(cvm_barrier());
	return NULL;
}

static uint8_t *
mark(unsigned int member, uint32_t step)
{
	return region + CVM_PAGE + step * GOSSIP_STRIDE + member;
}

/*
 * In each step a member sets a byte beside the others' bytes, under no lock. Then, under any lock,
 * it trades what it has heard of each member's progress, and checks all the bytes that this
 * implies.
 */
static int
gossip(unsigned int seed, uint32_t steps)
{
	uint32_t(*boards)[CVM_MEMBERS_MAX] = (void *)region;
	uint32_t heard[CVM_MEMBERS_MAX] = {0};
	int status = cvm_barrier(), checked = 0;

	if (status < 0)
		return status;
	for (uint32_t step = 0; step < steps; step++) {
		unsigned int lock = rand_r(&seed) % GOSSIP_LOCKS;

		*mark(conf.rank, step) = 1 + step % 255;
		heard[conf.rank]++;
		if ((status = cvm_lock(lock)) < 0)
			return status;
		for (unsigned int member = 0; member < cvm_members(); member++) {
			for (uint32_t *at = &heard[member]; *at < boards[lock][member]; ++*at) {
				if (*mark(member, *at) != 1 + *at % 255)
					errx(3, "step %u of member %u is missing", *at, member);
				checked++;
			}
			boards[lock][member] = heard[member];
		}
		if ((status = cvm_unlock(lock)) < 0)
			return status;
		if (step % 64 == 63 && (status = cvm_barrier()) < 0)
			return status;
	}
	return checked;
}

static int
obey(const char *verb, const char *members, const size_t *n)
{
	if (strcmp(verb, "join") == 0) {
		conf = (struct cvm_conf){
			members, n[0], n[1], NULL, n[2], n[3], conf.on_failed_access};
		return cvm_join(&conf, (void **)&region);
	}
	if (strcmp(verb, "lock") == 0)
		return cvm_lock(n[0]);
	if (strcmp(verb, "unlock") == 0)
		return cvm_unlock(n[0]);
	if (strcmp(verb, "barrier") == 0)
		return cvm_barrier();
	if (strcmp(verb, "leave") == 0)
		return cvm_leave();
	if (strcmp(verb, "read") == 0)
		return region[n[0]];
	if (strcmp(verb, "gossip") == 0)
		return gossip(n[0], n[1]);
	if (strcmp(verb, "bare") == 0)
		conf.on_failed_access = NULL;
	else if (strcmp(verb, "write") != 0)
		errx(2, "no such order: %s", verb);
	for (size_t i = 0; i < n[2]; i++)
		region[n[0] + i * n[3]] = n[1];
	return 0;
}

int
main(void)
{
	static char line[4096];

	conf.on_failed_access = escape;
	setlinebuf(stdout);
	if (sigsetjmp(failed_access, 0) != 0)
		printf("%lu fault %s\n", order, cvm_error());
	while (fgets(line, sizeof(line), stdin) != NULL) {
		const char *verb = strtok(line, " \n");
		const char *members = strcmp(verb, "join") == 0 ? strtok(NULL, " \n") : NULL;
		size_t numbers[4] = {0};
		pthread_t thread;
		const char *word;

		for (int i = 0; i < 4 && (word = strtok(NULL, " \n")) != NULL; i++)
			numbers[i] = strtoull(word, NULL, 0);
		order++;
		if (strcmp(verb, "thread") != 0)
			report(obey(verb, members, numbers));
		else if (pthread_create(&thread, NULL, intrude, NULL) == 0)
			pthread_join(thread, NULL);
	}
	return 0;
}
