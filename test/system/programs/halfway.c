/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: halfway ADDR SIZE TIMEOUT-MS
 *
 * Builds a message of SIZE bytes in place, 'a' in the first half and 'b' in the second, and stops
 * itself between the two. Once continued, it finishes the message and sends "after".
 */
#include <signal.h>

#include <rte_umsg.h>

#include "common.h"

int
main(int argc, char **argv)
{
	struct rte_umsg_addr to;
	struct rte_umsg_ep *ep;
	struct iovec piece;

	if (argc != 4)
		errx(2, "usage: halfway ADDR SIZE TIMEOUT-MS");

	size_t size = number(argv[2]), half = size / 2;

	MUST(rte_umsg_addr_parse(argv[1], &to));
	MUST(rte_umsg_open(NULL, local_for(argv[1]),
			   &(struct rte_umsg_conf){.timeout_ms = number(argv[3])}, &ep));
	MUST(rte_umsg_alloc(ep, size, &piece.iov_base, -1));
	piece.iov_len = size;

	int ticket = MUST(
		rte_umsg_begin(ep, &(struct rte_umsg_op){.to = &to, .iov = &piece, .iovcnt = 1}));

	memset(piece.iov_base, 'a', half);
	MUST(rte_umsg_advance(ep, ticket, half));
	raise(SIGSTOP);
	memset((char *)piece.iov_base + half, 'b', size - half);
	MUST(rte_umsg_advance(ep, ticket, size));
	MUST(rte_umsg_send(ep, &to, "after", strlen("after"), -1));
	MUST(rte_umsg_flush(ep, -1));
	MUST(rte_umsg_close(ep));
	return 0;
}
