/* SPDX-License-Identifier: BSD-3-Clause */
#include "answer.h"

#include <poll.h>
#include <unistd.h>

#include "observe/statistics.h"

/* How long a request may wait for the engines to report, or to let go of something. */
#define WAIT_TIME (500 * MILLISECOND)

struct reply {
	struct control_message message;
	struct control_fds fds;
	int spent; /* a descriptor to close once it is sent, or -1 */
};

/* A port is free once its holder has gone, even if that event is still to come. */
static void
drop_dead_holder(struct clients *clients, const struct channel_params *params)
{
	struct client *holder;

	while ((holder = *registry_holder(&clients->registry, params)) != NULL &&
	       (client_process_ended(holder) ||
		poll(&(struct pollfd){.fd = holder->fd, .events = POLLRDHUP}, 1, 0) > 0))
		client_drop(holder);
}

static void
hand_memory(const struct registration *reg, struct reply *reply)
{
	const struct memory *memory = &reg->attachment.regions[reg->newest_region].memory;

	reply->message.region = reg->newest_region;
	reply->message.size = memory->size;
	reply->message.hugepages = memory->hugepages;
	reply->fds.fd[reply->fds.count++] = memory->fd;
}

static int
attach(struct client *client, struct reply *reply)
{
	struct clients *clients = client->clients;

	/* An inline endpoint is polled for ever, and never woken. */
	if ((client->request.params.flags & CHANNEL_F_INLINE) != 0 && client->pid != getpid())
		return -EXDEV;

	const struct channel_params params = control_agree(&client->request);

	if (settings_address(&clients->node->settings).family == 6 &&
	    (params.flags & CHANNEL_F_IPV6) == 0)
		return -EAFNOSUPPORT;

	int error = client_watch_process(client);

	if (error == 0)
		error = registration_create(&clients->registry, client->user, client, &params,
					    &client->registration, &reply->spent);
	if (error < 0)
		return error;
	client->registration->attachment.pid = client->pid;
	client->state = CLIENT_ATTACHING;
	reply->message.params = client->registration->attachment.params;
	reply->message.ip = clients->node->settings.ip;
	hand_memory(client->registration, reply);
	reply->fds.fd[reply->fds.count++] = client->registration->doorbell;
	reply->fds.fd[reply->fds.count++] = reply->spent;
	if (channel_on_demand(&params))
		reply->fds.fd[reply->fds.count++] = client->registration->attachment.rings.fd;
	return 0;
}

static int
add_region(struct client *client, struct reply *reply)
{
	int error = registration_add_region(client->registration, client->request.size);

	client->state = error == 0 ? CLIENT_REGISTERING : CLIENT_ATTACHED;
	if (error == 0)
		hand_memory(client->registration, reply);
	return error;
}

/* Writing statistics takes long with many endpoints, so it gets at most half of the time. */
static int
hand_statistics(struct clients *clients, struct reply *reply, bool may_wait)
{
	if (clients->stat_fd < 0) {
		uint64_t start = node_clock(clients->node);

		if (start < clients->next_stat_at || (clients->reporting != 0 && may_wait))
			return -EINPROGRESS;

		int fd = statistics_file(clients->node, &clients->problems, clients->reporting,
					 &clients->stat_size);

		if (fd < 0)
			return fd;
		clients->stat_fd = fd;

		uint64_t end = node_clock(clients->node);

		/* The process may have been stopped meanwhile. */
		clients->next_stat_at = end + RTE_MIN(end - start, WAIT_TIME);
	}
	reply->message.size = clients->stat_size;
	reply->fds.fd[reply->fds.count++] = clients->stat_fd;
	return 0;
}

static int
start_capture(struct client *client, struct reply *reply)
{
	struct clients *clients = client->clients;

	/* It shows every endpoint's traffic. */
	if (client->user->uid != 0 && client->user->uid != geteuid())
		return -EPERM;

	int fd = capture_start(&clients->capture, client->request.size);

	if (fd < 0)
		return fd;
	reply->spent = fd;
	reply->fds.fd[reply->fds.count++] = fd;
	client->state = CLIENT_CAPTURING;
	return 0;
}

/* Returns 0 or a negative errno; -EINPROGRESS asks to be called again. */
static int
perform(struct client *client, struct reply *reply, bool may_wait)
{
	struct clients *clients = client->clients;
	int error = 0;

	switch (client->request.kind) {
	case CONTROL_ATTACH:
		error = attach(client, reply);
		break;
	case CONTROL_MAPPED:
		client->state = CLIENT_ATTACHED;
		return registration_mapped(client->registration);
	case CONTROL_REGISTER:
		error = add_region(client, reply);
		break;
	case CONTROL_UNREGISTER:
		registration_remove_region(client->registration, client->request.region);
		return 0;
	case CONTROL_STAT:
		return hand_statistics(clients, reply, may_wait);
	case CONTROL_CAPTURE:
		return start_capture(client, reply);
	}
	/* What the user has just given up may be about to make room. */
	if ((error == -EDQUOT || error == -EMFILE || error == -ENOSPC) && may_wait &&
	    client->user->releasing > 0)
		return -EINPROGRESS;
	return error;
}

