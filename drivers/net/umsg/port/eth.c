/* SPDX-License-Identifier: BSD-3-Clause */
#include "eth.h"

#include <bus_driver.h>
#include <ethdev_driver.h>
#include <rte_bus.h>
#include <rte_bus_vdev.h>
#include <rte_devargs.h>

#include "pool.h"

#define DESCRIPTORS 1024
#define IPV6_HASHES (RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_NONFRAG_IPV6_TCP)
#define TX_CHECKSUMS                                                                               \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |                            \
	 RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define TX_TRAINS                                                                                  \
	(RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_TCP_CKSUM | RTE_ETH_TX_OFFLOAD_MULTI_SEGS)
#define RX_COALESCING                                                                              \
	(RTE_ETH_RX_OFFLOAD_TCP_LRO | RTE_ETH_RX_OFFLOAD_TCP_CKSUM | RTE_ETH_RX_OFFLOAD_SCATTER)
/* bnxt has this limit, and states none. */
#define TRAIN_MBUFS_MAX 30
/* Below this, a train would hardly have two segments. */
#define TRAIN_MBUFS_MIN 4
/* Hyper-V takes a little less than 64 KB, and its driver does not say so. */
#define TRAIN_LEN_MAX 61440
/* mlx5, which alone lets this be chosen, sets aside as much for every frame that it receives. */
#define COALESCED_LEN_MAX 16000u
#define SEE_LOG "EAL's --log-level=debug shows why"

int
eth_parse(struct device *device, struct fault *fault)
{
	const char *name = device->text;
	size_t len = strlen(name);

	if (name[0] == '[') {
		if (name[len - 1] != ']')
			return FAULT(fault, -EINVAL, "dev '%.200s' does not end with ']'", name);
		len = strcspn(++name, ",]");
		memcpy(device->args, name + len, strlen(name + len) - 1);
	}
	if (len == 0 || len >= sizeof(device->name))
		return FAULT(fault, -EINVAL, "dev '%.200s' needs a name of 1 to %d characters",
			     device->text, DEVICE_NAME_MAX - 1);
	memcpy(device->name, name, len);
	device->needs_locked_memory = true;
	return 0;
}

static struct rte_device *
device_of(const struct port *port)
{
	return rte_eth_devices[port->eth_id].device;
}

bool
eth_on_pci(const struct port *port)
{
	return rte_dev_bus(device_of(port)) == rte_bus_find_by_name("pci");
}

static bool
is_owned(uint16_t eth_id)
{
	struct rte_eth_dev_owner owner;

	return rte_eth_dev_owner_get(eth_id, &owner) == 0 && owner.id != RTE_ETH_DEV_NO_OWNER;
}

static int
compare_name(const struct rte_device *device, const void *name)
{
	return strcmp(rte_dev_name(device), name);
}

/* Some drivers name their ports otherwise, and some make several. A free one is preferred. */
bool
eth_find(struct port *port)
{
	if (rte_eth_dev_get_port_by_name(port->name, &port->eth_id) == 0)
		return true;

	const struct rte_bus *pci = rte_bus_find_by_name("pci");
	const struct rte_device *device =
		pci != NULL ? pci->find_device(NULL, compare_name, port->name) : NULL;
	bool found = false;
	uint16_t each;

	if (device == NULL)
		return false;
	RTE_ETH_FOREACH_DEV_OF(each, device)
	{
		if (!found || is_owned(port->eth_id))
			port->eth_id = each;
		found = true;
	}
	return found;
}

/*
 * On Azure an accelerated function gets only some of the frames, and is owned by a port with the
 * same MAC that gets all of them.
 */
static void
follow_owner(struct port *port)
{
	struct rte_ether_addr ours, theirs;
	uint16_t each;

	if (!eth_on_pci(port) || !is_owned(port->eth_id) ||
	    rte_eth_macaddr_get(port->eth_id, &ours) < 0)
		return;
	RTE_ETH_FOREACH_DEV(each) {
		const char *driver = rte_driver_name(rte_dev_driver(rte_eth_devices[each].device));

		if ((strcmp(driver, "net_netvsc") == 0 || strcmp(driver, "net_failsafe") == 0) &&
		    rte_eth_macaddr_get(each, &theirs) == 0 &&
		    rte_is_same_ether_addr(&ours, &theirs))
			port->eth_id = each;
	}
}

/* A program that links this file beside the driver has a second counter. */
void
eth_name_vdev(struct port *port, const char *driver)
{
	static unsigned int named;

	do
		snprintf(port->name, sizeof(port->name), "%s_umsg%u", driver,
			 __atomic_fetch_add(&named, 1, __ATOMIC_RELAXED));
	while (eth_find(port));
}

