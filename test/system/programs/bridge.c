/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: bridge LEFT RIGHT MTU SEED [PCAP]
 *
 * Passes frames between two interfaces, with faults. Each line on stdin is "FAULT PERCENT",
 * "delay MILLISECONDS", "counters" or "end-capture", and is answered with its number and the
 * counters as JSON.
 */
#include <inttypes.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/time.h>
#include <time.h>

#include <pcap/pcap.h>

#include "common.h"

#define FRAME_MAX 16384
#define VLAN_TAG_LEN 4
#define BUFFER_BYTES (8 << 20)
#define BURST 64
/* A reordered frame waits for up to this many others, or for the link to fall silent. */
#define OVERTAKERS_MAX 8
#define SILENCE_MS 1
#define DELAYED_MAX 4096

enum fault {
	CUT,
	LOSS,
	CORRUPT,
	DUPLICATE,
	REORDER,
	STRIP_SACK,
	MARK,
	FAULTS,
};

struct frame {
	uint32_t len;
	uint32_t overtakers;
	uint8_t bytes[FRAME_MAX];
};

struct direction {
	pcap_t *in, *out;
	uint64_t random;
	struct frame held[OVERTAKERS_MAX];
	uint64_t entered, left;
	struct {
		double due_ms;
		struct frame frame;
	} delayed[DELAYED_MAX];
};

static struct {
	const char *name;
	double percent;
	uint64_t hits;
} faults[FAULTS] = {
	[CUT].name = "cut",         [LOSS].name = "loss",
	[CORRUPT].name = "corrupt", [DUPLICATE].name = "duplicate",
	[REORDER].name = "reorder", [STRIP_SACK].name = "strip_sack",
	[MARK].name = "mark",
};

static struct direction directions[2];
static pcap_dumper_t *capture;
static uint64_t passed;
static unsigned int holding;
static double delay_ms;

static bool
strikes(struct direction *direction, enum fault fault)
{
	bool hit = next_random(&direction->random) * 0x1p-64 * 100 < faults[fault].percent;

	faults[fault].hits += hit;
	return hit;
}

static double
clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void
inject(struct direction *direction, const struct frame *frame)
{
	struct pcap_pkthdr header = {.caplen = frame->len, .len = frame->len};

	/* A receiver that is full or down loses the frame, as on any link. */
	if (pcap_inject(direction->out, frame->bytes, frame->len) < 0)
		return;
	passed++;
	if (capture != NULL) {
		gettimeofday(&header.ts, NULL);
		pcap_dump((u_char *)capture, &header, frame->bytes);
	}
}

static void
transmit(struct direction *direction, const struct frame *frame)
{
	if (delay_ms == 0) {
		inject(direction, frame);
	} else if (direction->entered - direction->left < DELAYED_MAX) {
		size_t slot = direction->entered++ % DELAYED_MAX;

		direction->delayed[slot].due_ms = clock_ms() + delay_ms;
		memcpy(&direction->delayed[slot].frame, frame,
		       offsetof(struct frame, bytes) + frame->len);
	}
}

static void
release_delayed(struct direction *direction)
{
	while (direction->left != direction->entered &&
	       direction->delayed[direction->left % DELAYED_MAX].due_ms <= clock_ms())
		inject(direction, &direction->delayed[direction->left++ % DELAYED_MAX].frame);
}

static void
overtake(struct direction *direction, uint32_t frames)
{
	for (struct frame *held = direction->held; held < direction->held + OVERTAKERS_MAX;
	     held++) {
		if (held->overtakers > frames) {
			held->overtakers -= frames;
		} else if (held->overtakers > 0) {
			held->overtakers = 0;
			holding--;
			transmit(direction, held);
		}
	}
}

static bool
hold(struct direction *direction, const struct frame *frame)
{
	for (struct frame *held = direction->held; held < direction->held + OVERTAKERS_MAX;
	     held++) {
		if (held->overtakers == 0) {
			*held = *frame;
			held->overtakers = 1 + next_random(&direction->random) % OVERTAKERS_MAX;
			holding++;
			return true;
		}
	}
	return false;
}

static bool
is_ipv4(const struct frame *frame)
{
	return frame->len >= ETH_HLEN + sizeof(struct iphdr) &&
	       (frame->bytes[12] << 8 | frame->bytes[13]) == ETHERTYPE_IP;
}

/* RFC 1624 */
static void
add_to_checksum(uint8_t *field, int32_t change)
{
	int32_t checksum = ((field[0] << 8 | field[1]) + change + UINT16_MAX) % UINT16_MAX;

	field[0] = checksum >> 8;
	field[1] = checksum;
}

/* Only IP packets are corrupted: ARP has no checksum and relies on Ethernet's. */
static void
maybe_corrupt(struct direction *direction, struct frame *frame)
{
	bool is_ipv6 = frame->len > ETH_HLEN &&
		       (frame->bytes[12] << 8 | frame->bytes[13]) == ETHERTYPE_IPV6;

	if (!(is_ipv4(frame) || is_ipv6) || !strikes(direction, CORRUPT))
		return;

	size_t position = ETH_HLEN + next_random(&direction->random) % (frame->len - ETH_HLEN);

	frame->bytes[position] ^= 1 + next_random(&direction->random) % UINT8_MAX;
}

