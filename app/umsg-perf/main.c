/* SPDX-License-Identifier: BSD-3-Clause */
#include <arpa/inet.h>
#include <err.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include <bsd/libutil.h>
#include <bsd/stdlib.h>
#include <rte_umsg.h>

#include "bench.h"
#include "peer.h"
#include "report.h"

#define MTU_MIN 576
#define MTU_MAX 9000

struct options options = {.seconds = 0.5, .storm_peers = STORM_PEERS};

static const char *svg_path, *listen_on;
static bool with_peer;
static struct rte_umsg_addr peer;

static const char usage[] =
	"usage: umsg-perf [TEST...] [OPTION...]\n"
	"       umsg-perf --peer [PORT] [--node NODE]\n"
	"       umsg-perf --peer IP[:PORT] [--node NODE] [TEST...] [OPTION...]\n"
	"       umsg-perf --server LOCAL [--node NODE]\n"
	"       umsg-perf --client ADDR [--node NODE] [TEST...] [OPTION...]\n"
	"\n"
	"Measure umsg beside its baselines. The first form sets up two nodes by itself; the\n"
	"others use a running node on each of two hosts. With no TEST, all are run.\n"
	"\n"
	"Start --peer on one host, and give its node's IP to --peer on the other. That adds\n"
	"kernel TCP, and prints a report for a bug. --server and --client run umsg alone.\n"
	"\n"
	"  --wire WIRE             memif; veth, which is AF_XDP; or kernel, UDP sockets on veth.\n"
	"                          The last two also measure kernel TCP, and need root\n"
	"  --layout inline|daemon  the engine in the application's thread, or on another core\n"
	"  --mtu N                 576 to 9000\n"
	"  --socket-buffer KIB     for --wire kernel: the nodes' buffers, as in umsgd\n"
	"  --size N[,N...]         message sizes, such as 32,4k,1m; at most 16m\n"
	"  --duration SECONDS      measuring time for each figure (0.5)\n"
	"  --storm N               how many peers the storm test has, up to 10000 (10000)\n"
	"  --only NAME             run one contender alone, for a profiler\n"
	"  --link GBIT_PER_S       have the model predict for a link of this speed\n"
	"  --clock GHZ             and for cores with this clock (this machine's)\n"
	"  --kernel IP|none        for --peer: the server's address for kernel TCP\n"
	"  --timeout SECONDS       for --peer: silence after which a node is given up (5)\n"
	"  --json                  print one JSON document\n"
	"  --svg FILE              plot the latency and bandwidth tests\n"
	"  --help, --version\n"
	"\n"
	"Tests (* also between hosts):\n";

static void
help(void)
{
	fputs(usage, stdout);
	for (const struct test *test = tests; test->name != NULL; test++)
		printf("%c %-23s %s\n", test->remote ? '*' : ' ', test->name, test->summary);
}

static unsigned int
parse_choice(const char *option, const char *text, const char *const *names)
{
	for (unsigned int i = 1; i <= 2; i++)
		if (strcasecmp(text, names[i]) == 0)
			return i;
	errx(2, "%s is %s or %s, not '%s'", option, names[1], names[2], text);
}

static enum wire
parse_wire(const char *text)
{
	for (enum wire wire = WIRE_MEMIF; wire <= WIRE_KERNEL; wire++)
		if (strcasecmp(text, wire_names[wire]) == 0)
			return wire;
	errx(2, "--wire is memif, veth or kernel, not '%s'", text);
}

static double
parse_real(const char *option, const char *text, double low, double high)
{
	char *rest;
	double value = strtod(text, &rest);

	if (*rest != '\0' || !(value >= low && value <= high))
		errx(2, "%s is a number from %g to %g, not '%s'", option, low, high, text);
	return value;
}

static int
compare_sizes(const void *left, const void *right)
{
	return (int)*(const size_t *)left - (int)*(const size_t *)right;
}

static void
parse_sizes(char *list)
{
	unsigned int count = 0;
	uint64_t size;

	for (char *text; (text = strsep(&list, ",")) != NULL;) {
		if (expand_number(text, &size) < 0 || size == 0 || size > SIZE_LIMIT)
			errx(2, "--size is from 1 to 16m, not '%s'", text);
		if (count == SIZES_MAX)
			errx(2, "--size takes at most %d sizes", SIZES_MAX);
		options.sizes[count++] = size;
	}
	options.sizes[count] = 0;
	qsort(options.sizes, count, sizeof(options.sizes[0]), compare_sizes);
}

