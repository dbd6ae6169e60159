/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The speed of a shared machine changes from one second to the next. So contenders take turns in
 * short rounds, and a ratio is the median of the ratios within each round.
 */
#include <err.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "network.h"
#include "report.h"
#include "traffic.h"

#define ROUND_SECONDS 0.015
#define ROUNDS_MIN 3
#define ROUNDS_MAX 501
/* Programs are slow to start, so they join only some of the rounds. */
#define PROGRAM_EVERY 8
#define LOAD_SIZE MIB
/* A cache line's round trip is well below this between cores that share a cache. */
#define FAR_NS 200

/* All of a figure's rounds. */
struct log {
	struct sample samples[CONTENDERS_MAX][ROUNDS_MAX];
	double core_trips[ROUNDS_MAX];
	enum placement placements[ROUNDS_MAX];
};

static int
compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double
median(double *values, unsigned int count)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++)
		if (!isnan(values[i]))
			values[kept++] = values[i];
	if (kept == 0)
		return NAN;
	qsort(values, kept, sizeof(*values), compare_doubles);
	return (values[(kept - 1) / 2] + values[kept / 2]) / 2;
}

static bool
installed(const char *program)
{
	char command[64];

	snprintf(command, sizeof(command), "command -v %s >/dev/null", program);
	return system(command) == 0;
}

static bool
has_kernel(struct setup setup)
{
	return setup.wire == WIRE_VETH || setup.wire == WIRE_KERNEL || setup.wire == WIRE_TAP;
}

static bool
takes_part(const struct test *test, unsigned int index, struct setup setup)
{
	const struct contender *contender = test->contenders[index];

	if (options.only != NULL && strcasecmp(options.only, contender->name) != 0)
		return false;
	if (contender->kind == &prediction_kind)
		return options.link_gbps > 0;
	if (options.far != NULL)
		return runs_with_peer(test, index);
	if (setup.wire == WIRE_REMOTE)
		return index < test->subjects;
	/* A socket has no bare frames, and each host keeps to one address. */
	if (setup.wire == WIRE_KERNEL &&
	    (contender->kind == &floor_kind || (contender->flags & NO_OFFLOAD)))
		return false;
	return !contender->kind->needs_kernel || has_kernel(setup);
}

static void
list_contenders(const struct test *test, struct setup setup, size_t size, struct figure *figure)
{
	*figure = (struct figure){.test = test, .setup = setup, .size = size, .core_trip_ns = NAN};
	for (unsigned int i = 0; test->contenders[i] != NULL; i++)
		if (takes_part(test, i, setup))
			figure->results[figure->count++] = (struct result){
				.contender = test->contenders[i],
				.subject = i < test->subjects,
			};
}

static void
open_session(struct figure *figure, struct result *result, struct session *session)
{
	const struct kind *kind = result->contender->kind;
	bool alone = result->contender->flags & LOAD_ALONE;

	*session = (struct session){
		.contender = result->contender,
		.figure = figure,
		.shape = alone ? SHAPE_STREAM : figure->test->shape,
	};
	if (kind->run != NULL) {
		if (kind->program != NULL && !installed(kind->program)) {
			warnx("%s: skipping %s: %s is not installed", figure->test->name,
			      result->contender->name, kind->program);
			result->skipped = "not installed";
		}
		return;
	}
	alarm(PATIENCE_SECONDS);
	if (options.far != NULL)
		result->skipped = options.far->open(session);
	else
		kind->open(session, alone ? LOAD_SIZE : figure->size, session->shape,
			   session->ends);
	if (result->skipped != NULL)
		return;
	if (result->contender->flags & WITH_LOAD)
		kind->open(session, LOAD_SIZE, SHAPE_STREAM, session->load);
	traffic_check(session);
}

static void
close_session(struct session *session)
{
	if (session->ends[CLIENT] == NULL)
		return;
	alarm(PATIENCE_SECONDS);
	traffic_check(session);
	if (options.far != NULL)
		options.far->close(session);
	session->contender->kind->close(session->ends);
	if (session->load[CLIENT] != NULL)
		session->contender->kind->close(session->load);
}

