/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli.h"

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

volatile sig_atomic_t interrupted;

void
check_resolved(const char *text, int error)
{
	if (error == -EPROTONOSUPPORT)
		usage_error("'%s': %s", text, rte_umsg_strerror(error));
	if (error != 0)
		errx(EXIT_FAILURE, "'%s': %s", text, rte_umsg_strerror(error));
}

struct rte_umsg_addr
parse_local(const char *text)
{
	struct rte_umsg_addr addr;
	int error = rte_umsg_addr_resolve(text, &addr);

	if (error == -EINVAL)
		usage_error("'%s' is not an address: write [TRANSPORT://][HOST:]PORT%s", text,
			    strchr(text, '[') != NULL || strstr(text, "::") != NULL
				    ? ", as in [fd00::2]:7000"
				    : "");
	check_resolved(text, error);
	return addr;
}

struct rte_umsg_addr
parse_remote(const char *text)
{
	struct rte_umsg_addr addr = parse_local(text);

	if (addr.port == 0)
		usage_error("'%s': nothing can be sent to port 0", text);
	return addr;
}

const char *
address_text(const struct rte_umsg_addr *addr)
{
	static char text[RTE_UMSG_ADDR_STRLEN];

	rte_umsg_addr_format(addr, text, sizeof(text));
	return text;
}

bool
same_address(const struct rte_umsg_addr *a, const struct rte_umsg_addr *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

bool
over_tcp(const struct rte_umsg_addr *addr)
{
	return addr->transport == RTE_UMSG_TCP || addr->transport == RTE_UMSG_STREAM;
}

int
read_statistics(json_t **node)
{
	char *text = NULL;
	int error = rte_umsg_stat(node_name, &text);

	*node = error == 0 ? json_loads(text, 0, NULL) : NULL;
	free(text);
	return error;
}

void
node_error(int error)
{
	if (error == -EINVAL && rte_umsg_open_check(node_name, NULL, NULL) != NULL)
		errx(EXIT_FAILURE, "'%s': %s", node_name,
		     rte_umsg_open_check(node_name, NULL, NULL));
	if (error == -ETIMEDOUT)
		errx(EXIT_FAILURE,
		     "node %s does not answer: if it is stopped, send SIGCONT to the PID that "
		     "`umsg list` shows",
		     node_name);
	errx(EXIT_FAILURE, "node %s: %s", node_name, rte_umsg_strerror(error));
}

void
peer_error(const struct rte_umsg_addr *peer, int error)
{
	if (error == -EPIPE)
		node_error(error);
	errx(EXIT_FAILURE, "%s: %s", address_text(peer), rte_umsg_strerror(error));
}

static struct rte_umsg_ep *
open_endpoint(struct rte_umsg_addr *local, const struct rte_umsg_conf *conf)
{
	struct rte_umsg_ep *ep;
	int error = rte_umsg_open(node_name, address_text(local), conf, &ep);

	if (error == -EADDRINUSE || error == -EPERM)
		errx(EXIT_FAILURE, "port %u: %s", local->port, rte_umsg_strerror(error));
	if (error == -EADDRNOTAVAIL)
		peer_error(local, error);
	if (error != 0)
		node_error(error);
	rte_umsg_local(ep, local);
	return ep;
}

struct rte_umsg_ep *
open_server(const struct rte_umsg_addr *local, const struct rte_umsg_conf *conf)
{
	struct rte_umsg_addr bound = *local;
	struct rte_umsg_ep *ep = open_endpoint(&bound, conf);

	warnx("listening on %s", address_text(&bound));
	return ep;
}

/* Replies from such an address bear the node's own. */
static bool
means_this_node(const struct rte_umsg_addr *addr)
{
	if (memcmp(addr->ip, &in6addr_any, sizeof(addr->ip)) == 0)
		return true;
	return addr->family == 6 ? memcmp(addr->ip, &in6addr_loopback, sizeof(addr->ip)) == 0
				 : addr->ip[0] == IN_LOOPBACKNET;
}

struct rte_umsg_ep *
open_client(struct rte_umsg_addr *peer, const struct rte_umsg_conf *conf)
{
	struct rte_umsg_addr local = {.family = peer->family, .transport = peer->transport};
	struct rte_umsg_ep *ep = open_endpoint(&local, conf);

	if (means_this_node(peer)) {
		local.port = peer->port;
		*peer = local;
	}
	return ep;
}

bool
next_event(struct rte_umsg_ep *ep, struct rte_umsg_event *event, int timeout_ms)
{
	int count = rte_umsg_poll(ep, event, 1, timeout_ms);

	if (count < 0 && count != -EAGAIN)
		node_error(count);
	return count > 0;
}

bool
post_message(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, const void *data, size_t len)
{
	const struct iovec piece = {(void *)data, len};
	int count =
		rte_umsg_post(ep, &(struct rte_umsg_op){.to = to, .iov = &piece, .iovcnt = 1}, 1);

	if (count < 0 && count != -EAGAIN)
		peer_error(to, count);
	return count > 0;
}

static void
note_signal(int number)
{
	interrupted = number;
}

void
catch_signals(void)
{
	const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

double
now_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

int
ms_until(double deadline)
{
	double left = deadline - now_seconds();

	return left > 0 ? (int)(left * MS_PER_SECOND) + 1 : 0;
}
