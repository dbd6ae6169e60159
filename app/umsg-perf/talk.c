/* SPDX-License-Identifier: BSD-3-Clause */
#include "talk.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "traffic.h"

#define MESSAGE_MAX (256 * KIB)

double
talk_patience(void)
{
	return 2 * options.timeout_ms / 1e3;
}

void
talk_open(struct talk *talk, const char *local, const struct rte_umsg_addr *peer)
{
	const struct rte_umsg_conf conf = {.max_message = MESSAGE_MAX,
					   .timeout_ms = options.timeout_ms};
	int error;

	*talk = (struct talk){.heard = seconds_now(), .beaten = seconds_now()};
	if (peer != NULL)
		talk->peer = *peer;
	error = rte_umsg_open(options.node, local, &conf, &talk->ep);
	if (error < 0)
		errx(1, "cannot open a port on this host's node: %s", rte_umsg_strerror(error));
}

static void
note_result(struct talk *talk, int result)
{
	if (result != -EAGAIN && talk->failure == 0)
		talk->failure = result;
}

void
talk_send(struct talk *talk, json_t *message)
{
	char *text = json_dumps(message, JSON_COMPACT);

	if (text == NULL)
		errx(1, "cannot write a message as JSON");
	note_result(talk, rte_umsg_send(talk->ep, &talk->peer, text, strlen(text), TALK_BEAT_MS));
	free(text);
	json_decref(message);
}

static int
take(struct talk *talk, const struct rte_umsg_msg *msg, json_t **message)
{
	if (talk->introduced && memcmp(&msg->from, &talk->peer, sizeof(talk->peer)) != 0)
		return 0;
	talk->heard = seconds_now();
	if (msg->len == 0)
		return 0;
	talk->peer = msg->from;
	talk->introduced = true;
	*message = json_loadb(msg->data, msg->len, 0, NULL);
	return *message != NULL ? 0 : -EBADMSG;
}

int
talk_poll(struct talk *talk, json_t **message, int wait_ms)
{
	struct rte_umsg_msg msg;
	double now = seconds_now();
	int result;

	*message = NULL;
	if (now - talk->beaten >= TALK_BEAT_MS / 1e3) {
		note_result(talk, rte_umsg_flush(talk->ep, 0));
		note_result(talk, rte_umsg_send(talk->ep, &talk->peer, "", 0, 0));
		talk->beaten = now;
	}
	/* A peer's last message counts for more than its having gone. */
	result = rte_umsg_recv(talk->ep, &msg, talk->failure != 0 ? 0 : wait_ms);
	if (result == 0) {
		result = take(talk, &msg, message);
		rte_umsg_release(talk->ep, &msg);
	} else if (result == -EAGAIN) {
		result = talk->failure;
	}
	return result == 0 && now - talk->heard > talk_patience() ? -ETIME : result;
}

int
talk_ask(struct talk *talk, const char *name, json_t *request, json_t **reply, double seconds)
{
	double deadline = seconds_now() + seconds;
	int error;

	json_object_update_new(request, json_pack("{si ss}", "talk", TALK_VERSION, "ask", name));
	talk_send(talk, request);
	do
		error = talk_poll(talk, reply, TALK_BEAT_MS);
	while (error == 0 && *reply == NULL && seconds_now() < deadline);
	if (error < 0 || *reply == NULL)
		return error < 0 ? error : -ETIME;
	if (json_object_get(*reply, "ok") != NULL || json_object_get(*reply, "refused") != NULL)
		return 0;
	json_decref(*reply);
	*reply = NULL;
	return -EBADMSG;
}

void
talk_require_progress(struct talk *talk, const char *contender, uint64_t count)
{
	double now = seconds_now();

	if (count != talk->progress || talk->progressed == 0) {
		talk->progress = count;
		talk->progressed = now;
	} else if (now - talk->progressed > talk_patience()) {
		errx(1, "%s moved no message for %g s", contender, talk_patience());
	}
}

const char *
talk_strerror(int error)
{
	switch (error) {
	case -ECONNREFUSED:
		return "its node is there, but umsg-perf --peer is not running on that port";
	case -ETIME:
		return "it does not answer: it is stopped, or it is not umsg-perf --peer";
	case -EBADMSG:
		return "what it says is not from umsg-perf --peer";
	default:
		return rte_umsg_strerror(error);
	}
}

const char *
talk_address(const struct rte_umsg_addr *address)
{
	static char text[RTE_UMSG_ADDR_STRLEN];

	rte_umsg_addr_format(address, text, sizeof(text));
	return text;
}
