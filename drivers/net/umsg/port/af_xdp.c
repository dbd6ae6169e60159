/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An interface is served by its name: whichever has that name and is up gets the sockets.
 *
 * DPDK's net_af_xdp is used only when asked for by name. It serves only combined queues and native
 * mode, always reports a link, loses the mbufs in its rings when it is closed, and then takes off
 * the interface's XDP program, whoever owns that.
 */
#include <sys/socket.h>
#include <unistd.h>

#include <netpacket/packet.h>

#include "af_xdp_check.h"
#include "eth.h"
#include "handover.h"
#include "lane.h"
#include "pool.h"
#include "redirect.h"

#define DRIVER "net_af_xdp"
/* Inspections that pass before an interface which could not be taken is tried again. */
#define RETRY_AFTER 10
#define GENERIC_MODE "XDP runs in generic mode, which is slower: "
#define FEW RTE_STR(LANE_SOCKETS_FEW)
#define MANY_QUEUES                                                                                \
	"an engine has over " FEW " receive queues, with few buffers for each, which is slower: "  \
	"add engines, or lower the count with `ethtool -L`"

struct xdp {
	struct port_conf conf;
	int fd;                /* for questions about the interface */
	struct interface seen; /* when it was last served */
	bool bound;
	bool link_up;
	/* Sockets that have the interface take such frames for as long as they are open, or -1. */
	int promiscuous, multicast;
	unsigned int retry_in;
	struct fault refusal; /* why it could not be taken */
	struct redirect_filter filter;
	struct redirect redirect;
	struct lane lanes[ENGINES_MAX];
};

static bool
names_driver(const char *name)
{
	return strncmp(name, DRIVER, strlen(DRIVER)) == 0;
}

static int
af_xdp_parse(struct device *device, struct fault *fault)
{
	if (eth_parse(device, fault) < 0)
		return -EINVAL;
	device->needs_interface = device->text[0] != '[';
	if (device->needs_interface)
		return strchr(device->name, ':') == NULL ? 0 : NOT_THIS_KIND;
	return names_driver(device->name) ? 0 : NOT_THIS_KIND;
}

static void
unbind(const struct port *port)
{
	struct xdp *xdp = port->state;

	for (unsigned int i = 0; i < port->queues; i++)
		lane_close(&xdp->lanes[i]);
	xdp->bound = false;
}

static int
take_all(int fd, int interface, unsigned short kind)
{
	const struct packet_mreq request = {.mr_ifindex = interface, .mr_type = kind};
	int result = setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof(request));

	return result < 0 ? -errno : 0;
}

/* The program comes first: it is what keeps a second node off the interface. */
static int
bind_lanes(struct port *port, const struct interface *interface, bool patient, struct fault *fault)
{
	struct xdp *xdp = port->state;
	int error = xdp->redirect.interface != 0
			    ? 0
			    : redirect_attach(&xdp->redirect, interface->index,
					      port->queues * LANE_SOCKETS_MAX, &xdp->filter);

	for (unsigned int i = 0; error == 0 && i < port->queues; i++)
		error = lane_open(&xdp->lanes[i], port->name, i, port->queues, interface->rx_queues,
				  &xdp->redirect, patient);
	if (error < 0) {
		unbind(port);
		return af_xdp_explain(xdp->conf.device, error, fault);
	}
	if (xdp->multicast >= 0)
		take_all(xdp->multicast, interface->index, PACKET_MR_ALLMULTI);
	if (xdp->promiscuous >= 0)
		take_all(xdp->promiscuous, interface->index, PACKET_MR_PROMISC);
	port->driver = xdp->redirect.native_error != 0 ? "AF_XDP (generic)"
		       : lane_zero_copy(xdp->lanes)    ? "AF_XDP (native, zero-copy)"
						       : "AF_XDP (native, copying)";
	if (xdp->conf.share)
		__atomic_store_n(&port->interface, interface->index, __ATOMIC_RELAXED);
	xdp->bound = true;
	return 0;
}

static void
rebind(struct port *port, const struct interface *interface, bool usable)
{
	struct xdp *xdp = port->state;

	xdp->conf.pause(xdp->conf.arg);
	unbind(port);
	if (usable && bind_lanes(port, interface, false, &xdp->refusal) < 0)
		xdp->retry_in = RETRY_AFTER;
	xdp->conf.resume(xdp->conf.arg);
}

