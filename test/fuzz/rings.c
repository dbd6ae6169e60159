/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For ThreadSanitizer: a sender, a receiver and an engine, each a thread, over small real channels.
 * The sanitizer knows memory by its address, so the engine is given the library's own mapping, and
 * this file answers the handshake in place of a node.
 */
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/control.h"
#include "engine/engine.h"
#include "ep.h"
#include "input.h"
#include "support/mbufs.h"

#define MESSAGES 3000
#define LONGEST 100000u
#define PATIENCE_MS 120000
#define NODE_IP RTE_BE32(RTE_IPV4(10, 0, 0, 1))

struct side {
	struct rte_umsg_ep *ep;
	struct endpoint *endpoint;
	struct channel_params params;
	int control, doorbell, wakeup;
};

static struct side sides[2];
static struct side *const sender = &sides[0], *const receiver = &sides[1];
static struct engine *engine;
static uint8_t pattern[LONGEST + MESSAGES];
static int listener;
static bool finished;

static void *
answer_attach(void *arg)
{
	struct side *side = arg;
	struct control_message message;
	struct control_fds fds = {.count = CONTROL_FD_RINGS};
	int pair[2];

	side->control = accept(listener, NULL, NULL);
	side->doorbell = eventfd(0, EFD_NONBLOCK);
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
	side->wakeup = pair[0];
	REQUIRE(poll(&(struct pollfd){side->control, POLLIN, 0}, 1, PATIENCE_MS) == 1);
	REQUIRE(control_receive(side->control, &message, NULL) == 0);
	side->params = message.params = control_agree(&message);
	message.ip = NODE_IP;
	fds.fd[CONTROL_FD_MEMORY] = memfd_create("channel", 0);
	fds.fd[CONTROL_FD_DOORBELL] = side->doorbell;
	fds.fd[CONTROL_FD_WAKEUP] = pair[1];
	REQUIRE(ftruncate(fds.fd[CONTROL_FD_MEMORY], channel_size(&side->params)) == 0);
	REQUIRE(control_send(side->control, &message, &fds) == 0);
	REQUIRE(poll(&(struct pollfd){side->control, POLLIN, 0}, 1, PATIENCE_MS) == 1);
	REQUIRE(control_receive(side->control, &message, NULL) == 0);
	REQUIRE(control_send(side->control, &message, NULL) == 0);
	return NULL;
}

static void
open_side(struct side *side, const char *port)
{
	const struct rte_umsg_conf conf = {
		.flags = RTE_UMSG_F_PARTIAL,
		.max_message = LONGEST,
		.send_memory = 4 * LONGEST,
		.recv_memory = 4 * LONGEST,
		.queue_depth = CHANNEL_DEPTH_MIN,
		.timeout_ms = PATIENCE_MS,
	};
	pthread_t node;

	pthread_create(&node, NULL, answer_attach, side);
	REQUIRE(rte_umsg_open("rings", port, &conf, &side->ep) == 0);
	pthread_join(node, NULL);
	side->endpoint = endpoint_create(&side->params, side->ep->regions[0].base, NULL, side);
	engine_attach(engine, side->endpoint);
}

static void
open_sides(void)
{
	char folder[] = "/tmp/umsg-rings-XXXXXX";
	struct sockaddr_un address;

	REQUIRE(mkdtemp(folder) != NULL && setenv("UMSG_RUNTIME_DIR", folder, 1) == 0);
	REQUIRE(control_address(geteuid(), "rings", &address) == 0);
	listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	REQUIRE(listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0);
	REQUIRE(listen(listener, 1) == 0);
	open_side(sender, "1");
	open_side(receiver, "2");
	unlink(address.sun_path);
	rmdir(folder);
}

static void
on_wake(void *arg __rte_unused, void *owner)
{
	send(((struct side *)owner)->wakeup, "", 1, MSG_DONTWAIT);
}

static void
on_retired(void *arg __rte_unused, void *owner)
{
	endpoint_free(((struct side *)owner)->endpoint);
}

