/* SPDX-License-Identifier: BSD-3-Clause */
#include "script.h"

#include <stdio.h>

#include "inet/ip.h"
#include "support/checksums.h"

#define STREAM_MAX (2 * MESSAGE_MAX)
#define ECN_CAPABLE 0x02
#define ECN_CONGESTED 0x03
#define ICMP_UNREACHABLE 3
#define ICMP_QUOTE 84

/* In the order of the flags' bits. */
static const char flag_letters[] = "ADONBMUX";
static uint8_t spoken[STREAM_MAX];
static bool paths_shown;
/* Of the node's latest frame, turned round. */
static uint16_t usual_from, usual_to;

struct player peer;
struct seen seen;
uint8_t heard[STREAM_MAX];

static void
stop(void)
{
	node_stop();
	app_free();
}

void
restart(struct node_conf conf)
{
	if (engine != NULL)
		stop();
	node_start(&conf, &app_hooks);
	app_open((struct rte_umsg_conf){0});
	play(PEER_PORT, 0x1111);
	seen = (struct seen){0};
	paths_shown = conf.only_version_1;
	usual_from = THEIRS;
	usual_to = NATIVE_UDP_PORT;
}

void
show_paths(void)
{
	paths_shown = true;
}

static void
start(void)
{
	restart((struct node_conf){0});
	pass(3 * SECOND);
}

void
use_script(TCase *tcase)
{
	tcase_add_checked_fixture(tcase, start, stop);
}

void
play(uint16_t port, uint64_t stream)
{
	peer = (struct player){port, stream, 0};
}

static void
speak(const void *bytes, size_t len)
{
	memcpy(spoken + peer.end, bytes, len);
	peer.end += len;
}

void
put(uint32_t len)
{
	speak(&(struct wire_record){rte_cpu_to_be_32(len)}, sizeof(struct wire_record));
	speak(noise(), len);
}

void
put_with_token(uint32_t len, uint32_t placed, uint64_t token)
{
	const struct wire_token_record record = {rte_cpu_to_be_32(WIRE_RECORD_TOKEN | len),
						 rte_cpu_to_be_32(placed), rte_cpu_to_be_64(token)};

	speak(&record, sizeof(record));
	speak(noise(), len + placed);
}

static void *
append(struct datagram *to, size_t size)
{
	to->len += size;
	ck_assert_uint_le(to->len, sizeof(to->bytes));
	return memset(to->bytes + to->len - size, 0, size);
}

static void
append_ack(struct datagram *to, const struct packet *packet)
{
	struct wire_ack *ack = append(to, sizeof(*ack));
	uint32_t grant = packet->grant == SHUT ? 0 : (uint32_t)packet->grant ?: MIB;

	ack->stream = rte_cpu_to_be_64(packet->stream ?: seen.stream);
	ack->delivered = rte_cpu_to_be_64(packet->delivered);
	ack->echo = rte_cpu_to_be_32(packet->echo ?: seen.stamp);
	ack->grant = rte_cpu_to_be_16(grant / WIRE_GRANT_UNIT);
	ack->marks = packet->marks;
	for (unsigned int i = 0; i < RTE_DIM(packet->ranges) && packet->ranges[i][1] != 0; i++) {
		struct wire_range *range = append(to, sizeof(*range));

		range->start = rte_cpu_to_be_32(packet->ranges[i][0] - packet->delivered);
		range->end = rte_cpu_to_be_32(packet->ranges[i][1] - packet->delivered);
		ack->ranges++;
	}
}

static void
append_notice(struct datagram *to, const struct packet *packet)
{
	uint64_t stream = packet->reason == WIRE_ABORT ? peer.stream : seen.stream;

	*(struct wire_notice *)append(to, sizeof(struct wire_notice)) = (struct wire_notice){
		.stream = rte_cpu_to_be_64(packet->stream ?: stream),
		.delivered = rte_cpu_to_be_64(packet->delivered),
		.cookie = rte_cpu_to_be_64(packet->cookie),
		.echo = rte_cpu_to_be_32(packet->echo ?: seen.stamp),
		.memory_us = wire_microseconds(packet->memory ?: 1000 * SECOND),
		.endpoint_age_us = wire_microseconds(packet->holder_age ?: 1000 * SECOND),
		.reason = packet->reason,
	};
}

