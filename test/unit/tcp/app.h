/* SPDX-License-Identifier: BSD-3-Clause */
/* A socket that writes down what it is told. */
#ifndef UMSG_TEST_TCP_APP_H
#define UMSG_TEST_TCP_APP_H

#include "stack.h"

#define PLENTY (UINT64_C(1) << 40)

struct app {
	struct socket socket;
	struct stack *stack; /* NULL once released */
	uint64_t room;       /* bytes; each message takes its length, and at least 1 */
	uint32_t arrivals;
	uint32_t unconfirmed;
	uint32_t failures;
	uint32_t filled; /* as last shown by progress() */
	host_id last_host;
	/* If set, it is given the messages, and nothing is written down. */
	void (*on_message)(struct app *app, struct peer from, const uint8_t *data, uint32_t len);
	char log[4096];
	char told[4096];
};

/* Binds a framed socket with peer events and a timeout of 5 s. */
void app_bind(struct app *app, struct stack *stack, uint16_t port);
void app_unbind(struct app *app);
/* Unbinds if need be. Fails if an arrival or a send is left. */
void app_release(struct app *app);

/* Sends from `data` in place, of which `ready` bytes are written. Returns NULL if put off. */
struct send *app_begin(struct app *app, struct address to, const void *data, uint32_t len,
		       uint32_t ready);
void app_request(struct app *app, enum proto_request request, struct address peer);

/*
 * What has happened since the last call, as words: 'text' or <LENGTH> for a message, "opened",
 * "closed", "reset" and "sent", with ":ERRNO" after any that failed.
 */
const char *app_told(struct app *app);

#endif