static uint64_t
clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static void *
run_engine(void *arg __rte_unused)
{
	while (!__atomic_load_n(&finished, __ATOMIC_RELAXED)) {
		struct pollfd bells[] = {{sender->doorbell, POLLIN, 0},
					 {receiver->doorbell, POLLIN, 0}};
		uint64_t now = clock_now();
		eventfd_t count;

		if (engine_step(engine, now, NULL, 0) || engine_deadline(engine) <= now ||
		    !engine_prepare_sleep(engine))
			continue;

		struct timespec nap = {.tv_nsec =
					       RTE_MIN(engine_deadline(engine) - now, SECOND / 10)};

		ppoll(bells, RTE_DIM(bells), &nap, NULL);
		for (unsigned int i = 0; i < RTE_DIM(sides); i++)
			if (eventfd_read(sides[i].doorbell, &count) == 0)
				engine_doorbell(engine, sides[i].endpoint);
	}
	return NULL;
}

static size_t
len_of(unsigned int index)
{
	static const size_t limits[] = {8, CHANNEL_INLINE_MAX, 100, 40, 5000, 30, 20, LONGEST};

	return index * 7919u % limits[index / 4 % RTE_DIM(limits)];
}

/* The sanitizer takes a wake-up as an ordering, which would hide races. So half only polls. */
static int
timeout_of(unsigned int index)
{
	return index < MESSAGES / 2 ? 0 : PATIENCE_MS;
}

static bool
must_retry(int result, unsigned int index)
{
	REQUIRE(result >= 0 || (result == -EAGAIN && timeout_of(index) == 0));
	if (result < 0)
		usleep(1);
	return result < 0;
}

static void *
run_sender(void *arg __rte_unused)
{
	struct rte_umsg_addr to;

	rte_umsg_local(receiver->ep, &to);
	for (unsigned int i = 0; i < MESSAGES;)
		i += !must_retry(
			rte_umsg_send(sender->ep, &to, pattern + i, len_of(i), timeout_of(i)), i);
	REQUIRE(rte_umsg_flush(sender->ep, PATIENCE_MS) == 0);
	return NULL;
}

static void
receive_all(void)
{
	for (unsigned int i = 0; i < MESSAGES;) {
		struct rte_umsg_event event;

		if (must_retry(rte_umsg_poll(receiver->ep, &event, 1, timeout_of(i)), i))
			continue;
		REQUIRE(event.msg.len == len_of(i));
		if (event.type == RTE_UMSG_EV_PARTIAL) {
			REQUIRE(memcmp(event.msg.data, pattern + i, event.placed) == 0);
			continue;
		}
		REQUIRE(event.type == RTE_UMSG_EV_MESSAGE);
		REQUIRE(memcmp(event.msg.data, pattern + i, event.msg.len) == 0);
		rte_umsg_release(receiver->ep, &event.msg);
		i++;
	}
}

int
main(void)
{
	const struct engine_conf conf = {
		.netif = {.pool = test_pool_create(ENGINE_HELD_MAX, RTE_ETHER_MTU),
			  .mac = {{2}},
			  .ip = NODE_IP,
			  .prefix_len = 32,
			  .mtu = RTE_ETHER_MTU},
		.hooks = {.wake = on_wake, .retired = on_retired},
	};
	pthread_t engine_thread, sender_thread;

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = i * i >> 8;
	engine = engine_create(&conf, clock_now());
	open_sides();
	pthread_create(&engine_thread, NULL, run_engine, NULL);
	pthread_create(&sender_thread, NULL, run_sender, NULL);
	receive_all();
	pthread_join(sender_thread, NULL);
	__atomic_store_n(&finished, true, __ATOMIC_RELAXED);
	pthread_join(engine_thread, NULL);
	engine_destroy(engine);
	for (unsigned int i = 0; i < RTE_DIM(sides); i++)
		REQUIRE(rte_umsg_close(sides[i].ep) == 0);
	return 0;
}
