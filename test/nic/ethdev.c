/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's control operations. A profile has only those that its driver has. */
#include <rte_interrupts.h>

#include "nic.h"

#define HASH_TYPES                                                                                 \
	(RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV4_TCP |          \
	 RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_NONFRAG_IPV6_TCP)
#define BUFFER_UNIT 1024 /* ixgbe's, the coarsest */
#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + 2 * RTE_VLAN_HLEN)
#define WATCHDOG_HZ 4
#define KEY_STEP 0x9d

static int
get_info(struct rte_eth_dev *dev __rte_unused, struct rte_eth_dev_info *info)
{
	const struct profile *profile = nic.profile;

	info->rx_offload_capa = profile->rx_offloads;
	info->tx_offload_capa = profile->tx_offloads;
	info->max_rx_queues = info->max_tx_queues = profile->queues;
	info->rx_desc_lim = info->tx_desc_lim = profile->descriptors;
	info->tx_desc_lim.nb_seg_max = profile->tso_segments ?: profile->segments ?: UINT16_MAX;
	info->tx_desc_lim.nb_mtu_seg_max = profile->segments ?: UINT16_MAX;
	info->max_lro_pkt_size = profile->max_lro_pkt_size;
	info->max_mtu = profile->max_mtu ?: nic.network_mtu;
	info->max_rx_pktlen = profile->max_rx_pktlen + (profile->max_mtu == 0 ? info->max_mtu : 0);
	info->max_mac_addrs = 1;
	info->reta_size = profile->reta_size;
	info->hash_key_size = profile->key_size;
	info->flow_type_rss_offloads = profile->reta_size != 0 ? HASH_TYPES : 0;
	info->if_index = profile->bifurcated ? card_kernel_index() : 0;
	if (profile->on_reset == RESET_RECOVERS)
		info->err_handle_mode = RTE_ETH_ERROR_HANDLE_MODE_PROACTIVE;
	else if (profile->on_reset == RESET_EVENT || profile->on_reset == RESET_WATCHDOG)
		info->err_handle_mode = RTE_ETH_ERROR_HANDLE_MODE_PASSIVE;
	return 0;
}

static void
apply_mtu(uint16_t mtu)
{
	nic.mtu = mtu;
	if (nic.profile->mtu == MTU_OF_KERNEL)
		card_set_kernel_mtu(mtu);
}

static void
take_key(const struct rte_eth_rss_conf *rss)
{
	if (rss->rss_key == NULL)
		return;
	DEMAND(rss->rss_key_len == nic.profile->key_size, "a key of %u bytes", rss->rss_key_len);
	memcpy(nic.key, rss->rss_key, rss->rss_key_len);
}

static int
configure(struct rte_eth_dev *dev)
{
	const struct rte_eth_dev_data *data = dev->data;
	LOCKED();

	nic_demand_quiet("configure");
	if (nic.health != WELL)
		return -EIO;
	if (data->nb_rx_queues > QUEUES_MAX || data->nb_tx_queues > QUEUES_MAX)
		return -ENOMEM;
	if (nic.profile->mtu == MTU_BY_CONFIGURE || nic.profile->mtu == MTU_OF_KERNEL)
		apply_mtu(data->mtu);
	take_key(&data->dev_conf.rx_adv_conf.rss_conf);
	for (unsigned int i = 0; i < RETA_MAX; i++)
		nic.reta[i] = i % RTE_MAX(data->nb_rx_queues, 1);
	nic.configured = true;
	return 0;
}

static int
set_mtu(struct rte_eth_dev *dev __rte_unused, uint16_t mtu)
{
	LOCKED();

	if (nic.started)
		return -EBUSY;
	apply_mtu(mtu);
	return 0;
}

static void
set_up(struct queue *queue, uint16_t index, uint16_t size, struct rte_mempool *pool)
{
	DEMAND(nic.configured, "a queue is set up on a port that is not configured");
	DEMAND(rte_is_power_of_2(size) && size <= RING_MAX, "a ring of %u", size);
	*queue = (struct queue){.index = index, .size = size, .pool = pool};
}

