/* SPDX-License-Identifier: BSD-3-Clause */
#include "netdev.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>

#include "interface.h"

/* On any interface, since a bond, a bridge or a VLAN may lie over this one. */
static int
check_address(uint32_t ip, struct fault *fault)
{
	char text[INET_ADDRSTRLEN];
	struct ifaddrs *all;
	int error = 0;

	if (getifaddrs(&all) < 0)
		return FAULT(fault, -EIO, "cannot list the kernel's addresses: %m");
	for (const struct ifaddrs *each = all; each != NULL; each = each->ifa_next) {
		const struct sockaddr_in *address = (const void *)each->ifa_addr;

		if (address != NULL && address->sin_family == AF_INET &&
		    address->sin_addr.s_addr == ip)
			error = FAULT(fault, -EADDRINUSE,
				      "the kernel has %s on %s, and would lose its traffic: give "
				      "the node an address of its own",
				      inet_ntop(AF_INET, &ip, text, sizeof(text)), each->ifa_name);
	}
	freeifaddrs(all);
	return error;
}

static int
listen_for_arp(int fd, unsigned int index, uint16_t vlan)
{
	/* The kernel has taken any tag off by now, and keeps it beside the frame. */
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct rte_ether_hdr, ether_type)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ETH_P_ARP, 0, 6),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_VLAN_TAG_PRESENT),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 2, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_VLAN_TAG),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, RTE_ETHER_MAX_VLAN_ID),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, vlan, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, RTE_ETHER_MIN_LEN),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog filter = {.len = RTE_DIM(code), .filter = code};
	/* Only a socket for every protocol sees the frames of a VLAN or of a bond's member. */
	struct sockaddr_ll address = {
		.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL), .sll_ifindex = index};
	/* The kernel's driver drops the VLANs that the kernel is not on, unless it is this. */
	struct packet_mreq promiscuous = {.mr_ifindex = index, .mr_type = PACKET_MR_PROMISC};

	if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0 ||
	    setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &(int){1}, sizeof(int)) < 0 ||
	    (vlan != 0 && setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &promiscuous,
				     sizeof(promiscuous)) < 0))
		return -1;
	return bind(fd, (struct sockaddr *)&address, sizeof(address));
}

int
netdev_open(struct netdev *netdev, unsigned int index, const struct port_conf *conf,
	    struct fault *fault)
{
	netdev->arp = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (netdev->arp < 0 || if_indextoname(index, netdev->name) == NULL ||
	    listen_for_arp(netdev->arp, index, conf->vlan) < 0)
		return FAULT(fault, -EIO,
			     "cannot hear ARP on the kernel's interface of %s: %m; run as root, or "
			     "with CAP_NET_RAW",
			     conf->device->name);
	netdev->mtu = interface_mtu(netdev->arp, netdev->name);
	return check_address(conf->ip, fault);
}

void
netdev_close(struct netdev *netdev)
{
	if (netdev->arp >= 0)
		close(netdev->arp);
	netdev->arp = -1;
}

struct rte_mbuf *
netdev_read_arp(const struct netdev *netdev, struct rte_mempool *pool, uint16_t vlan)
{
	char bytes[RTE_ETHER_MIN_LEN];
	ssize_t len = recv(netdev->arp, bytes, sizeof(bytes), 0);
	struct rte_mbuf *frame = len > 0 ? rte_pktmbuf_alloc(pool) : NULL;

	if (frame == NULL)
		return NULL;
	memcpy(rte_pktmbuf_mtod(frame, void *), bytes, len);
	frame->pkt_len = frame->data_len = len;
	frame->vlan_tci = vlan;
	if (vlan != 0 && rte_vlan_insert(&frame) < 0) {
		rte_pktmbuf_free(frame);
		return NULL;
	}
	return frame;
}
