/* SPDX-License-Identifier: BSD-3-Clause */
#include "handover.h"

#include "app.h"
#include "engine/handover.h"

/* One engine, with its endpoints and their applications in one order. */
struct side {
	struct engine *engine;
	struct endpoint **endpoints;
};

static uint32_t
list_apps(struct core *core, struct app ***apps)
{
	uint32_t count = 0;
	struct app *app;

	LIST_FOREACH(app, &core->node->apps, of_node)
		count++;
	*apps = sim_alloc((count + 1) * sizeof(**apps));
	count = 0;
	LIST_FOREACH(app, &core->node->apps, of_node) {
		if (node_core(core->node, app->conf.port) == core)
			(*apps)[count++] = app;
	}
	return count;
}

/* As a process that exits: nobody hears from it again, and it has no room to seal a frame. */
static void
end_side(const struct side *side, uint32_t count)
{
	struct frame_queue *wire = &engine_netif(side->engine)->wire;

	while (wire->count < FRAME_QUEUE_SIZE)
		wire->frames[wire->count++] = NULL;
	for (uint32_t i = 0; i < count; i++)
		endpoint_disown(side->endpoints[i]);
	engine_destroy(side->engine);
	for (uint32_t i = 0; i < count; i++)
		endpoint_free(side->endpoints[i]);
	free(side->endpoints);
}

static void
copy_state(struct core *core, const struct side *old, const struct side *new, uint32_t count)
{
	struct saver saver = {0};

	engine_save(&saver, old->engine, old->endpoints, count);

	struct saved saved = {saver.bytes, saver.len, .now = engine_netif(old->engine)->now};
	struct loader loader = load_whole(&saved);

	engine_load(&loader, new->engine, new->endpoints, count);
	if (saved.error != NULL)
		sim_fail("node %u's state was refused: %s, at byte %zu", core->node->index,
			 saved.error, saved.error_at);
	saver_free(&saver);
}

/* The two share a queue of handshakes, in which the one that ends must leave nothing. */
static void
end_one(struct core *core, const struct side *old, const struct side *new, uint32_t count,
	bool succeeds)
{
	const struct seal *seal = core->node->keys.seal;
	struct handshake_queue *queue =
		seal != NULL ? &seal->queues[core - core->node->cores] : NULL;
	const uint32_t asked = queue != NULL ? queue->asked : 0;

	end_side(succeeds ? old : new, count);
	if (queue != NULL)
		queue->asked = asked;
	if (!succeeds)
		return;
	if (queue != NULL)
		queue->done = queue->collected = asked;
	core->engine = new->engine;
	core->asleep = false;
	engine_resume(new->engine);
}

static void
hand_over(struct core *core, bool succeeds)
{
	struct side old = {.engine = node_enter(core->node, core - core->node->cores)};
	struct side new = {.engine = node_new_engine(core)};
	struct app **apps;

	engine_settle(old.engine);
	apps_attend(core);

	const uint32_t count = list_apps(core, &apps);

	old.endpoints = sim_alloc((count + 1) * sizeof(*old.endpoints));
	new.endpoints = sim_alloc((count + 1) * sizeof(*new.endpoints));
	for (uint32_t i = 0; i < count; i++) {
		old.endpoints[i] = apps[i]->attachment.endpoint;
		new.endpoints[i] = attachment_twin(&apps[i]->attachment);
	}
	copy_state(core, &old, &new, count);
	succeeds &= sim_failure() == NULL;
	for (uint32_t i = 0; succeeds && i < count; i++) {
		apps[i]->attachment.engine = new.engine;
		apps[i]->attachment.endpoint = new.endpoints[i];
		reservations_move(&apps[i]->inbox.reservations, endpoint_heap(new.endpoints[i]));
	}
	end_one(core, &old, &new, count, succeeds);
	free(succeeds ? new.endpoints : old.endpoints);
	free(apps);
}

void
node_hand_over(struct node *node, bool succeeds)
{
	sim_trace("node %u %s", node->index, succeeds ? "is taken over" : "outlives a successor");
	for (unsigned int i = 0; i < node->conf.engines; i++)
		hand_over(&node->cores[i], succeeds);
}
