/* SPDX-License-Identifier: BSD-3-Clause */
#include "handover.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "answer.h"
#include "client_handover.h"
#include "daemon.h"
#include "node/pause.h"
#include "node/terms.h"
#include "parcel.h"
#include "port/handover.h"
#include "port/tun.h"

/* How long a successor may keep the node stopped. Peers usually give up after 5 s. */
#define PATIENCE_MS 3000
/* A NIC's driver may take seconds to start it. */
#define EXCLUSIVE_PATIENCE_MS 15000
/* And a millisecond more for so much of its state. */
#define BYTES_A_MS 16384
#define DEATH_WAIT_MS 1000
/* Of a registration: its connection, process, doorbell, wake-up, rings and hold. */
#define DESCRIPTORS_EACH 6

static int
reply(const struct client *client, const struct saver *saver, int timeout_ms)
{
	struct control_message message = {.kind = client->request.kind, .size = SAVED_VERSION};
	int error = control_send(client->fd, &message, NULL);

	return error < 0 ? error : parcel_send(client->fd, saver, timeout_ms);
}

static void
refuse(struct client *client, const struct fault *fault)
{
	struct saver saver = {0};
	size_t section = save_begin(&saver, HANDOVER_REFUSAL);

	save_text(&saver, fault->text);
	save_end(&saver, section);
	reply(client, &saver, 0);
	saver_free(&saver);
	client_drop(client);
}

static uint64_t
count_descriptors(const struct node *node)
{
	const struct attachment *attachment;
	uint64_t count = 0;

	TAILQ_FOREACH(attachment, &node->attachments, link)
		count += DESCRIPTORS_EACH +
			 __builtin_popcountll(registration_of(attachment)->live_regions);
	return count;
}

static int
write_offer(struct saver *saver, struct node *node, struct fault *fault)
{
	const struct seal *seal = locksmith_seal(node->locksmith);
	size_t section = save_begin(saver, HANDOVER_NODE);

	save_number(saver, node_clock(node));
	save_number(saver, node->port.exclusive);
	save_number(saver, count_descriptors(node));
	save_number(saver, seal != NULL);
	if (seal != NULL) {
		save_bytes(saver, &seal->instance, sizeof(seal->instance));
		save_number(saver, seal->allow_plain);
	}
	save_end(saver, section);
	section = save_begin(saver, HANDOVER_TERMS);
	terms_save(saver, &node->given);
	save_end(saver, section);
	if (node->kernel_tun != NULL) {
		section = save_begin(saver, HANDOVER_TAP);
		tun_describe(node->kernel_tun, saver);
		save_end(saver, section);
	}
	section = save_begin(saver, HANDOVER_PORT);

	int error = port_describe(&node->port, saver, fault);

	save_end(saver, section);
	return error;
}

static void
offer(struct client *client)
{
	struct saver saver = {0};
	struct fault fault;

	client->state = CLIENT_SUCCEEDING;
	if (write_offer(&saver, client->clients->node, &fault) < 0)
		refuse(client, &fault);
	else if (reply(client, &saver, 0) < 0)
		client_drop(client);
	saver_free(&saver);
}

/* Leaves no mail under way and no request unanswered. Each can give rise to the other. */
static void
settle(struct clients *clients)
{
	workers_freeze(clients->node);
	workers_settle(clients->node);
	clients->next_stat_at = 0;
	clients_tend(clients, NEVER);
	workers_settle(clients->node);
	clients_tend(clients, NEVER);
}

static void
write_state(struct saver *saver, struct clients *clients, int listener, int baton)
{
	struct node *node = clients->node;
	uint64_t now = node_clock(node);
	size_t section = save_begin(saver, HANDOVER_NODE);

	FOREACH_WORKER(worker, node)
		now = RTE_MAX(now, worker->now);
	FOREACH_WORKER(worker, node)
		engine_netif(worker->engine)->now = worker->now = now;
	save_number(saver, now);
	save_number(saver, node->takeovers);
	save_fd(saver, baton);
	save_fd(saver, listener);
	save_end(saver, section);
	section = save_begin(saver, HANDOVER_PORT);
	port_save(&node->port, saver);
	save_end(saver, section);
	section = save_begin(saver, HANDOVER_CLIENTS);
	clients_save(saver, clients);
	save_end(saver, section);
}

static bool
await(int fd, int timeout_ms)
{
	return TEMP_FAILURE_RETRY(
		       poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms)) > 0;
}

