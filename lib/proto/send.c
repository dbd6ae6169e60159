/* SPDX-License-Identifier: BSD-3-Clause */
#include "proto/socket.h"

#include <rte_common.h>

#include "base/checksum.h"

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
