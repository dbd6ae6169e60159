/* SPDX-License-Identifier: BSD-3-Clause */
#include "memif_relay.h"

#include <fcntl.h>
#include <stdalign.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <linux/sockios.h>

#include <rte_interrupts.h>
#include <rte_random.h>

/* From the memif protocol: every message has this size, and starts with its 16-bit type. */
#define MEMIF_MESSAGE_SIZE 128
#define MEMIF_CONNECT 6
#define MEMIF_CONNECTED 7

#define INNER_SUFFIX ".port"
/* The waits double from the first, since a peer that is handing over is back at once. */
#define REDIAL_FIRST_NS 500000u
#define REDIAL_MAX_NS 20000000u
/* The relay's two, the port's socket, the memory and interrupts that are passed on, the bell's. */
#define HANDSHAKE_DESCRIPTORS 9
#define HANDSHAKE_WAIT_MS 1000
/* Turns of EAL's interrupt loop in which a stopped port's sockets close, and EAL lists the rest. */
#define LAST_TURNS 5

static void
watch(struct relay *relay, int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

	epoll_ctl(relay->epoll, EPOLL_CTL_ADD, fd, &event);
}

static void
hang_up(struct relay *relay, int *fd)
{
	if (*fd >= 0) {
		epoll_ctl(relay->epoll, EPOLL_CTL_DEL, *fd, NULL);
		close(*fd);
	}
	*fd = -1;
}

static void
redial_after(const struct relay *relay, uint32_t ns)
{
	timerfd_settime(relay->redial, 0, &(struct itimerspec){.it_value.tv_nsec = ns}, NULL);
}

static void
redial_later(struct relay *relay)
{
	relay->redial_ns = RTE_MIN(RTE_MAX(2 * relay->redial_ns, REDIAL_FIRST_NS), REDIAL_MAX_NS);
	redial_after(relay, relay->redial_ns);
}

/* A client's port connects as it starts. Its listener is abstract, so strangers can too. */
static int
accept_own_port(struct relay *relay)
{
	int fd;

	while ((fd = accept4(relay->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0) {
		struct ucred caller;
		socklen_t len = sizeof(caller);

		if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &len) == 0 &&
		    caller.pid == getpid())
			break;
		close(fd);
	}
	return fd;
}

static void
restart_port(struct relay *relay)
{
	relay->conf.pause(relay->conf.arg);
	rte_eth_dev_stop(relay->port->eth_id);
	hang_up(relay, &relay->inner);
	hang_up(relay, &relay->outer);
	bell_disconnect(&relay->bell);
	relay->established = relay->heard = false;
	if (!relay->server) {
		accept_own_port(relay); /* clears out strangers */
		redial_later(relay);
	}
	rte_eth_dev_start(relay->port->eth_id);
	relay->conf.resume(relay->conf.arg);
}

static void
join(struct relay *relay, int outer)
{
	relay->outer = outer;
	relay->inner =
		relay->server ? rendezvous_connect(&relay->inner_address) : accept_own_port(relay);
	if (relay->inner < 0) {
		restart_port(relay);
		return;
	}
	watch(relay, relay->outer);
	watch(relay, relay->inner);
}

/* Passes on one message and its descriptor. Returns its type, or -1 if either end is gone. */
static int
pass(struct relay *relay, int from, int to)
{
	uint16_t message[MEMIF_MESSAGE_SIZE / sizeof(uint16_t)] = {0};
	alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct iovec iov = {message, sizeof(message)};
	struct msghdr header = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = CMSG_LEN(sizeof(int)),
	};
	ssize_t len = recvmsg(from, &header, MSG_CMSG_CLOEXEC);

	if (len < 0)
		return -1;

	bool passed = len == sizeof(message) && sendmsg(to, &header, MSG_NOSIGNAL) == len;
	const struct cmsghdr *rights = CMSG_FIRSTHDR(&header);

	if (rights != NULL && rights->cmsg_type == SCM_RIGHTS)
		bell_overhear(&relay->bell, message, *(const int *)CMSG_DATA(rights));
	return passed ? message[0] : -1;
}