/* The sockets are closed while the interface is down, or their frames would go out much later. */
static int
inspect(struct port *port, struct port_news *news)
{
	struct xdp *xdp = port->state;
	struct interface now;
	int error = interface_ask(xdp->fd, port->name, &now, &news->fault);
	bool replaced = now.index != xdp->redirect.interface || lane_cut_off(xdp->lanes);

	if (error == 0)
		error = af_xdp_check_queues(port->name, &now, port->queues, &news->fault);
	if (xdp->bound && (error < 0 || replaced || now.rx_queues != xdp->seen.rx_queues)) {
		rebind(port, &now, false);
		news->restarted = true;
	}
	if (replaced)
		redirect_detach(&xdp->redirect);
	if (xdp->retry_in > 0)
		xdp->retry_in--;
	if (error == 0 && !xdp->bound && xdp->retry_in == 0)
		rebind(port, &now, true);
	__atomic_store_n(&xdp->link_up, xdp->bound && now.carrier, __ATOMIC_RELAXED);
	if (error < 0)
		return error;
	if (!xdp->bound) {
		news->fault = xdp->refusal;
		return -EIO;
	}
	if (!rte_is_same_ether_addr(&now.mac, &xdp->seen.mac))
		news->mac = now.mac;
	xdp->seen = now;
	if (xdp->redirect.native_error == -EOPNOTSUPP)
		news->notice = GENERIC_MODE "the interface's driver has no native mode";
	else if (xdp->redirect.native_error != 0)
		news->notice =
			GENERIC_MODE "try a smaller MTU, also on a veth's peer, or fewer queues";
	else if (xdp->lanes->count > LANE_SOCKETS_FEW)
		news->notice = MANY_QUEUES;
	if (!now.carrier)
		return FAULT(&news->fault, -ENOLINK,
			     "interface %s has no carrier: check its cable, or its other end",
			     port->name);
	/* The node is about to follow the interface's. */
	if (xdp->conf.share && xdp->conf.mtu == 0 && now.mtu >= PORT_MTU_MIN)
		return 0;
	return af_xdp_check_mtu(port->name, &now, port->mtu, &news->fault);
}

static uint16_t
receive(const struct port *port, uint16_t queue, struct rte_mbuf **frames, uint16_t max)
{
	return lane_receive(&((struct xdp *)port->state)->lanes[queue], frames, max);
}

static uint16_t
transmit(const struct port *port, uint16_t queue, struct rte_mbuf **frames, uint16_t count)
{
	return lane_transmit(&((struct xdp *)port->state)->lanes[queue], frames, count);
}

static int
interrupt_fd(const struct port *port, uint16_t queue)
{
	return ((const struct xdp *)port->state)->lanes[queue].epoll;
}

static int
set_interrupt(const struct port *port, uint16_t queue, bool on)
{
	return lane_set_interrupt(&((struct xdp *)port->state)->lanes[queue], on);
}

static struct rte_eth_link
get_link(const struct port *port)
{
	const struct xdp *xdp = port->state;

	return virtual_link(__atomic_load_n(&xdp->link_up, __ATOMIC_RELAXED));
}

static uint64_t
rx_missed(const struct port *port)
{
	const struct xdp *xdp = port->state;
	uint64_t missed = 0;

	for (unsigned int i = 0; i < port->queues; i++)
		missed += lane_missed(&xdp->lanes[i]);
	return missed;
}

/* The interface keeps its own address, so it must take every frame. */
static int
set_mac(const struct port *port, struct rte_ether_addr *mac __rte_unused)
{
	return ((const struct xdp *)port->state)->promiscuous >= 0 ? 0 : -ENOTSUP;
}

static int
set_promiscuous(const struct port *port, bool on)
{
	struct xdp *xdp = port->state;

	if (on == (xdp->promiscuous >= 0))
		return 0;
	if (!on) {
		close(xdp->promiscuous);
		xdp->promiscuous = -1;
		return 0;
	}

	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	int error = fd < 0 ? -errno : take_all(fd, xdp->seen.index, PACKET_MR_PROMISC);

	if (error == 0)
		xdp->promiscuous = fd;
	else if (fd >= 0)
		close(fd);
	return error;
}

static void
claim_addresses(const struct port *port, const struct claimed_addresses *addresses)
{
	((struct xdp *)port->state)->filter.claims->addresses = *addresses;
}

static int
claim(const struct port *port, enum claim_protocol protocol, uint16_t number, bool on)
{
	claims_set(((struct xdp *)port->state)->filter.claims, protocol, number, on);
	return 0;
}

static const struct port_ops ops = {
	.receive = receive,
	.transmit = transmit,
	.interrupt_fd = interrupt_fd,
	.set_interrupt = set_interrupt,
	.link = get_link,
	.rx_missed = rx_missed,
	.set_mac = set_mac,
	.set_promiscuous = set_promiscuous,
	.stop = unbind,
	.claim_addresses = claim_addresses,
	.claim = claim,
};

/*
 * A queue takes one socket, whose memory is its process's. So a successor binds its own, and is
 * handed only the link: with that gone for a moment, the kernel would answer the node's frames.
 */
static int
describe(const struct port *port, struct saver *saver, struct fault *fault)
{
	const struct xdp *xdp = port->state;

	if (xdp->redirect.interface == 0)
		return FAULT(fault, -ENODEV, "it has lost interface %s: restart it instead",
			     port->name);
	save_number(saver, xdp->redirect.interface);
	save_number(saver, -xdp->redirect.native_error);
	save_fd(saver, xdp->redirect.link);
	return 0;
}

