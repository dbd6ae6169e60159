/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/reassembly.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "inet/icmp.h"
#include "inet/ipv4.h"

#define PATIENCE (5 * SECOND) /* since the last new fragment */
#define PIECES_MAX 512        /* in one packet */
/*
 * A packet is given up once its source has sent so many other fragments. A fast sender would soon
 * use the identification again, and only the checksum would show the mixture (RFC 4963).
 */
#define DISTANCE_MAX 2048
#define SOURCES 256

struct piece {
	struct piece *next;
	struct rte_mbuf *mbuf;
	const uint8_t *data;
	uint32_t start;
	uint32_t end;
};

struct key {
	struct ip_address src;
	struct ip_address dst;
	uint32_t id; /* in IPv4, with the protocol */
};

struct partial {
	struct table_entry entry; /* its key is a hash of `key` */
	TAILQ_ENTRY(partial) by_age;
	TAILQ_ENTRY(partial) by_source;
	struct source *source;
	struct piece *pieces;
	uint64_t expires;
	struct key key;
	uint32_t len;  /* 0 until the last fragment has come */
	uint32_t high; /* the furthest end so far */
	uint32_t bytes;
	uint32_t arrivals; /* of its source, at its last new fragment */
	uint16_t held;
	uint16_t named_at; /* as in the first fragment's ipv6_chain */
	uint8_t l2_len;    /* of the first fragment */
	bool congested;
};

TAILQ_HEAD(partial_queue, partial);

/* All the addresses with one hash. */
struct source {
	struct partial_queue partials;
	unsigned int held;
	uint32_t arrivals;
};

struct reassembly {
	struct partial_queue by_age;
	struct table partials;
	struct slab pieces;
	struct source *heaviest;
	struct source sources[SOURCES];
};

int
reassembly_create(struct netif *netif)
{
	struct reassembly *table = calloc(1, sizeof(*table));

	if (table == NULL)
		return -ENOMEM;
	TAILQ_INIT(&table->by_age);
	for (unsigned int i = 0; i < SOURCES; i++)
		TAILQ_INIT(&table->sources[i].partials);
	table->heaviest = table->sources;
	netif->tables->reassembly = table;
	if (!table_init(&table->partials, NETIF_HELD_MAX, sizeof(struct partial),
			netif->tables->hash_key))
		return -ENOMEM;
	return slab_init(&table->pieces, NETIF_HELD_MAX, sizeof(struct piece)) ? 0 : -ENOMEM;
}

/* Unlinks a piece and returns its mbuf. */
static struct rte_mbuf *
remove_piece(struct reassembly *table, struct partial *partial, struct piece **link)
{
	struct piece *piece = *link;

	*link = piece->next;
	partial->bytes -= piece->end - piece->start;
	partial->held--;
	partial->source->held--;
	slab_give(&table->pieces, piece);
	return piece->mbuf;
}

static void
insert_piece(struct reassembly *table, struct partial *partial, struct piece **link,
	     const struct piece *contents)
{
	struct piece *piece = slab_take(&table->pieces);

	*piece = *contents;
	piece->next = *link;
	*link = piece;
	partial->bytes += piece->end - piece->start;
	partial->held++;
	if (++partial->source->held > table->heaviest->held)
		table->heaviest = partial->source;
}

/* Returns how many fragments went with it. */
static unsigned int
discard(struct reassembly *table, struct partial *partial)
{
	unsigned int held = partial->held;

	while (partial->pieces != NULL)
		rte_pktmbuf_free(remove_piece(table, partial, &partial->pieces));
	TAILQ_REMOVE(&table->by_age, partial, by_age);
	TAILQ_REMOVE(&partial->source->partials, partial, by_source);
	table_remove(&table->partials, partial);
	return held;
}

void
reassembly_destroy(struct reassembly *table)
{
	if (table == NULL)
		return;
	while (!TAILQ_EMPTY(&table->by_age))
		discard(table, TAILQ_FIRST(&table->by_age));
	slab_free(&table->pieces);
	table_free(&table->partials);
	free(table);
}

void
reassembly_tick(struct netif *netif)
{
	struct reassembly *table = netif->tables->reassembly;
	struct partial *oldest;

	while ((oldest = TAILQ_FIRST(&table->by_age)) != NULL && oldest->expires <= netif->now) {
		const struct rte_mbuf *first = oldest->pieces->mbuf;

		if (oldest->key.src.family == 6 && oldest->pieces->start == 0)
			icmp_complain_ipv6(netif, first,
					   rte_pktmbuf_mtod_offset(first, void *, oldest->l2_len),
					   ICMP6_TIME_EXCEEDED, ICMP6_TIME_EXCEED_REASSEMBLY, 0);
		netif->tables->count.drop_fragment_expired += discard(table, oldest);
	}
	if (oldest != NULL)
		netif_wake(netif, oldest->expires);
}

