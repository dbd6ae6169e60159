/* SPDX-License-Identifier: BSD-3-Clause */
#include "worker.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/handover.h"
#include "inet/datagrams.h"
#include "ring.h"

#define SHORT_FRAME 512
#define FULL_FRAME_BURST 32
#define SMALL_BURST 16
#define JUMBO_BURST 8 /* vector drivers take no fewer */
#define HAND_OVER_SIZE 1024
#define RECEIVE_INTERVAL (20 * MICROSECOND)
#define PAUSE_RETRY_US 20
#define SETTLING_STEPS 4

static void
tell_control(struct node *node, struct mail *mail)
{
	mailbox_post(&node->done, mail);
	eventfd_write(node->done_fd, 1);
}

static void
wake_application(void *arg __rte_unused, void *owner)
{
	const struct attachment *attachment = owner;

	/* A full socket is readable already. */
	send(attachment->wakeup, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void
retired(void *arg, void *owner)
{
	const struct worker *worker = arg;
	struct attachment *attachment = owner;

	tell_control(worker->node, &attachment->detach_mail);
}

static void
region_retired(void *arg, void *owner, unsigned int region)
{
	const struct worker *worker = arg;
	struct attachment *attachment = owner;

	tell_control(worker->node, &attachment->regions[region].remove_mail);
}

static struct rte_mbuf_ext_shared_info *
pin(void *arg, void *owner, unsigned int index)
{
	const struct worker *worker = arg;
	struct region *region = &((struct attachment *)owner)->regions[index];
	struct rte_mbuf_ext_shared_info *shared = pin_take(&region->pin, worker->now);

	if (unlikely(shared == NULL) && pin_ask(&region->pin, worker->now))
		tell_control(worker->node, &region->pin_mail);
	return shared;
}

static bool
hand_over(void *arg, unsigned int engine, struct rte_mbuf *frame)
{
	struct worker *worker = arg;

	worker->handed |= 1u << engine;
	return rte_ring_sp_enqueue(worker->node->workers[engine].handed_by[worker->index], frame) ==
	       0;
}

static bool
pass_up(void *arg, struct rte_mbuf *frame)
{
	struct worker *worker = arg;

	return worker->unclaimed(worker->unclaimed_arg, worker, frame);
}

static bool
unclaimed(void *arg, struct rte_mbuf *frame)
{
	struct worker *worker = arg;

	if (worker->unclaimed == NULL)
		return false;
	if (frame_needs_restoring(worker->node->port.coalesces, frame))
		return netif_restore(engine_netif(worker->engine), frame, pass_up, worker);
	return pass_up(worker, frame);
}

static void
report_peers(struct worker *worker)
{
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++) {
		struct proto *proto = engine_proto(worker->engine, i);

		if (proto->ops->report != NULL)
			worker->report_count[i] =
				proto->ops->report(proto, worker->reports[i], REPORTS_MAX);
	}
	tell_control(worker->node, &worker->report_mail);
}

static __rte_noinline void
read_mail(struct worker *worker)
{
	/* A port's holder is stamped with the time, which is stale after a sleep. */
	engine_netif(worker->engine)->now = worker->now;
	for (struct mail *mail = mailbox_take(&worker->mailbox), *next; mail != NULL; mail = next) {
		struct attachment *attachment = mail->attachment;

		next = mail->next;
		switch (mail->kind) {
		case MAIL_ATTACH:
			attachment->served = true;
			engine_attach(worker->engine, attachment->endpoint);
			break;
		case MAIL_DETACH:
			attachment->served = false;
			engine_detach(worker->engine, attachment->endpoint);
			break;
		case MAIL_REMOVE_REGION:
			engine_remove_region(worker->engine, attachment->endpoint, mail->region);
			break;
		case MAIL_REPORT:
			report_peers(worker);
			break;
		case MAIL_PIN:
			break;
		}
	}
}

static __rte_noinline bool
take_handed_frames(struct worker *worker)
{
	bool took = false;

	for (unsigned int i = 0; i < worker->node->settings.engines; i++) {
		struct rte_mbuf *frames[PORT_BURST];
		unsigned int count = rte_ring_sc_dequeue_burst(worker->handed_by[i],
							       (void **)frames, PORT_BURST, NULL);

		if (count == 0)
			continue;
		if (!mailbox_empty(&worker->mailbox))
			read_mail(worker);
		engine_take_over(worker->engine, worker->now, frames, count);
		took = true;
	}
	return took;
}

static __rte_noinline void
wake_handed(struct worker *worker)
{
	for (; worker->handed != 0; worker->handed &= worker->handed - 1)
		worker_wake(&worker->node->workers[rte_bsf32(worker->handed)]);
}

/*
 * Nothing in a burst is acknowledged until all of it has been taken in. A burst that held a
 * sender's whole window would have the two ends work by turns.
 */
static inline uint16_t
burst_for(const struct rte_mbuf *last)
{
	if (last->pkt_len <= SHORT_FRAME)
		return PORT_BURST;
	return last->pkt_len <= RTE_ETHER_MAX_VLAN_FRAME_LEN ? FULL_FRAME_BURST : JUMBO_BURST;
}

static inline void
note_received(struct worker *worker, struct rte_mbuf **frames, unsigned int count)
{
	worker->stats.rx_frames += count;
	if (unlikely(node_capturing(worker->node)) && count > 0) {
		capture_stage(worker->capture, worker->node, frames, count);
		capture_commit(worker->capture, worker->node, count);
	}
}

static inline unsigned int
receive_frames(struct worker *worker, struct rte_mbuf **frames)
{
	const struct node *node = worker->node;
	const struct netif *netif = container_of(worker->wire, struct netif, wire);
	bool small =
		unlikely(worker->now < netif->small_bursts_until) && worker->burst > SMALL_BURST;
	unsigned int count = port_receive(&node->port, worker->queue, frames,
					  small ? SMALL_BURST : worker->burst);

	if (count > 0)
		worker->burst = burst_for(frames[count - 1]);
	worker->received_at = worker->now;
	note_received(worker, frames, count);
	return count;
}

static inline bool
transmit(struct worker *worker)
{
	struct frame_queue *wire = worker->wire;
	bool capturing = node_capturing(worker->node);

	/* Losing a shared queue counts as work, so that nobody sleeps on it. */
	if (unlikely(worker->tx_claimed != NULL) && !try_claim(worker->tx_claimed))
		return true;
	if (unlikely(capturing)) {
		frames_settle(wire->frames, wire->count);
		capture_stage(worker->capture, worker->node, wire->frames, wire->count);
	}

	unsigned int sent =
		port_transmit(&worker->node->port, worker->queue, wire->frames, wire->count);

	if (unlikely(capturing))
		capture_commit(worker->capture, worker->node, sent);
	if (unlikely(worker->tx_claimed != NULL))
		__atomic_store_n(worker->tx_claimed, false, __ATOMIC_RELEASE);
	worker->stats.tx_frames += sent;
	wire->count -= sent;
	if (unlikely(wire->count > 0))
		memmove(wire->frames, wire->frames + sent, wire->count * sizeof(wire->frames[0]));
	return sent > 0;
}

static __rte_noinline void
recall_frames(struct worker *worker, struct netif *netif)
{
	const struct port *port = &worker->node->port;

	if (worker->tx_claimed != NULL && !try_claim(worker->tx_claimed))
		return;
	if (port->ops->recall != NULL)
		port->ops->recall(port, worker->queue, worker->now - netif->recall_since);
	netif->recall_since = 0;
	if (worker->tx_claimed != NULL)
		__atomic_store_n(worker->tx_claimed, false, __ATOMIC_RELEASE);
}

bool
worker_step(struct worker *worker, bool receive)
{
	struct rte_mbuf *frames[PORT_BURST];
	uint64_t now = node_clock(worker->node);
	unsigned int count = 0;
	bool worked = false;

	/* Another core's counter may be a little behind. */
	worker->now = RTE_MAX(now, worker->now);
	worker->stats.steps++;
	if (likely(worker->has_queue) &&
	    (receive || worker->now - worker->received_at > RECEIVE_INTERVAL))
		count = receive_frames(worker, frames);
	/* After the burst, so that an attach that has returned is seen before any later frame. */
	if (unlikely(!mailbox_empty(&worker->mailbox)))
		read_mail(worker);
	if (worker->handed_by[0] != NULL)
		worked = take_handed_frames(worker);
	for (struct feeder *feeder = worker->feeders; feeder != NULL; feeder = feeder->next) {
		engine_netif(worker->engine)->now = worker->now;
		worked |= feeder->before_step(feeder);
	}
	worked |= engine_step(worker->engine, worker->now, frames, count);
	if (worker->wire->count > 0)
		worked |= transmit(worker);

	struct netif *netif = container_of(worker->wire, struct netif, wire);

	if (unlikely(netif->recall_since != 0))
		recall_frames(worker, netif);
	for (struct feeder *feeder = worker->feeders; feeder != NULL; feeder = feeder->next) {
		if (feeder->after_step != NULL)
			feeder->after_step(feeder);
	}
	if (worker->handed != 0)
		wake_handed(worker);
	return worked;
}

void
worker_add_feeder(struct worker *worker, struct feeder *feeder)
{
	worker_remove_feeder(worker, feeder);
	feeder->next = worker->feeders;
	worker->feeders = feeder;
}

void
worker_remove_feeder(struct worker *worker, const struct feeder *feeder)
{
	struct feeder **link = &worker->feeders;

	while (*link != NULL && *link != feeder)
		link = &(*link)->next;
	if (*link != NULL)
		*link = feeder->next;
}

void
worker_take_frames(struct worker *worker, struct rte_mbuf **frames, unsigned int count)
{
	note_received(worker, frames, count);
	engine_step(worker->engine, worker->now, frames, count);
}

bool
workers_try_step(struct node *node)
{
	bool worked = false;

	FOREACH_WORKER(worker, node) {
		if (worker_claim(worker)) {
			worked |= worker_step(worker, true);
			worker_release(worker);
		}
	}
	return worked;
}

void
worker_step_inline(void *arg, int receive)
{
	struct worker *worker = arg;
	bool stepped = false;

	/* Only the claim keeps the node from being freed meanwhile. */
	if (likely(try_claim(&worker->claimed))) {
		stepped = !worker->closed &&
			  !__atomic_load_n(&worker->node->paused, __ATOMIC_RELAXED);
		if (likely(stepped))
			worker_step(worker, receive);
		worker_release(worker);
	}
	/* The holder may be the control thread, waiting for this very core. */
	if (!stepped)
		sched_yield();
}

bool
worker_has_input(const struct worker *worker)
{
	for (unsigned int i = 0; i < ENGINES_MAX && worker->handed_by[i] != NULL; i++) {
		if (!rte_ring_empty(worker->handed_by[i]))
			return true;
	}
	for (struct feeder *feeder = worker->feeders; feeder != NULL; feeder = feeder->next) {
		if (feeder->has_input(feeder))
			return true;
	}
	return !mailbox_empty(&worker->mailbox);
}

void
worker_wake(struct worker *worker)
{
	/* Pairs with the fence in sleep_once(): it sees the input, or this sees it asleep. */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (__atomic_load_n(&worker->asleep, __ATOMIC_RELAXED) &&
	    __atomic_exchange_n(&worker->asleep, false, __ATOMIC_RELAXED))
		eventfd_write(worker->wake_fd, 1);
}

void
worker_post(struct worker *worker, struct mail *mail)
{
	mailbox_post(&worker->mailbox, mail);
	worker_wake(worker);
}

void
workers_pause(void *arg)
{
	struct node *node = arg;

	pthread_mutex_lock(&node->lock);
	if (node->frozen)
		return;
	__atomic_store_n(&node->paused, true, __ATOMIC_RELAXED);
	FOREACH_WORKER(worker, node) {
		while (!try_claim(&worker->claimed)) {
			worker_wake(worker);
			usleep(PAUSE_RETRY_US);
		}
	}
}

void
workers_resume(void *arg)
{
	struct node *node = arg;

	if (!node->frozen) {
		FOREACH_WORKER(worker, node)
			worker_release(worker);
		__atomic_store_n(&node->paused, false, __ATOMIC_RELAXED);
	}
	pthread_mutex_unlock(&node->lock);
}

static void
resume_with_new_keys(void *arg)
{
	struct node *node = arg;

	FOREACH_WORKER(worker, node)
		engine_proto(worker->engine, ENGINE_NATIVE)->due = 0;
	workers_resume(node);
}

int
workers_reload_keys(struct node *node, struct fault *fault)
{
	return locksmith_reload(node->locksmith, workers_pause, resume_with_new_keys, node, fault);
}

void
workers_freeze(struct node *node)
{
	workers_pause(node);
	__atomic_store_n(&node->frozen, true, __ATOMIC_RELAXED);
	workers_resume(node);
}

void
workers_thaw(struct node *node)
{
	workers_pause(node);
	__atomic_store_n(&node->frozen, false, __ATOMIC_RELEASE);
	workers_resume(node);
}

/* A few steps empty the queues between engines and to the port. More would only be repaired. */
void
workers_settle(struct node *node)
{
	bool worked = true;

	workers_pause(node);
	for (unsigned int i = 0; i < SETTLING_STEPS && worked; i++) {
		worked = false;
		FOREACH_WORKER(worker, node)
			worked |= worker_step(worker, false);
	}
	FOREACH_WORKER(worker, node)
		engine_settle(worker->engine);
	workers_resume(node);
}

void
workers_close(struct node *node)
{
	workers_pause(node);
	FOREACH_WORKER(worker, node)
		worker->closed = true;
	workers_resume(node);
}

void
workers_free(struct node *node)
{
	static SLIST_HEAD(, worker) kept;

	if (node->workers->lent_inline)
		SLIST_INSERT_HEAD(&kept, node->workers, kept_link);
	else
		free(node->workers);
}

struct counters
worker_counters(const struct worker *worker, unsigned int group, const char **name)
{
	static const char *const names[] = {
		"drop_rx_full",    "drop_tx_too_long", "drop_link_stranger",
		"link_duplicates", "link_restarts",
	};

	RTE_BUILD_BUG_ON(sizeof(worker->ethdev) != RTE_DIM(names) * sizeof(uint64_t));
	if (group < ENGINE_COUNTER_GROUPS)
		return engine_counters(worker->engine, group, name);
	*name = "ethdev";
	return (struct counters){names, (const uint64_t *)&worker->ethdev, RTE_DIM(names)};
}

int
worker_init(struct worker *worker, struct node *node)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};

	memset(worker, 0, sizeof(*worker));
	worker->node = node;
	worker->index = worker - node->workers;
	worker->lcore = -1;
	worker->burst = PORT_BURST;
	worker->report_mail.kind = MAIL_REPORT;
	worker->epoll = epoll_create1(EPOLL_CLOEXEC);
	worker->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	return epoll_ctl(worker->epoll, EPOLL_CTL_ADD, worker->wake_fd, &event) < 0 ? -EMFILE : 0;
}

