/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture.h"

#include <err.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <netinet/if_ether.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>

#include "base/clock.h"

#define ABSENT (-1)

/* Where the fields of a link header stand. With no type, the IP version tells. */
struct link_type {
	int dlt;
	unsigned int len;
	int type;
	int src;
	int dst;
};

static const struct link_type link_types[] = {
	{DLT_EN10MB, ETHER_HDR_LEN, offsetof(struct ether_header, ether_type), ETHER_ADDR_LEN, 0},
	{DLT_LINUX_SLL, SLL_HDR_LEN, offsetof(struct sll_header, sll_protocol),
	 offsetof(struct sll_header, sll_addr), ABSENT},
	{DLT_LINUX_SLL2, SLL2_HDR_LEN, offsetof(struct sll2_header, sll2_protocol),
	 offsetof(struct sll2_header, sll2_addr), ABSENT},
	{DLT_RAW, 0, ABSENT, ABSENT, ABSENT},
	{DLT_IPV4, 0, ABSENT, ABSENT, ABSENT},
	{DLT_NULL, sizeof(uint32_t), ABSENT, ABSENT, ABSENT},
	{DLT_LOOP, sizeof(uint32_t), ABSENT, ABSENT, ABSENT},
};

static const struct link_type *
find_link_type(const struct capture *capture)
{
	int dlt = pcap_datalink(capture->pcap);

	for (size_t i = 0; i < sizeof(link_types) / sizeof(*link_types); i++) {
		if (link_types[i].dlt == dlt)
			return &link_types[i];
	}
	errx(EXIT_FAILURE,
	     "%s: unsupported link type %d (%s); it must be Ethernet, Linux cooked, raw IP or "
	     "BSD loopback",
	     capture->name, dlt, pcap_datalink_val_to_description_or_dlt(dlt));
}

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
	capture->link = find_link_type(capture);
}

static void
read_mac(uint8_t *mac, const uint8_t *header, int offset)
{
	if (offset == ABSENT)
		memset(mac, 0, ETHER_ADDR_LEN);
	else
		memcpy(mac, header + offset, ETHER_ADDR_LEN);
}

static bool
is_tag(uint16_t type)
{
	return type == htons(ETH_P_8021Q) || type == htons(ETH_P_8021AD) ||
	       type == htons(ETH_P_QINQ1);
}

/* Takes a frame that is longer than its link header. Returns where the packet starts. */
static unsigned int
read_link_header(struct record *record, const struct link_type *link, const uint8_t *frame,
		 unsigned int len)
{
	struct tags *tags = &record->tags;
	unsigned int at = link->len;
	uint16_t type = frame[at] >> 4 == IPVERSION ? htons(ETHERTYPE_IP) : 0;

	read_mac(record->ether.ether_shost, frame, link->src);
	read_mac(record->ether.ether_dhost, frame, link->dst);
	if (link->type != ABSENT)
		memcpy(&type, frame + link->type, sizeof(type));
	for (tags->len = 0; is_tag(type) && tags->len < sizeof(tags->bytes) && at + TAG_LEN <= len;
	     tags->len += TAG_LEN, at += TAG_LEN) {
		memcpy(tags->bytes + tags->len, &type, sizeof(type));
		memcpy(tags->bytes + tags->len + sizeof(type), frame + at, sizeof(type));
		memcpy(&type, frame + at + sizeof(type), sizeof(type));
	}
	record->ether.ether_type = type;
	return at;
}

/* `len` bytes of the payload were captured, of `wire_len`. Returns whether it is IPv4 or ARP. */
static bool
read_packet(struct record *record, unsigned int len, unsigned int wire_len)
{
	const struct ether_arp *arp = (const struct ether_arp *)record->payload;

	record->len = ETHER_HDR_LEN + len;
	record->cut = len < wire_len;
	if (record->ether.ether_type == htons(ETHERTYPE_ARP) && len >= sizeof(*arp)) {
		memcpy(&record->src, arp->arp_spa, sizeof(record->src));
		memcpy(&record->dst, arp->arp_tpa, sizeof(record->dst));
		record->cut = false;
		return true;
	}
	if (!record_is_ip(record) || len < sizeof(record->ip))
		return false;
	record->src = record->ip.saddr;
	record->dst = record->ip.daddr;
	/* Some systems leave the length to a NIC that does the segmenting. */
	if (record->ip.tot_len == 0 && record->ip.protocol == IPPROTO_TCP &&
	    wire_len <= IP_MAXPACKET)
		record->ip.tot_len = htons(wire_len);
	record->cut = record->cut && len < ntohs(record->ip.tot_len);
	if (record->cut) {
		memset(record->payload + len, 0, ntohs(record->ip.tot_len) - len);
		record->len = ETHER_HDR_LEN + ntohs(record->ip.tot_len);
	}
	return true;
}

static bool
read_record(struct capture *capture, const struct pcap_pkthdr *header, const uint8_t *frame)
{
	struct record *record = &capture->record;
	/* 32 bits of seconds are all that pcap has, and leave the engine's timers room to count. */
	uint64_t time = (uint32_t)header->ts.tv_sec * SECOND + (uint32_t)header->ts.tv_usec;

	if (record->number++ == 0)
		capture->start = time;
	if (time > record->time)
		record->time = time;
	record->cut = header->caplen < header->len;
	if (header->caplen <= capture->link->len)
		return false;

	unsigned int at = read_link_header(record, capture->link, frame, header->caplen);
	unsigned int len = header->caplen - at < IP_MAXPACKET ? header->caplen - at : IP_MAXPACKET;

	memcpy(record->payload, frame + at, len);
	return read_packet(record, len, record->cut ? header->len - at : len);
}

const struct record *
capture_next(struct capture *capture)
{
	struct pcap_pkthdr *header;
	const uint8_t *frame;
	int result;

	while ((result = pcap_next_ex(capture->pcap, &header, &frame)) == 1) {
		bool wanted = read_record(capture, header, frame);

		capture->cut += capture->record.cut;
		if (wanted)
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
		warnx("%s: the capture holds no IPv4 or ARP packets", capture->name);
	pcap_close(capture->pcap);
	return !capture->damaged;
}
