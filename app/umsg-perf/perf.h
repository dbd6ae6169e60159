/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A test compares contenders. For each set-up and size it gives a figure, made of interleaved
 * rounds. Each test and wire gets a process of its own, which exits on any error.
 */
#ifndef UMSG_PERF_H
#define UMSG_PERF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONTENDERS_MAX 10
#define SIZES_MAX 10
#define SETUPS_MAX 5
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define SIZE_LIMIT (16 * MIB)
#define STORM_PEERS 10000

enum side {
	CLIENT,
	SERVER,
	SIDES
};
enum wire {
	WIRE_MEMIF = 1,
	WIRE_VETH,
	WIRE_KERNEL, /* nodes on UDP sockets, on the very veth that the baselines use */
	WIRE_REMOTE,
	WIRE_TAP /* between a node and the kernel; the baseline is on veth */
};
enum layout {
	LAYOUT_INLINE = 1,
	LAYOUT_DAEMON
};
enum shape {
	SHAPE_ROUND_TRIP,
	SHAPE_STREAM
};

enum metric {
	METRIC_P50,
	METRIC_P99,
	METRIC_P999,
	METRIC_MAX,
	METRIC_MEAN,
	METRIC_ONE_WAY,
	METRIC_POST,
	METRIC_RATE,
	METRIC_BANDWIDTH,
	METRIC_LOAD,
	METRIC_STORM,
	/* The model's. The first four are in cycles. */
	METRIC_APPLICATION,
	METRIC_RINGS,
	METRIC_ENGINE,
	METRIC_WIRE,
	METRIC_OVERHEAD,
	METRIC_GAP,
	METRICS,
};

/* The rounds that a ratio is taken over, by how far apart the cores were all through them. */
enum placement {
	PLACED_ANYHOW,
	PLACED_NEAR,
	PLACED_FAR,
	PLACEMENTS,
};

/* What a ratio compares. */
enum aspect {
	ASPECT_MAIN, /* the test's metric */
	ASPECT_P99,
	ASPECT_LOAD,
	ASPECT_MAX,
	ASPECT_MEAN,
	ASPECTS,
};

/* What a round measured; NAN where it has no such value. */
struct sample {
	double value[METRICS];
};

struct setup {
	enum wire wire;
	enum layout layout;
	unsigned int mtu;
};

enum contender_flag {
	/* Any kind that has ends. */
	WITH_LOAD = 1 << 0,  /* a second pair of ends streams long messages meanwhile */
	LOAD_ALONE = 1 << 1, /* that stream, with nothing beside it */
	TIME_POST = 1 << 2,  /* compare the time spent in sending, not the test's metric */
	/* umsg */
	USE_BURSTS = 1 << 3,
	USE_IN_PLACE = 1 << 4,
	USE_TCP = 1 << 5,
	NO_PIPELINING = 1 << 6,
	HEADERS_AT_ONCE = 1 << 7,
	HEADERS_ON_REQUEST = 1 << 8,
	MANY_CONNECTIONS = 1 << 9,
	FEW_ACTIVE = 1 << 10,
	IDLE_ENDPOINTS = 1 << 11,
	MANY_PEERS = 1 << 12,
	WITH_KEY = 1 << 13,
	IN_STORM = 1 << 14,
	BESIDE_LOCKSMITH = 1 << 15, /* on the core that runs the handshakes */
	/* The kernel, and what runs on it. */
	USE_NAGLE = 1 << 16,
	NO_OFFLOAD = 1 << 17,
	USE_RXD = 1 << 18,
	GATHER_RECORDS = 1 << 19,
};

struct contender {
	const char *name;
	const char *method; /* for umsg, the API tier */
	const struct kind *kind;
	unsigned int flags;
};

struct test {
	const char *name;
	const char *summary;
	enum shape shape;
	enum metric metric;
	bool two_cores;        /* even where there are four */
	bool after_quiet;      /* a round is one trip, between programs and engines that sleep */
	bool storm;            /* a round lasts while a crowd opens sessions */
	bool remote;           /* its subjects also run between two hosts */
	unsigned int subjects; /* the first contenders; the rest are their baselines */
	/* These three end at their first empty entry. */
	const struct contender *contenders[CONTENDERS_MAX + 1];
	struct setup setups[SETUPS_MAX + 1];
	size_t sizes[SIZES_MAX + 1];
};

