/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One stack, whose peer is the test. Segments are built and read without the code under test.
 * Sequence numbers count from each side's first, which is chosen so that every test wraps.
 */
#ifndef UMSG_TEST_TCP_SCRIPT_H
#define UMSG_TEST_TCP_SCRIPT_H

#include <rte_tcp.h>

#include "app.h"

#define PORT 7000
#define PEER_PORT 4000
/* The data in a full segment, as the peer's SYN asks. */
#define MSS 1000
#define SHUT (-1)

struct packet {
	const char *flags; /* letters from "SFRA", and "EC" for ECE and CWR */
	uint32_t seq;
	uint32_t ack;
	const void *data; /* NULL: noise, from position seq - 1 */
	uint32_t len;
	int window; /* 0: the widest; or SHUT */
	uint32_t sack[3][2];
	uint32_t ts; /* 0: the time; see also `plain` */
	bool corrupt;
	bool marked;
};

extern struct stack stack;
extern struct app app;
/* Whom the script plays, and which port it talks to. */
extern struct address peer;
extern uint16_t port;
/* The peer knows no option but MSS. */
extern bool plain;
extern uint32_t own_iss, peer_iss;

/* The last segment that sent() read. */
extern struct seen {
	uint32_t seq, ack; /* as on the wire */
	uint32_t window;   /* scaled */
	uint32_t ts, ts_echo;
	uint16_t mss;
	int scale; /* -1: not offered */
	bool sack_permitted;
	uint8_t ecn_flags; /* which the text leaves out */
	bool markable;
	uint32_t len;
	uint8_t data[MTU];
} seen;

/* Gives each test a new stack with `app` on PORT, and fails one that leaks. */
void use_script(TCase *tcase);
void restart(struct proto_limits limits, bool replay);

/* Builds the peer's packet, or with `own` one that this node might have sent. */
struct rte_mbuf *build(const struct packet *packet, bool own);

/* Has a packet arrive in a step of its own. IN() then lets the stack go idle. */
void arrive(const struct packet *packet);
#define ARRIVE(...) arrive(&(struct packet){.flags = __VA_ARGS__})
#define IN(...) (ARRIVE(__VA_ARGS__), pass(0))
/* The fields for a string literal as data. */
#define TEXT(text) .data = (text), .len = sizeof(text) - 1

/* Lets time pass, with a step whenever one is due. */
void pass(uint64_t time);
/* Lets time pass until a segment is sent, for at most `limit`. Returns how long that took. */
uint64_t await_segment(uint64_t limit);

/*
 * The segments sent since the last call, as "FLAGS SEQ[+LEN] ACK [START-END...]" with ", " between
 * them. A SYN sets own_iss.
 */
const char *sent(void);
#define SENT(expected) ck_assert_str_eq(sent(), expected)
#define TOLD(expected) ck_assert_str_eq(app_told(&app), expected)
#define COUNTED(name, expected) ck_assert_uint_eq(stack_counter(&stack, name), expected)

/* The state of the connection with `peer`, or "none". */
const char *state(void);

/* Complete a handshake with a round trip of 100 us, and clear what was sent and told. */
void accept_peer(void);
void connect_to_peer(void);

/* Send and step. */
void send_text(const char *text);
void send_noise(uint32_t len);
void request(enum proto_request request);

#endif
