/* SPDX-License-Identifier: BSD-3-Clause */
#include "options.h"

#include <err.h>
#include <getopt.h>
#include <sched.h>

#include <bsd/stdlib.h>
#include <bsd/string.h>

static const char usage[] =
	"usage: umsgd --dev kernel [--ip ADDR] [OPTION...]\n"
	"       umsgd --dev DEV --ip IP/N [OPTION...] [-- EAL-ARGS]\n"
	"       umsgd --dev DEV --share [OPTION...] [-- EAL-ARGS]\n"
	"       umsgd --check [--dev DEV] [OPTION...]\n"
	"\n"
	"Run a umsg node. It prints \"ready\" once applications can attach.\n"
	"\n"
	"  --dev DEV            a PCI address, an interface, memif:PATH, tap:NAME,\n"
	"                       bond:DEV+DEV, [DEVARGS], or the UUID of a Hyper-V adapter;\n"
	"                       or kernel, a UDP socket, which needs no privilege\n"
	"  --ip IP/N            the node's address; give it twice for both IPv4 and IPv6\n"
	"  --share              the kernel keeps using the NIC; with no --ip, take its address\n"
	"  --name NODE          what applications attach to (default)\n"
	"  --group GROUP        who may attach, besides this user\n"
	"  --key-file PATH      encrypt the native protocol; SIGHUP reads it again\n"
	"  --allow-plain        with a key, still talk to nodes that have none\n"
	"  --key-log PATH       write session keys there, for umsg-replay; only to debug\n"
	"  --gateway IP         the router to other subnets; one for each family\n"
	"  --route NET/N,via=IP the router to one network, or with no via, the link; repeats\n"
	"  --mtu N              576 to 9216 (an interface's own, else 1500)\n"
	"  --vlan N             tag and expect frames of this VLAN\n"
	"  --dscp N|off         the class of short messages and acknowledgements (18)\n"
	"  --lcores LIST        one engine pinned to each CPU, as in 2,4-6 (one, unpinned)\n"
	"  --poll               keep polling when idle\n"
	"  --pinned-memory MIB  memory that the port may send from in place; 0: none (4096)\n"
	"  --socket-buffer KIB  what --dev kernel asks of the kernel, each way (2048)\n"
	"  --user-memory MIB    shared memory that one user may hold (262144)\n"
	"  --user-endpoints N   endpoints that one user may hold (2048)\n"
	"  --peers N            native peers that an engine remembers\n"
	"  --active-peers N     of those, how many may be busy at once\n"
	"  --tcp-connections N  TCP connections that an engine keeps\n"
	"  --tcp-active N       of those, how many may be active at once\n"
	"  --tcp-offload WHEN   have the port segment and coalesce TCP: auto, on or off (auto)\n"
	"  --takeover           replace the running node of that name, under its applications\n"
	"  --seal-memory        stop applications punching holes in theirs; rules out takeover\n"
	"  --background         return once the node is ready, and leave it running\n"
	"  --check              look at the machine, change nothing, and list any problems\n"
	"  --help, --version\n";

/* A SETTING is the devarg of the same name. */
enum {
	SETTING = 1,
	ROUTE,
	LCORES,
	TAKEOVER,
	SEAL_MEMORY,
	BACKGROUND,
	CHECK,
	HELP,
	VERSION
};

static const struct option long_options[] = {
	{"dev", required_argument, NULL, SETTING},
	{"ip", required_argument, NULL, SETTING},
	{"name", required_argument, NULL, SETTING},
	{"group", required_argument, NULL, SETTING},
	{"key-file", required_argument, NULL, SETTING},
	{"key-log", required_argument, NULL, SETTING},
	{"allow-plain", no_argument, NULL, SETTING},
	{"gateway", required_argument, NULL, SETTING},
	{"route", required_argument, NULL, ROUTE},
	{"mtu", required_argument, NULL, SETTING},
	{"vlan", required_argument, NULL, SETTING},
	{"dscp", required_argument, NULL, SETTING},
	{"share", no_argument, NULL, SETTING},
	{"poll", no_argument, NULL, SETTING},
	{"pinned-memory", required_argument, NULL, SETTING},
	{"socket-buffer", required_argument, NULL, SETTING},
	{"user-memory", required_argument, NULL, SETTING},
	{"user-endpoints", required_argument, NULL, SETTING},
	{"peers", required_argument, NULL, SETTING},
	{"active-peers", required_argument, NULL, SETTING},
	{"tcp-connections", required_argument, NULL, SETTING},
	{"tcp-active", required_argument, NULL, SETTING},
	{"tcp-offload", required_argument, NULL, SETTING},
	{"lcores", required_argument, NULL, LCORES},
	{"takeover", no_argument, NULL, TAKEOVER},
	{"seal-memory", no_argument, NULL, SEAL_MEMORY},
	{"background", no_argument, NULL, BACKGROUND},
	{"check", no_argument, NULL, CHECK},
	{"help", no_argument, NULL, HELP},
	{"version", no_argument, NULL, VERSION},
	{0},
};

