/* SPDX-License-Identifier: BSD-3-Clause */
/* net_umsg as DPDK sees it: a virtual device with one port. */
#include <bus_vdev_driver.h>
#include <ethdev_vdev.h>
#include <rte_version.h>

#include "daemon.h"
#include "instance.h"
#include "node/holes.h"
#include "node/pause.h"
#include "observe/telemetry.h"
#include "rte_pmd_umsg.h"

#define XSTATS_MAX 256
#define EXPORTED __attribute__((visibility("default")))

struct dev_private {
	struct instance instance;
	struct rte_mempool *pool;
	bool mtu_chosen;
	bool in_bus_scan; /* the vdev bus is closing it */
	/* The values at the last reset: */
	struct rte_eth_stats stats_base;
	uint64_t xstats_base[XSTATS_MAX];
};

/* For the next device that is probed. */
static struct umsg_daemon *next_daemon;

static struct dev_private *
private_of(const struct rte_eth_dev *dev)
{
	return dev->data->dev_private;
}

static struct node *
node_of(const struct rte_eth_dev *dev)
{
	return &private_of(dev)->instance.node;
}

static struct queues *
queues_of(const struct rte_eth_dev *dev)
{
	return &private_of(dev)->instance.queues;
}

static int
dev_infos_get(struct rte_eth_dev *dev __rte_unused, struct rte_eth_dev_info *info)
{
	info->max_mac_addrs = 1;
	info->max_rx_queues = 1;
	info->max_tx_queues = 1;
	info->max_mtu = ETHDEV_MTU_MAX;
	info->max_rx_pktlen = ETHDEV_FRAME_MAX;
	info->rx_offload_capa = RTE_ETH_RX_OFFLOAD_SCATTER;
	info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	return 0;
}

static int
mtu_set(struct rte_eth_dev *dev, uint16_t mtu __rte_unused)
{
	private_of(dev)->mtu_chosen = true;
	return 0;
}

static int
dev_configure(struct rte_eth_dev *dev)
{
	if (dev->data->dev_conf.intr_conf.rxq)
		return -ENOTSUP;
	/* ethdev puts in 1500 for an application that names no MTU. */
	if (dev->data->mtu == RTE_ETHER_MTU && !private_of(dev)->mtu_chosen)
		dev->data->mtu = ETHDEV_MTU_MAX;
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
	private_of(dev)->pool = pool;
	dev->data->rx_queues[queue] = queues_of(dev);
	return 0;
}

static int
tx_queue_setup(struct rte_eth_dev *dev, uint16_t queue, uint16_t descriptors __rte_unused,
	       unsigned int socket __rte_unused, const struct rte_eth_txconf *conf __rte_unused)
{
	dev->data->tx_queues[queue] = queues_of(dev);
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
	queues_start(queues_of(dev), dev->data->nb_rx_queues > 0 ? private_of(dev)->pool : NULL);
	set_queue_states(dev, RTE_ETH_QUEUE_STATE_STARTED);
	return 0;
}

static int
dev_stop(struct rte_eth_dev *dev)
{
	queues_stop(queues_of(dev));
	set_queue_states(dev, RTE_ETH_QUEUE_STATE_STOPPED);
	return 0;
}

static int
dev_close(struct rte_eth_dev *dev)
{
	instance_stop(&private_of(dev)->instance, private_of(dev)->in_bus_scan);
	dev->data->mac_addrs = NULL; /* freed with the rest of the port */
	return 0;
}

static int
link_update(struct rte_eth_dev *dev, int wait __rte_unused)
{
	struct node *node = node_of(dev);

	pthread_mutex_lock(&node->lock);

	struct rte_eth_link link = node->port.ops->link(&node->port);

	pthread_mutex_unlock(&node->lock);
	if (!dev->data->dev_started)
		link.link_status = RTE_ETH_LINK_DOWN;
	return rte_eth_linkstatus_set(dev, &link);
}

