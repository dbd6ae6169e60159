/* SPDX-License-Identifier: BSD-3-Clause */
/* net_umsg as DPDK sees it: a virtual device with one port. */
#include <bus_vdev_driver.h>
#include <ethdev_driver.h>
#include <ethdev_vdev.h>
#include <rte_version.h>

#include "face.h"
#include "log.h"
#include "rte_pmd_umsg.h"
#include "telemetry.h"
#include "xstats.h"

#define EXPORTED __attribute__((visibility("default")))

RTE_LOG_REGISTER(umsg_logtype, pmd.net.umsg, NOTICE);

struct port {
	struct node *node;
	struct rte_mempool *pool;
	struct rte_ether_addr mac;
	bool mtu_chosen;
	bool walking; /* the vdev bus is closing it */
	struct rte_eth_stats stats_base;
	struct xstats_base xstats_base;
};

static struct port *
port_of(const struct rte_eth_dev *dev)
{
	return dev->data->dev_private;
}

static struct node *
node_of(const struct rte_eth_dev *dev)
{
	return port_of(dev)->node;
}

static int
dev_infos_get(struct rte_eth_dev *dev __rte_unused, struct rte_eth_dev_info *info)
{
	info->max_mac_addrs = 1;
	info->max_rx_queues = 1;
	info->max_tx_queues = 1;
	info->max_mtu = FACE_MTU_MAX;
	info->max_rx_pktlen = FACE_FRAME_MAX;
	info->rx_offload_capa = RTE_ETH_RX_OFFLOAD_SCATTER;
	info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	return 0;
}

static int
mtu_set(struct rte_eth_dev *dev, uint16_t mtu)
{
	port_of(dev)->mtu_chosen = true;
	node_of(dev)->face->mtu = mtu;
	return 0;
}

static int
dev_configure(struct rte_eth_dev *dev)
{
	if (dev->data->dev_conf.intr_conf.rxq)
		return -ENOTSUP;
	/* ethdev puts in 1500 for an application that names no MTU. */
	if (dev->data->mtu == RTE_ETHER_MTU && !port_of(dev)->mtu_chosen)
		dev->data->mtu = FACE_MTU_MAX;
	node_of(dev)->face->mtu = dev->data->mtu;
	dev->data->scattered_rx = 1;
	return 0;
}

static int
rx_queue_setup(struct rte_eth_dev *dev, uint16_t queue, uint16_t descriptors __rte_unused,
	       unsigned int socket __rte_unused, const struct rte_eth_rxconf *conf __rte_unused,
	       struct rte_mempool *pool)
{
	if (rte_pktmbuf_data_room_size(pool) < RTE_PKTMBUF_HEADROOM + RTE_ETHER_MIN_LEN)
		return -EINVAL;
	port_of(dev)->pool = pool;
	dev->data->rx_queues[queue] = node_of(dev)->face;
	return 0;
}

static int
tx_queue_setup(struct rte_eth_dev *dev, uint16_t queue, uint16_t descriptors __rte_unused,
	       unsigned int socket __rte_unused, const struct rte_eth_txconf *conf __rte_unused)
{
	dev->data->tx_queues[queue] = node_of(dev)->face;
	return 0;
}

static void
set_queue_states(struct rte_eth_dev *dev, uint8_t state)
{
	memset(dev->data->rx_queue_state, state, dev->data->nb_rx_queues);
	memset(dev->data->tx_queue_state, state, dev->data->nb_tx_queues);
}

static int
dev_start(struct rte_eth_dev *dev)
{
	face_start(node_of(dev)->face, dev->data->nb_rx_queues > 0 ? port_of(dev)->pool : NULL);
	set_queue_states(dev, RTE_ETH_QUEUE_STATE_STARTED);
	return 0;
}

static int
dev_stop(struct rte_eth_dev *dev)
{
	face_stop(node_of(dev)->face);
	set_queue_states(dev, RTE_ETH_QUEUE_STATE_STOPPED);
	return 0;
}