void
eth_hold_number(struct port *port, int fd)
{
	char name[RTE_ETH_NAME_MAX_LEN];

	snprintf(name, sizeof(name), "umsg_lower_%d", fd);
	port->eth_placeholder = rte_eth_dev_allocate(name);
}

/* rte_dev_probe() of DPDK 24.11 takes 127 bytes, which a vdev that names a path soon passes. */
static int
probe(const char *devargs)
{
	struct rte_devargs parsed = {0};
	int error = rte_devargs_parse(&parsed, devargs);

	if (error == 0)
		error = parsed.bus == rte_bus_find_by_name("vdev")
				? rte_vdev_init(parsed.name, parsed.args)
				: rte_dev_probe(devargs);
	rte_devargs_reset(&parsed);
	return error;
}

static int
plug(struct port *port, const char *args, struct fault *fault)
{
	char devargs[DEVICE_NAME_MAX + DEVICE_TEXT_MAX];

	snprintf(devargs, sizeof(devargs), "%s%s", port->name, args);
	if (probe(devargs) != 0 || !eth_find(port))
		return FAULT(fault, -ENODEV,
			     "DPDK made no port of '%.300s': check the arguments, and that its "
			     "driver is installed and the device free; " SEE_LOG,
			     devargs);
	port->eth_plugged = device_of(port);
	return 0;
}

/* Ownership hides the port from applications that walk all ports. */
static int
own(struct port *port, struct fault *fault)
{
	struct rte_eth_dev_owner owner = {.name = "net_umsg"};

	if (rte_eth_dev_owner_new(&owner.id) < 0 || rte_eth_dev_owner_set(port->eth_id, &owner) < 0)
		return FAULT(fault, -EBUSY, "port %s already has an owner: give another",
			     port->name);
	port->eth_owner = owner.id;
	return 0;
}

static uint16_t
device_mtu(const struct port *port, const struct eth_traits *traits)
{
	return RTE_MAX(port->mtu, traits->device_mtu);
}

uint64_t
eth_hash_types(const struct rte_eth_dev_info *info)
{
	return info->flow_type_rss_offloads &
	       (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV4_TCP);
}

static struct rte_eth_conf
eth_conf(const struct port *port, const struct rte_eth_dev_info *info,
	 const struct eth_traits *traits, bool ipv6)
{
	struct rte_eth_conf conf = {
		.rxmode.mtu = traits->any_mtu ? RTE_ETHER_MTU : device_mtu(port, traits),
		.rxmode.offloads =
			(info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_CHECKSUM) | traits->rx_offloads,
		.txmode.offloads = (port->tx_checksum ? TX_CHECKSUMS : 0) |
				   (port->attach_min != 0 ? RTE_ETH_TX_OFFLOAD_MULTI_SEGS : 0),
		.intr_conf.rxq = port->interrupts,
		.intr_conf.rmv = traits->removal_event,
	};
	uint64_t hashes =
		eth_hash_types(info) | (ipv6 ? info->flow_type_rss_offloads & IPV6_HASHES : 0);

	if (port->tcp_trains.len != 0)
		conf.txmode.offloads |=
			TX_TRAINS | (info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM);
	if (port->coalesces) {
		conf.rxmode.offloads |= RX_COALESCING;
		conf.rxmode.max_lro_pkt_size = RTE_MIN(info->max_lro_pkt_size, COALESCED_LEN_MAX);
	}
	if (port->queues > 1 && hashes != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = hashes;
	}
	return conf;
}

static int
configure(const struct port *port, const struct eth_traits *traits, bool ipv6)
{
	struct rte_eth_dev_info info;
	int error = rte_eth_dev_info_get(port->eth_id, &info);

	if (error < 0)
		return error;

	struct rte_eth_conf conf = eth_conf(port, &info, traits, ipv6);
	uint16_t rx = traits->descriptors != 0 ? traits->descriptors : DESCRIPTORS;
	uint16_t tx = rx;
	int socket = rte_eth_dev_socket_id(port->eth_id);

	error = rte_eth_dev_configure(port->eth_id, port->queues, port->queues, &conf);
	if (error == 0)
		error = rte_eth_dev_adjust_nb_rx_tx_desc(port->eth_id, &rx, &tx);
	for (uint16_t queue = 0; error == 0 && queue < port->queues; queue++) {
		error = rte_eth_rx_queue_setup(port->eth_id, queue, rx, socket, NULL,
					       port->pools[queue]);
		if (error == 0)
			error = rte_eth_tx_queue_setup(port->eth_id, queue, tx, socket, NULL);
	}
	return error;
}