static const char *
parse_address(const char *text)
{
	struct rte_umsg_addr address;

	if (rte_umsg_addr_parse(text, &address) < 0 || address.transport > RTE_UMSG_TCP)
		errx(2, "'%s' is not an address such as 10.0.0.2:7000 or tcp://:7000", text);
	return text;
}

static void
parse_option(int option)
{
	const char *why;

	switch (option) {
	case 'w':
		options.setup.wire = parse_wire(optarg);
		break;
	case 'l':
		options.setup.layout = parse_choice("--layout", optarg, layout_names);
		break;
	case 'm':
		options.setup.mtu = strtonum(optarg, MTU_MIN, MTU_MAX, &why);
		if (why != NULL)
			errx(2, "--mtu is from %d to %d, not '%s'", MTU_MIN, MTU_MAX, optarg);
		break;
	case 'b':
		options.socket_buffer =
			(unsigned int)parse_real("--socket-buffer", optarg, 64, 1 << 19);
		break;
	case 's':
		parse_sizes(optarg);
		break;
	case 'd':
		options.seconds = parse_real("--duration", optarg, 0.001, 600);
		break;
	case 'N':
		options.storm_peers = strtonum(optarg, 1, STORM_PEERS, &why);
		if (why != NULL)
			errx(2, "--storm is from 1 to %d, not '%s'", STORM_PEERS, optarg);
		break;
	case 'o':
		options.only = optarg;
		break;
	case 'L':
		options.link_gbps = parse_real("--link", optarg, 0.01, 10000);
		break;
	case 'C':
		options.clock_ghz = parse_real("--clock", optarg, 0.1, 20);
		break;
	case 'j':
		options.json = true;
		break;
	case 'g':
		svg_path = optarg;
		break;
	case 'n':
		options.node = optarg;
		break;
	case 'c':
		options.server = parse_address(optarg);
		break;
	case 'S':
		listen_on = parse_address(optarg);
		break;
	case 'p':
		with_peer = true;
		break;
	case 'k':
		if (strcmp(optarg, "none") != 0 &&
		    inet_pton(AF_INET, optarg, &(struct in_addr){0}) != 1)
			errx(2, "--kernel is an IPv4 address or none, not '%s'", optarg);
		options.kernel = optarg;
		break;
	case 't':
		options.timeout_ms = (unsigned int)(1e3 * parse_real("--timeout", optarg,
								     PEER_TIMEOUT_MS_MIN / 1e3,
								     PEER_TIMEOUT_MS_MAX / 1e3));
		break;
	case 'h':
		help();
		exit(0);
	case 'V':
		puts("umsg-perf " UMSG_VERSION);
		exit(0);
	default:
		errx(2, "see umsg-perf --help");
	}
}

/* An address with a host makes this the client. */
static void
parse_peer(const char *text)
{
	static const uint8_t no_host[sizeof(peer.ip)];
	char full[RTE_UMSG_ADDR_STRLEN];

	if (options.server != NULL || listen_on != NULL)
		errx(2, "--peer takes the place of --server and --client");
	if (text == NULL)
		snprintf(full, sizeof(full), "%d", PEER_PORT);
	else
		snprintf(full, sizeof(full), "%s:%d", text, PEER_PORT);
	if ((rte_umsg_addr_parse(full, &peer) < 0 && rte_umsg_addr_parse(text, &peer) < 0) ||
	    peer.transport != RTE_UMSG_NATIVE || peer.port == 0)
		errx(2, "--peer takes a port, or the server's IP or IP:PORT, not '%s'", text);
	if (peer.family != 4)
		errx(2, "--peer compares with the kernel over IPv4: give such an address, or use "
			"--client");
	if (memcmp(peer.ip, no_host, sizeof(no_host)) != 0)
		options.server = text;
}

