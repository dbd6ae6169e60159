/* SPDX-License-Identifier: BSD-3-Clause */
/* The directory knows where each block is and which holders are alive. It never sees a block. */
#include <err.h>
#include <errno.h>
#include <stdio.h>

#include "netmem.h"

struct directory {
	struct rte_umsg_ep *ep;
	unsigned int copies;
	unsigned int wanted;
	unsigned int joined;
	uint64_t frames; /* of the smallest holder */
	struct {
		struct rte_umsg_addr addr;
		bool lost; /* for good: whatever it comes back with is out of date */
	} holders[HOLDERS_MAX];
};

static uint64_t
block_count(const struct directory *d)
{
	return d->joined < d->wanted ? 0 : d->frames / d->copies * d->wanted;
}

/* Blocks are dealt out to the holders in turn, and a block's mirror is on the next holder. */
static void
locate(const struct directory *d, struct header *request)
{
	request->place_count = 0;
	for (unsigned int copy = 0; copy < d->copies && request->block < block_count(d); copy++) {
		unsigned int holder = (request->block + copy) % d->wanted;

		if (!d->holders[holder].lost)
			request->places[request->place_count++] = (struct place){
				.frame = request->block / d->wanted * d->copies + copy,
				.holder = d->holders[holder].addr,
			};
	}
	request->error = request->place_count > 0 ? 0 : EIO;
}

static void
lose_holder(struct directory *d, const struct rte_umsg_addr *addr)
{
	char name[RTE_UMSG_ADDR_STRLEN];

	for (unsigned int i = 0; i < d->joined; i++) {
		if (same_address(&d->holders[i].addr, addr) && !d->holders[i].lost) {
			d->holders[i].lost = true;
			rte_umsg_addr_format(addr, name, sizeof(name));
			warnx("lost the holder at %s, and the blocks in it", name);
		}
	}
}

/* Returns 0 or a positive errno. */
static uint8_t
admit_holder(struct directory *d, const struct rte_umsg_addr *addr, uint64_t frames)
{
	for (unsigned int i = 0; i < d->joined; i++) {
		if (same_address(&d->holders[i].addr, addr)) {
			lose_holder(d, addr); /* it has restarted, and is empty */
			return EUSERS;
		}
	}
	if (d->joined == d->wanted)
		return EUSERS;
	if (frames < d->copies)
		return ENOSPC;
	if (frames < d->frames)
		d->frames = frames;
	d->holders[d->joined++].addr = *addr;
	return 0;
}

/* An answer for which there is no room is dropped, since clients ask again. */
static void
serve(struct directory *d, const struct rte_umsg_addr *from, struct header request)
{
	const struct rte_umsg_addr *to = from;

	switch (request.kind) {
	case JOIN:
		request.kind = WELCOME;
		request.error = admit_holder(d, from, request.block);
		break;
	case HELLO:
		request.kind = SIZE;
		request.block = block_count(d);
		request.error = d->joined < d->wanted ? EAGAIN : 0;
		break;
	case READ:
		locate(d, &request);
		request.client = *from;
		if (request.error == 0)
			to = &request.places[0].holder;
		else
			request.kind = DATA;
		break;
	case LOCATE:
		request.kind = LOCATION;
		locate(d, &request);
		break;
	case LOST:
		lose_holder(d, &request.places[0].holder);
		return;
	default:
		return;
	}
	send_header(d->ep, to, request);
}

int
run_directory(struct rte_umsg_ep *ep, unsigned int holders, unsigned int copies)
{
	struct directory d = {.ep = ep, .copies = copies, .wanted = holders, .frames = UINT32_MAX};
	struct rte_umsg_event event;
	struct header request;
	int status;

	puts("ready");
	while ((status = rte_umsg_poll(ep, &event, 1, -1)) > 0 || status == -EAGAIN) {
		if (status > 0 && event.type == RTE_UMSG_EV_SENT) {
			lose_holder(&d, &event.msg.from);
		} else if (status > 0 && event.type == RTE_UMSG_EV_MESSAGE) {
			if (read_header(&event.msg, &request))
				serve(&d, &event.msg.from, request);
			rte_umsg_release(ep, &event.msg);
		}
	}
	return status;
}