static int
set_promiscuous(struct rte_eth_dev *dev, bool on)
{
	struct node *node = node_of(dev);

	/* The link has no filter, and the port's traffic is not its own. */
	if (queues_of(dev)->link != NULL)
		return 0;
	pthread_mutex_lock(&node->lock);

	int error = port_set_promiscuous(&node->port, on);

	pthread_mutex_unlock(&node->lock);
	/* If the port cannot turn it off, the queues filter. */
	if (error != 0 && on)
		return error;
	__atomic_store_n(&queues_of(dev)->promiscuous, on, __ATOMIC_RELAXED);
	return 0;
}

static int
promiscuous_enable(struct rte_eth_dev *dev)
{
	return set_promiscuous(dev, true);
}

static int
promiscuous_disable(struct rte_eth_dev *dev)
{
	return set_promiscuous(dev, false);
}

static int
mac_addr_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	struct node *node = node_of(dev);

	if (rte_is_same_ether_addr(mac, &node->port.mac))
		return 0;
	workers_pause(node);

	int error = port_set_mac(&node->port, mac);

	if (error == 0) {
		node->port.mac = *mac;
		FOREACH_WORKER(worker, node)
			netif_set_mac(engine_netif(worker->engine), mac);
	}
	workers_resume(node);
	return error;
}

static int
stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	const struct rte_eth_stats *base = &private_of(dev)->stats_base;
	const struct queues *queues = queues_of(dev);
	struct node *node = node_of(dev);
	uint64_t missed, too_long = 0;

	pthread_mutex_lock(&node->lock);
	/* What the port misses, the link repairs. */
	missed = queues->link == NULL ? node->port.ops->rx_missed(&node->port) : 0;
	pthread_mutex_unlock(&node->lock);
	FOREACH_WORKER(worker, node) {
		missed += worker->ethdev.drop_rx_full;
		too_long += worker->ethdev.drop_tx_too_long;
	}
	stats->q_ipackets[0] = stats->ipackets = queues->rx.packets - base->ipackets;
	stats->q_ibytes[0] = stats->ibytes = queues->rx.bytes - base->ibytes;
	stats->q_opackets[0] = stats->opackets = queues->tx.packets - base->opackets;
	stats->q_obytes[0] = stats->obytes = queues->tx.bytes - base->obytes;
	stats->ierrors = queues->rx.errors - base->ierrors;
	stats->imissed = missed - base->imissed;
	stats->oerrors = too_long - base->oerrors;
	return 0;
}

static int
stats_reset(struct rte_eth_dev *dev)
{
	/* With no base, what is read is the new one. */
	private_of(dev)->stats_base = (struct rte_eth_stats){0};
	return stats_get(dev, &private_of(dev)->stats_base);
}

/* The workers' counters, summed and named GROUP_NAME. Fills in whichever array is not NULL. */
static int
read_xstats(const struct rte_eth_dev *dev, struct rte_eth_xstat_name *names,
	    struct rte_eth_xstat *values, unsigned int max)
{
	unsigned int id = 0;

	for (unsigned int group = 0; group < WORKER_COUNTER_GROUPS; group++) {
		const char *name;
		struct counters counters = worker_counters(node_of(dev)->workers, group, &name);

		for (unsigned int i = 0; i < counters.count && id < XSTATS_MAX; i++, id++) {
			uint64_t sum = -private_of(dev)->xstats_base[id];

			FOREACH_WORKER(worker, node_of(dev))
				sum += __atomic_load_n(
					&worker_counters(worker, group, &name).values[i],
					__ATOMIC_RELAXED);
			if (names != NULL && id < max)
				snprintf(names[id].name, sizeof(names[id].name), "%s_%s", name,
					 counters.names[i]);
			if (values != NULL && id < max)
				values[id] = (struct rte_eth_xstat){id, sum};
		}
	}
	return id;
}

static int
xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int max)
{
	return read_xstats(dev, names, NULL, max);
}

static int
xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *values, unsigned int max)
{
	return read_xstats(dev, NULL, values, max);
}

