/* SPDX-License-Identifier: BSD-3-Clause */
/* A key-value store on three replicas. docs/kv.md says what it promises, and why that holds. */
#ifndef KV_H
#define KV_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_umsg.h>

#define REPLICAS 3
#define MAX_KEYS 16384

/* The texts are padded with zeros, so memcmp() orders a key's records by version, then by value. */
struct record {
	char key[56];
	uint64_t version; /* Big-endian. 0 if the key has no value. */
	char value[192];
};

/* SHARE and MERGE are answered with the latest record that was seen, and COPY with all records. */
enum kind {
	SHARE = 1, /* Merge the record here and at one other replica. */
	MERGE,     /* Merge it here. */
	COPY,
};

struct request {
	uint8_t kind;
	uint8_t padding[7];
	struct record record;
};

struct replica {
	struct rte_umsg_addr addr;
	char name[RTE_UMSG_ADDR_STRLEN];
};

/* store.c: this replica's records. */
bool record_is_valid(const void *data, size_t len);
/* Bring `record` and the store up to the later of the two. False if the store is full. */
bool store_merge(struct record *record);
/* Merge another replica's records. False if they are malformed. */
bool store_load(const void *data, size_t len);
const void *store_contents(size_t *len);

/* replica.c: serve as replicas[0], for ever. Unless the store is new, copy the others first. */
void run_replica(const struct replica *replicas, bool is_new);

/* client.c: carry out the commands on standard input. */
void run_client(const struct replica *replicas);

/* main.c: an endpoint that outlives its node. `local` may be NULL. Exits if it fails. */
struct rte_umsg_ep *open_endpoint(const char *local, struct rte_umsg_conf conf);

#endif
