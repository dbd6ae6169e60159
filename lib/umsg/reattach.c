/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Noticing that the node has gone, and finding the next. Meanwhile a timer is in the place of the
 * wake-up socket, so whatever sleeps on that wakes for each try.
 */
#include "reattach.h"
#include "clock.h"
#include "hangup.h"
#include "threading.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <bsd/string.h>

#define PAUSE_MAX_MS 50u

int
ep_reattach_init(struct rte_umsg_ep *ep, const char *node, const struct rte_umsg_addr *local,
		 const struct control_message *request, const struct channel_params *params)
{
	struct reattach *state = malloc(sizeof(*state));

	if (state == NULL)
		return -ENOMEM;
	*state = (struct reattach){
		.request = *request, .params = *params, .local = *local, .calling_fd = -1};
	strlcpy(state->node, control_node_name(node), sizeof(state->node));
	state->request.params.port = params->port;
	ep->reattach = state;
	if ((params->flags & CHANNEL_F_PARTIAL) == 0)
		return 0;
	state->partials = calloc(params->recv_heap / HEAP_PAGE, sizeof(*state->partials));
	return state->partials != NULL ? 0 : -ENOMEM;
}

void
ep_reattach_free(struct rte_umsg_ep *ep)
{
	ep_free_old_heaps(ep);
	free(ep->reattach->partials);
	free(ep->reattach);
}

/* Puts `fd`, which may be -1, in the place of one that the application's descriptor watches. */
static void
replace_watched(struct rte_umsg_ep *ep, int *place, int fd)
{
	if (*place >= 0 && ep->poll_fd >= 0)
		epoll_ctl(ep->poll_fd, EPOLL_CTL_DEL, *place, NULL);
	if (*place >= 0)
		close(*place);
	*place = fd;
	if (fd >= 0 && ep->poll_fd >= 0 &&
	    epoll_ctl(ep->poll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) < 0)
		ep->gone = true;
}

/* No engine has been asked for a wake-up, so whoever waits must look again. */
static void
announce_change(struct rte_umsg_ep *ep)
{
	ep_nudge(ep);
	ep->node_changes++;
	ep->notices |= ep->wanting;
	if (ep->poll_fd >= 0) {
		ep->self_signalled = true;
		eventfd_write(ep->self_fd, 1);
	}
}

static void
try_again_later(struct rte_umsg_ep *ep)
{
	struct reattach *state = ep->reattach;

	state->pause_ms = MIN(2 * state->pause_ms + 1, PAUSE_MAX_MS);

	const struct itimerspec pause = {.it_value.tv_nsec = (long)(state->pause_ms * NS_PER_MS)};

	timerfd_settime(ep->wakeup_fd, 0, &pause, NULL);
	ep->next_health_check = ep->tick + state->pause_ms * NS_PER_MS;
}

static void
give_up(struct rte_umsg_ep *ep)
{
	ep->gone = true;
	shutdown(ep->control_fd, SHUT_RDWR);
	announce_change(ep);
}

/* The wake-up socket closes after the engine's last step, so the channel now stands still. */
static void
lose_node(struct rte_umsg_ep *ep)
{
	int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	if (timer < 0 || !ep_stand_in(ep)) {
		if (timer >= 0)
			close(timer);
		give_up(ep);
		return;
	}
	close(ep->doorbell_fd);
	ep->doorbell_fd = -1;
	replace_watched(ep, &ep->control_fd, -1);
	replace_watched(ep, &ep->wakeup_fd, timer);
	ep->between_nodes = true;
	ep->reattach->pause_ms = 0;
	ep->reattach->refused_since = 0;
	try_again_later(ep);
	announce_change(ep);
}

/* Returns -EAGAIN while a node has yet to answer. */
static int
call_node(struct reattach *state, struct control_message *reply, struct control_fds *fds)
{
	int error = 0;

	*reply = state->request;
	if (state->calling_fd < 0) {
		int fd = control_connect(state->node);

		if (fd < 0)
			return fd;
		state->calling_fd = fd;
		error = control_ask(fd, reply);
		if (state->refused_since == 0)
			state->pause_ms = 0;
	}
	if (error == 0)
		error = control_await(state->calling_fd, reply, fds, CONTROL_FD_RINGS, 0);
	if (error < 0 && error != -EAGAIN) {
		close(state->calling_fd);
		state->calling_fd = -1;
	}
	return error;
}

/* A refusal may pass, as when the kernel still has the port. One that lasts ends the endpoint. */
static bool
is_worth_waiting(struct rte_umsg_ep *ep, int error)
{
	struct reattach *state = ep->reattach;
	const uint64_t now = read_clock(CLOCK_MONOTONIC);

	if (error == -EAGAIN)
		return true;
	if (node_may_be_starting(error) && error != -EACCES) {
		state->refused_since = 0;
		return true;
	}
	if (state->refused_since == 0)
		state->refused_since = now;
	return now - state->refused_since < ep->timeout_ms * NS_PER_MS;
}

static void
seek_node(struct rte_umsg_ep *ep)
{
	struct reattach *state = ep->reattach;
	struct control_message reply;
	struct control_fds fds = {0};
	uint64_t ticks;

	if (read(ep->wakeup_fd, &ticks, sizeof(ticks)) < 0) {
		ep->next_health_check = ep->tick + state->pause_ms * NS_PER_MS;
		return;
	}

	int error = call_node(state, &reply, &fds);

	if (error < 0) {
		if (is_worth_waiting(ep, error))
			try_again_later(ep);
		else
			give_up(ep);
		return;
	}
	replace_watched(ep, &ep->control_fd, state->calling_fd);
	replace_watched(ep, &ep->wakeup_fd, fds.fd[CONTROL_FD_WAKEUP]);
	ep->doorbell_fd = fds.fd[CONTROL_FD_DOORBELL];
	state->calling_fd = -1;
	ep->between_nodes = false;
	error = ep_transplant(ep, &reply, &fds);
	/* If this node has died too, that is noticed like any other death. */
	if (error < 0 && error != -EPIPE)
		give_up(ep);
	announce_change(ep);
}

void
ep_follow_node(struct rte_umsg_ep *ep)
{
	UNCANCELLABLE;

	if (ep_gone(ep))
		ep->gone = true;
	else if (ep->between_nodes)
		seek_node(ep);
	else if (hangs_up(ep->wakeup_fd, 0))
		lose_node(ep);
}

bool
ep_outlive_call(struct rte_umsg_ep *ep, int error)
{
	if (ep_gone(ep) || !ep_node_is_stopping(ep))
		return false;
	/* A node that has dropped the connection lives, and may still deliver to the channel. */
	if (error == -EPIPE && hangs_up(ep->wakeup_fd, CONTROL_TIMEOUT_MS))
		ep_follow_node(ep);
	else
		give_up(ep);
	return !ep->gone;
}