static void
note_breach(const struct client *client, int error)
{
	if (error == -EBADMSG || error == -EPROTO)
		problem_note(&client->clients->problems, PROBLEM_BROKEN_CLIENT,
			     "process %d of user %u was expelled, since %s", client->pid,
			     client->user->uid,
			     error == -EPROTO
				     ? "its library has another channel version: upgrade the older"
				     : "it broke the control protocol: look for a stray write to "
				       "its socket");
}

static void
answer(struct client *client, uint64_t now)
{
	struct reply reply = {.message.kind = client->request.kind, .spent = -1};
	bool waiting = client->waits_until != 0;

	reply.message.status = perform(client, &reply, !waiting || now < client->waits_until);
	if (reply.message.status == -EINPROGRESS) {
		if (!waiting) {
			client->waits_until = now + WAIT_TIME;
			TAILQ_INSERT_TAIL(&client->clients->waiting, client, waiting_link);
		}
		return;
	}
	client_stop_waiting(client);
	client_note_refusal(client, reply.message.status);
	/* To an application, the NIC's room for flow rules is one more limit on endpoints. */
	if (reply.message.status == -ENOSPC && reply.message.kind == CONTROL_ATTACH)
		reply.message.status = -EMFILE;

	int error = control_send(client->fd, &reply.message, &reply.fds);

	if (reply.spent >= 0)
		close(reply.spent);
	if (error < 0 || (reply.message.kind == CONTROL_MAPPED && reply.message.status < 0))
		client_drop(client);
}

static void
ask_for_reports(struct clients *clients)
{
	if (clients->reporting != 0)
		return;
	FOREACH_WORKER(worker, clients->node) {
		clients->reporting |= 1u << worker->index;
		worker_post(worker, &worker->report_mail);
	}
}

static void
take_request(struct client *client)
{
	const struct node *node = client->clients->node;
	const struct request_context context = {
		.state = client->state,
		.ip = node->settings.ip,
		.regions = client->registration != NULL ? client->registration->live_regions : 0,
	};
	int error = control_receive(client->fd, &client->request, NULL);

	if (error == -EAGAIN)
		return;
	/* Replies that are never read would pin memory and descriptors. */
	if (error == 0 && (client->waits_until != 0 || client_has_unread_reply(client)))
		error = -EBADMSG;
	if (error == 0)
		error = request_check(&client->request, &context);
	if (error < 0) {
		note_breach(client, error);
		control_send(client->fd, &(struct control_message){.status = error}, NULL);
		if (error != -EINVAL && error != -ENOMEM)
			client_drop(client);
		return;
	}
	if (client->request.kind == CONTROL_TAKEOVER || client->request.kind == CONTROL_HAND_OVER) {
		client->clients->successor = client;
		return;
	}
	if (client->request.kind == CONTROL_ATTACH)
		drop_dead_holder(client->clients, &client->request.params);
	if (client->request.kind == CONTROL_STAT)
		ask_for_reports(client->clients);
	answer(client, node_clock(node));
}

void
client_ready(struct client *client)
{
	if (client_process_ended(client))
		client_drop(client);
	else if (!client->dropped)
		take_request(client);
	else if (!client_has_unread_reply(client))
		client_free(client);
}

static void
act_on(struct clients *clients, struct mail *mail)
{
	if (mail->kind == MAIL_REPORT) {
		clients->reporting &=
			~(1u << container_of(mail, struct worker, report_mail)->index);
	} else if (mail->kind == MAIL_PIN) {
		struct region *region = container_of(mail, struct region, pin_mail);

		pins_map(&clients->node->pins, &region->pin, &region->memory,
			 node_clock(clients->node));
	} else {
		registry_retire(mail);
	}
}

bool
clients_tend(struct clients *clients, uint64_t now)
{
	struct mail *mail = mailbox_take(&clients->node->done);
	bool news = mail != NULL;
	struct client *client, *next;

	for (struct mail *later; mail != NULL; mail = later) {
		later = mail->next;
		act_on(clients, mail);
	}
	pins_reap(&clients->node->pins);
	TAILQ_FOREACH_SAFE(client, &clients->waiting, waiting_link, next) {
		if (news || now >= client->waits_until || client->request.kind == CONTROL_STAT)
			answer(client, now);
	}
	if (clients->stat_fd >= 0)
		close(clients->stat_fd);
	clients->stat_fd = -1;
	return capture_drain(&clients->capture) || !TAILQ_EMPTY(&clients->waiting);
}