/*
 * Whether the port has read all that it was sent. Until then EAL may hold an event for its socket,
 * which after a restart would make it block on the new one.
 */
static bool
port_caught_up(const struct relay *relay)
{
	int unread = 0;

	return ioctl(relay->inner, SIOCOUTQ, &unread) < 0 || unread == 0;
}

/* Pausing also wakes an engine that went to sleep with no peer. */
static void
establish(struct relay *relay)
{
	relay->established = true;
	relay->redial_ns = 0;
	relay->conf.pause(relay->conf.arg);
	bell_connect(&relay->bell);
	relay->conf.resume(relay->conf.arg);
}

static void
from_peer(struct relay *relay)
{
	if (!port_caught_up(relay))
		return;

	int type = relay->established ? -1 : pass(relay, relay->outer, relay->inner);

	relay->heard |= type >= 0;
	__atomic_store_n(&relay->refused, !relay->heard, __ATOMIC_RELAXED);
	if (type < 0)
		restart_port(relay);
	else if (type == MEMIF_CONNECT || type == MEMIF_CONNECTED)
		establish(relay);
}

/* A listener that cannot accept stays readable, and memif's own would be spun on. */
static bool
can_shake_hands(struct relay *relay)
{
	int spare[HANDSHAKE_DESCRIPTORS], count = 0;

	while (count < HANDSHAKE_DESCRIPTORS &&
	       (spare[count] = fcntl(relay->quit, F_DUPFD_CLOEXEC, 0)) >= 0)
		count++;
	for (int i = 0; i < count; i++)
		close(spare[i]);
	__atomic_store_n(&relay->starved, count < HANDSHAKE_DESCRIPTORS, __ATOMIC_RELAXED);
	return count == HANDSHAKE_DESCRIPTORS;
}

static void
take_call(struct relay *relay)
{
	int fd = relay->outer >= 0 || can_shake_hands(relay)
			 ? accept4(relay->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)
			 : -1;

	if (fd < 0) {
		epoll_ctl(relay->epoll, EPOLL_CTL_DEL, relay->listener, NULL);
		redial_later(relay);
		return;
	}
	/* A wire has two ends. A successor that came too soon calls again. */
	if (relay->outer >= 0)
		close(fd);
	else
		join(relay, fd);
}

/* Gives up the peer, and takes no other. */
static void
stand_aside(struct relay *relay)
{
	if (relay->server)
		epoll_ctl(relay->epoll, EPOLL_CTL_DEL, relay->listener, NULL);
	if (relay->outer >= 0 && !port_caught_up(relay)) {
		redial_after(relay, REDIAL_FIRST_NS);
		return;
	}
	if (relay->outer >= 0)
		restart_port(relay);
	relay->redial_ns = 0;
}

/* A client calls again, and a server listens again. */
static void
try_again(struct relay *relay)
{
	timerfd_settime(relay->redial, 0, &(struct itimerspec){0}, NULL);
	if (__atomic_load_n(&relay->absent, __ATOMIC_SEQ_CST)) {
		stand_aside(relay);
		return;
	}
	if (relay->server)
		watch(relay, relay->listener);
	if (relay->server || relay->outer >= 0)
		return;

	int fd = can_shake_hands(relay) ? rendezvous_connect(&relay->outer_address) : -1;

	if (fd < 0)
		redial_later(relay);
	else
		join(relay, fd);
}

static void
stop(struct relay *relay)
{
	if (relay->port != NULL)
		rte_eth_dev_stop(relay->port->eth_id);
	hang_up(relay, &relay->inner);
	hang_up(relay, &relay->outer);
	hang_up(relay, &relay->listener);
	hang_up(relay, &relay->redial);
}

