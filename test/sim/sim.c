/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim.h"

#include <err.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app.h"
#include "ledger.h"
#include "network.h"
#include "node.h"

#define EVENTS_MAX (1u << 20)
/* Longer than any fault that a test sets up, with a timeout on top. */
#define HANG (100 * SECOND)
#define FALL_IDLE (300 * SECOND)

uint64_t sim_now;
bool sim_tracing;

static struct timers events;
static uint64_t random_state;
static char failure[256];

void
sim_begin(uint64_t seed)
{
	if (events.heap == NULL && timers_init(&events, EVENTS_MAX) != 0)
		errx(EXIT_FAILURE, "out of memory");
	sim_now = 0;
	failure[0] = '\0';
	random_state = random_mix(seed);
	network_begin();
}

void
sim_schedule(struct event *event, uint64_t when)
{
	if (events.count == EVENTS_MAX)
		errx(EXIT_FAILURE, "more than %u events are waiting", EVENTS_MAX);
	timer_arm(&events, &event->timer, when < sim_now ? sim_now : when);
}

bool
sim_pending(const struct event *event)
{
	return event->timer.position != 0;
}

void
sim_cancel(struct event *event)
{
	if (sim_pending(event))
		timer_stop(&events, &event->timer);
}

bool
sim_run_until(bool (*done)(void), uint64_t limit)
{
	uint64_t end = sim_now + limit;

	while (failure[0] == '\0') {
		if (done != NULL && done())
			return true;
		if (timers_next(&events) > end) {
			sim_now = end;
			break;
		}
		sim_now = timers_next(&events);

		struct event *event = (struct event *)timers_expire(&events, sim_now);

		event->fire(event);
	}
	return false;
}

void
sim_run(uint64_t duration)
{
	sim_run_until(NULL, duration);
}

void
sim_settle(void)
{
	if (!sim_run_until(ledger_settled, HANG))
		ledger_report_hang();
}

static bool
at_rest(void)
{
	return network_empty() && reservations_count() == 0 && nodes_idle();
}

void
sim_end(void)
{
	sim_settle();
	if (!sim_run_until(at_rest, FALL_IDLE))
		sim_fail("never idle: %u reservations, %u mbufs and %u active peers are left",
			 reservations_count(), nodes_mbufs(), nodes_active_peers());
	ledger_audit();
	sim_free();
}

void
sim_free(void)
{
	nodes_free();
	apps_free();
	network_end();
	ledger_free();
}

void
sim_fail(const char *format, ...)
{
	va_list args;

	if (failure[0] != '\0')
		return;

	int used = snprintf(failure, sizeof(failure), "at %.9f s: ", (double)sim_now / SECOND);

	va_start(args, format);
	vsnprintf(failure + used, sizeof(failure) - used, format, args);
	va_end(args);
	sim_trace("FAILURE %s", failure + used);
}

const char *
sim_failure(void)
{
	return failure[0] == '\0' ? NULL : failure;
}

void
sim_trace(const char *format, ...)
{
	va_list args;

	if (!sim_tracing)
		return;
	fprintf(stderr, "%14.9f ", (double)sim_now / SECOND);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
}

void *
sim_alloc(size_t size)
{
	void *memory = calloc(1, size == 0 ? 1 : size);

	if (memory == NULL)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

/* SplitMix64. */
uint64_t
random_mix(uint64_t word)
{
	word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
	return word ^ word >> 31;
}

uint64_t
random_word(void)
{
	return random_mix(random_state += UINT64_C(0x9e3779b97f4a7c15));
}

uint64_t
random_below(uint64_t limit)
{
	return limit == 0 ? 0 : random_word() % limit;
}

static double
random_fraction(void)
{
	return (double)(random_word() >> 11) * 0x1p-53;
}

uint64_t
random_scale(uint64_t low, uint64_t high)
{
	return (uint64_t)((double)low * pow((double)(high + 1) / (double)low, random_fraction()));
}

bool
random_chance(double probability)
{
	return probability > 0 && random_fraction() < probability;
}

void
random_fill(void *bytes, size_t len)
{
	for (size_t done = 0; done < len; done += sizeof(uint64_t)) {
		uint64_t word = random_word();

		memcpy((uint8_t *)bytes + done, &word, RTE_MIN(sizeof(word), len - done));
	}
}