/* Overwrites SACK blocks with NOPs, as some firewalls do. */
static void
maybe_strip_sack(struct direction *direction, struct frame *frame)
{
	const size_t start = ETH_HLEN + sizeof(struct iphdr);
	uint8_t *tcp = frame->bytes + start;

	if (frame->len < start + sizeof(struct tcphdr) || !is_ipv4(frame) ||
	    frame->bytes[ETH_HLEN + offsetof(struct iphdr, protocol)] != IPPROTO_TCP)
		return;

	size_t at = sizeof(struct tcphdr), end = (tcp[12] >> 4) * 4;

	while (at < end && tcp[at] != TCPOPT_SACK && tcp[at] != TCPOPT_EOL)
		at += tcp[at] == TCPOPT_NOP || tcp[at + 1] == 0 ? 1 : tcp[at + 1];
	if (at >= end || tcp[at] != TCPOPT_SACK || !strikes(direction, STRIP_SACK))
		return;
	for (end = at + tcp[at + 1]; at < end; at++) {
		add_to_checksum(tcp + offsetof(struct tcphdr, check),
				(tcp[at] - TCPOPT_NOP) * (at % 2 == 0 ? 256 : 1));
		tcp[at] = TCPOPT_NOP;
	}
}

/* Turns ECN's ECT(0) into "congestion experienced", which adds one to the header's sum. */
static void
maybe_mark(struct direction *direction, struct frame *frame)
{
	uint8_t *ip = frame->bytes + ETH_HLEN;

	if (!is_ipv4(frame) || IPTOS_ECN(ip[1]) != IPTOS_ECN_ECT0 || !strikes(direction, MARK))
		return;
	ip[1] |= IPTOS_ECN_CE;
	add_to_checksum(ip + offsetof(struct iphdr, check), -1);
}

static void
forward(u_char *argument, const struct pcap_pkthdr *header, const u_char *bytes)
{
	struct direction *direction = (struct direction *)argument;
	static struct frame frame;

	if (header->caplen < header->len || strikes(direction, CUT) || strikes(direction, LOSS))
		return;
	frame.len = header->len;
	memcpy(frame.bytes, bytes, frame.len);
	maybe_strip_sack(direction, &frame);
	maybe_mark(direction, &frame);
	maybe_corrupt(direction, &frame);
	if (strikes(direction, DUPLICATE))
		transmit(direction, &frame);
	if (strikes(direction, REORDER) && hold(direction, &frame))
		return;
	transmit(direction, &frame);
	overtake(direction, 1);
}

static void
obey(const char *line)
{
	static unsigned int commands;
	char name[16] = "";
	double percent;

	if (sscanf(line, "delay %lf", &delay_ms) != 1 &&
	    sscanf(line, "%15s %lf", name, &percent) == 2) {
		enum fault fault = 0;

		while (strcmp(name, faults[fault].name) != 0)
			if (++fault == FAULTS)
				errx(2, "no such fault: %s", name);
		faults[fault].percent = percent;
	}
	if (strcmp(name, "end-capture") == 0 && capture != NULL) {
		pcap_dump_close(capture);
		capture = NULL;
	}
	printf("%u {", ++commands);
	for (enum fault fault = 0; fault < FAULTS; fault++)
		printf("\"%s\": %" PRIu64 ", ", faults[fault].name, faults[fault].hits);
	printf("\"passed\": %" PRIu64 "}\n", passed);
	fflush(stdout);
}

static pcap_t *
open_interface(const char *name, int frame_max)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *handle = pcap_create(name, error);

	if (handle == NULL)
		errx(1, "%s: %s", name, error);
	pcap_set_snaplen(handle, frame_max);
	pcap_set_buffer_size(handle, BUFFER_BYTES);
	pcap_set_immediate_mode(handle, 1);
	if (pcap_activate(handle) < 0 || pcap_setdirection(handle, PCAP_D_IN) < 0 ||
	    pcap_setnonblock(handle, 1, error) < 0)
		errx(1, "%s: %s", name, pcap_geterr(handle));
	return handle;
}

int
main(int argc, char **argv)
{
	struct pollfd fds[3] = {[2] = {.fd = fileno(stdin), .events = POLLIN}};
	char line[64];

	if (argc < 5 || argc > 6)
		errx(2, "usage: bridge LEFT RIGHT MTU SEED [PCAP]");

	uint64_t frame_max = number(argv[3]) + ETH_HLEN + VLAN_TAG_LEN;

	if (frame_max > FRAME_MAX)
		errx(2, "the MTU is too large");
	for (int i = 0; i < 2; i++) {
		directions[i].in = directions[!i].out = open_interface(argv[1 + i], frame_max);
		directions[i].random = 2 * number(argv[4]) + i;
		fds[i] = (struct pollfd){pcap_get_selectable_fd(directions[i].in), POLLIN, 0};
	}
	if (argc == 6) {
		capture = pcap_dump_open(directions[0].in, argv[5]);
		if (capture == NULL)
			errx(1, "%s", pcap_geterr(directions[0].in));
	}
	setbuf(stdin, NULL); /* so that poll() sees every unread line */

	for (;;) {
		bool silent = poll(fds, 3, holding > 0 || delay_ms > 0 ? SILENCE_MS : -1) == 0;

		for (int i = 0; i < 2; i++) {
			if (fds[i].revents != 0)
				pcap_dispatch(directions[i].in, BURST, forward,
					      (u_char *)&directions[i]);
			if (silent)
				overtake(&directions[i], OVERTAKERS_MAX);
			release_delayed(&directions[i]);
		}
		if (fds[2].revents == 0)
			continue;
		if (fgets(line, sizeof(line), stdin) == NULL)
			return 0;
		obey(line);
	}
}
