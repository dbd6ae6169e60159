/* SPDX-License-Identifier: BSD-3-Clause */
/* The 64 KB port, with the kernel as its application. */
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_net.h>
#include <rte_random.h>

#include "control/watch.h"
#include "port/interface.h"
#include "port/tun.h"
#include "queues.h"
#include "runner.h"
#include "sharing.h"

#define PREFIX "umsg-"
#define TAP_MTU (UINT16_MAX - RTE_ETHER_HDR_LEN) /* the most that a tap takes */
#define POOL_SIZE 2047
/* The frames that go down are the first engine's mbufs, which it must not run out of. */
#define DOWN_MAX 128
#define BUSY_WAIT_US 50

struct kernel_tap {
	struct queues queues;
	struct tun tun;
	uint16_t packet_id;
	int fd; /* for questions about the interface */
	int bell;
	struct runner runner;
	bool asleep;
};

static bool
pass_up(void *arg, struct worker *worker, struct rte_mbuf *frame)
{
	struct kernel_tap *tap = arg;

	if (sharing_refuses(worker, frame))
		return false;
	queues_pass_up(&tap->queues, worker, frame);
	/* Pairs with the fence in rest(): it sees the frame, or this sees it asleep. */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (__atomic_exchange_n(&tap->asleep, false, __ATOMIC_RELAXED))
		eventfd_write(tap->bell, 1);
	return true;
}

static bool
move_up(struct kernel_tap *tap)
{
	struct rte_mbuf *frames[PORT_BURST];
	unsigned int count = queues_take_up(&tap->queues, frames, PORT_BURST);

	for (unsigned int i = 0; i < count; i++)
		tun_write(tap->tun.queues, frames[i]);
	rte_pktmbuf_free_bulk(frames, count);
	return count > 0;
}

/* The kernel sets DF on whatever fits the tap, and may then give it no identification. */
static void
allow_fragments(struct kernel_tap *tap, struct rte_mbuf *frame)
{
	struct rte_net_hdr_lens lens = {0};
	uint32_t type = rte_net_get_ptype(frame, &lens, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK);
	struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, void *, lens.l2_len);
	uint32_t mtu = tap->queues.node->port.mtu;

	if (!RTE_ETH_IS_IPV4_HDR(type) || frame->pkt_len <= lens.l2_len + mtu ||
	    (ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_DF_FLAG)) == 0)
		return;
	/* Each fragment gets a checksum of its own. */
	ip->fragment_offset &= ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG);
	ip->packet_id = rte_cpu_to_be_16(tap->packet_id++);
}

static bool
move_down(struct kernel_tap *tap)
{
	struct queues *queues = &tap->queues;
	unsigned int count = 0;

	for (; count < PORT_BURST && rte_ring_count(queues->down) < DOWN_MAX; count++) {
		struct rte_mbuf *frame = tun_read(tap->tun.queues, queues->node->port.pools[0]);

		if (frame == NULL)
			break;
		frame->ol_flags = 0;
		allow_fragments(tap, frame);
		rte_ring_sp_enqueue(queues->down, frame);
	}
	if (count > 0)
		worker_wake(queues->worker);
	return count > 0;
}

/* Returns whether the tap has a frame. */
static bool
rest(struct kernel_tap *tap, bool exists)
{
	struct pollfd fds[] = {{exists ? tap->tun.queues->fd : -1, POLLIN, 0},
			       {tap->bell, POLLIN, 0}};
	eventfd_t rings;

	__atomic_store_n(&tap->asleep, true, __ATOMIC_RELAXED);
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (!move_up(tap))
		poll(fds, RTE_DIM(fds), WATCH_INTERVAL_MS);
	__atomic_store_n(&tap->asleep, false, __ATOMIC_RELAXED);
	if (fds[1].revents != 0)
		eventfd_read(tap->bell, &rings);
	return fds[0].revents != 0;
}

/* Only its sender may cut an IPv6 packet up. The kernel forgets this whenever the tap comes up. */
static void
limit_ipv6(const struct kernel_tap *tap)
{
	unsigned int mtu = tap->queues.node->port.mtu;
	char path[PATH_MAX], text[16] = "";

	snprintf(path, sizeof(path), "/proc/sys/net/ipv6/conf/%s/mtu", tap->tun.name);

	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return;
	if (read(fd, text, sizeof(text) - 1) > 0 && strtoul(text, NULL, 10) > mtu &&
	    lseek(fd, 0, SEEK_SET) == 0)
		dprintf(fd, "%u", mtu);
	close(fd);
}

