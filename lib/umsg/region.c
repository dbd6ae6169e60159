/* SPDX-License-Identifier: BSD-3-Clause */
/* The regions of memory that an endpoint shares with its node. */
#include <sys/mman.h>
#include <unistd.h>

#include "channel/control.h"
#include "ep.h"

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

int
ep_map(struct rte_umsg_ep *ep, unsigned int region, int fd, size_t size)
{
	struct control_message message = {.kind = CONTROL_MAPPED, .region = region};
	void *base = map_from_node(fd, size);
	int error = base == NULL ? -errno : control_call(ep->control_fd, &message, NULL, 0);

	if (error == 0)
		ep->regions[region] = (struct ep_region){.base = base, .size = size};
	else if (base != NULL)
		munmap(base, size);
	return error;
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
	return control_call(ep->control_fd, &message, NULL, 0);
}
