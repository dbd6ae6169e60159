/* SPDX-License-Identifier: BSD-3-Clause */
#include "thread.h"

#include <grp.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bsd/stdlib.h>

#include "answer.h"
#include "follow.h"
#include "handover.h"
#include "holds.h"
#include "pulse.h"
#include "rendezvous.h"
#include "runner.h"
#include "watch.h"

/* How long an engine may go unstepped before this thread takes care of it. */
#define ABSENCE_MS 5
#define SERVICE_ABSENCE_MS 100
#define CARE_STEPS 64
#define CARE_SPIN (200 * MICROSECOND)
#define ACCEPT_PAUSE (20 * MILLISECOND)

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83 /* since Linux 6.16 */
#endif

/* What this thread last saw of an engine. */
struct activity {
	uint64_t steps;
	uint64_t stepped_at; /* by someone else */
	uint64_t worked_at;
};

struct control {
	struct sockaddr_un address;
	struct rendezvous_mark mark;
	gid_t group;
	int listener;
	uint64_t watch_at;
	uint64_t deaf_until; /* 0: accepting */
	struct runner runner;
	struct activity activity[ENGINES_MAX];
	struct watch watch;
	struct pulse pulse;
	struct follower *follower; /* NULL without share=1 */
	struct clients clients;
};

static void
listen_for(struct control *control, int operation, uint32_t events)
{
	struct epoll_event event = {.events = events, .data.ptr = control};

	epoll_ctl(control->clients.epoll, operation, control->listener, &event);
}

static void
accept_client(struct control *control)
{
	int fd = accept4(control->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0) {
		client_add(&control->clients, fd);
	} else if (errno != EAGAIN) {
		/* With no descriptor to spare the listener stays readable, and would be spun on. */
		if (errno == EMFILE || errno == ENFILE)
			problem_note(&control->clients.problems, PROBLEM_DESCRIPTORS,
				     OUT_OF_DESCRIPTORS);
		listen_for(control, EPOLL_CTL_MOD, 0);
		control->deaf_until = node_clock(control->clients.node) + ACCEPT_PAUSE;
	}
}

/* Returns how many milliseconds may pass before the next call. */
static int
take_care_of(struct control *control, struct worker *worker, uint64_t now)
{
	struct activity *seen = &control->activity[worker->index];
	int absence = worker->node->serviced ? SERVICE_ABSENCE_MS : ABSENCE_MS;
	uint64_t steps = __atomic_load_n(&worker->stats.steps, __ATOMIC_RELAXED);

	if (steps != seen->steps) {
		seen->steps = steps;
		seen->stepped_at = now;
	}
	if (now < seen->stepped_at + absence * MILLISECOND || !worker_claim(worker))
		return absence;
	for (int i = 0; i < CARE_STEPS && worker_step(worker, true); i++)
		seen->worked_at = now;
	seen->steps = worker->stats.steps;
	worker_release(worker);
	return now < seen->worked_at + CARE_SPIN ? 0 : 1;
}

static void
look_around(struct control *control)
{
	struct problems *problems = &control->clients.problems;
	struct fault lost;

	watch_port(&control->watch, control->clients.node, problems);
	pulse_take(&control->pulse, control->clients.node, problems);
	if (control->follower != NULL) {
		follower_look(control->follower, problems);
		holds_tend(control->clients.registry.holds, node_clock(control->clients.node));
	}
	snprintf(lost.text, sizeof(lost.text),
		 "%s was removed or replaced, so no application can attach: restart the node",
		 control->address.sun_path);
	problem_set(problems, PROBLEM_SOCKET,
		    rendezvous_holds(&control->address, &control->mark) ? NULL : lost.text);
	problems_read_counters(problems);
	problems_log(problems);
}

static int
do_chores(struct control *control)
{
	uint64_t now = node_clock(control->clients.node);

	if (now >= control->watch_at) {
		look_around(control);
		control->watch_at = now + WATCH_INTERVAL_MS * MILLISECOND;
	}

	int timeout = clients_tend(&control->clients, now) || control->deaf_until != 0
			      ? 1
			      : WATCH_INTERVAL_MS;

	if (control->deaf_until != 0 && now >= control->deaf_until) {
		listen_for(control, EPOLL_CTL_MOD, EPOLLIN);
		control->deaf_until = 0;
	}
	FOREACH_WORKER(worker, control->clients.node)
		timeout = RTE_MIN(timeout, take_care_of(control, worker, now));
	return timeout;
}

static compat_thread_result
serve(void *arg)
{
	struct control *control = arg;

	/* A successor is still taking over. */
	while (node_frozen(control->clients.node))
		usleep(FROZEN_WAIT_US);
	while (runner_goes_on(&control->runner)) {
		int timeout = do_chores(control);
		struct epoll_event event;

		/* One event at a time, because handling one may free another's client. */
		if (epoll_wait(control->clients.epoll, &event, 1, timeout) != 1) {
			if (timeout == 0)
				sched_yield();
		} else if (event.data.ptr == control) {
			accept_client(control);
		} else if (event.data.ptr != NULL) {
			client_ready(event.data.ptr);
			if (control->clients.successor != NULL)
				handover_answer(&control->clients, control->listener);
		}
	}
	return 0;
}

