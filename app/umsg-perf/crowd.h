/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Peers that all open a session with the server's node, each from an address of its own. They
 * share one UDP socket in the client's namespace. Their computing is in calls apart from their
 * talking, so that it can be left out of a measurement.
 */
#ifndef UMSG_PERF_CROWD_H
#define UMSG_PERF_CROWD_H

/* They must be the client's own. */
#define CROWD_ADDRESSES "10.128.0.0/9"

/* Makes each one's hello. No address is used by two crowds. */
struct crowd *crowd_create(unsigned int count, const char *node_ip, const char *key);

/*
 * Each sends, and repeats itself as a node would, until it is answered. The first time that is a
 * hello and a welcome; the second, a sealed question, which opens the session, and its answer.
 */
void crowd_talk(struct crowd *crowd);

/* Between the two: finishes each handshake. */
void crowd_finish(struct crowd *crowd);

/* Exits unless each answer is authentic, and is to its peer's question. Frees the crowd. */
void crowd_check(struct crowd *crowd);

#endif
