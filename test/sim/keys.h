/* SPDX-License-Identifier: BSD-3-Clause */
/* A node's keys and its thread for handshakes. A run fails if a key uses one nonce twice. */
#ifndef UMSG_SIM_KEYS_H
#define UMSG_SIM_KEYS_H

#include "seal/seal.h"
#include "sim.h"

/* 0 is each field's default. */
struct keys_conf {
	uint8_t keys[2]; /* numbers that stand for keys; with none, the node is plain */
	bool allow_plain;
	bool portable;
	uint32_t sessions;       /* 1,024 */
	uint64_t handshake_time; /* of each step: 60 us */
	uint64_t renew_after, renew_blocks;
};

struct keys {
	struct event event;
	struct seal *seal; /* NULL: the node has no key */
	uint64_t handshake_time;
};

void keys_start(struct keys *keys, const struct keys_conf *conf, unsigned int engines);
void keys_stop(struct keys *keys);

/* The engines see it at their next output. */
void keys_change(struct keys *keys, const uint8_t numbers[2]);

/* Has each session of an engine's native protocol seem to have only so many blocks left. */
struct proto;
void keys_wear_out(struct proto *native, uint64_t blocks_left);

/* Frames that have been sealed since keys_forget(), which ends a run. */
uint64_t keys_frames_sealed(void);
void keys_forget(void);

#endif