/* Returns 0 once the successor has spoken or gone, or a negative errno. It releases the port. */
static int
pass_on(struct client *client, int listener, int baton)
{
	struct port *port = &client->clients->node->port;
	struct saver saver = {0};

	write_state(&saver, client->clients, listener, baton);
	if (port->exclusive)
		port_release(port);

	const int patience_ms =
		(port->exclusive ? EXCLUSIVE_PATIENCE_MS : PATIENCE_MS) + saver.len / BYTES_A_MS;
	int error = reply(client, &saver, patience_ms);

	/* It can take as long as the successor needs for loading. */
	if (!port->exclusive)
		port_release(port);
	saver_free(&saver);
	return error < 0 || await(client->fd, patience_ms) ? error : -ETIMEDOUT;
}

static const char *
describe_failure(int error)
{
	if (error == -ETIMEDOUT)
		return "it hung, and was killed";
	return error == 0 || error == -EPIPE ? "it ended" : strerror(-error);
}

/* It may hold the port, and if it is stopped only a kill frees that. */
static void
carry_on(struct client *client, int process, int error)
{
	struct clients *clients = client->clients;
	struct node *node = clients->node;
	struct fault fault;

	if (process >= 0 && pidfd_send_signal(process, SIGKILL, NULL, 0) == 0 &&
	    node->port.handover->acquire != NULL)
		await(process, DEATH_WAIT_MS);
	if (port_acquire(&node->port, &fault) < 0)
		UMSG_LOG(WARNING, "node %s: %s", node->settings.name, fault.text);
	workers_thaw(node);
	problem_note(&clients->problems, PROBLEM_TAKEOVER,
		     "process %d did not take over, and the node carries on: %s", client->pid,
		     describe_failure(error));
	client_drop(client);
}

/* The successor has the baton. If it has died, only a failure has systemd restart the node. */
static void
leave(const struct client *client)
{
	const struct node *node = client->clients->node;
	const bool died = await(client->fd, 0) && recv(client->fd, &(char){0}, 1, MSG_DONTWAIT) < 1;

	if (died)
		UMSG_LOG(ERR, "node %s: process %d ended just as it took over", node->settings.name,
			 client->pid);
	else
		UMSG_LOG(NOTICE, "node %s: process %d has taken over", node->settings.name,
			 client->pid);
	node->daemon->quit(died ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void
hand_over(struct client *client, int listener)
{
	int baton = eventfd(1, EFD_NONBLOCK | EFD_CLOEXEC);
	eventfd_t taken;

	if (baton < 0) {
		refuse(client, &(struct fault){OUT_OF_DESCRIPTORS});
		return;
	}

	/* While the connection is open, the number is still that process's. */
	int process = pidfd_open(client->pid, 0);

	if (await(client->fd, 0)) {
		client_drop(client);
	} else {
		settle(client->clients);

		int error = pass_on(client, listener, baton);

		if (eventfd_read(baton, &taken) < 0)
			leave(client);
		carry_on(client, process, error);
	}
	close(baton);
	if (process >= 0)
		close(process);
}

/* An accepted socket has its caller's. Before Linux 5.14 all have 0. */
static uint64_t
network_of(int socket)
{
	uint64_t cookie = 0;

	getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
	return cookie;
}

/* Why this client must not be given the node, or NULL. It would have every key and endpoint. */
static const char *
objection_to(const struct client *client, int listener)
{
	const struct node *node = client->clients->node;
	const struct port_handover *port = node->port.handover;

	if (node->daemon == NULL)
		return "it runs inside another program than umsgd";
	if (node->daemon->seals_memory)
		return "it runs with --seal-memory: restart it instead";
	if (client->user->uid != geteuid())
		return HANDOVER_OTHER_USER;
	/* A container that was given the socket often runs as the same user, root. */
	if (network_of(client->fd) != network_of(listener))
		return "it is in another network namespace: run there";
	/* One that hung could keep the port, or take it after the node had carried on. */
	if (client->pid == 0 && port != NULL && port->acquire != NULL)
		return "it cannot see this process, and so could not get its port back: run in its "
		       "PID namespace";
	return NULL;
}

void
handover_answer(struct clients *clients, int listener)
{
	struct client *client = clients->successor;
	const char *objection = objection_to(client, listener);
	struct fault fault;

	clients->successor = NULL;
	if (objection != NULL) {
		snprintf(fault.text, sizeof(fault.text), "%s", objection);
		refuse(client, &fault);
	} else if (client->request.kind == CONTROL_HAND_OVER) {
		hand_over(client, listener);
	} else if (client->request.size < SAVED_VERSION) {
		snprintf(fault.text, sizeof(fault.text),
			 "it hands over in format %d, and this umsgd reads only up to %" PRIu64
			 ": restart the node instead",
			 SAVED_VERSION, client->request.size);
		refuse(client, &fault);
	} else {
		offer(client);
	}
}
