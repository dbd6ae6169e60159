/* SPDX-License-Identifier: BSD-3-Clause */
/* Two stacks on a virtual clock, with a faulty link. UMSG_TEST_SEEDS=N runs more seeds. */
#include <stdlib.h>

#include "app.h"

#define APPS 3
#define FIRST_PORT 7000
#define IN_TRANSIT_MAX 2048
#define LATENCY (20 * MICROSECOND)
#define UNCONFIRMED_MAX 24
#define LONGEST 200000
#define SMALL_ROOM (APPS * LONGEST + 1000)

/* Rates are in 1,000. */
struct weather {
	uint32_t loss, duplicate, reorder;
	uint32_t mtu; /* longer frames vanish */
	uint32_t active;
	uint32_t messages; /* from each app to each on the other side */
	bool unframed;
	bool slow_readers;
	bool reconnect;
};

struct stream {
	uint32_t sent, received;
	uint32_t offset; /* in the message being received, on stream:// */
};

static struct weather weather;
static struct stack stacks[2];
static struct app apps[2 * APPS];
static struct stream streams[2 * APPS][2 * APPS];
static struct send *growing[2 * APPS];
static struct {
	struct rte_mbuf *frame;
	struct stack *to;
	uint64_t at;
} transit[IN_TRANSIT_MAX];
static unsigned int in_transit;
static uint32_t outstanding;
static uint64_t now;

static const uint8_t *
message(size_t from, size_t to, uint32_t index, uint32_t *len)
{
	uint64_t hash = ((from * 2 * APPS + to) << 32 | (index + 1)) * 0x9e3779b97f4a7c15;
	uint32_t rank = (hash >> 56) % 32;

	*len = (hash >> 24) % (rank == 0 ? LONGEST : rank < 8 ? 5000 : 50) + weather.unframed;
	return noise + (hash >> 8) % (sizeof(noise) - LONGEST);
}

static struct address
address_of(size_t index)
{
	return (struct address){index < APPS ? SELF : PEER, FIRST_PORT + index};
}

static void
check_message(struct app *app, struct peer peer, const uint8_t *data, uint32_t len)
{
	size_t from = peer.port - FIRST_PORT;
	struct stream *stream = &streams[from][app - apps];

	do {
		uint32_t whole;
		const uint8_t *expected = message(from, app - apps, stream->received, &whole);
		uint32_t part = weather.unframed ? RTE_MIN(len, whole - stream->offset) : whole;

		if ((!weather.unframed && len != whole) || stream->received == stream->sent ||
		    memcmp(data, expected + stream->offset, part) != 0)
			ck_abort_msg("message %u from %zu is wrong", stream->received, from);
		data += part;
		len -= part;
		stream->offset += part;
		if (stream->offset == whole) {
			stream->offset = 0;
			stream->received++;
			outstanding--;
		}
	} while (len > 0);
}

static void
act(size_t index)
{
	struct app *app = &apps[index];
	size_t to = (index < APPS ? APPS : 0) + below(APPS);
	struct stream *stream = &streams[index][to];
	struct send *send = growing[index];
	uint32_t len;

	if (weather.slow_readers && below(20) == 0)
		app->room = below(2) == 0 ? 0 : below(SMALL_ROOM);
	if (send != NULL) {
		send->ready += 1 + below(send->len - send->ready);
		growing[index] = send->ready < send->len ? send : NULL;
		tcp_ops.grown(app->stack->proto, send);
	} else if (stream->sent < weather.messages && app->unconfirmed < UNCONFIRMED_MAX) {
		const uint8_t *data = message(index, to, stream->sent, &len);
		uint32_t ready = len > 0 && below(8) == 0 ? below(len) : len;

		send = app_begin(app, address_of(to), data, len, ready);
		stream->sent += send != NULL;
		growing[index] = ready < len ? send : NULL;
		if (weather.reconnect && below(16) == 0)
			app_request(app, REQUEST_CLOSE, address_of(to));
	}
}

static void
launch(struct rte_mbuf *frame, struct stack *to)
{
	uint64_t at = now + LATENCY + (below(1000) < weather.reorder ? below(10 * LATENCY) : 0);
	unsigned int slot = in_transit;

	if (in_transit == IN_TRANSIT_MAX || below(1000) < weather.loss ||
	    frame->pkt_len > RTE_ETHER_HDR_LEN + weather.mtu) {
		rte_pktmbuf_free(frame);
		return;
	}
	for (in_transit++; slot > 0 && transit[slot - 1].at > at; slot--)
		transit[slot] = transit[slot - 1];
	rte_pktmbuf_mtod(frame, struct rte_ether_hdr *)->dst_addr = to->netif.conf.mac;
	transit[slot].frame = frame;
	transit[slot].to = to;
	transit[slot].at = at;
}

static void
step(void)
{
	unsigned int landed = 0;

	stacks[0].netif.now = stacks[1].netif.now = now;
	for (; landed < in_transit && transit[landed].at <= now; landed++)
		stack_input(transit[landed].to, transit[landed].frame);
	in_transit -= landed;
	memmove(transit, transit + landed, in_transit * sizeof(transit[0]));
	for (int side = 0; side < 2; side++) {
		struct rte_mbuf *frame;

		stack_step(&stacks[side]);
		while ((frame = stack_take(&stacks[side])) != NULL) {
			if (below(1000) < weather.duplicate)
				launch(rte_pktmbuf_copy(frame, stack_pool(), 0, UINT32_MAX),
				       &stacks[!side]);
			launch(frame, &stacks[!side]);
		}
	}
}

