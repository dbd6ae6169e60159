/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: mpi_check features | survive
 *
 * "features" checks the parts of MPI that lean on different parts of the provider. In "survive",
 * the last rank waits to be killed, and the others print how their operations with it end.
 */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#include "system/programs/common.h"

#define LONG_LEN (4 << 20)
#define CHECK(condition) ((condition) ? (void)0 : errx(1, "rank %d: not %s", rank, #condition))
#define WORLD MPI_COMM_WORLD

static int rank, ranks, left, right;
static char sent[LONG_LEN], got[LONG_LEN], expected[LONG_LEN];

static void
check_bytes(int from, int len)
{
	fill_random(expected, len, from);
	CHECK(memcmp(got, expected, len) == 0);
	memset(got, 0, len);
}

static void
pass_around_the_ring(void)
{
	for (int len = 0; len <= LONG_LEN; len = 4 * len + 1) {
		MPI_Sendrecv(sent, len, MPI_BYTE, right, 1, got, len, MPI_BYTE, left, 1, WORLD,
			     MPI_STATUS_IGNORE);
		check_bytes(left, len);
	}
}

static void
probe_a_synchronous_send(int len)
{
	MPI_Request request;
	MPI_Message message;
	MPI_Status status;
	int count;

	MPI_Issend(sent, len, MPI_BYTE, right, 2, WORLD, &request);
	MPI_Probe(MPI_ANY_SOURCE, 2, WORLD, &status);
	MPI_Get_count(&status, MPI_BYTE, &count);
	MPI_Recv(got, len, MPI_BYTE, MPI_ANY_SOURCE, 2, WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(status.MPI_SOURCE == left && count == len);
	check_bytes(left, len);

	MPI_Isend(sent, len, MPI_BYTE, right, 3, WORLD, &request);
	MPI_Mprobe(left, 3, WORLD, &message, &status);
	MPI_Mrecv(got, len, MPI_BYTE, &message, &status);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	check_bytes(left, len);
}

static void
cancel_and_truncate(void)
{
	MPI_Request request;
	MPI_Status status;
	int cancelled, error;

	MPI_Irecv(got, 1, MPI_BYTE, left, 4, WORLD, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	MPI_Test_cancelled(&status, &cancelled);
	CHECK(cancelled);

	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Isend(sent, LONG_LEN, MPI_BYTE, right, 5, WORLD, &request);
	error = MPI_Recv(got, 100, MPI_BYTE, left, 5, WORLD, &status);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(error == MPI_ERR_TRUNCATE);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void
check_features(void)
{
	int sum;

	pass_around_the_ring();
	probe_a_synchronous_send(10);
	probe_a_synchronous_send(LONG_LEN);
	cancel_and_truncate();
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
	CHECK(sum == ranks * (ranks - 1) / 2);
	MPI_Bcast(rank == 0 ? sent : got, LONG_LEN, MPI_BYTE, 0, WORLD);
	if (rank > 0)
		check_bytes(0, LONG_LEN);
	printf("rank %d passed\n", rank);
	MPI_Finalize();
}

static void
survive(void)
{
	int victim = ranks - 1, failed = 0;
	MPI_Request receive, send;

	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Barrier(WORLD);
	if (rank == victim) {
		printf("victim %d\n", getpid());
		pause();
	}
	MPI_Irecv(got, LONG_LEN, MPI_BYTE, victim, 1, WORLD, &receive);
	MPI_Isend(sent, LONG_LEN, MPI_BYTE, victim, 1, WORLD, &send);
	printf("rank %d waits\n", rank);
	failed += MPI_Wait(&receive, MPI_STATUS_IGNORE) != MPI_SUCCESS;
	failed += MPI_Wait(&send, MPI_STATUS_IGNORE) != MPI_SUCCESS;
	printf("rank %d: %d failed\n", rank, failed);
	/* This one is injected, so its failure has no request to go to. */
	MPI_Send(sent, 1, MPI_BYTE, victim, 1, WORLD);
	failed += MPI_Send(sent, LONG_LEN, MPI_BYTE, victim, 1, WORLD) != MPI_SUCCESS;
	printf("rank %d: %d failed\n", rank, failed);
	/* MPI_Finalize() would wait for the dead rank. */
	pause();
}

int
main(int argc, char **argv)
{
	setlinebuf(stdout);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	left = (rank + ranks - 1) % ranks;
	right = (rank + 1) % ranks;
	fill_random(sent, LONG_LEN, rank);
	if (argc == 2 && strcmp(argv[1], "survive") == 0)
		survive();
	else
		check_features();
	return 0;
}
