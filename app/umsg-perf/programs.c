/* SPDX-License-Identifier: BSD-3-Clause */
/* Other libraries, measured by their own programs: a server and a client for each round. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "network.h"
#include "traffic.h"

#define ARGS_MAX 20
#define LINE_MAX_LEN 256
#define LISTEN_POLL_US 2000

struct arguments {
	char size[24], iterations[24], warm_up[24], port[8];
	unsigned int port_number;
};

static struct arguments
arguments_for(const struct figure *figure)
{
	/* A new port for each round, since the last may be in TIME-WAIT. */
	static unsigned int rounds;
	size_t most = figure->test->shape == SHAPE_STREAM ? 10000 : 3000;
	size_t iterations = MAX(MIN(most, 64 * MIB / figure->size), 20);
	struct arguments text = {.port_number = 20000 + rounds++ % 10000};

	snprintf(text.size, sizeof(text.size), "%zu", figure->size);
	snprintf(text.iterations, sizeof(text.iterations), "%zu", iterations);
	snprintf(text.warm_up, sizeof(text.warm_up), "%zu", iterations / 10);
	snprintf(text.port, sizeof(text.port), "%u", text.port_number);
	return text;
}

static bool
listening(pid_t pid, unsigned int port)
{
	char path[64], wanted[32], line[LINE_MAX_LEN];
	bool found = false;
	FILE *table;

	snprintf(path, sizeof(path), "/proc/%d/net/tcp", pid);
	snprintf(wanted, sizeof(wanted), ":%04X 00000000:0000 0A", port);
	table = fopen(path, "re");
	if (table == NULL)
		return false;
	while (!found && fgets(line, sizeof(line), table) != NULL)
		found = strstr(line, wanted) != NULL;
	fclose(table);
	return found;
}

/* Returns the number in a column of the last line that the client prints. */
static double
run_pair(const char *argv[SIDES][ARGS_MAX], const char *program, unsigned int port,
	 unsigned int column)
{
	int discard = open("/dev/null", O_WRONLY | O_CLOEXEC);
	FILE *output = tmpfile();
	char line[LINE_MAX_LEN] = "", *field;
	pid_t server;

	if (discard < 0 || output == NULL)
		err(1, "cannot keep the output of %s", program);
	server = network_spawn(SERVER, argv[SERVER], discard);
	while (!listening(server, port)) {
		if (waitpid(server, NULL, WNOHANG) != 0)
			errx(1, "%s ended without listening", program);
		usleep(LISTEN_POLL_US);
	}
	network_reap(network_spawn(CLIENT, argv[CLIENT], fileno(output)), program);
	network_reap(server, program);
	close(discard);

	rewind(output);
	while (fgets(line, sizeof(line), output) != NULL)
		continue;
	fclose(output);
	field = strtok(line, ", ");
	while (field != NULL && column-- > 0)
		field = strtok(NULL, ", ");
	if (field == NULL || !(strtod(field, NULL) > 0))
		errx(1, "cannot read the figure that %s printed", program);
	return strtod(field, NULL);
}

static struct sample
ucx_run(const struct session *session)
{
	enum {
		MEDIAN_ONE_WAY_US = 1,
		MESSAGES_A_SECOND = 7
	};
	const struct figure *figure = session->figure;
	const struct kernel_wire *wire = network_kernel_wire(figure->setup.mtu, true);
	bool stream = figure->test->shape == SHAPE_STREAM;
	struct arguments text = arguments_for(figure);
	struct sample sample = sample_empty();
	char devices[SIDES][64];
	const char *argv[SIDES][ARGS_MAX] = {
		{"env", "UCX_TLS=tcp", devices[CLIENT], ucx_kind.program, wire->ip[SERVER], "-p",
		 text.port, "-t", stream ? "tag_bw" : "tag_lat", "-s", text.size, "-n",
		 text.iterations, "-w", text.warm_up, "-f", "-v"},
		{"env", "UCX_TLS=tcp", devices[SERVER], ucx_kind.program, "-p", text.port},
	};
	double value;

	for (int side = 0; side < SIDES; side++)
		snprintf(devices[side], sizeof(devices[side]), "UCX_NET_DEVICES=%s",
			 wire->interface[side]);
	value = run_pair(argv, ucx_kind.program, text.port_number,
			 stream ? MESSAGES_A_SECOND : MEDIAN_ONE_WAY_US);
	if (stream) {
		sample.value[METRIC_RATE] = value;
		sample.value[METRIC_BANDWIDTH] = value * (double)figure->size * 8 / 1e9;
	} else {
		sample.value[METRIC_P50] = 2 * value;
		sample.value[METRIC_ONE_WAY] = value;
	}
	return sample;
}

static struct sample
libfabric_run(const struct session *session)
{
	enum {
		MEAN_ONE_WAY_US = 6
	};
	const struct kernel_wire *wire = network_kernel_wire(session->figure->setup.mtu, true);
	bool rxd = session->contender->flags & USE_RXD;
	const char *provider = rxd ? "udp;ofi_rxd" : "tcp", *endpoint = rxd ? "rdm" : "msg";
	struct arguments text = arguments_for(session->figure);
	struct sample sample = sample_empty();
	const char *argv[SIDES][ARGS_MAX] = {
		{libfabric_kind.program, "-p", provider, "-e", endpoint, "-S", text.size, "-I",
		 text.iterations, "-P", text.port, wire->ip[SERVER]},
		{libfabric_kind.program, "-p", provider, "-e", endpoint, "-S", text.size, "-I",
		 text.iterations, "-B", text.port},
	};

	sample.value[METRIC_MEAN] =
		2 * run_pair(argv, libfabric_kind.program, text.port_number, MEAN_ONE_WAY_US);
	return sample;
}

const struct kind ucx_kind = {.needs_kernel = true, .program = "ucx_perftest", .run = ucx_run};
const struct kind libfabric_kind = {
	.needs_kernel = true, .program = "fi_pingpong", .run = libfabric_run};
