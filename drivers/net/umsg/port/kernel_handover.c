/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel_handover.h"

enum {
	TAG_CLOCK = 1,
	TAG_DOOR,
	TAG_SOURCE,
};

static int
describe(const struct port *port, struct saver *saver, struct fault *fault __rte_unused)
{
	const struct kernel *kernel = port->state;
	const struct sockets *sockets = &kernel->sockets;

	save_address(saver, &kernel->own.ip);
	save_address(saver, &kernel->own6.ip);
	save_number(saver, sockets->family == AF_INET6);
	save_number(saver, sockets->bound);
	save_number(saver, sockets->segments);
	save_number(saver, sockets->buffer);
	for (unsigned int i = 0; i < sockets->count; i++)
		save_fd(saver, sockets->fds[i]);
	return 0;
}

int
kernel_inherit(struct kernel *kernel, struct loader *legacy, struct fault *fault)
{
	struct sockets *sockets = &kernel->sockets;
	const struct ip_address own = load_address(legacy);
	const struct ip_address own6 = load_address(legacy);

	if (!kernel->given) {
		kernel->own.ip = own;
		kernel->own6.ip = own6;
		own_address_find(&kernel->own, 4);
		own_address_find(&kernel->own6, 6);
	}
	sockets->family = load_flag(legacy) ? AF_INET6 : AF_INET;
	sockets->bound = load_flag(legacy);
	sockets->segments = load_flag(legacy);
	sockets->buffer = load_u32(legacy);
	while (sockets->count < kernel->conf.engines)
		sockets->fds[sockets->count++] = load_fd(legacy, true);
	return legacy_check(legacy, fault);
}

static void
save_sources(struct saver *saver, const struct sources *sources, unsigned int queue)
{
	for (unsigned int i = 0; i < SOURCE_SETS * SOURCE_WAYS; i++) {
		const struct source *source = &sources->sets[i / SOURCE_WAYS][i % SOURCE_WAYS];

		if (source->ours.family == 0)
			continue;

		size_t section = save_begin(saver, TAG_SOURCE);

		save_number(saver, queue);
		save_address(saver, &source->peer);
		save_address(saver, &source->ours);
		save_number(saver, source->used_at);
		save_end(saver, section);
	}
}

/* Each peer must go on hearing from the address that it knows. */
static void
save(const struct port *port, struct saver *saver)
{
	const struct kernel *kernel = port->state;
	const struct doors *doors = &kernel->doors;
	size_t section = save_begin(saver, TAG_CLOCK);

	save_number(saver, doors->seconds);
	save_end(saver, section);
	for (unsigned int door = 1; door < DOORS && doors->all[door].used_at != 0; door++) {
		section = save_begin(saver, TAG_DOOR);
		save_number(saver, door);
		save_address(saver, &doors->all[door].ip);
		save_number(saver, doors->all[door].used_at);
		save_end(saver, section);
	}
	for (unsigned int queue = 0; queue < port->queues; queue++)
		save_sources(saver, &kernel->queues[queue]->sources, queue);
}

static void
load(struct port *port, struct loader *loader)
{
	struct kernel *kernel = port->state;
	struct doors *doors = &kernel->doors;
	struct loader clock = load_section(loader, TAG_CLOCK);

	load_known(loader, TAG_SOURCE);
	doors->seconds = load_u32(&clock);
	LOAD_EACH(section, loader, TAG_DOOR) {
		const unsigned int door = load_number(&section, DOORS - 1);

		doors->all[door].ip = load_address(&section);
		doors->all[door].used_at = load_number(&section, doors->seconds);
	}
	LOAD_EACH(section, loader, TAG_SOURCE) {
		struct kernel_queue *queue =
			kernel->queues[load_number(&section, port->queues - 1)];
		struct source source = {.peer = load_address(&section)};

		source.ours = load_address(&section);
		source.used_at = load_number(&section, doors->seconds);
		source_remember(&queue->sources, &source);
	}
}

/* The connected socket would keep its peer's datagrams from the successor. */
static void
release(struct port *port)
{
	struct kernel *kernel = port->state;

	kernel->conf.pause(kernel->conf.arg);
	line_close(&kernel->queues[0]->line);
	kernel->conf.resume(kernel->conf.arg);
}

const struct port_handover kernel_handover = {describe, save, load, release, NULL};
