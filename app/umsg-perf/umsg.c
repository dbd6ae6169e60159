/* SPDX-License-Identifier: BSD-3-Clause */
/* umsg, through its public API only. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <jansson.h>
#include <rte_pmd_umsg.h>

#include "bench.h"
#include "traffic.h"

#define IDLE_COUNT 1000
#define FEW_ACTIVE_DEVARGS ",tcp_active=16"
#define IDLE_DEVARGS ",user_endpoints=2048"
#define MAX_MESSAGE_MIN (4 * KIB)

struct umsg_end {
	struct end end;
	unsigned int flags;
	struct rte_umsg_ep *ep; /* the one that was used last */
	struct rte_umsg_addr to;
	unsigned int unconfirmed; /* of the messages that were sent in place */
	uint64_t turns;           /* that its endpoints have taken, in all rounds */
	unsigned int expected;    /* messages to ask for in a row */
	unsigned int ep_count;
	struct rte_umsg_ep *eps[MAX(CONNECTIONS, PEERS)];
	struct rte_umsg_addr peers[PEERS]; /* a client's, with MANY_PEERS */
	uint64_t checked[PEERS];           /* its server's messages in this round, by endpoint */
	struct rte_umsg_op ops[BURST];
	struct iovec pieces[BURST];
};

/* Returns the result, or 0 in place of -EAGAIN. */
static int
must(int result, const char *action)
{
	if (result < 0 && result != -EAGAIN)
		errx(1, "cannot %s: %s", action, rte_umsg_strerror(result));
	return MAX(result, 0);
}

static struct rte_umsg_conf
conf_for(const struct end *end, unsigned int flags)
{
	if (bench_has_services())
		return (struct rte_umsg_conf){0};
	return (struct rte_umsg_conf){
		.flags = flags & NO_PIPELINING ? RTE_UMSG_F_NO_PIPELINING : 0,
		.max_message = MAX(end->size, MAX_MESSAGE_MIN),
		.timeout_ms = options.timeout_ms,
		.headers = flags & HEADERS_AT_ONCE      ? RTE_UMSG_HEADERS_AT_ONCE
			   : flags & HEADERS_ON_REQUEST ? RTE_UMSG_HEADERS_ON_REQUEST
							: RTE_UMSG_HEADERS_WHEN_IDLE,
	};
}

static struct umsg_end *
create_end(size_t size, enum shape shape, unsigned int flags)
{
	struct umsg_end *self = end_create(sizeof(*self), size, shape);

	self->flags = flags;
	self->expected = shape == SHAPE_STREAM ? BURST : 1;
	for (int i = 0; i < BURST; i++) {
		self->pieces[i].iov_len = size;
		self->ops[i] = (struct rte_umsg_op){
			.to = &self->to,
			.iov = &self->pieces[i],
			.iovcnt = 1,
			.flags = flags & USE_IN_PLACE ? RTE_UMSG_OP_IN_PLACE : RTE_UMSG_OP_QUIET,
		};
	}
	return self;
}

static void
attach(struct umsg_end *self, const char *node, const struct rte_umsg_conf *conf,
       unsigned int count)
{
	const char *local = self->flags & USE_TCP ? "tcp://:0" : "0";
	void *source;

	for (; self->ep_count < count; self->ep_count++)
		must(rte_umsg_open(node, local, conf, &self->eps[self->ep_count]),
		     "open an endpoint");
	self->ep = self->eps[0];
	if (self->flags & USE_IN_PLACE) {
		must(rte_umsg_mem_register(self->ep, end_span(&self->end), &source),
		     "register memory");
		end_fill(&self->end, source);
	} else {
		end_map(&self->end);
	}
}

static json_t *
read_stat(const char *node)
{
	json_t *stat;
	char *text;

	must(rte_umsg_stat(node, &text), "read the node's statistics");
	stat = json_loads(text, 0, NULL);
	free(text);
	return stat;
}

static void
note_page_size(struct figure *figure, const char *node)
{
	json_t *stat = read_stat(node);
	json_t *endpoint = json_array_get(json_object_get(stat, "endpoints"), 0);

	if (!json_is_true(json_object_get(endpoint, "hugepages")) ||
	    json_is_true(json_object_get(endpoint, "on_demand")))
		figure->channel_page_size = getpagesize();
	else if (figure->channel_page_size == 0)
		figure->channel_page_size = HUGEPAGE_SIZE;
	json_decref(stat);
}

static uint64_t
read_counter(const char *node, const char *group, const char *name)
{
	json_t *stat = read_stat(node);
	json_int_t count = 0;

	json_unpack(stat, "{s{s{sI}}}", "counters", group, name, &count);
	json_decref(stat);
	return count;
}

/* Otherwise the figure would claim that waking a connection costs nothing. */
static void
require_activations(const char *node, uint64_t trips)
{
	uint64_t count = read_counter(node, "tcp", "activations");

	if (count < trips)
		errx(1, "%" PRIu64 " round trips woke only %" PRIu64 " connections", trips, count);
}

