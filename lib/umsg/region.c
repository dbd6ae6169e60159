/* SPDX-License-Identifier: BSD-3-Clause */
#include <sys/mman.h>
#include <unistd.h>

#include "region.h"

bool
ep_locate(const struct rte_umsg_ep *ep, const void *data, size_t len, uint64_t *address)
{
	for (uint64_t i = 0; i < CHANNEL_REGIONS; i++) {
		const struct ep_region *region = &ep->regions[i];
		size_t offset = (uintptr_t)data - (uintptr_t)region->base;

		if (offset < region->size && len <= region->size - offset) {
			*address = i << CHANNEL_REGION_SHIFT | offset;
			return true;
		}
	}
	return false;
}

void *
map_from_node(int fd, size_t size)
{
	void *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	int error = errno;

	close(fd);
	errno = error;
	return base != MAP_FAILED ? base : NULL;
}

void *
map_private(size_t size)
{
	uint8_t *area = mmap(NULL, size + CHANNEL_SIZE_UNIT, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (area == MAP_FAILED)
		return NULL;

	const size_t before = -(uintptr_t)area % CHANNEL_SIZE_UNIT;

	if (before > 0)
		munmap(area, before);
	munmap(area + before + size, CHANNEL_SIZE_UNIT - before);
	return area + before;
}

/* The next node's memory is to go at the same address, and may be of hugepages. */
static void *
map_aligned(int fd, size_t size)
{
	void *base = map_private(size);

	if (base != NULL &&
	    mmap(base, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
		munmap(base, size);
		base = NULL;
	}
	close(fd);
	errno = ENOMEM;
	return base;
}

int
ep_map(struct rte_umsg_ep *ep, unsigned int region, int fd, size_t size)
{
	struct control_message message = {.kind = CONTROL_MAPPED, .region = region};
	void *base = ep->reattach != NULL ? map_aligned(fd, size) : map_from_node(fd, size);
	int error = base == NULL ? -errno : control_call(ep->control_fd, &message, NULL, 0);

	if (error == 0)
		ep->regions[region] = (struct ep_region){.base = base, .size = size};
	else if (base != NULL)
		munmap(base, size);
	return error;
}

/* Makes a region for the next node to share. */
static int
add_private(struct rte_umsg_ep *ep, size_t size)
{
	if (size > CHANNEL_HEAP_MAX)
		return -ENOMEM;
	for (int i = 1; i < CHANNEL_REGIONS; i++) {
		if (ep->regions[i].base != NULL)
			continue;

		void *base = map_private(size);

		if (base == NULL)
			return -ENOMEM;
		ep->regions[i] = (struct ep_region){.base = base, .size = size};
		return i;
	}
	return -ENOSPC;
}

int
ep_region_add(struct rte_umsg_ep *ep, size_t len)
{
	UNCANCELLABLE;
	struct control_message message = {
		.kind = CONTROL_REGISTER,
		.size = (len + CHANNEL_SIZE_UNIT - 1) / CHANNEL_SIZE_UNIT * CHANNEL_SIZE_UNIT,
	};
	struct control_fds fds;

	if (ep->between_nodes)
		return add_private(ep, message.size);

	int error = control_call(ep->control_fd, &message, &fds, 1);

	if (error < 0)
		return error;

	int index = message.region % CHANNEL_REGIONS;

	error = ep_map(ep, index, fds.fd[0], message.size);
	return error < 0 ? error : index;
}

int
ep_region_remove(struct rte_umsg_ep *ep, unsigned int index)
{
	UNCANCELLABLE;
	struct control_message message = {.kind = CONTROL_UNREGISTER, .region = index};

	munmap(ep->regions[index].base, ep->regions[index].size);
	ep->regions[index] = (struct ep_region){0};
	return ep->between_nodes ? 0 : control_call(ep->control_fd, &message, NULL, 0);
}
