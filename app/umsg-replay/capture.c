/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture.h"

#include <err.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <netinet/if_ether.h>
#include <pcap/pcap.h>

#include <rte_tcp.h>

#include "base/checksum.h"
#include "base/clock.h"
#include "replay.h"
#include "skipped.h"

/* The data in each piece of a segment that is too long for an IP packet. */
#define PIECE_LEN 32768u
/* A hop-by-hop header with only the jumbo option of RFC 2675. */
#define JUMBO_LEN 8u

void
capture_open(struct capture *capture, const char *path)
{
	bool piped = strcmp(path, "-") == 0;
	FILE *file = piped ? stdin : fopen(path, "rb");
	char reason[PCAP_ERRBUF_SIZE];
	int first;

	capture->name = piped ? "stdin" : path;
	if (file == NULL || ((first = getc(file)) == EOF && ferror(file)))
		err(EXIT_FAILURE, "%s", capture->name);
	if (first == EOF)
		errx(EXIT_FAILURE, "%s: the file is empty, so it is not a capture", capture->name);
	ungetc(first, file);
	capture->pcap =
		pcap_fopen_offline_with_tstamp_precision(file, PCAP_TSTAMP_PRECISION_NANO, reason);
	if (capture->pcap == NULL)
		errx(EXIT_FAILURE, "%s: not a readable, uncompressed pcap or pcapng capture: %s",
		     capture->name, reason);

	int dlt = pcap_datalink(capture->pcap);

	capture->link = link_find(dlt);
	if (capture->link == NULL)
		errx(EXIT_FAILURE, "%s: unsupported link type %d (%s); it must be " LINK_TYPES,
		     capture->name, dlt, pcap_datalink_val_to_description_or_dlt(dlt));
}

static void
set_ip_len(struct record *record, unsigned int len)
{
	record->ip_len = len;
	if (record->src.family == 6)
		record->ipv6.payload_len = htons(len - IPV6_HEADER_LEN);
	else
		record->ip.tot_len = htons(len);
}

/* Makes the record the next piece of a long segment, as a NIC would. */
static void
read_piece(struct capture *capture)
{
	const struct link_frame *frame = &capture->frame;
	struct record *record = &capture->record;
	unsigned int ip_len = record->header_len;
	struct rte_tcp_hdr *tcp = (struct rte_tcp_hdr *)(record->payload + ip_len);
	unsigned int headers_len = ip_len + (tcp->data_off >> 4) * sizeof(uint32_t);
	unsigned int at = RTE_MAX(capture->split_at, headers_len);
	unsigned int len = RTE_MIN(frame->len - at, PIECE_LEN);

	memcpy(tcp, frame->bytes + ip_len, sizeof(*tcp));
	memcpy(record->payload + headers_len, frame->bytes + at, len);
	set_ip_len(record, headers_len + len);
	record->len = ETHER_HDR_LEN + headers_len + len;
	record->continued = capture->split_at != 0;
	tcp->sent_seq = htonl(ntohl(tcp->sent_seq) + at - headers_len);
	capture->split_at = at + len < frame->len ? at + len : 0;
	if (capture->split_at != 0)
		tcp->tcp_flags &= ~RTE_TCP_FIN_FLAG;
}

/* A length of 0 is left to a NIC that does the segmenting, or is too great for its field. */
static void
read_unsized_segment(struct capture *capture)
{
	const struct link_frame *frame = &capture->frame;
	struct record *record = &capture->record;

	/* No such segment was on a wire, so it has no checksum. A damaged length is not one. */
	record->offloaded = record->src.family == 6 || record->ip.check == 0 ||
			    checksum_add(&record->ip, record->header_len) == UINT16_MAX;
	set_ip_len(record, RTE_MIN(frame->wire_len, (unsigned int)IP_MAXPACKET));
	if (frame->len > IP_MAXPACKET && !record->cut && record->header_len >= sizeof(record->ip))
		read_piece(capture);
}

/* These two return whether the header gives a length. */
static bool
read_ipv4(struct record *record)
{
	record->src = ip_address_v4(record->ip.saddr);
	record->dst = ip_address_v4(record->ip.daddr);
	record->ip_len = ntohs(record->ip.tot_len);
	record->header_len = record->ip.ihl * sizeof(uint32_t);
	record->protocol = record->ip.protocol;
	record->opaque = (ntohs(record->ip.frag_off) & IP_OFFMASK) != 0;
	return record->ip_len != 0;
}

static bool
read_ipv6(struct record *record, unsigned int len)
{
	struct ipv6_chain chain;

	record->src = ip_address_v6(ipv6_src(&record->ipv6));
	record->dst = ip_address_v6(ipv6_dst(&record->ipv6));
	record->ip_len = ipv6_len(&record->ipv6);
	record->opaque = ipv6_walk_first(&record->ipv6, len, &chain) != WALK_DONE ||
			 chain.protocol == IPPROTO_FRAGMENT;
	record->header_len = chain.end;
	record->protocol = chain.protocol;
	return record->ip_len != IPV6_HEADER_LEN;
}

/* Linux's BIG TCP gives an IPv6 segment's length this way, in a header that no wire carries. */
static bool
has_jumbo_header(const struct link_frame *frame)
{
	static const uint8_t start[] = {IPPROTO_TCP, 0, IP6OPT_JUMBO, sizeof(uint32_t)};
	struct rte_ipv6_hdr ip;

	if (frame->type != ETHERTYPE_IPV6 || frame->len < sizeof(ip) + JUMBO_LEN)
		return false;
	memcpy(&ip, frame->bytes, sizeof(ip));
	return ip.payload_len == 0 && ip.proto == IPPROTO_HOPOPTS &&
	       memcmp(frame->bytes + sizeof(ip), start, sizeof(start)) == 0;
}

