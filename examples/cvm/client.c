/* SPDX-License-Identifier: BSD-3-Clause */
/* A member's client: it greets the servers, waits for their answers, and notices their loss. */
#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "client.h"
#include "server.h"

#define JOIN_MS 30000
#define GREETING_PAUSE_MS 20
#define KEEPALIVE_MS 200

static const char *
explain(int error)
{
	switch (error) {
	case -ECONNREFUSED:
	case -ECONNRESET:
		return "it has ended, or given the group up";
	case -ESHUTDOWN:
		return "it left while others wait at a barrier";
	case -ETIME:
		return "it did not join in time";
	case -EINVAL:
		return "it has another size or list of members";
	case -EBUSY:
		return "it is still in an earlier run";
	case -EOPNOTSUPP:
		return "its node is of release 0.1.0, which cannot report a death";
	default:
		return rte_umsg_strerror(error);
	}
}

static void
stop_server(struct client *client, struct header word)
{
	const struct group *group = &client->group;

	while (client->serving) {
		struct timespec limit = {.tv_sec = time(NULL) + 2};

		if (word.kind == FAILED)
			message_send(client->ep, group, &group->servers[group->rank],
				     (struct message){.header = word});
		client->serving = pthread_timedjoin_np(client->server, NULL, &limit) == ETIMEDOUT;
	}
}

int
client_fail(struct client *client, unsigned int member, int error)
{
	char address[RTE_UMSG_ADDR_STRLEN];

	rte_umsg_addr_format(&client->group.servers[member], address, sizeof(address));
	snprintf(client->failure, sizeof(client->failure), "lost member %u (%s): %s", member,
		 address, explain(error));
	stop_server(client, (struct header){.kind = FAILED, .index = member, .error = error});
	return client_check(client);
}

int
client_check(const struct client *client)
{
	if (gettid() != client->thread)
		return refuse(-EPERM, "only the thread that joined may use the group");
	if (client->failure[0] != '\0')
		return refuse(-ECONNABORTED, "%s", client->failure);
	return 0;
}

int
client_send(struct client *client, unsigned int member, struct message message)
{
	const struct group *group = &client->group;
	int status = message_send(client->ep, group, &group->servers[member], message);

	return status < 0 ? client_fail(client, group->rank, status) : 0;
}

static int
find_suspect(const struct client *client)
{
	for (unsigned int member = 0; member < client->group.count; member++) {
		if (client->watched[member] && client->trouble[member] != 0)
			return member;
	}
	return -1;
}

/*
 * Gives the next message from a server, or -EAGAIN. Trouble counts only once all messages are read:
 * the server may have said BYE before it went, or that another member is the cause.
 */
static int
receive(struct client *client, struct message *message, int timeout_ms)
{
	const struct group *group = &client->group;
	struct rte_umsg_event event;

	for (;;) {
		int suspect = find_suspect(client);
		int status, member;

		rte_umsg_release(client->ep, &client->lent);
		status = rte_umsg_poll(client->ep, &event, 1, suspect < 0 ? timeout_ms : 0);
		if (status == -EAGAIN && suspect >= 0)
			return client_fail(client, suspect, client->trouble[suspect]);
		if (status < 0)
			return status == -EAGAIN ? status
						 : client_fail(client, group->rank, status);
		if (event.type == RTE_UMSG_EV_MESSAGE)
			client->lent = event.msg;
		client->has_peer_events |= event.type == RTE_UMSG_EV_PEER_OPENED;
		member = group_find(group, &event.msg.from);
		if (member < 0)
			continue;
		if (event.status < 0 || event.type == RTE_UMSG_EV_PEER_CLOSED) {
			client->trouble[member] = event.status < 0 ? event.status : -ECONNRESET;
		} else if (event.type == RTE_UMSG_EV_MESSAGE &&
			   message_read(group, &event.msg, message)) {
			if (message->header.kind == FAILED)
				return client_fail(client, message->header.index,
						   message->header.error);
			message->header.sender = member;
			return 0;
		}
	}
}

int
client_await(struct client *client, enum kind kind, struct message *answer)
{
	int status;

	do
		status = receive(client, answer, -1);
	while (status == -EAGAIN || (status == 0 && answer->header.kind != kind));
	return status;
}

