/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line: subcommands, options and help. */
#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <bsd/stdlib.h>

#include "cli.h"

static const struct subcommand *const subcommands[] = {
	&send_command, &recv_command,    &echo_command, &ping_command,   &stat_command,
	&list_command, &capture_command, &wait_command, &keygen_command, NULL,
};
static const struct option common_options[] = {COMMON_OPTIONS};

const char *node_name;

static void
print_help(void)
{
	puts("usage: umsg [--node NODE] COMMAND\n");
	for (const struct subcommand *const *entry = subcommands; *entry != NULL; entry++) {
		printf("  %-7s %-15s %s\n", (*entry)->name, (*entry)->operands, (*entry)->summary);
		if ((*entry)->options != NULL)
			fputs((*entry)->options, stdout);
	}
	puts("\n"
	     "  --node NODE             the node to use; else $UMSG_NODE, else \"default\"\n"
	     "  --help, --version\n"
	     "\n"
	     "ADDR is HOST:PORT, with a name or an IP address, and LOCAL is PORT, for the\n"
	     "native protocol. For another transport, put tcp://, stream:// or udp:// first:\n"
	     "tcp://10.0.0.2:7000, tcp://:7000.");
}

static noreturn void
exit_usage(void)
{
	fputs("Try 'umsg --help'.\n", stderr);
	exit(EXIT_USAGE);
}

static noreturn void
finish(int status)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the output");
	exit(status);
}

void
usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vwarnx(format, arguments);
	va_end(arguments);
	exit_usage();
}

int
next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	for (;;) {
		int option = getopt_long(argc, argv, letters, options, NULL);

		switch (option) {
		case 'N':
			node_name = optarg;
			break;
		case 'h':
			print_help();
			finish(EXIT_SUCCESS);
		case 'V':
			puts("umsg " UMSG_VERSION);
			finish(EXIT_SUCCESS);
		case '?':
			exit_usage();
		default:
			return option;
		}
	}
}

char **
operands(int argc, char **argv, int min, int max)
{
	next_option(argc, argv, "h", common_options);
	if (argc - optind < min)
		usage_error("an address is missing");
	if (argc - optind > max)
		usage_error("unexpected argument '%s'", argv[optind + max]);
	return argv + optind;
}

long long
parse_number(const char *option, const char *text, long long min, long long max)
{
	const char *problem;
	long long value = strtonum(text, min, max, &problem);

	if (problem != NULL)
		usage_error("%s takes a whole number from %lld to %lld, not '%s'", option, min, max,
			    text);
	return value;
}

int
main(int argc, char **argv)
{
	node_name = getenv("UMSG_NODE");
	if (node_name == NULL || node_name[0] == '\0')
		node_name = "default";
	argv[0] = program_invocation_short_name; /* for getopt's messages */
	next_option(argc, argv, "+h", common_options);
	if (optind == argc)
		usage_error("a command is missing");

	for (const struct subcommand *const *entry = subcommands; *entry != NULL; entry++) {
		int first = optind;

		if (strcmp(argv[first], (*entry)->name) != 0)
			continue;
		argv[first] = argv[0];
		optind = 0;
		finish((*entry)->run(argc - first, argv + first));
	}
	usage_error("unknown command '%s'", argv[optind]);
}
