/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: tour          receive on port 7000 of $UMSG_NODE; prints "ready" once bound
 *        tour IP       send to the tour at that address
 *
 * Calls every function of release 0.1.0, and checks what comes back. It is also compiled against
 * each release's header, so it may use nothing newer.
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include <rte_umsg.h>

#include "common.h"

#define LONGEST ((size_t)1 << 20)
#define LIMIT_MS 50000
#define PORT 7000
#define CLOSED_PORT 7001
#define SPARE_COOKIE 1000

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: not %s", __LINE__, #condition))

enum way {
	SIMPLE,
	PIECES,
	QUIET,
	IN_PLACE,
	ALLOCATED,
	GROWING,
	TOKEN,
	STALE_TOKEN,
};

/* A message's index is its cookie at both ends, and the seed of its bytes. */
static const struct message {
	enum way way;
	size_t len, placed;
} messages[] = {
	{SIMPLE, 0, 0},      {SIMPLE, 48, 0},         {SIMPLE, 49, 0},     {SIMPLE, LONGEST, 0},
	{PIECES, 30, 0},     {PIECES, 100000, 0},     {QUIET, 7, 0},       {IN_PLACE, 300001, 0},
	{TOKEN, 0, 1},       {ALLOCATED, 70000, 0},   {TOKEN, 5000, 3000}, {GROWING, 400000, 0},
	{TOKEN, 16, 900001}, {STALE_TOKEN, 8, 20000}, {SIMPLE, 1, 0},
};
#define COUNT (sizeof(messages) / sizeof(messages[0]))

static uint8_t bytes[LONGEST + 1];

static struct rte_umsg_ep *
open_endpoint(const char *local, uint32_t flags, size_t max_message)
{
	const struct rte_umsg_conf conf = {
		.flags = flags,
		.max_message = max_message,
		.send_memory = 4 * LONGEST,
		.recv_memory = 6 * LONGEST,
		.queue_depth = 128,
		.timeout_ms = LIMIT_MS,
		.keepalive_ms = LIMIT_MS,
		.headers = RTE_UMSG_HEADERS_ON_REQUEST,
	};
	struct rte_umsg_ep *ep;

	MUST(rte_umsg_open(NULL, local, &conf, &ep));
	return ep;
}

/* The next event, which must be this one. Any long message may be reported in parts first. */
static struct rte_umsg_event
expect(struct rte_umsg_ep *ep, uint32_t type, int status)
{
	struct rte_umsg_event event;

	do
		CHECK(MUST(rte_umsg_poll(ep, &event, 1, LIMIT_MS)) == 1);
	while (event.type == RTE_UMSG_EV_PARTIAL && type != RTE_UMSG_EV_PARTIAL);
	if (event.type != type || event.status != status)
		errx(1, "expected event %u with status %d, not %u with %d (%s)", type, status,
		     event.type, event.status, rte_umsg_strerror(event.status));
	return event;
}

static struct rte_umsg_addr
address_of(const char *scheme, const char *ip, int port)
{
	char text[RTE_UMSG_ADDR_STRLEN], again[RTE_UMSG_ADDR_STRLEN];
	struct rte_umsg_addr addr;

	snprintf(text, sizeof(text), "%s%s:%d", scheme, ip, port);
	MUST(rte_umsg_addr_parse(text, &addr));
	MUST(rte_umsg_addr_format(&addr, again, sizeof(again)));
	CHECK(strcmp(text, again) == 0 && addr.port == port && addr.family == 4);
	return addr;
}

/* The receiver has seen the first part before the rest is written. */
static void
send_growing(struct rte_umsg_ep *ep, const struct rte_umsg_op *op)
{
	int ticket = MUST(rte_umsg_begin(ep, op));

	MUST(rte_umsg_advance(ep, ticket, op->iov->iov_len / 2));

	struct rte_umsg_event seen = expect(ep, RTE_UMSG_EV_MESSAGE, 0);

	rte_umsg_release(ep, &seen.msg);
	MUST(rte_umsg_advance(ep, ticket, op->iov->iov_len));
}

static void
send_message(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, size_t index, void *shared,
	     struct rte_umsg_token token)
{
	const struct message *message = &messages[index];
	size_t len = message->len + message->placed, third = len / 3;
	struct iovec whole = {bytes, len};
	const struct iovec pieces[] = {
		{bytes, third}, {bytes + third, third}, {bytes + 2 * third, len - 2 * third}};
	struct rte_umsg_op op = {.to = to,
				 .iov = &whole,
				 .iovcnt = 1,
				 .cookie = index,
				 .token = token,
				 .placed = message->placed};

