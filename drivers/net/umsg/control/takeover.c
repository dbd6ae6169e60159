/* SPDX-License-Identifier: BSD-3-Clause */
#include "takeover.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <jansson.h>
#include <rte_memory.h>

#include "client_handover.h"
#include "daemon.h"
#include "engine/handover.h"
#include "handover.h"
#include "node/pause.h"
#include "node/terms.h"
#include "parcel.h"
#include "port/handover.h"
#include "seal/secret.h"

/* The old node may first have to stop a NIC. */
#define WAIT_MS 30000
#define SPARE_DESCRIPTORS 512
#define CLOCK_MAX (UINT64_MAX / 2)

static int
explain(int error, struct fault *fault)
{
	switch (error) {
	case -ENOENT:
		return FAULT(fault, error,
			     "none of that name is running: start without --takeover");
	case -EPIPE:
		return FAULT(fault, error, "it has ended, or has been replaced meanwhile");
	case -EAGAIN:
	case -ETIMEDOUT:
		return FAULT(fault, error, "it does not answer: see whether it is stopped");
	case -EMFILE:
		return FAULT(fault, error, OUT_OF_DESCRIPTORS);
	default:
		return FAULT(fault, error, "%s", strerror(-error));
	}
}

static int
check_saved(const struct saved *saved, struct fault *fault)
{
	if (saved->error == NULL)
		return 0;
	return FAULT(fault, -EBADMSG, "its state cannot be taken, since %s (at byte %zu)",
		     saved->error, saved->error_at);
}

/* Whoever writes the state chooses the successor's clients, and says which users they are. */
static int
check_user(int socket, struct fault *fault)
{
	struct ucred node;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &node, &(socklen_t){sizeof(node)}) < 0 ||
	    node.uid != geteuid())
		return FAULT(fault, -EPERM, HANDOVER_OTHER_USER);
	return 0;
}

/* Release 0.1.0 would take the request for a client's mistake, and report it as a problem. */
static int
check_release(const char *name, struct fault *fault)
{
	char *text;
	int error = control_stat(name, &text);

	if (error < 0)
		return explain(error, fault);

	json_t *root = json_loads(text, 0, NULL);
	bool knows_how = json_object_get(root, "takeovers") != NULL;

	json_decref(root);
	free(text);
	return knows_how
		       ? 0
		       : FAULT(fault, -ENOTSUP,
			       "it is of release 0.1.0, which cannot hand over, and has been left "
			       "running: restart it instead");
}

static int
ask(struct takeover *takeover, enum control_kind kind, struct saved *saved, struct fault *fault)
{
	struct control_message message = {.kind = kind, .size = SAVED_VERSION};
	int error = control_ask(takeover->socket, &message);

	if (error == 0)
		error = control_await(takeover->socket, &message, NULL, 0, WAIT_MS);
	if (error == 0)
		error = parcel_receive(takeover->socket, saved, WAIT_MS);
	if (error < 0)
		return explain(error, fault);

	struct loader whole = load_whole(saved), rest = whole, refusal;

	if (load_next(&rest, HANDOVER_REFUSAL, &refusal)) {
		load_text(&refusal, fault->text, sizeof(fault->text));
		return check_saved(saved, fault) ?: -ECONNREFUSED;
	}
	if (message.size != SAVED_VERSION)
		return FAULT(fault, -EPROTO,
			     "it hands over in format %" PRIu64
			     ", and this umsgd reads format %d: restart the node instead",
			     message.size, SAVED_VERSION);
	load_known(&whole, HANDOVER_CLIENTS);
	return check_saved(saved, fault);
}

/* With several threads, each growth of the table of descriptors would take milliseconds. */
static void
make_room_for_descriptors(int any, uint64_t count)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;

	int last = fcntl(any, F_DUPFD_CLOEXEC,
			 (int)RTE_MIN(2 * count + SPARE_DESCRIPTORS, limit.rlim_cur - 1));

	if (last >= 0)
		close(last);
}

static int
populate(const struct rte_memseg_list *list __rte_unused, const struct rte_memseg *first,
	 size_t len, void *arg __rte_unused)
{
	madvise(first->addr, len, MADV_POPULATE_WRITE);
	return 0;
}

/*
 * The old node stops here, and lets go of a port that cannot be open twice. Opening a NIC pins all
 * of EAL's memory, so its pages are got and cleared first, outside the pause.
 */
static int
ask_for_exclusive_port(struct takeover *takeover, struct fault *fault)
{
	rte_memseg_contig_walk(populate, NULL);
	return ask(takeover, CONTROL_HAND_OVER, &takeover->state, fault);
}

