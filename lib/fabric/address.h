/* SPDX-License-Identifier: BSD-3-Clause */
/* Names. One is a sockaddr_in or a sockaddr_in6, with the node's IP and a native umsg port. */
#ifndef UMSG_FABRIC_ADDRESS_H
#define UMSG_FABRIC_ADDRESS_H

#include <netinet/in.h>
#include <rte_umsg.h>
#include <stdbool.h>

union name {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

size_t name_size(uint8_t family);
/* Reads up to `size` bytes. Returns false unless they are a whole name of either family. */
bool address_import(const void *name, size_t size, struct rte_umsg_addr *addr);
/* Copies as much as fits in `*size`, which becomes the whole size. Returns 0 or -FI_ETOOSMALL. */
int address_export(const struct rte_umsg_addr *addr, void *name, size_t *size);
/* `family` 0 takes IPv4 if the node has such an address. Returns 0 or -FI_EINVAL. */
int address_resolve(const char *node, const char *service, uint64_t flags, uint8_t family,
		    struct rte_umsg_addr *addr);
/* As fi_av_straddr(). */
const char *address_text(const void *name, char *text, size_t *size);
bool address_has_host(const struct rte_umsg_addr *addr);
bool address_is_loopback(const struct rte_umsg_addr *addr);
/* The address that a peer's messages come from: a loopback one stands for `local`'s host. */
struct rte_umsg_addr address_as_sender(const struct rte_umsg_addr *local,
				       const struct rte_umsg_addr *addr);

#endif
