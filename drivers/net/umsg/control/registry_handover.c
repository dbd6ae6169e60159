/* SPDX-License-Identifier: BSD-3-Clause */
#include "registry_handover.h"

#include <sys/epoll.h>

#include "engine/handover.h"
#include "holds_handover.h"

#define NATIVE_FLAGS (CHANNEL_F_CALLS | CHANNEL_F_WORKER | CHANNEL_F_HOST_DOWN)
#define NODE_FLAGS (CHANNEL_F_ON_DEMAND | CHANNEL_F_IPV6 | NATIVE_FLAGS)
/* In place of a region's number. */
#define RINGS CHANNEL_REGIONS

enum {
	TAG_TURNS = 1,
	TAG_HOLDS,
	TAG_ATTACHMENT,
	TAG_ENGINE,
};

/* In an attachment's section. */
enum {
	TAG_CHANNEL = 1,
	TAG_MEMORY,
};

static void
save_channel(struct saver *saver, const struct registration *reg)
{
	const struct attachment *attachment = &reg->attachment;
	const struct channel_params *params = &attachment->params;
	size_t section = save_begin(saver, TAG_CHANNEL);

	save_number(saver, params->version);
	save_number(saver, params->transport);
	save_number(saver, params->port);
	save_number(saver, params->flags);
	save_number(saver, params->headers);
	save_number(saver, params->depth);
	save_number(saver, params->max_message);
	save_number(saver, params->send_heap);
	save_number(saver, params->recv_heap);
	save_number(saver, params->timeout_ms);
	save_number(saver, params->keepalive_ms);
	save_number(saver, attachment->uid);
	save_number(saver, attachment->pid);
	save_number(saver, attachment->detached);
	save_number(saver, reg->newest_region);
	save_fd(saver, reg->doorbell);
	save_fd(saver, attachment->wakeup);
	save_end(saver, section);
}

static struct channel_params
load_params(struct loader *loader)
{
	const unsigned int version = load_u32(loader);
	struct channel_params params = {.transport = load_number(loader, CHANNEL_UDP)};

	params.port = load_u16(loader);

	const uint16_t flags = load_u16(loader);

	params.flags = flags & ~NODE_FLAGS;
	params.headers = load_number(loader, CHANNEL_HEADERS_MAX);
	params.depth = load_u32(loader);
	params.max_message = load_u32(loader);
	params.send_heap = load_u64(loader);
	params.recv_heap = load_u64(loader);
	params.timeout_ms = load_u32(loader);
	params.keepalive_ms = load_u32(loader);
	load_check(loader,
		   version >= 1 && version <= CHANNEL_VERSION && channel_params_valid(&params) &&
			   params.port != 0 && (flags & CHANNEL_F_INLINE) == 0 &&
			   (version >= 2 || (flags & NODE_FLAGS) == 0) &&
			   (params.transport == CHANNEL_NATIVE || (flags & NATIVE_FLAGS) == 0),
		   "an endpoint has a channel that this release does not serve");
	params.version = version;
	params.flags = flags;
	return params;
}

static struct registration *
load_channel(struct loader *loader, struct registry *registry)
{
	const struct channel_params params = load_params(loader);
	const uid_t uid = load_u32(loader);
	struct user *user = load_ok(loader) ? registry_connect(registry, uid) : NULL;
	struct registration *reg = user != NULL ? registration_add(registry, user, &params) : NULL;

	if (user != NULL)
		registry_disconnect(user);
	if (reg == NULL) {
		load_fail(loader, "there is no memory for it");
		return NULL;
	}
	reg->attachment.pid = load_number(loader, INT_MAX);
	reg->attachment.detached = load_flag(loader);
	reg->newest_region = load_number(loader, CHANNEL_REGIONS - 1);
	reg->doorbell = load_fd(loader, true);
	reg->attachment.wakeup = load_fd(loader, true);
	return reg;
}

static void
save_memory(struct saver *saver, const struct memory *memory, unsigned int index)
{
	if (memory->base == NULL)
		return;

	size_t section = save_begin(saver, TAG_MEMORY);

	save_number(saver, index);
	save_number(saver, memory->size);
	save_number(saver, memory->hugepages);
	save_number(saver, memory->sealed);
	save_fd(saver, memory->fd);
	save_end(saver, section);
}

static void
load_memory(struct loader *loader, struct registration *reg)
{
	struct attachment *attachment = &reg->attachment;
	const unsigned int index = load_number(loader, RINGS);
	struct memory *memory =
		index == RINGS ? &attachment->rings : &attachment->regions[index].memory;
	struct memory saved = {.size = load_number(loader, 4 * CHANNEL_HEAP_MAX)};

	saved.hugepages = load_flag(loader);
	saved.sealed = load_flag(loader);
	saved.fd = load_fd(loader, true);
	if (!load_check(loader, memory->base == NULL, "a region comes twice") ||
	    !load_check(loader, memory_inherit(&saved) == 0,
			"an endpoint's memory cannot be mapped"))
		return;
	*memory = saved;
	reg->user->memory += memory->size;
	if (index == RINGS)
		return;
	registration_note_region(reg, index);
	reg->live_regions |= (uint64_t)memory->sealed << index;
}

