/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of a capture's hosts, in the order of their addresses. */
#include <err.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include <arpa/inet.h>

#include "replay.h"

#define HOSTS_MAX (1 << 18)

struct host {
	struct ip_address ip;
	uint64_t sent;
	uint64_t received;
};

static struct host hosts[HOSTS_MAX];
static unsigned int host_count;
static void *tree;
static bool overflowed;
static int width = INET_ADDRSTRLEN - 1; /* of the column of addresses */

static int
compare(const void *left, const void *right)
{
	return compare_addresses(&((const struct host *)left)->ip,
				 &((const struct host *)right)->ip);
}

static struct host *
find_host(const struct ip_address *ip)
{
	static struct host unlisted;
	struct host key = {.ip = *ip};
	bool nobody = ipv6_is_unspecified(ip->bytes); /* in either family */
	struct host **found = tfind(&key, &tree, compare);

	if (found != NULL)
		return *found;
	overflowed |= !nobody && host_count == HOSTS_MAX;
	if (nobody || overflowed)
		return &unlisted;
	hosts[host_count] = key;
	width = RTE_MAX(width, (int)strlen(ip_text(ip).text));
	if (tsearch(&hosts[host_count], &tree, compare) == NULL)
		err(EXIT_FAILURE, "cannot list the hosts");
	return &hosts[host_count++];
}

static void
print_host(const void *node, VISIT visit, int depth)
{
	const struct host *host = *(struct host *const *)node;

	(void)depth;
	if (visit == postorder || visit == leaf)
		printf(options.json ? "{\"host\":\"%*s\",\"sent\":%" PRIu64 ",\"received\":%" PRIu64
				      "}\n"
				    : "%-*s %10" PRIu64 " %10" PRIu64 "\n",
		       options.json ? 0 : width, ip_text(&host->ip).text, host->sent,
		       host->received);
}

void
list_hosts(struct capture *capture)
{
	const struct record *record;

	while ((record = capture_next(capture)) != NULL) {
		find_host(&record->src)->sent += !record->continued;
		find_host(&record->dst)->received += !record->continued;
	}
	if (host_count == 0)
		return;
	if (!options.json)
		printf("%-*s %10s %10s\n", width, "host", "sent", "received");
	twalk(tree, print_host);
	fflush(stdout);
	if (overflowed)
		warnx("only the first %d hosts are listed", HOSTS_MAX);
	warnx("choose the host to play with --ip");
}
