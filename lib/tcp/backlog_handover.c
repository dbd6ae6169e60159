/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/backlog_handover.h"

#include "proto/delivery.h"

#define EVENTS_MASK (1 << PEER_OPENED | 1 << PEER_CLOSED | 1 << PEER_RESET)
/* Of held bytes from rcv_nxt, either way. */
#define HELD_DISTANCE_MAX (1u << 29)

static uint64_t
bytes_sent(const struct sendq *queue)
{
	return tcp_sendq_bytes(queue, queue->acked, UINT64_MAX) -
	       tcp_sendq_bytes(queue, queue->unsent, UINT64_MAX);
}

void
tcp_save_sending(struct saver *saver, const struct backlog *backlog)
{
	const struct sendq *queue = &backlog->sendq;
	uint32_t count = 0;

	save_number(saver, backlog->snd_nxt - backlog->record->snd_una);
	save_number(saver, backlog->retransmit_at + 1); /* 0: NEVER */
	save_number(saver, backlog->silent_since);
	save_number(saver, backlog->attempts);
	save_number(saver, backlog->unanswered);
	save_number(saver, backlog->earlier_rcv_nxt);
	save_number(saver, backlog->reopened);
	save_number(saver, backlog->syn_due);
	save_number(saver, backlog->lost_data);
	for (const struct send *send = queue->acked.send; send != NULL; send = send->next)
		count++;
	save_number(saver, count);
	for (const struct send *send = queue->acked.send; send != NULL; send = send->next)
		send_save(saver, send);
	save_number(saver, count > 0 ? queue->acked.offset : 0);
	save_number(saver, bytes_sent(queue));
}

/* Whether the sequence numbers in flight are those of `sent` bytes, and of a SYN or a FIN. */
static bool
flight_fits(const struct backlog *backlog, uint32_t sent)
{
	const struct record *record = backlog->record;
	const uint32_t flight = backlog->snd_nxt - record->snd_una;

	if (record_ended(record))
		return sendq_empty(&backlog->sendq);
	if (!record_synchronized(record))
		return sent == 0 && flight <= 1;
	/* Its sends were cancelled, and it is about to be reset. */
	if (!backlog->holder->bound && backlog->lost_data && sendq_empty(&backlog->sendq))
		return true;
	return flight == sent + record_fin_in_flight(record) &&
	       (record_sending(record) || !sendq_ready(&backlog->sendq));
}

void
tcp_load_sending(struct loader *loader, const struct proto *proto,
		 const struct socket_list *sockets, struct backlog *backlog)
{
	struct record *record = backlog->record;
	struct sendq *queue = &backlog->sendq;

	backlog->snd_nxt = record->snd_una + load_u32(loader);
	backlog->retransmit_at = load_u64(loader) - 1;
	backlog->silent_since = load_past(loader);
	backlog->attempts = load_number(loader, UINT8_MAX);
	backlog->unanswered = load_number(loader, UINT8_MAX);
	backlog->earlier_rcv_nxt = load_u32(loader);
	backlog->reopened = load_flag(loader);
	backlog->syn_due = load_flag(loader);
	backlog->lost_data = load_flag(loader);
	for (uint32_t left = load_u32(loader); left > 0; left--) {
		struct send *send = send_load(loader, proto, sockets, key_peer(record->entry.key));

		if (send == NULL || !load_check(loader, send->socket == backlog->holder->socket,
						"a send is on another's connection"))
			return;
		send->owner = record;
		tcp_sendq_append(queue, send);
	}

	const struct send *first = queue->acked.send;
	const uint32_t acked =
		load_number(loader, first != NULL ? queue->prefix_len + first->ready : 0);
	const uint32_t sent = load_number(loader, 2 * FLIGHT_MAX);

	if (first != NULL) {
		queue->acked.offset = acked;
		queue->unsent = queue->acked;
	}
	if (!load_check(loader,
			(first == NULL || acked == 0 || acked < queue->prefix_len + first->len) &&
				(sent == 0 || sendq_ready_beyond(queue, sent - 1)),
			"a connection has sent more than it was given"))
		return;
	if (first != NULL)
		queue->unsent = tcp_sendq_seek(queue, sent);
	load_check(loader, flight_fits(backlog, sent),
		   "a connection's sequence numbers do not fit its messages");
}

