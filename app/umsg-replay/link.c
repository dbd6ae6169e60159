/* SPDX-License-Identifier: BSD-3-Clause */
#include "link.h"

#include <stddef.h>
#include <string.h>

#include <linux/netfilter.h>
#include <linux/ppp_defs.h>
#include <pcap/dlt.h>
#include <pcap/nflog.h>
#include <pcap/sll.h>

#define PPPOE_LEN 6
#define HDLC_LEN 4
#define MPLS_LEN 4
#define MPLS_BOTTOM 0x01 /* in a label's third byte */
#define NFLOG_ALIGN 4

struct link_type {
	int dlt;
	bool (*strip)(struct link_frame *frame);
};

static uint16_t
read_16(const uint8_t *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

/* Returns the bytes that it steps over, or NULL if there are too few. */
static const uint8_t *
take(struct link_frame *frame, unsigned int len)
{
	if (frame->len < len)
		return NULL;
	frame->bytes += len;
	frame->len -= len;
	frame->wire_len -= len;
	return frame->bytes - len;
}

/* Takes a header that names the next one by its EtherType. */
static const uint8_t *
take_typed(struct link_frame *frame, unsigned int len, unsigned int type_offset)
{
	const uint8_t *header = take(frame, len);

	if (header != NULL)
		frame->type = read_16(header + type_offset);
	return header;
}

static bool
strip_ethernet(struct link_frame *frame)
{
	const uint8_t *header =
		take_typed(frame, ETHER_HDR_LEN, offsetof(struct ether_header, ether_type));

	if (header == NULL)
		return false;
	memcpy(frame->dst, header, ETHER_ADDR_LEN);
	memcpy(frame->src, header + ETHER_ADDR_LEN, ETHER_ADDR_LEN);
	return true;
}

static bool
strip_cooked(struct link_frame *frame)
{
	const uint8_t *header =
		take_typed(frame, SLL_HDR_LEN, offsetof(struct sll_header, sll_protocol));

	if (header != NULL)
		memcpy(frame->src, header + offsetof(struct sll_header, sll_addr), ETHER_ADDR_LEN);
	return header != NULL;
}

static bool
strip_cooked_v2(struct link_frame *frame)
{
	const uint8_t *header =
		take_typed(frame, SLL2_HDR_LEN, offsetof(struct sll2_header, sll2_protocol));

	if (header != NULL)
		memcpy(frame->src, header + offsetof(struct sll2_header, sll2_addr),
		       ETHER_ADDR_LEN);
	return header != NULL;
}

static bool
strip_hdlc(struct link_frame *frame)
{
	return take_typed(frame, HDLC_LEN, HDLC_LEN - sizeof(frame->type)) != NULL;
}

/* With no header to name the packet, its IP version tells. */
static bool
strip_nothing(struct link_frame *frame)
{
	if (frame->len == 0)
		return false;

	unsigned int version = frame->bytes[0] >> 4;

	frame->type = version == 4 ? ETH_P_IP : version == 6 ? ETH_P_IPV6 : 0;
	return true;
}

static bool
strip_loopback(struct link_frame *frame)
{
	return take(frame, sizeof(uint32_t)) != NULL && strip_nothing(frame);
}

static bool
strip_mpls(struct link_frame *frame)
{
	const uint8_t *label;

	while ((label = take(frame, MPLS_LEN)) != NULL && (label[2] & MPLS_BOTTOM) == 0)
		;
	if (label == NULL || !strip_nothing(frame))
		return false;
	if (frame->type == 0)
		frame->type = ETH_P_MPLS_UC;
	return true;
}

/* The address and control bytes may be left out, and so may a protocol's leading zero. */
static bool
strip_ppp(struct link_frame *frame)
{
	if (frame->len >= 2 && frame->bytes[0] == PPP_ALLSTATIONS && frame->bytes[1] == PPP_UI)
		take(frame, 2);

	bool compressed = frame->len > 0 && (frame->bytes[0] & 1) != 0;
	const uint8_t *field = take(frame, compressed ? 1 : 2);

	if (field == NULL)
		return false;

	uint16_t protocol = compressed ? field[0] : read_16(field);

	if (protocol == PPP_MPLS_UC)
		return strip_mpls(frame);
	frame->type = protocol == PPP_IP     ? ETH_P_IP
		      : protocol == PPP_IPV6 ? ETH_P_IPV6
					     : ETH_P_PPP_SES;
	return true;
}

static bool
strip_pppoe(struct link_frame *frame)
{
	return take(frame, PPPOE_LEN) != NULL && strip_ppp(frame);
}

/* libpcap has put the attributes' headers in this machine's byte order. */
static bool
strip_nflog(struct link_frame *frame)
{
	const uint8_t *header = take(frame, sizeof(nflog_hdr_t)), *bytes;
	nflog_tlv_t tlv;

	while (header != NULL && (bytes = take(frame, sizeof(tlv))) != NULL) {
		memcpy(&tlv, bytes, sizeof(tlv));
		if (tlv.tlv_length < sizeof(tlv))
			return false;

		unsigned int len = tlv.tlv_length - sizeof(tlv);

		if (tlv.tlv_type == NFULA_PAYLOAD) {
			frame->wire_len = len;
			frame->len = frame->len < len ? frame->len : len;
			frame->type = ETH_P_ARP;
			return header[offsetof(nflog_hdr_t, nflog_family)] == NFPROTO_ARP ||
			       strip_nothing(frame);
		}
		if (take(frame, (len + NFLOG_ALIGN - 1) / NFLOG_ALIGN * NFLOG_ALIGN) == NULL)
			return false;
	}
	return false;
}

static bool
strip_tags(struct link_frame *frame)
{
	struct tags *tags = &frame->tags;

	while ((frame->type == ETH_P_8021Q || frame->type == ETH_P_8021AD ||
		frame->type == ETH_P_QINQ1) &&
	       tags->len < sizeof(tags->bytes)) {
		uint16_t type = frame->type;
		const uint8_t *tag = take_typed(frame, VLAN_TAG_LEN, VLAN_TAG_LEN - sizeof(type));

		if (tag == NULL)
			return false;
		memcpy(tags->bytes + tags->len, (uint8_t[]){type >> 8, type, tag[0], tag[1]},
		       VLAN_TAG_LEN);
		tags->len += VLAN_TAG_LEN;
	}
	return true;
}

/* An 802.3 frame has a length where the type would be, and may give the type in a SNAP header. */
static void
strip_llc(struct link_frame *frame)
{
	static const uint8_t snap[] = {0xaa, 0xaa, 0x03, 0, 0, 0};

	frame->type = ETH_P_802_2;
	if (frame->len >= sizeof(snap) && memcmp(frame->bytes, snap, sizeof(snap)) == 0)
		take_typed(frame, sizeof(snap) + sizeof(frame->type), sizeof(snap));
}

static const struct link_type link_types[] = {
	{DLT_EN10MB, strip_ethernet},
	{DLT_LINUX_SLL, strip_cooked},
	{DLT_LINUX_SLL2, strip_cooked_v2},
	{DLT_NFLOG, strip_nflog},
	{DLT_PPP, strip_ppp},
	{DLT_PPP_SERIAL, strip_ppp},
	{DLT_PPP_ETHER, strip_pppoe},
	{DLT_C_HDLC, strip_hdlc},
	{DLT_RAW, strip_nothing},
	{DLT_IPV4, strip_nothing},
	{DLT_IPV6, strip_nothing},
	{DLT_NULL, strip_loopback},
	{DLT_LOOP, strip_loopback},
};

const struct link_type *
link_find(int dlt)
{
	for (size_t i = 0; i < sizeof(link_types) / sizeof(*link_types); i++) {
		if (link_types[i].dlt == dlt)
			return &link_types[i];
	}
	return NULL;
}

bool
link_strip(const struct link_type *link, struct link_frame *frame)
{
	if (!link->strip(frame) || !strip_tags(frame))
		return false;
	if (frame->type != 0 && frame->type <= ETH_DATA_LEN)
		strip_llc(frame);
	if (frame->type == ETH_P_MPLS_UC || frame->type == ETH_P_MPLS_MC)
		return strip_mpls(frame);
	/* PPP that carries no IP keeps this type, and is not to be stripped twice. */
	if (frame->type == ETH_P_PPP_SES && link->strip != strip_ppp && link->strip != strip_pppoe)
		return strip_pppoe(frame);
	return true;
}
