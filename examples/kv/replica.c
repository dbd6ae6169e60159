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

/* A client's SHARE, while the other replicas are asked. It is the cookie of those calls. */
struct relay {
	struct rte_umsg_msg request; /* Its data is NULL once it has been answered. */
	unsigned int calls;
};

static struct rte_umsg_ep *ep;
static const struct replica *others;

/* An answer that finds no room is dropped: its caller runs out of time, and asks again. */
static void
answer(struct rte_umsg_msg *request, const void *data, size_t len)
{
	rte_umsg_reply(ep, request, data, len, 0);
	rte_umsg_release(ep, request);
}

static void
refuse(struct rte_umsg_msg *request, int error)
{
	rte_umsg_refuse(ep, request, error, 0);
	rte_umsg_release(ep, request);
}

static void
end_relay_if_idle(struct relay *relay)
{
	if (relay->calls > 0)
		return;
	if (relay->request.data != NULL)
		refuse(&relay->request, -EBUSY);
	free(relay);
}

static void
start_relay(const struct rte_umsg_msg *request, const struct record *record)
{
	struct request merge = {.kind = MERGE, .record = *record};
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
					 .cookie = (uintptr_t)relay,
					 .timeout_ms = RELAY_MS};

		/* A replica that hangs comes to have its share of calls, and is then left out. */
		if (rte_umsg_post(ep, &op, 1) == 1)
			relay->calls++;
	}
	end_relay_if_idle(relay);
}

/* The first replica to take the record makes a majority with this one. */
static void
on_reply(struct rte_umsg_event *event)
{
	struct relay *relay = (struct relay *)(uintptr_t)event->cookie;
	struct rte_umsg_msg *reply = &event->msg;

	if (event->status == 0 && record_is_valid(reply->data, reply->len) &&
	    relay->request.data != NULL)
		answer(&relay->request, reply->data, reply->len);
	rte_umsg_release(ep, reply);
	relay->calls--;
	end_relay_if_idle(relay);
}

static void
on_request(struct rte_umsg_msg *msg)
{
	struct request *request = msg->data;
	struct record *record = &request->record;

	if (msg->len != sizeof(*request) || request->kind < SHARE || request->kind > COPY ||
	    !record_is_valid(record, sizeof(*record))) {
		refuse(msg, -EBADRQC);
	} else if (request->kind == COPY) {
		size_t len;
		const void *contents = store_contents(&len);

		answer(msg, contents, len);
	} else if (!store_merge(record)) {
		refuse(msg, -ENOSPC);
	} else if (request->kind == MERGE) {
		answer(msg, record, sizeof(*record));
	} else {
		/* Only now: a replica that takes the record and restarts must find it here. */
		start_relay(msg, record);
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
copy_from(struct rte_umsg_ep *copier, const struct replica *other)
{
	static const struct request copy = {.kind = COPY};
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
run_replica(const struct replica *replicas, bool is_new)
{
	struct rte_umsg_conf conf = {.flags = RTE_UMSG_F_PEER_EVENTS, .keepalive_ms = KEEPALIVE_MS};

	others = &replicas[1];
	/* Holding the port shows that this replica's last process has ended, before the copy. */
	ep = open_endpoint(replicas[0].name, conf);
	if (!is_new)
		copy_others();
	puts("ready");

	for (;;) {
		struct rte_umsg_event event;
		int result = rte_umsg_poll(ep, &event, 1, -1);

		if (result == -EAGAIN) /* room has come for something that found none */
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