static int
set_up_rx(struct rte_eth_dev *dev, uint16_t index, uint16_t size, unsigned int socket __rte_unused,
	  const struct rte_eth_rxconf *conf __rte_unused, struct rte_mempool *pool)
{
	unsigned int room = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;
	LOCKED();

	DEMAND(RTE_ALIGN_FLOOR(room, BUFFER_UNIT) >= dev->data->mtu + 0u + FRAME_OVERHEAD,
	       "buffers of %u bytes for an MTU of %u", room, dev->data->mtu);
	set_up(&nic.rx[index], index, size, pool);
	dev->data->rx_queues[index] = &nic.rx[index];
	return 0;
}

static int
set_up_tx(struct rte_eth_dev *dev, uint16_t index, uint16_t size, unsigned int socket __rte_unused,
	  const struct rte_eth_txconf *conf __rte_unused)
{
	LOCKED();

	set_up(&nic.tx[index], index, size, NULL);
	dev->data->tx_queues[index] = &nic.tx[index];
	return 0;
}

static void
watch(struct rte_timer *timer __rte_unused, void *dev)
{
	pthread_mutex_lock(&nic.lock);

	bool ill = nic.health != WELL;

	nic.count.watchdog_runs++;
	pthread_mutex_unlock(&nic.lock);
	if (ill)
		nic_raise(dev, RTE_ETH_EVENT_INTR_RESET);
}

static int
start_interrupts(struct rte_eth_dev *dev)
{
	uint16_t queues = dev->data->nb_rx_queues;

	if (!dev->data->dev_conf.intr_conf.rxq || nic.profile->interrupts == INTERRUPTS_NONE)
		return 0;
	if (rte_intr_efd_enable(dev->intr_handle, queues) < 0 ||
	    rte_intr_vec_list_alloc(dev->intr_handle, "vectors", queues) < 0)
		return -ENOMEM;
	for (int i = 0; i < queues; i++)
		rte_intr_vec_list_index_set(dev->intr_handle, i, RTE_INTR_VEC_RXTX_OFFSET + i);
	return 0;
}

static void
empty(struct queue *queue)
{
	for (unsigned int i = 0; i < queue->size; i++) {
		rte_pktmbuf_free(queue->slots[i]);
		queue->slots[i] = NULL;
	}
	queue->head = queue->done = queue->tail = queue->mbufs = 0;
	queue->armed = false;
}

static void
halt(struct rte_eth_dev *dev)
{
	for (unsigned int i = 0; i < QUEUES_MAX; i++) {
		empty(&nic.rx[i]);
		empty(&nic.tx[i]);
	}
	rte_intr_efd_disable(dev->intr_handle);
	rte_intr_vec_list_free(dev->intr_handle);
	flow_forget();
	nic.started = false;
	card_train_link();
}

static int
start(struct rte_eth_dev *dev)
{
	LOCKED();

	nic_demand_quiet("start");
	DEMAND(nic.configured, "start after a reset, with no configure");
	for (unsigned int i = 0; i < dev->data->nb_tx_queues; i++)
		DEMAND(nic.tx[i].size != 0, "start without transmit queue %u", i);

	int error = nic.health == WELL ? start_interrupts(dev) : -EIO;

	for (unsigned int i = 0; error == 0 && i < dev->data->nb_rx_queues; i++) {
		DEMAND(nic.rx[i].size != 0, "start without receive queue %u", i);
		error = rx_fill(&nic.rx[i]);
	}
	if (error < 0) {
		halt(dev);
		return error;
	}
	/* Only the lcore that starts the port can run the timer. */
	if (nic.profile->on_reset == RESET_WATCHDOG)
		rte_timer_reset(&nic.watchdog, rte_get_timer_hz() / WATCHDOG_HZ, PERIODICAL,
				rte_lcore_id(), watch, dev);
	nic.started = true;
	card_train_link();
	return 0;
}

static int
stop(struct rte_eth_dev *dev)
{
	{
		LOCKED();

		nic_demand_quiet("stop");
		halt(dev);
	}
	if (nic.profile->on_reset == RESET_WATCHDOG)
		rte_timer_stop_sync(&nic.watchdog);
	return 0;
}

