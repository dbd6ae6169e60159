/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line of netmem's two servers. */
#include <bsd/libutil.h>
#include <bsd/stdlib.h>
#include <err.h>
#include <getopt.h>
#include <stdio.h>

#include "netmem.h"

#define EXIT_USAGE 2

static const char usage[] =
	"usage: netmem directory LOCAL --holders N [--mirror]\n"
	"       netmem holder DIRECTORY --size BYTES\n"
	"\n"
	"Keep a disk's blocks in the memory of N holders. The disk is VOLATILE: its contents\n"
	"end with the directory, or with the last holder that has a copy.\n"
	"\n"
	"  LOCAL         the directory's port on the node $UMSG_NODE, such as 7000\n"
	"  DIRECTORY     the directory's address, such as 10.0.0.1:7000\n"
	"  --holders N   how many holders will join, from 1 to 256\n"
	"  --mirror      keep each block on two holders\n"
	"  --size BYTES  memory to lend, such as 512M or 4G\n";

struct settings {
	unsigned int holders;
	unsigned int copies;
	uint64_t size;
};

static struct settings
parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{"holders", required_argument, NULL, 'n'}, {"mirror", no_argument, NULL, 'm'},
		{"size", required_argument, NULL, 's'},    {"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},       {0},
	};
	struct settings settings = {.copies = 1};
	const char *problem;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		switch (option) {
		case 'n':
			settings.holders = strtonum(optarg, 1, HOLDERS_MAX, &problem);
			if (problem != NULL)
				errx(EXIT_USAGE, "--holders is %s: give 1 to %d", problem,
				     HOLDERS_MAX);
			break;
		case 'm':
			settings.copies = COPIES_MAX;
			break;
		case 's':
			if (expand_number(optarg, &settings.size) < 0 ||
			    settings.size < COPIES_MAX * BLOCK_BYTES || settings.size > INT64_MAX)
				errx(EXIT_USAGE, "--size takes 128K or more, such as 512M or 4G");
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		case 'V':
			puts("netmem " UMSG_VERSION);
			exit(EXIT_SUCCESS);
		default:
			exit(EXIT_USAGE);
		}
	}
	return settings;
}

int
main(int argc, char **argv)
{
	struct settings settings = parse_options(argc, argv);
	const char *role = argc - optind == 2 ? argv[optind] : "";
	bool directory =
		strcmp(role, "directory") == 0 && settings.holders > 0 && settings.size == 0;
	bool holder = strcmp(role, "holder") == 0 && settings.size > 0 && settings.holders == 0 &&
		      settings.copies == 1;
	struct rte_umsg_addr address;
	struct rte_umsg_ep *ep;
	int status;

	if (!directory && !holder) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	if (directory && settings.holders < settings.copies)
		errx(EXIT_USAGE, "--mirror needs at least two holders");
	if (rte_umsg_addr_parse(argv[optind + 1], &address) < 0 || address.family != 4 ||
	    address.transport != RTE_UMSG_NATIVE || address.port == 0)
		errx(EXIT_USAGE, "%s is not an address such as 10.0.0.1:7000", argv[optind + 1]);
	setlinebuf(stdout);
	status = rte_umsg_open(NULL, directory ? argv[optind + 1] : NULL, &netmem_conf, &ep);
	if (status == 0 && directory)
		status = run_directory(ep, settings.holders, settings.copies);
	else if (status == 0)
		status = run_holder(ep, &address, settings.size / BLOCK_BYTES);
	errx(EXIT_FAILURE, "%s", rte_umsg_strerror(status));
}
