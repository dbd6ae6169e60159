/* SPDX-License-Identifier: BSD-3-Clause */
#include "memif_bell.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_atomic.h>

/* From the memif protocol, version 2. */
#define MEMIF_ADD_REGION 4
#define MEMIF_ADD_RING 5
#define MEMIF_FROM_CLIENT 1
#define MEMIF_MASK_INTERRUPT 1

struct add_region {
	uint16_t type;
	uint16_t index;
};

struct add_ring {
	uint16_t type;
	uint16_t flags;
	uint16_t index;
	uint16_t region;
	uint32_t offset;
};

struct ring_start {
	uint32_t cookie;
	uint16_t flags;
};

static void
drop(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Returns whether it has kept `event`. */
static bool
find_ring(struct bell *bell, const struct add_ring *ring, int event)
{
	/* Each write is an edge. memif's receive function reads the count while it is unmasked. */
	struct epoll_event edge = {.events = EPOLLIN | EPOLLET};
	size_t end = (size_t)ring->offset + sizeof(struct ring_start);
	struct stat region;

	if (ring->index != 0 || ring->region != 0 || bell->found != NULL ||
	    ((ring->flags & MEMIF_FROM_CLIENT) != 0) != bell->server ||
	    ring->offset % sizeof(uint32_t) != 0 || fstat(bell->region, &region) < 0 ||
	    (size_t)region.st_size < end)
		return false;

	char *mapping = mmap(NULL, end, PROT_READ | PROT_WRITE, MAP_SHARED, bell->region, 0);

	drop(&bell->region);
	if (mapping == MAP_FAILED)
		return false;
	bell->mapping = mapping;
	bell->mapped = end;
	/* That read must not wait, whatever kind of eventfd the client has made. */
	if (fcntl(event, F_SETFL, O_NONBLOCK) < 0 ||
	    epoll_ctl(bell->epoll, EPOLL_CTL_ADD, event, &edge) < 0)
		return false;
	bell->event = event;
	bell->found = &((struct ring_start *)(mapping + ring->offset))->flags;
	return true;
}

void
bell_overhear(struct bell *bell, const void *message, int fd)
{
	struct add_region region;
	struct add_ring ring;

	memcpy(&region, message, sizeof(region));
	memcpy(&ring, message, sizeof(ring));
	if (region.type == MEMIF_ADD_REGION && region.index == 0 && bell->region < 0 &&
	    bell->mapping == NULL)
		bell->region = fd;
	else if (ring.type != MEMIF_ADD_RING || !find_ring(bell, &ring, fd))
		close(fd);
}

void
bell_connect(struct bell *bell)
{
	drop(&bell->region);
	bell->connected = true;
	bell->flags = bell->found;
}

void
bell_disconnect(struct bell *bell)
{
	/* The peer may still have it open, so closing alone would leave it in the set. */
	if (bell->event >= 0)
		epoll_ctl(bell->epoll, EPOLL_CTL_DEL, bell->event, NULL);
	drop(&bell->event);
	drop(&bell->region);
	if (bell->mapping != NULL)
		munmap(bell->mapping, bell->mapped);
	bell->mapping = NULL;
	bell->found = bell->flags = NULL;
	bell->connected = false;
}

int
bell_set(const struct bell *bell, bool on)
{
	if (bell->flags == NULL)
		return bell->connected ? -ENOTSUP : 0;
	__atomic_store_n(bell->flags, on ? 0 : MEMIF_MASK_INTERRUPT, __ATOMIC_RELAXED);
	/* Before the caller's last look at the ring. The sender has no such fence: see doze(). */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	return 0;
}

int
bell_init(struct bell *bell)
{
	*bell = (struct bell){.epoll = epoll_create1(EPOLL_CLOEXEC), .region = -1, .event = -1};
	return bell->epoll < 0 ? -EMFILE : 0;
}

void
bell_free(struct bell *bell)
{
	bell_disconnect(bell);
	drop(&bell->epoll);
}
