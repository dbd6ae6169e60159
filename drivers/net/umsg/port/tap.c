/* SPDX-License-Identifier: BSD-3-Clause */
/* tap:NAME. The kernel has the interface, and the node is the host at the other end of its wire. */
#include <sys/socket.h>
#include <unistd.h>

#include "eth.h"
#include "interface.h"
#include "pool.h"
#include "tun.h"

#define PREFIX "tap:"
/* The kernel copies anyway, so one more part to gather is all that an external mbuf costs. */
#define ATTACH_MIN 2048
/* A burst ends with the frame that passes this, so that its bytes are still in the cache. */
#define BURST_BYTES (128u << 10)

struct tap {
	struct tun tun;
	struct {
		alignas(RTE_CACHE_LINE_SIZE) bool flowing; /* the last burst had frames */
		uint64_t too_long;
	} queues[ENGINES_MAX];
	int fd; /* for questions about the interface */
	int index;
	bool link_up, stopped;
	uint64_t dropped_before, dropped; /* by the kernel */
	struct port *port;
};

static int
tap_parse(struct device *device, struct fault *fault)
{
	const char *name = device->text + strlen(PREFIX);

	if (strncasecmp(device->text, PREFIX, strlen(PREFIX)) != 0)
		return NOT_THIS_KIND;
	if (tun_check_name(name, fault) < 0)
		return -EINVAL;
	memcpy(device->name, name, strlen(name));
	device->needs_tap = true;
	return 0;
}

static uint16_t
receive(const struct port *port, uint16_t queue, struct rte_mbuf **frames, uint16_t max)
{
	struct tap *tap = port->state;
	uint32_t bytes = 0;
	uint16_t count = 0;

	/* A lone frame does not wait for the call that finds no second one. */
	if (!tap->queues[queue].flowing)
		max = 1;
	while (count < max && bytes < BURST_BYTES && likely(!tap->stopped)) {
		struct rte_mbuf *frame = tun_read(&tap->tun.queues[queue], port->pools[queue]);

		if (frame == NULL)
			break;
		bytes += frame->pkt_len;
		/* Reassembly could keep such a frame, and with it a slab. */
		if (unlikely(frame->nb_segs > 1 && (frame->ol_flags & RTE_MBUF_F_RX_LRO) == 0)) {
			rte_pktmbuf_free(frame);
			__atomic_fetch_add(&tap->queues[queue].too_long, 1, __ATOMIC_RELAXED);
		} else {
			frames[count++] = frame;
		}
	}
	tap->queues[queue].flowing = bytes > 0;
	return count;
}

/* While the tap is down or gone, frames are lost as on a wire. */
static uint16_t
transmit(const struct port *port, uint16_t queue, struct rte_mbuf **frames, uint16_t count)
{
	struct tap *tap = port->state;

	for (uint16_t i = 0; i < count && likely(!tap->stopped); i++) {
		int error = tun_write(&tap->tun.queues[queue], frames[i]);

		if (unlikely(error == -EINVAL || error == -EMSGSIZE))
			port_count_refused(tap->port);
	}
	rte_pktmbuf_free_bulk(frames, count);
	return count;
}

static int
interrupt_fd(const struct port *port, uint16_t queue)
{
	return ((const struct tap *)port->state)->tun.queues[queue].fd;
}

/* A frame always makes the descriptor readable. */
static int
set_interrupt(const struct port *port __rte_unused, uint16_t queue __rte_unused,
	      bool on __rte_unused)
{
	return 0;
}

static int
inspect(struct port *port, struct port_news *news)
{
	struct tap *tap = port->state;
	struct interface now;
	bool exists = tun_follow(&tap->tun);
	int error = interface_ask(tap->fd, tap->tun.name, &now, &news->fault);

	if (!exists)
		error = FAULT(&news->fault, -ENODEV, "the tap %s was deleted: start the node again",
			      tap->tun.name);
	else if (now.index != tap->index)
		error = 0; /* it works on in another network namespace, out of sight */
	__atomic_store_n(&tap->link_up, error == 0, __ATOMIC_RELAXED);
	if (error == 0 && now.index == tap->index && now.mtu < port->mtu)
		return FAULT(&news->fault, -EINVAL,
			     "mtu %u is more than %s has: run `ip link set %s mtu %u`", port->mtu,
			     tap->tun.name, tap->tun.name, port->mtu);
	return error;
}

