/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel port's UDP sockets: their names, their options and what a read says of a datagram. */
#ifndef UMSG_DRIVER_KERNEL_SOCKET_H
#define UMSG_DRIVER_KERNEL_SOCKET_H

#include <stdalign.h>
#include <sys/socket.h>

#include <linux/errqueue.h>

#include "base/address.h"
#include "port.h"

/* What is asked of the kernel for each way, unless a setting says otherwise. */
#define SOCKET_BUFFER_KIB 2048u

union socket_name {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Room for the control messages of any read or write. */
struct socket_control {
	alignas(struct cmsghdr) char bytes[256];
};

/* What those of a read say. Zeros where they are silent. */
struct socket_notes {
	struct ip_address to;
	bool to_many; /* a broadcast or a group */
	uint8_t tos;
	uint16_t segment_size;
	struct sock_extended_err error;
};

struct sockets {
	int fds[ENGINES_MAX];
	unsigned int count;
	int family;      /* AF_INET6 serves both */
	bool bound;      /* to one address */
	bool segments;   /* the kernel has UDP_SEGMENT */
	uint32_t buffer; /* for arrivals at each, as the kernel counts: its own records too */
};

/* Opens one for each engine. Returns 0 or a negative errno; sockets_close() follows either way. */
int sockets_open(struct sockets *sockets, const struct port_conf *conf, struct fault *fault);
void sockets_close(struct sockets *sockets);

/* A socket with no address. Returns it or a negative errno. */
int socket_open(int family);

/* The same, with the options of one that is to share the port at one address. */
int socket_open_sharing(int family, const struct port_conf *conf);

/* Another with the address and port of `fd`, only for writing. It needs a route to `any_peer`. */
int socket_open_writer(int fd, const struct ip_address *any_peer, const struct port_conf *conf);

/* Datagrams that have found no room. Takes -1. */
uint64_t socket_dropped(int fd);

struct socket_notes socket_read_notes(struct msghdr *message);

static inline socklen_t
socket_name_set(union socket_name *name, const struct ip_address *address, rte_be16_t port)
{
	if (address->family != 6) {
		name->v4 = (struct sockaddr_in){AF_INET, port, {address->v4}, {0}};
		return sizeof(name->v4);
	}
	name->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
	memcpy(&name->v6.sin6_addr, address->bytes, IPV6_ADDRESS_LEN);
	return sizeof(name->v6);
}

static inline struct ip_address
socket_name_address(const union socket_name *name)
{
	if (name->any.sa_family == AF_INET)
		return ip_address_v4(name->v4.sin_addr.s_addr);
	if (IN6_IS_ADDR_V4MAPPED(&name->v6.sin6_addr))
		return ip_address_v4(name->v6.sin6_addr.s6_addr32[3]);
	return ip_address_v6(&name->v6.sin6_addr);
}

/* It is at one place in both families. */
static inline rte_be16_t
socket_name_port(const union socket_name *name)
{
	return name->v4.sin_port;
}

#endif
