/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#define PATTERNS_MAX 256
#define MARKER_TAG UINT64_C(0xfeedfacefeedface)

struct side sides[SIDES];

static char *patterns[PATTERNS_MAX];
static unsigned int pattern_count;
static struct fid_mr *regions[PATTERNS_MAX];
static unsigned int region_count;

struct fi_info *
new_hints(void)
{
	struct fi_info *hints = fi_allocinfo();

	hints->caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_SOURCE | FI_MULTI_RECV | FI_RMA |
		      FI_ATOMIC | FI_RMA_EVENT;
	hints->ep_attr->type = FI_EP_RDM;
	hints->fabric_attr->prov_name = strdup("umsg");
	return hints;
}

static void
choose_node(const struct side *side)
{
	setenv("UMSG_NODE", side == a ? "a" : "b", 1);
}

void
close_endpoint(struct side *side)
{
	if (side->ep != NULL)
		OK(fi_close(&side->ep->fid));
	side->ep = NULL;
}

void
reopen(struct side *side, uint64_t bind_flags)
{
	size_t size = sizeof(side->name6);

	close_endpoint(side);
	choose_node(side);
	OK(fi_endpoint(side->domain, side->info, &side->ep, NULL));
	OK(fi_ep_bind(side->ep, &side->av->fid, 0));
	OK(fi_ep_bind(side->ep, &side->tx->fid, FI_TRANSMIT | bind_flags));
	OK(fi_ep_bind(side->ep, &side->rx->fid, FI_RECV | bind_flags));
	OK(fi_ep_bind(side->ep, &side->counter->fid, side->counted));
	OK(fi_enable(side->ep));
	OK(fi_getname(&side->ep->fid, &side->name, &size));
	memcpy(side->info->src_addr, &side->name, size);
}

static void
open_side(struct side *side, const struct fi_info *hints)
{
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
	struct fi_av_attr av_attr = {.type = FI_AV_TABLE};
	struct fi_cntr_attr counter_attr = {.wait_obj = FI_WAIT_FD};

	*side = (struct side){0};
	choose_node(side);
	OK(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &side->info));
	OK(fi_fabric(side->info->fabric_attr, &side->fabric, NULL));
	OK(fi_domain(side->fabric, side->info, &side->domain, NULL));
	OK(fi_av_open(side->domain, &av_attr, &side->av, NULL));
	OK(fi_cq_open(side->domain, &cq_attr, &side->tx, NULL));
	OK(fi_cq_open(side->domain, &cq_attr, &side->rx, NULL));
	OK(fi_cntr_open(side->domain, &counter_attr, &side->counter, NULL));
	reopen(side, 0);
}

static void
open_sides(struct fi_info *hints)
{
	for (int i = 0; i < SIDES; i++)
		open_side(&sides[i], hints);
	fi_freeinfo(hints);
	for (int i = 0; i < SIDES; i++)
		for (int j = 0; j < SIDES; j++)
			ck_assert_int_eq(
				fi_av_insert(sides[i].av, &sides[j].name, 1, NULL, 0, NULL), 1);
}

void
fixture_setup(void)
{
	open_sides(new_hints());
}

void
remake_sides(struct fi_info *hints)
{
	fixture_teardown();
	open_sides(hints);
}

struct fid_mr *
share(struct side *side, void *bytes, size_t len, uint64_t access, uint64_t key)
{
	ck_assert_uint_lt(region_count, PATTERNS_MAX);
	OK(fi_mr_reg(side->domain, bytes, len, access, 0, key, 0, &regions[region_count], NULL));
	return regions[region_count++];
}

void
release(struct fid_mr *region)
{
	for (unsigned int i = 0; i < region_count; i++)
		if (regions[i] == region)
			regions[i] = regions[--region_count];
	OK(fi_close(&region->fid));
}

void
fixture_teardown(void)
{
	while (region_count > 0)
		release(regions[0]);
	for (struct side *side = sides; side < sides + SIDES; side++) {
		close_endpoint(side);
		OK(fi_close(&side->tx->fid));
		OK(fi_close(&side->rx->fid));
		OK(fi_close(&side->counter->fid));
		OK(fi_close(&side->av->fid));
		OK(fi_close(&side->domain->fid));
		OK(fi_close(&side->fabric->fid));
		fi_freeinfo(side->info);
	}
	while (pattern_count > 0)
		free(patterns[--pattern_count]);
}

void
progress(void)
{
	for (struct side *side = sides; side < sides + SIDES; side++)
		if (!side->paused)
			fi_cq_read(side->tx, NULL, 0);
}

struct outcome
next(struct fid_cq *cq)
{
	uint64_t deadline = now_ns() + WAIT_LIMIT_NS;
	struct outcome outcome = {0};
	ssize_t status;

	while ((status = fi_cq_readfrom(cq, &outcome.entry, 1, &outcome.source)) == -FI_EAGAIN &&
	       now_ns() < deadline)
		progress();
	if (status == -FI_EAVAIL)
		status = fi_cq_readerr(cq, &outcome.entry, 0);
	ck_assert_int_eq(status, 1);
	return outcome;
}

struct fi_cq_err_entry
expect(struct fid_cq *cq, uintptr_t context, int error)
{
	struct fi_cq_err_entry entry = next(cq).entry;

	ck_assert_uint_eq((uintptr_t)entry.op_context, context);
	ck_assert_int_eq(entry.err, error);
	return entry;
}

void
settle(int from, int to)
{
	struct fi_msg_tagged marker = {
		.addr = from, .tag = MARKER_TAG, .context = CONTEXT(MARKER_TAG)};

	OK(fi_trecvmsg(sides[to].ep, &marker, FI_COMPLETION));
	RETRY(fi_tinject(sides[from].ep, NULL, 0, to, MARKER_TAG));
	expect(sides[to].rx, MARKER_TAG, 0);
}

char *
pattern(size_t len, uint64_t seed)
{
	char *bytes = malloc(len + 1);

	ck_assert_uint_lt(pattern_count, PATTERNS_MAX);
	fill_random(bytes, len, seed);
	return patterns[pattern_count++] = bytes;
}

ssize_t
send_flagged(struct side *side, fi_addr_t to, const void *bytes, size_t len, uint64_t tag,
	     uintptr_t context, uint64_t flags)
{
	struct iovec iov = {(void *)bytes, len};
	struct fi_msg_tagged msg = {&iov, NULL, 1, to, tag, 0, CONTEXT(context), 0};

	return fi_tsendmsg(side->ep, &msg, flags);
}

ssize_t
receive_flagged(struct side *side, void *bytes, size_t len, uint64_t tag, uintptr_t context,
		uint64_t flags)
{
	struct iovec iov = {bytes, len};
	struct fi_msg_tagged msg = {&iov, NULL, 1, FI_ADDR_UNSPEC, tag, 0, CONTEXT(context), 0};

	return fi_trecvmsg(side->ep, &msg, flags);
}