static int
dev_close(struct rte_eth_dev *dev)
{
	node_destroy(node_of(dev), port_of(dev)->walking);
	dev->data->mac_addrs = NULL; /* freed with the rest of the port */
	return 0;
}

static int
link_update(struct rte_eth_dev *dev, int wait __rte_unused)
{
	struct rte_eth_link link = node_link(node_of(dev));

	if (!dev->data->dev_started)
		link.link_status = RTE_ETH_LINK_DOWN;
	return rte_eth_linkstatus_set(dev, &link);
}

static int
promiscuous_enable(struct rte_eth_dev *dev)
{
	return node_set_promiscuous(node_of(dev), true);
}

static int
promiscuous_disable(struct rte_eth_dev *dev)
{
	return node_set_promiscuous(node_of(dev), false);
}

static int
mac_addr_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	return node_set_mac(node_of(dev), mac);
}

static struct rte_eth_stats
stats_since_probe(struct node *node)
{
	const struct face *face = node->face;
	struct rte_eth_stats stats = {
		.ipackets = face->rx.packets,
		.ibytes = face->rx.bytes,
		.ierrors = face->rx.errors,
		.opackets = face->tx.packets,
		.obytes = face->tx.bytes,
		/* What the lower port misses, the link repairs. */
		.imissed = face->link == NULL ? node_rx_missed(node) : 0,
	};

	FOREACH_WORKER(worker, node) {
		stats.imissed += face->lanes[worker->index].count.drop_rx_full;
		stats.oerrors += face->lanes[worker->index].count.drop_tx_too_long;
	}
	return stats;
}

static int
stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	const struct rte_eth_stats *base = &port_of(dev)->stats_base;
	struct rte_eth_stats all = stats_since_probe(node_of(dev));

	stats->q_ipackets[0] = stats->ipackets = all.ipackets - base->ipackets;
	stats->q_ibytes[0] = stats->ibytes = all.ibytes - base->ibytes;
	stats->q_opackets[0] = stats->opackets = all.opackets - base->opackets;
	stats->q_obytes[0] = stats->obytes = all.obytes - base->obytes;
	stats->ierrors = all.ierrors - base->ierrors;
	stats->imissed = all.imissed - base->imissed;
	stats->oerrors = all.oerrors - base->oerrors;
	return 0;
}

static int
stats_reset(struct rte_eth_dev *dev)
{
	port_of(dev)->stats_base = stats_since_probe(node_of(dev));
	return 0;
}

static int
xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int max)
{
	return xstats_read(node_of(dev), &port_of(dev)->xstats_base, names, NULL, max);
}

static int
xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *values, unsigned int max)
{
	return xstats_read(node_of(dev), &port_of(dev)->xstats_base, NULL, values, max);
}

static int
xstats_reset(struct rte_eth_dev *dev)
{
	xstats_rebase(node_of(dev), &port_of(dev)->xstats_base);
	return stats_reset(dev);
}

static const struct eth_dev_ops ops = {
	.dev_infos_get = dev_infos_get,
	.dev_configure = dev_configure,
	.rx_queue_setup = rx_queue_setup,
	.tx_queue_setup = tx_queue_setup,
	.dev_start = dev_start,
	.dev_stop = dev_stop,
	.dev_close = dev_close,
	.link_update = link_update,
	.mtu_set = mtu_set,
	.promiscuous_enable = promiscuous_enable,
	.promiscuous_disable = promiscuous_disable,
	.mac_addr_set = mac_addr_set,
	.stats_get = stats_get,
	.stats_reset = stats_reset,
	.xstats_get_names = xstats_get_names,
	.xstats_get = xstats_get,
	.xstats_reset = xstats_reset,
};

/* The driver SDK changes with each release of DPDK. */
static int
check_release(struct fault *fault)
{
	if (rte_version_year() == RTE_VER_YEAR && rte_version_month() == RTE_VER_MONTH)
		return 0;
	return FAULT(fault, -ENOTSUP, "built for DPDK %d.%02d and loaded by %s: rebuild it",
		     RTE_VER_YEAR, RTE_VER_MONTH, rte_version());
}