static void
add_setting(struct options *options, const char *option, const char *value)
{
	struct fault fault;
	char key[32];

	strlcpy(key, option, sizeof(key));
	for (char *dash; (dash = strchr(key, '-')) != NULL;)
		*dash = '_';
	if (settings_append(options->devargs, sizeof(options->devargs), key, value, &fault) < 0)
		errx(EXIT_USAGE, "%s", fault.text);
}

/* The brackets keep its comma from ending the devarg. */
static void
add_route(struct options *options, const char *text)
{
	char value[DEVICE_TEXT_MAX];

	if ((size_t)snprintf(value, sizeof(value), "[%s]", text) >= sizeof(value))
		errx(EXIT_USAGE, "--route is too long");
	add_setting(options, "route", value);
}

static unsigned int
parse_cpu(const char *text)
{
	const char *wrong;
	unsigned int cpu = strtonum(text, 0, CPU_SETSIZE - 1, &wrong);

	if (wrong != NULL)
		errx(EXIT_USAGE, "CPU '%s' in --lcores is %s: give a list such as 2,4-6", text,
		     wrong);
	return cpu;
}

static void
parse_lcores(struct options *options, const char *text)
{
	char copy[DEVICE_TEXT_MAX], *list = copy;
	unsigned int count = 0;

	if (options->pinned)
		errx(EXIT_USAGE, "--lcores is given twice");
	if (strlcpy(copy, text, sizeof(copy)) >= sizeof(copy))
		errx(EXIT_USAGE, "--lcores is too long");
	for (char *range; (range = strsep(&list, ",")) != NULL;) {
		unsigned int first = parse_cpu(strsep(&range, "-"));
		unsigned int last = range != NULL ? parse_cpu(range) : first;

		if (last < first)
			errx(EXIT_USAGE, "the range %u-%u in --lcores runs backwards", first, last);
		if (last - first >= ENGINES_MAX - count)
			errx(EXIT_USAGE, "--lcores names more than %d CPUs", ENGINES_MAX);
		while (first <= last)
			options->cpus[count++] = first++;
	}
	options->pinned = true;
	snprintf(copy, sizeof(copy), "%u", count);
	add_setting(options, "engines", copy);
}

/* A check needs no address, and can do without a device. */
static void
parse_settings(struct options *options, bool has_dev, bool has_ip)
{
	struct fault fault;

	if (!options->check && !(has_dev && has_ip))
		errx(EXIT_USAGE, "%s",
		     has_dev ? "--ip is missing: give one, or --share to use the kernel's"
			     : "--dev is missing: see umsgd --help");
	if (!has_dev)
		add_setting(options, "dev", "memif:any");
	if (!has_ip)
		add_setting(options, "ip", "192.0.2.1/32");
	if (settings_parse(&options->settings, options->devargs, &fault) < 0)
		errx(EXIT_USAGE, "%s", fault.text);
}

static bool
is_socket(const char *option, const char *value)
{
	struct device device;
	struct fault fault;

	return strcmp(option, "dev") == 0 && device_parse(&device, value, &fault) == 0 &&
	       device.is_socket;
}

void
options_parse(struct options *options, int argc, char **argv)
{
	bool has_dev = false, has_ip = false;
	int option, index;

	while ((option = getopt_long(argc, argv, "+h", long_options, &index)) != -1) {
		switch (option) {
		case SETTING:
			add_setting(options, long_options[index].name,
				    long_options[index].has_arg ? optarg : "1");
			has_dev |= strcmp(long_options[index].name, "dev") == 0;
			has_ip |= strcmp(long_options[index].name, "ip") == 0 ||
				  is_socket(long_options[index].name, optarg) ||
				  strcmp(long_options[index].name, "share") == 0;
			break;
		case ROUTE:
			add_route(options, optarg);
			break;
		case LCORES:
			parse_lcores(options, optarg);
			break;
		case TAKEOVER:
			options->takeover = true;
			break;
		case SEAL_MEMORY:
			options->seal_memory = true;
			break;
		case BACKGROUND:
			options->background = true;
			break;
		case CHECK:
			options->check = true;
			break;
		case HELP:
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		case VERSION:
			puts("umsgd " UMSG_VERSION);
			exit(EXIT_SUCCESS);
		default:
			errx(EXIT_USAGE, "see umsgd --help");
		}
	}
	if (optind < argc && strcmp(argv[optind - 1], "--") != 0)
		errx(EXIT_USAGE, "unexpected '%s': EAL's arguments go after --", argv[optind]);
	options->eal_args = argv + optind;
	parse_settings(options, has_dev, has_ip);
}

bool
options_member(const struct options *options, unsigned int index, struct options *one)
{
	*one = *options;
	return device_member(&options->settings.device, index, &one->settings.device);
}
