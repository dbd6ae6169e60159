/* SPDX-License-Identifier: BSD-3-Clause */
#include "skipped.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "replay.h"

#define NAME_LEN 48
#define DROPS_MAX 128

struct reason {
	const char *name;
	const char *unit;
	const char *why;
	bool warn; /* false if no data is lost, or if it has a warning of its own */
};

static const struct reason reasons[SKIPS] = {
	[SKIP_OTHER_HOSTS] = {"other_hosts", "frames", "neither from nor to this address", false},
	[SKIP_CUT] = {"cut_short", "frames", "cut short by the snap length", false},
	[SKIP_MALFORMED] = {"short_header", "frames", "too short for their headers", true},
	[SKIP_GREETINGS] = {"greetings", "frames",
			    "they open or refuse encrypted sessions, which --key-log reads", true},
	[SKIP_SEALED] = {"sealed", "frames",
			 "encrypted; run umsgd with --key-log FILE at either end while "
			 "capturing, and give that file here as --key-log",
			 true},
	[SKIP_SEALED_FORGED] = {"sealed_forged", "frames",
				"no key with their id opens them: altered, or of another node's "
				"session",
				true},
	[SKIP_SEALED_DUPLICATE] = {"sealed_duplicate", "frames",
				   "the capture has had the same frame before", false},
	[SKIP_BEHIND_GAP] = {"behind_gap", "frames", "behind a gap that the capture never fills",
			     true},
	[SKIP_INCOMPLETE] = {"incomplete", "messages", "the capture lacks part of each", false},
	[SKIP_TCP_MISSING] = {"tcp_gap", "bytes", "from a gap in a stream to the stream's end",
			      false},
	[SKIP_TCP_KEEPALIVE] = {"tcp_keepalive", "bytes",
				"a lone byte before a stream's data, taken for a keep-alive", true},
	[SKIP_TCP_BEFORE_START] = {"tcp_before_start", "bytes",
				   "earlier in a stream than where it was taken up", true},
	[SKIP_TCP_SYN_DATA] = {"tcp_syn_data", "bytes",
			       "on a SYN that the host is not seen to accept", true},
	[SKIP_TCP_STRAY] = {"tcp_stray", "bytes", "in segments that fit no connection", true},
};

static const struct {
	uint16_t type;
	struct reason reason;
} ether_types[] = {
	{0, {"not_ip", "frames", "of no known IP version", true}},
	{ETH_P_IPV6, {"ipv6", "frames", "to play IPv6, give such an address as --ip", true}},
	{ETH_P_MPLS_UC, {"mpls", "frames", "MPLS that does not carry IP", true}},
	{ETH_P_PPP_SES, {"ppp", "frames", "PPP control, or compressed or encrypted data", true}},
	{ETH_P_MACSEC, {"macsec", "frames", "MACsec is not decoded", true}},
	{ETH_P_802_2, {"llc", "frames", "802.2 frames, such as spanning tree's", false}},
	{ETH_P_LLDP, {"lldp", "frames", "link discovery", false}},
	{ETH_P_SLOW, {"lacp", "frames", "link aggregation and other slow protocols", false}},
};

static uint64_t counts[SKIPS], by_ether_type[UINT16_MAX + 1], by_ip_protocol[UINT8_MAX + 1];
static struct {
	char name[NAME_LEN];
	uint64_t count;
} drops[DROPS_MAX];
static unsigned int drop_count;

void
skipped(enum skip reason, uint64_t count)
{
	counts[reason] += count;
}

void
skipped_ether_type(uint16_t type)
{
	by_ether_type[type]++;
}

void
skipped_ip_protocol(uint8_t protocol)
{
	by_ip_protocol[protocol]++;
}

void
skipped_by_engine(const char *group, const char *reason, uint64_t count)
{
	if (drop_count == DROPS_MAX)
		return;
	snprintf(drops[drop_count].name, NAME_LEN, "%s.%s", group, reason);
	drops[drop_count++].count = count;
}

static void
report(const struct reason *reason, uint64_t count)
{
	if (count == 0)
		return;
	if (!options.json && options.ip.family != 0)
		printf("%10" PRIu64 " %s skipped: %s\n", count, reason->unit, reason->name);
	else if (options.skipped)
		printf("{\"skipped\":\"%s\",\"count\":%" PRIu64
		       ",\"unit\":\"%s\",\"why\":\"%s\"}\n",
		       reason->name, count, reason->unit, reason->why);
	fflush(stdout);
	if (reason->warn)
		warnx("%s skipped: %" PRIu64 " (%s: %s)", reason->unit, count, reason->name,
		      reason->why);
}

static void
report_ether_type(uint16_t type)
{
	char name[NAME_LEN];
	struct reason reason = {name, "frames", "neither IP nor ARP", true};

	snprintf(name, sizeof(name), "ethertype_0x%04x", type);
	for (size_t i = 0; i < RTE_DIM(ether_types); i++) {
		if (ether_types[i].type == type)
			reason = ether_types[i].reason;
	}
	report(&reason, by_ether_type[type]);
}

/* Repeats lose nothing. Checksums have their own warning, and TCP's data its own reasons. */
static bool
drop_needs_warning(const char *name)
{
	return strstr(name, "duplicate") == NULL && strstr(name, "checksum") == NULL &&
	       (strncmp(name, "tcp.", strlen("tcp.")) != 0 || strcmp(name, "tcp.malformed") == 0 ||
		strcmp(name, "tcp.no_room") == 0);
}

static struct reason
reason_of(enum skip skip)
{
	struct reason reason = reasons[skip];

	if (options.key_log && skip == SKIP_GREETINGS)
		reason.warn = false;
	if (options.key_log && skip == SKIP_SEALED)
		reason.why = "encrypted in sessions that the key log lacks; give --key-log the log "
			     "that either end wrote while they were captured";
	return reason;
}

void
skipped_report(void)
{
	char name[NAME_LEN];

	/* The account has told of each drop already. */
	for (unsigned int i = 0; i < drop_count && options.json; i++)
		report(&(struct reason){drops[i].name, "frames", "dropped by the engine",
					drop_needs_warning(drops[i].name)},
		       drops[i].count);
	for (unsigned int i = 0; i < SKIPS; i++) {
		const struct reason reason = reason_of(i);

		report(&reason, counts[i]);
	}
	for (unsigned int type = 0; type <= UINT16_MAX; type++) {
		if (by_ether_type[type] != 0)
			report_ether_type(type);
	}
	for (unsigned int protocol = 0; protocol <= UINT8_MAX; protocol++) {
		snprintf(name, sizeof(name), "ip_protocol_%u", protocol);
		report(&(struct reason){name, "frames", "not TCP, UDP or ICMP; no tunnel is opened",
					true},
		       by_ip_protocol[protocol]);
	}
}
