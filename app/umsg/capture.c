/* SPDX-License-Identifier: BSD-3-Clause */
/* umsg capture: the frames on a node's wire, which the kernel no longer sees, as a pcap file. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/control.h"
#include "cli.h"

/* How long after Ctrl-C a silent node is waited for. */
#define ENDING_MS 5000

static long long
frames_missed(void)
{
	json_int_t missed = 0;
	json_t *node;

	if (read_statistics(&node) == 0)
		json_unpack(node, "{s{sI}}", "port", "capture_missed", &missed);
	json_decref(node);
	return missed;
}

static int
request_stream(int control, unsigned int snap_len)
{
	struct control_message message = {.kind = CONTROL_CAPTURE, .size = snap_len};
	struct control_fds fds;
	int error = control < 0 ? control : control_call(control, &message, &fds, 1);

	if (error == -EPERM)
		errx(EXIT_FAILURE, "only root and the user who runs '%s' may capture", node_name);
	if (error == -EBUSY)
		errx(EXIT_FAILURE, "'%s' is already being captured", node_name);
	if (error < 0)
		node_error(error);
	return fds.fd[0];
}

static void
copy_stream(int control, int stream, FILE *out, const char *path)
{
	static char buffer[1 << 18];

	for (;;) {
		const bool ending = interrupted;

		/* The node then ends the stream, after a whole frame. */
		if (ending)
			shutdown(control, SHUT_WR);

		const int ready = poll(&(struct pollfd){.fd = stream, .events = POLLIN}, 1,
				       ending ? ENDING_MS : SIGNAL_CHECK_MS);

		if (ready == 0 && ending)
			node_error(-ETIMEDOUT);
		if (ready <= 0)
			continue;

		ssize_t len = read(stream, buffer, sizeof(buffer));

		if (len <= 0)
			return;
		if (fwrite(buffer, len, 1, out) != 1 || fflush(out) != 0)
			err(EXIT_FAILURE, "cannot write %s", path);
	}
}

static int
run(int argc, char **argv)
{
	static const struct option options[] = {{"snaplen", required_argument, NULL, 's'},
						COMMON_OPTIONS};
	unsigned int snap_len = UINT16_MAX;

	while (next_option(argc, argv, "h", options) == 's')
		snap_len = parse_number("--snaplen", optarg, 1, UINT16_MAX);
	if (argc - optind != 1)
		usage_error("capture takes one file, or - for stdout");

	const char *path = argv[optind];
	bool to_stdout = strcmp(path, "-") == 0;

	if (to_stdout && isatty(STDOUT_FILENO))
		usage_error("a capture is not text: name a file, or pipe it to `tshark -r -`");

	long long missed_before = frames_missed();
	int control = control_connect(node_name);
	int stream = request_stream(control, snap_len);
	FILE *out = to_stdout ? stdout : fopen(path, "we");

	if (out == NULL)
		err(EXIT_FAILURE, "cannot write %s", path);
	catch_signals();
	warnx("capturing on '%s'; Ctrl-C ends it", node_name);
	copy_stream(control, stream, out, path);
	if (!to_stdout && fclose(out) != 0)
		err(EXIT_FAILURE, "cannot write %s", path);
	if (!interrupted)
		node_error(-EPIPE);

	long long missed = frames_missed() - missed_before;

	if (missed > 0)
		warnx("%lld frames came too fast and are missing: try --snaplen", missed);
	return EXIT_SUCCESS;
}

const struct subcommand capture_command = {
	.name = "capture",
	.operands = "FILE",
	.summary = "write the node's frames to a pcap file, or - for stdout",
	.options = "    --snaplen N           keep the first N bytes of each\n",
	.run = run,
};
