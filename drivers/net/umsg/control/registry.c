/* SPDX-License-Identifier: BSD-3-Clause */
#include "registry.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_random.h>

#include "daemon.h"
#include "holds.h"

/* Each region is a mapping, and the kernel allows a process only so many. */
#define REGIONS_A_USER 8192
/* Linux by default picks none of these, so neither do the connections that it masquerades. */
#define SPARE_FIRST 61000u
#define SPARE_COUNT (UINT16_MAX + 1 - SPARE_FIRST)

void
registry_init(struct registry *registry, struct node *node)
{
	registry->node = node;
	TAILQ_INIT(&node->attachments);
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++) {
		registry->last_port[i] = rte_rand();
		TOUCH_EPHEMERAL(registry->holders[i]);
	}
}

struct user *
registry_connect(struct registry *registry, uid_t uid)
{
	struct user *user;

	LIST_FOREACH(user, &registry->users, link) {
		if (user->uid == uid)
			break;
	}
	if (user == NULL) {
		user = calloc(1, sizeof(*user));
		if (user == NULL)
			return NULL;
		user->uid = uid;
		LIST_INSERT_HEAD(&registry->users, user, link);
	}
	user->connections++;
	return user;
}

static void
forget_if_unused(struct user *user)
{
	if (user->connections == 0 && user->endpoints == 0) {
		LIST_REMOVE(user, link);
		free(user);
	}
}

void
registry_disconnect(struct user *user)
{
	user->connections--;
	forget_if_unused(user);
}

/* Counts the workers that have the port of these parameters, and gives one of them. */
static unsigned int
find_workers(const struct registry *registry, const struct channel_params *params,
	     struct registration **one)
{
	struct attachment *each;
	unsigned int count = 0;

	*one = NULL;
	if ((params->flags & CHANNEL_F_WORKER) == 0)
		return 0;
	TAILQ_FOREACH(each, &registry->node->attachments, link) {
		struct registration *reg = registration_of(each);

		if (reg->holder != NULL && (each->params.flags & CHANNEL_F_WORKER) != 0 &&
		    each->params.port == params->port) {
			*one = reg;
			count++;
		}
	}
	return count;
}

/* Workers are one user's, and any of them can be given any peer. */
static bool
may_join(const struct registry *registry, const struct channel_params *params, uid_t uid)
{
	struct registration *other;

	return find_workers(registry, params, &other) < CHANNEL_WORKERS_MAX && other != NULL &&
	       other->attachment.uid == uid &&
	       ((other->attachment.params.flags ^ params->flags) & CHANNEL_F_IPV6) == 0;
}

static bool
port_free(struct registry *registry, const struct channel_params *params)
{
	if (params->transport == CHANNEL_UDP && params->port == NATIVE_UDP_PORT)
		return false;
	if (params->transport == CHANNEL_NATIVE && params->port == LINK_PORT &&
	    registry->node->settings.peer.family != 0)
		return false;
	return *registry_holder(registry, params) == NULL;
}

static bool
is_kernels_too(const struct registry *registry, const struct channel_params *params)
{
	return registry->holds != NULL && params->transport != CHANNEL_NATIVE;
}

static enum claim_protocol
protocol_of(const struct channel_params *params)
{
	return params->transport == CHANNEL_UDP ? CLAIM_UDP : CLAIM_TCP;
}

static int
take_port(struct registry *registry, const struct channel_params *params, uid_t uid)
{
	if (!port_free(registry, params))
		return -EADDRINUSE;
	if (!is_kernels_too(registry, params))
		return 0;
	/* The node must not lend anybody the host's privileged ports. */
	if (params->port < IPPORT_RESERVED && uid != 0 && uid != geteuid())
		return -EPERM;
	return holds_take(registry->holds, protocol_of(params), params->port);
}

static void
give_port(struct registry *registry, const struct channel_params *params)
{
	if (is_kernels_too(registry, params))
		holds_give(registry->holds, protocol_of(params), params->port);
}

/* Taking ports in turn spreads them over the engines, and is slow to reuse one. */
static int
choose_port(struct registry *registry, struct channel_params *params, uid_t uid)
{
	uint16_t *last = &registry->last_port[engine_proto_of(params->transport)];
	unsigned int spare = is_kernels_too(registry, params) ? SPARE_COUNT : 0;
	int error = -EADDRINUSE;

	if (params->port != 0)
		return may_join(registry, params, uid) ? 0 : take_port(registry, params, uid);
	for (unsigned int i = 0; error == -EADDRINUSE && i < spare + EPHEMERAL_COUNT; i++) {
		params->port = i < spare ? SPARE_FIRST + ++*last % SPARE_COUNT
					 : EPHEMERAL_FIRST + ++*last % EPHEMERAL_COUNT;
		error = take_port(registry, params, uid);
	}
	return error;
}

