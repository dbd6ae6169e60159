/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A member's copy of the region.
 *
 *   CLEAN -- a store --> OPEN -- a lock, an unlock or a barrier sends its diff --> CLEAN
 *   CLEAN -- a notice --> STALE -- a load or a store fetches it --> OPEN
 *
 * A fetched page lands in its twin, so no fault has to make one. It is left OPEN even for a load,
 * because an empty diff costs less than a second fault.
 */
#include <errno.h>
#include <sys/mman.h>

#include "region.h"

#define DIFFS_UNDER_WAY 16

int
region_map(struct region *region, struct client *client)
{
	size_t size = (size_t)client->group.pages * CVM_PAGE;
	int status = rte_umsg_mem_register(client->ep, size, (void **)&region->twins);
	void *pages;

	if (status < 0)
		return refuse(status, "size: %s", rte_umsg_strerror(status));
	pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		return refuse(-errno, "size: %m");
	region->client = client;
	region->pages = pages;
	return 0;
}

void
region_unmap(struct region *region)
{
	if (region->pages != NULL)
		munmap(region->pages, (size_t)region->client->group.pages * CVM_PAGE);
}

static int
set_state(struct region *region, uint32_t page, enum state state)
{
	static const int protections[] = {
		[CLEAN] = PROT_READ, [OPEN] = PROT_READ | PROT_WRITE, [STALE] = PROT_NONE};

	if (mprotect(region->pages[page], CVM_PAGE, protections[state]) < 0)
		return client_fail(region->client, region->client->group.rank, -errno);
	region->states[page] = state;
	return 0;
}

int
region_find_fault(const struct region *region, const void *address)
{
	uintptr_t page = ((uintptr_t)address - (uintptr_t)region->pages) / CVM_PAGE;

	return page < region->client->group.pages && region->states[page] != OPEN ? (int)page : -1;
}

static int
fetch_twin(struct region *region, uint32_t page)
{
	struct client *client = region->client;
	struct message message = {.header = {.kind = FETCH, .index = page}};
	int status = rte_umsg_token_post(client->ep, region->twins[page], CVM_PAGE, page,
					 &message.header.token);

	if (status < 0)
		return client_fail(client, client->group.rank, status);
	status = client_send(client, home_of(&client->group, page), message);
	if (status == 0)
		status = client_await(client, PAGE, &message);
	if (status == 0)
		region->versions[page] = message.header.version;
	return status;
}

int
region_open_page(struct region *region, uint32_t page)
{
	bool stale = region->states[page] == STALE;
	int status = stale ? fetch_twin(region, page) : 0;

	if (status == 0)
		status = set_state(region, page, OPEN);
	if (status < 0)
		return status;
	if (stale)
		memcpy(region->pages[page], region->twins[page], CVM_PAGE);
	region->open[region->open_count++] = page;
	return 0;
}

static int
await_applied(struct region *region)
{
	struct message applied;
	int status = client_await(region->client, APPLIED, &applied);
	struct notice notice;

	if (status < 0)
		return status;
	notice = (struct notice){applied.header.index, applied.header.version};
	notices_add(&region->known, notice);
	/* If another's diff came between, the copy lacks it, but serves until a notice says so. */
	if (region->versions[notice.page] + 1 == notice.version)
		region->versions[notice.page]++;
	return 0;
}

int
region_publish(struct region *region)
{
	struct client *client = region->client;
	unsigned int under_way = 0;
	char diff[DIFF_MAX];
	int status = 0;

	while (status == 0 && (region->open_count > 0 || under_way > 0)) {
		if (region->open_count == 0 || under_way == DIFFS_UNDER_WAY) {
			status = await_applied(region);
			under_way--;
			continue;
		}

		uint32_t page = region->open[--region->open_count];
		struct message message = {.header = {.kind = DIFF, .index = page}, .body = diff};

		message.len = diff_make(region->twins[page], region->pages[page], diff);
		status = set_state(region, page, CLEAN);
		if (status == 0 && message.len > 0) {
			memcpy(region->twins[page], region->pages[page], CVM_PAGE);
			status = client_send(client, home_of(&client->group, page), message);
			under_way++;
		}
	}
	return status;
}

int
region_learn(struct region *region, const struct message *message)
{
	const struct notice *notices = message->body;
	int status = 0;

	for (size_t i = 0; status == 0 && i < message->len / sizeof(*notices); i++) {
		uint32_t page = notices[i].page;

		notices_add(&region->known, notices[i]);
		if (region->states[page] == CLEAN && region->versions[page] < notices[i].version)
			status = set_state(region, page, STALE);
	}
	return status;
}
