/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One node, whose peer is the test. A test sees only frames, the application's events and counters.
 *
 *   app.h -- channel -- engine (node.h) -- frames -- the test, with these calls
 */
#ifndef UMSG_TEST_NATIVE_SCRIPT_H
#define UMSG_TEST_NATIVE_SCRIPT_H

#include "app.h"
#include "native/wire.h"

#define ROUND_TRIP (100 * MICROSECOND)
/* The stream bytes in a full frame at MTU 1500, and in one that opens. */
#define FULL 1440
#define FULL_OPENING 1428
#define THEIRS 50000 /* the UDP port that the script leads from */
#define SHUT (-1)
#define HEADERS (sizeof(struct rte_ipv4_hdr) + sizeof(struct rte_udp_hdr))

/* A frame from the peer. 0 is each field's default. */
struct packet {
	const char *flags; /* letters from "ADONBMUX", for ACK, DATA, OPEN and so on up to 0x80 */
	/* DATA: bytes of the stream that put() has built. */
	uint64_t seq;
	uint32_t len;
	/* OPEN */
	uint64_t cookie;
	uint64_t age;
	/* ACK and NOTICE */
	uint64_t delivered;
	uint64_t stream; /* the last that the node has sent on; for an ABORT, the peer's */
	uint32_t echo;   /* the last stamp that it has sent */
	/* ACK */
	int grant;             /* 1 MiB; or SHUT */
	uint32_t ranges[3][2]; /* as offsets in the stream */
	uint8_t marks;
	/* NOTICE */
	enum wire_reason reason;
	uint64_t memory, holder_age; /* long ago */
	bool congested;
	/* UDP ports. With neither it takes the usual path, or version 1 if paths are shown. */
	uint16_t from, to;
	uint16_t client; /* of a NAT, from 1 */
	bool brief;
};

/* Whom the script plays. */
extern struct player {
	uint16_t port;
	uint64_t stream;
	uint64_t end; /* of what put() has built */
} peer;

/* What sent() has read: the last of each part, in host order. */
extern struct seen {
	unsigned int frames; /* in the last call */
	uint32_t longest;    /* packet of those */
	uint64_t classes;    /* a bit for each DSCP in those */
	uint64_t bytes;      /* of the stream in those */
	uint64_t stream, end, cookie, age;
	uint32_t stamp;
	uint32_t echo, delay, grant, marks, ranges;
	uint64_t notice_stream, notice_cookie, memory, holder_age;
	uint16_t own_port,
		latest_port;  /* the first and the last source port that the node picked */
	struct datagram data; /* the last packet with stream bytes */
} seen;
/* The node's stream, as far as it has been sent. */
extern uint8_t heard[];

/* Gives each test a node that has run for 3 s, with `app` on PORT, and fails one that leaks. */
void use_script(TCase *tcase);
/* Until the next restart, sent() names each frame's path, and lists the probes of other paths. */
void show_paths(void);
/* Replaces it with one that has only just started. */
void restart(struct node_conf conf);

/* Makes the script another port of the peer, or the same with a new stream. */
void play(uint16_t port, uint64_t stream);
/* Adds a record to the peer's stream. */
void put(uint32_t len);
void put_with_token(uint32_t len, uint32_t placed, uint64_t token);

struct datagram build(const struct packet *packet);
/* Sets the lengths and checksums of a packet that has been changed. */
void seal(struct datagram *packet);
void arrive(const struct packet *packet);
#define IN(...) arrive(&(struct packet){.flags = __VA_ARGS__})
/* Sends the peer's stream from `seq` up to `end`, in full frames. */
void stream_in(const char *flags, uint64_t seq, uint64_t end);
/* "Destination unreachable" about a packet of the node's. */
void icmp_in(const struct datagram *about, uint8_t code, uint16_t mtu);

/*
 * The frames sent since the last call, with ", " between them. Their parts read
 * "ack DELIVERED [START-END...] [shut]", "SEQ+LEN [FLAGS]" and "REASON DELIVERED". One for another
 * port than the script's starts with "to PORT: ". After show_paths(), one of version 2 starts with
 * the UDP port that it answers, as "[50000] ", or else with "[own] " if it is from seen.own_port
 * and "[new] " if not.
 */
const char *sent(void);
#define SENT(expected) ck_assert_str_eq(sent(), expected)

/* Each carries an empty message, 4 bytes of stream, and clears what was sent and told. */
void accept_stream(void);
void open_stream(void); /* with a round trip of ROUND_TRIP */

#endif
