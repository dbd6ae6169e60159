/* SPDX-License-Identifier: BSD-3-Clause */
/* A member's server: the home of a band of pages, and the manager of some locks. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "server.h"

struct lock {
	bool held;
	uint64_t epoch;
	struct notice *notices; /* all that its last holder knew of that epoch */
	size_t len;
};

struct member {
	struct rte_umsg_addr address; /* port 0 until its HELLO */
	uint64_t ticket;              /* not 0 while it waits for a lock */
	struct header request;        /* the LOCK that waits */
};

struct server {
	struct rte_umsg_ep *ep;
	struct group group;
	struct member members[CVM_MEMBERS_MAX];
	struct header last_word; /* BYE or FAILED, which ends the server */

	struct lock locks[CVM_LOCKS];
	uint64_t tickets;

	unsigned int arrived; /* at the barrier */
	struct notices brought;
	unsigned int leaving;
	unsigned int leaver;

	uint64_t versions[PAGES_MAX];
	char pages[][CVM_PAGE]; /* only those of this member's band are ever touched */
};

static void
fail(struct server *server, unsigned int member, int error)
{
	if (server->last_word.kind == 0)
		server->last_word =
			(struct header){.kind = FAILED, .index = member, .error = error};
}

static void
answer(struct server *server, unsigned int member, struct message message)
{
	int status =
		message_send(server->ep, &server->group, &server->members[member].address, message);

	if (status < 0)
		fail(server, server->group.rank, status);
}

/* The page is copied into the message, since a diff may change it before it is confirmed. */
static void
send_page(struct server *server, const struct header *fetch)
{
	uint32_t page = fetch->index;
	struct header header = {.kind = PAGE, .index = page, .version = server->versions[page]};

	answer(server, fetch->sender,
	       (struct message){header, server->pages[page], CVM_PAGE, fetch->token});
}

static void
apply_diff(struct server *server, const struct message *diff)
{
	uint32_t page = diff->header.index;
	struct header header = {.kind = APPLIED, .index = page};

	header.version = ++server->versions[page];
	if (diff_apply(server->pages[page], diff->body, diff->len))
		answer(server, diff->header.sender, (struct message){.header = header});
	else
		fail(server, diff->header.sender, -EBADMSG);
}

/* If the lock is free, it goes to the client that has waited longest. */
static void
grant(struct server *server, uint32_t index)
{
	struct lock *lock = &server->locks[index];
	struct message grant = {.header = {.kind = GRANT, .index = index}, .body = lock->notices};
	struct member *first = NULL;

	for (struct member *m = server->members; m < server->members + server->group.count; m++) {
		if (m->ticket != 0 && m->request.index == index &&
		    (first == NULL || m->ticket < first->ticket))
			first = m;
	}
	if (lock->held || first == NULL)
		return;
	lock->held = true;
	first->ticket = 0;
	/* A barrier has told everyone the notices of earlier epochs. */
	grant.len = lock->epoch == first->request.epoch ? lock->len : 0;
	answer(server, first->request.sender, grant);
}

/* The holder learnt the lock's notices with the grant, so its own list replaces them. */
static void
unlock(struct server *server, const struct message *message)
{
	struct lock *lock = &server->locks[message->header.index];

	free(lock->notices);
	*lock = (struct lock){false, message->header.epoch, malloc(message->len + 1), message->len};
	if (lock->notices == NULL) {
		fail(server, server->group.rank, -ENOMEM);
		return;
	}
	memcpy(lock->notices, message->body, message->len);
	grant(server, message->header.index);
}

static void
arrive(struct server *server, const struct message *message)
{
	const struct notice *notices = message->body;
	struct message depart = {.header.kind = DEPART, .body = server->brought.list};

	for (size_t i = 0; i < message->len / sizeof(*notices); i++)
		notices_add(&server->brought, notices[i]);
	if (++server->arrived < server->group.count)
		return;
	depart.len = server->brought.count * sizeof(*notices);
	for (unsigned int member = 0; member < server->group.count; member++)
		answer(server, member, depart);
	server->arrived = server->brought.count = 0;
}

