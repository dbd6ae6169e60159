/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/held.h"

/* A socket may hold as many blocks as it leaves free, so no reader can take them all. */
static uint32_t
blocks_allowed(const struct tcp *tcp, const struct holder *holder)
{
	uint32_t unused = PROTO_HELD_MAX - tcp->count.held_mbufs;

	return unused > holder->held_mbufs ? (unused - holder->held_mbufs) / 2 : 0;
}

uint32_t
tcp_held_allowance(const struct tcp *tcp, const struct holder *holder)
{
	return blocks_allowed(tcp, holder) * tcp->netif->conf.mtu;
}

static struct rte_mbuf **
link_after(struct backlog *backlog, struct rte_mbuf *block)
{
	return block != NULL ? &block->next : &backlog->held;
}

static struct rte_mbuf *
add_block(struct conn *conn, struct rte_mbuf *after, uint32_t seq)
{
	struct rte_mbuf **link = link_after(conn->backlog, after);

	if (blocks_allowed(conn->tcp, conn->holder) == 0)
		return NULL;

	struct rte_mbuf *block = rte_pktmbuf_alloc(conn->tcp->netif->conf.pool);

	if (block == NULL)
		return NULL;
	block->hash.usr = seq;
	block->next = *link;
	*link = block;
	if (block->next == NULL)
		conn->backlog->held_last = block;
	conn->holder->held_mbufs++;
	conn->tcp->count.held_mbufs++;
	return block;
}

static void
remove_block(struct tcp *tcp, struct backlog *backlog, struct rte_mbuf *after)
{
	struct rte_mbuf **link = link_after(backlog, after);
	struct rte_mbuf *block = *link;

	*link = block->next;
	if (block->next == NULL)
		backlog->held_last = after;
	block->next = NULL;
	rte_pktmbuf_free(block);
	backlog->holder->held_mbufs--;
	tcp->count.held_mbufs--;
}

uint32_t
tcp_held_insert(struct conn *conn, uint32_t seq, const uint8_t *data, uint32_t len)
{
	struct rte_mbuf *block = conn->backlog->held_last; /* the last that starts by `at` */
	uint32_t done = 0;

	if (block != NULL && seq_before(seq, held_start(block)))
		block = NULL;
	while (done < len) {
		struct rte_mbuf *next = *link_after(conn->backlog, block);
		uint32_t at = seq + done;
		uint32_t part = len - done;

		if (next != NULL && !seq_before(at, held_start(next))) {
			block = next;
			continue;
		}
		if (block != NULL && seq_before(at, held_end(block))) {
			done += RTE_MIN(part, held_end(block) - at);
			continue;
		}
		if (block == NULL || held_end(block) != at || rte_pktmbuf_tailroom(block) == 0)
			block = add_block(conn, block, at);
		if (block == NULL)
			break;
		if (next != NULL)
			part = RTE_MIN(part, held_start(next) - at);
		part = RTE_MIN(part, (uint32_t)rte_pktmbuf_tailroom(block));
		memcpy(rte_pktmbuf_mtod_offset(block, void *, block->data_len), data + done, part);
		block->data_len += part;
		done += part;
	}
	return done;
}

uint32_t
tcp_held_reach(const struct backlog *backlog, uint32_t seq)
{
	if (backlog->held == NULL || !seq_before(seq, held_end(backlog->held_last)))
		return seq;
	for (const struct rte_mbuf *block = backlog->held;
	     block != NULL && !seq_before(seq, held_start(block)); block = block->next)
		seq = seq_max(seq, held_end(block));
	return seq;
}

void
tcp_held_consume(struct conn *conn, uint32_t len)
{
	struct rte_mbuf *block = conn->backlog->held;

	block->hash.usr += len;
	block->data_off += len;
	block->data_len -= len;
	if (block->data_len == 0)
		remove_block(conn->tcp, conn->backlog, NULL);
}

static void
drop_after(struct tcp *tcp, struct backlog *backlog, struct rte_mbuf *kept)
{
	while (*link_after(backlog, kept) != NULL)
		remove_block(tcp, backlog, kept);
	if (backlog->conn != NULL)
		backlog->conn->received.count = 0;
}

void
tcp_held_drop_unordered(struct tcp *tcp, struct backlog *backlog)
{
	struct rte_mbuf *kept = NULL;

	for (struct rte_mbuf *block = backlog->held;
	     block != NULL && seq_before(held_start(block), backlog->record->rcv_nxt);
	     block = block->next)
		kept = block;
	drop_after(tcp, backlog, kept);
}

void
tcp_held_drop_all(struct tcp *tcp, struct backlog *backlog)
{
	drop_after(tcp, backlog, NULL);
}