static struct rte_eth_link
get_link(const struct port *port)
{
	const struct tap *tap = port->state;

	return virtual_link(__atomic_load_n(&tap->link_up, __ATOMIC_RELAXED));
}

static uint64_t
rx_missed(const struct port *port)
{
	struct tap *tap = port->state;
	uint64_t dropped = interface_tx_dropped(port->name), missed;

	tap->dropped = RTE_MAX(tap->dropped, dropped);
	missed = tap->dropped - tap->dropped_before;
	for (uint16_t queue = 0; queue < port->queues; queue++)
		missed += __atomic_load_n(&tap->queues[queue].too_long, __ATOMIC_RELAXED);
	return missed;
}

/* A tap gives its reader every frame, whatever its address. */
static int
set_mac(const struct port *port __rte_unused, struct rte_ether_addr *mac __rte_unused)
{
	return 0;
}

static void
stop(const struct port *port)
{
	((struct tap *)port->state)->stopped = true;
}

static const struct port_ops ops = {
	.receive = receive,
	.transmit = transmit,
	.interrupt_fd = interrupt_fd,
	.set_interrupt = set_interrupt,
	.link = get_link,
	.rx_missed = rx_missed,
	.set_mac = set_mac,
	.stop = stop,
};

static int
describe_legacy(const struct port *port, struct saver *saver, struct fault *fault __rte_unused)
{
	tun_describe(&((const struct tap *)port->state)->tun, saver);
	save_bytes(saver, &port->mac, sizeof(port->mac));
	return 0;
}

static const struct port_handover handover = {.describe = describe_legacy};

static void
describe(struct port *port, const struct port_conf *conf, const struct tun *tun)
{
	const uint8_t *ip = (const uint8_t *)&conf->ip;

	port->ops = &ops;
	port->inspect = inspect;
	port->handover = &handover;
	port->driver = "tap";
	port->queues = tun->count;
	port->attach_min = ATTACH_MIN;
	port->tx_checksum = true;
	port->interrupts = conf->interrupts;
	if (port->coalesces)
		port->tcp_trains = (struct train_limits){UINT16_MAX, TUN_MBUFS_MAX};
	if (conf->legacy != NULL)
		load_bytes(conf->legacy, &port->mac, sizeof(port->mac));
	else if (conf->ip != 0)
		port->mac = (struct rte_ether_addr){{0x02, 0x75, ip[0], ip[1], ip[2], ip[3]}};
	else
		rte_eth_random_addr(port->mac.addr_bytes);
}

static int
tap_open(struct port *port, const struct port_conf *conf, struct fault *fault)
{
	struct tap *tap = port->state = aligned_alloc(alignof(struct tap), sizeof(*tap));

	if (tap == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	*tap = (struct tap){
		.port = port, .fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), .link_up = true};
	if (tap->fd < 0)
		return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	port->coalesces = conf->tcp_offload != TCP_OFFLOAD_OFF;

	const struct tun_conf wanted = {.name = port->name,
					.queues = conf->engines,
					.mtu = port->mtu,
					.coalesces = port->coalesces,
					.legacy = conf->legacy};
	int error = tun_open(&tap->tun, &wanted, fault);

	if (error < 0)
		return error;
	tap->index = if_nametoindex(port->name);
	tap->dropped = tap->dropped_before = interface_tx_dropped(port->name);
	eth_hold_number(port, tap->fd);
	describe(port, conf, &tap->tun);
	return pools_create(port, conf->engines, port->driver, port->mtu, (int)rte_socket_id(),
			    fault);
}

static void
tap_close(struct port *port, bool in_bus_scan __rte_unused)
{
	struct tap *tap = port->state;

	if (tap == NULL)
		return;
	tun_close(&tap->tun);
	if (tap->fd >= 0)
		close(tap->fd);
	free(tap);
}

const struct port_kind tap_kind = {tap_parse, tap_open, tap_close};
