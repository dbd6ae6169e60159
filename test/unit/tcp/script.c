/* SPDX-License-Identifier: BSD-3-Clause */
#include "script.h"

#include <stdio.h>
#include <stdlib.h>

#include "umsg-replay/tcp.h"

#define FIRST_SEQ ((uint32_t)-3)
#define PEER_SCALE 4
#define ROUND_TRIP (100 * MICROSECOND)
#define STEPS_AT_ONE_TIME 100000

struct stack stack;
struct app app;
struct address peer;
uint16_t port;
bool plain;
uint32_t own_iss, peer_iss;
struct seen seen;

static uint64_t start_time;
static char transcript[1 << 16];

static const struct {
	char letter;
	uint8_t bit;
} flag_names[] = {{'S', RTE_TCP_SYN_FLAG},
		  {'F', RTE_TCP_FIN_FLAG},
		  {'R', RTE_TCP_RST_FLAG},
		  {'A', RTE_TCP_ACK_FLAG}};

static rte_be32_t *
build_options(const struct packet *packet, rte_be32_t *word)
{
	if (strchr(packet->flags, 'S') != NULL) {
		*word++ = htonl(0x02040000 | (plain ? MSS : MSS + 12));
		if (!plain) {
			*word++ = htonl(0x01030300 | PEER_SCALE);
			*word++ = htonl(0x04020101);
		}
	}
	if (!plain) {
		*word++ = htonl(0x0101080a);
		*word++ = htonl(packet->ts != 0 ? packet->ts : stack.netif.now / MILLISECOND);
		*word++ = 0;
	}

	unsigned int blocks = 0;

	while (blocks < RTE_DIM(packet->sack) && packet->sack[blocks][1] != 0)
		blocks++;
	if (blocks > 0)
		*word++ = htonl(0x01010502 + 8 * blocks);
	for (unsigned int i = 0; i < 2 * blocks; i++)
		*word++ = htonl(own_iss + packet->sack[i / 2][i % 2]);
	return word;
}

struct rte_mbuf *
build(const struct packet *packet, bool own)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(stack_pool());
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);
	struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)(ether + 1);
	struct rte_tcp_hdr *tcp = (struct rte_tcp_hdr *)(ip + 1);
	rte_be32_t options[10];
	size_t options_len = (build_options(packet, options) - options) * sizeof(options[0]);
	size_t len = sizeof(*ip) + sizeof(*tcp) + options_len + packet->len;

	*ether = (struct rte_ether_hdr){
		stack.netif.conf.mac, {{2, 0, 0, 0, 0, 2}}, RTE_BE16(RTE_ETHER_TYPE_IPV4)};
	*ip = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.type_of_service = packet->marked ? RTE_IPV4_HDR_ECN_CE : 0,
		.total_length = htons(len),
		.time_to_live = 64,
		.next_proto_id = IPPROTO_TCP,
		.src_addr = own ? SELF : peer.ip,
		.dst_addr = own ? peer.ip : SELF,
	};
	*tcp = (struct rte_tcp_hdr){
		.src_port = htons(own ? port : peer.port),
		.dst_port = htons(own ? peer.port : port),
		.sent_seq = htonl((own ? own_iss : peer_iss) + packet->seq),
		.recv_ack = htonl((own ? peer_iss : own_iss) + packet->ack),
		.data_off = (sizeof(*tcp) + options_len) << 2,
		.rx_win = htons(packet->window == 0 ? UINT16_MAX : RTE_MAX(packet->window, 0)),
	};
	for (size_t i = 0; i < RTE_DIM(flag_names); i++)
		tcp->tcp_flags |=
			strchr(packet->flags, flag_names[i].letter) ? flag_names[i].bit : 0;
	tcp->tcp_flags |= (strchr(packet->flags, 'E') ? RTE_TCP_ECE_FLAG : 0) |
			  (strchr(packet->flags, 'C') ? RTE_TCP_CWR_FLAG : 0);
	memcpy(tcp + 1, options, options_len);
	memcpy((uint8_t *)(tcp + 1) + options_len,
	       packet->data != NULL ? packet->data
				    : noise + (packet->seq - 1) % (sizeof(noise) / 2),
	       packet->len);
	tcp->cksum = rte_ipv4_udptcp_cksum(ip, tcp) ^ packet->corrupt;
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	frame->pkt_len = frame->data_len = sizeof(*ether) + len;
	return frame;
}

