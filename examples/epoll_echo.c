/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An echo server that sleeps in epoll beside another descriptor, here one for signals.
 *
 *   cc epoll_echo.c -o epoll_echo $(pkg-config --cflags --libs rte_umsg)
 *   ./epoll_echo 7000
 */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

#include <rte_umsg.h>

/* Messages for each wake-up, so that a busy endpoint cannot starve the other descriptors. */
#define BURST 64
/* How long a client that does not read its replies may hold the server up. */
#define SEND_TIMEOUT_MS 1000

static void
serve(struct rte_umsg_ep *ep)
{
	struct rte_umsg_msg msg;

	for (int i = 0; i < BURST; i++) {
		int result = rte_umsg_recv(ep, &msg, 0);

		if (result == -EAGAIN)
			break;
		if (result < 0)
			errx(1, "receive: %s", rte_umsg_strerror(result));
		result = rte_umsg_send(ep, &msg.from, msg.data, msg.len, SEND_TIMEOUT_MS);
		if (result < 0)
			warnx("send: %s", rte_umsg_strerror(result));
		rte_umsg_release(ep, &msg);
	}
}

static void
watch(int epoll, int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

	if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) < 0)
		err(1, "epoll_ctl");
}

int
main(int argc, char **argv)
{
	struct epoll_event event = {.data.fd = -1};
	struct rte_umsg_ep *ep;
	sigset_t stop;

	if (argc != 2)
		errx(2, "usage: epoll_echo [TRANSPORT://:]PORT");
	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);

	int result = rte_umsg_open(NULL, argv[1], NULL, &ep);

	if (result < 0)
		errx(1, "%s: %s", argv[1], rte_umsg_strerror(result));

	int signals = signalfd(-1, &stop, 0);
	int epoll = epoll_create1(0);

	watch(epoll, signals);
	watch(epoll, rte_umsg_fd(ep));
	while (event.data.fd != signals) {
		if (epoll_wait(epoll, &event, 1, -1) == 1 && event.data.fd != signals)
			serve(ep);
	}
	/* An error here would be about a client that left before its reply came. */
	rte_umsg_close(ep);
	return 0;
}
