/* SPDX-License-Identifier: BSD-3-Clause */
#include "holds.h"

#include <netinet/in.h>
#include <unistd.h>

#include <linux/filter.h>

#define CLOSING_TIME (5 * SECOND)
#define CLOSING_MAX 1024u

struct hold {
	uint32_t count;
	int socket;
};

struct closing {
	uint64_t until;
	uint16_t number;
};

struct holds {
	struct node *node;
	struct claims claims;
	uint32_t first_closing, end_closing;
	struct closing closing[CLOSING_MAX];
	struct hold ports[CLAIM_PROTOCOLS][UINT16_MAX + 1];
};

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

static int
tell_port(struct holds *holds, enum claim_protocol protocol, uint16_t number, bool on)
{
	const struct port *port = &holds->node->port;
	int error = port->ops->claim != NULL ? port->ops->claim(port, protocol, number, on) : 0;

	if (error == 0)
		claims_set(&holds->claims, protocol, number, on);
	return error;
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
			error = tell_port(holds, protocol, number, true);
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
		tell_port(holds, protocol, number, false);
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

enum {
	TAG_HOLD = 1,
	TAG_CLOSING,
};

static void
save_hold(struct saver *saver, const struct holds *holds, enum claim_protocol protocol,
	  uint16_t number)
{
	const struct hold *hold = &holds->ports[protocol][number];

	/* The successor has its own of the native protocol's. */
	if (hold->count == 0 || (protocol == CLAIM_UDP && number == NATIVE_UDP_PORT))
		return;

	size_t section = save_begin(saver, TAG_HOLD);

	save_number(saver, protocol == CLAIM_UDP);
	save_number(saver, number);
	save_number(saver, hold->count);
	save_fd(saver, hold->socket);
	save_end(saver, section);
}

void
holds_save(struct saver *saver, const struct holds *holds)
{
	for (uint32_t number = 1; number <= UINT16_MAX; number++) {
		save_hold(saver, holds, CLAIM_TCP, number);
		save_hold(saver, holds, CLAIM_UDP, number);
	}
	for (uint32_t i = holds->first_closing; i != holds->end_closing; i++) {
		size_t section = save_begin(saver, TAG_CLOSING);

		save_number(saver, holds->closing[i % CLOSING_MAX].number);
		save_number(saver, holds->closing[i % CLOSING_MAX].until);
		save_end(saver, section);
	}
}

void
holds_load(struct loader *loader, struct holds *holds)
{
	load_known(loader, TAG_CLOSING);
	LOAD_EACH(section, loader, TAG_HOLD) {
		const enum claim_protocol protocol = load_flag(&section) ? CLAIM_UDP : CLAIM_TCP;
		const uint16_t number = load_u16(&section);
		struct hold *hold = &holds->ports[protocol][number];

		load_check(&section, hold->count == 0, "a port is held twice");
		hold->count = load_u32(&section);
		hold->socket = load_fd(&section, true);
		if (load_ok(&section))
			load_check(&section, tell_port(holds, protocol, number, true) == 0,
				   "the NIC does not give the node one of its ports");
	}
	LOAD_EACH(section, loader, TAG_CLOSING) {
		const uint16_t number = load_u16(&section);
		const uint64_t until = load_u64(&section);

		if (load_check(&section,
			       holds->ports[CLAIM_TCP][number].count != 0 &&
				       holds->end_closing < CLOSING_MAX,
			       "a port that is not held is closing"))
			holds->closing[holds->end_closing++] = (struct closing){until, number};
	}
}