static void
make_room(struct netif *netif, unsigned int pieces)
{
	struct reassembly *table = netif->tables->reassembly;

	while (pieces > slab_left(&table->pieces)) {
		struct partial *victim = table->heaviest->held > NETIF_HELD_MAX / 4
						 ? TAILQ_FIRST(&table->heaviest->partials)
						 : TAILQ_FIRST(&table->by_age);

		netif->tables->count.drop_fragment_evicted += discard(table, victim);
	}
}

static void
enqueue(struct netif *netif, struct partial *partial)
{
	partial->expires = netif->now + PATIENCE;
	partial->arrivals = partial->source->arrivals;
	TAILQ_INSERT_TAIL(&netif->tables->reassembly->by_age, partial, by_age);
	TAILQ_INSERT_TAIL(&partial->source->partials, partial, by_source);
	netif_wake(netif, partial->expires);
}

/* A fragment as it came, perhaps in a chain. */
struct fragment {
	struct rte_mbuf *frame;
	struct key key;
	uint64_t sender; /* its key in the table of hosts */
	unsigned int header_len;
	uint32_t start;
	uint32_t end;
	bool last;
	bool congested;
};

static uint32_t
secret_hash(const struct netif *netif, uint64_t word)
{
	return __builtin_bswap64(word * netif->tables->hash_key);
}

static struct source *
source_of(const struct netif *netif, const struct fragment *fragment)
{
	return &netif->tables->reassembly->sources[secret_hash(netif, fragment->sender) % SOURCES];
}

static void
count_arrival(struct netif *netif, struct source *source)
{
	struct partial *oldest;

	source->arrivals++;
	while ((oldest = TAILQ_FIRST(&source->partials)) != NULL &&
	       source->arrivals - oldest->arrivals > DISTANCE_MAX)
		netif->tables->count.drop_fragment_expired +=
			discard(netif->tables->reassembly, oldest);
}

static struct partial *
find_or_add(struct netif *netif, const struct fragment *fragment)
{
	struct reassembly *table = netif->tables->reassembly;
	const struct key *key = &fragment->key;
	uint64_t words =
		(uint64_t)secret_hash(netif, fragment->sender ^ (uint64_t)key->dst.v4 << 32) << 32 |
		key->id;
	struct partial *partial = table_find(&table->partials, words);

	for (; partial != NULL;
	     partial = table_search(&table->partials, partial->entry.next, words)) {
		if (ip_address_equal(&partial->key.src, &key->src) &&
		    ip_address_equal(&partial->key.dst, &key->dst))
			return partial;
	}
	partial = table_add(&table->partials, words);
	partial->key = *key;
	partial->source = source_of(netif, fragment);
	enqueue(netif, partial);
	return partial;
}

static struct piece
first_piece(const struct fragment *fragment)
{
	struct rte_mbuf *mbuf = fragment->frame;
	uint32_t end = fragment->start + mbuf->data_len - fragment->header_len;

	return (struct piece){
		.mbuf = mbuf,
		.data = rte_pktmbuf_mtod_offset(mbuf, uint8_t *, fragment->header_len),
		.start = fragment->start,
		.end = RTE_MIN(end, fragment->end)};
}

/* The piece in the fragment's next segment; its mbuf is NULL if there is none. */
static struct piece
next_piece(const struct fragment *fragment, const struct piece *piece)
{
	struct rte_mbuf *mbuf = piece->mbuf->next;

	if (mbuf == NULL)
		return (struct piece){0};
	return (struct piece){.mbuf = mbuf,
			      .data = rte_pktmbuf_mtod(mbuf, uint8_t *),
			      .start = piece->end,
			      .end = RTE_MIN(piece->end + mbuf->data_len, fragment->end)};
}

/* Returns how many of the fragment's bytes are new, or -1 if it contradicts what is there. */
static int
count_new_bytes(const struct partial *partial, const struct fragment *fragment)
{
	int fresh = (int)(fragment->end - fragment->start);

	if ((fragment->last && fragment->end < partial->high) ||
	    (partial->len != 0 && fragment->end > partial->len))
		return -1;
	if (fragment->start >= partial->high)
		return fresh;
	for (struct piece new = first_piece(fragment); new.mbuf != NULL;
	     new = next_piece(fragment, &new)) {
		for (const struct piece *old = partial->pieces; old != NULL && old->start < new.end;
		     old = old->next) {
			uint32_t start = RTE_MAX(old->start, new.start);
			uint32_t end = RTE_MIN(old->end, new.end);

			if (start >= end)
				continue;
			if (memcmp(old->data + (start - old->start), new.data + (start - new.start),
				   end - start) != 0)
				return -1;
			fresh -= (int)(end - start);
		}
	}
	return fresh;
}

