/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/handover.h"

#include <stdlib.h>

#include "engine/endpoint_handover.h"
#include "engine/roster.h"
#include "inet/handover.h"

enum {
	TAG_INET = 1,
	TAG_ENDPOINT,
	TAG_GENERATIONS,
	TAG_NATIVE,
	TAG_TCP,
	TAG_UDP,
};

static const unsigned int proto_tags[ENGINE_PROTOS] = {
	[ENGINE_NATIVE] = TAG_NATIVE, [ENGINE_TCP] = TAG_TCP, [ENGINE_UDP] = TAG_UDP};

void
engine_settle(struct engine *engine)
{
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++) {
		struct proto *proto = engine_proto(engine, i);

		if (proto->ops->handover->settle != NULL)
			proto->ops->handover->settle(proto);
	}
	roster_tell(engine_roster(engine));
}

void
engine_save(struct saver *saver, struct engine *engine, struct endpoint *const *endpoints,
	    uint32_t count)
{
	size_t section = save_begin(saver, TAG_INET);

	netif_save(saver, engine_netif(engine));
	save_end(saver, section);
	for (uint32_t i = 0; i < count; i++) {
		endpoints[i]->socket.number = i + 1;
		section = save_begin(saver, TAG_ENDPOINT);
		endpoint_save(saver, endpoints[i]);
		save_end(saver, section);
	}
	section = save_begin(saver, TAG_GENERATIONS);
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++)
		save_number(saver, engine_proto(engine, i)->generations);
	save_end(saver, section);
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++) {
		struct proto *proto = engine_proto(engine, i);

		section = save_begin(saver, proto_tags[i]);
		proto->ops->handover->save(saver, proto);
		save_end(saver, section);
	}
}

static void
load_parts(struct loader *loader, struct engine *engine, struct endpoint *const *endpoints,
	   struct socket_list *sockets)
{
	struct loader inet = load_section(loader, TAG_INET), rest = *loader;
	struct loader generations = load_section(loader, TAG_GENERATIONS);

	load_known(loader, TAG_UDP);
	netif_load(&inet, engine_netif(engine));
	for (uint32_t i = 0; i < sockets->count; i++) {
		struct endpoint *endpoint = endpoints[i];
		struct loader section;

		if (!load_next(&rest, TAG_ENDPOINT, &section)) {
			load_fail(loader, "an endpoint is missing");
			return;
		}
		endpoint_load(&section, endpoint, engine_roster(engine),
			      engine_proto(engine, engine_proto_of(endpoint->transport)));
		sockets->all[i] = endpoint->released ? NULL : &endpoint->socket;
	}
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++) {
		struct loader section = load_section(loader, proto_tags[i]);
		struct proto *proto = engine_proto(engine, i);

		proto->generations = load_u32(&generations);
		proto->ops->handover->load(&section, proto, sockets);
	}
}

void
engine_load(struct loader *loader, struct engine *engine, struct endpoint *const *endpoints,
	    uint32_t count)
{
	struct socket_list sockets = {calloc(count + 1, sizeof(*sockets.all)), count};

	engine_netif(engine)->now = loader->saved->now;
	if (load_check(loader, sockets.all != NULL, "there is no memory for it"))
		load_parts(loader, engine, endpoints, &sockets);
	free(sockets.all);
}

void
engine_resume(struct engine *engine)
{
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++) {
		struct proto *proto = engine_proto(engine, i);

		if (proto->ops->handover->resume != NULL)
			proto->ops->handover->resume(proto);
	}
}