static void
serve_member(struct server *server, const struct message *message)
{
	const struct header *header = &message->header;

	switch (header->kind) {
	case FETCH:
		send_page(server, header);
		break;
	case DIFF:
		apply_diff(server, message);
		break;
	case LOCK:
		server->members[header->sender].ticket = ++server->tickets;
		server->members[header->sender].request = *header;
		grant(server, header->index);
		break;
	case UNLOCK:
		unlock(server, message);
		break;
	case ARRIVE:
		arrive(server, message);
		break;
	case BYE:
		server->leaver = header->sender;
		if (++server->leaving == server->group.count)
			server->last_word.kind = BYE;
		break;
	}
	if (server->arrived > 0 && server->leaving > 0)
		fail(server, server->leaver, -ESHUTDOWN);
}

static int
admit(struct server *server, const struct header *hello, const struct rte_umsg_addr *from)
{
	if (hello->fingerprint != server->group.fingerprint || hello->sender >= server->group.count)
		return -EINVAL;
	if (server->members[hello->sender].address.port != 0)
		return -EBUSY; /* it is of the next run, and will ask again */
	server->members[hello->sender].address = *from;
	return 0;
}

static void
serve(struct server *server, const struct rte_umsg_msg *msg)
{
	const struct group *group = &server->group;
	struct message message;
	struct header *header = &message.header;

	if (!message_read(group, msg, &message))
		return;
	if (header->kind == HELLO) {
		struct header welcome = {.kind = WELCOME};

		/* A stranger must not make the server wait for room. */
		welcome.error = admit(server, header, &msg->from);
		message_try(server->ep, group, &msg->from, (struct message){.header = welcome});
	} else if (header->sender < group->count &&
		   same_address(&msg->from, &server->members[header->sender].address)) {
		if (header->kind == FAILED)
			fail(server, header->index, header->error);
		else
			serve_member(server, &message);
	}
}

/* A client that misses this finds the port closed, so it does not wait for ever. */
static void
say_last_word(struct server *server)
{
	const struct header *word = &server->last_word;
	bool silent = word->error == -ETIMEDOUT || word->error == -EHOSTUNREACH;

	for (unsigned int member = 0; member < server->group.count; member++) {
		const struct rte_umsg_addr *address = &server->members[member].address;

		if (address->port == 0)
			continue;
		if (silent && member == word->index) /* or closing would wait for it again */
			rte_umsg_peer(server->ep, address, RTE_UMSG_PEER_RESET);
		else
			answer(server, member, (struct message){.header = *word});
	}
}

static void *
run(void *argument)
{
	struct server *server = argument;
	struct rte_umsg_event event;

	while (server->last_word.kind == 0) {
		int status = rte_umsg_poll(server->ep, &event, 1, -1);

		if (status < 0) {
			if (status != -EAGAIN)
				fail(server, server->group.rank, status);
		} else if (event.type == RTE_UMSG_EV_MESSAGE) {
			serve(server, &event.msg);
			rte_umsg_release(server->ep, &event.msg);
		} else if (event.type == RTE_UMSG_EV_SENT) {
			for (unsigned int member = 0; member < server->group.count; member++) {
				if (same_address(&event.msg.from, &server->members[member].address))
					fail(server, member, event.status);
			}
		}
	}
	say_last_word(server);
	rte_umsg_close(server->ep);
	for (unsigned int lock = 0; lock < CVM_LOCKS; lock++)
		free(server->locks[lock].notices);
	free(server);
	return NULL;
}

int
server_start(const char *node, const struct group *group, pthread_t *thread)
{
	struct rte_umsg_conf conf = {.max_message = MESSAGE_MAX, .timeout_ms = group->timeout_ms};
	struct server *server = calloc(1, sizeof(*server) + (size_t)group->pages * CVM_PAGE);
	char local[RTE_UMSG_ADDR_STRLEN];
	sigset_t all, before;
	int status;

	if (server == NULL)
		return -ENOMEM;
	server->group = *group;
	rte_umsg_addr_format(&group->servers[group->rank], local, sizeof(local));
	status = rte_umsg_open(node, local, &conf, &server->ep);
	if (status == 0) {
		/* The application's signals belong in its own threads. */
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &before);
		status = -pthread_create(thread, NULL, run, server);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
		if (status < 0)
			rte_umsg_close(server->ep);
	}
	if (status < 0)
		free(server);
	return status;
}