static int
refuse_mtu(const struct port *port, unsigned int most, struct fault *fault)
{
	return FAULT(fault, -EINVAL, "mtu %u is more than %s carries: give %u or less", port->mtu,
		     port->name, most);
}

static int
set_mtu(const struct port *port, const struct eth_traits *traits, struct fault *fault)
{
	int error = rte_eth_dev_set_mtu(port->eth_id, device_mtu(port, traits));

	if (error == -ENOTSUP && traits->only_set_mtu && port->mtu > RTE_ETHER_MTU)
		return refuse_mtu(port, RTE_ETHER_MTU, fault);
	/* A VF's host may forbid the call, and every device carries this much without it. */
	if (error == 0 || error == -ENOTSUP || port->mtu <= RTE_ETHER_MTU)
		return 0;
	return FAULT(fault, error, "%s does not take mtu %u: %s; give a lower one", port->name,
		     port->mtu, strerror(-error));
}

int
eth_start(const struct port *port, const struct port_conf *conf, const struct eth_traits *traits,
	  struct fault *fault)
{
	/* A node that shares may get an IPv6 address from the kernel at any time. */
	int error = configure(port, traits, conf->ipv6 || conf->share);

	if (error == 0 && traits->set_mtu && set_mtu(port, traits, fault) < 0)
		return -EINVAL;
	if (error == 0)
		error = rte_eth_dev_start(port->eth_id);
	if (error < 0 && traits->explain != NULL)
		return traits->explain(conf->device, error, fault);
	if (error < 0)
		return FAULT(fault, error, "cannot start %.300s: %s; " SEE_LOG, conf->device->text,
			     strerror(-error));
	/* A driver that lacks the call has no such filter. */
	error = conf->ipv6 ? rte_eth_allmulticast_enable(port->eth_id) : 0;
	if (error < 0 && error != -ENOTSUP)
		UMSG_LOG(WARNING,
			 "%s will not receive multicast (%s), so IPv6 neighbours may not find the "
			 "node: on a VF, have the host trust it",
			 port->name, strerror(-error));
	return 0;
}

/* As ethdev reckons it: a driver that states both knows its own overhead, and gve's has no CRC. */
static unsigned int
largest_mtu(const struct rte_eth_dev_info *info)
{
	if (info->max_mtu != UINT16_MAX && info->max_rx_pktlen > info->max_mtu)
		return info->max_mtu;
	return RTE_MIN((unsigned int)info->max_mtu,
		       info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
}

bool
eth_can_segment(const struct rte_eth_dev_info *info)
{
	return (info->tx_offload_capa & TX_TRAINS) == TX_TRAINS &&
	       info->tx_desc_lim.nb_seg_max >= TRAIN_MBUFS_MIN;
}

int
eth_set_up(struct port *port, const struct port_conf *conf, const struct eth_traits *traits,
	   struct fault *fault)
{
	struct rte_eth_dev_info info;
	int error = rte_eth_dev_info_get(port->eth_id, &info);

	if (error < 0 || rte_eth_macaddr_get(port->eth_id, &port->mac) < 0)
		return FAULT(fault, -EIO, "port %s does not describe itself", port->name);

	unsigned int mtu_max = traits->any_mtu ? PORT_MTU_MAX : largest_mtu(&info);

	if (port->mtu > mtu_max && (conf->mtu != 0 || mtu_max < PORT_MTU_MIN))
		return refuse_mtu(port, mtu_max, fault);
	port->mtu = RTE_MIN((unsigned int)port->mtu, mtu_max);
	port->queues = traits->one_queue ? 1 : RTE_MIN(info.max_rx_queues, info.max_tx_queues);
	port->queues = RTE_MIN((unsigned int)port->queues, conf->engines);
	port->hashes_ports =
		port->queues > 1 && (eth_hash_types(&info) & RTE_ETH_RSS_NONFRAG_IPV4_UDP) != 0;
	port->tx_checksum = (info.tx_offload_capa & TX_CHECKSUMS) == TX_CHECKSUMS;
	if ((info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) != 0)
		port->attach_min = traits->attach_min;
	if (traits->segments)
		port->tcp_trains = (struct train_limits){
			TRAIN_LEN_MAX, RTE_MIN(info.tx_desc_lim.nb_seg_max, TRAIN_MBUFS_MAX)};
	port->coalesces =
		traits->coalesces && (info.rx_offload_capa & RX_COALESCING) == RX_COALESCING;
	port->interrupts = conf->interrupts && traits->interrupts;
	error = pools_create(port, conf->engines, info.driver_name, device_mtu(port, traits),
			     rte_eth_dev_socket_id(port->eth_id), fault);
	if (error < 0)
		return error;
	error = eth_start(port, conf, traits, fault);
	/* No capability says whether a port has them. One without fails, or gives no descriptor. */
	if (error < 0 && port->interrupts) {
		port->interrupts = false;
		error = eth_start(port, conf, traits, fault);
	}
	if (error == 0 && port->interrupts)
		port->interrupts = rte_eth_dev_rx_intr_ctl_q_get_fd(port->eth_id, 0) >= 0;
	return error;
}

static int
interrupt_fd(const struct port *port, uint16_t queue)
{
	return rte_eth_dev_rx_intr_ctl_q_get_fd(port->eth_id, queue);
}

static int
set_interrupt(const struct port *port, uint16_t queue, bool on)
{
	return (on ? rte_eth_dev_rx_intr_enable : rte_eth_dev_rx_intr_disable)(port->eth_id, queue);
}

static struct rte_eth_link
get_link(const struct port *port)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(port->eth_id, &link) == 0 ? link : (struct rte_eth_link){0};
}