void
tcp_save_receiving(struct saver *saver, const struct backlog *backlog)
{
	const struct assembly *assembly = &backlog->assembly;
	uint32_t blocks = 0;

	save_number(saver, backlog->ack_at != NEVER);
	save_number(saver, backlog->events);
	save_number(saver, -backlog->status);
	save_number(saver, backlog->overrun);
	save_number(saver, backlog_blocked(backlog));
	save_number(saver, backlog->waiter.len);
	save_number(saver, backlog->waiter.needs_memory);
	save_number(saver, assembly->progress_at);
	save_number(saver, assembly->prefix_len);
	save_bytes(saver, assembly->prefix, assembly->prefix_len);
	save_number(saver, assembly->reserved);
	if (assembly->reserved) {
		save_number(saver, assembly->filled);
		arrival_save(saver, backlog->holder->socket, &assembly->arrival);
	}
	for (const struct rte_mbuf *block = backlog->held.first; block != NULL; block = block->next)
		blocks++;
	save_number(saver, blocks);
	for (struct rte_mbuf *block = backlog->held.first; block != NULL; block = block->next) {
		save_number(saver, held_start(block));
		save_number(saver, block->data_len);
		save_bytes(saver, rte_pktmbuf_mtod(block, void *), block->data_len);
	}
}

static void
load_assembly(struct loader *loader, struct backlog *backlog)
{
	struct assembly *assembly = &backlog->assembly;

	assembly->progress_at = load_past(loader);
	assembly->prefix_len = load_number(loader, backlog->sendq.prefix_len);
	load_bytes(loader, assembly->prefix, assembly->prefix_len);
	assembly->arrival.from = key_peer(backlog->record->entry.key);
	assembly->arrival.len = load_be32(assembly->prefix);
	if (!load_flag(loader) ||
	    !load_check(loader, backlog->holder->bound && assembly->prefix_len == PREFIX_LEN,
			"a message arrives at no endpoint"))
		return;
	assembly->filled = load_u32(loader);
	assembly->reserved = arrival_load(loader, backlog->holder->socket, &assembly->arrival);
	load_check(loader,
		   assembly->filled <= assembly->arrival.len && assembly->arrival.token == 0,
		   "a message has arrived beyond its end");
}

/* The peer has been told of them, so they are kept whatever the holder's share would be now. */
static void
load_held(struct loader *loader, struct backlog *backlog)
{
	struct held_share *share = &backlog->holder->held_share;
	const uint32_t next = backlog->record->rcv_nxt;
	uint32_t end = next - HELD_DISTANCE_MAX;

	for (uint32_t left = load_number(loader, HELD_MAX); left > 0; left--) {
		const uint32_t start = load_u32(loader);
		const uint16_t len = load_u16(loader);
		const uint8_t *bytes = load_span(loader, len);
		uint64_t taken = 0;
		struct held_share unlimited = {.pool = share->pool, .total = &taken};

		if (!load_check(loader,
				backlog->holder->bound &&
					seq_before(end, next + HELD_DISTANCE_MAX) &&
					seq_within(start, end, next + HELD_DISTANCE_MAX),
				"a connection's bytes are out of order"))
			return;
		end = start + len;
		load_check(loader,
			   *share->total < HELD_MAX && held_insert(&backlog->held, &unlimited,
								   start, bytes, len) == len,
			   "there are no buffers for the bytes that it holds");
		share->blocks += taken;
		*share->total += taken;
	}
}

void
tcp_load_receiving(struct loader *loader, struct backlog *backlog)
{
	const bool bound = backlog->holder->bound;

	backlog->ack_at = load_flag(loader) ? 0 : NEVER;
	backlog->events = load_number(loader, bound ? EVENTS_MASK : 0);
	backlog->status = -(int)load_number(loader, UINT8_MAX);
	backlog->overrun = load_flag(loader);

	const bool blocked = load_number(loader, bound) != 0;
	const uint32_t wanted = load_u32(loader);
	const bool needs_memory = load_flag(loader);

	if (blocked) {
		socket_wait(backlog->holder->socket, &backlog->waiter, wanted);
		backlog->waiter.needs_memory = needs_memory;
	}
	load_assembly(loader, backlog);
	load_held(loader, backlog);
}
