/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The floor: bare Ethernet frames on a port that the driver's own code has set up, with the payload
 * copied in and out. It has no IP header, checksum, sequence number or acknowledgement.
 */
#include <err.h>
#include <stdatomic.h>

#include "bench.h"
#include "port/port.h"
#include "traffic.h"

#define ETHER_TYPE_EXPERIMENTAL 0x88b5
/* Frames that fit in an AF_XDP receive ring, which drops what it has no room for. */
#define XDP_WINDOW 1024
#define INLINE_COPY_MAX 128

struct floor_port {
	alignas(APART) struct port lower;
	struct device device;
	struct rte_ether_hdr header;
	uint64_t sent, limit; /* in frames */
	/* The sender reads this in place of credits, so flow control costs no frame. */
	alignas(APART) _Atomic uint64_t taken;
};

struct floor_end {
	struct end end;
	struct floor_port *port;
	const struct floor_port *peer;
	size_t read; /* of the message being received */
};

static void
open_ports(struct floor_port *ports, struct setup setup)
{
	char dev[SIDES][BENCH_TEXT_MAX];
	struct fault fault;

	bench_add_wire(dev);
	for (int side = 0; side < SIDES; side++) {
		struct floor_port *port = &ports[side];
		struct port_conf conf = {.device = &port->device, .engines = 1, .mtu = setup.mtu};

		if (device_parse(&port->device, dev[side], &fault) < 0 ||
		    port_open(&port->lower, &conf, &fault) < 0)
			errx(1, "%s", fault.text);
		/* memif pushes back by itself. */
		port->limit = setup.wire == WIRE_MEMIF ? UINT64_MAX : XDP_WINDOW;
	}
	for (int side = 0; side < SIDES; side++) {
		ports[side].header = (struct rte_ether_hdr){
			.dst_addr = ports[!side].lower.mac,
			.src_addr = ports[side].lower.mac,
			.ether_type = RTE_BE16(ETHER_TYPE_EXPERIMENTAL),
		};
	}
}

static void
floor_open(struct session *session, size_t size, enum shape shape, struct end **ends)
{
	static struct floor_port ports[SIDES];

	if (ports[CLIENT].lower.mtu == 0)
		open_ports(ports, session->figure->setup);
	for (int side = 0; side < SIDES; side++) {
		struct floor_end *self = end_create(sizeof(*self), size, shape);

		end_map(&self->end);
		self->port = &ports[side];
		self->peer = &ports[!side];
		ends[side] = &self->end;
	}
}

static void
floor_close(struct end **ends)
{
	for (int side = 0; side < SIDES; side++) {
		end_unmap(ends[side]);
		free(ends[side]);
	}
}

/* Whichever is faster: DPDK's is inline, and libc's has the widest vectors of this machine. */
static inline void
copy(void *to, const void *from, size_t len)
{
	if (len <= INLINE_COPY_MAX)
		rte_memcpy(to, from, len);
	else
		memcpy(to, from, len);
}

static void
transmit(const struct floor_end *self, struct rte_mbuf **frames, unsigned int count)
{
	struct floor_port *port = self->port;

	port->sent += count;
	while (port->sent > port->limit)
		port->limit = self->peer->taken + XDP_WINDOW;
	for (unsigned int done = 0; done < count;)
		done += port_transmit(&port->lower, 0, frames + done, count - done);
}

/* The other end always has a core of its own, so this may wait for it. */
static unsigned int
floor_send(struct end *end, unsigned int count)
{
	const struct floor_end *self = (struct floor_end *)end;
	const struct floor_port *port = self->port;
	size_t mtu = port->lower.mtu, size = end->size, offset = 0;
	size_t left = size <= mtu ? count : count * ((size + mtu - 1) / mtu);
	uint64_t index = end->sent;

	while (left > 0) {
		struct rte_mbuf *frames[BURST];
		unsigned int burst = RTE_MIN(left, (size_t)BURST);

		if (rte_pktmbuf_alloc_bulk(port->lower.pools[0], frames, burst) < 0)
			errx(1, "the floor is out of mbufs");
		for (unsigned int i = 0; i < burst; i++) {
			struct rte_ether_hdr *header =
				rte_pktmbuf_mtod(frames[i], struct rte_ether_hdr *);
			size_t len = RTE_MIN(size - offset, mtu);

			*header = port->header;
			copy(header + 1, end->source + end_offset(end, index) + offset, len);
			frames[i]->pkt_len = frames[i]->data_len = sizeof(*header) + len;
			offset += len;
			if (offset == size) {
				offset = 0;
				index++;
			}
		}
		transmit(self, frames, burst);
		left -= burst;
	}
	return count;
}

static unsigned int
floor_receive(struct end *end)
{
	struct floor_end *self = (struct floor_end *)end;
	struct floor_port *port = self->port;
	struct rte_mbuf *frames[PORT_BURST];
	unsigned int count = port_receive(&port->lower, 0, frames, PORT_BURST);
	uint64_t index = end->received;

	if (count == 0)
		return 0;
	for (unsigned int i = 0; i < count; i++) {
		uint8_t *message = end->sink + end_offset(end, index);
		size_t len = RTE_MIN(frames[i]->data_len - sizeof(struct rte_ether_hdr),
				     end->size - self->read);

		copy(message + self->read,
		     rte_pktmbuf_mtod_offset(frames[i], void *, sizeof(struct rte_ether_hdr)), len);
		self->read += len;
		if (self->read < end->size)
			continue;
		if (end->checking)
			end_check(end, index, message, self->read);
		self->read = 0;
		index++;
	}
	rte_pktmbuf_free_bulk(frames, count);
	atomic_store_explicit(&port->taken, port->taken + count, memory_order_relaxed);
	return index - end->received;
}

const struct kind floor_kind = {
	.open = floor_open,
	.close = floor_close,
	.send = floor_send,
	.receive = floor_receive,
};
