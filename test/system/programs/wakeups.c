/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: wakeups LOCAL TRIES SEED
 *
 * Two threads pass a counter back and forth, each after a random pause that is as long as the
 * other's spin, or the engine's. One sleeps in the library and one in poll(). Neither has a
 * timeout, so one lost wake-up hangs the program.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>

#include <rte_umsg.h>

#include "common.h"

#define PAUSE_MAX_NS 2000000

struct player {
	struct rte_umsg_ep *ep;
	struct rte_umsg_addr other;
	uint64_t random;
	bool polls;
};

static uint64_t tries;

/* Most pauses are a few microseconds, and a few are long enough for the engine to sleep. */
static void
pause_randomly(struct player *player)
{
	uint64_t rank = next_random(&player->random) % 1000;
	uint64_t limit = PAUSE_MAX_NS >> (rank < 5 ? 0 : rank < 100 ? 4 : 8);
	uint64_t end = now_ns() + next_random(&player->random) % limit;

	while (now_ns() < end)
		;
}

static void
expect(struct player *player, uint64_t count)
{
	struct rte_umsg_msg msg;
	int result;

	while ((result = rte_umsg_recv(player->ep, &msg, player->polls ? 0 : -1)) == -EAGAIN)
		poll(&(struct pollfd){MUST(rte_umsg_fd(player->ep)), POLLIN, 0}, 1, -1);
	must(result, "rte_umsg_recv");
	if (msg.len != sizeof(count) || memcmp(msg.data, &count, sizeof(count)) != 0)
		errx(1, "a wrong message");
	rte_umsg_release(player->ep, &msg);
}

static void *
play(void *argument)
{
	struct player *player = argument;

	for (uint64_t count = 0; count < tries; count++) {
		if (count % 2 != player->polls) {
			expect(player, count);
			continue;
		}
		pause_randomly(player);
		MUST(rte_umsg_send(player->ep, &player->other, &count, sizeof(count), -1));
	}
	MUST(rte_umsg_flush(player->ep, -1));
	return NULL;
}

int
main(int argc, char **argv)
{
	static struct player players[2];
	pthread_t thread;

	if (argc != 4)
		errx(2, "usage: wakeups LOCAL TRIES SEED");
	tries = number(argv[2]);
	for (int i = 0; i < 2; i++) {
		players[i].polls = i;
		players[i].random = 2 * number(argv[3]) + i;
		MUST(rte_umsg_open(NULL, argv[1], NULL, &players[i].ep));
		MUST(rte_umsg_local(players[i].ep, &players[!i].other));
	}
	MUST(-pthread_create(&thread, NULL, play, &players[1]));
	play(&players[0]);
	MUST(-pthread_join(thread, NULL));
	return 0;
}
