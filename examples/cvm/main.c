/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line of CVM's demonstrations. */
#include <bsd/stdlib.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "demo.h"

#define EXIT_USAGE 2
#define SIDE_MAX 5792 /* the largest grid that fits in a region */

static const char usage[] =
	"usage: cvm count|relax|faults --members LIST --rank N [--rounds N] [--side N]\n"
	"\n"
	"Run one member of a group that shares memory, on the node $UMSG_NODE.\n"
	"Member 0 prints the result.\n"
	"\n"
	"  count           each member adds 1 to a counter in each round, under a lock\n"
	"  relax           red-black relaxation; prints a hash of the grid\n"
	"  faults          time page faults against 8 KiB round trips, with two members\n"
	"  --members LIST  an address for each member, such as 10.0.0.1:7000,10.0.0.2:7000\n"
	"  --rank N        this member's place in the list, from 0\n"
	"  --rounds N      100 by default\n"
	"  --side N        the grid's rows and columns, 500 by default\n";

static unsigned int
number(const char *option, unsigned int min, unsigned int max)
{
	const char *problem;
	unsigned int value = strtonum(optarg, min, max, &problem);

	if (problem != NULL)
		errx(EXIT_USAGE, "%s is %s: give %u to %u", option, problem, min, max);
	return value;
}

int
main(int argc, char **argv)
{
	static const struct option options[] = {
		{"members", required_argument, NULL, 'm'},
		{"rank", required_argument, NULL, 'r'},
		{"rounds", required_argument, NULL, 'n'},
		{"side", required_argument, NULL, 's'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{0},
	};
	struct cvm_conf conf = {.rank = CVM_MEMBERS_MAX};
	unsigned int rounds = 100, side = 500;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		switch (option) {
		case 'm':
			conf.members = optarg;
			break;
		case 'r':
			conf.rank = number("--rank", 0, CVM_MEMBERS_MAX - 1);
			break;
		case 'n':
			rounds = number("--rounds", 1, 100000000);
			break;
		case 's':
			side = number("--side", 3, SIDE_MAX);
			break;
		case 'h':
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		case 'V':
			puts("cvm " UMSG_VERSION);
			return EXIT_SUCCESS;
		default:
			return EXIT_USAGE;
		}
	}
	if (argc - optind != 1) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	if (conf.members == NULL || conf.rank == CVM_MEMBERS_MAX)
		errx(EXIT_USAGE, "%s is missing", conf.members == NULL ? "--members" : "--rank");
	if (strcmp(argv[optind], "count") == 0)
		count(conf, rounds);
	else if (strcmp(argv[optind], "relax") == 0)
		relax(conf, side, rounds);
	else if (strcmp(argv[optind], "faults") == 0)
		time_faults(conf, rounds);
	else
		errx(EXIT_USAGE, "\"%s\" is not count, relax or faults", argv[optind]);
	return EXIT_SUCCESS;
}