/* `quit` stays readable, so this is called in each turn. */
static void
wind_up(struct relay *relay)
{
	if (relay->last_turns++ == 0)
		stop(relay);
	if (relay->last_turns == LAST_TURNS) {
		epoll_ctl(relay->hub, EPOLL_CTL_DEL, relay->epoll, NULL);
		sem_post(&relay->stopped);
	}
}

static void
on_event(void *hub)
{
	struct epoll_event event;

	if (epoll_wait(*(const int *)hub, &event, 1, 0) != 1)
		return;

	struct relay *relay = event.data.ptr;

	if (epoll_wait(relay->epoll, &event, 1, 0) != 1)
		return;
	if (event.data.fd == relay->quit)
		wind_up(relay);
	else if (event.data.fd == relay->listener)
		take_call(relay);
	else if (event.data.fd == relay->redial)
		try_again(relay);
	else if (event.data.fd == relay->outer)
		from_peer(relay);
	else if (pass(relay, relay->inner, relay->outer) < 0 && port_caught_up(relay))
		restart_port(relay);
}

/*
 * Returns the epoll set through which the interrupt thread serves every relay, or -1.
 *
 * memif never unregisters its listener, so that thread crashes if it is awake when
 * rte_eal_cleanup() unmaps the listener's handle. Unregistering anything wakes it, and the clean-up
 * does so once an alarm has been set. Hence this set stays for good, and relays use no alarm.
 */
static int
find_hub(void)
{
	static int hub = -1;

	if (hub >= 0)
		return hub;

	struct rte_intr_handle *handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);

	hub = epoll_create1(EPOLL_CLOEXEC);
	if (hub >= 0 && (handle == NULL || rte_intr_fd_set(handle, hub) < 0 ||
			 rte_intr_type_set(handle, RTE_INTR_HANDLE_EXT) < 0 ||
			 rte_intr_callback_register(handle, on_event, &hub) < 0)) {
		close(hub);
		hub = -1;
	}
	rte_intr_instance_free(handle);
	return hub;
}

static int
name_addresses(struct relay *relay, const char *path, struct fault *fault)
{
	char *outer = relay->outer_address.sun_path;
	char folder[PATH_MAX] = "";
	size_t room = sizeof(relay->outer_address.sun_path) - strlen(INNER_SUFFIX);

	relay->outer_address.sun_family = AF_UNIX;
	relay->inner_address.sun_family = AF_UNIX;
	if (path[0] != '/' && getcwd(folder, sizeof(folder)) == NULL)
		return FAULT(fault, -ENOENT, "cannot find the current folder: %m");
	if ((size_t)snprintf(outer, room, "%s%s%s", folder, path[0] == '/' ? "" : "/", path) >=
	    room)
		return FAULT(fault, -ENAMETOOLONG,
			     "memif path '%.200s' is too long: in full it may have %zu bytes", path,
			     room - 1);
	if (strpbrk(outer, ",=[]") != NULL)
		return FAULT(fault, -EINVAL, "memif path '%s' may not contain , = [ or ]", outer);
	return 0;
}

const char *
relay_prepare_inner(struct relay *relay)
{
	char *name = relay->inner_address.sun_path;

	if (relay->server) {
		stpcpy(stpcpy(name, relay->outer_address.sun_path), INNER_SUFFIX);
		return rendezvous_clear(name) == 0 ? name : NULL;
	}

	int len = sprintf(name + 1, "umsg-%d-%" PRIx64, getpid(), rte_rand());

	relay->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (relay->listener < 0 ||
	    bind(relay->listener, (struct sockaddr *)&relay->inner_address,
		 offsetof(struct sockaddr_un, sun_path) + 1 + len) < 0 ||
	    listen(relay->listener, SOMAXCONN) < 0)
		return NULL;
	return name + 1;
}

void
relay_describe(const struct relay *relay, struct saver *saver)
{
	save_fd(saver, relay->server ? relay->listener : -1);
}

