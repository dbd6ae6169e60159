/* SPDX-License-Identifier: BSD-3-Clause */
#include "nic.h"

#include <rte_flow.h>

#include "base/clock.h"

#define FILLER_BURST 64
#define FILLER_LEN (RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN)
#define FILLER_TYPE 0x88b5 /* for local experiments (IEEE 802) */
#define RECALL_FILLS_AFTER (MILLISECOND / 2)
#define RECALL_RESTARTS_AFTER SECOND

void
nic_pause(const struct nic *nic)
{
	nic->conf.pause(nic->conf.arg);
}

void
nic_resume(const struct nic *nic)
{
	nic->conf.resume(nic->conf.arg);
}

static inline void
count_one(uint64_t *counter)
{
	__atomic_store_n(counter, *counter + 1, __ATOMIC_RELAXED);
}

static uint16_t
receive(const struct port *port, uint16_t queue, struct rte_mbuf **frames, uint16_t max)
{
	struct nic *nic = port->state;

	if (unlikely(nic->out_of_service != NULL))
		return 0;

	uint16_t count = rte_eth_rx_burst(port->eth_id, queue, frames, max);

	if (count > 0)
		count_one(&nic->queues[queue].arrivals);
	return count;
}

static uint16_t
transmit(const struct port *port, uint16_t queue, struct rte_mbuf **frames, uint16_t count)
{
	struct nic *nic = port->state;

	if (unlikely(nic->out_of_service != NULL)) {
		rte_pktmbuf_free_bulk(frames, count);
		return count;
	}

	uint16_t ready = rte_eth_tx_prepare(port->eth_id, queue, frames, count);

	if (likely(ready > 0))
		count_one(&nic->queues[queue].offers);

	uint16_t taken = rte_eth_tx_burst(port->eth_id, queue, frames, ready);

	/* It would be refused for ever, and hold up all behind it. */
	if (unlikely(ready < count) && taken == ready) {
		rte_pktmbuf_free(frames[taken++]);
		port_count_refused(nic->port);
	}
	return taken;
}

/* A switch drops a frame whose destination is on the port that it came from. */
static void
send_fillers(const struct port *port, uint16_t queue)
{
	const struct rte_ether_hdr header = {port->mac, port->mac, RTE_BE16(FILLER_TYPE)};
	struct rte_mbuf *frames[FILLER_BURST];

	if (rte_pktmbuf_alloc_bulk(port->pools[queue], frames, FILLER_BURST) < 0)
		return;
	for (unsigned int i = 0; i < FILLER_BURST; i++) {
		char *bytes = rte_pktmbuf_mtod(frames[i], char *);

		frames[i]->pkt_len = frames[i]->data_len = FILLER_LEN;
		memset(bytes, 0, FILLER_LEN);
		memcpy(bytes, &header, sizeof(header));
	}

	uint16_t taken = transmit(port, queue, frames, FILLER_BURST);

	rte_pktmbuf_free_bulk(frames + taken, FILLER_BURST - taken);
}

/*
 * Half of the drivers cannot be asked, and most others learn of sent frames only in batches, so
 * more frames push the old ones out. A NIC that sends nothing, as without a link, is restarted.
 */
static void
recall(const struct port *port, uint16_t queue, uint64_t waited)
{
	struct nic *nic = port->state;

	if (nic->out_of_service != NULL)
		return;
	if (waited >= RECALL_RESTARTS_AFTER)
		__atomic_store_n(&nic->hoarding, true, __ATOMIC_RELAXED);
	else if (waited >= RECALL_FILLS_AFTER)
		send_fillers(port, queue);
	rte_eth_tx_done_cleanup(port->eth_id, queue, 0);
}

static int
interrupt_fd(const struct port *port, uint16_t queue)
{
	const struct nic *nic = port->state;

	return nic->queues[queue].epoll;
}

static int
set_interrupt(const struct port *port, uint16_t queue, bool on)
{
	const struct nic *nic = port->state;

	return nic->out_of_service != NULL ? -ENETDOWN : eth_ops.set_interrupt(port, queue, on);
}

/* Takes the lock, and returns whether the device may be called. */
static bool
enter(struct nic *nic)
{
	pthread_mutex_lock(&nic->lock);
	return nic->out_of_service == NULL;
}

static void
leave(struct nic *nic)
{
	pthread_mutex_unlock(&nic->lock);
}