/* The packet so far ends with an ACK and a DATA. */
static void
shorten(struct datagram *packet, struct wire_common *common)
{
	packet->len -= sizeof(struct wire_ack) + sizeof(struct wire_data);

	const struct wire_ack *ack = (const void *)(packet->bytes + packet->len);
	const struct wire_brief brief = wire_shorten(*ack, *(const struct wire_data *)(ack + 1));

	*(struct wire_brief *)append(packet, sizeof(brief)) = brief;
	common->version |= WIRE_KIND_BRIEF;
}

static void
begin_packet(struct datagram *packet, uint8_t protocol)
{
	packet->len = sizeof(packet->ip);
	packet->ip = (struct rte_ipv4_hdr){.version_ihl = RTE_IPV4_VHL_DEF,
					   .time_to_live = IPDEFTTL,
					   .next_proto_id = protocol,
					   .src_addr = PEER_IP,
					   .dst_addr = SELF_IP};
}

void
seal(struct datagram *packet)
{
	struct rte_udp_hdr *udp = (void *)(packet->bytes + sizeof(packet->ip));

	packet->ip.total_length = rte_cpu_to_be_16(packet->len);
	if (packet->ip.next_proto_id == IPPROTO_UDP)
		udp->dgram_len = rte_cpu_to_be_16(packet->len - sizeof(packet->ip));
	set_ipv4_checksums(&packet->ip, packet->len);
}

struct datagram
build(const struct packet *packet)
{
	struct datagram built;

	begin_packet(&built, IPPROTO_UDP);
	built.ip.type_of_service = packet->congested ? ECN_CONGESTED : 0;

	struct rte_udp_hdr *udp = append(&built, sizeof(*udp));
	struct wire_common *common = append(&built, sizeof(*common));
	struct wire_extension *extension =
		packet->from != 0 || !paths_shown ? append(&built, sizeof(*extension)) : NULL;

	udp->src_port = rte_cpu_to_be_16(packet->from ?: paths_shown ? peer.port : usual_from);
	udp->dst_port = rte_cpu_to_be_16(packet->to ?: paths_shown ? NATIVE_UDP_PORT : usual_to);
	common->version = extension != NULL ? 2 : 1;
	common->port = RTE_BE16(PORT);
	for (const char *letter = packet->flags; *letter != '\0'; letter++)
		common->flags |= 1 << (strchr(flag_letters, *letter) - flag_letters);
	if ((common->flags & WIRE_F_NOTICE) != 0)
		append_notice(&built, packet);
	if ((common->flags & WIRE_F_ACK) != 0)
		append_ack(&built, packet);
	if ((common->flags & WIRE_F_DATA) != 0)
		*(struct wire_data *)append(&built, sizeof(struct wire_data)) = (struct wire_data){
			rte_cpu_to_be_64(peer.stream), rte_cpu_to_be_64(packet->seq),
			rte_cpu_to_be_32(wire_stamp(now))};
	if (packet->brief)
		shorten(&built, common);
	if ((common->flags & WIRE_F_OPEN) != 0)
		*(struct wire_open *)append(&built, sizeof(struct wire_open)) = (struct wire_open){
			rte_cpu_to_be_64(packet->cookie), wire_microseconds(packet->age)};
	memcpy(append(&built, packet->len), spoken + packet->seq % MESSAGE_MAX, packet->len);
	if (extension != NULL)
		*extension = (struct wire_extension){
			.source_port = rte_cpu_to_be_16(peer.port),
			.len = rte_cpu_to_be_16(built.bytes + built.len - (uint8_t *)common),
			.origin.address_sum =
				checksum_fold(ipv4_address_sum(SELF_IP, PEER_IP)) + packet->client,
		};
	seal(&built);
	return built;
}

void
arrive(const struct packet *packet)
{
	struct datagram built = build(packet);

	node_input(&built);
}

void
stream_in(const char *flags, uint64_t seq, uint64_t end)
{
	for (; seq < end; seq += FULL_OPENING)
		IN(flags, seq, RTE_MIN(end - seq, (uint64_t)FULL_OPENING));
}