	if (message->way == PIECES) {
		op.iov = pieces;
		op.iovcnt = 3;
	} else if (message->way == QUIET) {
		op.flags = RTE_UMSG_OP_QUIET;
	} else if (message->way == IN_PLACE || message->way == GROWING) {
		op.flags = RTE_UMSG_OP_IN_PLACE;
		whole.iov_base = shared;
	} else if (message->way == ALLOCATED) {
		op.flags = RTE_UMSG_OP_FREE;
		MUST(rte_umsg_alloc(ep, len, &whole.iov_base, LIMIT_MS));
	}
	fill_random(whole.iov_base, len, index);

	if (message->way == SIMPLE)
		MUST(rte_umsg_send(ep, to, bytes, len, LIMIT_MS));
	else if (message->way == GROWING)
		send_growing(ep, &op);
	else
		CHECK(MUST(rte_umsg_post(ep, &op, 1)) == 1);
	if (message->way != SIMPLE && message->way != QUIET)
		CHECK(expect(ep, RTE_UMSG_EV_SENT, 0).cookie == index);
}

static void
send_in_vain(struct rte_umsg_ep *ep, struct rte_umsg_addr to, size_t len, int error)
{
	MUST(rte_umsg_send(ep, &to, bytes, len, LIMIT_MS));
	CHECK(rte_umsg_flush(ep, LIMIT_MS) == error);
}

static void
send_native(const char *ip)
{
	struct rte_umsg_ep *ep = open_endpoint("0", RTE_UMSG_F_NO_PIPELINING, sizeof(bytes));
	struct rte_umsg_addr to = address_of("", ip, PORT), local;
	struct rte_umsg_token tokens[COUNT];
	struct rte_umsg_msg msg;
	void *shared;

	MUST(rte_umsg_local(ep, &local));
	MUST(rte_umsg_send(ep, &to, &local, sizeof(local), LIMIT_MS));
	MUST(rte_umsg_recv(ep, &msg, LIMIT_MS));
	CHECK(msg.len == sizeof(tokens) && memcmp(&msg.from, &to, sizeof(to)) == 0);
	memcpy(tokens, msg.data, sizeof(tokens));
	rte_umsg_release(ep, &msg);
	CHECK(msg.data == NULL);

	MUST(rte_umsg_mem_register(ep, LONGEST, &shared));
	for (size_t i = 0; i < COUNT; i++)
		send_message(ep, &to, i, shared, tokens[i]);
	MUST(rte_umsg_flush(ep, LIMIT_MS));
	MUST(rte_umsg_mem_unregister(ep, shared));

	send_in_vain(ep, to, LONGEST + 1, -EMSGSIZE);
	send_in_vain(ep, address_of("", ip, CLOSED_PORT), 1, -ECONNREFUSED);
	MUST(rte_umsg_close(ep));
}

static void
send_tcp(const char *ip)
{
	struct rte_umsg_ep *ep = open_endpoint(
		"tcp://:0", RTE_UMSG_F_PEER_EVENTS | RTE_UMSG_F_RESET_UNCLOSED, LONGEST);
	struct rte_umsg_addr to = address_of("tcp://", ip, PORT);

	CHECK(to.transport == RTE_UMSG_TCP);
	MUST(rte_umsg_peer(ep, &to, RTE_UMSG_PEER_OPEN));
	expect(ep, RTE_UMSG_EV_PEER_OPENED, 0);
	fill_random(bytes, LONGEST / 16, COUNT);
	MUST(rte_umsg_send(ep, &to, bytes, LONGEST / 16, LIMIT_MS));
	MUST(rte_umsg_peer(ep, &to, RTE_UMSG_PEER_CLOSE));
	expect(ep, RTE_UMSG_EV_PEER_CLOSED, 0);
	MUST(rte_umsg_close(ep));
}

/* Returns the sender, which says who it is in its first message. */
static struct rte_umsg_addr
await_sender(struct rte_umsg_ep *ep)
{
	struct pollfd readable = {MUST(rte_umsg_fd(ep)), POLLIN, 0};
	struct rte_umsg_msg msg;

	CHECK(rte_umsg_recv(ep, &msg, 0) == -EAGAIN);
	puts("ready");
	do
		CHECK(poll(&readable, 1, LIMIT_MS) == 1);
	while (rte_umsg_recv(ep, &msg, 0) == -EAGAIN);

	struct rte_umsg_addr from = msg.from;

	CHECK(msg.len == sizeof(from) && memcmp(msg.data, &from, sizeof(from)) == 0);
	rte_umsg_release(ep, &msg);
	return from;
}