static int
xstats_reset(struct rte_eth_dev *dev)
{
	struct rte_eth_xstat values[XSTATS_MAX] = {0};

	for (int i = xstats_get(dev, values, XSTATS_MAX); i-- > 0;)
		private_of(dev)->xstats_base[i] += values[i].value;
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

static int
create_port(struct rte_vdev_device *vdev, struct fault *fault)
{
	const char *args = rte_vdev_device_args(vdev);

	/* The driver SDK changes with each release of DPDK. */
	if (rte_version_year() != RTE_VER_YEAR || rte_version_month() != RTE_VER_MONTH)
		return FAULT(fault, -ENOTSUP, "built for DPDK %d.%02d and loaded by %s: rebuild it",
			     RTE_VER_YEAR, RTE_VER_MONTH, rte_version());

	/* Before the lower port, so that this one has the number that the user expects. */
	struct rte_eth_dev *dev = rte_eth_vdev_allocate(vdev, sizeof(struct dev_private));

	if (dev == NULL)
		return FAULT(fault, -ENOMEM, "no room for another port");

	int error = settings_parse(&node_of(dev)->settings, args != NULL ? args : "", fault);

	node_of(dev)->daemon = next_daemon;
	next_daemon = NULL;
	if (error == 0)
		error = instance_start(&private_of(dev)->instance, fault);
	if (error < 0) {
		rte_eth_dev_release_port(dev);
		return error;
	}
	queues_of(dev)->data = dev->data;
	dev->data->mac_addrs = &node_of(dev)->port.mac;
	dev->data->mtu = ETHDEV_MTU_MAX;
	dev->data->dev_flags |= RTE_ETH_DEV_AUTOFILL_QUEUE_XSTATS;
	dev->dev_ops = &ops;
	dev->rx_pkt_burst = queues_receive;
	dev->tx_pkt_burst = queues_transmit;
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

	int error = create_port(vdev, &fault);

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
	private_of(dev)->in_bus_scan = true;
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
	node->workers->lent_inline = true;
	conf->step = worker_step_inline;
	conf->step_arg = node->workers;
	return 0;
}

EXPORTED int
rte_pmd_umsg_step(uint16_t port_id)
{
	struct node *node = node_of_port(port_id);

	return node != NULL ? workers_try_step(node) : -ENODEV;
}

EXPORTED int
rte_pmd_umsg_reload_keys(uint16_t port_id)
{
	struct node *node = node_of_port(port_id);
	struct fault fault;

	if (node == NULL)
		return -ENODEV;
	if (node->locksmith == NULL)
		return -ENOKEY;

	int error = workers_reload_keys(node, &fault);

	if (error < 0)
		UMSG_LOG(ERR, "node %s: keeping the old keys: %s", node->settings.name, fault.text);
	else
		UMSG_LOG(NOTICE, "node %s: reloaded the key file; keys: %u", node->settings.name,
			 locksmith_report(node->locksmith, &fault));
	return error;
}

EXPORTED void
rte_pmd_umsg_internal_daemon(struct umsg_daemon *daemon)
{
	next_daemon = daemon;
	holes_handle_signal();
}

static struct rte_vdev_driver driver = {.probe = probe, .remove = remove_device};

RTE_PMD_REGISTER_VDEV(net_umsg, driver);
RTE_PMD_REGISTER_PARAM_STRING(
	net_umsg,
	"dev=<device> ip=<address>/<length> name=<node> group=<group> "
	"gateway=<address> route=[<network>/<length>,via=<address>] "
	"share=<0|1> peer=<address> mtu=<int> vlan=<int> engines=<int> "
	"poll=<0|1> pinned_memory=<MiB> user_memory=<MiB> user_endpoints=<int> peers=<int> "
	"active_peers=<int> tcp_connections=<int> tcp_active=<int> tcp_offload=<auto|on|off> "
	"dscp=<0-63|off> key_file=<path> key_log=<path> allow_plain=<0|1> socket_buffer=<KiB>");
