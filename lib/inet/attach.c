/* SPDX-License-Identifier: BSD-3-Clause */
/* Ending a frame with bytes that stay in the sender's memory. */
#include "inet/state.h"

struct rte_mbuf *
send_lend(struct netif *netif, const struct send *send, uint32_t offset, uint32_t least,
	  uint32_t most)
{
	struct socket *socket = send->socket;
	unsigned int i = 0;

	while (i < send->pieces && offset >= send->piece.len[i])
		offset -= send->piece.len[i++];
	if (i == send->pieces || socket->ops->pin == NULL)
		return NULL;

	const uint8_t *bytes = send->piece.base[i] + offset;
	uint32_t len = RTE_MIN(send->piece.len[i] - offset, most);
	struct rte_mbuf *mbuf = len >= least ? rte_pktmbuf_alloc(netif->conf.pool) : NULL;
	struct rte_mbuf_ext_shared_info *pinned =
		mbuf != NULL ? socket->ops->pin(socket, bytes) : NULL;

	if (pinned == NULL) {
		rte_pktmbuf_free(mbuf);
		return NULL;
	}
	/* The driver maps memory for DMA at its virtual address. */
	rte_pktmbuf_attach_extbuf(mbuf, (void *)bytes, (uintptr_t)bytes, len, pinned);
	mbuf->data_len = len;
	socket->attached_bytes += len;
	netif->tables->count.frames_attached++;
	return mbuf;
}

/* A pin stands for a whole region, and has one reference of its own. */
bool
send_is_lent(const struct send *send)
{
	struct socket *socket = send->socket;

	for (unsigned int i = 0; i < send->pieces && socket->attached_bytes != 0; i++) {
		struct rte_mbuf_ext_shared_info *pinned =
			socket->ops->pin(socket, send->piece.base[i]);

		if (pinned != NULL && rte_mbuf_ext_refcnt_update(pinned, -1) > 1)
			return true;
	}
	return false;
}

bool
send_attach_piece(struct netif *netif, struct rte_mbuf *frame, const struct send *send,
		  uint32_t offset, uint32_t len, uint32_t *sum)
{
	struct rte_mbuf *tail = send_lend(netif, send, offset, len, len);

	if (tail != NULL)
		*sum = ip_end_with(frame, tail);
	return tail != NULL;
}