static uint32_t
number_at(const uint8_t *bytes)
{
	return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

static void
read_options(FILE *text, const uint8_t *option, const uint8_t *end)
{
	for (; option < end; option += option[0] == 1 ? 1 : option[1]) {
		if (option[0] == 2)
			seen.mss = number_at(option);
		if (option[0] == 3)
			seen.scale = option[2];
		seen.sack_permitted |= option[0] == 4;
		for (int at = 2; option[0] == 5 && at < option[1]; at += 8)
			fprintf(text, " %d-%d", number_at(option + at) - peer_iss,
				number_at(option + at + 4) - peer_iss);
		if (option[0] == 8) {
			seen.ts = number_at(option + 2);
			seen.ts_echo = number_at(option + 6);
		}
	}
}

static void
read_segment(const struct rte_ipv4_hdr *ip)
{
	static int own_scale;
	const struct rte_tcp_hdr *tcp = (const struct rte_tcp_hdr *)(ip + 1);
	const uint8_t *data = (const uint8_t *)tcp + (tcp->data_off >> 2);
	bool syn = (tcp->tcp_flags & RTE_TCP_SYN_FLAG) != 0;
	FILE *text = fmemopen(transcript, sizeof(transcript), "a");

	ck_assert_int_eq(rte_ipv4_udptcp_cksum_verify(ip, tcp), 0);
	seen = (struct seen){.seq = ntohl(tcp->sent_seq), .ack = ntohl(tcp->recv_ack), .scale = -1};
	seen.len = (const uint8_t *)ip + ntohs(ip->total_length) - data;
	seen.ecn_flags = tcp->tcp_flags & (RTE_TCP_ECE_FLAG | RTE_TCP_CWR_FLAG);
	seen.markable = ip->type_of_service != 0;
	memcpy(seen.data, data, seen.len);
	if (syn)
		own_iss = seen.seq;
	fputs(transcript[0] != '\0' ? ", " : "", text);
	for (size_t i = 0; i < RTE_DIM(flag_names); i++) {
		if ((tcp->tcp_flags & flag_names[i].bit) != 0)
			fputc(flag_names[i].letter, text);
	}
	fprintf(text, seen.len > 0 ? " %d+%u" : " %d", seen.seq - own_iss, seen.len);
	if ((tcp->tcp_flags & RTE_TCP_ACK_FLAG) != 0)
		fprintf(text, " %d", ntohl(tcp->recv_ack) - peer_iss);
	read_options(text, (const uint8_t *)(tcp + 1), data);
	fclose(text);
	if (syn)
		own_scale = plain ? 0 : RTE_MAX(seen.scale, 0);
	seen.window = ntohs(tcp->rx_win) << (syn ? 0 : own_scale);
}

static void
step(void)
{
	struct rte_mbuf *frame;

	stack_step(&stack);
	while ((frame = stack_take(&stack)) != NULL) {
		read_segment(rte_pktmbuf_mtod_offset(frame, void *, RTE_ETHER_HDR_LEN));
		rte_pktmbuf_free(frame);
	}
}

void
arrive(const struct packet *packet)
{
	stack_input(&stack, build(packet, false));
	step();
}

static uint64_t
run(uint64_t time, bool until_segment)
{
	uint64_t start = stack.netif.now;
	unsigned int steps = 0;

	step();
	while (!(until_segment && transcript[0] != '\0')) {
		uint64_t due = stack_deadline(&stack);

		if (due > start + time) {
			stack.netif.now = start + time;
			break;
		}
		steps = due > stack.netif.now ? 0 : steps + 1;
		if (steps == STEPS_AT_ONE_TIME)
			ck_abort_msg("the stack never goes idle");
		stack.netif.now = RTE_MAX(stack.netif.now, due);
		step();
	}
	return stack.netif.now - start;
}

void
pass(uint64_t time)
{
	run(time, false);
}

uint64_t
await_segment(uint64_t limit)
{
	return run(limit, true);
}

const char *
sent(void)
{
	static char last[sizeof(transcript)];

	memcpy(last, transcript, strlen(transcript) + 1);
	transcript[0] = '\0';
	return last;
}

const char *
state(void)
{
	static struct peer_report reports[256];
	unsigned int count = tcp_ops.report(stack.proto, reports, RTE_DIM(reports));

	for (unsigned int i = 0; i < count; i++) {
		if (reports[i].ip.v4 == peer.ip && reports[i].port == peer.port &&
		    reports[i].local_port == port)
			return reports[i].state;
	}
	return "none";
}

void
accept_peer(void)
{
	IN("S");
	SENT("SA 0 1");
	pass(ROUND_TRIP);
	IN("A", 1, 1);
	SENT("");
	app_told(&app);
}

void
connect_to_peer(void)
{
	request(REQUEST_OPEN);
	SENT("S 0");
	pass(ROUND_TRIP);
	IN("SA", 0, 1);
	SENT("A 1 1");
	app_told(&app);
}

void
send_text(const char *text)
{
	ck_assert_ptr_nonnull(app_begin(&app, peer, text, strlen(text), strlen(text)));
	pass(0);
}

void
send_noise(uint32_t len)
{
	ck_assert_ptr_nonnull(app_begin(&app, peer, noise, len, len));
	pass(0);
}

void
request(enum proto_request request)
{
	app_request(&app, request, peer);
	pass(0);
}

static void
start(struct proto_limits limits, bool replay)
{
	struct netif_conf conf = stack_conf(SELF);
	struct route route;

	stack_start(&stack, replay ? replay_tcp_ops() : &tcp_ops, &conf, limits, start_time);
	app_bind(&app, &stack, PORT);
	app.socket.unframed = true;
	peer = (struct address){PEER, PEER_PORT};
	port = PORT;
	plain = false;
	own_iss = peer_iss = FIRST_SEQ;
	if (replay)
		netif_set_neighbour(&stack.netif, host_get(&stack.netif, PEER),
				    &(struct rte_ether_addr){{2, 0, 0, 0, 0, 2}});
	netif_route(&stack.netif, host_get(&stack.netif, PEER), &route);
	pass(0);
	sent();
}

static void
tear_down(void)
{
	app_release(&app);
	stack_stop(&stack);
	ck_assert_uint_eq(rte_mempool_in_use_count(stack_pool()), 0);
}

void
restart(struct proto_limits limits, bool replay)
{
	tear_down();
	start(limits, replay);
}

static void
set_up(void)
{
	const struct proto_limits limits = {.peers = 4096, .active = 64};

	start(limits, false);
	/* Our first sequence number rises with the clock, by one in 256 ns. */
	if (start_time == 0) {
		IN("S");
		start_time = (uint64_t)(FIRST_SEQ - seen.seq) << 8;
		restart(limits, false);
	}
	srandom(1);
}

void
use_script(TCase *tcase)
{
	tcase_add_checked_fixture(tcase, set_up, tear_down);
}