static void
forget_settings(void)
{
	memset(nic.rx, 0, sizeof(nic.rx));
	memset(nic.tx, 0, sizeof(nic.tx));
	memset(nic.vlans, 0, sizeof(nic.vlans));
	nic.configured = nic.isolated = nic.promiscuous = nic.all_multicast = false;
	nic.mtu = nic.profile->bifurcated ? card_kernel_mtu()
					  : RTE_MIN(nic.network_mtu, RTE_ETHER_MTU);
	/* Some random keys put a few neighbouring ports all on one queue. */
	for (unsigned int i = 0; i < KEY_MAX; i++)
		nic.key[i] = i * KEY_STEP + 1;
}

static int
reset(struct rte_eth_dev *dev)
{
	LOCKED();

	nic_demand_quiet("reset");
	forget_settings();
	if (nic.health == WRECKED || nic.health == ABSENT)
		return -EIO;
	nic.health = WELL;
	nic.count.resets++;
	/* ../iavf/iavf_ethdev.c: iavf_dev_init(), takes the host's address or a random one */
	if (nic.profile->on_reset == RESET_EVENT) {
		rte_eth_random_addr(nic.mac.addr_bytes);
		*dev->data->mac_addrs = nic.mac;
	}
	return 0;
}

static int
close_port(struct rte_eth_dev *dev __rte_unused)
{
	LOCKED();

	nic_demand_quiet("close");
	nic.dev = NULL;
	return 0;
}

static int
update_link(struct rte_eth_dev *dev, int wait __rte_unused)
{
	bool up = __atomic_load_n(&nic.link, __ATOMIC_RELAXED);
	struct rte_eth_link link = {
		.link_speed = up ? RTE_ETH_SPEED_NUM_25G : RTE_ETH_SPEED_NUM_NONE,
		.link_duplex = RTE_ETH_LINK_FULL_DUPLEX,
		.link_status = up,
	};

	return rte_eth_linkstatus_set(dev, &link);
}

static int
get_stats(struct rte_eth_dev *dev __rte_unused, struct rte_eth_stats *stats)
{
	LOCKED();

	stats->ipackets = nic.count.received;
	stats->opackets = nic.count.sent;
	stats->imissed = nic.count.missed;
	return 0;
}

static int
set_mac(struct rte_eth_dev *dev __rte_unused, struct rte_ether_addr *mac)
{
	LOCKED();

	if (nic.mac_assigned && !rte_is_same_ether_addr(mac, &nic.mac))
		return -EIO;
	nic.mac = *mac;
	return 0;
}

static int
set_promiscuous(bool on)
{
	LOCKED();

	nic.promiscuous = on;
	return 0;
}

static int
enable_all_multicast(struct rte_eth_dev *dev __rte_unused)
{
	LOCKED();

	nic.all_multicast = true;
	return 0;
}

static int
enable_promiscuous(struct rte_eth_dev *dev __rte_unused)
{
	return set_promiscuous(true);
}

static int
disable_promiscuous(struct rte_eth_dev *dev __rte_unused)
{
	return set_promiscuous(false);
}

static int
filter_vlan(struct rte_eth_dev *dev __rte_unused, uint16_t vlan, int on)
{
	LOCKED();

	if (nic.profile->vlan_after_start && !nic.started)
		return -EINVAL;
	nic.vlans[vlan / 64] &= ~RTE_BIT64(vlan % 64);
	nic.vlans[vlan / 64] |= on ? RTE_BIT64(vlan % 64) : 0;
	return 0;
}

static int
arm(struct rte_eth_dev *dev, uint16_t index, bool on)
{
	LOCKED();

	DEMAND(nic.started && dev->data->dev_conf.intr_conf.rxq,
	       "an interrupt on a port that is stopped, or was configured with none");
	nic.rx[index].armed = on;
	if (on)
		rx_show(&nic.rx[index]);
	return 0;
}

static int
enable_interrupt(struct rte_eth_dev *dev, uint16_t index)
{
	return arm(dev, index, true);
}

static int
disable_interrupt(struct rte_eth_dev *dev, uint16_t index)
{
	return arm(dev, index, false);
}

