/* SPDX-License-Identifier: BSD-3-Clause */
#include "link.h"

#include "inet/hosts.h"
#include "proto/run.h"

#define WINDOW 512
#define RETRY_DELAY (10 * MILLISECOND)
#define PEER_TIMEOUT (5 * SECOND)
/* Frames that may be arriving at once over several wire frames each. */
#define ASSEMBLIES 64
#define SPARES 32
#define STAGED_MAX 256
/* Frames up to this long are copied into runs, which costs less than a send for each. */
#define RUN_FRAME_MAX 256
#define RUN_FRAMES 32u

struct link_header {
	uint32_t epoch; /* random at each start of the sender, and never 0 */
	rte_be32_t number;
};

#define MESSAGE_MAX (sizeof(struct link_header) + ETHDEV_FRAME_MAX)

/* Carries the frame of its number, or a run that starts with it. */
struct slot {
	struct send send;
	struct link_header header;
	uint8_t frames;
	uint8_t confirmed; /* of those, before any failed */
	bool failed;
};

struct link {
	struct socket socket;
	struct feeder feeder;
	struct worker *worker;
	struct rte_ring *down, *up;
	struct proto *proto;
	struct peer peer;

	/* Sending. Frames from `oldest` to `end` are held, and those before `next` are offered. */
	uint32_t epoch;
	uint32_t oldest, next, end;
	unsigned int in_flight;
	uint64_t retry_at; /* 0 unless a send has failed */
	struct rte_mbuf *frames[WINDOW];
	struct slot slots[WINDOW];

	/* Receiving. */
	struct rte_mempool *pool;
	uint16_t port_id;
	uint32_t peer_epoch;
	uint32_t expected;
	unsigned int room; /* in the up ring, when last seen */
	unsigned int staged_count, spare_count;
	struct rte_mbuf *staged[STAGED_MAX];
	struct rte_mbuf *spares[SPARES];
	uint64_t assembling; /* a bit each */
	uint8_t assemblies[ASSEMBLIES][MESSAGE_MAX];
	uint8_t flats[WINDOW][ETHDEV_FRAME_MAX];
};

static struct link *
link_of(struct socket *socket)
{
	return container_of(socket, struct link, socket);
}

static void
publish_staged(struct link *link)
{
	rte_ring_sp_enqueue_burst(link->up, (void **)link->staged, link->staged_count, NULL);
	link->staged_count = 0;
}

static bool
can_take(struct link *link)
{
	if (likely(link->room > 0))
		return true;
	publish_staged(link);
	if (link->pool != NULL)
		link->room = RTE_MIN(rte_ring_free_count(link->up), (unsigned int)STAGED_MAX);
	return link->room > 0;
}

static struct rte_mbuf *
take_spare(struct link *link)
{
	if (link->spare_count == 0) {
		if (rte_pktmbuf_alloc_bulk(link->pool, link->spares, SPARES) < 0)
			return rte_pktmbuf_alloc(link->pool);
		link->spare_count = SPARES;
	}
	return link->spares[--link->spare_count];
}

/* Returns a frame in the application's mbufs, or NULL while it has too few. */
static struct rte_mbuf *
make_frame(struct link *link, const uint8_t *bytes, uint32_t len)
{
	struct rte_mbuf *frame = take_spare(link);

	if (unlikely(frame == NULL))
		return NULL;
	frame->pkt_len = len;
	frame->port = link->port_id;
	for (struct rte_mbuf *last = frame;; last = last->next, frame->nb_segs++) {
		last->data_len = RTE_MIN(len, (uint32_t)rte_pktmbuf_tailroom(last));
		memcpy(rte_pktmbuf_mtod(last, void *), bytes, last->data_len);
		bytes += last->data_len;
		len -= last->data_len;
		if (likely(len == 0))
			return frame;
		last->next = take_spare(link);
		if (last->next == NULL) {
			rte_pktmbuf_free(frame);
			return NULL;
		}
	}
}

static bool
deliver(struct socket *socket, struct peer from, const uint8_t *data, uint32_t len)
{
	struct link *link = link_of(socket);
	struct link_header header;

	if (unlikely(from.host != link->peer.host || from.port != LINK_PORT ||
		     len < sizeof(header))) {
		link->worker->ethdev.drop_link_stranger++;
		return true;
	}
	memcpy(&header, data, sizeof(header));

	uint32_t number = rte_be_to_cpu_32(header.number);

	if (unlikely(header.epoch == link->peer_epoch && number != link->expected)) {
		link->worker->ethdev.link_duplicates++;
		return true;
	}
	if (!can_take(link))
		return false;

	struct rte_mbuf *frame = make_frame(link, data + sizeof(header), len - sizeof(header));

	if (frame == NULL)
		return false;
	link->staged[link->staged_count++] = frame;
	link->room--;
	link->peer_epoch = header.epoch;
	link->expected = number + 1;
	return true;
}

