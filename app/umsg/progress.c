/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdio.h>
#include <unistd.h>

#include "cli.h"
#include "transfer.h"

#define UPDATE_SECONDS 0.2
#define MEGABYTE 1e6
#define CLEAR_LINE "\033[K"

/* The cursor stays at the start of the line, so that an error message replaces the figures. */
static void
show(const struct progress *progress, double now, char end)
{
	double megabytes = progress->bytes / MEGABYTE;

	fprintf(stderr, CLEAR_LINE "%.1f MB", megabytes);
	if (progress->total != 0)
		fprintf(stderr, " (%.0f%%)", 100.0 * progress->bytes / progress->total);
	fprintf(stderr, ", %.1f MB/s%c", megabytes / (now - progress->started), end);
}

void
progress_start(struct progress *progress, uint64_t total)
{
	*progress = (struct progress){.total = total, .started = now_seconds()};
	progress->next_update = progress->started + UPDATE_SECONDS;
	progress->shown = isatty(STDERR_FILENO);
}

void
progress_add(struct progress *progress, size_t bytes)
{
	progress->bytes += bytes;
	if (progress->shown && ms_until(progress->next_update) == 0) {
		double now = now_seconds();

		show(progress, now, '\r');
		progress->next_update = now + UPDATE_SECONDS;
	}
}

void
progress_end(struct progress *progress)
{
	if (progress->shown)
		show(progress, now_seconds(), '\n');
}