void
icmp_in(const struct datagram *about, uint8_t code, uint16_t mtu)
{
	struct datagram built;

	begin_packet(&built, IPPROTO_ICMP);
	*(struct rte_icmp_hdr *)append(&built, sizeof(struct rte_icmp_hdr)) =
		(struct rte_icmp_hdr){.icmp_type = ICMP_UNREACHABLE,
				      .icmp_code = code,
				      .icmp_seq_nb = rte_cpu_to_be_16(mtu)};
	memcpy(append(&built, ICMP_QUOTE), about->bytes, RTE_MIN(about->len, (uint32_t)ICMP_QUOTE));
	seal(&built);
	node_input(&built);
}

static void
read_ack(FILE *out, const struct wire_ack *ack)
{
	const struct wire_range *ranges = (const void *)(ack + 1);
	uint64_t delivered = rte_be_to_cpu_64(ack->delivered);

	seen.echo = rte_be_to_cpu_32(ack->echo);
	seen.delay = rte_be_to_cpu_16(ack->delay);
	seen.grant = rte_be_to_cpu_16(ack->grant) * WIRE_GRANT_UNIT;
	seen.marks = ack->marks;
	seen.ranges = ack->ranges;
	fprintf(out, "ack %" PRIu64, delivered);
	for (unsigned int i = 0; i < ack->ranges; i++)
		fprintf(out, " %" PRIu64 "-%" PRIu64, delivered + rte_be_to_cpu_32(ranges[i].start),
			delivered + rte_be_to_cpu_32(ranges[i].end));
	if (seen.grant == 0)
		fputs(" shut", out);
}

static void
read_data(FILE *out, const struct wire_frame *frame, const struct datagram *packet)
{
	uint64_t seq = rte_be_to_cpu_64(frame->data->seq);
	unsigned int flags = frame->common->flags & ~(WIRE_F_ACK | WIRE_F_DATA);

	ck_assert_uint_eq(packet->ip.type_of_service & RTE_IPV4_HDR_ECN_MASK, ECN_CAPABLE);
	if (seen.stream != rte_be_to_cpu_64(frame->data->stream))
		seen.end = 0;
	seen.stream = rte_be_to_cpu_64(frame->data->stream);
	seen.stamp = rte_be_to_cpu_32(frame->data->stamp);
	seen.end = RTE_MAX(seen.end, seq + frame->len);
	seen.bytes += frame->len;
	if (frame->open != NULL) {
		seen.cookie = rte_be_to_cpu_64(frame->open->cookie);
		seen.age = rte_be_to_cpu_32(frame->open->age_us) * MICROSECOND;
	}
	if (frame->len > 0)
		seen.data = *packet;
	ck_assert_uint_le(seen.end, sizeof(heard));
	memcpy(heard + seq, frame->bytes, frame->len);
	fprintf(out, "%s%" PRIu64 "+%u%s", frame->ack != NULL ? " " : "", seq, frame->len,
		flags != 0 ? " " : "");
	for (unsigned int i = 0; flag_letters[i] != '\0'; i++)
		if ((flags >> i & 1) != 0)
			fputc(flag_letters[i], out);
}

static void
read_notice(FILE *out, const struct wire_notice *notice)
{
	static const char *const reasons[] = {
		[WIRE_CHALLENGE] = "challenge", [WIRE_RESET] = "reset",
		[WIRE_REFUSED] = "refused",     [WIRE_TOO_LONG] = "too-long",
		[WIRE_ABORT] = "abort",         [WIRE_ASK] = "ask",
		[WIRE_HERE] = "here",           [WIRE_LEAVING] = "leaving",
	};

	ck_assert(notice->reason >= WIRE_CHALLENGE && notice->reason <= WIRE_LEAVING);
	seen.notice_stream = rte_be_to_cpu_64(notice->stream);
	seen.notice_cookie = rte_be_to_cpu_64(notice->cookie);
	seen.echo = rte_be_to_cpu_32(notice->echo);
	seen.memory = rte_be_to_cpu_32(notice->memory_us) * MICROSECOND;
	seen.holder_age = rte_be_to_cpu_32(notice->endpoint_age_us) * MICROSECOND;
	fprintf(out, "%s %" PRIu64, reasons[notice->reason], rte_be_to_cpu_64(notice->delivered));
}