static double
ratio(const struct session *subject, enum aspect aspect, const struct sample *own,
      const struct sample *other)
{
	enum metric metric = subject->figure->test->metric;

	if (aspect == ASPECT_LOAD)
		return own->value[METRIC_LOAD] / other->value[METRIC_LOAD];
	if (aspect == ASPECT_MAX)
		return own->value[METRIC_MAX] / other->value[METRIC_MAX];
	if (aspect == ASPECT_MEAN)
		return subject->figure->test->storm
			       ? own->value[METRIC_MEAN] / other->value[METRIC_MEAN]
			       : NAN;
	if (aspect == ASPECT_P99)
		return metric == METRIC_P50 ? own->value[METRIC_P99] / other->value[METRIC_P99]
					    : NAN;
	if (subject->contender->flags & TIME_POST)
		return own->value[METRIC_POST] / other->value[metric];
	/* Like is compared with like: a program that gives only a mean, with our mean. */
	if (isnan(other->value[metric]))
		metric = METRIC_MEAN;
	return own->value[metric] / other->value[metric];
}

static double
median_ratio(const struct session *subject, const struct log *log, unsigned int own,
	     unsigned int other, enum placement placement, enum aspect aspect)
{
	double values[ROUNDS_MAX];
	unsigned int count = 0;

	for (unsigned int round = 0; round < subject->figure->rounds; round++)
		if (placement == PLACED_ANYHOW || placement == log->placements[round])
			values[count++] = ratio(subject, aspect, &log->samples[own][round],
						&log->samples[other][round]);
	return median(values, count);
}

static void
sum_up(struct figure *figure, const struct session *sessions, struct log *log)
{
	double values[ROUNDS_MAX];

	for (unsigned int i = 0; i < figure->count; i++) {
		struct result *result = &figure->results[i];

		for (int metric = 0; metric < METRICS; metric++) {
			for (unsigned int round = 0; round < figure->rounds; round++)
				values[round] = log->samples[i][round].value[metric];
			result->median.value[metric] = median(values, figure->rounds);
		}
		for (int placement = 0; placement < PLACEMENTS; placement++)
			for (int aspect = 0; aspect < ASPECTS; aspect++)
				for (unsigned int other = 0; other < figure->count; other++)
					result->ratio[placement][aspect][other] = median_ratio(
						&sessions[i], log, i, other, placement, aspect);
	}
	for (unsigned int round = 0; round < figure->rounds; round++) {
		figure->near_rounds += log->placements[round] == PLACED_NEAR;
		figure->far_rounds += log->placements[round] == PLACED_FAR;
	}
	figure->core_trip_ns = median(log->core_trips, figure->rounds);
}

static struct sample
take_turn(struct session *session, const struct result *result, unsigned int round, double seconds)
{
	const struct kind *kind = session->contender->kind;

	alarm(PATIENCE_SECONDS + (unsigned int)seconds);
	if (session->ends[CLIENT] != NULL)
		return traffic_round(session, seconds);
	if (result->skipped == NULL && (kind->program == NULL || round % PROGRAM_EVERY == 1))
		return kind->run(session);
	return sample_empty();
}

static enum placement
placement_of(double core_trip)
{
	return isnan(core_trip) ? PLACED_ANYHOW : core_trip < FAR_NS ? PLACED_NEAR : PLACED_FAR;
}

/* A host may move a core that sleeps, so where one does there is nothing to go by. */
static double
probe_cores(const struct figure *figure)
{
	const struct test *test = figure->test;

	return figure->cores == 0 || test->after_quiet || test->storm ? NAN : bench_core_trip();
}

static void
interleave(struct figure *figure)
{
	static struct log log;
	struct session sessions[CONTENDERS_MAX];
	double each = options.seconds / figure->count, seconds;
	double usual = figure->test->after_quiet ? QUIET_SECONDS : ROUND_SECONDS;

	figure->rounds = MIN(MAX((unsigned int)(each / usual) | 1, ROUNDS_MIN), ROUNDS_MAX);
	if (figure->test->storm)
		figure->rounds = ROUNDS_MIN;
	seconds = each / figure->rounds;
	/* Baselines first, so that they are not the ones left without hugepages. */
	for (unsigned int i = figure->count; i-- > 0;)
		open_session(figure, &figure->results[i], &sessions[i]);
	for (unsigned int round = 0; round < figure->rounds; round++) {
		log.core_trips[round] = probe_cores(figure);
		log.placements[round] = placement_of(log.core_trips[round]);
		for (unsigned int i = 0; i < figure->count; i++) {
			log.samples[i][round] =
				take_turn(&sessions[i], &figure->results[i], round, seconds);
			if (placement_of(probe_cores(figure)) != log.placements[round])
				log.placements[round] = PLACED_ANYHOW;
		}
	}
	for (unsigned int i = 0; i < figure->count; i++)
		close_session(&sessions[i]);
	sum_up(figure, sessions, &log);
}

