/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Kernel TCP between the hosts of --peer. A node's address is seldom its kernel's, so the server
 * lists its kernel's, and a connection starts with a token that shows it to be this client's.
 */
#ifndef UMSG_PERF_ROUTE_H
#define UMSG_PERF_ROUTE_H

#include <netinet/in.h>
#include <stdint.h>

#include <jansson.h>

#define ROUTES_MAX 8

/*
 * The server's addresses that are worth a try, from two of host_describe(): its node's, and those
 * on a subnet of the client's. Any other may be some third host's here. Returns how many.
 */
unsigned int route_choose(json_t *client, json_t *server, struct in_addr found[ROUTES_MAX]);

/* These return a socket or a negative errno, and wait for no longer than a node's timeout. */
int route_listen(uint16_t port);
int route_connect(struct in_addr ip, uint16_t port, uint32_t token);
int route_accept(int listener, uint32_t token);

#endif
