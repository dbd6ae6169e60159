/* SPDX-License-Identifier: BSD-3-Clause */
#include <bsd/stdlib.h>
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "scenario.h"

#define EXIT_USAGE 2
#define FAILURES_MAX 10
/* A run that takes this much real time is in an endless loop. */
#define RUN_SECONDS_MAX 120

static const char usage[] =
	"usage: umsg-sim [TRANSPORT] [--trace] [--pcap FILE] random|keyed|readers|exhaustive [SEED "
	"[COUNT]]\n"
	"       umsg-sim figures [NAME]\n"
	"\n"
	"Runs real engines on a simulated network, and checks every message.\n"
	"  random       clusters, traffic and faults drawn from the seed\n"
	"  keyed        the same with encryption, changes of keys, and a meddler on the path\n"
	"  readers      senders of mixed lengths at a slow reader, where none may starve\n"
	"  exhaustive   short exchanges, with each frame and each pair of frames mistreated\n"
	"  figures      throughput, fairness, latency and memory, beside their targets\n"
	"  SEED COUNT   COUNT runs, or one; with no SEED, the quick set\n"
	"  NAME         the figures whose names contain it; with no NAME, the quick set\n"
	"  TRANSPORT    --tcp, --stream or --udp, instead of the native protocol\n"
	"  --trace      print every message, frame and fault\n"
	"  --pcap FILE  write the frames as they reach each node\n";

struct family {
	const char *name;
	uint64_t (*run)(uint64_t seed, enum rte_umsg_transport transport);
	uint64_t quick_count;
};

static const struct family families[] = {
	{"random", scenario_random, 1000},
	{"keyed", scenario_keyed, 500},
	{"readers", scenario_readers, 20},
	{"exhaustive", scenario_exhaustive, UINT64_MAX},
};

static const char *const transport_options[] = {
	[RTE_UMSG_NATIVE] = "",
	[RTE_UMSG_TCP] = "--tcp ",
	[RTE_UMSG_STREAM] = "--stream ",
	[RTE_UMSG_UDP] = "--udp ",
};

static char replay[128];

static void
name_the_run(int number)
{
	if (write(STDERR_FILENO, replay, strlen(replay)) < 0)
		_exit(EXIT_FAILURE);
	signal(number, SIG_DFL);
	raise(number);
}

static void
print_outcomes(void)
{
	printf("messages: %" PRIu64 " confirmed", ledger_outcomes[0]);
	for (int error = 1; error <= UINT8_MAX; error++)
		if (ledger_outcomes[error] != 0)
			printf(", %" PRIu64 " %s", ledger_outcomes[error], strerrorname_np(error));
	putchar('\n');
}

static bool
run_family(const struct family *family, enum rte_umsg_transport transport, uint64_t seed,
	   uint64_t count)
{
	static const int fatal[] = {SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGSEGV};
	uint64_t runs = 0, failures = 0;

	for (unsigned int i = 0; i < RTE_DIM(fatal); i++)
		signal(fatal[i], name_the_run);
	for (; runs < count && seed != NO_MORE_SEEDS && failures < FAILURES_MAX; runs++) {
		snprintf(replay, sizeof(replay), "  replay: umsg-sim %s%s %" PRIu64 "\n",
			 transport_options[transport], family->name, seed);
		alarm(RUN_SECONDS_MAX);
		seed = family->run(seed, transport);
		if (sim_failure() != NULL) {
			fprintf(stderr, "%s\n%s", sim_failure(), replay);
			failures++;
		}
	}
	printf("%" PRIu64 " runs, %" PRIu64 " failed; ", runs, failures);
	print_outcomes();
	return failures == 0;
}

static uint64_t
number(const char *what, const char *text, long long least)
{
	const char *problem;
	long long value = strtonum(text, least, LLONG_MAX, &problem);

	if (problem != NULL)
		errx(EXIT_USAGE, "%s '%s' is %s", what, text, problem);
	return value;
}

static bool
run_command(int argc, char **argv, enum rte_umsg_transport transport)
{
	if (argc >= 1 && argc <= 2 && strcmp(argv[0], "figures") == 0)
		return figures_print(argc == 2 ? argv[1] : NULL);
	for (unsigned int i = 0; argc >= 1 && argc <= 3 && i < RTE_DIM(families); i++) {
		if (strcmp(argv[0], families[i].name) != 0)
			continue;
		if (transport == RTE_UMSG_UDP && families[i].run == scenario_readers)
			errx(EXIT_USAGE,
			     "datagrams do not wait for a reader, so 'readers' has no --udp");
		if (argc == 1)
			return run_family(&families[i], transport, 0, families[i].quick_count);
		return run_family(&families[i], transport, number("seed", argv[1], 0),
				  argc == 3 ? number("count", argv[2], 1) : 1);
	}
	fputs(usage, stderr);
	exit(EXIT_USAGE);
}

int
main(int argc, char **argv)
{
	static const struct option options[] = {
		{"tcp", no_argument, NULL, RTE_UMSG_TCP},
		{"stream", no_argument, NULL, RTE_UMSG_STREAM},
		{"udp", no_argument, NULL, RTE_UMSG_UDP},
		{"trace", no_argument, NULL, 't'},
		{"pcap", required_argument, NULL, 'p'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'v'},
		{0},
	};
	enum rte_umsg_transport transport = RTE_UMSG_NATIVE;
	const char *pcap = NULL;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		switch (option) {
		case RTE_UMSG_TCP:
		case RTE_UMSG_STREAM:
		case RTE_UMSG_UDP:
			transport = option;
			break;
		case 't':
			sim_tracing = true;
			break;
		case 'p':
			pcap = optarg;
			break;
		case 'h':
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		case 'v':
			puts("umsg-sim " UMSG_VERSION);
			return EXIT_SUCCESS;
		default:
			return EXIT_USAGE;
		}
	}
	if (pcap != NULL)
		network_capture(pcap);

	bool passed = run_command(argc - optind, argv + optind, transport);

	if (pcap != NULL)
		network_capture(NULL);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
