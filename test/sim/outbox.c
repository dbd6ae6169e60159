/* SPDX-License-Identifier: BSD-3-Clause */
#include "outbox.h"

#include "app.h"
#include "stream.h"
#include "tag.h"
#include "token.h"

#define WRITE_STEPS 4
/* With a token, this much stays in the message, by which the ledger knows it. */
#define TOKEN_HEAD_MIN 8
/* One more than a command holds. */
#define PIECES_MAX (CHANNEL_PIECES + 1)
#define BURST_MAX 32

struct outgoing {
	TAILQ_ENTRY(outgoing) link;
	struct message *message;
	struct rte_umsg_op op;
	struct iovec pieces[1 + PIECES_MAX];
	rte_be32_t prefix;
	/* For a message that is written after it is sent: */
	struct manner manner;
	struct event write;
	uint8_t *buffer;
	int ticket;
};

static uint32_t
prefix_len(const struct message *message)
{
	return message->flow->sender->conf.transport == RTE_UMSG_STREAM ? STREAM_PREFIX_LEN : 0;
}

static bool
grows(const struct outgoing *outgoing)
{
	return outgoing->manner.write_time + outgoing->manner.pause + outgoing->manner.drip != 0;
}

static void
end(struct outgoings *list, struct outgoing *outgoing, int status)
{
	struct message *message = outgoing->message;
	struct flow *flow = message->flow;

	if (ledger_checking && status == 0 && message->unwritten)
		sim_fail("a message was confirmed before it was written");
	if (outgoing->buffer != NULL) {
		/* An engine that still read it would now send the wrong bytes. */
		memset(outgoing->buffer, 0, prefix_len(message) + message->len);
		rte_umsg_free(flow->sender->attachment.ep, outgoing->buffer);
	}
	sim_cancel(&outgoing->write);
	TAILQ_REMOVE(list, outgoing, link);
	free(outgoing);
	ledger_ended(message, status);
	token_withdraw(message);
	if (status == 0 && flow->endless && flow->sender->state == APP_OPEN)
		app_send(flow, message->len, NULL);
}

void
outbox_take_end(struct app *app, const struct rte_umsg_event *event)
{
	struct outgoing *outgoing = (struct outgoing *)(uintptr_t)event->cookie;
	const bool anew = outgoing->message->tag.part == CHANNEL_REQUEST &&
			  event->status == -COMPLETION_NEW_STREAM;

	if (memcmp(&event->msg.from, outgoing->op.to, sizeof(event->msg.from)) != 0)
		sim_fail("the end of a message names the wrong peer");
	end(&app->outbox.posted, outgoing, anew ? 0 : event->status);
	app->outbox.events++;
	if (event->status != -ECANCELED)
		app->outbox.last_event_at = sim_now;
	if (!TAILQ_EMPTY(&app->outbox.backlog))
		sim_schedule(&app->outbox.post, sim_now);
}

static void
write_bytes(struct outgoing *outgoing, uint32_t count)
{
	struct message *message = outgoing->message;
	struct app *app = message->flow->sender;
	uint32_t skip = prefix_len(message);

	memcpy(outgoing->buffer + skip + message->written, message->bytes + message->written,
	       count);
	ledger_written(message, count);
	/* It is refused if the message has failed, and then its event is on the way. */
	rte_umsg_advance(app->attachment.ep, outgoing->ticket, skip + message->written);
	app_kick(app);
}

static void
write_more(struct event *event)
{
	struct outgoing *outgoing = container_of(event, struct outgoing, write);
	struct manner *manner = &outgoing->manner;
	uint32_t left = outgoing->message->len - outgoing->message->written;
	bool last = manner->write_time == 0 || random_chance(1.0 / WRITE_STEPS);

	write_bytes(outgoing, manner->drip != 0 ? 1 : last ? left : 1 + random_below(left));
	/* The pauses shrink, so that a slow writer is not taken for a hang. */
	manner->write_time = manner->write_time / 2 + 1;
	if (outgoing->message->unwritten)
		sim_schedule(event, sim_now + manner->drip + random_below(manner->write_time));
	else if (!TAILQ_EMPTY(&outgoing->message->flow->sender->outbox.backlog))
		sim_schedule(&outgoing->message->flow->sender->outbox.post, sim_now);
}

/* Returns 1 or a negative errno, like a post. */
static int
begin(struct rte_umsg_ep *ep, struct outgoing *outgoing)
{
	const struct message *message = outgoing->message;
	const struct manner *manner = &outgoing->manner;
	struct iovec *whole = outgoing->pieces;

	whole->iov_len = prefix_len(message) + message->len;
	outgoing->op.iovcnt = 1;

	int error = rte_umsg_alloc(ep, whole->iov_len, &whole->iov_base, 0);

	if (error < 0)
		return error;
	outgoing->ticket = rte_umsg_begin(ep, &outgoing->op);
	if (outgoing->ticket < 0) {
		rte_umsg_free(ep, whole->iov_base);
		return outgoing->ticket == -ENOSPC ? -EAGAIN : outgoing->ticket;
	}
	outgoing->buffer = whole->iov_base;
	memcpy(outgoing->buffer, &outgoing->prefix, prefix_len(message));
	write_bytes(outgoing, manner->pause != 0 ? message->len / 2 : 0);
	outgoing->write.fire = write_more;

	/* Time in the backlog counts, or the pauses of many writers would add up to a hang. */
	uint64_t wait = manner->pause ?: random_below(manner->write_time);

	sim_schedule(&outgoing->write, message->sent_at + wait);
	return 1;
}