/*
 * A port is announced before it can be owned, and testpmd configures whatever it has been told of.
 * For the application, the lower port ends here.
 */
static void
withdraw(const struct lower *lower)
{
	if (lower->plugged != NULL)
		rte_eth_dev_callback_process(&rte_eth_devices[lower->port], RTE_ETH_EVENT_DESTROY,
					     NULL);
}

static int
create_port(struct rte_vdev_device *vdev, struct fault *fault)
{
	const char *args = rte_vdev_device_args(vdev);
	struct settings settings;
	int error = settings_parse(&settings, args != NULL ? args : "", fault);

	if (error < 0)
		return error;

	/* Before the lower port, so that this one has the number that the user expects. */
	struct rte_eth_dev *dev = rte_eth_vdev_allocate(vdev, sizeof(struct port));

	if (dev == NULL)
		return FAULT(fault, -ENOMEM, "no room for another port");
	error = node_create(&port_of(dev)->node, &settings, fault);
	if (error < 0) {
		rte_eth_dev_release_port(dev);
		return error;
	}
	port_of(dev)->mac = node_of(dev)->lower.mac;
	dev->data->mac_addrs = &port_of(dev)->mac;
	dev->data->mtu = FACE_MTU_MAX;
	dev->data->dev_flags |= RTE_ETH_DEV_AUTOFILL_QUEUE_XSTATS;
	dev->dev_ops = &ops;
	dev->rx_pkt_burst = face_receive;
	dev->tx_pkt_burst = face_transmit;
	node_of(dev)->face->port = dev->data->port_id;
	withdraw(&node_of(dev)->lower);
	telemetry_register();
	rte_eth_dev_probing_finish(dev);
	return 0;
}

static int
probe(struct rte_vdev_device *vdev)
{
	struct fault fault;

	/* A secondary process, such as dpdk-proc-info, runs without seeing this port. */
	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return 0;

	int error = check_release(&fault);

	if (error == 0)
		error = create_port(vdev, &fault);
	if (error < 0)
		UMSG_LOG(ERR, "%s", fault.text);
	return error;
}

static int
remove_device(struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocated(rte_vdev_device_name(vdev));

	if (dev == NULL || rte_eal_process_type() != RTE_PROC_PRIMARY)
		return 0;
	port_of(dev)->walking = true;
	if (dev->data->dev_started)
		rte_eth_dev_stop(dev->data->port_id);
	return rte_eth_dev_close(dev->data->port_id);
}

static struct node *
node_of_port(uint16_t port_id)
{
	if (!rte_eth_dev_is_valid_port(port_id) || rte_eth_devices[port_id].dev_ops != &ops)
		return NULL;
	return node_of(&rte_eth_devices[port_id]);
}

EXPORTED int
rte_pmd_umsg_inline(uint16_t port_id, struct rte_umsg_conf *conf)
{
	struct node *node = node_of_port(port_id);

	if (node == NULL)
		return -ENODEV;
	if (node->serviced || node->settings.engines > 1)
		return -EBUSY;
	conf->step = worker_step_inline;
	conf->step_arg = node->workers;
	return 0;
}

EXPORTED int
rte_pmd_umsg_step(uint16_t port_id)
{
	struct node *node = node_of_port(port_id);
	bool worked = false;

	if (node == NULL)
		return -ENODEV;
	FOREACH_WORKER(worker, node)
		worked |= worker_try_step(worker);
	return worked;
}

static struct rte_vdev_driver driver = {.probe = probe, .remove = remove_device};

RTE_PMD_REGISTER_VDEV(net_umsg, driver);
RTE_PMD_REGISTER_PARAM_STRING(
	net_umsg,
	"dev=<device> ip=<address>/<length> name=<node> group=<group> "
	"gateway=<address> peer=<address> mtu=<int> vlan=<int> engines=<int> "
	"poll=<0|1> pinned_memory=<MiB> user_memory=<MiB> user_endpoints=<int> peers=<int> "
	"active_peers=<int> tcp_connections=<int> tcp_active=<int>");