static void
revive(struct loader *loader, struct registration *reg)
{
	struct attachment *attachment = &reg->attachment;
	struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = attachment};

	attachment->endpoint =
		endpoint_create(&attachment->params, attachment->regions[0].memory.base,
				attachment->rings.base, attachment);
	attachment->served = !attachment->detached;
	reg->user->releasing += attachment->detached;
	if (!load_check(
		    loader,
		    attachment->endpoint != NULL &&
			    (attachment->detached || epoll_ctl(reg->worker->epoll, EPOLL_CTL_ADD,
							       reg->doorbell, &event) == 0),
		    "there is no memory for it"))
		return;
	for (unsigned int i = 1; i < CHANNEL_REGIONS; i++) {
		const struct memory *memory = &attachment->regions[i].memory;

		if (memory->sealed)
			endpoint_add_region(attachment->endpoint, i, memory->base, memory->size);
	}
}

static struct registration *
load_attachment(struct loader *loader, struct registry *registry)
{
	struct loader channel = load_section(loader, TAG_CHANNEL);
	struct registration *reg = load_channel(&channel, registry);

	if (reg == NULL)
		return NULL;

	const struct attachment *attachment = &reg->attachment;
	const struct channel_params *params = &attachment->params;

	load_known(loader, TAG_MEMORY);
	LOAD_EACH(section, loader, TAG_MEMORY)
		load_memory(&section, reg);

	const bool live = attachment->regions[0].memory.sealed;

	if (!load_check(loader,
			attachment->regions[0].memory.size == channel_size(params) &&
				attachment->rings.size == channel_rings_size(params) &&
				(live || (!attachment->detached && reg->live_regions == 0)),
			"an endpoint's memory does not fit its channel"))
		return NULL;
	if (live)
		revive(loader, reg);
	return reg;
}

static uint32_t
count_attachments(const struct node *node)
{
	const struct attachment *attachment;
	uint32_t count = 0;

	TAILQ_FOREACH(attachment, &node->attachments, link)
		count++;
	return count;
}

/* Returns an array for the caller to free, or NULL. */
static struct endpoint **
list_endpoints(const struct worker *worker, uint32_t *count)
{
	const struct node *node = worker->node;
	struct endpoint **endpoints = calloc(count_attachments(node) + 1, sizeof(*endpoints));
	const struct attachment *attachment;

	*count = 0;
	TAILQ_FOREACH(attachment, &node->attachments, link) {
		if (endpoints != NULL && attachment->endpoint != NULL &&
		    worker_of_port(node, attachment->params.port) == worker)
			endpoints[(*count)++] = attachment->endpoint;
	}
	return endpoints;
}

static void
save_engine(struct saver *saver, const struct worker *worker)
{
	size_t section = save_begin(saver, TAG_ENGINE);
	uint32_t count;
	struct endpoint **endpoints = list_endpoints(worker, &count);

	if (endpoints != NULL)
		engine_save(saver, worker->engine, endpoints, count);
	saver->failed |= endpoints == NULL;
	free(endpoints);
	save_end(saver, section);
}

static void
load_engines(struct loader *loader, struct node *node)
{
	struct loader rest = *loader, section;

	FOREACH_WORKER(worker, node) {
		uint32_t count;
		struct endpoint **endpoints = list_endpoints(worker, &count);

		if (load_check(loader, endpoints != NULL, "there is no memory for it") &&
		    load_check(loader, load_next(&rest, TAG_ENGINE, &section),
			       "an engine is missing"))
			engine_load(&section, worker->engine, endpoints, count);
		worker->now = loader->saved->now;
		free(endpoints);
	}
}

void
registry_save(struct saver *saver, struct registry *registry)
{
	size_t section = save_begin(saver, TAG_TURNS);
	struct attachment *attachment;
	uint32_t number = 0;

	for (unsigned int i = 0; i < ENGINE_PROTOS; i++)
		save_number(saver, registry->last_port[i]);
	save_end(saver, section);
	if (registry->holds != NULL) {
		section = save_begin(saver, TAG_HOLDS);
		holds_save(saver, registry->holds);
		save_end(saver, section);
	}
	TAILQ_FOREACH(attachment, &registry->node->attachments, link) {
		struct registration *reg = registration_of(attachment);

		reg->number = ++number;
		section = save_begin(saver, TAG_ATTACHMENT);
		save_channel(saver, reg);
		for (unsigned int i = 0; i < CHANNEL_REGIONS; i++)
			save_memory(saver, &attachment->regions[i].memory, i);
		save_memory(saver, &attachment->rings, RINGS);
		save_end(saver, section);
	}
	FOREACH_WORKER(worker, registry->node)
		save_engine(saver, worker);
}

struct registration **
registry_load(struct loader *loader, struct registry *registry, uint32_t *count)
{
	struct loader turns = load_section(loader, TAG_TURNS);
	/* Each brings descriptors, and loading ends at the first that is missing. */
	struct registration **all = calloc(loader->saved->fd_count + 1, sizeof(*all));

	*count = 0;
	load_known(loader, TAG_ENGINE);
	if (!load_check(loader, all != NULL, "there is no memory for it"))
		return all;
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++)
		registry->last_port[i] = load_u16(&turns);
	if (registry->holds != NULL) {
		struct loader holds = load_section(loader, TAG_HOLDS);

		holds_load(&holds, registry->holds);
	}
	LOAD_EACH(section, loader, TAG_ATTACHMENT)
		all[(*count)++] = load_attachment(&section, registry);
	load_engines(loader, registry->node);
	return all;
}