static int
move_reta(struct rte_eth_rss_reta_entry64 *groups, uint16_t size, bool update)
{
	LOCKED();

	if (size != nic.profile->reta_size)
		return -EINVAL;
	for (unsigned int i = 0; i < size; i++) {
		struct rte_eth_rss_reta_entry64 *group = &groups[i / RTE_ETH_RETA_GROUP_SIZE];
		unsigned int at = i % RTE_ETH_RETA_GROUP_SIZE;

		if ((group->mask & RTE_BIT64(at)) && update)
			nic.reta[i] = group->reta[at];
		else if (group->mask & RTE_BIT64(at))
			group->reta[at] = nic.reta[i];
	}
	return 0;
}

static int
update_reta(struct rte_eth_dev *dev __rte_unused, struct rte_eth_rss_reta_entry64 *groups,
	    uint16_t size)
{
	return move_reta(groups, size, true);
}

static int
query_reta(struct rte_eth_dev *dev __rte_unused, struct rte_eth_rss_reta_entry64 *groups,
	   uint16_t size)
{
	return move_reta(groups, size, false);
}

static int
update_hash(struct rte_eth_dev *dev, struct rte_eth_rss_conf *rss)
{
	LOCKED();

	take_key(rss);
	dev->data->dev_conf.rx_adv_conf.rss_conf.rss_hf = rss->rss_hf;
	return 0;
}

static int
query_hash(struct rte_eth_dev *dev, struct rte_eth_rss_conf *rss)
{
	LOCKED();

	if (rss->rss_key != NULL)
		memcpy(rss->rss_key, nic.key, nic.profile->key_size);
	rss->rss_key_len = nic.profile->key_size;
	rss->rss_hf = dev->data->dev_conf.rx_adv_conf.rss_conf.rss_hf;
	return 0;
}

static int
get_flow_ops(struct rte_eth_dev *dev __rte_unused, const struct rte_flow_ops **ops)
{
	*ops = &flow_ops;
	return 0;
}

void
port_init(struct rte_eth_dev *dev)
{
	static struct eth_dev_ops ops;
	const struct profile *profile = nic.profile;
	bool interrupts = profile->interrupts != INTERRUPTS_NONE, rss = profile->reta_size != 0;

	ops = (struct eth_dev_ops){
		.dev_infos_get = get_info,
		.dev_configure = configure,
		.rx_queue_setup = set_up_rx,
		.tx_queue_setup = set_up_tx,
		.dev_start = start,
		.dev_stop = stop,
		.dev_close = close_port,
		.dev_reset = profile->can_reset ? reset : NULL,
		.link_update = update_link,
		.stats_get = get_stats,
		.mac_addr_set = set_mac,
		.allmulticast_enable = enable_all_multicast,
		.promiscuous_enable = enable_promiscuous,
		.promiscuous_disable = disable_promiscuous,
		.mtu_set = profile->mtu != MTU_FIXED ? set_mtu : NULL,
		.vlan_filter_set = filter_vlan,
		.rx_queue_intr_enable = interrupts ? enable_interrupt : NULL,
		.rx_queue_intr_disable = interrupts ? disable_interrupt : NULL,
		.reta_update = rss ? update_reta : NULL,
		.reta_query = rss ? query_reta : NULL,
		.rss_hash_update = rss ? update_hash : NULL,
		.rss_hash_conf_get = rss ? query_hash : NULL,
		.tx_done_cleanup = profile->cleanup != CLEANUP_NONE ? tx_cleanup : NULL,
		.flow_ops_get = profile->flows != FLOWS_NONE ? get_flow_ops : NULL,
	};
	forget_settings();
	dev->dev_ops = &ops;
	dev->rx_pkt_burst = rx_burst;
	dev->tx_pkt_burst = tx_burst;
	dev->tx_pkt_prepare = profile->prepare != PREPARE_NONE ? tx_prepare : NULL;
	dev->data->mtu = profile->bifurcated ? nic.mtu : RTE_ETHER_MTU;
	dev->data->dev_flags |= profile->link_interrupt ? RTE_ETH_DEV_INTR_LSC : 0;
	if (profile->on_reset == RESET_REMOVES || profile->on_reset == RESET_RECOVERS)
		dev->data->dev_flags |= RTE_ETH_DEV_INTR_RMV;
	if (profile->on_reset == RESET_WATCHDOG) {
		rte_timer_subsystem_init();
		rte_timer_init(&nic.watchdog);
	}
	nic.dev = dev;
}
