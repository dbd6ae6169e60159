/* SPDX-License-Identifier: BSD-3-Clause */
#include "eth.h"

#include <ethdev_driver.h>
#include <rte_bus.h>
#include <rte_bus_vdev.h>
#include <rte_devargs.h>

#include "pool.h"

#define DESCRIPTORS 1024
#define TX_CHECKSUMS                                                                               \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |                            \
	 RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define ATTACH_MIN_DMA 1024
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

bool
eth_find(struct port *port)
{
	return rte_eth_dev_get_port_by_name(port->name, &port->eth_id) == 0;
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
	port->eth_plugged = rte_eth_devices[port->eth_id].device;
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

static struct rte_eth_conf
eth_conf(const struct port *port, const struct rte_eth_dev_info *info,
	 const struct eth_traits *traits)
{
	struct rte_eth_conf conf = {
		.rxmode.mtu = traits->any_mtu ? RTE_ETHER_MTU : port->mtu,
		.rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_CHECKSUM,
		.txmode.offloads = (port->tx_checksum ? TX_CHECKSUMS : 0) |
				   (port->attach_min != 0 ? RTE_ETH_TX_OFFLOAD_MULTI_SEGS : 0),
		.intr_conf.rxq = port->interrupts,
	};
	uint64_t hashes =
		info->flow_type_rss_offloads &
		(RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV4_TCP);

	if (port->queues > 1 && hashes != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = hashes;
	}
	return conf;
}

static int
start_port(struct port *port, const struct rte_eth_dev_info *info, const struct eth_traits *traits)
{
	struct rte_eth_conf conf = eth_conf(port, info, traits);
	uint16_t rx = traits->descriptors != 0 ? traits->descriptors : DESCRIPTORS;
	uint16_t tx = rx;
	int socket = rte_eth_dev_socket_id(port->eth_id);
	int error = rte_eth_dev_configure(port->eth_id, port->queues, port->queues, &conf);

	if (error == 0)
		error = rte_eth_dev_adjust_nb_rx_tx_desc(port->eth_id, &rx, &tx);
	for (uint16_t queue = 0; error == 0 && queue < port->queues; queue++) {
		error = rte_eth_rx_queue_setup(port->eth_id, queue, rx, socket, NULL,
					       port->pools[queue]);
		if (error == 0)
			error = rte_eth_tx_queue_setup(port->eth_id, queue, tx, socket, NULL);
	}
	return error == 0 ? rte_eth_dev_start(port->eth_id) : error;
}

/* A NIC reads an application's memory at its virtual address, which takes an IOMMU. */
static void
choose_zero_copy(struct port *port, const struct rte_eth_dev_info *info,
		 const struct eth_traits *traits)
{
	if ((info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) == 0)
		return;
	port->attach_min = traits->attach_min;
	if (rte_dev_bus(info->device) == rte_bus_find_by_name("pci") &&
	    rte_eal_iova_mode() == RTE_IOVA_VA) {
		port->attach_min = ATTACH_MIN_DMA;
		port->dma_device = info->device;
	}
}

static int
set_up(struct port *port, const struct port_conf *conf, const struct eth_traits *traits,
       struct fault *fault)
{
	struct rte_eth_dev_info info;
	int error = rte_eth_dev_info_get(port->eth_id, &info);

	if (error < 0 || rte_eth_macaddr_get(port->eth_id, &port->mac) < 0)
		return FAULT(fault, -EIO, "port %s does not describe itself", port->name);

	unsigned int mtu_max = RTE_MIN((unsigned int)info.max_mtu,
				       info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);

	if (!traits->any_mtu && port->mtu > mtu_max)
		return FAULT(fault, -EINVAL, "mtu %u is more than %s carries: give %u or less",
			     port->mtu, port->name, mtu_max);
	port->queues = traits->one_queue ? 1 : RTE_MIN(info.max_rx_queues, info.max_tx_queues);
	port->queues = RTE_MIN((unsigned int)port->queues, conf->engines);
	port->tx_checksum = (info.tx_offload_capa & TX_CHECKSUMS) == TX_CHECKSUMS;
	choose_zero_copy(port, &info, traits);
	port->interrupts = conf->interrupts && traits->interrupts;
	for (unsigned int i = 0; i < conf->engines; i++) {
		port->pools[i] = pool_create(info.driver_name, port->mtu,
					     rte_eth_dev_socket_id(port->eth_id));
		if (port->pools[i] == NULL)
			return FAULT(fault, -ENOMEM,
				     "no memory for mbufs, up to %zu MiB an engine: reserve more "
				     "hugepages with `dpdk-hugepages.py`, or raise EAL's -m",
				     pool_memory(port->mtu) >> 20);
	}
	error = start_port(port, &info, traits);
	if (error < 0 && port->interrupts) {
		/* No capability says whether a port has them. */
		port->interrupts = false;
		error = start_port(port, &info, traits);
	}
	if (error < 0 && traits->explain != NULL)
		return traits->explain(conf->device, error, fault);
	if (error < 0)
		return FAULT(fault, error, "cannot start %.300s: %s; " SEE_LOG, conf->device->text,
			     strerror(-error));
	return 0;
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

static const struct port_ops ops = {
	.interrupt_fd = interrupt_fd,
	.set_interrupt = set_interrupt,
	.link = get_link,
	.rx_missed = rx_missed,
	.set_mac = set_mac,
	.set_promiscuous = set_promiscuous,
	.stop = stop,
};

int
eth_open(struct port *port, const struct port_conf *conf, const char *args,
	 const struct eth_traits *traits, struct fault *fault)
{
	int error = eth_find(port) ? 0 : plug(port, args, fault);

	port->ops = &ops;
	if (error == 0)
		error = own(port, fault);
	if (error == 0)
		error = set_up(port, conf, traits, fault);
	/*
	 * A port is announced before it can be owned, and testpmd configures whatever it has been
	 * told of. For the application, this one ends here.
	 */
	if (error == 0 && port->eth_plugged != NULL)
		rte_eth_dev_callback_process(&rte_eth_devices[port->eth_id], RTE_ETH_EVENT_DESTROY,
					     NULL);
	return error;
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
		rte_dev_remove(port->eth_plugged);
}