static struct engine_conf
engine_conf(struct worker *worker)
{
	const struct settings *settings = &worker->node->settings;
	const struct port *port = &worker->node->port;

	return (struct engine_conf){
		.netif.pool = port->pools[worker->index],
		.netif.mac = port->mac,
		.netif.ip = settings->ip,
		.netif.gateway = settings->gateway,
		.netif.ip6 = settings->ip6,
		.netif.gateway6 = settings->gateway6,
		.netif.routes = &settings->routes,
		.netif.prefix_len = settings->prefix_len,
		.netif.short_dscp = settings->dscp,
		.netif.mtu = port->mtu,
		.netif.vlan = settings->vlan,
		.netif.index = worker->index,
		.netif.engines = settings->engines,
		.netif.tx_checksum = port->tx_checksum,
		.netif.offloads_only_ipv4 = port->offloads_only_ipv4,
		.netif.attach_min = settings->pinned_memory != 0 ? port->attach_min : 0,
		.netif.tcp_trains = port->tcp_trains,
		.netif.coalesces = port->coalesces,
		.netif.spreads_by_port = port->hashes_ports && worker->index < port->queues,
		.netif.back_to_back = port->back_to_back,
		.netif.guest = settings->share || port->datagrams, /* until the kernel is asked */
		.netif.datagrams = port->datagrams,
		.netif.fixed_source_port = port->datagrams,
		.netif.grant_max = port->grant_max,
		.netif.seal = locksmith_seal(worker->node->locksmith),
		.netif.probe = !port->back_to_back,
		.limits[ENGINE_NATIVE] = {settings->peers, settings->active_peers},
		.limits[ENGINE_TCP] = {settings->tcp_connections, settings->tcp_active},
		.hooks = {worker, wake_application, retired, region_retired, hand_over, unclaimed,
			  pin},
	};
}