/* Replaces the pieces that the new one covers, and trims it to fit between the rest. */
static void
add_piece(struct reassembly *table, struct partial *partial, struct piece piece)
{
	struct piece **link = &partial->pieces;
	uint32_t start = piece.start;

	for (; *link != NULL && (*link)->start < piece.start; link = &(*link)->next)
		start = RTE_MAX(start, (*link)->end);
	while (*link != NULL && (*link)->end <= piece.end)
		rte_pktmbuf_free(remove_piece(table, partial, link));
	if (*link != NULL)
		piece.end = RTE_MIN(piece.end, (*link)->start);
	if (start >= piece.end) {
		rte_pktmbuf_free(piece.mbuf);
		return;
	}
	piece.data += start - piece.start;
	piece.start = start;
	insert_piece(table, partial, link, &piece);
}

static void
add_fragment(struct netif *netif, struct partial *partial, const struct fragment *fragment)
{
	struct reassembly *table = netif->tables->reassembly;

	for (struct piece piece = first_piece(fragment), next; piece.mbuf != NULL; piece = next) {
		next = next_piece(fragment, &piece);
		piece.mbuf->next = NULL;
		piece.mbuf->nb_segs = 1;
		add_piece(table, partial, piece);
	}
	partial->high = RTE_MAX(partial->high, fragment->end);
	TAILQ_REMOVE(&table->by_age, partial, by_age);
	TAILQ_REMOVE(&partial->source->partials, partial, by_source);
	enqueue(netif, partial);
}

/* These make the first fragment's headers the packet's, and return its length; 0 if too long. */
static uint32_t
finish_ipv4(const struct partial *partial)
{
	struct rte_ipv4_hdr *ip =
		rte_pktmbuf_mtod_offset(partial->pieces->mbuf, void *, partial->l2_len);
	uint32_t total = rte_ipv4_hdr_len(ip) + partial->len;

	if (total > UINT16_MAX)
		return 0;
	if (partial->congested) /* RFC 3168, 5.3 */
		ip->type_of_service |= RTE_IPV4_HDR_ECN_CE;
	ip->total_length = rte_cpu_to_be_16(total);
	ip->fragment_offset &= RTE_BE16(RTE_IPV4_HDR_DF_FLAG);
	ipv4_set_checksum(ip);
	return total;
}

static uint32_t
finish_ipv6(const struct partial *partial)
{
	struct rte_mbuf *frame = partial->pieces->mbuf;
	uint8_t *start = rte_pktmbuf_mtod(frame, uint8_t *);
	struct rte_ipv6_hdr *ip = (void *)(start + partial->l2_len);
	const uint8_t *fragment_header = partial->pieces->data - IPV6_FRAGMENT_LEN;
	uint32_t total = RTE_PTR_DIFF(fragment_header, ip) + partial->len;

	if (total - IPV6_HEADER_LEN > UINT16_MAX)
		return 0;
	if (partial->congested)
		ip->vtc_flow |= RTE_BE32(RTE_IPV6_HDR_ECN_CE);
	ip->payload_len = rte_cpu_to_be_16(total - IPV6_HEADER_LEN);
	start[partial->l2_len + partial->named_at] = fragment_header[0];
	memmove(start + IPV6_FRAGMENT_LEN, start, fragment_header - start);
	frame->data_off += IPV6_FRAGMENT_LEN;
	return total;
}

/* Chains the pieces behind the first fragment's headers. Returns NULL if that is too long. */
static struct rte_mbuf *
assemble(struct netif *netif, struct partial *partial)
{
	struct reassembly *table = netif->tables->reassembly;
	struct rte_mbuf *frame = partial->pieces->mbuf;
	uint32_t total = partial->key.src.family == 6 ? finish_ipv6(partial) : finish_ipv4(partial);

	if (total == 0) {
		netif->tables->count.drop_too_big += discard(table, partial);
		return NULL;
	}
	frame->nb_segs = partial->held;
	frame->pkt_len = partial->l2_len + total;
	frame->ol_flags &= ~RTE_MBUF_F_RX_L4_CKSUM_MASK;
	frame->packet_type &= ~RTE_PTYPE_L4_MASK;
	while (partial->pieces != NULL) {
		const struct piece *piece = partial->pieces;
		struct rte_mbuf *mbuf = piece->mbuf;
		uint16_t skip = piece->data - rte_pktmbuf_mtod(mbuf, uint8_t *);

		mbuf->data_off += mbuf == frame ? 0 : skip;
		mbuf->data_len = piece->end - piece->start + (mbuf == frame ? skip : 0);
		mbuf->next = piece->next == NULL ? NULL : piece->next->mbuf;
		remove_piece(table, partial, &partial->pieces);
	}
	discard(table, partial);
	netif->tables->count.packets_reassembled++;
	return frame;
}

