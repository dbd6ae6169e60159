/* SPDX-License-Identifier: BSD-3-Clause */
#include "attachment.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_random.h>

#include "face.h"
#include "log.h"

#define EPHEMERAL_FIRST 32768u
#define EPHEMERAL_COUNT (UINT16_MAX + 1 - EPHEMERAL_FIRST)
/* Each region is a mapping, and the kernel allows a process only so many. */
#define REGIONS_A_USER 8192

void
registry_init(struct registry *registry, struct node *node)
{
	registry->node = node;
	TAILQ_INIT(&registry->attachments);
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++)
		registry->last_port[i] = rte_rand();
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

static struct attachment **
port_entry(struct registry *registry, const struct channel_params *params)
{
	return &registry->ports[engine_proto_of(params->transport)][params->port];
}

struct attachment *
registry_holder(struct registry *registry, const struct channel_params *params)
{
	return *port_entry(registry, params);
}

static bool
port_free(struct registry *registry, const struct channel_params *params)
{
	if (params->transport == CHANNEL_UDP && params->port == NATIVE_UDP_PORT)
		return false;
	if (params->transport == CHANNEL_NATIVE && params->port == LINK_PORT &&
	    registry->node->settings.peer != 0)
		return false;
	return registry_holder(registry, params) == NULL;
}

/* Taking ports in turn spreads them over the engines, and is slow to reuse one. */
static bool
choose_port(struct registry *registry, struct channel_params *params)
{
	uint16_t *last = &registry->last_port[engine_proto_of(params->transport)];

	if (params->port != 0)
		return port_free(registry, params);
	for (unsigned int i = 0; i < EPHEMERAL_COUNT; i++) {
		params->port = EPHEMERAL_FIRST + ++*last % EPHEMERAL_COUNT;
		if (port_free(registry, params))
			return true;
	}
	return false;
}

static int
make_region(struct attachment *attachment, unsigned int index, size_t size)
{
	struct registry *registry = attachment->registry;
	struct region *region = &attachment->regions[index];
	struct user *user = attachment->user;

	if (user->memory + size > (uint64_t)registry->node->settings.user_memory << 20 ||
	    (index != 0 && user->regions == REGIONS_A_USER))
		return -EDQUOT;

	int error = memory_create(&region->memory, size);

	if (error < 0)
		return error;
	if (!region->memory.hugepages && !registry->told_of_ordinary_pages) {
		registry->told_of_ordinary_pages = true;
		UMSG_LOG(NOTICE,
			 "too few hugepages are free, so an endpoint's %zu MiB are ordinary pages: "
			 "for full speed reserve more with `dpdk-hugepages.py`",
			 size >> 20);
	}
	region->mail = (struct mail){
		.kind = MAIL_REMOVE_REGION, .region = index, .attachment = attachment};
	attachment->newest_region = index;
	user->memory += size;
	user->regions += index != 0;
	return 0;
}

static void
free_region(struct attachment *attachment, unsigned int index)
{
	struct memory *memory = &attachment->regions[index].memory;

	attachment->user->memory -= memory->size;
	attachment->user->regions -= index != 0 && memory->base != NULL;
	pins_forget(attachment, index);
	memory_free(memory);
}

static void
attachment_free(struct attachment *attachment)
{
	TAILQ_REMOVE(&attachment->registry->attachments, attachment, link);
	if (attachment->endpoint != NULL)
		endpoint_free(attachment->endpoint);
	for (unsigned int i = 0; i < CHANNEL_REGIONS; i++)
		free_region(attachment, i);
	if (attachment->doorbell >= 0)
		close(attachment->doorbell);
	if (attachment->wakeup >= 0)
		close(attachment->wakeup);
	attachment->user->endpoints--;
	forget_if_unused(attachment->user);
	free(attachment);
}

void
registry_clear(struct registry *registry)
{
	for (struct attachment *each = TAILQ_FIRST(&registry->attachments), *next; each != NULL;
	     each = next) {
		next = TAILQ_NEXT(each, link);
		attachment_free(each);
	}
}

