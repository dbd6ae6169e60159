/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel_socket.h"

#include <netinet/udp.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/sock_diag.h>

#include "proto/proto.h"

#define DISCARD_PORT 9

static bool
set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

int
socket_open(int family)
{
	int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	if (family == AF_INET6)
		set_option(fd, SOL_IPV6, IPV6_V6ONLY, false);
	return fd;
}

/* Each only makes the port faster or better informed, and a sandbox's kernel may lack any. */
static void
set_options(int fd, int family, bool bound, const struct port_conf *conf)
{
	int wanted = (conf->socket_buffer != 0 ? conf->socket_buffer : SOCKET_BUFFER_KIB) << 10;

	set_option(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
	set_option(fd, SOL_IP, IP_RECVERR, true);
	set_option(fd, SOL_IP, IP_RECVTOS, true);
	set_option(fd, SOL_IP, IP_PKTINFO, !bound);
	if (family == AF_INET6) {
		set_option(fd, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);
		set_option(fd, SOL_IPV6, IPV6_RECVERR, true);
		set_option(fd, SOL_IPV6, IPV6_RECVTCLASS, true);
		set_option(fd, SOL_IPV6, IPV6_RECVPKTINFO, !bound);
	}
	set_option(fd, SOL_UDP, UDP_GRO, true);
	set_option(fd, SOL_SOCKET, SO_SNDBUF, wanted);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, wanted);
}

int
socket_open_sharing(int family, const struct port_conf *conf)
{
	int fd = socket_open(family);

	if (fd >= 0) {
		set_options(fd, family, true, conf);
		set_option(fd, SOL_SOCKET, SO_REUSEPORT, true);
	}
	return fd;
}

/* Being connected keeps arrivals and errors from it. Each write still names its own two ends. */
int
socket_open_writer(int fd, const struct ip_address *any_peer, const struct port_conf *conf)
{
	union socket_name ours = {0}, theirs;
	socklen_t len = sizeof(ours);

	if (getsockname(fd, &ours.any, &len) < 0)
		return -errno;

	int writer = socket_open_sharing(ours.any.sa_family, conf);

	if (writer >= 0 &&
	    (bind(writer, &ours.any, len) < 0 ||
	     connect(writer, &theirs.any,
		     socket_name_set(&theirs, any_peer, RTE_BE16(DISCARD_PORT))) < 0)) {
		int error = -errno;

		close(writer);
		return error;
	}
	return writer;
}

static int
explain(int error, bool binding, struct fault *fault)
{
	if (error == -EADDRINUSE)
		return FAULT(
			fault, error,
			"UDP port %d is in use: stop the node or program that `ss -uap sport = "
			":%d` shows, or give each node an address of its own with --ip. One node "
			"can serve all of a host's programs",
			NATIVE_UDP_PORT, NATIVE_UDP_PORT);
	if (error == -EACCES && binding)
		return FAULT(
			fault, -EPERM,
			"no privilege to bind UDP port %d: as root run `sysctl "
			"net.ipv4.ip_unprivileged_port_start=1024`, or allow it in the security "
			"policy",
			NATIVE_UDP_PORT);
	if (error == -EACCES || error == -EPERM || error == -EAFNOSUPPORT)
		return FAULT(
			fault, -EPERM,
			"no privilege to use a UDP socket: allow AF_INET and UDP port %d in the "
			"sandbox or the security policy",
			NATIVE_UDP_PORT);
	if (error == -EADDRNOTAVAIL)
		return FAULT(
			fault, error,
			"the kernel is not yet using the address in ip: wait until `ip address` "
			"no longer calls it tentative");
	if (error == -EMFILE)
		return FAULT(fault, error, OUT_OF_DESCRIPTORS);
	return FAULT(fault, error, "cannot open UDP port %d: %s", NATIVE_UDP_PORT,
		     strerror(-error));
}

/* The program sees a datagram's payload. If it cannot be had, engines hand frames over. */
static void
steer_by_endpoint(const struct sockets *sockets)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, NATIVE_DST_PORT_OFFSET - sizeof(struct udphdr)),
		BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, sockets->count),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	const struct sock_fprog program = {RTE_DIM(code), code};

	setsockopt(sockets->fds[0], SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program,
		   sizeof(program));
}