static uint64_t
rx_missed(const struct port *port)
{
	struct rte_eth_stats stats;

	return rte_eth_stats_get(port->eth_id, &stats) == 0 ? stats.imissed + stats.rx_nombuf : 0;
}

static int
set_mac(const struct port *port, struct rte_ether_addr *mac)
{
	int error = rte_eth_dev_default_mac_addr_set(port->eth_id, mac);

	/* A port that takes every frame need not know. */
	return error == -ENOTSUP && rte_eth_promiscuous_get(port->eth_id) == 1 ? 0 : error;
}

static int
set_promiscuous(const struct port *port, bool on)
{
	return (on ? rte_eth_promiscuous_enable : rte_eth_promiscuous_disable)(port->eth_id);
}

static void
stop(const struct port *port)
{
	rte_eth_dev_stop(port->eth_id);
}

const struct port_ops eth_ops = {
	.interrupt_fd = interrupt_fd,
	.set_interrupt = set_interrupt,
	.link = get_link,
	.rx_missed = rx_missed,
	.set_mac = set_mac,
	.set_promiscuous = set_promiscuous,
	.stop = stop,
};

int
eth_acquire(struct port *port, const char *args, struct fault *fault)
{
	int error = eth_find(port) ? 0 : plug(port, args, fault);

	if (error < 0)
		return error;
	follow_owner(port);
	error = own(port, fault);
	/*
	 * A port is announced before it can be owned, and testpmd configures whatever it has been
	 * told of. For the application, this one ends here.
	 */
	if (error == 0 && port->eth_plugged != NULL)
		rte_eth_dev_callback_process(&rte_eth_devices[port->eth_id], RTE_ETH_EVENT_DESTROY,
					     NULL);
	return error;
}

int
eth_open(struct port *port, const struct port_conf *conf, const char *args,
	 const struct eth_traits *traits, struct fault *fault)
{
	int error = eth_acquire(port, args, fault);

	port->ops = &eth_ops;
	return error < 0 ? error : eth_set_up(port, conf, traits, fault);
}

static void
remove_unless_shared(struct rte_device *device)
{
	if (rte_eth_find_next_of(0, device) == RTE_MAX_ETHPORTS)
		rte_dev_remove(device);
}

void
eth_unplug(struct port *port)
{
	struct rte_device *device = device_of(port);

	/* A dead device may refuse to stop, and ethdev closes no port that it takes for started. */
	rte_eth_devices[port->eth_id].data->dev_started = 0;
	rte_eth_dev_close(port->eth_id);
	remove_unless_shared(device);
	port->eth_owner = 0;
	port->eth_plugged = NULL;
}

void
eth_close(struct port *port, bool in_bus_scan)
{
	if (port->eth_owner == 0 || !rte_eth_dev_is_valid_port(port->eth_id))
		return;
	stop(port);
	if (port->eth_plugged == NULL) {
		rte_eth_dev_owner_unset(port->eth_id, port->eth_owner);
		/* Its queues point into the pools until it is closed, so they must stay. */
		memset(port->pools, 0, sizeof(port->pools));
		return;
	}
	rte_eth_dev_close(port->eth_id);
	if (!in_bus_scan || rte_dev_bus(port->eth_plugged) != rte_bus_find_by_name("vdev"))
		remove_unless_shared(port->eth_plugged);
}
