/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each block under way has a slot, chosen by its number, with a buffer in shared memory. A slot
 * keeps what it read, which is how read-ahead is found again.
 */
#include "client.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "netmem.h"

#define SLOTS 64
#define WINDOW 32     /* blocks of one request under way at once */
#define READ_AHEAD 16 /* blocks */
/* A holder can die with a request in its hands, and nothing tells the client. */
#define ASK_AGAIN_MS 250
#define GIVE_UP_MS 30000

enum state {
	IDLE,    /* `status` says how the last request ended */
	ASKING,  /* `request` awaits its answer */
	WRITING, /* `unconfirmed` copies are on their way */
	FAILING, /* a read has failed, but the engine may write its buffer until its token ends */
};

struct slot {
	enum state state;
	int status;
	struct header request;
	unsigned int unconfirmed;
	bool write_again;
	const char *source; /* of a write: the caller's bytes */
	char *buffer;       /* of a read */
};

struct client {
	struct rte_umsg_ep *ep;
	struct rte_umsg_addr directory;
	uint64_t blocks;
	uint64_t requests;
	uint64_t next_position; /* where a sequential read would start */
	struct slot slots[SLOTS];
};

static uint64_t
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

static void
finish(struct client *c, struct slot *slot, int status)
{
	bool withdrawn = status < 0 && status != -EPIPE && slot->request.kind == READ &&
			 rte_umsg_token_cancel(c->ep, &slot->request.token) == 0;

	slot->state = withdrawn ? FAILING : IDLE;
	slot->status = status;
}

/* Sends the slot's request under a new id, so that answers to earlier ones are ignored. */
static void
ask(struct client *c, struct slot *slot)
{
	struct header *request = &slot->request;
	int status = 0;

	request->id = ++c->requests * SLOTS + (slot - c->slots);
	slot->state = ASKING;
	slot->status = 0;
	if (request->kind == READ)
		status = rte_umsg_token_post(c->ep, slot->buffer + request->offset, request->len,
					     request->id, &request->token);
	if (status < 0)
		finish(c, slot, status);
	else
		send_header(c->ep, &c->directory, *request);
}

/* A holder's confirmation puts the write ahead of any later read, so it needs no answer. */
static void
write_copies(struct client *c, struct slot *slot, const struct header *location)
{
	struct header write = *location;
	struct iovec iov[] = {{&write, sizeof(write)}, {(char *)slot->source, slot->request.len}};
	struct rte_umsg_op op = {
		.to = &write.places[0].holder, .iov = iov, .iovcnt = 2, .cookie = write.id};

	write.kind = WRITE;
	slot->state = WRITING;
	slot->write_again = false;
	slot->unconfirmed = location->place_count;
	for (unsigned int i = 0; i < location->place_count; i++) {
		int status;

		write.places[0] = location->places[i];
		status = rte_umsg_post(c->ep, &op, 1);
		if (status < 0)
			finish(c, slot, status);
	}
}

static struct slot *
slot_awaiting(struct client *c, uint64_t id, enum state state)
{
	struct slot *slot = &c->slots[id % SLOTS];

	return slot->request.id == id && slot->state == state ? slot : NULL;
}

static void
on_answer(struct client *c, const struct rte_umsg_event *event)
{
	struct header answer;
	struct slot *slot;

	/* A status means a used token: this is a second answer to a repeated request. */
	if (event->status < 0 || !read_header(&event->msg, &answer))
		return;
	slot = slot_awaiting(c, answer.id, ASKING);
	if (slot == NULL)
		return;
	if (answer.kind == SIZE)
		c->blocks = answer.block;
	if (answer.kind == LOCATION && answer.error == 0)
		write_copies(c, slot, &answer);
	else
		finish(c, slot, -answer.error);
}

static void
on_write_ended(struct client *c, const struct rte_umsg_event *event)
{
	struct slot *slot = slot_awaiting(c, event->cookie, WRITING);

	/* The directory hears this before it hears our next read. */
	if (event->status < 0)
		send_header(c->ep, &c->directory,
			    (struct header){.kind = LOST, .places[0].holder = event->msg.from});
	if (slot == NULL)
		return;
	slot->write_again |= event->status < 0;
	if (--slot->unconfirmed > 0)
		return;
	if (slot->write_again)
		ask(c, slot);
	else
		finish(c, slot, 0);
}

static void
on_event(struct client *c, struct rte_umsg_event *event)
{
	struct slot *failing = slot_awaiting(c, event->cookie, FAILING);

	if (failing != NULL)
		failing->state = IDLE;
	if (event->type == RTE_UMSG_EV_MESSAGE) {
		on_answer(c, event);
		rte_umsg_release(c->ep, &event->msg);
	} else if (event->type == RTE_UMSG_EV_SENT && event->cookie != 0) {
		on_write_ended(c, event);
	} else if (event->type == RTE_UMSG_EV_SENT) { /* the directory is gone */
		for (struct slot *slot = c->slots; slot < c->slots + SLOTS; slot++)
			if (slot->state == ASKING)
				finish(c, slot, event->status);
	} else if (event->type == RTE_UMSG_EV_TOKEN_ENDED) { /* its holder died halfway */
		struct slot *slot = slot_awaiting(c, event->cookie, ASKING);

		if (slot != NULL)
			ask(c, slot);
	}
}