static int
add_socket(struct sockets *sockets, const struct port_conf *conf, struct fault *fault)
{
	int fd = socket_open(sockets->family);

	if (fd == -EAFNOSUPPORT && sockets->family == AF_INET6 && conf->ip6.family == 0) {
		sockets->family = AF_INET;
		fd = socket_open(sockets->family);
	}
	if (fd < 0)
		return explain(fd, false, fault);

	struct ip_address address = {.family = sockets->family == AF_INET6 ? 6 : 4};
	union socket_name name;

	if (sockets->bound)
		address = conf->ip != 0 ? ip_address_v4(conf->ip) : conf->ip6;
	set_options(fd, sockets->family, sockets->bound, conf);
	sockets->segments = set_option(fd, SOL_UDP, UDP_SEGMENT, 0);
	getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &sockets->buffer, &(socklen_t){sizeof(int)});
	/* The first shares the port only once it has it, so that a second node is refused. */
	set_option(fd, SOL_SOCKET, SO_REUSEPORT, sockets->count > 0);
	sockets->fds[sockets->count++] = fd;
	if (bind(fd, &name.any, socket_name_set(&name, &address, RTE_BE16(NATIVE_UDP_PORT))) < 0)
		return explain(-errno, true, fault);
	set_option(fd, SOL_SOCKET, SO_REUSEPORT, true);
	return 0;
}

int
sockets_open(struct sockets *sockets, const struct port_conf *conf, struct fault *fault)
{
	int error = 0;

	*sockets = (struct sockets){
		.bound = (conf->ip != 0) != (conf->ip6.family != 0),
		.family = conf->ip != 0 && conf->ip6.family == 0 ? AF_INET : AF_INET6,
	};
	while (error == 0 && sockets->count < conf->engines)
		error = add_socket(sockets, conf, fault);
	if (error == 0 && sockets->count > 1)
		steer_by_endpoint(sockets);
	return error;
}

void
sockets_close(struct sockets *sockets)
{
	while (sockets->count > 0)
		close(sockets->fds[--sockets->count]);
}

uint64_t
socket_dropped(int fd)
{
	uint32_t memory[SK_MEMINFO_VARS] = {0};

	if (fd >= 0)
		getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof(memory)});
	return memory[SK_MEMINFO_DROPS];
}

#define KIND(level, type) ((level) << 16 | (type))

struct socket_notes
socket_read_notes(struct msghdr *message)
{
	struct socket_notes notes = {0};

	for (struct cmsghdr *note = CMSG_FIRSTHDR(message); note != NULL;
	     note = CMSG_NXTHDR(message, note)) {
		const void *data = CMSG_DATA(note);
		const struct in_pktinfo *v4 = data;
		const struct in6_addr *v6 = &((const struct in6_pktinfo *)data)->ipi6_addr;

		switch (KIND(note->cmsg_level, note->cmsg_type)) {
		case KIND(SOL_IP, IP_PKTINFO):
			notes.to = ip_address_v4(v4->ipi_addr.s_addr);
			notes.to_many = v4->ipi_addr.s_addr != v4->ipi_spec_dst.s_addr;
			break;
		case KIND(SOL_IPV6, IPV6_PKTINFO):
			if (!IN6_IS_ADDR_V4MAPPED(v6)) {
				notes.to = ip_address_v6(v6);
				notes.to_many = IN6_IS_ADDR_MULTICAST(v6);
			}
			break;
		case KIND(SOL_IP, IP_TOS):
			notes.tos = *(const uint8_t *)data;
			break;
		case KIND(SOL_IPV6, IPV6_TCLASS):
			notes.tos = *(const int *)data;
			break;
		case KIND(SOL_UDP, UDP_GRO):
			notes.segment_size = *(const int *)data;
			break;
		case KIND(SOL_IP, IP_RECVERR):
		case KIND(SOL_IPV6, IPV6_RECVERR):
			memcpy(&notes.error, data, sizeof(notes.error));
			break;
		default:
			break;
		}
	}
	return notes;
}