static void
parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"wire", required_argument, NULL, 'w'},
		{"layout", required_argument, NULL, 'l'},
		{"mtu", required_argument, NULL, 'm'},
		{"socket-buffer", required_argument, NULL, 'b'},
		{"size", required_argument, NULL, 's'},
		{"duration", required_argument, NULL, 'd'},
		{"storm", required_argument, NULL, 'N'},
		{"only", required_argument, NULL, 'o'},
		{"link", required_argument, NULL, 'L'},
		{"clock", required_argument, NULL, 'C'},
		{"json", no_argument, NULL, 'j'},
		{"svg", required_argument, NULL, 'g'},
		{"node", required_argument, NULL, 'n'},
		{"client", required_argument, NULL, 'c'},
		{"server", required_argument, NULL, 'S'},
		{"peer", no_argument, NULL, 'p'},
		{"kernel", required_argument, NULL, 'k'},
		{"timeout", required_argument, NULL, 't'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{0},
	};
	const struct setup *setup = &options.setup;

	for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;)
		parse_option(option);
	if (options.clock_ghz > 0 && options.link_gbps == 0)
		errx(2, "--clock goes with --link");
	if (with_peer)
		parse_peer(optind < argc ? argv[optind++] : NULL);
	if ((options.kernel != NULL || options.timeout_ms != 0) &&
	    !(with_peer && options.server != NULL))
		errx(2, "--kernel and --timeout go with --peer IP");
	if (with_peer && options.server == NULL && optind < argc)
		errx(2, "the server of --peer takes no test: its client chooses");
	if (with_peer && options.timeout_ms == 0)
		options.timeout_ms = PEER_TIMEOUT_MS;
	if (options.server == NULL && listen_on == NULL && !with_peer) {
		if (options.node != NULL)
			errx(2, "--node goes with --peer, --client or --server");
		return;
	}
	if (setup->wire != 0 || setup->layout != 0 || setup->mtu != 0)
		errx(2, "running nodes have their own wire, layout and MTU");
	if (listen_on != NULL && (options.server != NULL || optind < argc))
		errx(2, "--server takes no test and no --client");
	options.setup = (struct setup){.wire = WIRE_REMOTE, .layout = LAYOUT_DAEMON};
}

static const struct test *
find_test(const char *name)
{
	for (const struct test *test = tests; test->name != NULL; test++) {
		if (strcasecmp(name, test->name) != 0)
			continue;
		if (options.server != NULL && !test->remote)
			errx(2, "%s does not run with %s", test->name,
			     with_peer ? "--peer" : "--client");
		return test;
	}
	errx(2, "no test is called '%s'; see umsg-perf --help", name);
}

static bool
run_tests(char **names)
{
	bool passed = true;

	for (char **name = names; *name != NULL; name++)
		passed &= run_test(find_test(*name), true);
	for (const struct test *test = tests; *names == NULL && test->name != NULL; test++)
		passed &= run_test(test, false);
	return passed;
}

/* The report has them too, but it may be going to a file. */
static bool
tell_errors(json_t *report)
{
	json_t *errors = json_object_get(report, "errors"), *error;
	size_t index;

	json_array_foreach(errors, index, error)
		warnx("%s", json_string_value(error));
	return json_array_size(errors) > 0;
}

int
main(int argc, char **argv)
{
	unsigned int figures;
	json_t *report = NULL;
	bool passed;
	FILE *svg = NULL;

	parse_options(argc, argv);
	if (listen_on != NULL)
		return serve(listen_on);
	if (with_peer && options.server == NULL)
		return peer_serve(&peer);
	for (int i = optind; i < argc; i++)
		find_test(argv[i]);
	if (svg_path != NULL && (svg = fopen(svg_path, "we")) == NULL)
		err(1, "%s", svg_path);

	bench_survey();
	if (options.clock_ghz == 0)
		options.clock_ghz = bench_hz() / 1e9;
	report_start();
	if (with_peer) {
		report = peer_measure(&peer, run_tests, argv + optind);
		passed = !tell_errors(report);
	} else {
		passed = run_tests(argv + optind);
	}
	report_figures(&figures);
	if (figures == 0 && passed)
		errx(2, "these options leave nothing to measure: name a test, and check --only");

	if (options.json)
		report_json(report);
	json_decref(report);
	if (svg != NULL) {
		plot(svg);
		if (fclose(svg) != 0)
			err(1, "%s", svg_path);
	}
	return passed ? 0 : 1;
}