static int
await_slot(struct client *c, struct slot *slot)
{
	uint64_t started = now_ms(), asked = started;

	while (slot->state != IDLE) {
		struct rte_umsg_event event;
		int status = rte_umsg_poll(c->ep, &event, 1, ASK_AGAIN_MS);

		if (status > 0)
			on_event(c, &event);
		else if (status != -EAGAIN)
			finish(c, slot, status);
		if (slot->state == IDLE || now_ms() - asked < ASK_AGAIN_MS)
			continue;
		asked = now_ms();
		if (asked - started > GIVE_UP_MS)
			finish(c, slot, -ETIMEDOUT);
		for (struct slot *late = c->slots; late < c->slots + SLOTS; late++)
			if (late->state == ASKING)
				send_header(c->ep, &c->directory, late->request);
	}
	return slot->status;
}

/* The part of a run of the disk that lies in its first block. */
static struct header
first_part(enum kind kind, uint64_t position, uint64_t end)
{
	uint32_t offset = position % BLOCK_BYTES;

	return (struct header){.kind = kind,
			       .block = position / BLOCK_BYTES,
			       .offset = offset,
			       .len = MIN(end - position, BLOCK_BYTES - offset)};
}

/* Starts a read, unless the slot has those bytes or is getting them; or a write of `bytes`. */
static void
start(struct client *c, struct header part, const char *bytes)
{
	struct slot *slot = &c->slots[part.block % SLOTS];
	const struct header *last = &slot->request;

	if (part.kind == READ && last->kind == READ && last->block == part.block &&
	    last->offset <= part.offset && last->offset + last->len >= part.offset + part.len &&
	    slot->status == 0)
		return;
	await_slot(c, slot);
	slot->request = part;
	slot->source = bytes;
	ask(c, slot);
}

/* Reads into `in`, fetching as far as `horizon`, or writes from `out`. */
static int
transfer(struct client *c, char *in, const char *out, uint64_t first, uint64_t end,
	 uint64_t horizon)
{
	enum kind kind = in != NULL ? READ : LOCATE;
	uint64_t started = first;

	for (uint64_t position = first; position < end;) {
		struct header part = first_part(kind, position, end);
		struct slot *slot = &c->slots[part.block % SLOTS];
		int status;

		while (started < horizon && started / BLOCK_BYTES < part.block + WINDOW) {
			struct header next = first_part(kind, started, horizon);

			start(c, next, out != NULL ? out + (started - first) : NULL);
			started += next.len;
		}
		status = await_slot(c, slot);
		if (status < 0)
			return status;
		if (in != NULL)
			memcpy(in + (position - first), slot->buffer + part.offset, part.len);
		position += part.len;
	}
	return 0;
}

int
client_read(struct client *c, char *bytes, size_t len, uint64_t position)
{
	uint64_t end = position + len, horizon = end;

	if (position == c->next_position)
		horizon = MIN(end / BLOCK_BYTES + 1 + READ_AHEAD, c->blocks) * BLOCK_BYTES;
	c->next_position = end;
	return transfer(c, bytes, NULL, position, end, horizon);
}

int
client_write(struct client *c, const char *bytes, size_t len, uint64_t position)
{
	int status = transfer(c, NULL, bytes, position, position + len, position + len);

	/* The caller's bytes are about to go. */
	for (struct slot *slot = c->slots; status < 0 && slot < c->slots + SLOTS; slot++)
		if (slot->request.kind == LOCATE)
			finish(c, slot, status);
	return status;
}

int
client_open(const struct rte_umsg_addr *directory, struct client **client, uint64_t *size)
{
	struct client *c = calloc(1, sizeof(*c));
	int status = c != NULL ? rte_umsg_open(NULL, NULL, &netmem_conf, &c->ep) : -ENOMEM;

	if (status < 0) {
		free(c);
		return status;
	}
	c->directory = *directory;
	for (int i = 0; i < SLOTS && status == 0; i++)
		status = rte_umsg_alloc(c->ep, BLOCK_BYTES, (void **)&c->slots[i].buffer, 0);
	if (status == 0) {
		start(c, (struct header){.kind = HELLO}, NULL);
		status = await_slot(c, &c->slots[0]);
	}
	if (status < 0) {
		client_close(c);
		return status;
	}
	*client = c;
	*size = c->blocks * BLOCK_BYTES;
	return 0;
}

void
client_close(struct client *c)
{
	rte_umsg_close(c->ep);
	free(c);
}
