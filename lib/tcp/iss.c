/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/iss.h"

#include "tcp/reply.h"
#include "tcp/table.h"

#define ISS_CLOCK_SHIFT 8
/* A cookie is good in the period in which it was made, and the next. */
#define PERIOD (16 * SECOND)

/* Its low byte holds the peer's options, and the rest is a keyed hash. */
#define OPTIONS_MASK 0xffu
#define SCALE_MASK 0x0f
#define UNSCALED SCALE_MASK
#define SACK_BIT 0x10
#define MSS_SHIFT 5

static const uint16_t mss_steps[] = {64, 536, 1200, 1360, 1440, 1460, 2960, 8960};

/* RFC 6528, plus a lead that the key shares with some others. */
static uint32_t
next_iss(struct tcp *tcp, uint64_t key, uint32_t **lead)
{
	uint64_t hash = tcp_hash(tcp, key);

	*lead = &tcp->iss_leads[(hash >> 32) % ISS_LEADS];
	return hash + (tcp->netif->now >> ISS_CLOCK_SHIFT) + **lead;
}

uint32_t
tcp_iss_leave_behind(struct tcp *tcp, uint64_t key, uint32_t snd_nxt)
{
	uint32_t *lead;
	uint32_t iss = next_iss(tcp, key, &lead);
	uint32_t least = seq_max(iss, snd_nxt + FLIGHT_MAX);

	*lead += least - iss;
	return least;
}

uint32_t
tcp_iss_choose(struct tcp *tcp, uint64_t key)
{
	struct record *waiting = table_on_wire(tcp, key);
	uint32_t *lead;

	if (waiting == NULL)
		return next_iss(tcp, key, &lead);

	/* Other keys may have taken the lead right round since. */
	uint32_t iss = tcp_iss_leave_behind(tcp, key, waiting->snd_una);

	tcp_time_wait_end(tcp, waiting);
	return iss;
}

static uint32_t
group_of(const struct tcp *tcp, uint64_t key)
{
	return (tcp_hash(tcp, key) >> 32) % COOKIE_GROUPS;
}

void
tcp_cookie_revoke(struct tcp *tcp, uint64_t key)
{
	if (tcp->netif->now < tcp->cookies_until)
		tcp->cookie_generations[group_of(tcp, key)]++;
}

static uint32_t
bake(const struct tcp *tcp, const struct segment *syn, uint32_t options, uint64_t period)
{
	uint64_t words[] = {key_fingerprint(tcp->netif, syn->key),
			    (uint64_t)syn->seq << 32 | options, period,
			    tcp->cookie_generations[group_of(tcp, syn->key)]};

	return (siphash(tcp->secret, words, RTE_DIM(words)) & ~OPTIONS_MASK) | options;
}

void
tcp_cookie_send(struct tcp *tcp, const struct segment *syn)
{
	uint32_t mss = tcp_own_mss(tcp, syn->key);
	uint32_t step = syn->mss == 0 ? 1 : RTE_DIM(mss_steps) - 1;

	while (syn->mss != 0 && step > 0 && mss_steps[step] > syn->mss)
		step--;

	uint32_t options = step << MSS_SHIFT | (syn->sack_permitted ? SACK_BIT : 0) |
			   (syn->scaled ? syn->scale : UNSCALED);

	tcp->count.cookies_sent++;
	tcp->cookies_until = tcp->netif->now + 2 * PERIOD;
	tcp_reply(tcp, &(struct segment){
			       .key = syn->key,
			       .seq = bake(tcp, syn, options, tcp->netif->now / PERIOD),
			       .ack = syn->seq + 1,
			       .flags = SYN | ACK,
			       .window = mss,
			       .mss = mss,
			       .scaled = syn->scaled,
			       .scale = WINDOW_SCALE,
			       .sack_permitted = syn->sack_permitted,
			       .timestamps = syn->timestamps,
			       .ts_value = tcp_tick(tcp) + tcp_timestamp_offset(tcp, syn->key),
			       .ts_echo = syn->ts_value,
		       });
}

bool
tcp_cookie_check(const struct tcp *tcp, const struct segment *ack, struct segment *syn)
{
	uint64_t period = tcp->netif->now / PERIOD;
	uint32_t cookie = ack->ack - 1;
	uint32_t options = cookie & OPTIONS_MASK;
	bool scaled = (options & SCALE_MASK) != UNSCALED;

	*syn = (struct segment){
		.key = ack->key,
		.seq = ack->seq - 1,
		.flags = SYN,
		.mss = mss_steps[options >> MSS_SHIFT],
		.scaled = scaled,
		.scale = scaled ? options & SCALE_MASK : 0,
		.sack_permitted = (options & SACK_BIT) != 0,
		.timestamps = ack->timestamps,
		.ts_value = ack->ts_value,
	};
	return tcp->netif->now < tcp->cookies_until &&
	       (cookie == bake(tcp, syn, options, period) ||
		cookie == bake(tcp, syn, options, period - 1));
}
