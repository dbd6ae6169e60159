/* SPDX-License-Identifier: BSD-3-Clause */
/* A replica: one thread that answers calls, and waits for no other replica while it serves. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kv.h"

#define OTHERS (REPLICAS - 1)
#define RELAY_MS 400
#define COPY_MS 10000
#define COPY_PAUSE_US 100000
#define KEEPALIVE_MS 1000
/* For each other replica, so that one that hangs cannot take all of the endpoint's calls. */
#define MAX_CALLS 1024

static struct other {
	struct rte_umsg_addr addr;
	char name[RTE_UMSG_ADDR_STRLEN];
	unsigned int calls;
} others[OTHERS];

/* A client's SHARE, while the other replicas are asked. Each call's cookie points to its leg. */
struct relay {
	struct rte_umsg_msg request; /* Its data is NULL once it has been answered. */
	unsigned int calls;
	struct leg {
		struct relay *relay;
		struct other *other;
	} legs[OTHERS];
};

static struct rte_umsg_ep *ep;

/* A reply that finds no room is dropped: its caller runs out of time, and asks again. */
static void
answer(struct rte_umsg_msg *request, const void *data, size_t len)
{
	rte_umsg_reply(ep, request, data, len, 0);
	rte_umsg_release(ep, request);
}

static void
end_relay_if_idle(struct relay *relay)
{
	static const struct message alone = {.kind = ALONE};

	if (relay->calls > 0)
		return;
	if (relay->request.data != NULL)
		answer(&relay->request, &alone, sizeof(alone));
	free(relay);
}

static void
start_relay(const struct rte_umsg_msg *request, const struct record *record)
{
	struct message merge = {.kind = MERGE, .record = *record};
	struct iovec piece = {&merge, sizeof(merge)};
	struct relay *relay = calloc(1, sizeof(*relay));

	if (relay == NULL)
		errx(1, "out of memory");
	relay->request = *request;
	for (int i = 0; i < OTHERS; i++) {
		struct rte_umsg_op op = {.to = &others[i].addr,
					 .iov = &piece,
					 .iovcnt = 1,
					 .flags = RTE_UMSG_OP_CALL,
					 .cookie = (uintptr_t)&relay->legs[i],
					 .timeout_ms = RELAY_MS};

		relay->legs[i] = (struct leg){relay, &others[i]};
		if (others[i].calls < MAX_CALLS && rte_umsg_post(ep, &op, 1) == 1) {
			others[i].calls++;
			relay->calls++;
		}
	}
	end_relay_if_idle(relay);
}

/* The first replica to take the record makes a majority with this one. */
static void
on_reply(struct rte_umsg_event *event)
{
	const struct leg *leg = (const struct leg *)(uintptr_t)event->cookie;
	const struct message *reply = event->status == 0 ? message_of(&event->msg) : NULL;
	struct relay *relay = leg->relay;

	if (reply != NULL && reply->kind == DONE && relay->request.data != NULL)
		answer(&relay->request, reply, sizeof(*reply));
	rte_umsg_release(ep, &event->msg);
	leg->other->calls--;
	relay->calls--;
	end_relay_if_idle(relay);
}

static void
on_request(struct rte_umsg_msg *request)
{
	const struct message *message = message_of(request);

	if (message == NULL || message->kind < SHARE || message->kind > COPY) {
		answer(request, "", 0);
	} else if (message->kind == COPY) {
		size_t len;
		const void *contents = store_contents(&len);

		answer(request, contents, len);
	} else {
		struct message reply = {.record = message->record};

		/* Here first: a replica that takes the record and restarts must find it again. */
		reply.kind = store_merge(&reply.record) ? DONE : FULL;
		if (message->kind == SHARE && reply.kind == DONE)
			start_relay(request, &reply.record);
		else
			answer(request, &reply, sizeof(reply));
	}
}

/* Only for the operator: nothing depends on a guess about who is alive. */
static void
report(const struct rte_umsg_addr *peer, const char *state)
{
	for (int i = 0; i < OTHERS; i++)
		if (memcmp(peer, &others[i].addr, sizeof(*peer)) == 0)
			warnx("%s is %s", others[i].name, state);
}

static void
copy_from(struct rte_umsg_ep *copier, const struct other *other)
{
	static const struct message copy = {.kind = COPY};
	struct rte_umsg_msg reply;
	int result, reported = 0;

	while ((result = rte_umsg_call(copier, &other->addr, &copy, sizeof(copy), &reply,
				       COPY_MS)) != 0) {
		if (result == -EPIPE)
			errx(1, "%s", rte_umsg_strerror(result));
		if (result != reported)
			warnx("waiting for %s: %s", other->name, rte_umsg_strerror(result));
		reported = result;
		usleep(COPY_PAUSE_US);
	}
	if (!store_load(reply.data, reply.len))
		errx(1, "%s is not a replica", other->name);
	rte_umsg_release(copier, &reply);
}

/* Requests wait unread meanwhile. On their endpoint, enough of them would block the calls. */
static void
copy_others(void)
{
	struct rte_umsg_ep *copier = open_endpoint(NULL, (struct rte_umsg_conf){0});

	for (int i = 0; i < OTHERS; i++)
		copy_from(copier, &others[i]);
	rte_umsg_close(copier);
}

void
run_replica(const struct rte_umsg_addr *replicas, bool is_new)
{
	struct rte_umsg_conf conf = {.flags = RTE_UMSG_F_PEER_EVENTS, .keepalive_ms = KEEPALIVE_MS};
	char local[RTE_UMSG_ADDR_STRLEN];

	for (int i = 0; i < OTHERS; i++) {
		others[i].addr = replicas[i + 1];
		rte_umsg_addr_format(&others[i].addr, others[i].name, sizeof(others[i].name));
	}
	/* Holding the port shows that this replica's last process has ended, before the copy. */
	rte_umsg_addr_format(&replicas[0], local, sizeof(local));
	ep = open_endpoint(local, conf);
	if (!is_new)
		copy_others();
	puts("ready");

	for (;;) {
		struct rte_umsg_event event;
		int result = rte_umsg_poll(ep, &event, 1, -1);

		if (result == -EAGAIN)
			continue;
		if (result < 0)
			errx(1, "%s", rte_umsg_strerror(result));
		if (event.type == RTE_UMSG_EV_MESSAGE)
			on_request(&event.msg);
		else if (event.type == RTE_UMSG_EV_REPLY)
			on_reply(&event);
		else if (event.type == RTE_UMSG_EV_PEER_OPENED)
			report(&event.msg.from, "up");
		else if (event.type == RTE_UMSG_EV_PEER_CLOSED ||
			 event.type == RTE_UMSG_EV_PEER_RESET)
			report(&event.msg.from, "down");
	}
}
