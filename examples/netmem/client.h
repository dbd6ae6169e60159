/* SPDX-License-Identifier: BSD-3-Clause */
/* A netmem client, for one thread at a time. Calls return 0 or a negative errno. */
#ifndef NETMEM_CLIENT_H
#define NETMEM_CLIENT_H

#include <rte_umsg.h>

struct client;

/* Gives the disk's size in bytes. -EAGAIN means that some holders have yet to join. */
int client_open(const struct rte_umsg_addr *directory, struct client **client, uint64_t *size);
void client_close(struct client *client);

int client_read(struct client *client, char *bytes, size_t len, uint64_t position);

/* Returns once every live holder of the blocks has the bytes. */
int client_write(struct client *client, const char *bytes, size_t len, uint64_t position);

#endif
