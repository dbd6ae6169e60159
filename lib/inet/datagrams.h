/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an engine and its port agree on when the port is a UDP socket (netif_conf.datagrams). They
 * still trade frames, whose headers the port makes up and takes off. The kernel does the rest.
 *
 * Frames always show the node's one address. If the host has more, a *door* stands for each: it
 * is the last byte of the peer's MAC, and 0 for the address that the kernel picks for that peer.
 */
#ifndef UMSG_INET_DATAGRAMS_H
#define UMSG_INET_DATAGRAMS_H

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_udp.h>

#define DOORS 64
#define DATAGRAM_HEADERS_MAX                                                                       \
	(RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv6_hdr) + sizeof(struct rte_udp_hdr))
/* The kernel cuts one write into datagrams of equal length, and joins them again for one read. */
#define DATAGRAM_TRAIN_BYTES (UINT16_MAX - DATAGRAM_HEADERS_MAX)
#define DATAGRAM_TRAIN_FRAMES 64u

static inline struct rte_ether_addr
door_mac(unsigned int door)
{
	return (struct rte_ether_addr){{0x02, 0x75, 0, 0, 0, door}};
}

/* The same door, for what the node has sent to another address of its own host. */
static inline struct rte_ether_addr
door_inside_mac(unsigned int door)
{
	return (struct rte_ether_addr){{0x02, 0x69, 0, 0, 0, door}};
}

static inline bool
door_is_inside(const struct rte_ether_addr *mac)
{
	return mac->addr_bytes[1] == door_inside_mac(0).addr_bytes[1];
}

static inline unsigned int
door_of(const struct rte_ether_addr *mac)
{
	return mac->addr_bytes[RTE_ETHER_ADDR_LEN - 1] % DOORS;
}

/*
 * A write copies at once, so a frame can *borrow* its last bytes from a message, until the end of
 * the step. It has room for them, which holds their address and counts only in pkt_len.
 */
static inline void
frame_borrow(struct rte_mbuf *frame, const uint8_t *bytes, uint16_t len)
{
	frame->data_len = frame->pkt_len - len;
	memcpy(rte_pktmbuf_mtod_offset(frame, void *, frame->data_len), &bytes, sizeof(bytes));
}

/* The bytes past data_len, or NULL. */
static inline const uint8_t *
frame_borrowed(const struct rte_mbuf *frame)
{
	const uint8_t *bytes = NULL;

	if (frame->pkt_len > frame->data_len && frame->nb_segs == 1)
		memcpy(&bytes, rte_pktmbuf_mtod_offset(frame, void *, frame->data_len),
		       sizeof(bytes));
	return bytes;
}

/* Copies what they have borrowed into frames that are to be read, or to outlast the step. */
static inline void
frames_settle(struct rte_mbuf **frames, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		const uint8_t *bytes = frame_borrowed(frame);

		if (bytes == NULL)
			continue;
		memcpy(rte_pktmbuf_mtod_offset(frame, void *, frame->data_len), bytes,
		       frame->pkt_len - frame->data_len);
		frame->data_len = frame->pkt_len;
	}
}

#endif