/* What must hold for every frame. */
static void
parse(const struct datagram *packet, struct wire_frame *frame)
{
	const uint8_t *udp = packet->bytes + sizeof(packet->ip);

	ck_assert(wire_parse(frame, udp, packet->len - sizeof(packet->ip)));
	ck_assert_uint_eq(rte_be_to_cpu_16(packet->ip.total_length), packet->len);
	ck_assert(packet->ip.src_addr == SELF_IP && packet->ip.dst_addr == PEER_IP);
	ck_assert(packet->ip.fragment_offset == RTE_BE16(RTE_IPV4_HDR_DF_FLAG) ||
		  (packet->ip.fragment_offset == 0 && packet->len <= NETIF_MTU_MIN));
	ck_assert(frame->udp->dgram_cksum != 0);
	ck_assert_int_eq(rte_ipv4_udptcp_cksum_verify(&packet->ip, udp), 0);
	ck_assert_int_eq(frame->rest, 0);
	if (engine_netif(engine)->conf.only_version_1)
		ck_assert_uint_eq(frame->common->version, 1);
	if (frame->extension == NULL)
		ck_assert_uint_eq(rte_be_to_cpu_16(frame->udp->dst_port), NATIVE_UDP_PORT);
	if (frame->extension == NULL && engine_netif(engine)->conf.fixed_source_port)
		ck_assert_uint_eq(wire_source_port(frame), NATIVE_UDP_PORT);
	else
		ck_assert_uint_eq(wire_source_port(frame), PORT);
}

static void
read_path(FILE *out, const struct wire_frame *frame)
{
	uint16_t from = rte_be_to_cpu_16(frame->udp->src_port);
	uint16_t to = rte_be_to_cpu_16(frame->udp->dst_port);

	if (from == NATIVE_UDP_PORT) {
		fprintf(out, "[%u] ", to);
		return;
	}
	ck_assert(from >= NATIVE_PATH_PORTS && to == NATIVE_UDP_PORT);
	fputs(from == seen.own_port ? "[own] " : "[new] ", out);
	seen.own_port = seen.own_port ?: from;
	seen.latest_port = from;
}

/* Whether a frame is a copy of the latest probe, which it otherwise may become. */
static bool
is_trial(const struct wire_frame *frame, struct wire_data *probe)
{
	if (frame->data == NULL || frame->len > 0)
		return false;

	bool same = memcmp(probe, frame->data, sizeof(*probe)) == 0;

	*probe = *frame->data;
	return same;
}

const char *
sent(void)
{
	static char text[1 << 16];
	struct datagram packet;

	text[0] = '\0';

	FILE *out = fmemopen(text, sizeof(text) - 1, "w");

	struct wire_data probe = {0};

	seen.classes = seen.frames = seen.longest = seen.bytes = 0;
	while (node_output(&packet)) {
		struct wire_frame frame;

		parse(&packet, &frame);

		uint16_t port = rte_be_to_cpu_16(frame.common->port);

		if (!paths_shown && is_trial(&frame, &probe))
			continue;
		usual_from = rte_be_to_cpu_16(frame.udp->dst_port);
		usual_to = rte_be_to_cpu_16(frame.udp->src_port);
		seen.classes |= UINT64_C(1) << (packet.ip.type_of_service >> 2);
		seen.longest = RTE_MAX(seen.longest, packet.len);
		fputs(seen.frames++ > 0 ? ", " : "", out);
		ck_assert(paths_shown || frame.extension != NULL);
		if (paths_shown && frame.extension != NULL)
			read_path(out, &frame);
		if (port != peer.port)
			fprintf(out, "to %u: ", port);
		if (frame.ack != NULL)
			read_ack(out, frame.ack);
		if (frame.data != NULL)
			read_data(out, &frame, &packet);
		if (frame.notice != NULL)
			read_notice(out, frame.notice);
	}
	fclose(out);
	return text;
}

void
accept_stream(void)
{
	put(0);
	IN("DOB", 0, 4);
	SENT("ack 4");
	TOLD("got 0");
}

void
open_stream(void)
{
	app_send(0);
	SENT("0+4 OB");
	pass(ROUND_TRIP);
	IN("A", .delivered = 4);
	TOLD("sent");
}
