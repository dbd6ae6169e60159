/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: forker fork|_Fork LOCAL
 *
 * A server that opens an endpoint and starts a worker, which never calls umsg and lives until its
 * standard input ends. _Fork() runs no fork handlers, so the worker keeps the control socket.
 */
#include <stdio.h>
#include <unistd.h>

#include <rte_umsg.h>

#include "common.h"

int
main(int argc, char **argv)
{
	struct rte_umsg_ep *ep;

	if (argc != 3)
		errx(2, "usage: forker fork|_Fork LOCAL");
	MUST(rte_umsg_open(NULL, argv[2], NULL, &ep));

	pid_t worker = strcmp(argv[1], "fork") == 0 ? fork() : _Fork();

	if (worker < 0)
		err(1, "fork");
	if (worker == 0) {
		printf("worker %d\n", getpid());
		fflush(stdout);
	}
	return getchar() != EOF;
}
