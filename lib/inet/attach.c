/* SPDX-License-Identifier: BSD-3-Clause */
/* Ending a frame with bytes that stay in the sender's memory. */
#include "inet/internal.h"

bool
send_attach_piece(struct netif *netif, struct rte_mbuf *frame, const struct send *send,
		  uint32_t offset, uint32_t len, uint32_t *sum)
{
	struct socket *socket = send->socket;
	const uint8_t *bytes = socket->ops->pin != NULL ? send_bytes(send, offset, len) : NULL;
	struct rte_mbuf *tail = bytes != NULL ? rte_pktmbuf_alloc(netif->conf.pool) : NULL;
	struct rte_mbuf_ext_shared_info *pinned =
		tail != NULL ? socket->ops->pin(socket, bytes) : NULL;

	if (pinned == NULL) {
		rte_pktmbuf_free(tail);
		return false;
	}
	/* The driver maps memory for DMA at its virtual address. */
	rte_pktmbuf_attach_extbuf(tail, (void *)bytes, (uintptr_t)bytes, len, pinned);
	tail->data_len = len;
	frame->next = tail;
	frame->nb_segs = 2;
	socket->attached_bytes += len;
	netif->tables->count.frames_attached++;
	*sum = checksum_add(bytes, len);
	return true;
}
