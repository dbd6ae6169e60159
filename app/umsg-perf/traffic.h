/* SPDX-License-Identifier: BSD-3-Clause */
/* The loops that every contender with ends goes through, and the messages that they carry. */
#ifndef UMSG_PERF_TRAFFIC_H
#define UMSG_PERF_TRAFFIC_H

#include <stdalign.h>

#include "perf.h"

#define BURST 64
/* Taken in turns, so with a smaller active set each message finds its connection dormant. */
#define CONNECTIONS 64
#define PEERS 64
#define QUIET_SECONDS 0.1
/* Keeps apart what different cores write, also from the adjacent-line prefetcher. */
#define APART 128
/* The number of a round's messages, while its client is still sending. */
#define TOTAL_UNKNOWN UINT64_MAX

/* The first member of each kind's own end. */
struct end {
	alignas(APART) size_t size;
	unsigned int slots; /* a power of two: messages take turns in this many buffers */
	enum side side;
	bool checking;
	bool blocking; /* its calls wait, for one message */
	uint8_t *source;
	uint8_t *sink;           /* for kinds that copy out */
	uint64_t sent, received; /* in this round */
};

/* Allocates `bytes` of zeros that start with an end. free() takes it back. */
void *end_create(size_t bytes, size_t size, enum shape shape);

/* Gives an end a source and a sink in ordinary private memory. */
void end_map(struct end *end);
void end_unmap(struct end *end);

/* Makes end_span() bytes the end's source, and writes the messages there. */
void end_fill(struct end *end, void *source);

/* Readies an end for a round. */
void end_start(struct end *end, enum side side, enum shape shape, bool checking);

/* Exits unless this is message number `index` of the round. */
void end_check(const struct end *end, uint64_t index, const void *data, size_t len);

static inline size_t
end_span(const struct end *end)
{
	return end->slots * end->size;
}

static inline size_t
end_offset(const struct end *end, uint64_t index)
{
	return (index & (end->slots - 1)) * end->size;
}

/* Single ends, whose others are on another host. A kind's close() takes one as the client's. */
struct rte_umsg_addr;
struct end *umsg_end(const struct contender *contender, size_t size, enum shape shape,
		     uint16_t *port);
struct end *umsg_end_inline(struct session *session, const char *node, uint16_t engine_port,
			    size_t size, uint16_t *port);
void umsg_end_aim(struct end *end, const struct rte_umsg_addr *to);
struct end *kernel_end(int fd, const struct contender *contender, size_t size, enum shape shape);

/* A TCP connection between the namespaces, with TCP_NODELAY. */
void kernel_connect(const struct session *session, int fds[SIDES]);

/* An untimed round in which every byte is compared. */
void traffic_check(struct session *session);

struct sample traffic_round(struct session *session, double seconds);

/* quiet.c: a round that times one trip, after QUIET_SECONDS in which all have gone to sleep. */
struct sample quiet_round(struct session *session);

/*
 * storm.c: a round with both ends on one core. With no storm it is as long as the shortest was,
 * since a longer one would find a longer trip, and flatter the others.
 */
struct sample storm_round(struct session *session, double seconds);

struct sample sample_empty(void);

/* Of round trips that took so many cycles. Sorts them. */
struct sample sample_of_trips(uint64_t *cycles, size_t trips);

/* Seconds on the monotonic clock. */
double seconds_now(void);

#endif