/* Posts the messages from `first` on that belong to its flow, as one burst. */
static int
post_burst(struct rte_umsg_ep *ep, struct outgoing *first)
{
	struct rte_umsg_op ops[BURST_MAX];
	unsigned int count = 0;

	for (struct outgoing *next = first; next != NULL && count < BURST_MAX && !grows(next) &&
					    next->message->flow == first->message->flow;
	     next = TAILQ_NEXT(next, link)) {
		if (next->message->has_token && next->op.token.key == 0)
			next->op.token = token_offer(next->message);
		ops[count++] = next->op;
	}
	return rte_umsg_post(ep, ops, count);
}

void
outbox_post(struct app *app)
{
	static uint64_t pass;
	struct outbox *outbox = &app->outbox;
	struct rte_umsg_ep *ep = app->attachment.ep;
	struct outgoing *next = TAILQ_FIRST(&outbox->backlog);

	for (pass++; next != NULL;) {
		struct outgoing *outgoing = next;
		struct flow *flow = outgoing->message->flow;
		int taken = -EAGAIN;

		if (flow->pushed_back_in != pass)
			taken = grows(outgoing) ? begin(ep, outgoing) : post_burst(ep, outgoing);
		next = TAILQ_NEXT(outgoing, link);
		if (taken == -EAGAIN)
			flow->pushed_back_in = pass;
		else if (taken < 0)
			end(&outbox->backlog, outgoing, taken);
		for (; taken > 0; taken--, outgoing = next) {
			next = TAILQ_NEXT(outgoing, link);
			outgoing->message->posted_at = sim_now;
			if (outgoing->message->tag.id != 0)
				tag_command_of(outgoing->message);
			TAILQ_REMOVE(&outbox->backlog, outgoing, link);
			TAILQ_INSERT_TAIL(&outbox->posted, outgoing, link);
		}
	}
	app_kick(app);
}

static void
post(struct event *event)
{
	outbox_post(container_of(event, struct app, outbox.post));
}

static void
cut_into_pieces(struct outgoing *outgoing)
{
	const struct message *message = outgoing->message;
	bool is_short = message->len <= CHANNEL_INLINE_MAX;
	bool plain = message->flow->sender->conf.in_place || (is_short && random_chance(0.75));
	unsigned int count = plain ? 1 : 1 + random_below(PIECES_MAX);
	struct iovec *piece = outgoing->pieces;
	uint32_t left = message->len;

	if (prefix_len(message) != 0)
		*piece++ = (struct iovec){&outgoing->prefix, prefix_len(message)};
	for (; count > 0; count--, piece++) {
		piece->iov_base = (void *)(message->bytes + message->len - left);
		piece->iov_len = count == 1 ? left : random_below(left + 1);
		left -= piece->iov_len;
	}
	outgoing->op.iovcnt = piece - outgoing->pieces;
	if (plain ? !is_short : random_chance(0.7))
		outgoing->op.flags = RTE_UMSG_OP_IN_PLACE;
}

struct message *
app_send(struct flow *flow, uint32_t len, const struct manner *manner)
{
	struct outbox *outbox = &flow->sender->outbox;
	struct message *message = ledger_add(flow, len);
	struct outgoing *outgoing = sim_alloc(sizeof(*outgoing));

	if (manner != NULL && manner->placed > 0 && message->len >= TOKEN_HEAD_MIN) {
		message->has_token = true;
		message->placed = (uint32_t)(manner->placed * (message->len - TOKEN_HEAD_MIN));
	} else if (manner != NULL && manner->part != 0 && !flow->sender->conf.old_channel) {
		message->tag = (struct tag){random_word() | 1, manner->part};
	} else if (manner != NULL && message->len > 0) {
		outgoing->manner = *manner;
	}
	outgoing->message = message;
	outgoing->prefix = rte_cpu_to_be_32(message->len);
	outgoing->op = (struct rte_umsg_op){.to = &flow->to,
					    .iov = outgoing->pieces,
					    .cookie = (uintptr_t)outgoing,
					    .token.key = message->tag.id,
					    .placed = message->placed};
	if (!grows(outgoing))
		cut_into_pieces(outgoing);
	TAILQ_INSERT_TAIL(&outbox->backlog, outgoing, link);
	sim_schedule(&outbox->post, sim_now);
	return message;
}

void
outbox_open(struct app *app)
{
	TAILQ_INIT(&app->outbox.backlog);
	TAILQ_INIT(&app->outbox.posted);
	app->outbox.post.fire = post;
}

static void
cancel_all(struct outgoings *list)
{
	struct outgoing *outgoing, *next;

	TAILQ_FOREACH_SAFE(outgoing, list, link, next)
		end(list, outgoing, -ECANCELED);
}

void
outbox_stop(struct app *app)
{
	struct outgoing *outgoing;

	sim_cancel(&app->outbox.post);
	cancel_all(&app->outbox.backlog);
	TAILQ_FOREACH(outgoing, &app->outbox.posted, link)
		sim_cancel(&outgoing->write);
}

void
outbox_close(struct app *app)
{
	struct endpoint_stats stats = endpoint_stats(app->attachment.endpoint);

	if (stats.unconfirmed != 0)
		sim_fail("%" PRIu64 " sends outlive their endpoint", stats.unconfirmed);
	if (stats.sent + stats.failed != app->outbox.events)
		sim_fail("%" PRIu64 " sends ended, and the application heard of %" PRIu64,
			 stats.sent + stats.failed, app->outbox.events);
	cancel_all(&app->outbox.posted);
}
