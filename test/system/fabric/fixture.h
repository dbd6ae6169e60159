/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Three libfabric endpoints in one thread: `a` on the umsg node "a", `b` and `c` on "b". Each has
 * a domain of its own, so one that is `paused` behaves like a process that is busy elsewhere.
 */
#ifndef UMSG_TEST_FABRIC_FIXTURE_H
#define UMSG_TEST_FABRIC_FIXTURE_H

#include <netinet/in.h>
#include <stdbool.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "support/unit.h"
#include "system/programs/common.h"

#define OK(call) ck_assert_int_eq(call, 0)
#define CONTEXT(number) ((void *)(uintptr_t)(number))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define API_VERSION FI_VERSION(1, 11)
#define WAIT_LIMIT_NS UINT64_C(60000000000)
#define LIMIT_MS (WAIT_LIMIT_NS / 1000000)

#define INJECT_MAX (32 << 10)
#define PIECE (128 << 10)
#define ANY_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)
#define LONG_LEN (3 * PIECE + 5)

/* Each side's address vector has all three, in this order. */
enum {
	A,
	B,
	C,
	SIDES
};

struct side {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *tx;
	struct fid_cq *rx;
	struct fid_ep *ep;
	struct fid_cntr *counter;
	uint64_t counted; /* what reopen() binds it to */
	union {
		struct sockaddr_in name;
		struct sockaddr_in6 name6;
	};
	bool paused;
};

struct outcome {
	struct fi_cq_err_entry entry;
	fi_addr_t source;
};

extern struct side sides[SIDES];
static struct side *const a = &sides[A], *const b = &sides[B], *const c = &sides[C];

void fixture_setup(void);
void fixture_teardown(void);
struct fi_info *new_hints(void);
/* Starts again from other hints, which it frees. */
void remake_sides(struct fi_info *hints);

/* Replaces a side's endpoint, if it has one, with a new one at the same address. */
void reopen(struct side *side, uint64_t bind_flags);
void close_endpoint(struct side *side);

/* Moves all sides that are not paused along, once. */
void progress(void);
/* The next entry, good or bad. */
struct outcome next(struct fid_cq *cq);
/* The next entry, which must have this context and this error, or none. */
struct fi_cq_err_entry expect(struct fid_cq *cq, uintptr_t context, int error);
/* Returns when all that `from` has sent to `to` has come in, and checks that no receive ended. */
void settle(int from, int to);

/* Registers memory until the fixture ends, or until release(). */
struct fid_mr *share(struct side *side, void *bytes, size_t len, uint64_t access, uint64_t key);
void release(struct fid_mr *region);

/* Bytes that depend on the seed, freed with the fixture. */
char *pattern(size_t len, uint64_t seed);
ssize_t send_flagged(struct side *side, fi_addr_t to, const void *bytes, size_t len, uint64_t tag,
		     uintptr_t context, uint64_t flags);
ssize_t receive_flagged(struct side *side, void *bytes, size_t len, uint64_t tag, uintptr_t context,
			uint64_t flags);

/* Repeats a call while it returns -FI_EAGAIN. */
#define RETRY(call)                                                                                \
	do {                                                                                       \
		uint64_t deadline = now_ns() + WAIT_LIMIT_NS;                                      \
		ssize_t status;                                                                    \
		while ((status = (call)) == -FI_EAGAIN && now_ns() < deadline)                     \
			progress();                                                                \
		OK(status);                                                                        \
	} while (0)

#endif
