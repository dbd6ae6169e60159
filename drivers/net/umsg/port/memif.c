/* SPDX-License-Identifier: BSD-3-Clause */
/* memif:PATH, a port that stays linked to whoever is at the other end of a socket's path. */
#include "eth.h"
#include "memif_relay.h"

#define PREFIX "memif:"

/*
 * The client chooses the buffer size for both ends, and DPDK's memif corrupts its ring with a frame
 * that spans buffers, so each holds the largest MTU. An odd count of cache lines spreads them.
 */
#define BUFFER_SIZE (145 * 64)
#define RING_LOG2 10

static int
inspect(struct port *port, struct port_news *news)
{
	const struct relay *relay = port->state;

	if (__atomic_load_n(&relay->starved, __ATOMIC_RELAXED))
		return FAULT(&news->fault, -EMFILE, OUT_OF_DESCRIPTORS);
	if (relay->server && !rendezvous_holds(&relay->outer_address, &relay->mark))
		return FAULT(
			&news->fault, -ENOENT,
			"%s was removed or replaced, so no new peer can call: restart the node",
			relay->outer_address.sun_path);
	return 0;
}

static int
interrupt_fd(const struct port *port, uint16_t queue __rte_unused)
{
	return ((const struct relay *)port->state)->bell.epoll;
}

static int
set_interrupt(const struct port *port, uint16_t queue __rte_unused, bool on)
{
	const struct bell *bell = &((const struct relay *)port->state)->bell;

	/* memif masks the ring as it takes in the handshake's end, and then brings the link up. */
	if (on && bell->connected && !eth_ops.link(port).link_status)
		return -ENOTCONN;
	return bell_set(bell, on);
}

static int
describe(const struct port *port, struct saver *saver, struct fault *fault __rte_unused)
{
	relay_describe(port->state, saver);
	save_bytes(saver, &port->mac, sizeof(port->mac));
	return 0;
}

static void
release(struct port *port)
{
	relay_set_absent(port->state, true);
}

static int
acquire(struct port *port, struct fault *fault __rte_unused)
{
	relay_set_absent(port->state, false);
	return 0;
}

static const struct port_handover handover = {
	.describe = describe, .release = release, .acquire = acquire};

static int
memif_parse(struct device *device, struct fault *fault)
{
	const char *path = device->text + strlen(PREFIX);

	if (strncasecmp(device->text, PREFIX, strlen(PREFIX)) != 0)
		return NOT_THIS_KIND;
	if (*path == '\0' || path[strlen(path) - 1] == '/')
		return FAULT(fault, -EINVAL, "dev '%.200s' names no socket: write memif:/run/wire",
			     device->text);
	memcpy(device->args, path, strlen(path));
	return 0;
}

static int
memif_open(struct port *port, const struct port_conf *conf, struct fault *fault)
{
	static const struct eth_traits traits = {
		.attach_min = 4096, /* it copies anyway, so a second mbuf must pay for itself */
		.one_queue = true,  /* both ends must agree on the number */
		.any_mtu = true,    /* it reports 1,518 B, and carries whatever its buffers hold */
	};
	struct relay *relay = port->state = calloc(1, sizeof(*relay));
	const uint8_t *ip = (const uint8_t *)&conf->ip;
	char args[DEVICE_TEXT_MAX];
	int error = relay != NULL ? relay_meet_peer(relay, conf, fault)
				  : FAULT(fault, -ENOMEM, "out of memory");

	if (error < 0)
		return error;

	const char *inner = relay_prepare_inner(relay);

	if (inner == NULL)
		return FAULT(fault, -EIO, "cannot make a socket for the memif port at %s",
			     relay->outer_address.sun_path);
	snprintf(args, sizeof(args), ",role=%s,socket=%s,socket-abstract=%s,bsize=%d,rsize=%d",
		 relay->server ? "server" : "client", inner, relay->server ? "no" : "yes",
		 BUFFER_SIZE, RING_LOG2);
	if (conf->ip != 0)
		sprintf(strchr(args, '\0'), ",mac=02:75:%02x:%02x:%02x:%02x", ip[0], ip[1], ip[2],
			ip[3]);
	port->back_to_back = true;
	port->inspect = inspect;
	eth_name_vdev(port, "net_memif");
	error = eth_open(port, conf, args, &traits, fault);
	if (error < 0)
		return error;
	if (conf->legacy != NULL)
		load_bytes(conf->legacy, &port->mac, sizeof(port->mac));
	port->handover = &handover;
	relay->ops = eth_ops;
	relay->ops.interrupt_fd = interrupt_fd;
	relay->ops.set_interrupt = set_interrupt;
	port->ops = &relay->ops;
	port->interrupts = conf->interrupts;
	return relay_start(relay, port, fault);
}

static void
memif_close(struct port *port, bool in_bus_scan)
{
	struct relay *relay = port->state;

	if (relay == NULL)
		return;
	relay_close(relay);
	port->ops = &eth_ops;
	free(relay);
	eth_close(port, in_bus_scan);
}

const struct port_kind memif_kind = {memif_parse, memif_open, memif_close};