int
nic_inspect(struct port *port, struct port_news *news)
{
	struct nic *nic = port->state;
	int error = 0;

	if (enter(nic)) {
		*news = nic->news;
		nic->news = (struct port_news){0};
	} else {
		error = FAULT(&news->fault, -ENETDOWN, "%s %.60s%s%.340s", port->name,
			      nic->out_of_service,
			      nic->obstacle.text[0] != '\0' ? ", and is not back yet: " : "",
			      nic->obstacle.text);
	}
	leave(nic);
	return error;
}

static struct rte_eth_link
get_link(const struct port *port)
{
	struct rte_eth_link link =
		enter(port->state) ? eth_ops.link(port) : (struct rte_eth_link){0};

	leave(port->state);
	return link;
}

static uint64_t
rx_missed(const struct port *port)
{
	struct nic *nic = port->state;

	if (enter(nic))
		nic->missed = nic->missed_offset + eth_ops.rx_missed(port);

	uint64_t missed = nic->missed;

	leave(nic);
	return missed;
}

static int
set_mac(const struct port *port, struct rte_ether_addr *mac)
{
	int error = enter(port->state) ? eth_ops.set_mac(port, mac) : -ENETDOWN;

	leave(port->state);
	return error;
}

static int
set_promiscuous(const struct port *port, bool on)
{
	struct nic *nic = port->state;
	int error = enter(nic) ? eth_ops.set_promiscuous(port, on) : -ENETDOWN;

	if (error == 0)
		nic->promiscuous = on;
	leave(nic);
	return error;
}

static int
map(const struct port *port, void *base, size_t size, size_t page_size)
{
	struct nic *nic = port->state;
	int error = enter(nic) ? dma_add(&nic->dma, base, size, page_size) : -ENETDOWN;

	leave(nic);
	return error;
}

static int
unmap(const struct port *port, void *base)
{
	struct nic *nic = port->state;

	if (nic->quirks->unmaps_unsafely)
		nic_pause(nic);

	bool allowed = enter(nic) || nic->stopped;

	if (allowed)
		dma_remove(&nic->dma, base);
	leave(nic);
	if (nic->quirks->unmaps_unsafely)
		nic_resume(nic);
	return allowed ? 0 : -EBUSY;
}

static void
steer(const struct port *port, uint16_t native_port, bool on)
{
	struct nic *nic = port->state;
	uint16_t engine = native_port % nic->conf.engines;

	enter(nic);
	if (!on)
		rules_remove(&nic->rules, native_port);
	else if (engine < port->queues)
		rules_add(&nic->rules, native_port, engine);
	leave(nic);
}

static void
claim_addresses(const struct port *port, const struct claimed_addresses *addresses)
{
	struct nic *nic = port->state;

	enter(nic);
	rules_readdress(&nic->rules, addresses->v4.v4);
	leave(nic);
}

static int
claim(const struct port *port, enum claim_protocol protocol, uint16_t number, bool on)
{
	struct nic *nic = port->state;
	int error = 0;

	enter(nic);
	if (!on)
		rules_unclaim(&nic->rules, protocol, number);
	else if (port_interface(port) != 0) /* also while it is unplugged */
		error = rules_claim(&nic->rules, protocol, number);
	leave(nic);
	return error;
}

static void
stop(const struct port *port)
{
	struct nic *nic = port->state;

	pthread_mutex_lock(&nic->repair);
	/* Intel's drivers would bring the rules back for the port's next owner. */
	if (enter(nic) && !nic->stopped && (nic->rules.style != RAW_NONE || nic->isolated))
		rte_flow_flush(port->eth_id, &(struct rte_flow_error){0});
	rules_suspend(&nic->rules);
	nic->stopped = true;
	leave(nic);
	if (port->eth_owner != 0)
		eth_ops.stop(port);
	pthread_mutex_unlock(&nic->repair);
}

const struct port_ops nic_ops = {
	.receive = receive,
	.transmit = transmit,
	.interrupt_fd = interrupt_fd,
	.set_interrupt = set_interrupt,
	.link = get_link,
	.rx_missed = rx_missed,
	.set_mac = set_mac,
	.set_promiscuous = set_promiscuous,
	.stop = stop,
	.recall = recall,
	.map = map,
	.unmap = unmap,
	.steer = steer,
	.claim_addresses = claim_addresses,
	.claim = claim,
};
