/* SPDX-License-Identifier: BSD-3-Clause */
/* The far end of tests between two hosts. It keeps no state, so clients may come and go. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include <rte_umsg.h>

#include "traffic.h"

/* The server polls for this long after a message, then sleeps in pieces as long. */
#define WAIT_MS 200

static volatile sig_atomic_t stopped;

static void
stop(int signal)
{
	stopped = signal;
}

static void
answer(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg)
{
	if (msg->len > 0 && *(const uint8_t *)msg->data == SHAPE_ROUND_TRIP) {
		int error = rte_umsg_send(ep, &msg->from, msg->data, msg->len, WAIT_MS);

		if (error < 0)
			warnx("cannot answer a client: %s", rte_umsg_strerror(error));
	}
	rte_umsg_release(ep, msg);
}

int
serve(const char *local)
{
	struct rte_umsg_event events[BURST];
	char text[RTE_UMSG_ADDR_STRLEN];
	struct rte_umsg_addr address;
	struct rte_umsg_ep *ep;
	int count = rte_umsg_open(options.node, local, NULL, &ep);
	double busy_until = 0;

	if (count < 0)
		errx(1, "cannot open %s: %s", local, rte_umsg_strerror(count));
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	rte_umsg_local(ep, &address);
	rte_umsg_addr_format(&address, text, sizeof(text));
	warnx("serving on %s", text);
	while (!stopped) {
		count = rte_umsg_poll(ep, events, BURST, seconds_now() < busy_until ? 0 : WAIT_MS);
		if (count < 0 && count != -EAGAIN && count != -EINTR)
			errx(1, "cannot receive: %s", rte_umsg_strerror(count));
		for (int i = 0; i < count; i++)
			if (events[i].type == RTE_UMSG_EV_MESSAGE)
				answer(ep, &events[i].msg);
		if (count > 0)
			busy_until = seconds_now() + WAIT_MS / 1e3;
	}
	rte_umsg_close(ep);
	return 0;
}
