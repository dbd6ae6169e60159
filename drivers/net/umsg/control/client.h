/* SPDX-License-Identifier: BSD-3-Clause */
/* Connections to the control socket, from their accept to their close. Nothing here blocks. */
#ifndef UMSG_DRIVER_CLIENT_H
#define UMSG_DRIVER_CLIENT_H

#include "observe/capture.h"
#include "observe/problems.h"
#include "registry.h"
#include "request.h"

struct client {
	TAILQ_ENTRY(client) link, waiting_link;
	struct clients *clients;
	int fd;
	pid_t pid;
	int process; /* a pidfd while it holds an endpoint, or -1 */
	struct user *user;
	enum client_state state;
	struct registration *registration;
	struct control_message request;
	uint64_t waits_until; /* 0: not waiting */
	bool dropped;         /* only its unread replies are left */
};

struct clients {
	struct node *node;
	int epoll; /* an event points to its client, or is NULL for mail */
	TAILQ_HEAD(, client) all;
	TAILQ_HEAD(, client) waiting; /* for an answer that is not ready */
	uint32_t reporting;           /* engines that have been asked for their peers, a bit each */
	int stat_fd;                  /* -1, or statistics for all who wait for them */
	uint64_t stat_size;
	uint64_t next_stat_at;
	struct client *successor; /* has just made a request, for handover_answer() */
	struct capture capture;
	struct problems problems;
	struct registry registry;
};

int clients_init(struct clients *clients, struct node *node);

/* Closes every connection, and leaves the endpoints to clients_free(). */
void clients_hang_up(struct clients *clients);
void clients_free(struct clients *clients);

/* Takes over an accepted socket. */
void client_add(struct clients *clients, int fd);

/* Detaches its endpoint, and frees it now or later. */
void client_drop(struct client *client);

/* For one that has been dropped, and has no unread reply any more. */
void client_free(struct client *client);

/* Makes its process's end an event too. Returns 0, -EMFILE or -ENOMEM. */
int client_watch_process(struct client *client);
bool client_process_ended(const struct client *client);

bool client_has_unread_reply(const struct client *client);
void client_stop_waiting(struct client *client);

/* Says which limit, if any, it was refused for. */
void client_note_refusal(const struct client *client, int error);

#endif
