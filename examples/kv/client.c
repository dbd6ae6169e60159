/* SPDX-License-Identifier: BSD-3-Clause */
/* A client. Each command learns the key's latest record, then has a majority hold its result. */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kv.h"

#define CALL_MS 500
#define TRIES 60
#define PAUSE_US 20000

static struct rte_umsg_ep *ep;
static const struct replica *replicas;

/* Returns 0 and the latest record, or a negative errno. */
static int
share_through(const struct replica *replica, struct record *record)
{
	struct request request = {.kind = SHARE, .record = *record};
	struct rte_umsg_msg reply;
	int result = rte_umsg_call(ep, &replica->addr, &request, sizeof(request), &reply, CALL_MS);

	if (result < 0)
		return result;
	if (record_is_valid(reply.data, reply.len))
		*record = *(const struct record *)reply.data;
	else
		result = -EBADMSG;
	rte_umsg_release(ep, &reply);
	return result;
}

static const char *
explain(int error)
{
	if (error == -ENOSPC)
		return "the store is full";
	return error == -EBUSY ? "no second replica took the record" : rte_umsg_strerror(error);
}

/* Merging a record twice changes nothing, so a call that may have arrived can be repeated. */
static struct record
share(struct record record)
{
	static int current;
	int errors[REPLICAS];

	for (int i = 0; i < TRIES; i++) {
		errors[current] = share_through(&replicas[current], &record);
		if (errors[current] == 0)
			return record;
		current = (current + 1) % REPLICAS;
		usleep(PAUSE_US);
	}
	for (int i = 0; i < REPLICAS; i++)
		warnx("%s: %s", replicas[i].name, explain(errors[i]));
	exit(1);
}

static void
set_text(char *field, size_t size, const char *text, const char *what)
{
	if (strlen(text) >= size)
		errx(2, "a %s has at most %zu bytes", what, size - 1);
	memset(field, 0, size);
	memcpy(field, text, strlen(text) + 1);
}

static void
get(struct record record)
{
	record = share(record);
	/* Its put may be unfinished, and no later get may return an older value. */
	share(record);
	if (record.version == 0)
		puts("none");
	else
		printf("value %s\n", record.value);
}

static void
put(struct record record, const char *value)
{
	struct record next = record;

	set_text(next.value, sizeof(next.value), value, "value");
	next.version = htobe64(be64toh(share(record).version) + 1);
	share(next);
	puts("ok");
}

static void
run_command(char *line)
{
	char *rest;
	const char *verb = strtok_r(line, " \t\r\n", &rest);
	const char *key = strtok_r(NULL, " \t\r\n", &rest);
	const char *value = strtok_r(NULL, "\r\n", &rest);
	struct record record = {0};

	if (verb == NULL)
		return;
	if (value != NULL)
		value += strspn(value, " \t");
	if (key != NULL)
		set_text(record.key, sizeof(record.key), key, "key");
	if (key != NULL && strcmp(verb, "get") == 0 && (value == NULL || *value == '\0'))
		get(record);
	else if (key != NULL && strcmp(verb, "put") == 0 && value != NULL)
		put(record, value);
	else
		errx(2, "a command is \"get KEY\" or \"put KEY VALUE\"");
}

void
run_client(const struct replica *all)
{
	char *line = NULL;
	size_t size = 0;

	replicas = all;
	ep = open_endpoint(NULL, (struct rte_umsg_conf){0});
	while (getline(&line, &size, stdin) >= 0)
		run_command(line);
	free(line);
	rte_umsg_close(ep);
}
