/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * veth pairs, in two network namespaces that have no names and vanish with the process.
 *
 * An AF_XDP socket takes every frame of its interface, so contenders that run in turns cannot
 * share one pair. Each gets a twin, made in the same way.
 */
#ifndef UMSG_PERF_NETWORK_H
#define UMSG_PERF_NETWORK_H

#include <net/if.h>
#include <netinet/in.h>
#include <sys/types.h>

#include "perf.h"

struct kernel_wire {
	char interface[SIDES][IF_NAMESIZE];
	char ip[SIDES][INET_ADDRSTRLEN];
};

/* Moves the process, which has one thread so far, to the client's namespace, if it may. */
bool network_start(void);

/* Makes a pair with both ends in the client's namespace, where DPDK runs. */
void network_add_pair(unsigned int mtu, char interface[SIDES][IF_NAMESIZE]);

/* The pair between the namespaces, with or without segmentation offload. */
const struct kernel_wire *network_kernel_wire(unsigned int mtu, bool offload);

/* Gives an interface in the client's namespace an address, as A.B.C.D/N. */
void network_add_address(const char *interface, const char *prefix);

/* Makes all addresses of a prefix the client's own, and gives the server a route to them. */
void network_give_client(const struct kernel_wire *wire, const char *prefix);

/* Linux's usual default. A machine's own may pace, as BBR does, and so flatter umsg. */
bool network_use_cubic(int fd);

/* Moves this thread to a side's namespace, where the threads that it starts then stay. */
void network_enter(enum side side);

/* A TCP socket in a side's namespace. */
int network_socket(enum side side);

/* Starts a program in a side's namespace and on its core, with its stdout on `output`. */
pid_t network_spawn(enum side side, const char *const *argv, int output);

/* Waits for a program, and exits unless it succeeded. */
void network_reap(pid_t pid, const char *program);

#endif
