/* SPDX-License-Identifier: BSD-3-Clause */
#include "route.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "network.h"
#include "traffic.h"

#define BACKLOG 16
/* Enough to send a lost SYN again. */
#define WAIT_MS_MAX 1500u

static bool
ip_of(json_t *object, struct in_addr *ip)
{
	const char *text = json_string_value(json_object_get(object, "ip"));

	return text != NULL && inet_pton(AF_INET, text, ip) == 1;
}

/* Whether it is on a subnet of these interfaces or, with `exactly`, one of their addresses. */
static bool
among(json_t *interfaces, struct in_addr ip, bool exactly)
{
	json_t *interface;
	size_t index;

	json_array_foreach(interfaces, index, interface) {
		json_int_t prefix = json_integer_value(json_object_get(interface, "prefix"));
		struct in_addr own;

		if (ip_of(interface, &own) &&
		    (uint64_t)ntohl(own.s_addr ^ ip.s_addr) >> (exactly ? 0 : 32 - prefix) == 0)
			return true;
	}
	return false;
}

unsigned int
route_choose(json_t *client, json_t *server, struct in_addr found[ROUTES_MAX])
{
	json_t *own = json_object_get(client, "interfaces"), *interface;
	struct in_addr node = {0}, ip;
	unsigned int count = 0;
	size_t index;

	ip_of(json_object_get(server, "facts"), &node);
	json_array_foreach(json_object_get(server, "interfaces"), index, interface) {
		if (count == ROUTES_MAX || !ip_of(interface, &ip) || among(own, ip, true))
			continue;
		if (ip.s_addr == node.s_addr) {
			/* That is the same wire, so it goes first. */
			memmove(found + 1, found, count++ * sizeof(*found));
			found[0] = ip;
		} else if (among(own, ip, false)) {
			found[count++] = ip;
		}
	}
	return count;
}

static unsigned int
wait_ms(void)
{
	return MIN(options.timeout_ms, WAIT_MS_MAX);
}

/* An accepted socket inherits the limits. */
static int
open_socket(void)
{
	const struct timeval limit = {wait_ms() / 1000, wait_ms() % 1000 * 1000L};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	/* Without root, a machine may allow only its default. */
	network_use_cubic(fd);
	return fd;
}

static int
give_up(int fd)
{
	int error = errno == EINPROGRESS ? ETIMEDOUT : errno;

	close(fd);
	return -error;
}

int
route_listen(uint16_t port)
{
	const struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(port)};
	int fd = open_socket();

	if (fd >= 0 &&
	    (bind(fd, (const struct sockaddr *)&any, sizeof(any)) < 0 || listen(fd, BACKLOG) < 0))
		return give_up(fd);
	return fd;
}

int
route_connect(struct in_addr ip, uint16_t port, uint32_t token)
{
	const struct sockaddr_in to = {
		.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = ip};
	uint32_t greeting = htonl(token);
	int fd = open_socket();

	if (fd >= 0 && (connect(fd, (const struct sockaddr *)&to, sizeof(to)) < 0 ||
			send(fd, &greeting, sizeof(greeting), MSG_NOSIGNAL) < 0))
		return give_up(fd);
	return fd;
}

int
route_accept(int listener, uint32_t token)
{
	double deadline = seconds_now() + wait_ms() / 1e3;

	while (seconds_now() < deadline) {
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		uint32_t greeting;

		if (fd < 0)
			continue;
		if (recv(fd, &greeting, sizeof(greeting), MSG_WAITALL) == sizeof(greeting) &&
		    ntohl(greeting) == token)
			return fd;
		close(fd);
	}
	return -ETIMEDOUT;
}
