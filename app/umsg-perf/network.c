/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "network.h"

#define RUN(side, ...) run(side, (const char *[]){__VA_ARGS__, NULL})

static int namespaces[SIDES];

void
network_enter(enum side side)
{
	if (setns(namespaces[side], CLONE_NEWNET) < 0)
		err(1, "cannot enter a network namespace");
}

/* sysfs lists the interfaces of the namespace in which it was mounted. */
static void
mount_own_sysfs(void)
{
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("sysfs", "/sys", "sysfs", 0, NULL) < 0)
		err(1, "cannot mount a private /sys");
}

bool
network_start(void)
{
	for (int side = SERVER; side >= CLIENT; side--) {
		if (unshare(CLONE_NEWNET) < 0) {
			if (errno == EPERM)
				return false;
			err(1, "cannot make a network namespace");
		}
		namespaces[side] = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
		if (namespaces[side] < 0)
			err(1, "/proc/self/ns/net");
	}
	mount_own_sysfs();
	return true;
}

pid_t
network_spawn(enum side side, const char *const *argv, int output)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "cannot start %s", argv[0]);
	if (pid > 0)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (side == SERVER) {
		network_enter(side);
		mount_own_sysfs();
	}
	bench_pin(side);
	dup2(output, STDOUT_FILENO);
	execvp(argv[0], (char *const *)argv);
	warn("cannot run %s", argv[0]);
	_exit(1);
}

void
network_reap(pid_t pid, const char *program)
{
	int status;

	if (waitpid(pid, &status, 0) < 0 || status != 0)
		errx(1, "%s failed", program);
}

static void
run(enum side side, const char *const *argv)
{
	network_reap(network_spawn(side, argv, STDERR_FILENO), argv[0]);
}

static void
add_pair(unsigned int mtu, enum side far_side, char interface[SIDES][IF_NAMESIZE])
{
	static unsigned int pairs;
	char mtu_text[16], namespace[64];

	for (int side = 0; side < SIDES; side++)
		snprintf(interface[side], IF_NAMESIZE, "veth%u%c", pairs, 'a' + side);
	pairs++;
	snprintf(mtu_text, sizeof(mtu_text), "%u", mtu);
	snprintf(namespace, sizeof(namespace), "/proc/%d/fd/%d", getpid(), namespaces[far_side]);
	RUN(CLIENT, "ip", "link", "add", interface[CLIENT], "mtu", mtu_text, "type", "veth", "peer",
	    "name", interface[SERVER], "mtu", mtu_text, "netns", namespace);
	for (int side = 0; side < SIDES; side++) {
		enum side home = side == CLIENT ? CLIENT : far_side;

		/* With no IPv6 address, the kernel sends nothing of its own. */
		RUN(home, "ip", "link", "set", interface[side], "addrgenmode", "none");
		RUN(home, "ip", "link", "set", interface[side], "up");
	}
}

void
network_add_pair(unsigned int mtu, char interface[SIDES][IF_NAMESIZE])
{
	add_pair(mtu, CLIENT, interface);
}

const struct kernel_wire *
network_kernel_wire(unsigned int mtu, bool offload)
{
	static struct kernel_wire wires[2];
	struct kernel_wire *wire = &wires[offload];
	char prefix[INET_ADDRSTRLEN + 3];

	if (wire->ip[CLIENT][0] != '\0')
		return wire;
	add_pair(mtu, SERVER, wire->interface);
	for (int side = 0; side < SIDES; side++) {
		snprintf(wire->ip[side], INET_ADDRSTRLEN, "10.1.%d.%d", offload, side + 1);
		snprintf(prefix, sizeof(prefix), "%s/24", wire->ip[side]);
		RUN(side, "ip", "address", "add", prefix, "dev", wire->interface[side]);
		if (!offload)
			RUN(side, "ethtool", "-K", wire->interface[side], "tso", "off", "gso",
			    "off");
	}
	return wire;
}

void
network_add_address(const char *interface, const char *prefix)
{
	RUN(CLIENT, "ip", "address", "add", prefix, "dev", interface);
}

void
network_give_client(const struct kernel_wire *wire, const char *prefix)
{
	RUN(CLIENT, "ip", "route", "add", "local", prefix, "dev", wire->interface[CLIENT]);
	RUN(SERVER, "ip", "route", "add", prefix, "via", wire->ip[CLIENT]);
}

bool
network_use_cubic(int fd)
{
	return setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "cubic", strlen("cubic")) == 0;
}

int
network_socket(enum side side)
{
	int fd;

	network_enter(side);
	fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		err(1, "cannot make a socket");
	if (!network_use_cubic(fd))
		err(1, "cannot choose CUBIC for kernel TCP (tcp_cubic)");

	network_enter(CLIENT);
	return fd;
}