/* Returns how many bytes the record has taken. Past its IP header, the frame's offsets are its. */
static unsigned int
copy_packet(struct record *record, struct link_frame *frame)
{
	const uint8_t *ip = frame->bytes;
	const bool jumbo = has_jumbo_header(frame);
	const unsigned int max =
		IP_MAXPACKET + (frame->type == ETHERTYPE_IPV6 ? IPV6_HEADER_LEN : 0);

	if (jumbo) {
		frame->bytes += JUMBO_LEN;
		frame->len -= JUMBO_LEN;
		frame->wire_len -= JUMBO_LEN;
	}
	memcpy(record->payload, frame->bytes, RTE_MIN(frame->len, max));
	if (jumbo) {
		memcpy(&record->ipv6, ip, sizeof(record->ipv6));
		record->ipv6.proto = IPPROTO_TCP;
	}
	return RTE_MIN(frame->len, max);
}

/* Returns whether the frame holds the headers of IP or ARP. */
static bool
read_packet(struct capture *capture)
{
	const struct link_frame *frame = &capture->frame;
	struct record *record = &capture->record;
	const struct ether_arp *arp = (const struct ether_arp *)record->payload;
	const bool ipv6 = frame->type == ETHERTYPE_IPV6;
	unsigned int len = copy_packet(record, &capture->frame);

	memcpy(record->ether.ether_shost, frame->src, ETHER_ADDR_LEN);
	memcpy(record->ether.ether_dhost, frame->dst, ETHER_ADDR_LEN);
	record->ether.ether_type = htons(frame->type);
	record->tags = frame->tags;
	record->len = ETHER_HDR_LEN + len;
	record->cut = frame->len < frame->wire_len;
	if (frame->type == ETHERTYPE_ARP && len >= sizeof(*arp)) {
		record->src = record->dst = ip_address_v4(0);
		memcpy(&record->src.v4, arp->arp_spa, sizeof(arp->arp_spa));
		memcpy(&record->dst.v4, arp->arp_tpa, sizeof(arp->arp_tpa));
		record->cut = false;
		return true;
	}
	if (!record_is_ip(record) || len < (ipv6 ? IPV6_HEADER_LEN : sizeof(record->ip)))
		return false;
	if (!(ipv6 ? read_ipv6(record, len) : read_ipv4(record)) && record->protocol == IPPROTO_TCP)
		read_unsized_segment(capture);
	else
		record->cut = record->cut && len < record->ip_len;
	if (record->cut) {
		/* More may be there of a segment that gives no length. */
		len = RTE_MIN(len, record->ip_len);
		memset(record->payload + len, 0, record->ip_len - len);
		record->len = ETHER_HDR_LEN + record->ip_len;
	}
	return true;
}

/* Returns whether it is to be played, and counts why not. */
static bool
read_record(struct capture *capture, const struct pcap_pkthdr *header, const uint8_t *bytes)
{
	struct record *record = &capture->record;
	struct link_frame *frame = &capture->frame;
	/* 32 bits of seconds are all that pcap has, and leave the engine's timers room to count. */
	uint64_t time = (uint32_t)header->ts.tv_sec * SECOND + (uint32_t)header->ts.tv_usec;

	if (record->number++ == 0)
		capture->start = time;
	if (time > record->time)
		record->time = time;
	record->cut = header->caplen < header->len;
	record->offloaded = false;
	record->continued = false;
	*frame = (struct link_frame){.bytes = bytes,
				     .len = header->caplen,
				     .wire_len = RTE_MAX(header->len, header->caplen)};

	bool stripped = link_strip(capture->link, frame);

	if (stripped && frame->type != ETHERTYPE_IP && frame->type != ETHERTYPE_ARP &&
	    (frame->type != ETHERTYPE_IPV6 || options.ip.family == 4)) {
		skipped_ether_type(frame->type);
		return false;
	}

	bool whole_headers = stripped && read_packet(capture);

	capture->cut += record->cut;
	if (record->cut || !whole_headers)
		skipped(record->cut ? SKIP_CUT : SKIP_MALFORMED, 1);
	return whole_headers;
}

const struct record *
capture_next(struct capture *capture)
{
	struct pcap_pkthdr *header;
	const uint8_t *bytes;
	int result;

	if (capture->split_at != 0) {
		read_piece(capture);
		return &capture->record;
	}
	while ((result = pcap_next_ex(capture->pcap, &header, &bytes)) == 1) {
		if (read_record(capture, header, bytes))
			return &capture->record;
		capture->others++;
	}
	capture->damaged = result != PCAP_ERROR_BREAK;
	return NULL;
}

bool
capture_close(struct capture *capture)
{
	uint64_t records = capture->record.number;

	fflush(stdout);
	if (capture->cut != 0)
		warnx("%s: %" PRIu64 " of %" PRIu64 " frames are cut short by the snap length and "
		      "cannot be delivered; capture whole frames with tcpdump -s 0",
		      capture->name, capture->cut, records);
	if (capture->damaged)
		warnx("%s: cannot read past frame %" PRIu64 ": %s", capture->name, records,
		      pcap_geterr(capture->pcap));
	else if (records == 0)
		warnx("%s: the capture holds no packets", capture->name);
	else if (records == capture->others)
		warnx("%s: no frame could be read as %s or ARP", capture->name,
		      options.ip.family == 4 ? "IPv4" : "IP");
	pcap_close(capture->pcap);
	return !capture->damaged;
}
