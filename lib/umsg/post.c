/* SPDX-License-Identifier: BSD-3-Clause */
/* The fast tier's sends: bursts, gather lists, and messages that are still being written. */
#include "admit.h"

/* How a message's pieces reach the engine. Neighbours that are copied become one piece. */
struct plan {
	unsigned int pieces;
	uint64_t address[CHANNEL_PIECES]; /* HEAP_NONE for a run of copied bytes */
	uint32_t len[CHANNEL_PIECES];
	size_t copied;
	bool in_place;
};

/* Returns the message's length, or a negative errno. */
static inline int64_t
check_op(const struct rte_umsg_ep *ep, const struct rte_umsg_op *op)
{
	const uint32_t flags = RTE_UMSG_OP_QUIET | RTE_UMSG_OP_IN_PLACE | RTE_UMSG_OP_FREE;
	uint64_t len = 0;

	if (!ep_peer_valid(ep, op->to) || (op->flags & ~flags) != 0 ||
	    (op->reserved[0] | op->reserved[1]) != 0 || (op->iov == NULL && op->iovcnt > 0))
		return -EINVAL;
	for (uint32_t i = 0; i < op->iovcnt; i++) {
		if (op->iov[i].iov_len > ep->max_message - len)
			return -EMSGSIZE;
		if (op->iov[i].iov_base == NULL && op->iov[i].iov_len > 0)
			return -EINVAL;
		len += op->iov[i].iov_len;
	}
	if (op->placed > (op->token.key != 0 ? len : 0))
		return -EINVAL;
	if (op->token.key != 0 && ep->local.transport != RTE_UMSG_NATIVE)
		return -EOPNOTSUPP;
	if ((op->flags & RTE_UMSG_OP_FREE) != 0 &&
	    (op->iovcnt == 0 || ep_buffer_at(ep, op->iov[op->iovcnt - 1].iov_base) == HEAP_NONE))
		return -EINVAL;
	return (int64_t)len;
}

static inline struct ep_op *
admit_op(struct rte_umsg_ep *ep, const struct rte_umsg_op *op, size_t len, size_t copied)
{
	return admit(ep, peers_get(&ep->peers, ep_peer_key(ep, op->to)), op->to, len, copied, true);
}

static inline void
describe(struct rte_umsg_ep *ep, struct ep_op *taken, const struct rte_umsg_op *op)
{
	taken->state = (op->flags & RTE_UMSG_OP_QUIET) != 0 ? EP_OP_QUIET : EP_OP_POSTED;
	taken->cookie = op->cookie;
	ep_command(ep)->flags = taken->state == EP_OP_POSTED ? COMMAND_F_EVENT : 0;
	if ((op->flags & RTE_UMSG_OP_FREE) != 0)
		taken->buffers[1] = ep_buffer_at(ep, op->iov[op->iovcnt - 1].iov_base);
}