void
registry_retire(const struct mail *mail)
{
	mail->attachment->user->releasing--;
	if (mail->kind == MAIL_DETACH)
		attachment_free(mail->attachment);
	else
		free_region(mail->attachment, mail->region);
}

static int
make_signals(struct attachment *attachment, int *wakeup)
{
	int pair[2];

	attachment->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (attachment->doorbell < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
		return -EMFILE;
	/* Nothing, and above all no descriptor, may pile up at this end. */
	shutdown(pair[0], SHUT_RD);
	attachment->wakeup = pair[0];
	*wakeup = pair[1];
	return 0;
}

int
attachment_create(struct registry *registry, struct user *user, const struct channel_params *asked,
		  struct attachment **out, int *wakeup)
{
	struct channel_params params = *asked;

	if (user->endpoints >= registry->node->settings.user_endpoints)
		return -EMFILE;
	if (!choose_port(registry, &params))
		return -EADDRINUSE;

	struct attachment *attachment = malloc(sizeof(*attachment));

	if (attachment == NULL)
		return -ENOMEM;
	*attachment = (struct attachment){
		.wakeup = -1,
		.attach_mail = {.kind = MAIL_ATTACH, .attachment = attachment},
		.detach_mail = {.kind = MAIL_DETACH, .attachment = attachment},
		.registry = registry,
		.worker = worker_of_port(registry->node, params.port),
		.user = user,
		.doorbell = -1,
		.params = params,
	};
	TAILQ_INSERT_TAIL(&registry->attachments, attachment, link);
	user->endpoints++;

	int error = make_region(attachment, 0, channel_size(&params));

	if (error == 0)
		error = make_signals(attachment, wakeup);
	if (error < 0) {
		attachment_free(attachment);
		return error;
	}
	*port_entry(registry, &params) = attachment;
	*out = attachment;
	return 0;
}

int
attachment_add_region(struct attachment *attachment, size_t size)
{
	/* The last one is still unsealed if the client could not map it. */
	if (attachment->regions[attachment->newest_region].memory.fd >= 0)
		free_region(attachment, attachment->newest_region);
	for (unsigned int i = 1; i < CHANNEL_REGIONS; i++) {
		if (attachment->regions[i].memory.base == NULL)
			return make_region(attachment, i, RTE_ALIGN_CEIL(size, CHANNEL_SIZE_UNIT));
	}
	return -ENOSPC;
}

static int
go_live(struct attachment *attachment)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = attachment};

	attachment->endpoint = endpoint_create(&attachment->params,
					       attachment->regions[0].memory.base, attachment);
	if (attachment->endpoint == NULL ||
	    epoll_ctl(attachment->worker->epoll, EPOLL_CTL_ADD, attachment->doorbell, &event) < 0)
		return -ENOMEM;
	worker_post(attachment->worker, &attachment->attach_mail);
	return 0;
}

int
attachment_mapped(struct attachment *attachment)
{
	unsigned int index = attachment->newest_region;
	struct memory *memory = &attachment->regions[index].memory;
	int error = memory_seal(memory);

	if (error == 0 && index == 0)
		error = go_live(attachment);
	else if (error == 0)
		endpoint_add_region(attachment->endpoint, index, memory->base, memory->size);
	if (error == 0)
		attachment->live_regions |= UINT64_C(1) << index;
	return error;
}

void
attachment_remove_region(struct attachment *attachment, unsigned int region)
{
	attachment->live_regions &= ~(UINT64_C(1) << region);
	attachment->user->releasing++;
	worker_post(attachment->worker, &attachment->regions[region].mail);
}

void
attachment_detach(struct attachment *attachment)
{
	*port_entry(attachment->registry, &attachment->params) = NULL;
	attachment->client = NULL;
	if (attachment->live_regions == 0) {
		attachment_free(attachment);
		return;
	}
	/* The client's copy of the doorbell would keep it in the set after a close. */
	epoll_ctl(attachment->worker->epoll, EPOLL_CTL_DEL, attachment->doorbell, NULL);
	shutdown(attachment->wakeup, SHUT_WR);
	attachment->user->releasing++;
	worker_post(attachment->worker, &attachment->detach_mail);
}
