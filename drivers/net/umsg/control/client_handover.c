/* SPDX-License-Identifier: BSD-3-Clause */
#include "client_handover.h"

#include <sys/epoll.h>

#include "registry_handover.h"

enum {
	TAG_REGISTRY = 1,
	TAG_CLIENT,
};

static void
save_client(struct saver *saver, const struct client *client)
{
	size_t section = save_begin(saver, TAG_CLIENT);

	save_number(saver, client->user->uid);
	save_number(saver, client->pid);
	save_fd(saver, client->fd);
	save_fd(saver, client->process);
	save_number(saver, client->registration != NULL ? client->registration->number : 0);
	save_end(saver, section);
}

void
clients_save(struct saver *saver, struct clients *clients)
{
	size_t section = save_begin(saver, TAG_REGISTRY);
	const struct client *client;

	registry_save(saver, &clients->registry);
	save_end(saver, section);
	TAILQ_FOREACH(client, &clients->all, link) {
		if (!client->dropped && client->state != CLIENT_CAPTURING &&
		    client->state != CLIENT_SUCCEEDING)
			save_client(saver, client);
	}
}

static enum client_state
state_of(const struct registration *reg)
{
	const struct memory *newest = &reg->attachment.regions[reg->newest_region].memory;

	if (reg->attachment.endpoint == NULL)
		return CLIENT_ATTACHING;
	return newest->base != NULL && !newest->sealed ? CLIENT_REGISTERING : CLIENT_ATTACHED;
}

static bool
watch(struct client *client, int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = client};

	return fd < 0 || epoll_ctl(client->clients->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void
load_client(struct loader *loader, struct clients *clients, struct registration **all,
	    uint32_t count)
{
	struct client *client = calloc(1, sizeof(*client));
	struct user *user = registry_connect(&clients->registry, load_u32(loader));

	if (client == NULL || user == NULL) {
		load_fail(loader, "there is no memory for it");
		free(client);
		return;
	}
	TAILQ_INSERT_TAIL(&clients->all, client, link);
	client->clients = clients;
	client->user = user;
	client->pid = load_number(loader, INT_MAX);
	client->fd = load_fd(loader, true);
	client->process = load_fd(loader, false);

	const uint32_t number = load_number(loader, count);

	if (!load_check(loader, watch(client, client->fd) && watch(client, client->process),
			"a connection cannot be watched") ||
	    number == 0)
		return;

	struct registration *reg = all[number - 1];

	if (!load_check(loader,
			reg->holder == NULL && registration_may_hold(reg) &&
				!reg->attachment.detached && reg->user == user,
			"a connection has another's endpoint"))
		return;
	registration_hold(reg, client);
	client->registration = reg;
	client->state = state_of(reg);
}

void
clients_load(struct loader *loader, struct clients *clients)
{
	struct loader registry = load_section(loader, TAG_REGISTRY);
	uint32_t count;
	struct registration **all = registry_load(&registry, &clients->registry, &count);

	load_known(loader, TAG_CLIENT);
	LOAD_EACH(section, loader, TAG_CLIENT)
		load_client(&section, clients, all, count);
	for (uint32_t i = 0; i < count && load_ok(loader); i++) {
		load_check(loader, all[i]->attachment.detached || all[i]->holder != NULL,
			   "an endpoint has no connection");
	}
	free(all);
}
