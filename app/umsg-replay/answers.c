/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include <pcap/pcap.h>

#include "base/clock.h"
#include "replay.h"

#define MACS_LEN (2 * ETHER_ADDR_LEN)
#define FRAME_MAX (ETHER_HDR_LEN + sizeof(struct tags) + IP_MAXPACKET)

static pcap_dumper_t *dumper;

void
answers_open(const char *path)
{
	pcap_t *pcap = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, FRAME_MAX,
							    PCAP_TSTAMP_PRECISION_NANO);

	if (pcap == NULL)
		err(EXIT_FAILURE, "cannot write %s", path);
	dumper = pcap_dump_open(pcap, path);
	if (dumper == NULL)
		errx(EXIT_FAILURE, "cannot write %s", pcap_geterr(pcap));
	pcap_close(pcap);
}

void
answers_add(uint64_t time, const struct tags *tags, const uint8_t *frame, unsigned int len)
{
	static uint8_t tagged[FRAME_MAX];
	struct pcap_pkthdr header = {
		.ts = {(time_t)(time / SECOND), (suseconds_t)(time % SECOND)},
		.caplen = len + tags->len,
		.len = len + tags->len,
	};

	if (dumper == NULL)
		return;
	memcpy(tagged, frame, MACS_LEN);
	memcpy(tagged + MACS_LEN, tags->bytes, tags->len);
	memcpy(tagged + MACS_LEN + tags->len, frame + MACS_LEN, len - MACS_LEN);
	pcap_dump((u_char *)dumper, &header, tagged);
	if (ferror(pcap_dump_file(dumper)))
		err(EXIT_FAILURE, "cannot write %s", options.write);
}

void
answers_close(void)
{
	if (dumper == NULL)
		return;
	if (pcap_dump_flush(dumper) != 0)
		err(EXIT_FAILURE, "cannot write %s", options.write);
	pcap_dump_close(dumper);
}