/* Returns false if the tap has been deleted. */
static bool
tend(struct kernel_tap *tap)
{
	struct node *node = tap->queues.node;

	if (!tun_follow(&tap->tun))
		return false;
	limit_ipv6(tap);
	/* Nothing here waits for a pause. */
	if (pthread_mutex_trylock(&node->lock) != 0)
		return true;

	struct rte_ether_addr mac = node->port.mac;

	pthread_mutex_unlock(&node->lock);
	/* The NIC takes frames for no other. A reset can change its, and udev the tap's. */
	interface_set_mac(tap->fd, tap->tun.name, &mac);
	return true;
}

static compat_thread_result
carry(void *arg)
{
	struct kernel_tap *tap = arg;
	bool exists = true, readable = false;
	uint64_t tend_at = 0;

	while (runner_goes_on(&tap->runner)) {
		/* The kernel's frames wait in the tap, for whichever node carries on. */
		while (node_frozen(tap->queues.node))
			usleep(FROZEN_WAIT_US);

		uint64_t now = node_clock(tap->queues.node);

		if (now >= tend_at) {
			exists = tend(tap);
			tend_at = now + WATCH_INTERVAL_MS * MILLISECOND;
		}

		bool moved = move_up(tap);

		moved |= move_down(tap);
		/* It could not be read, for the engine has yet to take the last frames. */
		if (!moved && readable)
			usleep(BUSY_WAIT_US);
		readable = !moved && rest(tap, exists);
	}
	return 0;
}

static int
open_tap(struct kernel_tap *tap, struct node *node, struct loader *legacy, struct fault *fault)
{
	char name[sizeof(PREFIX) + CONTROL_NAME_MAX];
	const struct tun_conf conf = {.name = name,
				      .queues = 1,
				      .mtu = TAP_MTU,
				      .mac = &node->port.mac,
				      .plain = true,
				      .legacy = legacy};

	if (snprintf(name, sizeof(name), PREFIX "%s", node->settings.name) >= IF_NAMESIZE)
		return FAULT(fault, -EINVAL,
			     "%s is too long to name the kernel's tap: give the node a name of up "
			     "to %zu characters",
			     name, IF_NAMESIZE - sizeof(PREFIX));

	int error = tun_open(&tap->tun, &conf, fault);

	if (error < 0)
		return error;
	limit_ipv6(tap);
	node->tap = if_nametoindex(tap->tun.name);
	node->kernel_tun = &tap->tun;
	return 0;
}

static struct rte_mempool *
create_pool(const struct kernel_tap *tap)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "umsg_tap%d", tap->bell);
	return rte_pktmbuf_pool_create(name, POOL_SIZE, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       SOCKET_ID_ANY);
}

int
kernel_tap_start(struct kernel_tap **out, struct node *node, struct loader *legacy,
		 struct fault *fault)
{
	struct kernel_tap *tap = *out = aligned_alloc(alignof(struct kernel_tap), sizeof(*tap));

	if (tap == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	*tap = (struct kernel_tap){
		.packet_id = rte_rand(),
		.fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0),
		.bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
	};
	if (tap->fd < 0 || tap->bell < 0)
		return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	if (queues_init_rings(&tap->queues, node, node->workers) == 0)
		tap->queues.pool = create_pool(tap);
	if (tap->queues.pool == NULL)
		return FAULT(fault, -ENOMEM, "no memory for the kernel's frames: raise EAL's -m");

	int error = open_tap(tap, node, legacy, fault);

	if (error < 0)
		return error;
	tap->queues.urgent = true;
	worker_add_feeder(tap->queues.worker, &tap->queues.feeder);
	FOREACH_WORKER(worker, node) {
		worker->unclaimed = pass_up;
		worker->unclaimed_arg = tap;
	}
	if (!runner_start(&tap->runner, "umsg-kernel", carry, tap))
		return FAULT(fault, -EAGAIN, "cannot start the tap's thread");
	return 0;
}

/* An engine copies from the tap's slabs, and keeps nothing of this pool. */
void
kernel_tap_free(struct kernel_tap *tap)
{
	if (tap == NULL)
		return;
	runner_stop(&tap->runner, tap->bell);
	queues_free(&tap->queues);
	tun_close(&tap->tun);
	rte_mempool_free(tap->queues.pool);
	if (tap->fd >= 0)
		close(tap->fd);
	if (tap->bell >= 0)
		close(tap->bell);
	free(tap);
}
