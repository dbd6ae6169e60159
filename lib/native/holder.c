/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/holder.h"

#include "base/siphash.h"
#include "native/watch_record.h"

static struct socket *
find_worker(struct socket *worker, uint32_t generation)
{
	while (worker != NULL && worker->generation != generation)
		worker = worker->next_worker;
	return worker;
}

/* The highest bid wins, so a worker that comes or goes moves no peer between two others. */
static struct socket *
draw_worker(const struct native *native, struct socket *worker, uint64_t key)
{
	const uint64_t fingerprint = key_fingerprint(native->netif, key);
	struct socket *winner = NULL;
	uint64_t highest = 0;

	for (; worker != NULL; worker = worker->next_worker) {
		const uint64_t words[] = {worker->generation, fingerprint, 0};
		const uint64_t bid = siphash(native->cookie_key, words, RTE_DIM(words));

		if (bid >= highest) {
			highest = bid;
			winner = worker;
		}
	}
	return winner;
}

/* A peer that has only been sent to belongs to whoever did that. */
struct socket *
holder_among_workers(const struct native *native, uint64_t key, const struct pair *pair)
{
	struct socket *const first = native->proto.ports[key_port(key)];
	struct socket *worker = NULL;

	if (pair != NULL)
		worker = find_worker(first, watch_of(native, pair)->generation)
				 ?: find_worker(first, pair->tx_generation);
	return worker ?: draw_worker(native, first, key);
}

const struct socket *
holder_speaking(const struct native *native, const struct pair *pair, const struct socket *sender)
{
	const bool is_worker = sender->shares_port &&
			       find_worker(native->proto.ports[sender->port], sender->generation);

	return is_worker ? holder_of(native, pair) : sender;
}

/* Each peer sees another mark, so no part of a stream's id can be learnt from other streams. */
uint32_t
holder_mark(const struct native *native, const struct socket *socket, struct peer peer)
{
	const uint64_t words[] = {key_fingerprint(native->netif, key_of(peer, socket->port)),
				  socket->generation};

	return siphash(native->cookie_key, words, RTE_DIM(words)) % WIRE_MARK_MASK + 1;
}

bool
holder_has_pair(const struct native *native, const struct pair *pair)
{
	const struct socket *socket = holder_of(native, pair);

	if (socket != NULL && socket->shares_port)
		return watch_of(native, pair)->generation == socket->generation;
	return socket != NULL && (pair->tx_generation == socket->generation ||
				  pair->rx_generation == socket->generation);
}
