/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_pmd_umsg.h>

#include "support/mbufs.h"

#define DEVICE "net_umsg0"

struct side alice, bob;
uint8_t noise[NOISE_SIZE];

static char runtime_dir[] = "/tmp/umsg-core-XXXXXX";
static pthread_t stepper;
static bool stopping;
static uint16_t port;

static void *
step_engine(void *arg __rte_unused)
{
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
		if (rte_pmd_umsg_step(port) == 0)
			usleep(20);
	}
	return NULL;
}

static void
stop_node(void)
{
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	pthread_join(stepper, NULL);
	rte_eal_hotplug_remove("vdev", DEVICE);
	rmdir(runtime_dir);
}

static void
start_node(void)
{
	unsigned int seed = 1;

	for (size_t i = 0; i < NOISE_SIZE; i++)
		noise[i] = rand_r(&seed) >> 8;
	ck_assert_ptr_nonnull(mkdtemp(runtime_dir));
	setenv("UMSG_RUNTIME_DIR", runtime_dir, 1);
	unsetenv("UMSG_NODE");
	test_eal_start();
	ck_assert_int_eq(
		rte_dev_probe(DEVICE ",dev=[net_null0,no-rx=1],ip=10.0.0.1/24,ip=fd00::1/64"), 0);
	ck_assert_int_eq(rte_eth_dev_get_port_by_name(DEVICE, &port), 0);
	ck_assert_int_eq(pthread_create(&stepper, NULL, step_engine, NULL), 0);
	atexit(stop_node);
}

void
open_side(struct side *side, struct rte_umsg_conf conf)
{
	rte_umsg_close(side->ep);
	ck_assert_int_eq(rte_umsg_open(NULL, NULL, &conf, &side->ep), 0);
	ck_assert_int_eq(rte_umsg_local(side->ep, &side->addr), 0);
}

void
reopen_side(struct side *side)
{
	char local[8];

	snprintf(local, sizeof(local), "%u", side->addr.port);
	rte_umsg_close(side->ep);
	ck_assert_int_eq(rte_umsg_open(NULL, local, NULL, &side->ep), 0);
}

void
fixture_setup(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_node);
	open_side(&alice, (struct rte_umsg_conf){0});
	open_side(&bob, (struct rte_umsg_conf){0});
}

void
fixture_teardown(void)
{
	/* Bob first, so that Alice's close is not left waiting for him to read. */
	rte_umsg_close(bob.ep);
	rte_umsg_close(alice.ep);
	alice.ep = bob.ep = NULL;
}

struct rte_umsg_event
expect_event(const struct side *side, enum rte_umsg_event_type type)
{
	struct rte_umsg_event event;

	ck_assert_int_eq(rte_umsg_poll(side->ep, &event, 1, PATIENCE_MS), 1);
	ck_assert_int_eq(event.type, type);
	return event;
}

void
expect_message(const struct side *side, const void *data, size_t len)
{
	struct rte_umsg_msg msg;

	ck_assert_int_eq(rte_umsg_recv(side->ep, &msg, PATIENCE_MS), 0);
	ck_assert_uint_eq(msg.len, len);
	ck_assert(memcmp(msg.data, data, len) == 0);
	rte_umsg_release(side->ep, &msg);
}

int
post_to_bob(struct rte_umsg_op op, const void *data, size_t len)
{
	struct iovec piece = {(void *)data, len};

	op.to = &bob.addr;
	op.iov = &piece;
	op.iovcnt = 1;
	return rte_umsg_post(alice.ep, &op, 1);
}