static bool
parse_ipv4(const struct rte_ipv4_hdr *ip, struct fragment *fragment)
{
	uint16_t field = rte_be_to_cpu_16(ip->fragment_offset);
	uint32_t len = rte_be_to_cpu_16(ip->total_length) - rte_ipv4_hdr_len(ip);

	fragment->key = (struct key){ip_address_v4(ip->src_addr), ip_address_v4(ip->dst_addr),
				     (uint32_t)ip->next_proto_id << 16 | ip->packet_id};
	fragment->sender = ip->src_addr;
	fragment->header_len += rte_ipv4_hdr_len(ip);
	fragment->start = (field & RTE_IPV4_HDR_OFFSET_MASK) * RTE_IPV4_HDR_OFFSET_UNITS;
	fragment->end = fragment->start + len;
	fragment->last = (field & RTE_IPV4_HDR_MF_FLAG) == 0;
	fragment->congested = ipv4_congested(ip);
	return (fragment->last || len % RTE_IPV4_HDR_OFFSET_UNITS == 0) &&
	       fragment->end <= UINT16_MAX - sizeof(*ip);
}

static void
parse_ipv6(const struct netif *netif, const struct rte_ipv6_hdr *ip, const struct ipv6_chain *chain,
	   struct fragment *fragment)
{
	const struct ip6_frag header = ipv6_fragment_header(ip, chain);

	fragment->key = (struct key){ip_address_v6(ipv6_src(ip)), ip_address_v6(ipv6_dst(ip)),
				     header.ip6f_ident};
	fragment->sender = host_key_ipv6(netif, ipv6_src(ip));
	fragment->header_len += chain->end + sizeof(header);
	fragment->start = ipv6_fragment_offset(header);
	fragment->end = fragment->start + ipv6_len(ip) - chain->end - sizeof(header);
	fragment->last = !ipv6_more_fragments(header);
	fragment->congested = ipv6_congested(ip);
}

struct rte_mbuf *
reassembly_input(struct netif *netif, struct rte_mbuf *frame, unsigned int l2_len,
		 const struct ipv6_chain *chain)
{
	const void *ip = rte_pktmbuf_mtod_offset(frame, void *, l2_len);
	struct fragment fragment = {.frame = frame, .header_len = l2_len};
	struct netif_tables *tables = netif->tables;

	tables->count.fragments_received++;
	if (chain != NULL)
		parse_ipv6(netif, ip, chain, &fragment);
	if ((chain == NULL && !parse_ipv4(ip, &fragment)) || fragment.end == fragment.start ||
	    frame->nb_segs > PIECES_MAX) {
		netif_drop(frame, &tables->count.drop_malformed);
		return NULL;
	}
	count_arrival(netif, source_of(netif, &fragment));
	make_room(netif, frame->nb_segs);

	struct partial *partial = find_or_add(netif, &fragment);
	int fresh = count_new_bytes(partial, &fragment);

	if (chain != NULL && fresh != 0 && fresh != (int)(fragment.end - fragment.start)) {
		tables->count.drop_fragment_conflict += discard(tables->reassembly, partial);
		netif_drop(frame, &tables->count.drop_fragment_conflict);
		return NULL;
	}
	if (fresh < 0) {
		tables->count.drop_fragment_conflict += discard(tables->reassembly, partial);
		partial = find_or_add(netif, &fragment);
	}
	if (fragment.last)
		partial->len = fragment.end;
	partial->congested |= fragment.congested;
	if (fresh == 0)
		netif_drop(frame, &tables->count.drop_fragment_duplicate);
	else
		add_fragment(netif, partial, &fragment);
	if (partial->pieces->mbuf == frame && fresh != 0) {
		partial->l2_len = l2_len;
		partial->named_at = chain != NULL ? chain->named_at : 0;
	}
	if (partial->bytes == partial->len)
		return assemble(netif, partial);
	if (partial->held >= PIECES_MAX)
		tables->count.drop_fragment_limit += discard(tables->reassembly, partial);
	return NULL;
}