/* An option that was forgotten must not turn encryption off. */
static int
follow_keys(struct loader *facts, struct node *node, struct fault *fault)
{
	uint64_t instance;

	if (!load_flag(facts))
		return 0;
	load_bytes(facts, &instance, sizeof(instance));
	if (node->locksmith != NULL)
		locksmith_set_instance(node->locksmith, instance);
	else if (!load_flag(facts))
		return FAULT(fault, -EINVAL,
			     "it has a key: give --key-file, or first take over with --allow-plain "
			     "too");
	return 0;
}

int
takeover_begin(struct takeover *takeover, struct node *node, struct fault *fault)
{
	*takeover = (struct takeover){.node = node, .socket = control_connect(node->settings.name)};
	if (takeover->socket < 0)
		return explain(takeover->socket, fault);

	int error = check_user(takeover->socket, fault);

	if (error == 0)
		error = check_release(node->settings.name, fault);
	if (error == 0)
		error = ask(takeover, CONTROL_TAKEOVER, &takeover->offer, fault);
	if (error < 0)
		return error;

	struct loader whole = load_whole(&takeover->offer), rest = whole;
	struct loader facts = load_section(&whole, HANDOVER_NODE);
	struct loader terms = load_section(&whole, HANDOVER_TERMS);

	/* Timestamps, cookies and every saved time go by the old node's clock. */
	node->clock_offset = load_number(&facts, CLOCK_MAX) - node_clock(node);

	const bool exclusive = load_flag(&facts);

	make_room_for_descriptors(takeover->socket, load_u32(&facts));
	takeover->port = load_section(&whole, HANDOVER_PORT);
	if (!load_next(&rest, HANDOVER_TAP, &takeover->tap))
		takeover->tap = rest;
	error = terms_check(&terms, &node->given, fault) ?: follow_keys(&facts, node, fault);
	error = check_saved(&takeover->offer, fault) ?: error;
	return error == 0 && exclusive ? ask_for_exclusive_port(takeover, fault) : error;
}

static void
load_state(struct takeover *takeover)
{
	struct node *node = takeover->node;
	struct loader whole = load_whole(&takeover->state);
	struct loader facts = load_section(&whole, HANDOVER_NODE);
	struct loader port = load_section(&whole, HANDOVER_PORT);
	struct loader clients = load_section(&whole, HANDOVER_CLIENTS);
	const uint64_t then = load_number(&facts, CLOCK_MAX), now = node_clock(node);

	/* The two processes have measured the processor's frequency apart. */
	if (then > now)
		node->clock_offset += then - now;
	takeover->state.now = then;
	node->takeovers = load_u32(&facts) + 1;
	takeover->baton = load_fd(&facts, true);
	takeover->listener = load_fd(&facts, true);
	port_load(&node->port, &port);
	clients_load(&clients, control_clients(takeover->control));
}

static void *
load_unseen(void *takeover)
{
	if (!secret_hide_stack())
		UMSG_LOG(WARNING, "a core dump may show session keys: %m");
	load_state(takeover);
	return NULL;
}

/* Keys are loaded by a thread of their own, so that no core dump shows its registers or stack. */
static int
load(struct takeover *takeover, struct fault *fault)
{
	pthread_t thread;

	if (takeover->node->locksmith == NULL)
		load_state(takeover);
	else if (pthread_create(&thread, NULL, load_unseen, takeover) == 0)
		pthread_join(thread, NULL);
	else
		return FAULT(fault, -EAGAIN, "there is no thread to load its keys with");
	return check_saved(&takeover->state, fault);
}

int
takeover_finish(struct takeover *takeover, struct control *control, struct fault *fault)
{
	struct node *node = takeover->node;
	int error = 0;
	eventfd_t taken;

	if (node->port.handover == NULL)
		return FAULT(fault, -ENOTSUP, "the port %s cannot be taken over", node->port.name);
	if (takeover->state.bytes == NULL)
		error = ask(takeover, CONTROL_HAND_OVER, &takeover->state, fault);
	if (error < 0)
		return error;
	takeover->control = control;
	error = load(takeover, fault) ?: port_acquire(&node->port, fault);
	if (error < 0)
		return error;
	if (eventfd_read(takeover->baton, &taken) < 0)
		return FAULT(fault, -ETIMEDOUT, "this took too long, and it has carried on");
	FOREACH_WORKER(worker, node) {
		engine_netif(worker->engine)->now = worker->now = node_clock(node);
		engine_resume(worker->engine);
	}
	control_inherit(control, takeover->listener);
	workers_thaw(node);
	node->daemon->took_over();
	control_send(takeover->socket, &(struct control_message){.kind = CONTROL_HAND_OVER}, NULL);
	close(takeover->socket);
	close(takeover->baton);
	parcel_free(&takeover->offer);
	parcel_free(&takeover->state);
	return 0;
}
