/* SPDX-License-Identifier: BSD-3-Clause */
/* What clients and servers send each other: messages, write notices and diffs. */
#include <errno.h>

#include "protocol.h"

#define ROOM_WAIT_MS 10

static bool
notices_valid(const struct group *group, const struct notice *list, size_t len)
{
	for (size_t i = 0; i < len / sizeof(*list); i++) {
		if (list[i].page >= group->pages)
			return false;
	}
	return len % sizeof(*list) == 0;
}

bool
message_read(const struct group *group, const struct rte_umsg_msg *msg, struct message *message)
{
	const struct header *header = msg->data;

	if (msg->len < sizeof(*header) || header->magic != MAGIC)
		return false;
	*message = (struct message){
		.header = *header, .body = header + 1, .len = msg->len - sizeof(*header)};
	if (header->kind == HELLO) /* it may be from another group, which is told so */
		return true;
	if (header->kind >= FETCH && header->kind <= APPLIED)
		return header->index < group->pages;
	if (header->kind >= LOCK && header->kind <= DEPART)
		return header->index < CVM_LOCKS &&
		       notices_valid(group, message->body, message->len);
	return header->index < group->count;
}

int
message_try(struct rte_umsg_ep *ep, const struct group *group, const struct rte_umsg_addr *to,
	    struct message message)
{
	struct iovec iov[] = {{&message.header, sizeof(message.header)},
			      {(void *)message.body, message.len}};
	struct rte_umsg_op op = {
		.to = to,
		.iov = iov,
		.iovcnt = message.len > 0 ? 2 : 1,
		.flags = RTE_UMSG_OP_QUIET,
		.token = message.place,
		.placed = message.place.key != 0 ? message.len : 0,
	};
	int status;

	message.header.magic = MAGIC;
	message.header.sender = group->rank;
	status = rte_umsg_post(ep, &op, 1);
	return status < 0 ? status : 0;
}

int
message_send(struct rte_umsg_ep *ep, const struct group *group, const struct rte_umsg_addr *to,
	     struct message message)
{
	int status;

	while ((status = message_try(ep, group, to, message)) == -EAGAIN)
		rte_umsg_flush(ep, ROOM_WAIT_MS);
	return status;
}

void
notices_add(struct notices *notices, struct notice notice)
{
	uint32_t *position = &notices->position[notice.page];

	if (*position >= notices->count || notices->list[*position].page != notice.page)
		*position = notices->count++;
	else if (notices->list[*position].version >= notice.version)
		return;
	notices->list[*position] = notice;
}

struct run {
	uint16_t offset;
	uint16_t len; /* that many bytes follow */
};

/* A run never bridges an unchanged byte, since another member may be writing that one. */
size_t
diff_make(const char *twin, const char *page, char diff[DIFF_MAX])
{
	size_t len = 0;

	for (size_t at = 0; at < CVM_PAGE; at++) {
		struct run run = {.offset = at};

		if (at % 64 == 0 && memcmp(twin + at, page + at, 64) == 0) {
			at += 63;
			continue;
		}
		while (at < CVM_PAGE && twin[at] != page[at])
			at++;
		run.len = at - run.offset;
		if (run.len > 0) {
			memcpy(diff + len, &run, sizeof(run));
			memcpy(diff + len + sizeof(run), page + run.offset, run.len);
			len += sizeof(run) + run.len;
		}
	}
	return len;
}

bool
diff_apply(char *page, const char *diff, size_t len)
{
	struct run run;

	while (len >= sizeof(run)) {
		memcpy(&run, diff, sizeof(run));
		if (run.len > len - sizeof(run) || run.offset + run.len > CVM_PAGE)
			return false;
		memcpy(page + run.offset, diff + sizeof(run), run.len);
		diff += sizeof(run) + run.len;
		len -= sizeof(run) + run.len;
	}
	return len == 0;
}
