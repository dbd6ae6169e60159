/* SPDX-License-Identifier: BSD-3-Clause */
/* How the parts of umsg-replay meet. All of them exit with a message when they fail. */
#ifndef UMSG_REPLAY_REPLAY_H
#define UMSG_REPLAY_REPLAY_H

#include "capture.h"

struct options {
	const char *file;
	const char *write;
	struct ip_address ip; /* family 0: list the hosts */
	bool json;
	bool skipped;
	bool no_checksum;
	bool key_log; /* one or more were given */
};

extern struct options options;

/* hosts.c and player.c: the two things that the program does. */
void list_hosts(struct capture *capture);
void play(struct capture *capture);

/* answers.c: the file of --write. */
void answers_open(const char *path);
void answers_add(uint64_t time, const struct tags *tags, const uint8_t *frame, unsigned int len);
void answers_close(void);

/* IPv4 comes first. */
static inline int
compare_addresses(const struct ip_address *a, const struct ip_address *b)
{
	return a->family != b->family ? (int)a->family - (int)b->family
				      : memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

#endif