/* Leaves in place what it can; a list with too many pieces for a command is copied whole. */
static struct plan
plan_pieces(const struct rte_umsg_ep *ep, const struct rte_umsg_op *op, size_t len)
{
	const struct plan copy_all = {
		.pieces = 1, .address = {HEAP_NONE}, .len = {len}, .copied = len};
	unsigned int max = op->token.key != 0 ? COMMAND_TOKEN_PIECE : CHANNEL_PIECES;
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

static int
post_pieces(struct rte_umsg_ep *ep, const struct rte_umsg_op *op, size_t len)
{
	struct plan plan = plan_pieces(ep, op, len);
	struct command *command = ep_command(ep);
	struct ep_op *taken = admit_op(ep, op, len, plan.copied);

	if (taken == NULL)
		return -EAGAIN;
	describe(ep, taken, op);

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

static inline int
post_one(struct rte_umsg_ep *ep, const struct rte_umsg_op *op)
{
	int64_t len = check_op(ep, op);

	if (len < 0)
		return (int)len;
	if (len > CHANNEL_INLINE_MAX || op->token.key != 0)
		return post_pieces(ep, op, len);

	struct command *command = ep_command(ep);
	struct ep_op *taken = admit_op(ep, op, len, 0);
	uint8_t *data = command->data;

	if (taken == NULL)
		return -EAGAIN;
	describe(ep, taken, op);
	for (uint32_t i = 0; i < op->iovcnt; i++) {
		copy_short(data, op->iov[i].iov_base, op->iov[i].iov_len);
		data += op->iov[i].iov_len;
	}
	command->kind = COMMAND_SEND_INLINE;
	ep_publish(ep, command);
	return 0;
}

static inline bool
is_plain_and_short(const struct rte_umsg_op *op, size_t max_len)
{
	return ((op->iovcnt ^ 1) | (op->flags & ~RTE_UMSG_OP_QUIET) | op->token.key | op->placed |
		op->reserved[0] | op->reserved[1]) == 0 &&
	       op->iov != NULL && op->iov->iov_len <= max_len && op->iov->iov_base != NULL;
}

/*
 * Posts the leading messages that are short and go where the one before them went. This is what
 * post_one() does, with all that a burst has in common worked out once.
 */
static unsigned int
post_followers(struct rte_umsg_ep *ep, const struct rte_umsg_op *ops, unsigned int count,
	       const struct rte_umsg_addr *to)
{
	const struct channel channel = ep->channel;
	const uint32_t ip = addr_ipv4(to);
	const uint16_t port = to->port;
	struct ep_peer *const peer = peers_get(&ep->peers, ep_peer_key(ep, to));
	const uint32_t peer_index = peer - ep->peers.entries;
	const size_t max_len =
		ep->max_message < CHANNEL_INLINE_MAX ? ep->max_message : CHANNEL_INLINE_MAX;
	struct ep_op *const records = ep->ops;
	uint32_t position = ep->commands_written;
	uint16_t index = ep->free_head;

	while (count > 0 && !may_take_ops(ep, peer, count))
		count /= 2;
	for (const struct rte_umsg_op *op = ops;
	     op < ops + count && op->to == to && is_plain_and_short(op, max_len); op++) {
		struct command *command = channel_command(&channel, position);
		const struct iovec piece = *op->iov;
		bool quiet = op->flags != 0;
		uint16_t next = records[index].next;

		records[index] = (struct ep_op){.cookie = op->cookie,
						.buffers = {HEAP_NONE, HEAP_NONE},
						.peer = peer_index,
						.ip = ip,
						.port = port,
						.state = quiet ? EP_OP_QUIET : EP_OP_POSTED};
		command->flags = quiet ? 0 : COMMAND_F_EVENT;
		command->kind = COMMAND_SEND_INLINE;
		command->count = 0;
		command->op = index;
		command->port = port;
		command->ip = ip;
		command->len = piece.iov_len;
		copy_short(command->data, piece.iov_base, piece.iov_len);
		/* The release of the first one covers the others. */
		if (op != ops)
			__atomic_store_n(&command->lap, channel_command_lap(&channel, position),
					 __ATOMIC_RELAXED);
		position++;
		__builtin_prefetch(command + CHANNEL_PREFETCH, 1);
		index = next;
	}
	count = position - ep->commands_written;
	if (count == 0)
		return 0;
	ep_command(ep)->count = count - 1 < UINT8_MAX ? count - 1 : UINT8_MAX;
	ep_publish(ep, ep_command(ep));
	ep->commands_written = position;
	ep->free_head = index;
	ep->free_ops -= count;
	ep->unconfirmed += count;
	peer->ops += count;
	return count;
}

int
rte_umsg_post(struct rte_umsg_ep *ep, const struct rte_umsg_op *ops, unsigned int count)
{
	if (count == 0)
		return 0;

	int error = ops != NULL && ops->to != NULL ? ep_enter(ep) : -EINVAL;
	int posted = 0;

	if (error < 0)
		return error;
	if (ep_gone(ep))
		return ep_leave(ep, -EPIPE);

	struct ep_wait wait = ep_wait_for_space(0, ep_peer_key(ep, ops->to));

	do {
		ep_reap(ep);
		while ((unsigned int)posted < count && (error = post_one(ep, &ops[posted])) == 0) {
			const struct rte_umsg_addr *to = ops[posted++].to;

			if ((unsigned int)posted < count && ops[posted].to == to)
				posted += post_followers(ep, &ops[posted], count - posted, to);
		}
	} while (posted == 0 && error == -EAGAIN && (error = ep_wait(ep, &wait)) == 0);
	if (posted > 0)
		ep_kick(ep);
	if (error == -EAGAIN)
		wait.wants = ep_peer_key(ep, ops[posted].to);
	ep_wait_end(ep, &wait, error);
	/* Last, since it may find memory that the next message is now known to want. */
	if (posted > 0)
		ep_check_health(ep);
	return ep_leave(ep, posted > 0 ? posted : error);
}

static int
begin(struct rte_umsg_ep *ep, const struct rte_umsg_op *op)
{
	int64_t len = op != NULL ? check_op(ep, op) : -EINVAL;
	struct ep_op *taken = NULL;
	uint64_t address;

	if (len < 0)
		return (int)len;
	if (len == 0 || op->iovcnt != 1 || op->token.key != 0)
		return -EINVAL;
	if (!ep_locate(ep, op->iov->iov_base, len, &address))
		return -EFAULT;
	/* The last place is kept for rte_umsg_send(). */
	if (ep->tickets == CHANNEL_GROWING_MAX - 1)
		return -ENOSPC;

	struct ep_wait wait = ep_wait_for_space(0, ep_peer_key(ep, op->to));
	int error = ep_gone(ep) ? -EPIPE : 0;

	while (error == 0) {
		ep_reap(ep);
		taken = admit_op(ep, op, len, 0);
		if (taken != NULL)
			break;
		error = ep_wait(ep, &wait);
	}
	if (taken == NULL)
		return ep_wait_end(ep, &wait, error);
	describe(ep, taken, op);
	taken->regions = UINT64_C(1) << (address >> CHANNEL_REGION_SHIFT);
	taken->growing_len = len;
	ep->tickets++;
	set_ready(ep, taken, 0);
	publish_one_piece(ep, COMMAND_SEND_GROWING, address);
	ep_kick(ep);
	return ep_wait_end(ep, &wait, (int)(taken - ep->ops));
}

int
rte_umsg_begin(struct rte_umsg_ep *ep, const struct rte_umsg_op *op)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, begin(ep, op));
}

static int
advance(struct rte_umsg_ep *ep, int ticket, size_t ready)
{
	if ((unsigned int)ticket >= ep->channel.depth)
		return -EINVAL;

	struct ep_op *op = &ep->ops[ticket];

	if (op->growing_len == 0 || ready > op->growing_len || ready < ep->channel.ready[ticket])
		return -EINVAL;
	if (ready == op->growing_len)
		ep_end_ticket(ep, op);
	set_ready(ep, op, ready);
	ep_kick(ep);
	return ep_gone(ep) ? -EPIPE : 0;
}

int
rte_umsg_advance(struct rte_umsg_ep *ep, int ticket, size_t ready)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, advance(ep, ticket, ready));
}