static uint64_t
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Members start in any order, so a HELLO that fails is sent again after a pause. */
static int
greet(struct client *client, unsigned int member, uint64_t deadline)
{
	struct message hello = {
		.header = {.kind = HELLO, .fingerprint = client->group.fingerprint}};
	struct message answer = {0};
	int *trouble = &client->trouble[member];
	int obstacle = -ETIMEDOUT;
	int status = client_send(client, member, hello);

	while (status == 0 && !client->watched[member]) {
		status = receive(client, &answer, GREETING_PAUSE_MS);
		if (status == 0 && answer.header.kind == WELCOME &&
		    answer.header.sender == member) {
			*trouble = answer.header.error;
			client->watched[member] = *trouble == 0;
			if (*trouble == -EINVAL)
				return client_fail(client, member, -EINVAL);
		} else if (status == -EAGAIN && now_ms() >= deadline) {
			client_fail(client, member, -ETIME);
			return refuse(-ECONNABORTED, "%s: %s", client->failure,
				      obstacle == -EBUSY ? explain(obstacle)
							 : rte_umsg_strerror(obstacle));
		} else if (status == -EAGAIN && *trouble != 0) {
			obstacle = *trouble;
			*trouble = 0;
			status = client_send(client, member, hello);
		} else if (status == -EAGAIN) {
			status = 0;
		}
	}
	return status;
}

int
client_connect(struct client *client, const struct cvm_conf *conf)
{
	const struct group *group = &client->group;
	uint64_t deadline = now_ms() + (conf->join_ms != 0 ? conf->join_ms : JOIN_MS);
	int status = server_start(conf->node, group, &client->server);

	if (status < 0)
		return refuse(status, "members: cannot take the address of rank %u: %s",
			      group->rank,
			      status == -EADDRNOTAVAIL ? "it is not this node's"
						       : rte_umsg_strerror(status));
	client->serving = true;
	/* Its own server is first, since only a client that has greeted it can stop it. */
	status = greet(client, group->rank, now_ms() + JOIN_MS);
	if (status == 0 && !client->has_peer_events)
		return client_fail(client, group->rank, -EOPNOTSUPP);
	for (unsigned int i = 1; status == 0 && i < group->count; i++)
		status = greet(client, (group->rank + i) % group->count, deadline);
	return status;
}

int
client_open(struct client *client, const struct cvm_conf *conf)
{
	struct rte_umsg_conf options = {
		.flags = RTE_UMSG_F_PEER_EVENTS,
		.max_message = MESSAGE_MAX,
		.timeout_ms = conf->timeout_ms,
		.keepalive_ms = KEEPALIVE_MS,
	};
	const char *wrong = rte_umsg_open_check(conf->node, NULL, &options);
	struct rte_umsg_addr node;
	int status = group_read(&client->group, conf);

	client->thread = gettid();
	if (status < 0)
		return status;
	if (wrong != NULL)
		return refuse(-EINVAL, "%s", wrong);
	status = rte_umsg_open(conf->node, NULL, &options, &client->ep);
	if (status == 0)
		status = rte_umsg_local(client->ep, &node);
	if (status < 0)
		return refuse(status, "%s", rte_umsg_strerror(status));
	return group_settle(&client->group, &node);
}

int
client_say_bye(struct client *client)
{
	struct message bye = {.header.kind = BYE};
	int status = 0;

	for (unsigned int member = 0; status == 0 && member < client->group.count; member++)
		status = client_send(client, member, bye);
	for (unsigned int i = 0; status == 0 && i < client->group.count; i++) {
		status = client_await(client, BYE, &bye);
		if (status == 0)
			client->watched[bye.header.sender] = false;
	}
	stop_server(client, (struct header){.kind = BYE});
	return status;
}

void
client_close(struct client *client)
{
	if (client->ep == NULL)
		return;
	/* Nothing that is still unconfirmed matters now, so closing need not wait for it. */
	for (unsigned int member = 0; member < client->group.count; member++)
		rte_umsg_peer(client->ep, &client->group.servers[member], RTE_UMSG_PEER_RESET);
	rte_umsg_close(client->ep);
}
