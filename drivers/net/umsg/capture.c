/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture.h"

#include <sys/socket.h>
#include <unistd.h>

#define RING_SIZE (16u << 20)
#define SNAP_MAX UINT16_MAX
#define BUFFER_SIZE (256u << 10)
#define WRITES_A_DRAIN 16
#define PCAP_NANOSECOND_MAGIC 0xa1b23c4d
#define PCAP_ETHERNET 1

struct pcap_header {
	uint32_t magic;
	uint16_t major, minor;
	uint32_t reserved[2];
	uint32_t snap_len;
	uint32_t link_type;
};

struct pcap_record {
	uint32_t seconds, nanoseconds;
	uint32_t stored, len;
};

/* In a ring, followed by the stored bytes. */
struct entry {
	uint64_t time;
	uint32_t stored, len;
};

/* An entry that starts in the ring runs on past its end, and so is never split. */
struct capture_ring {
	uint32_t written; /* by the engine, like the next three */
	unsigned int staged;
	uint64_t missed;
	uint32_t ends[FRAME_QUEUE_SIZE];
	uint32_t read;
	alignas(struct entry) uint8_t bytes[RING_SIZE + sizeof(struct entry) + SNAP_MAX];
};

struct capture {
	struct node *node;
	int fd;          /* -1: no reader */
	uint64_t origin; /* the node's time 0, in nanoseconds since 1970 */
	size_t sent, filled;
	uint8_t buffer[BUFFER_SIZE];
};

static struct entry *
entry_at(struct capture_ring *ring, uint32_t position)
{
	return (struct entry *)&ring->bytes[position % RING_SIZE];
}

static uint32_t
entry_size(uint32_t stored)
{
	return RTE_ALIGN_CEIL(sizeof(struct entry) + stored, alignof(struct entry));
}

void
capture_stage(struct worker *worker, struct rte_mbuf **frames, unsigned int count)
{
	struct capture_ring *ring = worker->capture;
	uint32_t snap_len = __atomic_load_n(&worker->node->capture_len, __ATOMIC_RELAXED);
	/* Pairs with the release in take_entry(). */
	uint32_t read = __atomic_load_n(&ring->read, __ATOMIC_ACQUIRE);
	uint32_t end = ring->written;
	/* The step may have begun before a received frame was even sent. */
	uint64_t now = node_clock(worker->node);

	for (ring->staged = 0; ring->staged < count && snap_len != 0; ring->staged++) {
		const struct rte_mbuf *frame = frames[ring->staged];
		uint32_t stored = RTE_MIN(frame->pkt_len, snap_len);
		struct entry *entry = entry_at(ring, end);

		if (end + entry_size(stored) - read > RING_SIZE)
			break;
		*entry = (struct entry){now, stored, frame->pkt_len};

		const void *bytes = rte_pktmbuf_read(frame, 0, stored, entry + 1);

		if (bytes != NULL && bytes != entry + 1)
			memcpy(entry + 1, bytes, stored);
		end += entry_size(stored);
		ring->ends[ring->staged] = end;
	}
}

void
capture_commit(struct worker *worker, unsigned int count)
{
	struct capture_ring *ring = worker->capture;
	unsigned int kept = RTE_MIN(count, ring->staged);

	if (capture_on(worker->node))
		ring->missed += count - kept;
	if (kept > 0)
		__atomic_store_n(&ring->written, ring->ends[kept - 1], __ATOMIC_RELEASE);
}

uint64_t
capture_missed(const struct worker *worker)
{
	return worker->capture != NULL ? worker->capture->missed : 0;
}

/* The ring whose next frame is the oldest, or NULL if all are empty. */
static struct capture_ring *
earliest(const struct node *node)
{
	struct capture_ring *best = NULL;

	FOREACH_WORKER(worker, node) {
		struct capture_ring *ring = worker->capture;

		/* Pairs with the release in capture_commit(). */
		if (__atomic_load_n(&ring->written, __ATOMIC_ACQUIRE) != ring->read &&
		    (best == NULL ||
		     entry_at(ring, ring->read)->time < entry_at(best, best->read)->time))
			best = ring;
	}
	return best;
}

static void
append(struct capture *capture, const void *bytes, size_t len)
{
	memcpy(capture->buffer + capture->filled, bytes, len);
	capture->filled += len;
}

static bool
take_entry(struct capture *capture)
{
	struct capture_ring *ring = earliest(capture->node);

	if (ring == NULL || capture->filled + sizeof(struct pcap_record) + SNAP_MAX > BUFFER_SIZE)
		return false;

	const struct entry *entry = entry_at(ring, ring->read);
	uint64_t time = capture->origin + entry->time;
	struct pcap_record record = {time / SECOND, time % SECOND, entry->stored, entry->len};

	append(capture, &record, sizeof(record));
	append(capture, entry + 1, entry->stored);
	__atomic_store_n(&ring->read, ring->read + entry_size(entry->stored), __ATOMIC_RELEASE);
	return true;
}

static void
end_stream(struct capture *capture)
{
	if (capture->fd >= 0)
		close(capture->fd);
	capture->fd = -1;
}

bool
capture_drain(struct capture *capture)
{
	for (unsigned int i = 0; i < WRITES_A_DRAIN && capture->fd >= 0; i++) {
		if (capture->sent == capture->filled)
			capture->sent = capture->filled = 0;
		while (take_entry(capture))
			continue;
		if (capture->filled == 0) {
			if (!capture_on(capture->node))
				end_stream(capture);
			break;
		}

		ssize_t sent = send(capture->fd, capture->buffer + capture->sent,
				    capture->filled - capture->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent < 0) {
			if (errno != EAGAIN)
				end_stream(capture);
			break;
		}
		capture->sent += sent;
	}
	return capture->fd >= 0;
}

int
capture_start(struct capture *capture, uint64_t snap_len)
{
	struct node *node = capture->node;
	struct pcap_header header = {
		PCAP_NANOSECOND_MAGIC, 2, 4, {0}, RTE_MIN(snap_len, (uint64_t)SNAP_MAX),
		PCAP_ETHERNET,
	};
	struct timespec now;
	int pair[2];

	if (capture_on(node))
		return -EBUSY;
	end_stream(capture);
	FOREACH_WORKER(worker, node) {
		/* The rings stay until the node ends, so no engine need be told to let go. */
		if (worker->capture == NULL)
			worker->capture = calloc(1, sizeof(*worker->capture));
		if (worker->capture == NULL)
			return -ENOMEM;
		__atomic_store_n(&worker->capture->read,
				 __atomic_load_n(&worker->capture->written, __ATOMIC_RELAXED),
				 __ATOMIC_RELAXED);
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -EMFILE;
	shutdown(pair[0], SHUT_RD);
	capture->fd = pair[0];
	clock_gettime(CLOCK_REALTIME, &now);
	capture->origin = now.tv_sec * SECOND + now.tv_nsec - node_clock(node);
	capture->sent = capture->filled = 0;
	append(capture, &header, sizeof(header));
	__atomic_store_n(&node->capture_len, header.snap_len, __ATOMIC_RELEASE);
	return pair[1];
}

void
capture_finish(struct capture *capture)
{
	__atomic_store_n(&capture->node->capture_len, 0, __ATOMIC_RELAXED);
}

struct capture *
capture_create(struct node *node)
{
	struct capture *capture = calloc(1, sizeof(*capture));

	if (capture != NULL) {
		capture->node = node;
		capture->fd = -1;
	}
	return capture;
}

void
capture_free(struct capture *capture)
{
	if (capture != NULL)
		end_stream(capture);
	free(capture);
}