static void
run_for(uint64_t time)
{
	for (uint64_t end = now + time; now < end;) {
		step();

		uint64_t next = RTE_MIN(stack_deadline(&stacks[0]), stack_deadline(&stacks[1]));

		next = RTE_MIN(next, in_transit > 0 ? RTE_MIN(transit[0].at, end) : end);
		now = RTE_MAX(next, now + MICROSECOND);
	}
}

static uint64_t
total(const char *counter)
{
	return stack_counter(&stacks[0], counter) + stack_counter(&stacks[1], counter);
}

static void
start(void)
{
	now = SECOND + (uint64_t)random() * 512;
	memset(streams, 0, sizeof(streams));
	memset(growing, 0, sizeof(growing));
	outstanding = 2 * APPS * APPS * weather.messages;
	for (size_t side = 0; side < 2; side++) {
		struct netif_conf conf = stack_conf(address_of(side * APPS).ip);

		stack_start(&stacks[side], &tcp_ops, &conf,
			    (struct proto_limits){256, weather.active}, now);
	}
	for (size_t i = 0; i < RTE_DIM(apps); i++) {
		app_bind(&apps[i], &stacks[i / APPS], FIRST_PORT + i);
		apps[i].on_message = check_message;
		apps[i].socket.unframed = weather.unframed;
		apps[i].socket.headers = below(3);
		apps[i].socket.peer_events = false;
	}
}

/* Every message arrives and is confirmed; then every connection closes and nothing is left. */
static void
exchange(void)
{
	uint32_t unconfirmed = 1;

	start();
	for (uint64_t limit = now + 300 * SECOND; outstanding > 0 || unconfirmed > 0;) {
		unconfirmed = 0;
		for (size_t i = 0; i < RTE_DIM(apps); i++) {
			if (apps[i].failures > 0 || now > limit)
				ck_abort_msg("%u failures, %u to go", apps[i].failures,
					     outstanding);
			act(i);
			unconfirmed += apps[i].unconfirmed;
		}
		run_for(below(100) == 0 ? below(20 * MILLISECOND) : below(20 * MICROSECOND));
	}
	for (size_t i = 0; i < RTE_DIM(apps); i++)
		app_release(&apps[i]);
	run_for(130 * SECOND);
	ck_assert_uint_eq(total("connections") + total("active") + total("dormant"), 0);
	ck_assert_uint_eq(RTE_MIN(stacks[0].proto->due, stacks[1].proto->due), NEVER);
}

static void
set_up(void)
{
	srandom(1);
}

static void
tear_down(void)
{
	for (size_t i = 0; i < RTE_DIM(apps); i++)
		app_release(&apps[i]);
	while (in_transit > 0)
		rte_pktmbuf_free(transit[--in_transit].frame);
	stack_stop(&stacks[0]);
	stack_stop(&stacks[1]);
	ck_assert_uint_eq(rte_mempool_in_use_count(stack_pool()), 0);
}

START_TEST(messages_survive_any_weather)
{
	srandom(_i + 1);
	weather = (struct weather){
		.loss = below(3) * 50,
		.duplicate = below(2) * 50,
		.reorder = below(3) * 100,
		.mtu = MTU,
		.active = below(2) == 0 ? 1 + below(4) : 64,
		.messages = 60,
		.unframed = below(3) == 0,
		.slow_readers = below(2) == 0,
		.reconnect = below(3) == 0,
	};
	exchange();
}

START_TEST(a_clean_link_needs_no_repairs)
{
	weather = (struct weather){.mtu = MTU, .active = 64, .messages = 200};
	exchange();
	ck_assert_uint_eq(total("repairs") + total("resets_sent"), 0);
}

START_TEST(loss_is_repaired_almost_without_timeouts)
{
	weather = (struct weather){.loss = 50, .mtu = MTU, .active = 64, .messages = 500};
	exchange();
	ck_assert_uint_gt(total("repairs"), 1000);
	ck_assert_uint_lt(total("repairs"), total("bytes_sent") / 1448 / 5);
	ck_assert_uint_lt(total("timeouts"), total("repairs") / 100);
}

START_TEST(a_black_hole_is_found)
{
	weather = (struct weather){.mtu = _i == 0 ? 1400 : 700, .active = 64, .messages = 100};
	exchange();
	ck_assert_uint_gt(total("mtu_reductions"), 0);
}

UNIT_TESTS("lossy")
{
	const char *seeds = getenv("UMSG_TEST_SEEDS");

	tcase_add_checked_fixture(tcase, set_up, tear_down);
	tcase_add_loop_test(tcase, messages_survive_any_weather, 0,
			    seeds != NULL ? strtol(seeds, NULL, 10) : 60);
	tcase_add_test(tcase, a_clean_link_needs_no_repairs);
	tcase_add_test(tcase, loss_is_repaired_almost_without_timeouts);
	tcase_add_loop_test(tcase, a_black_hole_is_found, 0, 2);
}