static int
inherit_role(struct relay *relay, struct loader *legacy, struct fault *fault)
{
	relay->listener = load_fd(legacy, false);
	relay->server = relay->bell.server = relay->listener >= 0;
	relay->mark = rendezvous_mark(&relay->outer_address);
	relay->absent = true;
	return legacy_check(legacy, fault);
}

void
relay_set_absent(struct relay *relay, bool absent)
{
	__atomic_store_n(&relay->absent, absent, __ATOMIC_SEQ_CST);
	redial_after(relay, 1);
}

int
relay_meet_peer(struct relay *relay, const struct port_conf *conf, struct fault *fault)
{
	bool server;

	relay->conf = *conf;
	relay->listener = relay->outer = relay->inner = relay->inner_file = relay->hub = -1;
	sem_init(&relay->stopped, 0, 0);
	relay->epoll = epoll_create1(EPOLL_CLOEXEC);
	relay->redial = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	relay->quit = eventfd(0, EFD_CLOEXEC);
	if (bell_init(&relay->bell) < 0 || relay->epoll < 0 || relay->redial < 0 || relay->quit < 0)
		return FAULT(fault, -EMFILE, "cannot set up memif: %m");

	int fd = name_addresses(relay, conf->device->args, fault);

	if (fd < 0)
		return fd;
	if (conf->legacy != NULL)
		return inherit_role(relay, conf->legacy, fault);
	fd = rendezvous(&relay->outer_address, RENDEZVOUS_NO_GROUP, &server);
	if (fd < 0)
		return FAULT(fault, fd,
			     "cannot use %s for memif: %s; give a free path in a folder of yours",
			     relay->outer_address.sun_path,
			     fd == -ENOTSOCK ? "it is not a socket" : strerror(-fd));
	relay->server = server; /* only now is the path ours to remove */
	relay->bell.server = server;
	relay->mark = rendezvous_mark(&relay->outer_address);
	*(server ? &relay->listener : &relay->outer) = fd;
	return 0;
}

/* The second to start returns with the link up, so that its first frames get through. */
static int
await_link(const struct relay *relay, struct fault *fault)
{
	for (int ms = 0; ms < HANDSHAKE_WAIT_MS; ms++) {
		if (relay->port->ops->link(relay->port).link_status)
			return 0;
		usleep(1000);
	}
	if (!__atomic_load_n(&relay->refused, __ATOMIC_RELAXED))
		return 0;
	return FAULT(fault, -EADDRINUSE,
		     "the memif at %s already has two ends: stop one of them, or give another path",
		     relay->outer_address.sun_path);
}

int
relay_start(struct relay *relay, const struct port *port, struct fault *fault)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = relay};

	relay->port = port;
	watch(relay, relay->quit);
	watch(relay, relay->redial);
	if (relay->server) {
		/* A predecessor's memif removes this path as it stops, whoever has it by then. */
		relay->inner_file = open(relay->inner_address.sun_path, O_PATH | O_CLOEXEC);
		if (relay->inner_file >= 0)
			sprintf(relay->inner_address.sun_path, "/proc/self/fd/%d",
				relay->inner_file);
		if (!relay->absent)
			watch(relay, relay->listener);
	} else if (!relay->absent) {
		join(relay, relay->outer);
	}
	relay->hub = find_hub();
	if (epoll_ctl(relay->hub, EPOLL_CTL_ADD, relay->epoll, &event) < 0) {
		relay->hub = -1;
		return FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	}
	return relay->server || relay->absent ? 0 : await_link(relay, fault);
}

void
relay_close(struct relay *relay)
{
	if (relay->server)
		rendezvous_leave(&relay->outer_address, &relay->mark);
	if (relay->hub >= 0) {
		eventfd_write(relay->quit, 1);
		TEMP_FAILURE_RETRY(sem_wait(&relay->stopped));
	} else {
		stop(relay);
	}
	sem_destroy(&relay->stopped);
	hang_up(relay, &relay->inner_file);
	hang_up(relay, &relay->quit);
	hang_up(relay, &relay->epoll);
	bell_free(&relay->bell);
}
