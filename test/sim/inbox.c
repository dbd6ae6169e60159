/* SPDX-License-Identifier: BSD-3-Clause */
#include "inbox.h"

#include "app.h"
#include "channel/runs.h"
#include "stream.h"

static void
credit_sender(const struct inbox_slot *slot, uint32_t bytes)
{
	struct node *origin = node_with_address(slot->ip);

	if (origin != NULL)
		origin->bytes_arrived += bytes;
}

static struct tag
tag_of(const struct inbox_slot *slot)
{
	return slot->kind >= INBOX_TAGGED_INLINE ? (struct tag){slot->tagged.id, slot->op}
						 : (struct tag){0};
}

static void
take_message(struct app *app, const struct inbox_slot *slot, const uint8_t *data)
{
	struct delivery delivery = {
		.from = {slot->ip, slot->port},
		.data = data,
		.len = slot->len,
		.has_token = slot->kind == INBOX_PLACED || slot->error != 0,
		.tag = tag_of(slot),
	};

	app->inbox.deliveries++;
	if (app->conf.transport == RTE_UMSG_STREAM) {
		stream_take_bytes(app, &delivery);
		reader_expect(app, &delivery, NULL);
		return;
	}
	if (slot->len > app->conf.max_message)
		sim_fail("a message of %u bytes is over the endpoint's limit", slot->len);

	struct message *message = ledger_delivered(app, &delivery);

	/* The library has made no call, so it drops a reply as late. */
	if (delivery.tag.part != CHANNEL_REPLY)
		reader_expect(app, &delivery, message);
}

static void
take_part(const struct app *app, const struct inbox_slot *slot, struct reservation *reservation,
	  const uint8_t *data)
{
	uint32_t shown = reservation->shown_len;

	if (!app->conf.partial || slot->placed < shown || slot->placed > reservation->len) {
		sim_fail("progress went from %u to %u bytes of %u", shown, slot->placed, slot->len);
		return;
	}
	if (reservation->shown == NULL)
		reservation->shown = sim_alloc(reservation->len);
	memcpy(reservation->shown + shown, data + shown, slot->placed - shown);
	credit_sender(slot, slot->placed - shown);
	reservation->shown_len = slot->placed;
}

static void
take_buffer(struct app *app, const struct inbox_slot *slot)
{
	struct reservation *reservation = reservation_find(&app->inbox.reservations, slot->offset);
	const uint8_t *data = app->attachment.channel.recv_heap + slot->offset;

	if (reservation == NULL || slot->len > reservation->len) {
		sim_fail("%u:%u is given memory that was not reserved", app->node->index,
			 app->conf.port);
		return;
	}
	if (slot->kind == INBOX_PARTIAL) {
		take_part(app, slot, reservation, data);
		return;
	}
	if (reservation->shown_len != 0 &&
	    memcmp(reservation->shown, data, reservation->shown_len) != 0)
		sim_fail("bytes changed after they were shown to the application");
	if (slot->kind != INBOX_ABANDONED) {
		take_message(app, slot, data);
		credit_sender(slot, slot->len - reservation->shown_len);
	}
	reservation_end(&app->inbox.reservations, reservation);
}

/* Each message is taken as if it had a slot of its own. */
static void
take_run(struct app *app, const struct inbox_slot *run)
{
	const uint8_t *at = app->attachment.channel.inbox_runs + run->offset;

	for (uint32_t i = 0; i < run->len; i++) {
		const struct run_record record = run_take_record(&at);
		struct inbox_slot slot = {
			.kind = INBOX_MESSAGE, .ip = run->ip, .port = run->port, .len = record.len};

		slot.offset = (uint64_t)record.unit * CHANNEL_RELEASE_UNIT;
		if (record.data == NULL) {
			take_buffer(app, &slot);
		} else {
			take_message(app, &slot, record.data);
			credit_sender(&slot, slot.len);
		}
	}
}

static void
take_slot(struct app *app, const struct inbox_slot *slot)
{
	struct address from = {slot->ip, slot->port};

	switch (slot->kind) {
	case INBOX_TAGGED_INLINE:
	case INBOX_INLINE:
		/* With an error, it only names a reply that was too long. */
		if (slot->error == 0)
			take_message(app, slot, slot->data);
		credit_sender(slot, slot->len);
		break;
	case INBOX_RUN:
		take_run(app, slot);
		break;
	case INBOX_PEER_OPENED:
		stream_open(app, from);
		break;
	case INBOX_PEER_CLOSED:
	case INBOX_PEER_RESET:
		stream_end(app, from, slot->kind == INBOX_PEER_RESET);
		break;
	default:
		take_buffer(app, slot);
	}
}

void
inbox_look(struct app *app)
{
	const struct channel *channel = &app->attachment.channel;

	for (;; app->inbox.seen++) {
		struct inbox_slot copy = *channel_inbox_slot(channel, app->inbox.seen),
				  *slot = &copy;

		if (slot->lap != channel_lap(app->inbox.seen, channel->depth_log2))
			return;
		if ((slot->kind & INBOX_F_IPV6) != 0)
			slot->ip = network_ipv4(&channel->inbox_ipv6[slot->ip]);
		slot->kind = inbox_kind(slot);
		if (app->state != APP_OPEN && app->inbox.seen >= app->inbox.filled_at_close &&
		    slot->kind != INBOX_ABANDONED)
			sim_fail("%u:%u is offered a message after closing", app->node->index,
				 app->conf.port);
		take_slot(app, slot);
		app->inbox.shown += slot->kind == INBOX_RUN ? slot->len : 1;
		if (slot->kind != INBOX_PARTIAL)
			reader_wake(app);
	}
}

void
inbox_close(struct app *app)
{
	reservations_close(&app->inbox.reservations);
	streams_free(app);
}