static int
take_memory(struct registration *reg, struct memory *memory, size_t size, bool on_demand)
{
	struct registry *registry = reg->registry;

	if (reg->user->memory + size > (uint64_t)registry->node->settings.user_memory << 20)
		return -EDQUOT;

	const struct umsg_daemon *daemon = registry->node->daemon;
	int error = memory_create(memory, size, on_demand, daemon != NULL && !daemon->seals_memory);

	if (error < 0)
		return error;
	/* Behind a socket, hugepages are not worth asking a user for. */
	if (!on_demand && !memory->hugepages && !registry->told_of_ordinary_pages &&
	    !registry->node->settings.device.is_socket) {
		registry->told_of_ordinary_pages = true;
		UMSG_LOG(NOTICE,
			 "too few hugepages are free, so an endpoint's %zu MiB are ordinary pages: "
			 "for full speed reserve more with `dpdk-hugepages.py`",
			 size >> 20);
	}
	reg->user->memory += size;
	return 0;
}

void
registration_note_region(struct registration *reg, unsigned int index)
{
	struct region *region = &reg->attachment.regions[index];

	region->remove_mail = (struct mail){
		.kind = MAIL_REMOVE_REGION, .region = index, .attachment = &reg->attachment};
	region->pin_mail.kind = MAIL_PIN;
	reg->user->regions += index != 0;
}

static int
make_region(struct registration *reg, unsigned int index, size_t size)
{
	struct region *region = &reg->attachment.regions[index];

	if (index != 0 && reg->user->regions == REGIONS_A_USER)
		return -EDQUOT;

	int error = take_memory(reg, &region->memory, size,
				index == 0 && channel_on_demand(&reg->attachment.params));

	if (error < 0)
		return error;
	registration_note_region(reg, index);
	reg->newest_region = index;
	return 0;
}

static void
free_region(struct registration *reg, unsigned int index)
{
	struct memory *memory = &reg->attachment.regions[index].memory;

	reg->user->memory -= memory->size;
	reg->user->regions -= index != 0 && memory->base != NULL;
	pins_forget(&reg->registry->node->pins, &reg->attachment.regions[index].pin, memory);
	memory_free(memory);
}

static void
registration_free(struct registration *reg)
{
	TAILQ_REMOVE(&reg->registry->node->attachments, &reg->attachment, link);
	if (reg->attachment.endpoint != NULL)
		endpoint_free(reg->attachment.endpoint);
	for (unsigned int i = 0; i < CHANNEL_REGIONS; i++)
		free_region(reg, i);
	reg->user->memory -= reg->attachment.rings.size;
	memory_free(&reg->attachment.rings);
	if (reg->doorbell >= 0)
		close(reg->doorbell);
	if (reg->attachment.wakeup >= 0)
		close(reg->attachment.wakeup);
	give_port(reg->registry, &reg->attachment.params);
	reg->user->endpoints--;
	forget_if_unused(reg->user);
	free(reg);
}

/* An inline endpoint watches no descriptor, so it would not see them close. */
static void
mark_expelled(const struct attachment *attachment)
{
	struct channel channel;

	channel_init(&channel, &attachment->params, attachment->regions[0].memory.base,
		     attachment->rings.base);
	__atomic_store_n(&channel.header->expelled, 1, __ATOMIC_RELAXED);
}

void
registry_clear(struct registry *registry)
{
	struct attachment *each, *next;

	TAILQ_FOREACH_SAFE(each, &registry->node->attachments, link, next) {
		/* Memory that is not yet sealed is not safe to touch. */
		if (each->endpoint != NULL)
			mark_expelled(each);
		registration_free(registration_of(each));
	}
}

void
registry_retire(const struct mail *mail)
{
	struct registration *reg = registration_of(mail->attachment);

	reg->user->releasing--;
	if (mail->kind == MAIL_DETACH)
		registration_free(reg);
	else
		free_region(reg, mail->region);
}

