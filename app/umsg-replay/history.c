/* SPDX-License-Identifier: BSD-3-Clause */
#include "history.h"

#include <stdlib.h>

#include "skipped.h"
#include "tcp/table.h"

#define TRACES 16384
#define SEGMENT_LIFETIME (120 * SECOND)
/* How far data may get ahead of its handshake in a capture that merges queues or interfaces. */
#define OVERTAKEN_MAX UINT16_MAX
/* The data of SYNs that is kept at one time. */
#define OFFERED_MAX (64u << 20)

static struct opening *openings; /* one for each record, and touched only with it */
static uint32_t openings_used;
static struct trace traces[TRACES];
static size_t offered;

bool
history_init(const struct tcp *tcp)
{
	memset(traces, 0, sizeof(traces));
	openings = calloc(tcp->table.records.capacity, sizeof(*openings));
	return openings != NULL;
}

void
history_free(void)
{
	for (uint32_t i = 0; i < openings_used; i++)
		history_drop_offer(&openings[i], false);
	free(openings);
	openings = NULL;
	openings_used = 0;
}

struct opening *
history_opening(const struct tcp *tcp, const struct record *record)
{
	uint32_t index = record - record_at(tcp, 1);

	openings_used = RTE_MAX(openings_used, index + 1);
	return &openings[index];
}

struct trace *
history_trace(const struct tcp *tcp, uint64_t key)
{
	struct trace *trace = &traces[tcp_hash(tcp, key) % TRACES];
	uint64_t fingerprint = key_fingerprint(tcp->netif, key);

	if (trace->fingerprint != fingerprint)
		*trace = (struct trace){.fingerprint = fingerprint};
	return trace;
}

const struct trace *
history_recall(const struct tcp *tcp, uint64_t key)
{
	static const struct trace none;
	const struct trace *trace = &traces[tcp_hash(tcp, key) % TRACES];

	return trace->fingerprint == key_fingerprint(tcp->netif, key) ? trace : &none;
}

struct opening *
history_begin(const struct tcp *tcp, const struct record *record, struct origin peer,
	      struct origin host)
{
	struct opening *opening = history_opening(tcp, record);

	history_drop_offer(opening, false);
	*opening = (struct opening){.peer = peer, .host = host, .host_sent = host.seq};
	if (history_recall(tcp, record->entry.key)->hinted)
		history_trace(tcp, record->entry.key)->hinted = false;
	return opening;
}

void
history_end(const struct tcp *tcp, const struct record *record)
{
	struct trace *trace = history_trace(tcp, record->entry.key);

	trace->ended = true;
	trace->ended_at = tcp->netif->now;
	trace->rcv_nxt = record->rcv_nxt;
	trace->snd_nxt = record->backlog != NULL ? record->backlog->snd_nxt : record->snd_una;
}

void
history_offer(struct opening *opening, const struct segment *syn)
{
	bool again = opening->offer != NULL && opening->offer->syn.seq == syn->seq;

	/* A SYN is sent again without its data, which the host may have taken the first time. */
	if (again && opening->offer->syn.len >= syn->len)
		return;
	history_drop_offer(opening, again);

	struct offer *offer = offered < OFFERED_MAX ? malloc(sizeof(*offer) + syn->len) : NULL;

	if (offer == NULL) {
		skipped(SKIP_TCP_SYN_DATA, syn->len);
		return;
	}
	*offer = (struct offer){.syn = *syn};
	offer->syn.data = memcpy(offer->data, syn->data, syn->len);
	offered += sizeof(*offer) + syn->len;
	opening->offer = offer;
}

void
history_drop_offer(struct opening *opening, bool settled)
{
	struct offer *offer = opening->offer;

	if (offer == NULL)
		return;
	if (!settled && !offer->repeat)
		skipped(SKIP_TCP_SYN_DATA, offer->syn.len);
	offered -= sizeof(*offer) + offer->syn.len;
	free(offer);
	opening->offer = NULL;
}

bool
origin_matches(struct origin origin, uint32_t seq)
{
	return seq_within(seq, origin.seq - (origin.exact ? 0 : OVERTAKEN_MAX), origin.seq);
}

bool
history_repeats_ended(const struct tcp *tcp, const struct segment *segment)
{
	const struct trace *trace = history_recall(tcp, segment->key);

	return trace->ended && (segment->flags & SYN) == 0 &&
	       seq_within(segment->seq + segment->len, trace->rcv_nxt - FLIGHT_MAX,
			  trace->rcv_nxt) &&
	       seq_within(segment->ack, trace->snd_nxt - FLIGHT_MAX, trace->snd_nxt + FLIGHT_MAX);
}

bool
history_is_leftover(const struct tcp *tcp, const struct record *record,
		    const struct segment *segment)
{
	struct origin host = history_opening(tcp, record)->host;

	return history_repeats_ended(tcp, segment) &&
	       tcp->netif->now - history_recall(tcp, segment->key)->ended_at < SEGMENT_LIFETIME &&
	       (host.exact || record_synchronized(record)) && !origin_matches(host, segment->ack) &&
	       !seq_within(segment->ack, host.seq, record->snd_una) &&
	       !seq_within(segment->ack, record->snd_una, record->snd_una + FLIGHT_MAX);
}