static bool
reserve(struct socket *socket, struct arrival *arrival)
{
	struct link *link = link_of(socket);

	if (link->assembling == UINT64_MAX)
		return false;
	arrival->handle = rte_bsf64(~link->assembling);
	arrival->data = link->assemblies[arrival->handle];
	arrival->place = NULL;
	link->assembling |= UINT64_C(1) << arrival->handle;
	return true;
}

static void
abandon(struct socket *socket, struct arrival *arrival)
{
	link_of(socket)->assembling &= ~(UINT64_C(1) << arrival->handle);
}

static bool
commit(struct socket *socket, struct arrival *arrival)
{
	if (!deliver(socket, arrival->from, arrival->data, arrival->len))
		return false;
	abandon(socket, arrival);
	return true;
}

static uint64_t
room(struct socket *socket)
{
	struct link *link = link_of(socket);

	if (!can_take(link))
		return 0;
	return (uint64_t)(rte_ring_free_count(link->up) - link->staged_count) *
	       rte_pktmbuf_data_room_size(link->pool);
}

static void
complete_part(struct send *send, struct run_part part, int status)
{
	struct link *link = link_of(send->socket);
	struct slot *slot = container_of(send, struct slot, send);

	if (unlikely(status < 0)) {
		slot->failed = true;
		link->retry_at = link->worker->now + RETRY_DELAY;
	} else if (!slot->failed) {
		slot->confirmed += part.messages;
	}
}

static void
complete(struct send *send, int status)
{
	link_of(send->socket)->in_flight--;
	complete_part(send, send_as_records(send), status);
}

/* A part of a slot can be freed only when the rest is about to be described again. */
static void
free_confirmed(struct link *link, bool parts_too)
{
	uint32_t oldest = link->oldest, end = oldest;

	for (bool whole = true; whole && end != link->next;) {
		const struct slot *slot = &link->slots[end % WINDOW];

		whole = slot->confirmed == slot->frames;
		end += whole || parts_too ? slot->confirmed : 0;
	}
	while (oldest != end) {
		unsigned int count = RTE_MIN(end - oldest, WINDOW - oldest % WINDOW);

		rte_pktmbuf_free_bulk(&link->frames[oldest % WINDOW], count);
		oldest += count;
	}
	__atomic_store_n(&link->oldest, end, __ATOMIC_RELAXED);
}

static void
after_step(struct feeder *feeder)
{
	struct link *link = container_of(feeder, struct link, feeder);

	if (link->staged_count > 0)
		publish_staged(link);
	free_confirmed(link, false);
}

static void
add_piece(struct send *send, const void *bytes, uint32_t len)
{
	send->piece.base[send->pieces] = bytes;
	send->piece.len[send->pieces++] = len;
	send->len += len;
}

static bool
suits_run(const struct link *link, uint32_t number)
{
	const struct rte_mbuf *frame = link->frames[number % WINDOW];

	return number != link->end && frame->pkt_len <= RUN_FRAME_MAX && frame->nb_segs == 1;
}

static void
describe_run(struct link *link, struct slot *slot, uint32_t first)
{
	uint8_t *const records = link->flats[first % WINDOW];
	uint8_t *at = records;
	uint32_t number = first;

	for (; number - first < RUN_FRAMES && suits_run(link, number); number++) {
		const struct rte_mbuf *frame = link->frames[number % WINDOW];
		const struct {
			rte_be32_t len;
			struct link_header link;
		} header = {rte_cpu_to_be_32(sizeof(header.link) + frame->data_len),
			    {link->epoch, rte_cpu_to_be_32(number)}};

		memcpy(at, &header, sizeof(header));
		rte_memcpy(at + sizeof(header), rte_pktmbuf_mtod(frame, void *), frame->data_len);
		at += sizeof(header) + frame->data_len;
	}
	slot->frames = number - first;
	run_init(&slot->send, records, (struct run_part){at - records, slot->frames});
}

