/* SPDX-License-Identifier: BSD-3-Clause */
#include "client.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/sockios.h>

/* Beyond one for each endpoint. */
#define SPARE_CONNECTIONS 64

void
client_stop_waiting(struct client *client)
{
	if (client->waits_until != 0)
		TAILQ_REMOVE(&client->clients->waiting, client, waiting_link);
	client->waits_until = 0;
}

/*
 * A child can keep the socket open after the process that opened the endpoint has died. A process
 * that is outside this PID namespace cannot be watched, and relies on its library's fork handler.
 */
int
client_watch_process(struct client *client)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = client};

	if (client->process >= 0 || client->pid == getpid())
		return 0;
	client->process = pidfd_open(client->pid, 0);
	if (client->process < 0)
		return errno == EMFILE || errno == ENFILE ? -EMFILE : 0;
	return epoll_ctl(client->clients->epoll, EPOLL_CTL_ADD, client->process, &event) < 0
		       ? -ENOMEM
		       : 0;
}

static void
unwatch_process(struct client *client)
{
	if (client->process < 0)
		return;
	epoll_ctl(client->clients->epoll, EPOLL_CTL_DEL, client->process, NULL);
	close(client->process);
	client->process = -1;
}

bool
client_process_ended(const struct client *client)
{
	return poll(&(struct pollfd){.fd = client->process, .events = POLLIN}, 1, 0) > 0;
}

void
client_free(struct client *client)
{
	unwatch_process(client);
	client_stop_waiting(client);
	TAILQ_REMOVE(&client->clients->all, client, link);
	/* A child of this process may hold a copy, which would outlive a close. */
	epoll_ctl(client->clients->epoll, EPOLL_CTL_DEL, client->fd, NULL);
	close(client->fd);
	registry_disconnect(client->user);
	free(client);
}

/* The kernel counts one byte while it frees a reply that has been read. */
bool
client_has_unread_reply(const struct client *client)
{
	int unread = 0;

	return ioctl(client->fd, SIOCOUTQ, &unread) == 0 && unread > 1;
}

/*
 * Descriptors in unread replies count against this process's limit even after a close, so the
 * connection counts against its user's until they are gone.
 */
void
client_drop(struct client *client)
{
	struct epoll_event drained = {.events = EPOLLOUT | EPOLLET, .data.ptr = client};

	if (client->registration != NULL)
		registration_detach(client->registration);
	if (client->state == CLIENT_CAPTURING)
		capture_finish(&client->clients->capture);
	if (!client_has_unread_reply(client)) {
		client_free(client);
		return;
	}
	client_stop_waiting(client);
	unwatch_process(client);
	client->dropped = true;
	shutdown(client->fd, SHUT_RDWR);
	epoll_ctl(client->clients->epoll, EPOLL_CTL_MOD, client->fd, &drained);
}

/* Closing a socket with a request unread would give its client a reset in place of the reason. */
static void
turn_away_unheard(int fd, int status)
{
	struct control_message request;

	shutdown(fd, SHUT_RD);
	control_receive(fd, &request, NULL);
	control_send(fd, &(struct control_message){.status = status}, NULL);
}

void
client_note_refusal(const struct client *client, int error)
{
	struct problems *problems = &client->clients->problems;
	const struct settings *settings = &client->clients->node->settings;
	const struct user *user = client->user;

	if (error == -EDQUOT)
		problem_note(
			problems, PROBLEM_USER_MEMORY,
			"process %d was refused memory, since user %u has %" PRIu64
			" MiB of %u, in %u registered regions: free some, or raise --user-memory",
			client->pid, user->uid, user->memory >> 20, settings->user_memory,
			user->regions);
	else if (error == -EMFILE &&
		 (user->endpoints >= settings->user_endpoints ||
		  user->connections > settings->user_endpoints + SPARE_CONNECTIONS))
		problem_note(problems, PROBLEM_USER_ENDPOINTS,
			     "process %d was refused, since user %u has %u endpoints and %u "
			     "connections: close some, or raise --user-endpoints",
			     client->pid, user->uid, user->endpoints, user->connections);
	else if (error == -EMFILE)
		problem_note(problems, PROBLEM_DESCRIPTORS, OUT_OF_DESCRIPTORS);
	else if (error == -ENOSPC && client->request.kind == CONTROL_ATTACH)
		problem_note(problems, PROBLEM_FLOW_RULES,
			     "process %d was refused, since the NIC takes no more flow rules: "
			     "close some endpoints, or run without --share",
			     client->pid);
	else if (error == -ENOMEM)
		problem_note(problems, PROBLEM_MEMORY,
			     "process %d was refused, since the node could get no memory for it: "
			     "free some, or ask for less",
			     client->pid);
}

void
client_add(struct clients *clients, int fd)
{
	struct client *client = calloc(1, sizeof(*client));
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = client};
	struct ucred caller;
	socklen_t len = sizeof(caller);

	if (client != NULL && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &len) == 0)
		client->user = registry_connect(&clients->registry, caller.uid);
	if (client == NULL || client->user == NULL) {
		turn_away_unheard(fd, -ENOMEM);
		close(fd);
		free(client);
		return;
	}
	client->clients = clients;
	client->fd = fd;
	client->pid = caller.pid;
	client->process = -1;
	TAILQ_INSERT_TAIL(&clients->all, client, link);
	if (client->user->connections >
		    clients->node->settings.user_endpoints + SPARE_CONNECTIONS ||
	    epoll_ctl(clients->epoll, EPOLL_CTL_ADD, fd, &event) < 0) {
		client_note_refusal(client, -EMFILE);
		turn_away_unheard(fd, -EMFILE);
		client_free(client);
	}
}

int
clients_init(struct clients *clients, struct node *node)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};

	clients->node = node;
	clients->stat_fd = -1;
	TAILQ_INIT(&clients->all);
	TAILQ_INIT(&clients->waiting);
	registry_init(&clients->registry, node);
	clients->capture = (struct capture){.node = node, .fd = -1};
	clients->epoll = epoll_create1(EPOLL_CLOEXEC);
	return epoll_ctl(clients->epoll, EPOLL_CTL_ADD, node->done_fd, &event) < 0 ? -EMFILE : 0;
}

void
clients_hang_up(struct clients *clients)
{
	struct client *client, *next;

	TAILQ_FOREACH_SAFE(client, &clients->all, link, next)
		client_free(client);
}

void
clients_free(struct clients *clients)
{
	registry_clear(&clients->registry);
	capture_close(&clients->capture);
	close(clients->epoll);
}
