/* SPDX-License-Identifier: BSD-3-Clause */
/* From the wire to rte_eth_rx_burst(). A ring is always full of buffers, as a NIC's is. */
#include <sys/eventfd.h>

#include <rte_interrupts.h>
#include <rte_udp.h>

#include "nic.h"

/* The descriptors in a cache line. */
#define WRITE_BACK 4

static bool
vlan_passes(int vlan)
{
	bool filtering = nic.profile->vlan == VLAN_NEEDS_FILTER ||
			 (nic.dev->data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER);

	return vlan <= 0 || !filtering || (nic.vlans[vlan / 64] >> vlan % 64 & 1) != 0;
}

static bool
for_this_nic(const struct headers *frame)
{
	const struct rte_ether_addr *to = (const void *)frame->bytes;

	return nic.promiscuous || rte_is_broadcast_ether_addr(to) ||
	       (nic.all_multicast && rte_is_multicast_ether_addr(to)) ||
	       rte_is_same_ether_addr(to, &nic.mac);
}

static uint32_t
hash_of(const struct headers *frame)
{
	const struct rte_eth_conf *conf = &nic.dev->data->dev_conf;

	/* A device that does not let the application choose spreads frames all the same. */
	if (nic.profile->reta_size == 0)
		return frame_hash(frame, UINT64_MAX, nic.key);
	if (!(conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG))
		return 0;
	return frame_hash(frame, conf->rx_adv_conf.rss_conf.rss_hf, nic.key);
}

static int
choose_queue(const struct headers *frame)
{
	int otherwise = nic.profile->bifurcated ? TO_KERNEL : TO_NOBODY;
	size_t link_header = RTE_ETHER_HDR_LEN + (frame->vlan >= 0 ? RTE_VLAN_HLEN : 0);

	if (!nic.started)
		return otherwise;
	if (frame->len > link_header + nic.mtu)
		return TO_NOBODY;
	if (!nic.isolated && !(for_this_nic(frame) && vlan_passes(frame->vlan)))
		return otherwise;

	int queue = flow_queue(frame);

	nic.count.steered += queue >= 0;
	if (queue >= 0)
		return queue;
	if (nic.isolated)
		return otherwise;
	return nic.reta[hash_of(frame) % (nic.profile->reta_size ?: RETA_MAX)];
}

static uint64_t
checksum_flags(const struct headers *frame, uint64_t offloads)
{
	uint64_t flags = 0;

	if (frame->ip != NULL && (offloads & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM))
		flags |= rte_raw_cksum(frame->ip, rte_ipv4_hdr_len(frame->ip)) == UINT16_MAX
				 ? RTE_MBUF_F_RX_IP_CKSUM_GOOD
				 : RTE_MBUF_F_RX_IP_CKSUM_BAD;
	if (frame->l4 == NULL)
		return flags;

	bool udp = frame->protocol == IPPROTO_UDP;

	if (udp && ((const struct rte_udp_hdr *)frame->l4)->dgram_cksum == 0)
		return flags;
	if (offloads & (udp ? RTE_ETH_RX_OFFLOAD_UDP_CKSUM : RTE_ETH_RX_OFFLOAD_TCP_CKSUM))
		flags |= frame_l4_sum(frame, true) == UINT16_MAX ? RTE_MBUF_F_RX_L4_CKSUM_GOOD
								 : RTE_MBUF_F_RX_L4_CKSUM_BAD;
	return flags;
}

void
rx_show(struct queue *queue)
{
	if (queue->done == queue->tail)
		return;
	queue->done = queue->tail;
	if (queue->armed) {
		queue->armed = false;
		nic.count.interrupts++;
		eventfd_write(rte_intr_efds_index_get(nic.dev->intr_handle, queue->index), 1);
	}
}

static void
deposit(struct queue *queue, const struct headers *frame)
{
	const struct rte_eth_conf *conf = &nic.dev->data->dev_conf;
	struct rte_mbuf *mbuf = queue->slots[queue->tail++ % queue->size];

	memcpy(rte_pktmbuf_append(mbuf, frame->len), frame->bytes, frame->len);
	mbuf->port = nic.dev->data->port_id;
	mbuf->ol_flags = checksum_flags(frame, conf->rxmode.offloads);
	if (frame->ip != NULL && (conf->rxmode.offloads & RTE_ETH_RX_OFFLOAD_RSS_HASH)) {
		mbuf->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
		mbuf->hash.rss = hash_of(frame);
	}
	nic.count.received++;
	if (nic.profile->interrupts == INTERRUPTS_LAZY && conf->intr_conf.rxq && !queue->armed &&
	    queue->tail % WRITE_BACK != 0)
		nic.count.late++;
	else
		rx_show(queue);
}

int
rx_arrive(const uint8_t *bytes, size_t len)
{
	struct headers frame = frame_parse(bytes, len);
	int index = choose_queue(&frame);

	if (index < 0)
		nic.count.filtered += index == TO_NOBODY;
	else if (checksum_flags(&frame, RTE_ETH_RX_OFFLOAD_TCP_CKSUM) ==
			 RTE_MBUF_F_RX_L4_CKSUM_GOOD &&
		 frame.ip != NULL && lro_join(&nic.rx[index], &frame))
		nic.count.coalesced++;
	else if (nic.rx[index].tail - nic.rx[index].head == nic.rx[index].size)
		nic.count.missed++;
	else
		deposit(&nic.rx[index], &frame);
	return index;
}

int
rx_fill(struct queue *queue)
{
	return rte_pktmbuf_alloc_bulk(queue->pool, queue->slots, queue->size) < 0 ? -ENOMEM : 0;
}

uint16_t
rx_burst(void *arg, struct rte_mbuf **frames, uint16_t max)
{
	struct queue *queue = arg;
	uint16_t count = 0;

	nic_enter_burst(queue);
	DEMAND(max >= nic.profile->rx_burst_min, "a burst of %u, for which it never has a frame",
	       max);
	while (count < max && queue->head != queue->done) {
		struct rte_mbuf *fresh = rte_pktmbuf_alloc(queue->pool);
		struct rte_mbuf **slot = &queue->slots[queue->head % queue->size];

		if (fresh == NULL) {
			nic.dev->data->rx_mbuf_alloc_failed++;
			break;
		}
		frames[count++] = *slot;
		*slot = fresh;
		queue->head++;
	}
	nic_leave_burst(queue);
	return count;
}
