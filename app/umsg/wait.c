/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "cli.h"

#define PAUSE_MS 20
#define SECONDS_MAX 86400

static bool
has_port(const json_t *node, const struct rte_umsg_addr *local)
{
	const json_t *endpoint;
	bool found = false;
	size_t i;

	json_array_foreach(json_object_get(node, "endpoints"), i, endpoint) {
		const char *text = json_string_value(json_object_get(endpoint, "address"));
		struct rte_umsg_addr bound;

		found |= rte_umsg_addr_parse(text, &bound) == 0 && bound.port == local->port &&
			 bound.transport == local->transport;
	}
	return found;
}

static int
run(int argc, char **argv)
{
	static const struct option options[] = {{"seconds", required_argument, NULL, 's'},
						COMMON_OPTIONS};
	long long seconds = 30;

	while (next_option(argc, argv, "h", options) != -1)
		seconds = parse_number("--seconds", optarg, 0, SECONDS_MAX);

	const char *port = operands(argc, argv, 0, 1)[0];
	const struct rte_umsg_addr local = port != NULL ? parse_remote(port) : parse_local("0");
	const double deadline = now_seconds() + (double)seconds;

	for (;;) {
		json_t *node;
		int error = read_statistics(&node);
		bool ready = error == 0 && (port == NULL || has_port(node, &local));
		/* A node that is starting may listen before it answers, or admits its group. */
		bool starting = error == -ENOENT || error == -ETIMEDOUT || error == -EPIPE ||
				error == -EACCES;

		json_decref(node);
		if (ready)
			return EXIT_SUCCESS;
		if (error != 0 && (!starting || ms_until(deadline) == 0))
			node_error(error);
		if (ms_until(deadline) == 0)
			errx(EXIT_FAILURE, "node %s: no program has opened %s", node_name, port);
		poll(NULL, 0, PAUSE_MS);
	}
}

const struct subcommand wait_command = {
	.name = "wait",
	.operands = "[LOCAL]",
	.summary = "wait until the node runs, and a program has that port",
	.options = "    --seconds N             give up after so long (30)\n",
	.run = run,
};
