/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream between an inline node on a tap and a socket of the kernel that has the tap. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_ethdev.h>
#include <rte_umsg.h>

#include "bench.h"
#include "network.h"
#include "traffic.h"

#define NODE "net_umsg_tap"
#define TAP "umsg0"
#define NODE_IP "10.2.0.1"
#define KERNEL_IP "10.2.0.2"

/* The kernel's end, which writes and reads the length before each message of tcp://. */
struct framed_end {
	struct end end;
	int fd;
	uint32_t prefix;
	size_t done; /* of the current message with its prefix */
};

static uint16_t
start_node(unsigned int mtu)
{
	char devargs[BENCH_TEXT_MAX];
	uint16_t port;

	if (rte_eth_dev_get_port_by_name(NODE, &port) == 0)
		return port;
	snprintf(devargs, sizeof(devargs),
		 NODE ",name=" NODE ",dev=tap:" TAP ",ip=" NODE_IP "/24,mtu=%u", mtu);
	if (rte_dev_probe(devargs) < 0 || rte_eth_dev_get_port_by_name(NODE, &port) < 0)
		errx(1, "cannot start the node %s", devargs);
	network_add_address(TAP, KERNEL_IP "/24");
	return port;
}

/* The driver's control thread steps the engine meanwhile. */
static void
open_pair(struct session *session, size_t size, struct end **umsg, struct end **kernel)
{
	struct framed_end *self = end_create(sizeof(*self), size, SHAPE_STREAM);
	struct sockaddr_in address = {.sin_family = AF_INET};
	socklen_t address_len = sizeof(address);
	char text[RTE_UMSG_ADDR_STRLEN];
	struct rte_umsg_addr to;
	uint16_t port;

	*umsg = umsg_end_inline(session, NODE, start_node(session->figure->setup.mtu), size, &port);
	*kernel = &self->end;
	end_map(&self->end);
	self->prefix = htonl(size);
	self->fd = network_socket(CLIENT);
	address.sin_port = htons(port);
	inet_pton(AF_INET, NODE_IP, &address.sin_addr);
	if (setsockopt(self->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
	    connect(self->fd, (struct sockaddr *)&address, address_len) < 0 ||
	    getsockname(self->fd, (struct sockaddr *)&address, &address_len) < 0)
		err(1, "cannot connect over the tap");
	snprintf(text, sizeof(text), "tcp://" KERNEL_IP ":%u", ntohs(address.sin_port));
	rte_umsg_addr_parse(text, &to);
	umsg_end_aim(*umsg, &to);
}

static void
close_pair(struct end *umsg, struct end *kernel)
{
	close(((struct framed_end *)kernel)->fd);
	end_unmap(kernel);
	free(kernel);
	umsg_kind.close((struct end *[SIDES]){umsg});
}

/* Moves what it can of one message. Returns whether that is complete. */
static bool
move_framed(struct framed_end *self, uint8_t *body, bool sending)
{
	size_t of_prefix = RTE_MIN(self->done, sizeof(self->prefix));
	size_t of_body = self->done - of_prefix;
	struct iovec parts[] = {
		{(uint8_t *)&self->prefix + of_prefix, sizeof(self->prefix) - of_prefix},
		{body + of_body, self->end.size - of_body}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = RTE_DIM(parts)};
	ssize_t moved = sending ? sendmsg(self->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL)
				: recvmsg(self->fd, &message, MSG_DONTWAIT);

	if (moved < 0 && errno != EAGAIN)
		err(1, "kernel TCP");
	self->done += moved > 0 ? moved : 0;
	if (self->done < sizeof(self->prefix) + self->end.size)
		return false;
	self->done = 0;
	return true;
}

static unsigned int
send_framed(struct end *end, unsigned int count __rte_unused)
{
	return move_framed((struct framed_end *)end, end->source + end_offset(end, end->sent),
			   true);
}

static unsigned int
receive_framed(struct end *end)
{
	struct framed_end *self = (struct framed_end *)end;
	uint8_t *body = end->sink + end_offset(end, end->received);

	if (!move_framed(self, body, false))
		return 0;
	if (end->checking)
		end_check(end, end->received, body, ntohl(self->prefix));
	return 1;
}

static void
to_linux_open(struct session *session, size_t size, enum shape shape __rte_unused,
	      struct end **ends)
{
	open_pair(session, size, &ends[CLIENT], &ends[SERVER]);
}

static void
to_linux_close(struct end **ends)
{
	close_pair(ends[CLIENT], ends[SERVER]);
}

static unsigned int
to_linux_send(struct end *end, unsigned int count)
{
	return umsg_kind.send(end, count);
}

static unsigned int
to_linux_receive(struct end *end)
{
	return end->side == CLIENT ? umsg_kind.receive(end) : receive_framed(end);
}

static bool
to_linux_flush(struct end *end)
{
	return end->side == SERVER || umsg_kind.flush(end);
}

const struct kind to_linux_kind = {
	.needs_kernel = true,
	.open = to_linux_open,
	.close = to_linux_close,
	.send = to_linux_send,
	.receive = to_linux_receive,
	.flush = to_linux_flush,
};

static void
from_linux_open(struct session *session, size_t size, enum shape shape __rte_unused,
		struct end **ends)
{
	open_pair(session, size, &ends[SERVER], &ends[CLIENT]);
}

static void
from_linux_close(struct end **ends)
{
	close_pair(ends[SERVER], ends[CLIENT]);
}

/* Nothing is sent to the kernel's end. */
static unsigned int
from_linux_receive(struct end *end)
{
	return end->side == SERVER ? umsg_kind.receive(end) : 0;
}

const struct kind from_linux_kind = {
	.needs_kernel = true,
	.open = from_linux_open,
	.close = from_linux_close,
	.send = send_framed,
	.receive = from_linux_receive,
};
