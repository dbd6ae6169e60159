/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "cli.h"
#include "prometheus.h"
#include "table.h"

static const struct table tables[] = {
	{"engines", 1, {{"ENGINE", "index"}, {"LCORE", "lcore"}, {"STEPS", "steps"}}},
	{"endpoints",
	 1,
	 {{"ENDPOINT", "address"},
	  {"PID", "pid"},
	  {"UID", "uid"},
	  {"ENGINE", "engine"},
	  {"SENT", "sent"},
	  {"UNCONFIRMED", "unconfirmed"},
	  {"FAILED", "failed"},
	  {"RECEIVED", "received"},
	  {"MEMORY", "memory"}}},
	{"peers",
	 1,
	 {{"PEER", "address"},
	  {"PORT", "local_port"},
	  {"STATE", "state"},
	  {"RTT-US", "round_trip_us"},
	  {"WINDOW", "window"},
	  {"MTU", "mtu"},
	  {"REPAIRS", "repairs"},
	  {"UNCONFIRMED-BYTES", "unconfirmed_bytes"}}},
};

/* Prints those above zero, under the title if there are any. */
static void
print_counters(const char *title, json_t *counters, bool with_drops)
{
	const char *name;
	json_t *value;

	json_object_foreach(counters, name, value) {
		if (json_integer_value(value) == 0 ||
		    (!with_drops && strncmp(name, "drop_", strlen("drop_")) == 0))
			continue;
		if (title != NULL)
			printf("\n%s\n", title);
		title = NULL;
		printf("  %-36s %15" JSON_INTEGER_FORMAT "\n", name, json_integer_value(value));
	}
}

static void
print_drops(json_t *drops)
{
	const char *reason;
	json_t *value;

	if (json_object_size(drops) == 0)
		puts("\nno drops");
	print_counters("drops", drops, true);
	json_object_foreach(drops, reason, value) {
		if (strstr(reason, "checksum_unfinished") == NULL)
			continue;
		puts("\nA sender leaves its checksums unfinished, as the kernel does on a veth.\n"
		     "On the sender's interface, run: ethtool -K DEV tx off");
		break;
	}
}

static void
print_problems(const json_t *problems)
{
	for (size_t i = 0; i < json_array_size(problems); i++) {
		const json_t *text = json_object_get(json_array_get(problems, i), "text");

		printf("%sproblem: %s\n", i == 0 ? "\n" : "",
		       json_is_string(text) ? json_string_value(text) : "-");
	}
}

static void
print_encryption(json_t *encryption)
{
	int keys, allow_plain, key_log;
	const char *library;

	if (json_unpack(encryption, "{s:i, s:s, s:b, s:b}", "keys", &keys, "library", &library,
			"allow_plain", &allow_plain, "key_log", &key_log) != 0)
		return;
	printf("encrypted by %s, with %d %s%s%s\n", library, keys, keys == 1 ? "key" : "keys",
	       allow_plain ? "; plain peers are allowed" : "",
	       key_log ? "; session keys are logged" : "");
}

static void
print_node(json_t *node)
{
	const char *ip = json_string_value(json_object_get(node, "ip"));
	const char *ip6 = json_string_value(json_object_get(node, "ip6"));
	const char *link_local = json_string_value(json_object_get(node, "link_local"));
	const char *name, *device, *mac, *umsg, *dpdk, *driver;
	int mtu, link_up, hugepages;
	json_error_t error;
	json_t *counters;

	if (json_unpack_ex(node, &error, 0, "{s:s, s:s, s:s, s:i, s:b, s:b}", "name", &name,
			   "device", &device, "mac", &mac, "mtu", &mtu, "link_up", &link_up,
			   "hugepages", &hugepages) != 0)
		errx(EXIT_FAILURE, "node %s: unreadable statistics: %s", node_name, error.text);
	printf("node %s: %s%s%s on %s, link %s\n", name, ip != NULL ? ip : "",
	       ip != NULL && ip6 != NULL ? " and " : "", ip6 != NULL ? ip6 : "", device,
	       link_up ? "up" : "down");
	if (link_local != NULL)
		printf("link-local address %s\n", link_local);
	printf("MAC %s, MTU %d, %s\n", mac, mtu, hugepages ? "hugepages" : "ordinary pages");
	/* A node of release 0.1.0 does not say. */
	if (json_unpack(node, "{s:s, s:s, s:s}", "umsg", &umsg, "dpdk", &dpdk, "driver", &driver) ==
	    0)
		printf("umsg %s, %s, driver %s\n", umsg, dpdk, driver);
	print_encryption(json_object_get(node, "encryption"));
	print_problems(json_object_get(node, "problems"));
	for (size_t i = 0; i < sizeof(tables) / sizeof(tables[0]); i++) {
		putchar('\n');
		print_table(&tables[i], json_object_get(node, tables[i].name));
	}
	print_counters("port", json_object_get(node, "port"), true);
	json_object_foreach(json_object_get(node, "counters"), name, counters)
		print_counters(name, counters, false);
	print_drops(json_object_get(node, "drops"));
}

static int
run(int argc, char **argv)
{
	static const struct option options[] = {{"json", no_argument, NULL, 'j'},
						{"prometheus", no_argument, NULL, 'p'},
						COMMON_OPTIONS};
	int format = 0;
	char *text;

	for (int option; (option = next_option(argc, argv, "h", options)) != -1; format = option) {
		if (format != 0 && format != option)
			usage_error("give --json or --prometheus, not both");
	}
	operands(argc, argv, 0, 0);

	int error = rte_umsg_stat(node_name, &text);

	/* A file that kept its last figures would hide that the node is down. */
	if (error != 0 && error != -EINVAL && format == 'p')
		print_prometheus(NULL);
	if (error != 0)
		node_error(error);
	if (format == 'j') {
		puts(text);
	} else {
		json_t *node = json_loads(text, 0, NULL);

		if (node == NULL)
			errx(EXIT_FAILURE, "node %s: unreadable statistics", node_name);
		if (format == 'p')
			print_prometheus(node);
		else
			print_node(node);
		json_decref(node);
	}
	free(text);
	return EXIT_SUCCESS;
}

const struct subcommand stat_command = {
	.name = "stat",
	.operands = "[--json]",
	.summary = "show the node's problems, engines, endpoints, peers and drops",
	.options = "    --prometheus            print metrics in Prometheus's text format\n",
	.run = run,
};
