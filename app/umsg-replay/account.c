/* SPDX-License-Identifier: BSD-3-Clause */
#include "account.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

#include <arpa/inet.h>

#include "replay.h"
#include "skipped.h"

#define DROP_PREFIX "drop_"

static const char *const proto_names[] = {
	[ENGINE_NATIVE] = "umsg", [ENGINE_TCP] = "tcp", [ENGINE_UDP] = "udp"};

/* Counters besides drops that get a line whenever they rise. */
static const struct {
	const char *name;
	const char *text;
} noteworthy[] = {
	{"arp_replies_sent", "answered an ARP request"},
	{"echoes_answered", "answered a ping"},
	{"packets_reassembled", "reassembled a packet from its fragments"},
	{"out_of_order", "held data that came after a gap"},
	{"duplicates", "received data again"},
	{"gaps_repaired", "repaired a gap"},
	{"icmp_errors_received", "received an ICMP error"},
};

static uint64_t now, frame;
static uint64_t deliveries[ENGINE_PROTOS], bytes[ENGINE_PROTOS];
static uint64_t *told[ENGINE_COUNTER_GROUPS]; /* each counter's value when last looked at */

void
account_at(uint64_t time, uint64_t number)
{
	now = time;
	frame = number;
}

static void
start_line(void)
{
	printf("%4" PRIu64 ".%06" PRIu64, now / SECOND, now % SECOND / MICROSECOND);
	if (frame == 0)
		printf("  %12s  ", "");
	else
		printf("  frame %-6" PRIu64 "  ", frame);
}

void
account_note(const char *text)
{
	if (options.json)
		return;
	start_line();
	puts(text);
}

struct ends {
	struct ip_text src;
	struct ip_text dst;
};

static struct ends
ends_of(const struct delivery *delivery)
{
	return (struct ends){ip_port_text(&delivery->from_ip, delivery->from_port),
			     ip_port_text(&options.ip, delivery->port)};
}

void
account_delivery(const struct delivery *delivery)
{
	struct ends ends = ends_of(delivery);

	deliveries[delivery->proto]++;
	bytes[delivery->proto] += delivery->len;
	if (!options.json)
		start_line();
	printf(options.json ? "{\"proto\":\"%s\",\"src\":\"%s\",\"dst\":\"%s\",\"len\":%" PRIu64
			      ",\"crc32\":\"%08x\""
			    : "delivered %s %s > %s, %" PRIu64 " B, crc32 %08x",
	       proto_names[delivery->proto], ends.src.text, ends.dst.text, delivery->len,
	       delivery->crc);
	if (delivery->missing != 0)
		printf(options.json ? ",\"missing\":%" PRIu64 : ", %" PRIu64 " B missing",
		       delivery->missing);
	puts(options.json ? "}" : "");
}

void
account_shortfall(const struct delivery *delivery, const char *why)
{
	struct ends ends = ends_of(delivery);

	fflush(stdout);
	warnx("%s %s > %s, %" PRIu64 " B: %s", proto_names[delivery->proto], ends.src.text,
	      ends.dst.text, delivery->len, why);
}

/* Returns NULL for a counter that is not of drops. */
static const char *
drop_reason(const char *name)
{
	return strncmp(name, DROP_PREFIX, strlen(DROP_PREFIX)) == 0 ? name + strlen(DROP_PREFIX)
								    : NULL;
}

static void
tell_counter(const char *group, const char *name, uint64_t rise)
{
	if (drop_reason(name) != NULL) {
		start_line();
		printf("dropped %" PRIu64 ": %s.%s\n", rise, group, drop_reason(name));
	}
	for (size_t i = 0; i < RTE_DIM(noteworthy); i++) {
		if (strcmp(name, noteworthy[i].name) == 0)
			account_note(noteworthy[i].text);
	}
}

void
account_counters(const struct engine *engine)
{
	for (unsigned int group = 0; group < ENGINE_COUNTER_GROUPS && !options.json; group++) {
		const char *name;
		struct counters counters = engine_counters(engine, group, &name);

		if (told[group] == NULL)
			told[group] = calloc(counters.count + 1, sizeof(uint64_t));
		if (told[group] == NULL)
			err(EXIT_FAILURE, "cannot keep the account");
		for (unsigned int i = 0; i < counters.count; i++) {
			if (counters.values[i] > told[group][i])
				tell_counter(name, counters.names[i],
					     counters.values[i] - told[group][i]);
			told[group][i] = counters.values[i];
		}
	}
}

/* Returns how many frames had bad checksums. */
static uint64_t
total_drops(const struct engine *engine)
{
	uint64_t bad_checksums = 0;

	for (unsigned int group = 0; group < ENGINE_COUNTER_GROUPS; group++) {
		const char *name;
		struct counters counters = engine_counters(engine, group, &name);

		for (unsigned int i = 0; i < counters.count; i++) {
			const char *reason = drop_reason(counters.names[i]);

			if (reason == NULL || counters.values[i] == 0)
				continue;
			skipped_by_engine(name, reason, counters.values[i]);
			if (strstr(reason, "checksum") != NULL)
				bad_checksums += counters.values[i];
			if (!options.json)
				printf("%10" PRIu64 " dropped: %s.%s\n", counters.values[i], name,
				       reason);
		}
	}
	return bad_checksums;
}

void
account_summary(const struct engine *engine, uint64_t frames_in, uint64_t frames_out)
{
	static const char *const nouns[] = {[ENGINE_NATIVE] = "native messages",
					    [ENGINE_TCP] = "TCP streams",
					    [ENGINE_UDP] = "UDP datagrams"};

	if (!options.json) {
		printf("\n%10" PRIu64 " frames received\n", frames_in);
		printf("%10" PRIu64 " frames sent in answer\n", frames_out);
		for (unsigned int proto = 0; proto < ENGINE_PROTOS; proto++)
			printf("%10" PRIu64 " %s, %" PRIu64 " B\n", deliveries[proto], nouns[proto],
			       bytes[proto]);
	}

	uint64_t bad_checksums = total_drops(engine);

	fflush(stdout);
	if (bad_checksums != 0)
		warnx("packets dropped for a bad checksum: %" PRIu64 ". A capture from loopback, "
		      "or from a host that offloads checksums, needs --no-checksum",
		      bad_checksums);
}