/* They stay until the process ends. */
static void
add_idle_endpoints(const struct nodes *nodes)
{
	static const struct rte_umsg_conf small = {.max_message = MAX_MESSAGE_MIN,
						   .send_memory = 64 * KIB,
						   .recv_memory = 64 * KIB,
						   .queue_depth = 64};
	static unsigned int count;
	struct rte_umsg_ep *ep;

	for (; count < SIDES * IDLE_COUNT; count++)
		must(rte_umsg_open(nodes->name[count % SIDES], NULL, &small, &ep),
		     "open an idle endpoint");
}

/* Contenders share two nodes, except one that changes what a node is like. */
static const struct nodes *
nodes_for(unsigned int flags)
{
	static struct nodes plain, special;
	struct nodes *nodes =
		flags & (FEW_ACTIVE | IDLE_ENDPOINTS | MANY_PEERS | WITH_KEY) ? &special : &plain;

	if (nodes->name[CLIENT][0] == '\0')
		bench_add_nodes(nodes, flags & FEW_ACTIVE       ? FEW_ACTIVE_DEVARGS
				       : flags & IDLE_ENDPOINTS ? IDLE_DEVARGS
				       : flags & WITH_KEY       ? bench_key_devargs()
								: "");
	return nodes;
}

static unsigned int
endpoint_count(unsigned int flags, enum side side)
{
	if (side == CLIENT)
		return flags & MANY_CONNECTIONS ? CONNECTIONS : 1;
	return flags & MANY_PEERS ? PEERS : 1;
}

static void
open_local(struct session *session, size_t size, enum shape shape, struct end **ends)
{
	/* The load is the fastest stream that there is. */
	unsigned int flags =
		ends == session->load ? USE_BURSTS | USE_IN_PLACE : session->contender->flags;
	const struct nodes *nodes = nodes_for(flags);
	enum layout layout = session->figure->setup.layout;
	struct umsg_end *both[SIDES];

	if (layout == LAYOUT_DAEMON && !bench_has_services())
		session->step = rte_pmd_umsg_step;
	for (int side = 0; side < SIDES; side++) {
		struct umsg_end *self = both[side] = create_end(size, shape, flags);
		struct rte_umsg_conf conf = conf_for(&self->end, flags);

		session->engine_port[side] = nodes->port[side];
		if (layout == LAYOUT_INLINE)
			must(rte_pmd_umsg_inline(nodes->port[side], &conf), "run an engine inline");
		attach(self, nodes->name[side], &conf, endpoint_count(flags, side));
		note_page_size(session->figure, nodes->name[side]);
		ends[side] = &self->end;
	}
	for (int side = 0; side < SIDES; side++)
		rte_umsg_local(both[!side]->ep, &both[side]->to);
	for (unsigned int i = 0; i < both[SERVER]->ep_count; i++)
		rte_umsg_local(both[SERVER]->eps[i], &both[CLIENT]->peers[i]);
	if (flags & IDLE_ENDPOINTS)
		add_idle_endpoints(nodes);
}

static void
open_remote(struct session *session, size_t size, enum shape shape, struct end **ends)
{
	struct umsg_end *self = create_end(size, shape, session->contender->flags);
	struct rte_umsg_conf conf = conf_for(&self->end, self->flags);

	rte_umsg_addr_parse(options.server, &self->to);
	if (self->to.transport == RTE_UMSG_TCP)
		self->flags |= USE_TCP;
	attach(self, options.node, &conf, 1);
	note_page_size(session->figure, options.node);
	/* Waiting for an answer would not notice that nobody is there. */
	must(rte_umsg_send(self->ep, &self->to, "", 0, -1), "send");
	must(rte_umsg_flush(self->ep, -1), "reach the server");
	ends[CLIENT] = &self->end;
}

struct end *
umsg_end(const struct contender *contender, size_t size, enum shape shape, uint16_t *port)
{
	struct umsg_end *self = create_end(size, shape, contender->flags);
	struct rte_umsg_conf conf = conf_for(&self->end, self->flags);
	struct rte_umsg_addr local;

	attach(self, options.node, &conf, 1);
	rte_umsg_local(self->ep, &local);
	*port = local.port;
	return &self->end;
}

struct end *
umsg_end_inline(struct session *session, const char *node, uint16_t engine_port, size_t size,
		uint16_t *port)
{
	struct umsg_end *self = create_end(size, SHAPE_STREAM, session->contender->flags);
	struct rte_umsg_conf conf = conf_for(&self->end, self->flags);
	struct rte_umsg_addr local;

	must(rte_pmd_umsg_inline(engine_port, &conf), "run an engine inline");
	attach(self, node, &conf, 1);
	note_page_size(session->figure, node);
	rte_umsg_local(self->ep, &local);
	*port = local.port;
	return &self->end;
}

void
umsg_end_aim(struct end *end, const struct rte_umsg_addr *to)
{
	((struct umsg_end *)end)->to = *to;
}

static void
umsg_open(struct session *session, size_t size, enum shape shape, struct end **ends)
{
	(options.server != NULL ? open_remote : open_local)(session, size, shape, ends);
}

