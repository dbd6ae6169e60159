/* SPDX-License-Identifier: BSD-3-Clause */
/* Two programs that use CVM. */
#include <inttypes.h>
#include <stdio.h>

#include "demo.h"

void
count(struct cvm_conf conf, unsigned int rounds)
{
	uint64_t *counter;

	conf.size = sizeof(*counter);
	must(cvm_join(&conf, (void **)&counter));
	for (unsigned int round = 0; round < rounds; round++) {
		must(cvm_lock(0));
		++*counter;
		must(cvm_unlock(0));
	}
	must(cvm_barrier());
	if (conf.rank == 0)
		printf("%" PRIu64 "\n", *counter);
	must(cvm_leave());
}

static uint64_t
fnv1a(const void *data, size_t len)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < len; i++)
		hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
	return hash;
}

/*
 * Red-black relaxation. Each member has a band of rows. Bands meet inside pages, so neighbours
 * write one page at once.
 */
void
relax(struct cvm_conf conf, unsigned int side, unsigned int rounds)
{
	double(*grid)[side];

	conf.size = sizeof(double[side][side]);
	must(cvm_join(&conf, (void **)&grid));

	unsigned int first = 1 + (side - 2) * conf.rank / cvm_members();
	unsigned int end = 1 + (side - 2) * (conf.rank + 1) / cvm_members();

	for (unsigned int y = first; y < end; y++) {
		for (unsigned int x = 0; x < side; x++)
			grid[y][x] = (x * x + 7 * y) % 101 / 3.0;
	}
	must(cvm_barrier());
	for (unsigned int sweep = 0; sweep < 2 * rounds; sweep++) {
		for (unsigned int y = first; y < end; y++) {
			const double *above = grid[y - 1], *below = grid[y + 1];
			double *row = grid[y];

			for (unsigned int x = 1 + (y + sweep) % 2; x < side - 1; x += 2)
				row[x] = (above[x] + below[x] + row[x - 1] + row[x + 1]) / 4;
		}
		must(cvm_barrier());
	}
	if (conf.rank == 0)
		printf("%016" PRIx64 "\n", fnv1a(grid, conf.size));
	must(cvm_leave());
}
