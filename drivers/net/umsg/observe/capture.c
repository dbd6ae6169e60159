/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture.h"

#include <sys/socket.h>
#include <unistd.h>

#include <pcap/pcap.h>

#include "node/worker.h"

#define WRITES_A_DRAIN 16
#define PCAP_NANOSECOND_MAGIC 0xa1b23c4d

struct pcap_record {
	uint32_t seconds, nanoseconds;
	uint32_t stored, len;
};

/* The ring whose next frame is the oldest, or NULL if all are empty. */
static struct capture_ring *
earliest(const struct node *node)
{
	struct capture_ring *best = NULL;

	FOREACH_WORKER(worker, node) {
		struct capture_ring *ring = worker->capture;

		/* Pairs with the release in capture_commit(). */
		if (__atomic_load_n(&ring->written, __ATOMIC_ACQUIRE) != ring->read &&
		    (best == NULL || capture_entry_at(ring, ring->read)->time <
					     capture_entry_at(best, best->read)->time))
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

	if (ring == NULL || capture->filled + sizeof(struct pcap_record) + CAPTURE_SNAP_MAX >
				    sizeof(capture->buffer))
		return false;

	const struct capture_entry *entry = capture_entry_at(ring, ring->read);
	uint64_t time = capture->origin + entry->time;
	struct pcap_record record = {time / SECOND, time % SECOND, entry->stored, entry->len};

	append(capture, &record, sizeof(record));
	append(capture, entry + 1, entry->stored);
	__atomic_store_n(&ring->read, ring->read + capture_entry_size(entry->stored),
			 __ATOMIC_RELEASE);
	return true;
}

void
capture_close(struct capture *capture)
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
			if (!node_capturing(capture->node))
				capture_close(capture);
			break;
		}

		ssize_t sent = send(capture->fd, capture->buffer + capture->sent,
				    capture->filled - capture->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent < 0) {
			if (errno != EAGAIN)
				capture_close(capture);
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
	struct pcap_file_header header = {
		PCAP_NANOSECOND_MAGIC, PCAP_VERSION_MAJOR, PCAP_VERSION_MINOR,
		.snaplen = RTE_MIN(snap_len, (uint64_t)CAPTURE_SNAP_MAX), .linktype = DLT_EN10MB};
	struct timespec now;
	int pair[2];

	if (node_capturing(node))
		return -EBUSY;
	capture_close(capture);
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
	__atomic_store_n(&node->capture_len, header.snaplen, __ATOMIC_RELEASE);
	return pair[1];
}

void
capture_finish(struct capture *capture)
{
	__atomic_store_n(&capture->node->capture_len, 0, __ATOMIC_RELAXED);
}