static int
inherit(struct port *port, struct loader *legacy, struct fault *fault)
{
	struct xdp *xdp = port->state;
	const int index = load_number(legacy, INT_MAX);
	const int native_error = -(int)load_u16(legacy);
	const int link = load_fd(legacy, true);

	if (legacy_check(legacy, fault) < 0)
		return -EBADMSG;
	if (index != xdp->seen.index)
		return FAULT(fault, -ENODEV,
			     "%s is another interface there: run in the node's network namespace",
			     port->name);

	int error = redirect_inherit(&xdp->redirect, index, port->queues * LANE_SOCKETS_MAX,
				     &xdp->filter, link, native_error);

	for (unsigned int i = 0; error == 0 && i < port->queues; i++)
		error = lane_prepare(&xdp->lanes[i]);
	port->driver = "AF_XDP";
	port->interface = xdp->conf.share ? index : 0;
	return error < 0 ? af_xdp_explain(xdp->conf.device, error, fault) : 0;
}

static void
release(struct port *port)
{
	rebind(port, NULL, false);
}

static int
acquire(struct port *port, struct fault *fault)
{
	struct xdp *xdp = port->state;
	int error = redirect_enforce(&xdp->redirect);

	if (error < 0)
		return af_xdp_explain(xdp->conf.device, error, fault);
	xdp->conf.pause(xdp->conf.arg);
	error = bind_lanes(port, &xdp->seen, true, fault);
	xdp->conf.resume(xdp->conf.arg);
	return error;
}

static const struct port_handover handover = {
	.describe = describe, .release = release, .acquire = acquire};

static int
open_interface(struct port *port, const struct port_conf *conf, struct fault *fault)
{
	struct interface interface;
	int error = af_xdp_check(port->name, conf->engines, conf->mtu, &interface, fault);

	if (error < 0)
		return error;

	struct xdp *xdp = port->state = calloc(1, sizeof(*xdp));

	if (xdp == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	xdp->conf = *conf;
	xdp->promiscuous = -1;
	xdp->multicast = conf->ipv6 ? socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0) : -1;
	xdp->seen = interface;
	xdp->link_up = interface.carrier;
	xdp->fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (xdp->fd < 0)
		return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	eth_hold_number(port, xdp->fd);
	port->ops = &ops;
	port->inspect = inspect;
	port->handover = &handover;
	port->interrupts = conf->interrupts;
	port->mac = interface.mac;
	port->queues = af_xdp_lanes(&interface, conf->engines);
	port->mtu_max = XDP_MTU_MAX;
	if (conf->mtu == 0)
		port->mtu = RTE_MIN(interface.mtu, (unsigned int)XDP_MTU_MAX);
	error = pools_create(port, conf->engines, DRIVER, port->mtu, (int)rte_socket_id(), fault);
	if (error < 0)
		return error;
	for (unsigned int i = 0; i < port->queues; i++) {
		error = lane_init(&xdp->lanes[i], port->pools[i]);
		if (error < 0)
			return FAULT(fault, error, "%s",
				     error == -EMFILE ? OUT_OF_DESCRIPTORS : "out of memory");
	}
	error = conf->share ? redirect_filter_create(&xdp->filter, conf->vlan) : 0;
	if (error < 0)
		return af_xdp_explain(conf->device, error, fault);
	if (conf->legacy != NULL)
		return inherit(port, conf->legacy, fault);
	/* Said first, since it may be the last that a remote user sees. */
	if (!conf->share && af_xdp_deprives_kernel(port->name, fault))
		UMSG_LOG(WARNING, "warning: %s", fault->text);
	return bind_lanes(port, &interface, true, fault);
}

static int
af_xdp_open(struct port *port, const struct port_conf *conf, struct fault *fault)
{
	static const struct eth_traits traits = {.descriptors = 2048,
						 .explain = af_xdp_explain_driver};
	static const struct eth_traits plain;

	/* A port that is already probed, whatever its driver, hides an interface of its name. */
	if (!conf->device->needs_interface || eth_find(port))
		return eth_open(port, conf, conf->device->args,
				names_driver(port->name) ? &traits : &plain, fault);
	return open_interface(port, conf, fault);
}

static void
af_xdp_close(struct port *port, bool in_bus_scan)
{
	struct xdp *xdp = port->state;

	if (xdp == NULL) {
		eth_close(port, in_bus_scan);
		return;
	}
	for (unsigned int i = 0; i < port->queues; i++)
		lane_free(&xdp->lanes[i]);
	redirect_detach(&xdp->redirect);
	redirect_filter_free(&xdp->filter);
	if (xdp->fd >= 0)
		close(xdp->fd);
	if (xdp->promiscuous >= 0)
		close(xdp->promiscuous);
	if (xdp->multicast >= 0)
		close(xdp->multicast);
	free(xdp);
}

const struct port_kind af_xdp_kind = {af_xdp_parse, af_xdp_open, af_xdp_close};
