/* SPDX-License-Identifier: BSD-3-Clause */
/* Each client gets a process of its own, so whatever ends that one, the server carries on. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <bsd/stdlib.h>

#include "child.h"
#include "host.h"
#include "peer.h"
#include "route.h"
#include "talk.h"
#include "traffic.h"

/* For a process whose client has just gone to notice that. */
#define LEAVING_MS (10 * TALK_BEAT_MS)

struct slot {
	const struct contender *contender;
	enum shape shape;
	struct end *end;
};

static struct talk talk;
static struct slot slots[CONTENDERS_MAX];
static int listener;
static uint32_t token;

static bool
asks(json_t *request, const char *name)
{
	const char *ask = json_string_value(json_object_get(request, "ask"));

	return ask != NULL && strcmp(ask, name) == 0;
}

static json_int_t
number(json_t *request, const char *key, json_int_t low, json_int_t high)
{
	json_t *value = json_object_get(request, key);

	if (!json_is_integer(value) || json_integer_value(value) < low ||
	    json_integer_value(value) > high)
		errx(1, "the client's %s is not from %lld to %lld", key, low, high);
	return json_integer_value(value);
}

static json_t *
agreed(void)
{
	return json_pack("{sb}", "ok", true);
}

static json_t *
refused(const char *cause)
{
	return json_pack("{ss}", "refused", cause);
}

static json_t *
next_request(int wait_ms)
{
	json_t *request;
	int error = talk_poll(&talk, &request, wait_ms);

	if (error < 0)
		errx(1, "lost the client: %s", talk_strerror(error));
	return request;
}

static struct slot *
slot_of(json_t *request, bool open)
{
	struct slot *slot = &slots[number(request, "slot", 0, CONTENDERS_MAX - 1)];

	if ((slot->end != NULL) != open)
		errx(1, "the client names a contender that is %s", open ? "not open" : "open");
	return slot;
}

static void
find_contender(json_t *request, struct slot *slot)
{
	const char *test_name = "", *name = "";

	json_unpack(request, "{ss ss}", "test", &test_name, "contender", &name);
	for (const struct test *test = tests; test->name != NULL; test++) {
		for (unsigned int i = 0; test->contenders[i] != NULL; i++) {
			if (strcmp(test->name, test_name) == 0 && runs_with_peer(test, i) &&
			    strcmp(test->contenders[i]->name, name) == 0) {
				*slot = (struct slot){test->contenders[i], test->shape, NULL};
				return;
			}
		}
	}
	errx(1, "the client asks for a test that umsg-perf " UMSG_VERSION " does not have");
}

static json_t *
open_end(json_t *request)
{
	struct slot *slot = slot_of(request, false);
	size_t size = number(request, "size", 1, SIZE_LIMIT);
	struct rte_umsg_addr client = talk.peer;
	uint16_t port;

	find_contender(request, slot);
	if (slot->contender->kind == &kernel_tcp_kind) {
		int fd = listener < 0 ? listener : route_accept(listener, token);

		if (fd < 0)
			return refused("no connection came");
		slot->end = kernel_end(fd, slot->contender, size, slot->shape);
		return agreed();
	}
	client.port = number(request, "port", 1, UINT16_MAX);
	slot->end = umsg_end(slot->contender, size, slot->shape, &port);
	umsg_end_aim(slot->end, &client);
	return json_pack("{sb si}", "ok", true, "port", port);
}

/* Returns the number of the round's messages, once the client has given it. */
static uint64_t
watch(const struct slot *slot, uint64_t total)
{
	json_t *request = next_request(0);

	talk_require_progress(&talk, slot->contender->name, slot->end->received);
	if (request != NULL)
		total = number(request, "total", 0, INT64_MAX);
	json_decref(request);
	return total;
}

/* The reply says how long ago the last message came, which the client takes off its time. */
static json_t *
play_round(json_t *request)
{
	const struct slot *slot = slot_of(request, true);
	const struct kind *kind = slot->contender->kind;
	bool echo = slot->shape == SHAPE_ROUND_TRIP;
	struct end *end = slot->end;
	uint64_t total = TOTAL_UNKNOWN, timed = 0;
	double arrived = seconds_now();

	end_start(end, SERVER, slot->shape, json_is_true(json_object_get(request, "checking")));
	talk.progressed = 0;
	talk_send(&talk, agreed());
	for (unsigned int step = 1;; step++) {
		unsigned int count;

		if (step % TALK_EVERY == 0)
			total = watch(slot, total);
		if (echo && end->sent < end->received) {
			end->sent += kind->send(end, 1);
		} else if ((count = kind->receive(end)) > 0) {
			end->received += count;
		} else if (!echo && timed < end->received) {
			timed = end->received;
			arrived = seconds_now();
		} else if (end->received > total) {
			errx(1, "%s delivered more messages than were sent", slot->contender->name);
		} else if (end->received == total && kind->flush(end)) {
			return json_pack("{sb sf}", "ok", true, "since", seconds_now() - arrived);
		}
	}
}

