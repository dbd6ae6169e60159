/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Neither XDP nor a flow rule can give a frame to both the kernel and the node, or tell whose
 * neighbour's reply or later fragment it is. So the kernel gets those, and the node reads a copy.
 */
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>

#include "control/watch.h"
#include "node/ring.h"
#include "runner.h"
#include "sharing.h"

#define RING_SIZE 512
#define SOCKET_BUFFER (4 << 20)
#define IP_FIELD(name) (RTE_ETHER_HDR_LEN + offsetof(struct rte_ipv4_hdr, name))

struct overhearing {
	struct feeder feeder;
	struct node *node;
	struct rte_ring *heard; /* for the first engine, which hands frames on */
	int socket;
	int interface;
	int bell;
	struct runner runner;
};

static int
attach_filter(int fd, const struct settings *settings)
{
	/* The kernel has taken any tag off by now, and keeps it beside the frame. */
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_VLAN_TAG_PRESENT),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 2, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_VLAN_TAG),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, RTE_ETHER_MAX_VLAN_ID),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, settings->vlan, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),

		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct rte_ether_hdr, ether_type)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ETH_P_ARP, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, RTE_ETHER_MIN_LEN),

		/* Of IPv6, ICMP and what has an extension header first. */
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ETH_P_IPV6, 0, 6),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS,
			 RTE_ETHER_HDR_LEN + offsetof(struct rte_ipv6_hdr, proto)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_ICMPV6, 9, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_FRAGMENT, 8, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_HOPOPTS, 7, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_ROUTING, 6, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_DSTOPTS, 5, 6),

		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ETH_P_IP, 0, 5),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, IP_FIELD(next_proto_id)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_ICMP, 2, 0),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, IP_FIELD(fragment_offset)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K,
			 RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK, 0, 1),
		/* Without share=1, the port takes all of the address's IP. */
		BPF_STMT(BPF_RET | BPF_K, settings->share ? UINT16_MAX : 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = {.len = RTE_DIM(code), .filter = code};

	if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0)
		return -1;
	/* The default holds the fragments of only two long datagrams. */
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){SOCKET_BUFFER}, sizeof(int));
	return setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &(int){1}, sizeof(int));
}

/* An interface that is made again has another index. */
static int
follow_interface(struct overhearing *overhearing)
{
	int index = port_interface(&overhearing->node->port);
	/* Only a socket for every protocol sees the frames of a VLAN or of a bond's member. */
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL), .sll_ifindex = index};
	/* The kernel's driver drops the VLANs that the kernel is not on, unless it is this. */
	const struct packet_mreq promiscuous = {.mr_ifindex = index, .mr_type = PACKET_MR_PROMISC};

	if (index == overhearing->interface)
		return 0;
	if ((overhearing->node->settings.vlan != 0 &&
	     setsockopt(overhearing->socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &promiscuous,
			sizeof(promiscuous)) < 0) ||
	    bind(overhearing->socket, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	overhearing->interface = index;
	return 0;
}

/* Returns false if no more can be read for now. */
static bool
hear(struct overhearing *overhearing)
{
	const struct node *node = overhearing->node;
	struct rte_mbuf *frame =
		rte_ring_full(overhearing->heard) ? NULL : rte_pktmbuf_alloc(node->port.pools[0]);

	if (frame == NULL) {
		usleep(100); /* since the socket stays readable */
		return false;
	}

	ssize_t len = recv(overhearing->socket, rte_pktmbuf_mtod(frame, void *),
			   rte_pktmbuf_tailroom(frame), 0);

	frame->pkt_len = frame->data_len = RTE_MAX(len, 0);
	frame->vlan_tci = node->settings.vlan;
	if (len <= 0 || (frame->vlan_tci != 0 && rte_vlan_insert(&frame) < 0) ||
	    rte_ring_sp_enqueue(overhearing->heard, frame) < 0)
		rte_pktmbuf_free(frame);
	return len > 0;
}

static compat_thread_result
listen_in(void *arg)
{
	struct overhearing *overhearing = arg;

	while (runner_goes_on(&overhearing->runner)) {
		struct pollfd fds[] = {{overhearing->socket, POLLIN, 0},
				       {overhearing->bell, POLLIN, 0}};

		follow_interface(overhearing);
		if (poll(fds, RTE_DIM(fds), WATCH_INTERVAL_MS) <= 0)
			continue;
		for (unsigned int i = 0; i < PORT_BURST && hear(overhearing); i++)
			continue;
		worker_wake(overhearing->node->workers);
	}
	return 0;
}

static bool
has_input(struct feeder *feeder)
{
	return !rte_ring_empty(container_of(feeder, struct overhearing, feeder)->heard);
}

static bool
before_step(struct feeder *feeder)
{
	const struct overhearing *overhearing = container_of(feeder, struct overhearing, feeder);

	if (likely(rte_ring_empty(overhearing->heard)))
		return false;

	struct rte_mbuf *frames[PORT_BURST];
	unsigned int count =
		rte_ring_sc_dequeue_burst(overhearing->heard, (void **)frames, PORT_BURST, NULL);

	worker_take_frames(overhearing->node->workers, frames, count);
	return true;
}

/* The kernel has the original. */
static bool
drop_copy(void *arg __rte_unused, struct worker *worker, struct rte_mbuf *frame)
{
	if (sharing_refuses(worker, frame))
		return false;
	rte_pktmbuf_free(frame);
	return true;
}

int
overhearing_start(struct overhearing **out, struct node *node, struct fault *fault)
{
	struct overhearing *overhearing = *out = malloc(sizeof(*overhearing));

	if (overhearing == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	*overhearing = (struct overhearing){
		.feeder = {.before_step = before_step, .has_input = has_input},
		.node = node,
		.heard = ring_create(RING_SIZE),
		.bell = eventfd(0, EFD_CLOEXEC),
	};
	overhearing->socket = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (overhearing->socket < 0 || attach_filter(overhearing->socket, &node->settings) < 0 ||
	    follow_interface(overhearing) < 0)
		return FAULT(fault, -EIO,
			     "cannot hear ARP on the kernel's interface of %s: %m; run as root, or "
			     "with CAP_NET_RAW",
			     node->settings.device.name);
	if (overhearing->heard == NULL || overhearing->bell < 0)
		return FAULT(fault, -ENOMEM, "out of memory or descriptors");
	worker_add_feeder(node->workers, &overhearing->feeder);
	FOREACH_WORKER(worker, node) {
		if (node->settings.share)
			worker->unclaimed = drop_copy;
	}
	if (!runner_start(&overhearing->runner, "umsg-kernel", listen_in, overhearing))
		return FAULT(fault, -EAGAIN, "cannot start the thread that hears ARP");
	return 0;
}

void
overhearing_free(struct overhearing *overhearing)
{
	if (overhearing == NULL)
		return;
	runner_stop(&overhearing->runner, overhearing->bell);
	if (overhearing->socket >= 0)
		close(overhearing->socket);
	if (overhearing->bell >= 0)
		close(overhearing->bell);
	ring_free(overhearing->heard);
	free(overhearing);
}
