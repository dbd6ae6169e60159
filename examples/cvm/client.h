/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef CVM_CLIENT_H
#define CVM_CLIENT_H

#include <pthread.h>
#include <sys/types.h>

#include "group.h"

struct client {
	struct rte_umsg_ep *ep;
	struct group group;
	pid_t thread; /* the one that joined */
	pthread_t server;
	bool serving;
	bool has_peer_events;
	struct rte_umsg_msg lent;      /* the last answer, until the next wait */
	bool watched[CVM_MEMBERS_MAX]; /* from its WELCOME to its BYE */
	int trouble[CVM_MEMBERS_MAX];  /* what umsg has reported of it */
	char failure[REASON_MAX];      /* empty while the group is well */
};

/* Check the options, and open the endpoint. Call client_close() even if this fails. */
int client_open(struct client *client, const struct cvm_conf *conf);
/* Start this member's server, and greet all servers. */
int client_connect(struct client *client, const struct cvm_conf *conf);
int client_say_bye(struct client *client);
void client_close(struct client *client);

/* Whether the group is well, and this thread may use it. */
int client_check(const struct client *client);
int client_send(struct client *client, unsigned int member, struct message message);
/* Sleep until a server answers, or any member is lost. */
int client_await(struct client *client, enum kind kind, struct message *answer);
/* End the group, and tell the others which member is the cause. Returns -ECONNABORTED. */
int client_fail(struct client *client, unsigned int member, int error);

#endif
