/* SPDX-License-Identifier: BSD-3-Clause */
#include "app.h"

#include <stdio.h>
#include <stdlib.h>

struct attachment app;

static bool retired;

static void
on_retired(void *arg __rte_unused, void *owner __rte_unused)
{
	retired = true;
}

const struct engine_hooks app_hooks = {.retired = on_retired};

const uint8_t *
noise(void)
{
	static uint8_t bytes[MESSAGE_MAX];
	static uint32_t state;

	for (size_t i = state == 0 ? 0 : sizeof(bytes); i < sizeof(bytes); i++) {
		state = state * 1664525 + 1013904223;
		bytes[i] = state >> 24;
	}
	return bytes;
}

void
app_open(struct rte_umsg_conf conf)
{
	if (app.ep != NULL)
		app_close();
	conf.max_message = conf.max_message ?: MESSAGE_MAX;
	retired = false;
	attachment_open(&app, engine, RTE_UMSG_NATIVE, PORT, &conf);
}

void
app_close(void)
{
	engine_detach(engine, app.endpoint);
	pass(0);
	app_free();
}

void
app_free(void)
{
	if (app.ep == NULL)
		return;
	ck_assert(retired);
	attachment_free(&app);
}

void
app_kick(void)
{
	engine_doorbell(engine, app.endpoint);
	pass(0);
}

void
app_post(uint32_t len, struct rte_umsg_op op)
{
	struct iovec piece = {(void *)noise(), len};
	struct rte_umsg_addr to;

	ck_assert_int_eq(rte_umsg_addr_parse("10.0.0.2:" RTE_STR(PEER_PORT), &to), 0);
	op.to = op.to ?: &to;
	op.iov = &piece;
	op.iovcnt = 1;
	ck_assert_int_eq(rte_umsg_post(app.ep, &op, 1), 1);
}

void
app_send(uint32_t len)
{
	app_post(len, (struct rte_umsg_op){0});
	app_kick();
}

static void
describe_message(FILE *out, struct rte_umsg_event *event)
{
	ck_assert(memcmp(event->msg.data, noise(), event->msg.len) == 0);
	ck_assert(memcmp(event->msg.from.ip, &(rte_be32_t){PEER_IP}, sizeof(rte_be32_t)) == 0);
	fprintf(out, "got %zu", event->msg.len);
	if (event->placed != 0)
		fprintf(out, "+%zu", event->placed);
	if (event->status != 0)
		fprintf(out, " %s", strerrorname_np(-event->status));
	rte_umsg_release(app.ep, &event->msg);
}

static void
describe(FILE *out, struct rte_umsg_event *event)
{
	switch (event->type) {
	case RTE_UMSG_EV_MESSAGE:
		describe_message(out, event);
		break;
	case RTE_UMSG_EV_SENT:
		fputs(event->status == 0 ? "sent" : strerrorname_np(-event->status), out);
		break;
	case RTE_UMSG_EV_PARTIAL:
		ck_assert(memcmp(event->msg.data, noise(), event->placed) == 0);
		fprintf(out, "part %zu", event->placed);
		break;
	case RTE_UMSG_EV_ABANDONED:
		fputs("abandoned", out);
		rte_umsg_release(app.ep, &event->msg);
		break;
	case RTE_UMSG_EV_TOKEN_ENDED:
		fprintf(out, "token %s", strerrorname_np(-event->status));
		break;
	case RTE_UMSG_EV_PEER_OPENED:
	case RTE_UMSG_EV_PEER_CLOSED:
		ck_assert_int_eq(event->status, 0);
		fputs(event->type == RTE_UMSG_EV_PEER_OPENED ? "opened" : "closed", out);
		break;
	case RTE_UMSG_EV_PEER_RESET:
		fprintf(out, "reset %s", strerrorname_np(-event->status));
		break;
	default:
		ck_abort_msg("an event of type %u", event->type);
	}
}

const char *
told(void)
{
	static char text[2048];
	struct rte_umsg_event event;

	text[0] = '\0';

	FILE *out = fmemopen(text, sizeof(text), "w");

	while (rte_umsg_poll(app.ep, &event, 1, 0) == 1) {
		if (ftell(out) > 0)
			fputs(", ", out);
		describe(out, &event);
	}
	fclose(out);
	return text;
}