static struct rte_umsg_token
cancelled_token(struct rte_umsg_ep *ep, size_t len)
{
	struct rte_umsg_token token;
	void *buffer;

	MUST(rte_umsg_alloc(ep, len, &buffer, LIMIT_MS));
	MUST(rte_umsg_token_post(ep, buffer, len, SPARE_COOKIE, &token));
	MUST(rte_umsg_token_cancel(ep, &token));
	CHECK(expect(ep, RTE_UMSG_EV_TOKEN_ENDED, -ECANCELED).cookie == SPARE_COOKIE);
	rte_umsg_free(ep, buffer);
	return token;
}

static void
receive_message(struct rte_umsg_ep *ep, size_t index, const void *buffer)
{
	const struct message *message = &messages[index];
	struct rte_umsg_event event;

	fill_random(bytes, message->len + message->placed, index);
	if (message->way == GROWING) {
		event = expect(ep, RTE_UMSG_EV_PARTIAL, 0);
		CHECK(event.placed > 0 && event.placed <= message->len / 2);
		CHECK(memcmp(event.msg.data, bytes, event.placed) == 0);
		MUST(rte_umsg_send(ep, &event.msg.from, "", 0, LIMIT_MS));
	}
	event = expect(ep, RTE_UMSG_EV_MESSAGE, message->way == STALE_TOKEN ? -ENOKEY : 0);
	CHECK(event.msg.len == message->len && (uintptr_t)event.msg.data % 16 == 0);
	CHECK(memcmp(event.msg.data, bytes, message->len) == 0);
	if (message->way == TOKEN) {
		CHECK(event.cookie == index && event.placed == message->placed);
		CHECK(memcmp(buffer, bytes + message->len, message->placed) == 0);
	}
	rte_umsg_release(ep, &event.msg);
}

static void
receive_native(struct rte_umsg_ep *ep)
{
	struct rte_umsg_addr sender = await_sender(ep);
	struct rte_umsg_token tokens[COUNT] = {0};
	void *buffers[COUNT] = {0};

	for (size_t i = 0; i < COUNT; i++) {
		size_t len = messages[i].placed;

		if (messages[i].way == TOKEN) {
			MUST(rte_umsg_mem_register(ep, len, &buffers[i]));
			MUST(rte_umsg_token_post(ep, buffers[i], len, i, &tokens[i]));
		} else if (messages[i].way == STALE_TOKEN) {
			tokens[i] = cancelled_token(ep, len);
		}
	}
	MUST(rte_umsg_send(ep, &sender, tokens, sizeof(tokens), LIMIT_MS));
	for (size_t i = 0; i < COUNT; i++)
		receive_message(ep, i, buffers[i]);
}

static void
receive_tcp(struct rte_umsg_ep *ep)
{
	struct rte_umsg_addr sender = expect(ep, RTE_UMSG_EV_PEER_OPENED, 0).msg.from;
	struct rte_umsg_event event = expect(ep, RTE_UMSG_EV_MESSAGE, 0);

	fill_random(bytes, LONGEST / 16, COUNT);
	CHECK(event.msg.len == LONGEST / 16 && memcmp(event.msg.data, bytes, event.msg.len) == 0);
	rte_umsg_release(ep, &event.msg);
	MUST(rte_umsg_process_headers(ep));
	expect(ep, RTE_UMSG_EV_PEER_CLOSED, 0);
	MUST(rte_umsg_peer(ep, &sender, RTE_UMSG_PEER_CLOSE));
}

int
main(int argc, char **argv)
{
	char *stat;

	setlinebuf(stdout);
	MUST(rte_umsg_stat(NULL, &stat));
	CHECK(strstr(stat, "\"endpoints\"") != NULL);
	free(stat);
	if (argc > 1) {
		send_native(argv[1]);
		send_tcp(argv[1]);
		return 0;
	}

	struct rte_umsg_ep *tcp = open_endpoint("tcp://:7000", RTE_UMSG_F_PEER_EVENTS, LONGEST);
	struct rte_umsg_ep *native = open_endpoint("7000", RTE_UMSG_F_PARTIAL, LONGEST);

	receive_native(native);
	receive_tcp(tcp);
	MUST(rte_umsg_close(native));
	MUST(rte_umsg_close(tcp));
	return 0;
}
