/* SPDX-License-Identifier: BSD-3-Clause */
#include "pieces.h"
#include "admit.h"
#include "posting.h"
#include "tag.h"

/* How a message's pieces reach the engine. Neighbours that are copied become one piece. */
struct plan {
	unsigned int pieces;
	uint64_t address[CHANNEL_PIECES]; /* HEAP_NONE for a run of copied bytes */
	uint32_t len[CHANNEL_PIECES];
	size_t copied;
	bool in_place;
};

/* Leaves in place what it can; a list with too many pieces for a command is copied whole. */
static struct plan
plan_pieces(const struct rte_umsg_ep *ep, const struct rte_umsg_op *op, size_t len, bool tagged)
{
	const struct plan copy_all = {
		.pieces = 1, .address = {HEAP_NONE}, .len = {len}, .copied = len};
	unsigned int max = op->token.key != 0 || tagged ? COMMAND_TOKEN_PIECE : CHANNEL_PIECES;
	struct plan plan = {.in_place = true};

	if ((op->flags & (RTE_UMSG_OP_IN_PLACE | RTE_UMSG_OP_FREE)) == 0 && len > 0)
		return copy_all;
	for (const struct iovec *iov = op->iov; iov < op->iov + op->iovcnt; iov++) {
		uint64_t address = HEAP_NONE;

		if (iov->iov_len == 0)
			continue;
		if (!ep_locate(ep, iov->iov_base, iov->iov_len, &address))
			plan.copied += iov->iov_len;
		if (address != HEAP_NONE || plan.pieces == 0 ||
		    plan.address[plan.pieces - 1] != HEAP_NONE) {
			if (plan.pieces == max)
				return copy_all;
			plan.address[plan.pieces++] = address;
		}
		plan.len[plan.pieces - 1] += iov->iov_len;
	}
	return plan;
}

int
post_pieces(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_op *op, size_t len,
	    struct call_tag tag)
{
	struct plan plan = plan_pieces(ep, op, len, tag.part != 0);
	struct command *command = ep_command(ep);
	struct ep_op *taken = admit(ep, peer, op->to, len, plan.copied, true);

	if (taken == NULL)
		return -EAGAIN;
	describe(ep, taken, op);
	if (tag.part != 0)
		tag_command(ep, taken, tag, false);

	uint64_t offset = taken->buffers[0];

	for (const struct iovec *iov = op->iov; iov < op->iov + op->iovcnt && plan.copied > 0;
	     iov++) {
		uint64_t address;

		if (iov->iov_len == 0 ||
		    (plan.in_place && ep_locate(ep, iov->iov_base, iov->iov_len, &address)))
			continue;
		memcpy(buffer_bytes(ep, offset), iov->iov_base, iov->iov_len);
		offset += iov->iov_len;
	}
	offset = taken->buffers[0];
	for (unsigned int i = 0; i < plan.pieces; i++) {
		if (plan.address[i] == HEAP_NONE) {
			plan.address[i] = buffer_address(ep, offset);
			offset += plan.len[i];
		}
		command->pieces.address[i] = plan.address[i];
		command->pieces.len[i] = plan.len[i];
		taken->regions |= UINT64_C(1) << (plan.address[i] >> CHANNEL_REGION_SHIFT);
	}
	command->kind = op->token.key != 0 ? COMMAND_SEND_TOKEN : COMMAND_SEND;
	command->count = plan.pieces;
	if (op->token.key != 0) {
		command->pieces.address[COMMAND_TOKEN_PIECE] = op->token.key;
		command->pieces.len[COMMAND_TOKEN_PIECE] = op->placed;
	}
	ep_publish(ep, command);
	return 0;
}