static int
make_signals(struct registration *reg, int *wakeup)
{
	int pair[2];

	reg->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (reg->doorbell < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
		return -EMFILE;
	/* Nothing, and above all no descriptor, may pile up at this end. */
	shutdown(pair[0], SHUT_RD);
	reg->attachment.wakeup = pair[0];
	*wakeup = pair[1];
	return 0;
}

static void
steer(const struct registration *reg, bool on)
{
	const struct channel_params *params = &reg->attachment.params;

	if (params->transport == CHANNEL_NATIVE)
		port_steer(&reg->registry->node->port, params->port, on);
}

bool
registration_may_hold(const struct registration *reg)
{
	return *registry_holder(reg->registry, &reg->attachment.params) == NULL ||
	       may_join(reg->registry, &reg->attachment.params, reg->attachment.uid);
}

void
registration_hold(struct registration *reg, struct client *holder)
{
	struct client **entry = registry_holder(reg->registry, &reg->attachment.params);

	if (*entry == NULL)
		steer(reg, true);
	*entry = reg->holder = holder;
}

struct registration *
registration_add(struct registry *registry, struct user *user, const struct channel_params *params)
{
	struct registration *reg = malloc(sizeof(*reg));

	if (reg == NULL)
		return NULL;
	*reg = (struct registration){
		.attachment.wakeup = -1,
		.attachment.attach_mail = {.kind = MAIL_ATTACH, .attachment = &reg->attachment},
		.attachment.detach_mail = {.kind = MAIL_DETACH, .attachment = &reg->attachment},
		.attachment.params = *params,
		.attachment.uid = user->uid,
		.registry = registry,
		.worker = worker_of_port(registry->node, params->port),
		.user = user,
		.doorbell = -1,
	};
	TAILQ_INSERT_TAIL(&registry->node->attachments, &reg->attachment, link);
	user->endpoints++;
	return reg;
}

int
registration_create(struct registry *registry, struct user *user, struct client *holder,
		    const struct channel_params *asked, struct registration **out, int *wakeup)
{
	struct channel_params params = *asked;

	if (registry->node->port.datagrams && params.transport != CHANNEL_NATIVE)
		return -EPROTONOSUPPORT;
	if (user->endpoints >= registry->node->settings.user_endpoints)
		return -EMFILE;

	int error = choose_port(registry, &params, user->uid);

	if (error < 0)
		return error;

	struct registration *reg = registration_add(registry, user, &params);

	if (reg == NULL) {
		give_port(registry, &params);
		return -ENOMEM;
	}
	error = make_region(reg, 0, channel_size(&params));
	if (error == 0 && channel_on_demand(&params))
		error = take_memory(reg, &reg->attachment.rings, channel_rings_size(&params),
				    false);
	if (error == 0)
		error = make_signals(reg, wakeup);
	if (error < 0) {
		registration_free(reg);
		return error;
	}
	registration_hold(reg, holder);
	*out = reg;
	return 0;
}

int
registration_add_region(struct registration *reg, size_t size)
{
	/* The last one is still unsealed if the client could not map it. */
	if (!reg->attachment.regions[reg->newest_region].memory.sealed)
		free_region(reg, reg->newest_region);
	for (unsigned int i = 1; i < CHANNEL_REGIONS; i++) {
		if (reg->attachment.regions[i].memory.base == NULL)
			return make_region(reg, i, RTE_ALIGN_CEIL(size, CHANNEL_SIZE_UNIT));
	}
	return -ENOSPC;
}

static int
go_live(struct registration *reg)
{
	const struct settings *settings = &reg->registry->node->settings;
	struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = &reg->attachment};
	int error = channel_on_demand(&reg->attachment.params) ? memory_seal(&reg->attachment.rings)
							       : 0;

	if (error < 0)
		return error;
	reg->attachment.endpoint =
		endpoint_create(&reg->attachment.params, reg->attachment.regions[0].memory.base,
				reg->attachment.rings.base, &reg->attachment);
	if (reg->attachment.endpoint == NULL ||
	    epoll_ctl(reg->worker->epoll, EPOLL_CTL_ADD, reg->doorbell, &event) < 0)
		return -ENOMEM;
	endpoint_tell_addresses(reg->attachment.endpoint, settings->ip, &settings->ip6.address);
	worker_post(reg->worker, &reg->attachment.attach_mail);
	return 0;
}

int
registration_mapped(struct registration *reg)
{
	unsigned int index = reg->newest_region;
	struct memory *memory = &reg->attachment.regions[index].memory;
	int error = memory_seal(memory);

	if (error == 0 && index == 0)
		error = go_live(reg);
	else if (error == 0)
		endpoint_add_region(reg->attachment.endpoint, index, memory->base, memory->size);
	if (error == 0)
		reg->live_regions |= UINT64_C(1) << index;
	return error;
}

void
registration_remove_region(struct registration *reg, unsigned int region)
{
	reg->live_regions &= ~(UINT64_C(1) << region);
	reg->user->releasing++;
	worker_post(reg->worker, &reg->attachment.regions[region].remove_mail);
}

void
registration_detach(struct registration *reg)
{
	struct registration *heir;

	reg->holder = NULL;
	if (find_workers(reg->registry, &reg->attachment.params, &heir) == 0)
		steer(reg, false);
	*registry_holder(reg->registry, &reg->attachment.params) =
		heir != NULL ? heir->holder : NULL;
	reg->attachment.detached = true;
	if (reg->live_regions == 0) {
		registration_free(reg);
		return;
	}
	/* The client's copy of the doorbell would keep it in the set after a close. */
	epoll_ctl(reg->worker->epoll, EPOLL_CTL_DEL, reg->doorbell, NULL);
	shutdown(reg->attachment.wakeup, SHUT_WR);
	reg->user->releasing++;
	worker_post(reg->worker, &reg->attachment.detach_mail);
}
