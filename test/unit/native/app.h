/* SPDX-License-Identifier: BSD-3-Clause */
/* The application on the node: the real library, on a real channel. */
#ifndef UMSG_TEST_NATIVE_APP_H
#define UMSG_TEST_NATIVE_APP_H

#include "node.h"
#include "support/attach.h"

#define PORT 7000
#define PEER_PORT 4000
#define KIB 1024u
#define MIB (1024 * KIB)
#define MESSAGE_MAX (8 * MIB)
#define TIMEOUT (5 * SECOND)

extern struct attachment app;
extern const struct engine_hooks app_hooks;

/* A message of `len` bytes, either way, is the first `len` of these. */
const uint8_t *noise(void);

/* Takes PORT, after closing it if it is open. With no limit given, it is MESSAGE_MAX. */
void app_open(struct rte_umsg_conf conf);
/* Exits without a flush. Nothing may be unconfirmed. */
void app_close(void);
/* Call it once the engine has been destroyed. */
void app_free(void);

/* Lets the engine act on what the library has been told. */
void app_kick(void);

/* Posts a message to the peer. `op` needs only its token or another address, if it has one. */
void app_post(uint32_t len, struct rte_umsg_op op);
/* Posts a plain one and lets it go. */
void app_send(uint32_t len);

/*
 * Reads and releases all events, checks their bytes, and lists them with ", " between: "sent", an
 * errno's name, "got LEN[+PLACED][ ENOKEY]", "part LEN", "abandoned", "token ERRNO",
 * "opened", "closed" or "reset ERRNO".
 */
const char *told(void);
#define TOLD(expected) ck_assert_str_eq(told(), expected)

#endif