static json_t *
close_end(json_t *request)
{
	struct slot *slot = slot_of(request, true);

	slot->contender->kind->close((struct end *[SIDES]){slot->end});
	slot->end = NULL;
	return agreed();
}

static void
serve_client(json_t *start, struct rte_umsg_addr client, uint16_t port)
{
	options.timeout_ms = number(start, "timeout_ms", PEER_TIMEOUT_MS_MIN, PEER_TIMEOUT_MS_MAX);
	talk_open(&talk, NULL, &client);
	talk.introduced = true;
	listener = json_is_true(json_object_get(start, "kernel")) ? route_listen(port) : -ENOTSUP;
	token = arc4random();
	talk_send(&talk, json_pack("{sb sI ss*}", "ok", true, "token", (json_int_t)token,
				   "no_listener", listener < 0 ? strerror(-listener) : NULL));
	for (;;) {
		json_t *request = next_request(TALK_BEAT_MS);

		if (asks(request, "open"))
			talk_send(&talk, open_end(request));
		else if (asks(request, "begin"))
			talk_send(&talk, play_round(request));
		else if (asks(request, "close"))
			talk_send(&talk, close_end(request));
		else if (asks(request, "stop"))
			_exit(0);
		else if (request != NULL)
			errx(1, "the client's request is out of place");
		json_decref(request);
	}
}

static bool
client_done(struct child *child, int timeout_ms)
{
	bool ran = child->pid != 0;

	if (!child_wait(child, timeout_ms))
		return false;
	if (ran)
		warnx("%s", child->cause[0] != '\0' ? child->cause : "the client has finished");
	return true;
}

static json_t *
describe(struct child *child, json_t *request)
{
	int error;
	json_t *host = host_describe(&error);

	if (host == NULL)
		errx(1, "cannot read the node's statistics: %s", rte_umsg_strerror(error));
	client_done(child, json_is_true(json_object_get(request, "after")) ? LEAVING_MS : 0);
	return json_pack("{sb so so}", "ok", true, "host", host, "failure",
			 printable(child->cause));
}

static void
answer(json_t *request, struct child *child, uint16_t port)
{
	if (json_integer_value(json_object_get(request, "talk")) != TALK_VERSION) {
		talk_send(&talk,
			  refused("it is umsg-perf " UMSG_VERSION ": run that on both hosts"));
	} else if (asks(request, "describe")) {
		talk_send(&talk, describe(child, request));
	} else if (!asks(request, "start")) {
		talk_send(&talk, refused("it knows no such request"));
	} else if (!client_done(child, LEAVING_MS)) {
		talk_send(&talk, refused("it is busy with another client"));
	} else {
		warnx("serving %s", talk_address(&talk.peer));
		if (child_start(child))
			serve_client(request, talk.peer, port);
	}
}

static void
stop(int signal)
{
	(void)signal;
	_exit(0);
}

int
peer_serve(const struct rte_umsg_addr *local)
{
	struct rte_umsg_addr bound;
	struct child child = {0};

	talk_open(&talk, talk_address(local), NULL);
	rte_umsg_local(talk.ep, &bound);
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	warnx("waiting; on the other host, run: umsg-perf --peer %s", talk_address(&bound));
	for (;;) {
		struct rte_umsg_msg msg;
		int error = rte_umsg_recv(talk.ep, &msg, TALK_BEAT_MS);

		client_done(&child, 0);
		if (error == -EAGAIN)
			continue;
		if (error < 0)
			errx(1, "cannot receive: %s", rte_umsg_strerror(error));

		json_t *request = json_loadb(msg.data, msg.len, 0, NULL);

		talk.peer = msg.from;
		rte_umsg_release(talk.ep, &msg);
		/* Answering another server's refusal would never end. */
		if (json_object_get(request, "ask") != NULL)
			answer(request, &child, bound.port);
		json_decref(request);
	}
}
