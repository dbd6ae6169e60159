/* SPDX-License-Identifier: BSD-3-Clause */
/* Kernel TCP: one write a message. Sockets are polled without sleeping, unless an end blocks. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "network.h"
#include "traffic.h"

struct socket_end {
	struct end end;
	int fd;
	bool nagle;
	size_t written; /* of the message being sent */
	size_t read;    /* of the message being received */
};

static void
set_nagle(int fd, bool on)
{
	int no_delay = !on;

	if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &no_delay, sizeof(no_delay)) < 0)
		err(1, "cannot set TCP_NODELAY");
}

struct end *
kernel_end(int fd, const struct contender *contender, size_t size, enum shape shape)
{
	struct socket_end *self = end_create(sizeof(*self), size, shape);

	end_map(&self->end);
	self->fd = fd;
	self->nagle = contender->flags & USE_NAGLE;
	set_nagle(fd, self->nagle);
	return &self->end;
}

void
kernel_connect(const struct session *session, int fds[SIDES])
{
	const struct kernel_wire *wire = network_kernel_wire(
		session->figure->setup.mtu, !(session->contender->flags & NO_OFFLOAD));
	struct sockaddr_in address = {.sin_family = AF_INET};
	socklen_t address_len = sizeof(address);
	int listener = network_socket(SERVER);

	fds[CLIENT] = network_socket(CLIENT);
	inet_pton(AF_INET, wire->ip[SERVER], &address.sin_addr);
	if (bind(listener, (struct sockaddr *)&address, address_len) < 0 ||
	    listen(listener, 1) < 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &address_len) < 0 ||
	    connect(fds[CLIENT], (struct sockaddr *)&address, address_len) < 0)
		err(1, "cannot connect over veth");
	fds[SERVER] = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	if (fds[SERVER] < 0)
		err(1, "cannot accept over veth");
	close(listener);
	for (int side = 0; side < SIDES; side++)
		set_nagle(fds[side], false);
}

static void
kernel_open(struct session *session, size_t size, enum shape shape, struct end **ends)
{
	int fds[SIDES];

	kernel_connect(session, fds);
	for (int side = 0; side < SIDES; side++)
		ends[side] = kernel_end(fds[side], session->contender, size, shape);
}

static void
kernel_close(struct end **ends)
{
	for (int side = 0; side < SIDES && ends[side] != NULL; side++) {
		close(((struct socket_end *)ends[side])->fd);
		end_unmap(ends[side]);
		free(ends[side]);
	}
}

static size_t
bytes_moved(ssize_t result)
{
	if (result < 0 && errno != EAGAIN)
		err(1, "kernel TCP");
	return result < 0 ? 0 : result;
}

static int
wait_flags(const struct end *end)
{
	return end->blocking ? 0 : MSG_DONTWAIT;
}

static unsigned int
kernel_send(struct end *end, unsigned int count)
{
	struct socket_end *self = (struct socket_end *)end;

	(void)count;
	self->written +=
		bytes_moved(send(self->fd, end->source + end_offset(end, end->sent) + self->written,
				 end->size - self->written, wait_flags(end) | MSG_NOSIGNAL));
	if (self->written < end->size)
		return 0;
	self->written = 0;
	return 1;
}

/* One read takes all that waits, however many messages that is. */
static unsigned int
kernel_receive(struct end *end)
{
	struct socket_end *self = (struct socket_end *)end;
	size_t at = end_offset(end, end->received) + self->read;
	unsigned int count;

	self->read +=
		bytes_moved(recv(self->fd, end->sink + at, end_span(end) - at, wait_flags(end)));
	count = self->read / end->size;
	self->read %= end->size;
	for (uint64_t i = end->received; end->checking && i < end->received + count; i++)
		end_check(end, i, end->sink + end_offset(end, i), end->size);
	return count;
}

/* Nagle would hold a round's last bytes for a delayed acknowledgement, and spoil its time. */
static bool
kernel_flush(struct end *end)
{
	struct socket_end *self = (struct socket_end *)end;

	if (self->nagle) {
		set_nagle(self->fd, false);
		set_nagle(self->fd, true);
	}
	return true;
}

const struct kind kernel_tcp_kind = {
	.needs_kernel = true,
	.open = kernel_open,
	.close = kernel_close,
	.send = kernel_send,
	.receive = kernel_receive,
	.flush = kernel_flush,
};
