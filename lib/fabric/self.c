/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/self.h"

#include <stdlib.h>

#include "fabric/completion.h"
#include "fabric/match.h"
#include "fabric/send.h"

static int
arrive_whole(struct endpoint *ep, struct peer *self, struct op *op, struct wire *header)
{
	char *gathered = op->iov_count > 1 ? malloc(op->len + 1) : NULL;
	const char *bytes = op->len > 0 ? op->iov[0].iov_base : "";

	if (op->iov_count > 1) {
		if (gathered == NULL)
			return -FI_ENOMEM;
		iov_gather(gathered, op->iov, op->iov_count);
		bytes = gathered;
	}
	header->kind = WIRE_EAGER;
	match_arrival(ep, self, header, bytes);
	free(gathered);
	op_finish(ep, op, ep->error);
	return 0;
}

static int
arrive_announced(struct endpoint *ep, struct peer *self, struct op *op, struct wire *header,
		 uint64_t flags)
{
	int status = flags & FI_INJECT ? send_copy_buffer(ep, op) : 0;

	if (status < 0)
		return status;
	send_await(ep, self, op, AWAITS_PULLS);
	header->kind = WIRE_ANNOUNCE;
	header->id = op->id;
	match_arrival(ep, self, header, "");
	return 0;
}

int
self_send(struct endpoint *ep, struct peer *self, const struct fi_msg_tagged *msg, size_t len,
	  uint64_t flags)
{
	struct op *op = op_start(&ep->domain->sends, msg, len, flags);
	struct wire header = wire_with_data(msg->data, flags);

	if (op == NULL)
		return -FI_EAGAIN;
	header.tagged = (flags & FI_TAGGED) != 0;
	header.tag = msg->tag;
	header.len = len;

	int status = len <= WIRE_EAGER_MAX && !self->throttled && !(flags & FI_MATCH_COMPLETE)
			     ? arrive_whole(ep, self, op, &header)
			     : arrive_announced(ep, self, op, &header, flags);

	if (status < 0)
		op_free(ep->domain, op);
	return status;
}