static void
umsg_close(struct end **ends)
{
	const struct umsg_end *client = (struct umsg_end *)ends[CLIENT];

	for (int side = 0; side < SIDES && (client->flags & FEW_ACTIVE); side++)
		require_activations(nodes_for(FEW_ACTIVE)->name[side], client->turns);
	if ((client->flags & WITH_KEY) &&
	    read_counter(nodes_for(WITH_KEY)->name[SERVER], "native", "sessions_opened") == 0)
		errx(1, "the nodes with a key have opened no session");
	for (int side = 0; side < SIDES && ends[side] != NULL; side++) {
		struct umsg_end *self = (struct umsg_end *)ends[side];

		for (unsigned int i = 0; i < self->ep_count; i++)
			must(rte_umsg_close(self->eps[i]), "close an endpoint");
		if (!(self->flags & USE_IN_PLACE))
			end_unmap(&self->end);
		free(self);
	}
}

/* Where the next message of the current endpoint stands among all that the client sent. */
static uint64_t
next_of_peer(struct umsg_end *self, uint64_t arrived)
{
	unsigned int peer = self->turns % PEERS;

	if (arrived == 0)
		memset(self->checked, 0, sizeof(self->checked));
	return self->checked[peer]++ * PEERS + peer;
}

static void
consume(struct umsg_end *self, uint64_t index, struct rte_umsg_msg *msg)
{
	if (self->end.checking)
		end_check(&self->end, self->flags & MANY_PEERS ? next_of_peer(self, index) : index,
			  msg->data, msg->len);
	rte_umsg_release(self->ep, msg);
}

static unsigned int
poll_burst(struct umsg_end *self)
{
	struct rte_umsg_event events[BURST];
	int count = must(rte_umsg_poll(self->ep, events, BURST, 0), "poll");
	unsigned int messages = 0;

	for (int i = 0; i < count; i++) {
		if (events[i].type == RTE_UMSG_EV_MESSAGE) {
			consume(self, self->end.received + messages++, &events[i].msg);
		} else if (events[i].type == RTE_UMSG_EV_SENT) {
			must(events[i].status, "deliver a message");
			self->unconfirmed--;
		}
	}
	return messages;
}

static unsigned int
post_burst(struct umsg_end *self, unsigned int count)
{
	const struct end *end = &self->end;

	/* As a real sender must, wait for a buffer before using it again. */
	if (self->flags & USE_IN_PLACE)
		count = MIN(count, end->slots - self->unconfirmed);
	for (unsigned int i = 0; i < count; i++)
		self->pieces[i].iov_base = end->source + end_offset(end, end->sent + i);
	for (unsigned int i = 0; (self->flags & MANY_PEERS) && i < count; i++)
		self->ops[i].to = &self->peers[(end->sent + i) % PEERS];
	if (count > 0)
		count = must(rte_umsg_post(self->ep, self->ops, count), "post");
	if (self->flags & USE_IN_PLACE)
		self->unconfirmed += count;
	/* No message can be waiting: an end that expects one does not send. */
	if (count == 0)
		poll_burst(self);
	return count;
}

/* The simple tier gets the floor's bursts, so the loop around them costs both the same. */
static unsigned int
umsg_send(struct end *end, unsigned int count)
{
	struct umsg_end *self = (struct umsg_end *)end;
	unsigned int taken;

	if (self->flags & USE_BURSTS)
		return post_burst(self, count);
	if (self->ep_count > 1)
		self->ep = self->eps[self->turns % CONNECTIONS];
	for (taken = 0; taken < count; taken++) {
		const void *data = end->source + end_offset(end, end->sent + taken);
		int result =
			rte_umsg_send(self->ep, &self->to, data, end->size, end->blocking ? -1 : 0);

		if (result < 0) {
			must(result, "send");
			break;
		}
	}
	self->turns += taken;
	return taken;
}

static unsigned int
umsg_receive(struct end *end)
{
	struct umsg_end *self = (struct umsg_end *)end;
	struct rte_umsg_msg msg;
	unsigned int count;

	/* A burst from each endpoint in turn. */
	if ((self->flags & MANY_PEERS) && end->side == SERVER)
		self->ep = self->eps[++self->turns % PEERS];
	if (self->flags & USE_BURSTS)
		return poll_burst(self);
	for (count = 0; count < self->expected; count++) {
		int result = rte_umsg_recv(self->ep, &msg, end->blocking ? -1 : 0);

		if (result < 0) {
			must(result, "receive");
			break;
		}
		if (self->expected == 1)
			self->to = msg.from;
		consume(self, end->received + count, &msg);
	}
	return count;
}

static bool
umsg_flush(struct end *end)
{
	const struct umsg_end *self = (struct umsg_end *)end;

	for (unsigned int i = 0; i < self->ep_count; i++) {
		int result = rte_umsg_flush(self->eps[i], 0);

		if (result < 0)
			return must(result, "deliver a message");
	}
	return self->unconfirmed == 0;
}

const struct kind umsg_kind = {
	.open = umsg_open,
	.close = umsg_close,
	.send = umsg_send,
	.receive = umsg_receive,
	.flush = umsg_flush,
};