struct result {
	const struct contender *contender;
	bool subject;
	const char *skipped;  /* why, or NULL */
	struct sample median; /* of the rounds */
	/* The median of this one's value over each other's; NAN where there is none. */
	double ratio[PLACEMENTS][ASPECTS][CONTENDERS_MAX];
};

/* Its pointers are to constants, so it can go from one process to another. */
struct figure {
	const struct test *test;
	struct setup setup;
	size_t size;
	size_t page_size;         /* of frames and baselines' buffers; 0 if unknown */
	size_t channel_page_size; /* 0 if unknown */
	unsigned int cores;
	unsigned int rounds;
	unsigned int near_rounds, far_rounds;
	double core_trip_ns; /* the median; NAN between hosts */
	unsigned int count;
	struct result results[CONTENDERS_MAX];
};

/* One contender, ready for rounds. */
struct session {
	const struct contender *contender;
	struct figure *figure;
	enum shape shape;
	struct end *ends[SIDES]; /* between hosts, the server's is NULL */
	struct end *load[SIDES];
	int (*step)(uint16_t port); /* if it has engines to be stepped on other cores */
	uint16_t engine_port[SIDES];
};

/* A kind of contender: either two ends that traffic.c drives, or one that runs its own rounds. */
struct kind {
	bool needs_kernel; /* and so veth, and one core a side */

	void (*open)(struct session *session, size_t size, enum shape shape, struct end **ends);
	void (*close)(struct end **ends);
	/* Returns how many messages it took, up to `count`. After 0 it must be called again. */
	unsigned int (*send)(struct end *end, unsigned int count);
	/* Returns how many messages were completed. */
	unsigned int (*receive)(struct end *end);
	/* Optional. Returns whether all that was sent is off this end's hands. */
	bool (*flush)(struct end *end);

	const char *program; /* that must be installed */
	struct sample (*run)(const struct session *session);
};

extern const struct kind umsg_kind, floor_kind, kernel_tcp_kind, ucx_kind, libfabric_kind;
extern const struct kind to_linux_kind, from_linux_kind, tls_kind;
extern const struct kind model_kind, prediction_kind, call_kind;

/* The host that has the server's ends, under --peer. */
struct far_host {
	/* Opens the client's end and its own. Returns why the contender is skipped, or NULL. */
	const char *(*open)(struct session *session);
	void (*begin)(const struct session *session);
	/* Called all through a round. Exits if the round cannot end. */
	void (*watch)(const struct session *session);
	/* Waits for all messages to arrive, and returns how many seconds ago the last one did. */
	double (*finish)(const struct session *session);
	void (*close)(const struct session *session);
};

struct options {
	struct setup setup; /* a field of 0 is left to the test */
	size_t sizes[SIZES_MAX + 1];
	double seconds;             /* for each figure */
	unsigned int socket_buffer; /* KiB; 0: the node's own choice */
	unsigned int storm_peers;
	bool json;
	const char *only;   /* a contender's name */
	const char *node;   /* between hosts */
	const char *server; /* between hosts */
	double link_gbps;   /* for the prediction */
	double clock_ghz;
	/* --peer */
	const struct far_host *far;
	const char *kernel; /* the server's kernel's address, "none", or NULL to look for one */
	unsigned int timeout_ms;
};

extern struct options options;

/* tests.c. The table ends at an entry with no name. */
extern const struct test tests[];

/* Whether a test's contender takes part under --peer. */
bool runs_with_peer(const struct test *test, unsigned int index);

/* runner.c */

/* Returns false if the test failed. A `named` test runs on any set-up that is asked for. */
bool run_test(const struct test *test, bool named);

/* Sorts the values, of which NANs are left out. */
double median(double *values, unsigned int count);

/* server.c */
int serve(const char *local);

#endif
