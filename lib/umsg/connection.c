/* SPDX-License-Identifier: BSD-3-Clause */
/* What an endpoint can ask of its protocol besides sending: opening, closing and headers. */
#include "hangup.h"
#include "kick.h"
#include "naming.h"
#include "rings.h"
#include "threading.h"

static bool
supported(const struct rte_umsg_ep *ep, enum command_kind kind, uint8_t action)
{
	if (ep->local.transport != RTE_UMSG_NATIVE)
		return ep->local.transport != RTE_UMSG_UDP;
	/* A node of version 1 would take the command for damage to the channel. */
	return kind == COMMAND_PEER && action == RTE_UMSG_PEER_RESET && ep->version >= 2;
}

static int
ask(struct rte_umsg_ep *ep, enum command_kind kind, const struct rte_umsg_addr *peer,
    uint8_t action)
{
	struct command *command = ep_command(ep);

	if (!supported(ep, kind, action))
		return -EOPNOTSUPP;
	if (ep_gone(ep))
		return -EPIPE;
	if (!ep_command_room(ep))
		return -EAGAIN;
	command->kind = kind;
	command->count = action;
	ep_address_command(ep, command, peer);
	ep_publish(ep, command);
	ep_kick(ep);
	return 0;
}

int
rte_umsg_peer(struct rte_umsg_ep *ep, const struct rte_umsg_addr *peer,
	      enum rte_umsg_peer_action action)
{
	int error = (unsigned int)action <= RTE_UMSG_PEER_RESET ? ep_check_peer(ep, peer) : -EINVAL;

	if (error == 0)
		error = ep_enter(ep);
	return error < 0 ? error : ep_leave(ep, ask(ep, COMMAND_PEER, peer, action));
}

int
rte_umsg_process_headers(struct rte_umsg_ep *ep)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, ask(ep, COMMAND_PROCESS_HEADERS, &ep->local, 0));
}