static void
run_on_bench(const struct test *test, struct setup setup)
{
	const size_t *sizes = options.sizes[0] != 0 ? options.sizes : test->sizes;
	bool allowed = !has_kernel(setup) || network_start();
	struct figure figure;

	alarm(PATIENCE_SECONDS);
	/* Control threads, and so the locksmiths, get the cores that this thread has now. */
	if (test->storm)
		bench_pin(0);
	if (!allowed)
		warnx("%s: skipping %s: making network namespaces needs root", test->name,
		      wire_names[setup.wire]);
	else if (setup.wire != WIRE_REMOTE)
		bench_start(setup, test->after_quiet && setup.layout == LAYOUT_DAEMON);
	for (; *sizes != 0; sizes++) {
		list_contenders(test, setup, *sizes, &figure);
		if (allowed) {
			figure.page_size = bench_page_size();
			figure.cores = test->two_cores ? SIDES : bench_cores(setup);
			interleave(&figure);
		}
		for (unsigned int i = 0; i < figure.count && !allowed; i++)
			figure.results[i].skipped = "needs root";
		report_add(&figure);
	}
}

/* Waits for a child or a signal, which were blocked before the child began. */
static int
await(pid_t pid, const sigset_t *signals)
{
	int signal, status;

	do {
		sigwait(signals, &signal);
		if (signal != SIGCHLD)
			kill(pid, SIGKILL);
	} while (waitpid(pid, &status, signal == SIGCHLD ? WNOHANG : 0) == 0);
	bench_remove_folder();
	if (signal != SIGCHLD)
		raise(signal);
	return status;
}

/* EAL starts once in a process, and all that a process has set up goes away with it. */
static bool
run_in_process(const struct test *test, struct setup setup)
{
	struct figure figure;
	sigset_t signals, before;
	int status;
	pid_t pid;

	list_contenders(test, setup, 0, &figure);
	if (figure.count == 0)
		return true;
	/* --peer has one process for all of its tests. */
	if (options.far != NULL) {
		run_on_bench(test, setup);
		return true;
	}
	sigemptyset(&signals);
	for (const int *each = (int[]){SIGCHLD, SIGINT, SIGTERM, 0}; *each != 0; each++)
		sigaddset(&signals, *each);
	sigprocmask(SIG_BLOCK, &signals, &before);
	bench_make_folder();
	pid = fork();
	if (pid < 0)
		err(1, "cannot start a process");
	if (pid == 0) {
		sigprocmask(SIG_SETMASK, &before, NULL);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run_on_bench(test, setup);
		_exit(0);
	}
	status = await(pid, &signals);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (status != 0)
		warnx("%s on %s: %s", test->name, wire_names[setup.wire],
		      !WIFSIGNALED(status)          ? "failed"
		      : WTERMSIG(status) == SIGALRM ? "stuck: a round did not end"
						    : strsignal(WTERMSIG(status)));
	return status == 0;
}

static struct setup
as_asked(struct setup setup)
{
	const struct setup *asked = &options.setup;

	return (struct setup){
		.wire = asked->wire != 0 ? asked->wire : setup.wire,
		.layout = asked->layout != 0 ? asked->layout : setup.layout,
		.mtu = asked->mtu != 0 ? asked->mtu : setup.mtu,
	};
}

static bool
runs_on_sockets(const struct test *test)
{
	for (const struct setup *setup = test->setups; setup->wire != 0; setup++)
		if (setup->wire == WIRE_KERNEL)
			return true;
	return false;
}

bool
run_test(const struct test *test, bool named)
{
	bool passed = true, matched = false;

	if (options.setup.wire == WIRE_REMOTE)
		return !test->remote || run_in_process(test, options.setup);
	for (const struct setup *setup = test->setups; setup->wire != 0; setup++) {
		struct setup asked = as_asked(*setup);

		if (memcmp(&asked, setup, sizeof(asked)) == 0) {
			matched = true;
			passed &= run_in_process(test, asked);
		}
	}
	if (!matched && named && test->setups[0].wire == WIRE_TAP &&
	    (options.setup.wire != 0 || options.setup.layout == LAYOUT_DAEMON))
		errx(2, "%s runs on a tap in the inline layout: leave out --wire and --layout",
		     test->name);
	if (!matched && named && test->storm &&
	    (as_asked(test->setups[0]).wire != WIRE_KERNEL ||
	     options.setup.layout == LAYOUT_DAEMON))
		errx(2,
		     "storm runs on sockets in the inline layout: leave out --wire and --layout");
	if (!matched && named && options.setup.wire == WIRE_KERNEL && !runs_on_sockets(test))
		errx(2,
		     "%s does not run with --wire kernel: rtt, rate, bandwidth, tls and storm do",
		     test->name);
	return matched || !named ? passed : run_in_process(test, as_asked(test->setups[0]));
}
