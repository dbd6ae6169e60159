/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/socket.h"

#include "inet/internal.h"
#include "inet/ipv4.h"

uint32_t
send_copy(const struct send *send, uint32_t offset, uint8_t *to, uint32_t len)
{
	uint32_t sum = 0;
	uint32_t done = 0;

	if (send->pieces == 0)
		return checksum_copy(to, send->data + offset, len);
	send->socket->copied_bytes += len;
	for (unsigned int i = 0; i < send->pieces && done < len; i++) {
		if (offset >= send->piece.len[i]) {
			offset -= send->piece.len[i];
			continue;
		}

		uint32_t part = RTE_MIN(send->piece.len[i] - offset, len - done);

		sum += checksum_at(checksum_copy(to + done, send->piece.base[i] + offset, part),
				   done);
		done += part;
		offset = 0;
	}
	return checksum_fold(sum);
}

const uint8_t *
send_bytes(const struct send *send, uint32_t offset, uint32_t len)
{
	for (unsigned int i = 0; i < send->pieces; i++) {
		if (offset < send->piece.len[i])
			return len <= send->piece.len[i] - offset ? send->piece.base[i] + offset
								  : NULL;
		offset -= send->piece.len[i];
	}
	return NULL;
}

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