static void
describe_frame(struct link *link, struct slot *slot, uint32_t number)
{
	const struct rte_mbuf *frame = link->frames[number % WINDOW];
	struct send *send = &slot->send;

	slot->header = (struct link_header){link->epoch, rte_cpu_to_be_32(number)};
	slot->frames = 1;
	send->is_run = false;
	send->len = 0;
	send->pieces = 0;
	add_piece(send, &slot->header, sizeof(slot->header));
	if (unlikely(frame->nb_segs >= SEND_PIECES)) {
		add_piece(send,
			  rte_pktmbuf_read(frame, 0, frame->pkt_len, link->flats[number % WINDOW]),
			  frame->pkt_len);
	} else {
		for (; frame != NULL; frame = frame->next)
			add_piece(send, rte_pktmbuf_mtod(frame, const void *), frame->data_len);
	}
	send->ready = send->len;
}

static void
take_frames(struct link *link)
{
	unsigned int first = link->end % WINDOW;
	unsigned int space = RTE_MIN(WINDOW - link_backlog(link), WINDOW - first);
	struct rte_mbuf **frames = &link->frames[first];
	unsigned int count = rte_ring_sc_dequeue_burst(link->down, (void **)frames, space, NULL);
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (likely(frames[i]->pkt_len <= ETHDEV_FRAME_MAX)) {
			frames[kept++] = frames[i];
		} else {
			rte_pktmbuf_free(frames[i]);
			link->worker->ethdev.drop_tx_too_long++;
		}
	}
	__atomic_store_n(&link->end, link->end + kept, __ATOMIC_RELAXED);
}

static bool
before_step(struct feeder *feeder)
{
	struct link *link = container_of(feeder, struct link, feeder);

	take_frames(link);
	if (unlikely(link->retry_at != 0)) {
		if (link->in_flight > 0 || link->worker->now < link->retry_at)
			return false;
		free_confirmed(link, true);
		link->next = link->oldest;
		link->retry_at = 0;
		link->worker->ethdev.link_restarts++;
	}

	uint32_t first = link->next;

	while (link->next != link->end && link->retry_at == 0) {
		struct slot *slot = &link->slots[link->next % WINDOW];

		slot->confirmed = 0;
		slot->failed = false;
		if (suits_run(link, link->next) && suits_run(link, link->next + 1))
			describe_run(link, slot, link->next);
		else
			describe_frame(link, slot, link->next);
		link->in_flight++;
		if (!link->proto->ops->send(link->proto, &slot->send)) {
			link->in_flight--;
			break;
		}
		link->next += slot->frames;
	}
	return link->next != first;
}

static bool
has_input(struct feeder *feeder)
{
	const struct link *link = container_of(feeder, struct link, feeder);

	return !rte_ring_empty(link->down) && link_backlog(link) < WINDOW;
}

unsigned int
link_backlog(const struct link *link)
{
	uint32_t oldest = __atomic_load_n(&link->oldest, __ATOMIC_RELAXED);

	return __atomic_load_n(&link->end, __ATOMIC_RELAXED) - oldest;
}

void
link_set_pool(struct link *link, uint16_t port_id, struct rte_mempool *pool)
{
	rte_pktmbuf_free_bulk(link->spares, link->spare_count);
	link->spare_count = 0;
	link->room = 0;
	link->pool = pool;
	link->port_id = port_id;
	worker_add_feeder(link->worker, &link->feeder);
}

struct link *
link_create(struct worker *worker, struct rte_ring *down, struct rte_ring *up)
{
	static const struct socket_ops ops = {
		.deliver = deliver,
		.reserve = reserve,
		.commit = commit,
		.abandon = abandon,
		.room = room,
		.complete = complete,
		.complete_part = complete_part,
	};
	struct link *link = calloc(1, sizeof(*link));

	if (link == NULL)
		return NULL;
	link->socket = (struct socket){
		.ops = &ops,
		.timeout = PEER_TIMEOUT,
		.max_message = MESSAGE_MAX,
		.port = LINK_PORT,
	};
	link->feeder = (struct feeder){before_step, after_step, has_input, NULL};
	link->worker = worker;
	link->down = down;
	link->up = up;
	link->proto = engine_proto(worker->engine, ENGINE_NATIVE);
	link->peer =
		(struct peer){host_of(link->proto->netif, &worker->node->settings.peer), LINK_PORT};
	link->epoch = netif_random(link->proto->netif) | 1;
	for (unsigned int i = 0; i < WINDOW; i++)
		link->slots[i].send = (struct send){.socket = &link->socket, .to = link->peer};
	proto_bind(link->proto, &link->socket, link->proto->netif->now);
	return link;
}

void
link_free(struct link *link)
{
	proto_unbind(link->proto, &link->socket);
	link->proto->ops->release(link->proto, &link->socket);
	for (; link->oldest != link->end; link->oldest++)
		rte_pktmbuf_free(link->frames[link->oldest % WINDOW]);
	host_release(link->proto->netif, link->peer.host);
	free(link);
}