static int
find_group(const char *name, gid_t *gid, struct fault *fault)
{
	const char *wrong;

	*gid = RENDEZVOUS_NO_GROUP;
	if (name[0] == '\0')
		return 0;

	const struct group *group = getgrnam(name);

	if (group != NULL) {
		*gid = group->gr_gid;
		return 0;
	}
	*gid = strtonum(name, 0, RENDEZVOUS_NO_GROUP - 1, &wrong);
	if (wrong != NULL)
		return FAULT(fault, -ENOENT, "no such group as '%s': make it with groupadd", name);
	return 0;
}

static int
prepare_folder(const char *folder, struct fault *fault)
{
	const char *chosen = getenv("UMSG_RUNTIME_DIR");
	struct stat status;

	/* Whatever the umask, the group must be able to reach the socket. */
	if (mkdir(folder, 0755) == 0 ? chmod(folder, 0755) < 0 : errno != EEXIST)
		return FAULT(fault, -EACCES, "cannot make %s: %m; set UMSG_RUNTIME_DIR to a folder",
			     folder);
	if (chosen != NULL && chosen[0] != '\0')
		return 0;
	/* Anyone could have made it first, and could then swap the socket for their own. */
	if (lstat(folder, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
	    (status.st_mode & S_IWOTH))
		return FAULT(fault, -EACCES,
			     "%s is not this user's own folder: remove it, or set UMSG_RUNTIME_DIR",
			     folder);
	return 0;
}

static int
take_name(struct control *control, const struct node *node, struct fault *fault)
{
	const struct settings *settings = &node->settings;
	const char *path = control->address.sun_path;
	char folder[sizeof(control->address.sun_path)];
	bool listening = true;

	if (control_directory(geteuid(), folder, sizeof(folder)) < 0 ||
	    control_address(geteuid(), settings->name, &control->address) < 0)
		return FAULT(fault, -ENAMETOOLONG,
			     "the control socket's path is too long: shorten UMSG_RUNTIME_DIR");

	int fd = find_group(settings->group, &control->group, fault);

	if (fd == 0)
		fd = prepare_folder(folder, fault);
	/* A successor is handed the listener. */
	if (fd < 0 || node->frozen)
		return fd;
	fd = rendezvous(&control->address, control->group, &listening);
	if (fd >= 0 && listening) {
		/* Discarding a client's descriptor can block, as for a socket that lingers. */
		setsockopt(fd, SOL_SOCKET, SO_PASSRIGHTS, &(int){0}, sizeof(int));
		control->listener = fd;
		control->mark = rendezvous_mark(&control->address);
		return 0;
	}
	if (fd >= 0)
		close(fd);
	if (fd >= 0 || fd == -EAGAIN)
		return FAULT(
			fault, -EADDRINUSE,
			"the name '%s' is in use by a running node: stop it, or choose another",
			settings->name);
	if (fd == -EPERM && control->group != RENDEZVOUS_NO_GROUP)
		return FAULT(fault, fd, "this user is not in the group '%s': join it with usermod",
			     settings->group);
	return FAULT(fault, fd,
		     "cannot listen on %s: %s; set UMSG_RUNTIME_DIR to a folder of yours", path,
		     fd == -ENOTSOCK ? "it is not a socket" : strerror(-fd));
}

int
control_create(struct control **out, struct node *node, struct fault *fault)
{
	struct control *control = calloc(1, sizeof(*control));

	if (control == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	*out = control;
	control->listener = -1;
	if (clients_init(&control->clients, node) < 0)
		return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	return take_name(control, node, fault);
}

int
control_share(struct control *control, struct fault *fault)
{
	struct node *node = control->clients.node;
	int error = holds_create(&control->clients.registry.holds, node, fault);

	return error < 0 ? error : follower_create(&control->follower, node, fault);
}

int
control_start(struct control *control)
{
	problems_init(&control->clients.problems, control->clients.node);
	if (control->follower != NULL)
		follower_look(control->follower, &control->clients.problems);
	if (control->listener >= 0)
		listen_for(control, EPOLL_CTL_ADD, EPOLLIN);
	if (!runner_start(&control->runner, "umsg-control", serve, control))
		return -EAGAIN;
	return 0;
}

struct clients *
control_clients(struct control *control)
{
	return &control->clients;
}

void
control_inherit(struct control *control, int listener)
{
	control->listener = listener;
	/* This makes SO_PEERCRED name the successor, which `umsg list` shows if it is stopped. */
	listen(listener, SOMAXCONN);
	control->mark = rendezvous_mark(&control->address);
	if (rendezvous_admit(control->address.sun_path, control->group) < 0)
		UMSG_LOG(WARNING, "cannot give %s to the node's group: %s",
			 control->address.sun_path, strerror(errno));
	listen_for(control, EPOLL_CTL_ADD, EPOLLIN);
	/* A link that is just coming back is no news. */
	control->watch_at = node_clock(control->clients.node) + WATCH_INTERVAL_MS * MILLISECOND;
}

void
control_stop(struct control *control)
{
	if (control == NULL)
		return;
	runner_stop(&control->runner, control->clients.node->done_fd);
	if (control->listener >= 0) {
		rendezvous_leave(&control->address, &control->mark);
		close(control->listener);
	}
	clients_hang_up(&control->clients);
}

void
control_free(struct control *control)
{
	if (control == NULL)
		return;
	clients_free(&control->clients);
	holds_free(control->clients.registry.holds);
	follower_free(control->follower);
	free(control);
}
