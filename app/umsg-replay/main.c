/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <unistd.h>

#include <arpa/inet.h>
#include <sys/stat.h>

#include "keys.h"
#include "replay.h"
#include "skipped.h"

#define EXIT_USAGE 2

struct options options;

static const char **key_logs; /* ends with NULL */

static const char help[] =
	"usage: umsg-replay FILE [--ip IP] [--json] [--skipped] [--no-checksum]\n"
	"                   [--key-log FILE] [--write OUT.pcap]\n"
	"\n"
	"Play one host of a pcap or pcapng file (- is stdin) through the umsg engine, on the\n"
	"capture's clock, and tell what it received. Nothing is sent to any network.\n"
	"\n"
	"  --ip IP           the host to play; without it, list the hosts\n"
	"  --json            one object a line for each datagram, message and TCP stream\n"
	"  --skipped         as --json, and then one object for each reason for skipping\n"
	"  --no-checksum     take every checksum as good\n"
	"  --key-log FILE    read encrypted frames with what `umsgd --key-log` wrote; repeatable\n"
	"  --write OUT.pcap  save the frames with which the engine answered\n"
	"  --help, --version";

static noreturn void
finish(int status)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the output");
	exit(status);
}

static bool
is_same_file(const char *input, const char *path)
{
	struct stat in, out;
	int error = strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &in) : stat(input, &in);

	return error == 0 && stat(path, &out) == 0 && in.st_dev == out.st_dev &&
	       in.st_ino == out.st_ino;
}

static void
parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"ip", required_argument, NULL, 'i'},
		{"json", no_argument, NULL, 'j'},
		{"skipped", no_argument, NULL, 's'},
		{"no-checksum", no_argument, NULL, 'n'},
		{"write", required_argument, NULL, 'w'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{"key-log", required_argument, NULL, 'k'},
		{0},
	};
	int option, logs = 0;

	key_logs = calloc(argc, sizeof(*key_logs));
	if (key_logs == NULL)
		err(EXIT_FAILURE, "cannot read the options");
	argv[0] = program_invocation_short_name; /* for getopt's messages */
	while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1) {
		switch (option) {
		case 'i':
			if (!ip_address_parse(optarg, &options.ip) ||
			    ipv6_is_unspecified(options.ip.bytes))
				errx(EXIT_USAGE,
				     "--ip takes a host's IPv4 address or its IPv6 one, not '%s'",
				     optarg);
			break;
		case 'j':
			options.json = true;
			break;
		case 's':
			options.json = options.skipped = true;
			break;
		case 'n':
			options.no_checksum = true;
			break;
		case 'k':
			key_logs[logs++] = optarg;
			options.key_log = true;
			break;
		case 'w':
			options.write = optarg;
			break;
		case 'h':
			puts(help);
			finish(EXIT_SUCCESS);
		case 'V':
			puts("umsg-replay " UMSG_VERSION);
			finish(EXIT_SUCCESS);
		default:
			errx(EXIT_USAGE, "try --help");
		}
	}
	if (argc - optind != 1)
		errx(EXIT_USAGE, "name one capture file, or - for stdin; try --help");
	options.file = argv[optind];
}

int
main(int argc, char **argv)
{
	static struct capture capture;

	parse_options(argc, argv);
	if (options.write != NULL && options.ip.family == 0)
		errx(EXIT_USAGE, "--write needs --ip, to say whose answers to save");
	if (options.write != NULL && strcmp(options.write, "-") == 0)
		errx(EXIT_USAGE, "--write needs a file, since the account goes to stdout");
	if (options.write != NULL && is_same_file(options.file, options.write))
		errx(EXIT_USAGE, "--write %s would overwrite the capture", options.write);
	for (const char **log = key_logs; *log != NULL; log++) {
		if (options.write != NULL && is_same_file(*log, options.write))
			errx(EXIT_USAGE, "--write %s would overwrite the key log", options.write);
		keys_read(*log);
	}

	capture_open(&capture, options.file);
	if (options.ip.family == 0)
		list_hosts(&capture);
	else
		play(&capture);
	skipped_report();
	finish(capture_close(&capture) ? EXIT_SUCCESS : EXIT_FAILURE);
}
