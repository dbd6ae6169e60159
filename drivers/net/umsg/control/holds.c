/* SPDX-License-Identifier: BSD-3-Clause */
#include "holds.h"

#include <netinet/in.h>
#include <unistd.h>

#include <linux/filter.h>

#include "holds_state.h"

#define CLOSING_TIME (5 * SECOND)

/* One socket holds a port in both families, where the kernel has both. */
static int
open_socket(enum claim_protocol protocol, sa_family_t *family)
{
	int kind = (protocol == CLAIM_TCP ? SOCK_STREAM : SOCK_DGRAM) | SOCK_CLOEXEC;
	int fd = socket(AF_INET6, kind, 0);

	*family = fd >= 0 ? AF_INET6 : AF_INET;
	if (fd < 0)
		return socket(AF_INET, kind, 0);
	setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
	return fd;
}

static int
bind_deaf(int fd, sa_family_t family, enum claim_protocol protocol, uint16_t number)
{
	struct sock_filter nothing = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog filter = {1, &nothing};
	/* With no host, it is also a sockaddr_in. */
	const struct sockaddr_in6 address = {.sin6_family = family, .sin6_port = htons(number)};
	bool deaf = setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) == 0;

	/* Nodes on other NICs need it too. SO_REUSEPORT would take a part of a kernel port's
	 * frames. */
	if (protocol == CLAIM_UDP && number == NATIVE_UDP_PORT)
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	if (bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return errno == EACCES ? -EPERM : -errno;
	/* Without a listener the kernel resets a segment that it sees, as while a NIC restarts. */
	return protocol == CLAIM_TCP && deaf && listen(fd, 0) < 0 ? -errno : 0;
}

int
holds_take(struct holds *holds, enum claim_protocol protocol, uint16_t number)
{
	struct hold *hold = &holds->ports[protocol][number];

	if (hold->count == 0) {
		sa_family_t family;
		int fd = open_socket(protocol, &family);

		if (fd < 0)
			return -EMFILE;

		int error = bind_deaf(fd, family, protocol, number);

		if (error == 0)
			error = holds_tell_port(holds, protocol, number, true);
		if (error < 0) {
			close(fd);
			return error;
		}
		hold->socket = fd;
	}
	hold->count++;
	return 0;
}

static void
release(struct holds *holds, enum claim_protocol protocol, uint16_t number)
{
	struct hold *hold = &holds->ports[protocol][number];

	if (--hold->count == 0) {
		holds_tell_port(holds, protocol, number, false);
		close(hold->socket);
	}
}

static void
release_oldest(struct holds *holds)
{
	release(holds, CLAIM_TCP, holds->closing[holds->first_closing++ % CLOSING_MAX].number);
}

void
holds_give(struct holds *holds, enum claim_protocol protocol, uint16_t number)
{
	if (protocol != CLAIM_TCP) {
		release(holds, protocol, number);
		return;
	}
	if (holds->end_closing - holds->first_closing == CLOSING_MAX)
		release_oldest(holds);
	holds->closing[holds->end_closing++ % CLOSING_MAX] =
		(struct closing){node_clock(holds->node) + CLOSING_TIME, number};
}

void
holds_tend(struct holds *holds, uint64_t now)
{
	while (holds->first_closing != holds->end_closing &&
	       holds->closing[holds->first_closing % CLOSING_MAX].until <= now)
		release_oldest(holds);
}

int
holds_create(struct holds **out, struct node *node, struct fault *fault)
{
	struct holds *holds = *out = calloc(1, sizeof(*holds));

	if (holds == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	holds->node = node;
	node->claims = &holds->claims;

	int error = holds_take(holds, CLAIM_UDP, NATIVE_UDP_PORT);

	if (error == -EADDRINUSE)
		return FAULT(fault, error,
			     "a program has UDP port %d, which the native protocol needs: "
			     "`ss -ulpn` says which; stop it",
			     NATIVE_UDP_PORT);
	return error < 0 ? FAULT(fault, error, "cannot take UDP port %d from the kernel: %s",
				 NATIVE_UDP_PORT, strerror(-error))
			 : 0;
}

void
holds_free(struct holds *holds)
{
	if (holds == NULL)
		return;
	holds_tend(holds, NEVER);
	if (holds->ports[CLAIM_UDP][NATIVE_UDP_PORT].count != 0)
		release(holds, CLAIM_UDP, NATIVE_UDP_PORT);
	holds->node->claims = NULL;
	free(holds);
}
