/* SPDX-License-Identifier: BSD-3-Clause */
#include "lower.h"

#include <unistd.h>

#include <rte_bus.h>
#include <rte_bus_vdev.h>
#include <rte_devargs.h>
#include <rte_ethdev.h>

#include "pool.h"
#include "relay.h"

#define NO_PORT RTE_MAX_ETHPORTS
#define DESCRIPTORS 1024
#define XDP_DESCRIPTORS 2048
/* What fits in a page beside the mbuf and XDP's headroom, and what veth allows under XDP. */
#define XDP_MTU_MAX 3498
#define TX_CHECKSUMS                                                                               \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |                            \
	 RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define ATTACH_MIN_DMA 1024
#define ATTACH_MIN_MEMIF 4096 /* it copies anyway, so a second mbuf must pay for itself */
#define SEE_LOG "EAL's --log-level=debug shows why"

static bool
find_port(struct lower *lower)
{
	return rte_eth_dev_get_port_by_name(lower->name, &lower->port) == 0;
}

/* A program that links this file beside the driver has a second counter. */
static void
name_vdev(struct lower *lower, const char *driver)
{
	static unsigned int named;

	do
		snprintf(lower->name, sizeof(lower->name), "%s_umsg%u", driver,
			 __atomic_fetch_add(&named, 1, __ATOMIC_RELAXED));
	while (find_port(lower));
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
plug(struct lower *lower, const char *args, struct fault *fault)
{
	char devargs[DEVICE_NAME_MAX + DEVICE_TEXT_MAX];
	struct rte_eth_dev_info info;

	snprintf(devargs, sizeof(devargs), "%s%s", lower->name, args);
	if (probe(devargs) != 0 || !find_port(lower) ||
	    rte_eth_dev_info_get(lower->port, &info) < 0)
		return FAULT(fault, -ENODEV,
			     "DPDK made no port of '%.300s': check the arguments, and that its "
			     "driver is installed and the device free; " SEE_LOG,
			     devargs);
	lower->plugged = info.device;
	return 0;
}

static int
plug_memif(struct lower *lower, const struct lower_conf *conf, struct fault *fault)
{
	char args[DEVICE_TEXT_MAX];
	const uint8_t *ip = (const uint8_t *)&conf->ip;
	int error = relay_create(&lower->relay, conf, args, sizeof(args), fault);

	if (error < 0)
		return error;
	if (conf->ip != 0)
		sprintf(strchr(args, '\0'), ",mac=02:75:%02x:%02x:%02x:%02x", ip[0], ip[1], ip[2],
			ip[3]);
	name_vdev(lower, "net_memif");
	return plug(lower, args, fault);
}

static int
plug_interface(struct lower *lower, const struct lower_conf *conf, struct fault *fault)
{
	const char *name = conf->device->name;
	struct interface interface;
	char args[DEVICE_TEXT_MAX];
	int error = device_check_interface(name, conf->engines, &interface, fault);

	if (error < 0)
		return error;
	if (conf->mtu > XDP_MTU_MAX)
		return FAULT(fault, -EINVAL, "mtu %u is more than AF_XDP carries: give %d or less",
			     conf->mtu, XDP_MTU_MAX);
	if (conf->mtu > interface.mtu)
		return FAULT(fault, -EINVAL,
			     "mtu %u is more than %s has: run `ip link set %s mtu %u`", conf->mtu,
			     name, name, conf->mtu);
	if (conf->mtu == 0)
		lower->mtu = RTE_MIN(interface.mtu, (unsigned int)XDP_MTU_MAX);
	snprintf(args, sizeof(args), ",iface=%s,queue_count=%u", name, interface.queues);
	name_vdev(lower, "net_af_xdp");
	return plug(lower, args, fault);
}

static int
find_or_plug(struct lower *lower, const struct lower_conf *conf, struct fault *fault)
{
	const struct device *device = conf->device;

	if (device->kind == DEVICE_MEMIF)
		return plug_memif(lower, conf, fault);
	memcpy(lower->name, device->name, sizeof(lower->name));
	if (find_port(lower))
		return 0;
	if (device->kind == DEVICE_NAMED)
		return plug_interface(lower, conf, fault);

	int error = plug(lower, device->args, fault);

	if (error < 0 && device->kind == DEVICE_PCI)
		device_check_pci(device->name, fault);
	return error;
}

/* Ownership hides the port from applications that walk all ports. */
static int
own(struct lower *lower, struct fault *fault)
{
	struct rte_eth_dev_owner owner = {.name = "net_umsg"};

	if (rte_eth_dev_owner_new(&owner.id) < 0 || rte_eth_dev_owner_set(lower->port, &owner) < 0)
		return FAULT(fault, -EBUSY, "port %s already has an owner: give another",
			     lower->name);
	lower->owner = owner.id;
	return 0;
}

static struct rte_eth_conf
port_conf(const struct lower *lower, const struct rte_eth_dev_info *info)
{
	struct rte_eth_conf conf = {
		/* memif reports 1,518 B, and carries whatever its buffers hold. */
		.rxmode.mtu = lower->relay != NULL ? RTE_ETHER_MTU : lower->mtu,
		.rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_CHECKSUM,
		.txmode.offloads = (lower->tx_checksum ? TX_CHECKSUMS : 0) |
				   (lower->attach_min != 0 ? RTE_ETH_TX_OFFLOAD_MULTI_SEGS : 0),
		.intr_conf.rxq = lower->interrupts,
	};
	uint64_t hashes =
		info->flow_type_rss_offloads &
		(RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV4_TCP);

	if (lower->queues > 1 && hashes != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = hashes;
	}
	return conf;
}

static int
start_port(struct lower *lower, const struct rte_eth_dev_info *info)
{
	struct rte_eth_conf conf = port_conf(lower, info);
	uint16_t rx = strcmp(info->driver_name, "net_af_xdp") == 0 ? XDP_DESCRIPTORS : DESCRIPTORS;
	uint16_t tx = rx;
	int socket = rte_eth_dev_socket_id(lower->port);
	int error = rte_eth_dev_configure(lower->port, lower->queues, lower->queues, &conf);

	if (error == 0)
		error = rte_eth_dev_adjust_nb_rx_tx_desc(lower->port, &rx, &tx);
	for (uint16_t queue = 0; error == 0 && queue < lower->queues; queue++) {
		error = rte_eth_rx_queue_setup(lower->port, queue, rx, socket, NULL,
					       lower->pools[queue]);
		if (error == 0)
			error = rte_eth_tx_queue_setup(lower->port, queue, tx, socket, NULL);
	}
	return error == 0 ? rte_eth_dev_start(lower->port) : error;
}

static int
explain_start(const struct lower_conf *conf, const struct rte_eth_dev_info *info, int error,
	      struct fault *fault)
{
	const char *name = conf->device->text;

	if (strcmp(info->driver_name, "net_af_xdp") != 0)
		return FAULT(fault, error, "cannot start %.300s: %s; " SEE_LOG, name,
			     strerror(-error));
	if (geteuid() != 0)
		return FAULT(fault, -EPERM, "cannot open AF_XDP on %.200s: run as root, or with %s",
			     name, DEVICE_XDP_CAPABILITIES);
	return FAULT(fault, error,
		     "cannot open AF_XDP on %.200s: stop any node or XDP program that has it, and "
		     "keep its MTU, and a veth peer's, to %d",
		     name, XDP_MTU_MAX);
}

/* A NIC reads an application's memory at its virtual address, which takes an IOMMU. */
static void
choose_zero_copy(struct lower *lower, const struct rte_eth_dev_info *info)
{
	if ((info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) == 0)
		return;
	if (lower->relay != NULL) {
		lower->attach_min = ATTACH_MIN_MEMIF;
	} else if (rte_dev_bus(info->device) == rte_bus_find_by_name("pci") &&
		   rte_eal_iova_mode() == RTE_IOVA_VA) {
		lower->attach_min = ATTACH_MIN_DMA;
		lower->dma_device = info->device;
	}
}

static int
set_up(struct lower *lower, const struct lower_conf *conf, struct fault *fault)
{
	struct rte_eth_dev_info info;
	int error = rte_eth_dev_info_get(lower->port, &info);

	if (error < 0 || rte_eth_macaddr_get(lower->port, &lower->mac) < 0)
		return FAULT(fault, -EIO, "port %s does not describe itself", lower->name);

	unsigned int mtu_max = RTE_MIN((unsigned int)info.max_mtu,
				       info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);

	if (lower->relay == NULL && lower->mtu > mtu_max)
		return FAULT(fault, -EINVAL, "mtu %u is more than %s carries: give %u or less",
			     lower->mtu, lower->name, mtu_max);
	/* Both ends of a memif must agree on the number of queues. */
	lower->queues = lower->relay != NULL ? 1 : RTE_MIN(info.max_rx_queues, info.max_tx_queues);
	lower->queues = RTE_MIN((unsigned int)lower->queues, conf->engines);
	lower->tx_checksum = (info.tx_offload_capa & TX_CHECKSUMS) == TX_CHECKSUMS;
	choose_zero_copy(lower, &info);
	lower->interrupts = conf->interrupts && conf->device->kind == DEVICE_PCI;
	for (unsigned int i = 0; i < conf->engines; i++) {
		lower->pools[i] = pool_create(info.driver_name, lower->mtu,
					      rte_eth_dev_socket_id(lower->port));
		if (lower->pools[i] == NULL)
			return FAULT(fault, -ENOMEM,
				     "no memory for mbufs, up to %zu MiB an engine: reserve more "
				     "hugepages with `dpdk-hugepages.py`, or raise EAL's -m",
				     pool_memory(lower->mtu) >> 20);
	}
	error = start_port(lower, &info);
	if (error < 0 && lower->interrupts) {
		/* No capability says whether a port has them. */
		lower->interrupts = false;
		error = start_port(lower, &info);
	}
	if (error < 0)
		return explain_start(conf, &info, error, fault);
	return lower->relay != NULL ? relay_start(lower->relay, lower->port, fault) : 0;
}

int
lower_open(struct lower *lower, const struct lower_conf *conf, struct fault *fault)
{
	*lower = (struct lower){.port = NO_PORT, .mtu = conf->mtu != 0 ? conf->mtu : RTE_ETHER_MTU};

	int error = find_or_plug(lower, conf, fault);

	if (error == 0)
		error = own(lower, fault);
	if (error == 0)
		error = set_up(lower, conf, fault);
	if (error < 0)
		lower_close(lower, false);
	return error;
}

void
lower_close(struct lower *lower, bool walking)
{
	bool present = lower->owner != 0 && rte_eth_dev_is_valid_port(lower->port);
	bool relayed = lower->relay != NULL;

	relay_free(lower->relay);
	if (present && !relayed)
		rte_eth_dev_stop(lower->port);
	if (present && lower->plugged == NULL) {
		/* Its queues point into the pools until it is closed, so they must stay. */
		rte_eth_dev_owner_unset(lower->port, lower->owner);
	} else {
		if (present)
			rte_eth_dev_close(lower->port);
		if (present &&
		    !(walking && rte_dev_bus(lower->plugged) == rte_bus_find_by_name("vdev")))
			rte_dev_remove(lower->plugged);
		for (unsigned int i = 0; i < ENGINES_MAX; i++)
			rte_mempool_free(lower->pools[i]);
	}
	*lower = (struct lower){.port = NO_PORT};
}