int
worker_start(struct worker *worker)
{
	struct node *node = worker->node;
	unsigned int engines = node->settings.engines;
	struct engine_conf conf = engine_conf(worker);

	worker->has_queue = worker->index < node->port.queues;
	worker->queue = worker->index % node->port.queues;
	if (engines > node->port.queues)
		worker->tx_claimed = &node->workers[worker->queue].queue_claimed;
	for (unsigned int i = 0; engines > 1 && i < engines; i++) {
		worker->handed_by[i] = ring_create(HAND_OVER_SIZE);
		if (worker->handed_by[i] == NULL)
			return -ENOMEM;
	}
	if (getrandom(conf.netif.seed, sizeof(conf.netif.seed), 0) < 0)
		return -errno;
	worker->now = node_clock(node);
	worker->engine = engine_create(&conf, worker->now);
	if (worker->engine == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++)
		TOUCH_EPHEMERAL(engine_proto(worker->engine, i)->ports);
	worker->wire = &engine_netif(worker->engine)->wire;
	return 0;
}

void
worker_stop(struct worker *worker)
{
	if (worker->engine != NULL)
		engine_destroy(worker->engine);
	for (unsigned int i = 0; i < ENGINES_MAX; i++)
		ring_free(worker->handed_by[i]);
	free(worker->capture);
	close(worker->epoll);
	close(worker->wake_fd);
}
