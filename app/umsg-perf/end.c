/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_common.h>

#include "bench.h"
#include "traffic.h"

/* What a stream cycles through on each side, whoever carries it. */
#define WORKING_SET (4 * MIB)
#define SLOTS_MIN 2
#define SLOTS_MAX 1024

void *
end_create(size_t bytes, size_t size, enum shape shape)
{
	struct end *end = aligned_alloc(APART, bytes);

	if (end == NULL)
		err(1, "cannot allocate an end");
	memset(end, 0, bytes);
	end->size = size;
	end->slots = SLOTS_MIN;
	while (shape == SHAPE_STREAM && end->slots < SLOTS_MAX && 2 * end_span(end) <= WORKING_SET)
		end->slots *= 2;
	return end;
}

static size_t
mapped_size(const struct end *end)
{
	return RTE_ALIGN_CEIL(2 * end_span(end), HUGEPAGE_SIZE);
}

void
end_map(struct end *end)
{
	int huge = bench_page_size() == HUGEPAGE_SIZE ? MAP_HUGETLB : 0;
	uint8_t *memory = mmap(NULL, mapped_size(end), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | huge, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "cannot map %zu MiB of %s", mapped_size(end) / MIB,
		    huge ? "hugepages" : "memory");
	end->sink = memory + end_span(end);
	end_fill(end, memory);
}

void
end_unmap(struct end *end)
{
	munmap(end->source, mapped_size(end));
}

void
end_fill(struct end *end, void *source)
{
	end->source = source;
	for (size_t i = 0; i < end_span(end); i++)
		end->source[i] = (i * UINT64_C(0x9e3779b97f4a7c15)) >> 56;
}

void
end_start(struct end *end, enum side side, enum shape shape, bool checking)
{
	end->sent = end->received = 0;
	end->side = side;
	end->checking = checking;
	end->blocking = false;
	/* The first byte tells --server whether to answer. */
	for (unsigned int slot = 0; slot < end->slots; slot++)
		end->source[end_offset(end, slot)] = shape;
}

void
end_check(const struct end *end, uint64_t index, const void *data, size_t len)
{
	if (len != end->size)
		errx(1, "message %" PRIu64 " arrived with %zu bytes of %zu", index, len, end->size);
	if (memcmp(data, end->source + end_offset(end, index), len) != 0)
		errx(1, "message %" PRIu64 " of %zu bytes arrived changed", index, len);
	/* The next message in this slot is the same, and must not pass on this one's bytes. */
	if (end->sink != NULL)
		memset(end->sink + end_offset(end, index), 0, len);
}
