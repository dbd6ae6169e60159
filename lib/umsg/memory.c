/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared memory that the application fills itself: buffers and regions. */
#include "buffers.h"
#include "ops.h"
#include "overflow.h"
#include "reattach.h"
#include "threading.h"
#include "wait.h"

static int
add_region(struct rte_umsg_ep *ep, size_t len)
{
	if (!ep_overflow_settle(ep, CONTROL_TIMEOUT_MS))
		return -ETIMEDOUT;

	int index = len <= UINT64_C(1) << CHANNEL_REGION_SHIFT ? ep_region_add(ep, len) : -ENOMEM;

	return index < 0 && ep_outlive_call(ep, index) ? ep_region_add(ep, len) : index;
}

/* The send heap ends with its node, so an endpoint that outlives that has its buffers apart. */
static int
add_buffer_region(struct rte_umsg_ep *ep)
{
	const uint64_t size = (uint64_t)ep->heap.page_count * HEAP_PAGE;
	struct heap heap;
	int index = heap_init(&heap, size) == 0 ? add_region(ep, size) : -ENOMEM;

	if (index < 0) {
		heap_destroy(&heap);
		return index;
	}
	ep->regions[index].overflow = heap;
	ep->buffer_region = index;
	return 0;
}

/* Memory grows to make up for what copies have taken, and never for the application's own use. */
static uint64_t
allocate(struct rte_umsg_ep *ep, size_t len, bool may_grow)
{
	uint32_t pages = len == 0 ? 1 : (len - 1) / HEAP_PAGE + 1;
	const uint64_t region = (uint64_t)ep->buffer_region << CHANNEL_REGION_SHIFT;
	uint64_t buffer = region | heap_alloc(ep_buffer_heap(ep, region), len);

	if (buffer == HEAP_NONE && region == 0 && ep->overflow_allowed &&
	    ep->allocated_pages + pages <= ep->heap.page_count)
		buffer = ep_overflow_alloc(ep, len, may_grow && ep->copies_size > 0);
	if (buffer != HEAP_NONE)
		ep->allocated_pages += pages;
	return buffer;
}

int
rte_umsg_alloc(struct rte_umsg_ep *ep, size_t len, void **buffer, int timeout_ms)
{
	if (ep == NULL || buffer == NULL)
		return -EINVAL;
	if (len > (uint64_t)ep->heap.page_count * HEAP_PAGE)
		return -EMSGSIZE;

	struct memory_wait patience = memory_wait_start(timeout_ms, WANTS_BUFFER);
	int error = ep_enter(ep);

	if (error < 0)
		return error;
	if (ep->reattach != NULL && ep->buffer_region == 0)
		error = add_buffer_region(ep);
	while (error == 0) {
		ep_reap(ep);

		uint64_t taken = allocate(ep, len, patience.may_grow);

		if (taken != HEAP_NONE) {
			*buffer = buffer_bytes(ep, taken);
			break;
		}
		error = memory_wait(ep, &patience);
	}
	return ep_leave(ep, ep_wait_end(ep, &patience.wait, error));
}

void
rte_umsg_free(struct rte_umsg_ep *ep, void *buffer)
{
	if (ep == NULL || buffer == NULL || !ep_enter_silently(ep))
		return;

	uint64_t taken = ep_buffer_at(ep, buffer);

	if (taken != HEAP_NONE)
		ep_allocated_free(ep, taken);
	ep_leave(ep, 0);
}

int
rte_umsg_mem_register(struct rte_umsg_ep *ep, size_t len, void **memory)
{
	int error = memory != NULL && len > 0 ? ep_enter(ep) : -EINVAL;

	if (error < 0)
		return error;

	int index = add_region(ep, len);

	if (index >= 0)
		*memory = ep->regions[index].base;
	return ep_leave(ep, index < 0 ? index : 0);
}

static int
unregister(struct rte_umsg_ep *ep, void *memory)
{
	uint64_t address;

	if (!ep_locate(ep, memory, 0, &address))
		return -EINVAL;

	unsigned int index = address >> CHANNEL_REGION_SHIFT;

	if (index == 0 || memory != ep->regions[index].base ||
	    ep->regions[index].overflow.page_count != 0)
		return -EINVAL;
	ep_reap(ep);
	for (const struct ep_op *op = ep->ops; op < ep->ops + ep->channel.depth; op++) {
		bool under_way = op->state != EP_OP_FREE && op->state < EP_OP_SENT;

		if (under_way && (op->regions >> index & 1) != 0)
			return -EBUSY;
	}
	if (!ep_overflow_settle(ep, CONTROL_TIMEOUT_MS))
		return -ETIMEDOUT;

	int error = ep_region_remove(ep, index);

	return error < 0 && ep_outlive_call(ep, error) ? 0 : error;
}

int
rte_umsg_mem_unregister(struct rte_umsg_ep *ep, void *memory)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, unregister(ep, memory));
}
