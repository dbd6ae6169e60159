/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * netmem keeps a disk's blocks in other nodes' memory. It is volatile: nothing reaches a real disk.
 *
 *   read    client -- READ(token) --> directory -- READ(token, client) --> holder
 *           client <------------- DATA, placed by the token -------------- holder
 *
 *   write   client -- LOCATE --> directory -- LOCATION --> client -- WRITE + bytes --> holders
 */
#ifndef NETMEM_H
#define NETMEM_H

#include <stdbool.h>
#include <string.h>

#include <rte_umsg.h>

#define NETMEM_VERSION 1
#define BLOCK_BYTES ((uint32_t)64 << 10)
#define HOLDERS_MAX 256
#define COPIES_MAX 2

enum kind {
	JOIN = 1, /* holder: I have room for `block` blocks */
	WELCOME,  /* directory: you are in, unless `error` */
	HELLO,    /* client: how large is the disk? */
	SIZE,     /* directory: `block` blocks, or `error` */
	READ,
	DATA, /* from the directory, it carries only an `error` */
	LOCATE,
	LOCATION, /* directory: the live copies are at `places` */
	WRITE,
	LOST, /* client: a write to places[0] failed, so its blocks are out of date */
};

/* One copy of a block. */
struct place {
	uint64_t frame; /* counts blocks in the holder's memory */
	struct rte_umsg_addr holder;
	uint32_t reserved;
};

/* Every message starts with this, in the host's byte order. */
struct header {
	uint8_t version;
	uint8_t kind;
	uint8_t error; /* a positive errno */
	uint8_t place_count;
	struct rte_umsg_addr client;
	uint64_t id; /* the client's; comes back in the answer */
	uint64_t block;
	uint32_t offset; /* in the block */
	uint32_t len;
	struct rte_umsg_token token;
	struct place places[COPIES_MAX];
};

/* Every message fits in a block and a header, so endpoints can be far smaller than by default. */
static const struct rte_umsg_conf netmem_conf = {
	.flags = RTE_UMSG_F_IPV4_ONLY,
	.max_message = sizeof(struct header) + BLOCK_BYTES,
	.send_memory = 24 << 20,
	.recv_memory = 4 << 20,
};

static inline bool
read_header(const struct rte_umsg_msg *msg, struct header *header)
{
	if (msg->len < sizeof(*header))
		return false;
	memcpy(header, msg->data, sizeof(*header));
	return header->version == NETMEM_VERSION && header->place_count <= COPIES_MAX &&
	       header->offset <= BLOCK_BYTES && header->len <= BLOCK_BYTES - header->offset;
}

/* Sends a bare header without waiting. Only a failure gives an event, with cookie 0. */
static inline int
send_header(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, struct header header)
{
	struct iovec iov = {&header, sizeof(header)};
	struct rte_umsg_op op = {.to = to, .iov = &iov, .iovcnt = 1, .flags = RTE_UMSG_OP_QUIET};

	header.version = NETMEM_VERSION;
	return rte_umsg_post(ep, &op, 1);
}

static inline bool
same_address(const struct rte_umsg_addr *a, const struct rte_umsg_addr *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* The two servers. Each runs until it fails, and returns a negative errno. */
int run_directory(struct rte_umsg_ep *ep, unsigned int holders, unsigned int copies);
int run_holder(struct rte_umsg_ep *ep, const struct rte_umsg_addr *directory, uint64_t frames);

#endif
